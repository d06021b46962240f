"""Rows for a feed without a time grid: each row number, or each time, is a row."""

from collections.abc import Iterator

import numpy as np

from tagsift.live.batch import NEVER, Batch, joined
from tagsift.live.health import FUTURE, REPEATED, Health
from tagsift.live.rows.frontier import Frontier
from tagsift.live.rows.progress import Progress, Rows

_ROWS_AT_ONCE = 500


class InTurn:
    """A row is finished when every signal has reported for it, or the next one begins."""

    def __init__(self, signals: int, leap: int, health: Health, progress: Progress | None = None) -> None:
        self.signals, self.leap, self.health, self._at = signals, leap, health, progress or Progress()

    def progress(self) -> Progress:
        return self._at

    def take(self, batch: Batch, now: int, silence: int = 0) -> Iterator[Rows]:
        at = self._at
        at.frontier = at.frontier or Frontier(NEVER)
        batch, dropped = at.frontier.admit(batch, 1, self.leap, now)
        self.health.skip(FUTURE, dropped, "Their stamps lie far ahead of the rest of the feed.")
        new = batch.where(batch.times >= at.next_slot)
        self.health.skip(REPEATED, len(batch) - len(new))
        at.pending = joined([at.pending, new])
        return iter(())

    def finished(self, now: int, silence: int = 0) -> Iterator[Rows]:
        pending = self._at.pending
        last = int(pending.times.max(initial=NEVER))
        complete = len(np.unique(pending.signals[pending.times == last])) == self.signals
        return self._rows_before(last + complete)

    def flush(self, now: int, for_good: bool) -> Iterator[Rows]:
        if self._at.frontier and for_good:
            self._at.frontier.believe_last_leap()
            self.take(Batch(), now)
        return self._rows_before(2**62)

    def _rows_before(self, end: int) -> Iterator[Rows]:
        at = self._at
        while len(times := np.unique(at.pending.times[at.pending.times < end])[:_ROWS_AT_ONCE]):
            due = at.pending.times <= times[-1]
            batch, at.pending, at.next_slot = at.pending[due], at.pending[~due], int(times[-1]) + 1
            values = np.full((self.signals, len(times)), np.nan)
            values[batch.signals, times.searchsorted(batch.times)] = batch.values
            yield times, values
