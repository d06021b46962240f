"""The monitor: rows in; scores and incident events out. It speaks in rows and opaque stamps."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tagsift.arrays import Flags, Floats, Ints, Singles
from tagsift.kernels.alarms import next_change
from tagsift.kernels.charts import ON_DELAY, plant_score
from tagsift.monitoring.evidence import MEMORY, Block, Evidence
from tagsift.monitoring.history import at_places, chunks, live_rows, spread_out
from tagsift.monitoring.incidents import CLEAR, Event, Moment, Tracker
from tagsift.monitoring.normal import Normal
from tagsift.monitoring.regimes import OFF, Course, follow

# Not a power of two, which would put the same row of every chart on one cache set.
ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class Outcome:
    """Scores by row and contributions as signals × rows; both NaN where the plant was not judged."""

    scores: Floats
    contributions: Singles
    events: list[Event]


class Engine:
    """The outcome is the same however the rows are cut into calls."""

    def __init__(self, normal: Normal, step: int, n_jobs: int | None = None) -> None:
        """`step` is the difference between the stamps of consecutive rows, or 0 if there is none."""
        self.normal, self.step, self.n_jobs = normal, step, n_jobs
        signals = normal.regimes.centre.shape[1]
        self.tracker, self.course = Tracker(signals), Course()
        self.mode, self.evidence = 0, Evidence(normal.profiles[0], n_jobs)
        self.last_row, self.last_slot = np.full(signals, np.nan), -1
        self.stamps: Ints = np.zeros(0, np.int64)
        self.tick = 0

    def advance(self, readings: Floats, slots: Ints, stamps: Ints) -> Outcome:
        """Take signals × rows. `slots` are the rows' rising places on the time grid, from 0."""
        outcome = Outcome(np.empty(len(slots)), np.empty(readings.shape, np.float32), [])
        if len(slots):
            for rows, columns, block in self._blocks(readings, slots):
                # A missing row is stamped as the next real one.
                later = rows.start + columns.searchsorted(np.arange(block.shape[1]))
                # Without gaps the outcome is filled in place.
                whole = len(columns) == len(later)
                contributions = outcome.contributions[:, rows] if whole else np.empty(block.shape, np.float32)
                outcome.scores[rows] = self._advance_block(
                    block, stamps[later], contributions, outcome.events
                )[columns]
                if not whole:
                    outcome.contributions[:, rows] = contributions[:, columns]
            self.last_slot = int(slots[-1])
        return outcome

    def _blocks(self, readings: Floats, slots: Ints) -> Iterator[tuple[slice, Ints, Floats]]:
        """Blocks with gaps filled by missing rows; for each, the rows that it holds and their columns."""
        places = np.arange(len(slots))
        if slots[-1] - self.last_slot > len(slots):
            places = spread_out(np.append(self.last_slot, slots), self.normal.longest_gap)[1:] - 1
        for span in chunks(int(places[-1]) + 1, ROWS_AT_ONCE):
            rows = slice(*places.searchsorted([span.start, span.stop]).tolist())
            columns = places[rows] - span.start
            yield rows, columns, at_places(readings[:, rows], columns, span.stop - span.start)

    def _advance_block(
        self, readings: Floats, stamps: Ints, contributions: Singles, events: list[Event]
    ) -> Floats:
        """The scores. Fills `contributions` and adds to `events`."""
        modes, self.course = follow(self.normal.regimes, self.course, readings, self.last_row)
        self.last_row, switches = readings[:, -1].copy(), []
        if (modes != self.mode).any():
            readings, judged = np.where(modes < 0, np.nan, readings), np.flatnonzero(modes >= 0)
            switches = judged[np.diff(modes[judged], prepend=self.mode) != 0].tolist()
        live, scores = live_rows(readings), np.empty(len(modes))
        for number, (start, stop) in enumerate(pairwise([0, *switches, len(modes)])):
            if number:
                self._switch(int(modes[start]))
            if stop > start:
                rows = slice(start, stop)
                block = self._judge(readings[:, rows], live[rows], modes[rows] == OFF, stamps[rows], events)
                plant_score(block.evidence.reshape(-1, stop - start), scores[rows])
                contributions[:, rows] = block.contribution
        if not live.all():
            scores[~live], contributions[:, ~live] = np.nan, np.nan
        return scores

    def _switch(self, mode: int) -> None:
        """Charts start afresh in another mode. Broken and missing sensors stay so."""
        old, self.mode, self.evidence = self.evidence, mode, Evidence(self.normal.profiles[mode], self.n_jobs)
        self.evidence.distrusted, self.evidence.runs = old.distrusted, old.runs

    def _judge(
        self, readings: Floats, live: Flags, stopped: Flags, stamps: Ints, events: list[Event]
    ) -> Block:
        """Chart the rows, then hand the tracker each row at which something is due."""
        block, tracker, rows = self.evidence.push(readings, live), self.tracker, len(live)
        self.stamps, row = np.concatenate([self.stamps[-2 * MEMORY :], stamps]), 0
        while row < rows:
            review = tracker.next_review(self.tick + row) - self.tick
            halt = row + int(stopped[row:].argmax()) if tracker.upsets() and stopped[row:].any() else rows
            stop = min(review + 1, halt + 1, rows)
            found = next_change(
                block.excess,
                row,
                stop,
                live,
                tracker.active,
                tracker.streak,
                ON_DELAY,
                tracker.off_delay,
                CLEAR,
            )
            row = min(found, stop - 1)
            if row == halt:
                events += tracker.stop(self._moment(row, rows))
            elif found < stop or (row == review and live[row]):
                events += tracker.step(self._moment(row, rows))
            row += 1
        self.tick += rows
        return block

    def _moment(self, row: int, rows: int) -> Moment:
        place = len(self.stamps) - rows + row

        def stamp(back: int) -> int:
            known = min(back, place, 2 * MEMORY)
            return int(self.stamps[place - known]) - self.step * (min(back, self.tick + row) - known)

        return Moment(self.evidence, self.evidence.start + row, self.tick + row, stamp)
