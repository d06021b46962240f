"""Collect readings into rows of the time grid, and decide when each row is finished."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from tagsift.arrays import Ints
from tagsift.live.batch import BREAK, NEVER, SAMPLED, STANDING, Batch, joined, without_runs
from tagsift.live.health import FUTURE, LATE, REPEATED, Health
from tagsift.live.rows.frontier import STRAY, Frontier
from tagsift.live.rows.holds import Holds
from tagsift.live.rows.placing import distinct_holds, place
from tagsift.live.rows.progress import Progress, Rows
from tagsift.live.rows.rules import Rules
from tagsift.plant.cadence import common_phase
from tagsift.plant.grid import Grid

_CELLS_AT_ONCE = 2**21
_PERIODS_TO_START, _MOST_WAITING = 4, 2_000_000
_MOST_BATCHES = 256
_MOST_COMPARED = 20_000


class Assembler:
    """A row is finished when every signal has reported for it, or the feed is `wait` past it."""

    def __init__(self, signals: int, rules: Rules, health: Health, progress: Progress | None = None) -> None:
        self.rules, self.health, self._at = rules, health, progress or Progress()
        self.grid, self._holds = Grid(rules.period, self._at.phase), Holds(signals, rules.period, rules.hold)
        self._arrived, self._leap = [self._at.pending], max(rules.wait, rules.period * 3 // 2)
        self._resumed = self._at.frontier.time if self._at.frontier else NEVER
        self._recent = deque([(0, self._resumed)])
        if self._at.judged:
            self._holds.resume(self._at.judged)
        if self._at.frontier:
            pending = self._at.pending.where(self._at.pending.times <= self._resumed)
            np.maximum.at(self._holds.latest, pending.signals, pending.times)

    def progress(self) -> Progress:
        self._at.pending, self._at.judged = joined(self._arrived), self._holds.judged()
        return self._at

    def take(self, batch: Batch, now: int, silence: int = 0) -> Iterator[Rows]:
        """`now` is the wall clock in the feed's terms, and `silence` the time since the batch before."""
        at = self._at
        if batch.kind == BREAK:
            if at.frontier:
                at.broken, at.unconfirmed = at.frontier.time, np.arange(len(self._holds.holds))
        elif batch.kind == STANDING:
            at.unconfirmed = np.setdiff1d(at.unconfirmed, batch.signals)
            self._keep(batch)
            self._holds.assume(batch)
        elif at.frontier:
            yield from self._admit(at.frontier, batch, now, silence)
        else:
            at.opening = joined([at.opening, batch])
            periods = len(np.unique(without_runs(at.opening.times) // self.rules.period))
            if periods >= _PERIODS_TO_START or len(at.opening) > _MOST_WAITING:
                yield from self._start(now)

    def finished(self, now: int, silence: int = 0) -> Iterator[Rows]:
        """The rows that need wait no longer. `silence` is how long a sound connection has been quiet."""
        at, latest = self._at, self._holds.latest
        if not at.frontier:
            return
        settled = min(at.frontier.time - self.rules.wait, self._lingered(at.frontier.time, now))
        due = self.grid.slot(settled + silence) - 1
        # A tag that the feed has never carried is waited for in the first row only.
        expected = (latest > NEVER) | (not self.health.rows and self._resumed == NEVER)
        reached = int(latest.min(where=expected, initial=at.frontier.time))
        last = max(due, (reached - self.grid.phase) // self.grid.period)
        if last >= at.next_slot:
            yield from self._rows_until(min(last, self._last_slot()), due, expected)

    def _lingered(self, time: int, now: int) -> int:
        """The feed's time as it stood `linger` ago, unless too much has piled up since."""
        recent = self._recent
        if time > recent[-1][1]:
            recent.append((now, time))
        crowded = sum(map(len, self._arrived)) > _MOST_WAITING
        # A wall clock that is set back must not hold rows up.
        while len(recent) > 1 and (crowded or abs(now - recent[1][0]) >= self.rules.linger):
            recent.popleft()
        return recent[0][1]

    def flush(self, now: int, for_good: bool) -> Iterator[Rows]:
        """Finish every row. Only if no run will follow are the readings beyond a last leap believed."""
        at = self._at
        if not at.frontier and len(at.opening) and for_good:
            yield from self._start(now)
        if at.frontier:
            yield from self._admit(at.frontier, Batch(), now, 0, last=for_good)
            yield from self._rows_until(self._last_slot())
            self.health.skip(FUTURE, len(at.frontier.parked) * for_good)

    def _start(self, now: int) -> Iterator[Rows]:
        at, period = self._at, self.rules.period
        batch, at.opening = at.opening, Batch()
        times = np.unique(without_runs(batch.times))
        times = times[abs(times - times[(len(times) - 1) // 2]) < STRAY]
        at.phase = common_phase([times], period) if self.rules.phase is None else self.rules.phase % period
        self.grid, at.frontier = Grid(period, at.phase), Frontier(int(times[0]))
        at.next_slot = self.grid.slot(int(times[0]))
        yield from self._admit(at.frontier, batch, now, 0)

    def _admit(
        self, frontier: Frontier, batch: Batch, now: int, silence: int, last: bool = False
    ) -> Iterator[Rows]:
        before, sampled = frontier.time, batch.kind == SAMPLED
        if last:
            frontier.believe_last_leap()
        batch, dropped = frontier.admit(batch, self.rules.period, self._leap + silence, now)
        cause = "Their stamps lie far ahead of the rest of the feed. Check the sender's clock."
        self.health.skip(FUTURE, dropped, cause)
        late = batch.times <= self.grid.closes(self._at.next_slot - 1, 1)
        if late.any():
            self._set_aside(batch[late])
            batch = batch[~late]
        if len(batch):
            self._keep(batch)
            self.health.skip(REPEATED, self._holds.observe(batch.by_signal(), sampled))
            yield from self._skip_gaps(before, batch.times)

    def _keep(self, batch: Batch) -> None:
        if len(batch):
            self._arrived.append(batch)
        # A sender that repeats one stamp for ever finishes no row, and must not fill the memory.
        if len(self._arrived) > _MOST_BATCHES:
            self._arrived = [self._sorted()]

    def _set_aside(self, late: Batch) -> None:
        """Too late for their rows, but a held signal goes on from its last reading whenever that came."""
        recent = late[late.times > self._resumed]
        missed = len(recent) - (self._holds.has_seen(recent).sum() if len(recent) <= _MOST_COMPARED else 0)
        latest = self._holds.latest[late.signals]
        self._keep(late[late.times >= latest])
        if len(news := late[late.times > latest]):
            self._holds.observe(news.by_signal(), sampled=False)
        cause = "Their rows had been judged. Give a longer --wait, or check whether a clock was set back."
        self.health.skip(LATE, missed, cause)
        self.health.skip(REPEATED, len(late) - missed)

    def _skip_gaps(self, before: int, times: Ints) -> Iterator[Rows]:
        """Where the feed was down there are no rows. Held values there would look like frozen sensors."""
        at, rules = self._at, self.rules
        if at.broken is None and (rules.outage is None or times.max() - before <= rules.outage):
            return
        times = np.unique(np.append(without_runs(times[times > before]), before))
        steps = np.diff(times)
        gaps = steps > (rules.outage or np.inf)
        crossing = np.zeros(len(steps), bool)
        if at.broken is not None:
            border = self.grid.closes(self.grid.slot(at.broken))
            crossing = (times[:-1] <= border) & (times[1:] > border)
            gaps |= crossing & (steps > 1.5 * rules.period)
        for gap in np.flatnonzero(gaps).tolist():
            last, first = times[gap : gap + 2].tolist()
            yield from self._rows_until(self.grid.slot(last, int(self._holds.holds.max())))
            at.next_slot = max(at.next_slot, self.grid.slot(first))
            if crossing[gap] and steps[gap] > rules.wait:
                # They may have changed unseen.
                pending = joined(self._arrived)
                self._arrived = [pending[(pending.times > last) | ~np.isin(pending.signals, at.unconfirmed)]]
        if crossing.any():
            at.broken = None

    def _last_slot(self) -> int:
        holds, latest = self._holds.holds, self._holds.latest
        return max(self.grid.slot(int(latest[holds == hold].max()), hold) for hold in distinct_holds(holds))

    def _sorted(self) -> Batch:
        """By signal, then time; of two readings at one time, the one that came last."""
        batch = joined(self._arrived).by_time().by_signal()
        differs = (batch.times[1:] != batch.times[:-1]) | (batch.signals[1:] != batch.signals[:-1])
        return batch.where(np.append(differs, True)) if len(batch) else batch

    def _rows_until(
        self, last: int, due: int | None = None, expected: np.ndarray | None = None
    ) -> Iterator[Rows]:
        """Rows after `due` are finished only as far as all `expected` signals have reported."""
        at, grid, holds = self._at, self.grid, self._holds.holds
        while at.next_slot <= last:
            start, pending = at.next_slot, self._sorted()
            stop = min(last + 1, start + max(_CELLS_AT_ONCE // len(holds), 1))
            placed = place(pending, holds, grid, start, stop)
            if due is not None and stop > due + 1:
                waiting = max(due + 1, start)
                complete = placed.fresh[expected, waiting - start :].all(axis=0)
                if not complete.all():
                    stop = waiting + int(complete.argmin())
                    last = stop - 1
            columns = np.flatnonzero(placed.covered[: stop - start])
            # Of the readings that no unfinished row can take as its own, each signal's last may be held.
            past = pending.times <= grid.closes(stop - 1, 1)
            outdated = np.append(past[1:] & (pending.signals[1:] == pending.signals[:-1]), False)
            self._arrived, at.next_slot = [pending[~outdated[: len(pending)]]], stop
            if len(columns):
                whole = len(columns) == len(placed.covered)
                yield grid.time(start + columns), placed.values if whole else placed.values[:, columns]
            elif stop > start:
                later = pending.times[~past].min(initial=grid.time(last + 1))
                at.next_slot = max(stop, min(grid.slot(int(later)), last + 1 if due is None else due + 1))
