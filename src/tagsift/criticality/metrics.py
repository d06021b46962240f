"""F-measure, G-mean and the utility U that weighs them (Equations 2 to 4)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagsift.arrays import Flags, Floats
from tagsift.errors import InputError


class Performance(NamedTuple):
    utility: float
    f_measure: float
    g_mean: float


def f_measure(y_true: ArrayLike, y_pred: ArrayLike, *, failed: object = 1) -> float:
    """The harmonic mean of recall and precision; 0 when nothing is predicted failed."""
    return utility(y_true, y_pred, eta=1, failed=failed)


def g_mean(y_true: ArrayLike, y_pred: ArrayLike, *, failed: object = 1) -> float:
    """The geometric mean of recall and specificity."""
    return utility(y_true, y_pred, eta=0, failed=failed)


def utility(y_true: ArrayLike, y_pred: ArrayLike, *, eta: float = 0.5, failed: object = 1) -> float:
    """U = `eta` × F-measure + (1 − `eta`) × G-mean. `failed` is the label of a failure."""
    truth, guess = np.asarray(y_true), np.asarray(y_pred)
    if truth.shape != guess.shape:
        raise InputError(f"y_true has shape {truth.shape} but y_pred has {guess.shape}.")
    if not (truth == failed).any() and len(np.unique(truth)) > 1:
        raise InputError(f"No label is {failed!r}. Give the label of a failure as `failed`.")
    return measure(truth == failed, guess == failed, eta).utility


def measure(failed: Flags, alarmed: NDArray[Any], eta: float, weights: Floats | None = None) -> Performance:
    weights = np.ones(len(failed)) if weights is None else weights
    caught, false = weights[failed] @ alarmed[failed], weights[~failed] @ alarmed[~failed]
    return Performance(
        *map(float, from_counts(caught, false, weights[failed].sum(), weights[~failed].sum(), eta))
    )


def from_counts(caught: Any, false: Any, failures: Any, normals: Any, eta: float) -> tuple[Any, Any, Any]:
    """U, F-measure and G-mean from true and false positives; numbers or arrays."""
    check_eta(eta)
    f = 2 * caught / np.maximum(caught + false + failures, 1e-300)
    g = np.sqrt(
        caught / np.maximum(failures, 1e-300) * np.maximum(normals - false, 0) / np.maximum(normals, 1e-300)
    )
    return eta * f + (1 - eta) * g, f, g


def by_guessing(failures: float, normals: float, eta: float) -> float:
    """The U that alarms raised at random reach, at their best rate."""
    rates = np.linspace(0, 1, 201)
    return float(from_counts(rates * failures, rates * normals, failures, normals, eta)[0].max())


def check_eta(eta: float) -> None:
    if not 0 <= eta <= 1:
        raise InputError(f"eta is {eta}, but it is the weight of the F-measure in U, from 0 to 1.")


def best_threshold(
    failed: Flags, scores: Floats, eta: float, weights: Floats | None = None
) -> tuple[float, float]:
    """The threshold on held-out decision values with the best U, and that U.

    With few failures the exact optimum sits just under one of them and does not carry over to new rows.
    Each score is therefore blurred, by Silverman's rule, before the counts are taken.
    """
    weights = np.ones(len(failed)) if weights is None else weights
    edges = np.linspace(scores.min() - 1e-9, scores.max() + 1e-9, 201)
    blur = max(0.5 * scores[failed].std() * failed.sum() ** -0.2, edges[1] - edges[0])
    places = ((scores - edges[0]) / (edges[1] - edges[0])).astype(int).clip(0, 199)
    centres = (edges[1:] + edges[:-1]) / 2
    above = 0.5 + 0.5 * np.tanh(0.85 * (centres - centres[:, None]) / blur)
    failures, normals = (np.bincount(places[rows], weights[rows], 200) for rows in (failed, ~failed))
    utilities = from_counts(above @ failures, above @ normals, failures.sum(), normals.sum(), eta)[0]
    plateau = np.flatnonzero(utilities >= utilities.max() - 1e-6)
    return float(centres[plateau[len(plateau) // 2]]), float(utilities.max())
