"""The rows that the robust method compares, and how they may be split and relabelled."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from tagsift.arrays import Flags, Floats, Ints
from tagsift.criticality.tuning import stratified_folds

Order = Literal["independent", "timed", "lasting"]

FEWEST_FAILURES = 3
FEWEST_NORMAL = 10
_MOST_NORMAL = 12_000  # More normal cases than this add time and no power.
_MOST_FAILED = 20_000
# A wide plant gets fewer of each kind, so that the cases fit in memory, but never fewer than this.
_MOST_CELLS, _ALWAYS_TAKEN = 10_000_000, 2_000
_BLOCKS = 20


class Feature(NamedTuple):
    """One way of looking at a signal. With `state` it is how much of the time the signal is in it."""

    signal: str
    aspect: Literal["level", "change", "variability", "departure"] = "level"
    state: str | None = None


@dataclass(frozen=True)
class Cases:
    """Failed and normal cases: rows of a table, or windows of a time series.

    Attributes:
        values: Features × cases, with NaN for missing.
        event: For a failed case the number of its failure, else -1.
        weight: How many rows, or windows that do not overlap, each case stands for.
        when: The row, or the time of the window's last row.
        order: "independent" cases may be shuffled. "timed" ones are in time order, one for each failure.
            "lasting" ones are too, but their few failures each run over many cases.
        holes: For each window, the range of cases that would have been left out around it if it were a
            failure. Real failures stand in such holes, so a fair test gives one to every case.
    """

    values: Floats
    features: list[Feature]
    event: Ints
    weight: Floats
    when: Ints
    order: Order
    holes: tuple[Ints, Ints] | None = None

    @property
    def failed(self) -> Flags:
        return self.event >= 0

    def only(self, kept: Flags) -> "Cases":
        before = np.concatenate([[0], np.cumsum(kept)])
        holes = self.holes and (before[self.holes[0][kept]], before[self.holes[1][kept]])
        each = self.event[kept], self.weight[kept], self.when[kept]
        return Cases(self.values[:, kept], self.features, *each, self.order, holes)

    def folds(self, rows: Ints, count: int, rng: np.random.Generator, turn: float = 0.0) -> Ints:
        """The fold of each of `rows`. In time order a fold is one stretch, moved on by `turn` of a fold."""
        failed = self.failed[rows]
        if self.order == "independent":
            return stratified_folds(failed, count, rng)
        failures = int(failed.sum())
        count = min(count, failures)
        if self.order == "lasting":
            share = (
                np.where(failed, np.cumsum(failed) / failures, np.cumsum(~failed) / (~failed).sum()) - 1e-9
            )
        else:  # Borders lie midway between failures, and every fold has as many.
            places = np.flatnonzero(failed)
            share = (np.searchsorted((places[1:] + places[:-1]) / 2, np.arange(len(rows))) + 0.5) / failures
        return np.asarray((share * count + turn).astype(np.int64) % count)

    def relabellings(self, rows: Ints, count: int, rng: np.random.Generator) -> Ints:
        """Where the failures among `rows` are (first), and up to `count` places they could be by chance.

        In time order all failures move by the same step, which keeps their clustering and the signals'
        slow drifts. Shuffling would not, and would take both for evidence.
        """
        places = np.flatnonzero(self.failed[rows])
        if self.order == "timed":
            steps = np.sort(rng.choice(len(rows) - 1, min(count, len(rows) - 1), replace=False)) + 1
            drawn = (places + steps[:, None]) % len(rows)
        else:
            drawn = np.array([rng.choice(len(rows), len(places), replace=False) for _ in range(count)])
        return np.asarray(rows[np.vstack([places, drawn])])

    def blocks(self) -> Ints:
        """Cases that are too close in time to count as each other's neighbours share a number."""
        rows = np.arange(len(self.event))
        return rows if self.order == "independent" else rows * _BLOCKS // len(rows)


def most_cases(signals: int) -> tuple[int, int]:
    """How many failed and how many normal cases to take at most."""
    affordable = max(_MOST_CELLS // signals, _ALWAYS_TAKEN)
    return min(_MOST_FAILED, affordable), min(_MOST_NORMAL, affordable)


def thinned(rows: Ints, most: int) -> Ints:
    """At most `most` of the rows, evenly spread."""
    return rows[np.arange(min(most, len(rows))) * len(rows) // max(1, min(most, len(rows)))]
