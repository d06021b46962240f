"""The paper's class costs, and the search for the kernel scale and the decision threshold."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagsift.arrays import Flags, Floats, Ints
from tagsift.criticality.metrics import Performance, best_threshold, measure
from tagsift.errors import InputError
from tagsift.kernels import svm
from tagsift.workers.threads import map_threads

Split = tuple[Ints, Ints]

# Over the number of signals, because squared distances between standard scores grow with it.
GAMMAS = (1 / 16, 1 / 4, 1.0, 4.0)


class Fold(NamedTuple):
    """Standardised rows to train on and to score."""

    train: NDArray[np.floating]
    train_failed: Flags
    test: NDArray[np.floating]
    test_failed: Flags


class Tuned(NamedTuple):
    gamma: float
    threshold: float
    performance: Performance


def class_costs(failed: Flags, cost: float = 1.0) -> Floats:
    """The inverse of each row's class size, normalised as MATLAB does so that the mean is `cost`."""
    failures = np.count_nonzero(failed)
    return np.where(failed, 1 / failures, 1 / (len(failed) - failures)) * (cost * len(failed) / 2)


def failure_class(labels: Ints) -> int:
    """The rarer of two classes, and the second if they are equally common."""
    return int(2 * labels.sum() <= len(labels))


def stratified_folds(failed: Flags, count: int, rng: np.random.Generator) -> Ints:
    """Each row's fold. There are fewer than `count` folds if a class has fewer rows."""
    count = min(count, int(failed.sum()), int((~failed).sum()))
    shuffled = rng.permutation(len(failed))
    fold = np.empty(len(failed), np.int64)
    fold[shuffled[np.argsort(failed[shuffled], kind="stable")]] = np.arange(len(failed)) % count
    return fold


def make_splits(cv: Any, failed: Flags, groups: Any, seed: int | None) -> list[Split]:
    """An estimator's `cv` as (train, test) positions, less splits that train on one class."""
    splits: Iterable[Split]
    if isinstance(cv, Integral) and int(cv) < 2:
        raise InputError(f"cv is {cv}, but cross-validation needs 2 folds or more.")
    if isinstance(cv, Integral) and groups is None:
        fold = stratified_folds(failed, int(cv), np.random.default_rng(seed))
        splits = ((np.flatnonzero(fold != held), np.flatnonzero(fold == held)) for held in np.unique(fold))
    else:
        from sklearn.model_selection import StratifiedGroupKFold, check_cv

        splitter = (
            StratifiedGroupKFold(cv) if isinstance(cv, Integral) else check_cv(cv, failed, classifier=True)
        )
        splits = splitter.split(failed[:, None], failed, groups)
    return [(train, test) for train, test in splits if 0 < failed[train].sum() < len(train) and len(test)]


def tune(
    folds: Sequence[Fold],
    gammas: Sequence[float],
    eta: float,
    cost: float = 1.0,
    threshold: float | None = None,
    n_jobs: int | None = None,
    weights: Floats | None = None,
) -> Tuned:
    """The gamma, and the threshold unless given, with the best U pooled over the folds.

    Equal results go to the earlier gamma. `weights` are those of the folds' test rows, in turn.
    """

    def held_out(task: tuple[float, Fold]) -> Floats:
        gamma, fold = task
        machine = svm.fit(fold.train, fold.train_failed, class_costs(fold.train_failed, cost), gamma)
        return svm.decide(machine, fold.test)

    tasks = [(gamma, fold) for gamma in gammas for fold in folds]
    rows = len(folds[0].train)
    parts = map_threads(held_out, tasks, n_jobs if rows > 500 else 1, "Tuning the SVM" * (rows > 5000))
    failed = np.concatenate([fold.test_failed for fold in folds])
    trials = []
    for gamma, scores in zip(gammas, np.concatenate(parts).reshape(len(gammas), -1), strict=True):
        cut, merit = best_threshold(failed, scores, eta, weights) if threshold is None else (threshold, None)
        performance = measure(failed, scores > cut, eta, weights)
        trials.append((performance.utility if merit is None else merit, Tuned(gamma, cut, performance)))
    return max(trials, key=lambda trial: trial[0])[1]
