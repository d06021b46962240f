"""The one rule that puts a signal's readings on the time grid, for files and live data alike.

Times and durations are whole microseconds, and times are sorted. A row depends only on the grid, the
signal's hold, and the readings from `Grid.reach` before it up to `Grid.closes`. So a stream that keeps those
readings gets the same rows as a file, wherever either starts. A bad reading is a reading too: it ends a hold.
"""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from tagsift.arrays import Ints

Times = TypeVar("Times", int, Ints)

SECOND = 1_000_000


@dataclass(frozen=True)
class Grid:
    """Points `period` apart; slot 0 lies `phase` after the start of 1970."""

    period: int
    phase: int = 0

    def time(self, slot: Times) -> Times:
        return slot * self.period + self.phase

    def slot(self, time: Times, hold: int = 0) -> Times:
        """The slot that a reading belongs to: about the nearest, or for a held signal the next."""
        return (time - self.phase - self._grace(hold) + self.period - 1) // self.period

    def closes(self, slot: int, hold: int = 0) -> int:
        """The last time at which a reading can still change the slot's row."""
        return self.time(slot) + self._grace(hold)

    def reach(self, hold: int = 0) -> int:
        """How long before a point a reading can still be its value."""
        return max(hold, self.period)

    def _grace(self, hold: int) -> int:
        # Clocks keep round phases, so a border at half a period would scatter jittery readings to both sides.
        # A held signal is never read ahead, but for the moment that a poll takes.
        return min(self.period // 20, SECOND - 1) if hold else self.period * 7 // 16

    def spans(self, times: Ints, hold: int = 0, until: int | None = None) -> tuple[Ints, Ints, Ints]:
        """The readings that are used, the first slot of each, and the slot after its last.

        A slot takes its latest reading that is not past the point, or failing that its earliest. A held
        reading then stays until the next one, for at most `hold`, and no further than the slot `until`.
        """
        slots = self.slot(times, hold)
        used = np.flatnonzero(np.diff(slots, append=slots[-1:] + 1))
        first = slots[used]
        if not hold:
            if len(used) < len(times):
                earliest = times[np.concatenate([[0], used[:-1] + 1])]
                used = np.searchsorted(times, np.maximum(self.time(first), earliest), side="right") - 1
            return used, first, first + 1
        stop = np.maximum((times[used] + hold - self.phase) // self.period, first) + 1
        stop[:-1] = np.minimum(stop[:-1], first[1:])
        return used, first, stop if until is None else np.maximum(np.minimum(stop, until + 1), first)

    def place(self, times: Ints, hold: int = 0, until: int | None = None) -> tuple[Ints, Ints]:
        """The slots that get a value, and for each the position of its reading."""
        used, first, stop = self.spans(times, hold, until)
        return (slots_within(first, stop), np.repeat(used, stop - first)) if hold else (first, used)


def slots_within(first: Ints, stop: Ints) -> Ints:
    """Every slot of the ranges from `first` up to `stop`."""
    lengths = stop - first
    return np.arange(lengths.sum()) + np.repeat(stop - np.cumsum(lengths), lengths)
