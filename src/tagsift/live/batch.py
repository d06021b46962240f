"""Readings as they travel from a feed to the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tagsift.arrays import Flags, Floats, Ints

Signals = NDArray[np.int32]

# The kinds of batch. Journals store these numbers.
REPORTED = 0  # By tag, so perhaps only on change.
SAMPLED = 1  # Whole rows of a table, in which nothing is held.
STANDING = 2  # Values from before the subscription, which may be old and so start no row.
BREAK = 3  # No readings: the connection was down here.

NEVER = -(2**62)


@dataclass(frozen=True)
class Batch:
    """One entry per reading, in order of arrival. `signals` are places in the model; NaN is a bad reading."""

    times: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    signals: Signals = field(default_factory=lambda: np.zeros(0, np.int32))
    values: Floats = field(default_factory=lambda: np.zeros(0))
    kind: int = REPORTED

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, which: Flags | Ints) -> "Batch":
        return Batch(self.times[which], self.signals[which], self.values[which], self.kind)

    def where(self, wanted: Flags) -> "Batch":
        return self if wanted.all() else self[wanted]

    def by_signal(self) -> "Batch":
        """Each signal's readings together, in the order they had."""
        # numpy sorts 16-bit keys in linear time, and a table has at most 50,000 signals.
        return self[np.argsort(self.signals.astype(np.uint16), kind="stable")]

    def by_time(self) -> "Batch":
        in_order = (self.times[1:] >= self.times[:-1]).all()
        return self if in_order else self[np.argsort(self.times, kind="stable")]


def joined(batches: Sequence[Batch]) -> Batch:
    filled = [batch for batch in batches if len(batch)]
    if len(filled) < 2:
        return filled[0] if filled else Batch()
    return Batch(
        np.concatenate([batch.times for batch in filled]),
        np.concatenate([batch.signals for batch in filled]),
        np.concatenate([batch.values for batch in filled]),
        filled[-1].kind,
    )


def without_runs(times: Ints) -> Ints:
    """Each run of equal times once."""
    return times[np.concatenate([[True], times[1:] != times[:-1]])] if len(times) else times
