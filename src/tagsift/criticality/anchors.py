"""Which rows Relief takes as anchors. Its time is their number times that of all rows."""

import numpy as np

from tagsift.arrays import Flags, Ints

_ALL_UP_TO = 40_000  # Below this, a sample would save less than half the time.
_SAMPLED = 20_000
_RARITY = 5
_ROOM_FOR_RARE = 0.75  # Of a given count. The rest must stand for the common classes.


class SamplingWarning(UserWarning):
    """Relief took a sample of very many rows as its anchors."""


def rare_classes(sizes: Ints) -> Flags:
    """Those with at most a fifth as many rows as the largest."""
    return np.asarray(sizes * _RARITY <= sizes.max())


def draw_anchors(labels: Ints, count: int | None, random: np.random.RandomState) -> Ints:
    """Rising positions of `count` rows. By default all rows, or of very many the rare ones and a sample.

    Rare classes are taken whole if there is room. The others share the rest equally, as far as they last.
    """
    if (len(labels) <= _ALL_UP_TO) if count is None else (len(labels) <= count):
        return np.arange(len(labels))
    sizes = np.bincount(labels)
    whole = rare_classes(sizes)
    if count is None:
        count = int(sizes[whole].sum()) + _SAMPLED
    elif sizes[whole].sum() > _ROOM_FOR_RARE * count:
        whole[:] = False
    shuffled, turn = random.permutation(len(labels)), np.full(len(labels), -1)
    for label in np.flatnonzero(~whole):
        turn[shuffled[labels[shuffled] == label]] = np.arange(sizes[label])
    return np.sort(np.argsort(turn, kind="stable")[:count])


def describe_anchors(labels: Ints, anchors: Ints, classes: list[str]) -> str:
    """The sentence that states a sample. `classes` says what each class's rows are called."""
    counts = zip(np.bincount(labels[anchors], minlength=len(classes)), np.bincount(labels), strict=True)
    parts = [
        f"all {size:,} {name}" if drawn == size else f"{drawn:,} of the {size:,} {name}"
        for (drawn, size), name in zip(counts, classes, strict=True)
    ]
    shown = " and ".join(parts) if len(parts) <= 4 else f"{len(anchors):,} rows of {len(parts)} classes"
    return f"Relief took as anchors {shown}, and sought their neighbours among all {len(labels):,}."
