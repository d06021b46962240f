"""One pass of the monitor over a table, which holds no more than a block of it at a time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tagsift.analysis.incidents import Clock, Incident
from tagsift.analysis.model import Model
from tagsift.analysis.monitor import Monitor
from tagsift.analysis.readings import blocks
from tagsift.arrays import Singles
from tagsift.monitoring.engine import Outcome
from tagsift.monitoring.history import chunks
from tagsift.plant.table import Table

PERIODS = 120
_CELLS_AT_ONCE = 2**22


class Sweep:
    """The attributes are complete once `blocks` has been run through.

    Attributes:
        periods: For each row, which of `PERIODS` equal spans of time it lies in.
        peaks: Signals × periods: the highest contribution, or 0.
        held: The contributions as signals × rows, if the table is in memory too.
    """

    def __init__(self, table: Table, model: Model, n_jobs: int | None) -> None:
        self.table, self.model, self.n_jobs, self._done = table, model, n_jobs, False
        self.time = (pl.int_range(len(table), eager=True) if table.time is None else table.time).alias("time")
        self._stamps = stamps = self.time.to_physical().to_numpy()
        share = (stamps - stamps[0]) / max(stamps[-1] - stamps[0], 1)
        self.periods = np.minimum(share * PERIODS, PERIODS - 1).astype(np.uint8)
        signals, rows = len(model.names), len(table)
        self.incidents: dict[int, Incident] = {}
        self.scores, self.peaks = np.empty(rows), np.zeros((signals, PERIODS), np.float32)
        self.held = np.empty((signals, rows), np.float32) if table.store.in_memory else None

    def blocks(self) -> Iterator[tuple[slice, Singles]]:
        """Rows in order, and their contributions as signals × rows. What is not held is worked out again."""
        if not self._done:
            yield from self._run()
        elif self.held is None:
            yield from Sweep(self.table, self.model, self.n_jobs).blocks()
        else:
            for rows in chunks(len(self.table), _CELLS_AT_ONCE // len(self.held)):
                yield rows, self.held[:, rows]

    def _run(self) -> Iterator[tuple[slice, Singles]]:
        table, monitor = self.table, Monitor(self.model, self.n_jobs)
        clock = Clock(timed=False) if table.time is None else Clock(True, table.time[0].tzinfo)
        for rows, readings in blocks(table, self.model, "Scanning"):
            outcome, events = monitor.advance(clock, self._stamps[rows], readings, table.period is None)
            self.incidents.update((event.incident.id, event.incident) for event in events)
            self._record(rows, outcome)
            yield rows, outcome.contributions
        self._done = True

    def _record(self, rows: slice, outcome: Outcome) -> None:
        periods, starts = np.unique(self.periods[rows], return_index=True)
        peaks = np.fmax.reduceat(outcome.contributions, starts, axis=1)
        self.scores[rows], self.peaks[:, periods] = outcome.scores, np.fmax(self.peaks[:, periods], peaks)
        if self.held is not None:
            self.held[:, rows] = outcome.contributions
