"""The procedure as published: rank on 90% of the rows, and cut the ranking where the rest score best."""

from typing import NamedTuple

import numpy as np

from tagsift.arrays import Flags, Floats
from tagsift.criticality import prefixes
from tagsift.criticality.anchors import describe_anchors, draw_anchors
from tagsift.criticality.cases import thinned
from tagsift.criticality.metrics import Performance, by_guessing
from tagsift.criticality.weights import relief_weights

MOST_OF_A_CLASS = 20_000  # For the SVM, whose time grows with the square of the rows.
_HELD_OUT = 0.1


class Published(NamedTuple):
    """Attributes:
    weights: Relief's.
    size: How many leading signals are kept.
    curve: The performance of each size tried.
    guessing: The best U of random alarms on the SVM's rows.
    notes: What was sampled, if anything.
    """

    weights: Floats
    size: int
    curve: dict[int, Performance]
    guessing: float
    notes: list[str]


def run_published(
    values: Floats,
    failed: Flags,
    categorical: Flags,
    rule: prefixes.Rule = "best",
    eta: float = 0.5,
    seed: int = 0,
    n_jobs: int | None = None,
    literal: bool = False,
) -> Published:
    """Sections 3 and 5.1. The held-out rows choose the size and the kernel scale, and also score them."""
    rng, held = np.random.default_rng(seed), np.zeros(len(failed), bool)
    for kind in (failed, ~failed):
        held[rng.permutation(np.flatnonzero(kind))[: max(1, round(_HELD_OUT * kind.sum()))]] = True
    train, labels = np.flatnonzero(~held), failed[~held].astype(np.int64)
    anchors = draw_anchors(labels, None, np.random.RandomState(int(rng.integers(2**32))))
    weights = relief_weights(
        np.ascontiguousarray(values[train]),
        labels,
        categorical,
        anchors=anchors,
        literal=literal,
        n_jobs=n_jobs,
    )

    failures, normal = (thinned(np.flatnonzero(kind), MOST_OF_A_CLASS) for kind in (failed, ~failed))
    rows = np.union1d(failures, normal)
    split = rows[~held[rows]], rows[held[rows]]
    longest = prefixes.half_rule(weights) if rule == "half" else prefixes.MOST_SIGNALS
    order = prefixes.order_by(weights)[:longest]
    score = prefixes.svm_scorer(values, failed, categorical, [split], [order], eta, 0.0, n_jobs)
    size, curve = prefixes.sweep(score, weights, rule, longest, n_jobs)

    notes = []
    if len(anchors) < len(train):
        notes.append(describe_anchors(labels, anchors, ["normal training rows", "failed training rows"]))
    if len(rows) < len(failed):
        notes.append(
            f"The SVM was trained and scored on an even sample: {len(normal):,} of the {(~failed).sum():,} "
            f"normal rows and {len(failures):,} of the {failed.sum():,} failed ones."
        )
    return Published(weights, size, curve, by_guessing(len(failures), len(normal), eta), notes)
