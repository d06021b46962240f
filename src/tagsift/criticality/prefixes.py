"""The growing-prefix sweep over a ranking, and the paper's three rules for where to cut it."""

from collections.abc import Callable, Sequence
from typing import Literal, get_args

import numpy as np

from tagsift.arrays import Flags, Floats, Ints
from tagsift.criticality.metrics import Performance
from tagsift.criticality.standardising import Standardiser
from tagsift.criticality.tuning import GAMMAS, Fold, Split, tune
from tagsift.errors import InputError, listed
from tagsift.workers.threads import map_threads

Rule = Literal["best", "first", "half"]

MOST_SIGNALS = 35  # Where the paper's Figures 6 and 8 end.


def order_by(weights: Floats) -> Ints:
    return np.argsort(-weights, kind="stable")


def half_rule(weights: Floats) -> int:
    """How many signals weigh at least half as much as the first (section 4.2); at least one."""
    return max(1, int((weights >= np.nanmax(weights) / 2).sum())) if np.nanmax(weights) > 0 else 1


def check_rule(rule: str) -> None:
    if rule not in get_args(Rule):
        raise InputError(f"The rule {rule!r} is none of {listed(get_args(Rule))}.")


def sweep(
    score: Callable[[int], Performance], weights: Floats, rule: Rule, most: int, n_jobs: int | None
) -> tuple[int, dict[int, Performance]]:
    """The size that `rule` chooses, and the performance of every size tried."""
    sizes = range(1, min(most, len(weights)) + 1)
    if rule == "half":
        return half_rule(weights), {half_rule(weights): score(half_rule(weights))}
    if rule == "best":  # Sections 4.4 and 5.1.
        curve = dict(zip(sizes, map_threads(score, sizes, n_jobs, "Trying subsets"), strict=True))
    else:  # Section 3.2.
        curve = {}
        for size in sizes:
            curve[size] = score(size)
            if size > 1 and curve[size].utility <= curve[size - 1].utility:
                break
    return max(curve, key=lambda size: curve[size].utility), curve


def svm_scorer(
    values: Floats,
    failed: Flags,
    categorical: Flags,
    splits: Sequence[Split],
    orders: Sequence[Ints],
    eta: float,
    threshold: float | None,
    n_jobs: int | None,
) -> Callable[[int], Performance]:
    """The pooled performance of the tuned SVM on the first signals of each split's own ranking."""
    prepared = []
    for (train, test), order in zip(splits, orders, strict=True):
        known = np.ascontiguousarray(values[np.ix_(train, order)])
        standardiser = Standardiser.fit(known, categorical[order])
        unseen = standardiser.apply(np.ascontiguousarray(values[np.ix_(test, order)]))
        prepared.append(
            (standardiser.signal, Fold(standardiser.apply(known), failed[train], unseen, failed[test]))
        )

    def score(size: int) -> Performance:
        folds = []
        for signal, fold in prepared:
            width = np.searchsorted(signal, size)
            folds.append(fold._replace(train=fold.train[:, :width], test=fold.test[:, :width]))
        return tune(
            folds, [gamma / size for gamma in GAMMAS], eta, threshold=threshold, n_jobs=n_jobs
        ).performance

    return score
