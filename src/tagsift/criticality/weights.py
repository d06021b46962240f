"""Relief weights for a table of numbers, and the guard against gross outliers."""

import numpy as np
from scipy.special import bdtrc

from tagsift.arrays import Flags, Floats, Ints
from tagsift.criticality.standardising import refuse_infinities
from tagsift.errors import InputError
from tagsift.kernels import ranges, relief
from tagsift.kernels.relief_space import make_space


def relief_weights(
    values: Floats,
    labels: Ints,
    categorical: Flags,
    neighbours: int = 6,
    anchors: Ints | None = None,
    groups: Ints | None = None,
    balanced: bool = False,
    literal: bool = False,
    n_jobs: int | None = None,
) -> Floats:
    """Equation 1. `labels` count from 0; see `ReliefF` for the rest.

    Each class's anchors stand for the whole class, so `anchors` may hold more of a rare class than its share.
    """
    if values.shape[1] > relief.MOST_SIGNALS:
        raise InputError(
            f"Relief takes up to {relief.MOST_SIGNALS:,} signals, and these are {values.shape[1]:,}."
        )
    low, high = ranges.extremes(values)
    refuse_infinities(np.isneginf(low) | np.isposinf(high))
    if not literal:
        low, high = _guarded_ranges(values, labels, categorical, low, high)
    sizes, rows = np.bincount(labels), np.arange(len(labels))
    anchors = rows if anchors is None else anchors
    prior = np.full(len(sizes), 1 / len(sizes)) if balanced else sizes / len(labels)
    space = make_space(values, low, high, categorical, labels, rows if groups is None else groups)
    sums = relief.class_weights(space, labels, anchors, prior, min(neighbours, len(labels)), n_jobs)
    drawn = np.bincount(labels[anchors], minlength=len(sizes))
    means = sums[:, : values.shape[1]] / np.maximum(drawn, 1)[:, None]
    return np.asarray(np.average(means, axis=0, weights=prior * (drawn > 0)))


def _guarded_ranges(
    values: Floats, labels: Ints, categorical: Flags, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """Ranges without gross outliers, which then count as missing."""
    bulk_low, bulk_high = ranges.bulk_ranges(values, low, high)
    for column in np.flatnonzero((bulk_high < high) & ~categorical):
        high[column] = _top(values[:, column], bulk_high[column], labels)
    for column in np.flatnonzero((bulk_low > low) & ~categorical):
        low[column] = -_top(-values[:, column], -bulk_low[column], labels)
    return low, high


def _top(values: Floats, bulk_top: float, labels: Ints) -> float:
    """Far values that crowd into one class are how that class shows, so the range keeps them."""
    far = values > bulk_top
    counts, shares = np.bincount(labels[far], minlength=labels.max() + 1), np.bincount(labels) / len(labels)
    if not ((counts >= 2) & (bdtrc(counts - 1, far.sum(), shares) < 1e-3)).any():
        return bulk_top
    excess = values[far] - bulk_top
    return float(values[far][excess <= 5 * np.median(excess)].max())
