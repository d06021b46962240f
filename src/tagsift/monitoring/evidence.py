"""The running charts of every signal in one operating mode, with the recent rows that they came from."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from tagsift.arrays import Flags, Floats, Ints, Singles
from tagsift.kernels.charts import CHARTS, STATE, count_runs, strongest
from tagsift.monitoring.charts import caps_for, draw_charts, new_runs
from tagsift.monitoring.history import chunks
from tagsift.monitoring.profile import Profile
from tagsift.workers.threads import map_threads

# Rows that are replayed to rebuild a chart or to place an onset. The long means have forgotten older ones.
MEMORY = 192
_CELLS_AT_ONCE = 2**15


@dataclass
class Block:
    """Signals × rows of the rows pushed last.

    Attributes:
        evidence: Signals × 2 × rows: the strongest chart of its own behaviour, and of that towards its peers.
        excess: The largest share of its limit that a chart or a run has reached.
        contribution: How far the reading has moved from its long mean or, if that is more, its evidence.
        runs: Signals × kinds × rows.
    """

    evidence: Singles
    excess: Singles
    contribution: Singles
    runs: Singles

    @classmethod
    def of(cls, signals: int, rows: int) -> "Block":
        return cls(*(np.empty((signals, *kinds, rows), np.float32) for kinds in ([2], [], [], [3])))


class Evidence:
    """Charts are a pure function of the readings and of which signals are distrusted.

    A distrusted signal is missing to its peers. When trust changes, the peers' charts are rebuilt from the
    last `MEMORY` rows, so the outcome does not depend on where blocks begin and end.
    """

    def __init__(self, profile: Profile, n_jobs: int | None = None) -> None:
        self.profile, self.n_jobs = profile, n_jobs
        signals = len(profile.scaling.centre)
        self.depth = MEMORY + profile.fits.reach
        self.values: Singles = np.full((signals, self.depth), np.nan, np.float32)
        self.trusted = self.values.copy()
        self.distrusted: Flags = np.zeros(signals, bool)
        self.state, self.runs = np.zeros((signals, STATE)), new_runs(signals)
        self.start = self.stop = self.depth
        self.block = Block.of(signals, 0)
        self._caps = caps_for(profile.limits.limit)
        self._stale: set[int] = set()

    def push(self, readings: Floats, live: Flags) -> Block:
        """Take signals × rows and chart them. The next call overwrites the block."""
        signals, rows = readings.shape
        self._make_room(rows)
        self.start, self.stop = self.stop, self.stop + rows
        if self.block.excess.shape[1] != rows:
            self.block = Block.of(signals, rows)

        def take(part: slice) -> None:
            new, rests = slice(self.start, self.stop), self.profile.limits.rests[part]
            self.profile.scaling.standardise_into(readings, self.values, self.start, part)
            self.trusted[part, new] = self.values[part, new]
            self.trusted[part, new][self.distrusted[part]] = np.nan
            count_runs(self.values[part], self.start, live, rests, self.runs[part], self.block.runs[part])

        def chart(part: slice) -> None:
            self._chart(np.arange(part.start, part.stop), self.start, self.start, self.state[part])

        for work, cells in (take, 4 * _CELLS_AT_ONCE), (chart, _CELLS_AT_ONCE):
            parts = chunks(signals, max(cells // rows, 1))
            map_threads(work, parts, self.n_jobs if len(parts) > 3 else 1)
        return self.block

    def _make_room(self, rows: int) -> None:
        if self.stop + rows > self.values.shape[1]:
            kept = [
                buffer[:, self.stop - self.depth : self.stop].copy() for buffer in (self.values, self.trusted)
            ]
            # Slack spares row-by-row callers a copy for each row; an odd width spares the cache.
            if (width := (self.depth + max(rows, 256)) | 1) > self.values.shape[1]:
                self.values, self.trusted = np.empty((2, len(self.values), width), np.float32)
            (self.values[:, : self.depth], self.trusted[:, : self.depth]), self.stop = kept, self.depth

    def _chart(self, signals: Ints, start: int, shown: int, state: Floats) -> None:
        """Run the charts from column `start` to the end, and record them from column `shown` on."""
        limits, block = self.profile.limits, self.block
        charts, movement = self.charts(signals, start, self.stop, state)
        old, rows = shown - start, slice(shown - self.start, None)
        if old:
            charts, movement = np.ascontiguousarray(charts[:, :, old:]), movement[:, old:]
        evidence, excess = (
            np.empty((len(signals), 2, movement.shape[1]), np.float32),
            np.empty(movement.shape, np.float32),
        )
        runs = np.ascontiguousarray(block.runs[signals, :, rows])
        strongest(charts, runs, limits.limit[signals], limits.longest[signals], evidence, excess)
        block.excess[signals, rows], block.evidence[signals, :, rows] = excess, evidence
        moved = abs(movement) / limits.deviation[signals, 3:].astype(np.float32)
        # Evidence is compressed so that, in an upset, the signals that moved come before those whose tight
        # relations merely broke.
        block.contribution[signals, rows] = np.fmax(
            moved, 3 * np.log(1 + np.maximum(evidence[:, 0], evidence[:, 1]) / 3)
        )

    def residuals(self, signals: Ints, start: int, stop: int) -> tuple[Singles, Singles]:
        return self.profile.fits.residuals(self.values, self.trusted, signals, start, stop)

    def charts(
        self, signals: Ints, start: int, stop: int, state: Floats | None = None, capped: bool = True
    ) -> tuple[Singles, Singles]:
        limits, residuals = self.profile.limits, self.residuals(signals, start, stop)
        caps = self._caps[signals] if capped else np.full((len(signals), CHARTS), 1e15)
        sizes = limits.deviation[signals], limits.scale[signals], caps
        return draw_charts(self.values, signals, start, self.profile.fits, residuals, *sizes, state)

    def shares(self, signals: Ints, column: int) -> Floats:
        """Signals × charts: the share of its limit that each has at `column`, under today's trust."""
        charts = self.charts(signals, column + 1 - MEMORY, column + 1)[0]
        return np.asarray(charts[:, :, -1] / self.profile.limits.limit[signals])

    def run_lengths(self, signals: Ints, column: int) -> Singles:
        return self.block.runs[signals, :, column - self.start]

    def hide(self, signal: int, column: int, hidden: bool) -> None:
        """Take a signal's remembered rows away from its peers, or give them back."""
        past = slice(column + 1 - self.depth, column + 1)
        self.trusted[signal, past] = np.nan if hidden else self.values[signal, past]

    @contextmanager
    def without(self, signal: int, column: int) -> Iterator[None]:
        past = self.trusted[signal, column + 1 - self.depth : column + 1]
        before, past[:] = past.copy(), np.nan
        yield
        past[:] = before

    def set_trust(self, signals: Iterable[int], column: int, trusted: bool) -> None:
        """From the row after `column` on. `refresh` then brings the peers' charts up to date."""
        for signal in signals:
            later = slice(column + 1, self.stop)
            self.trusted[signal, later] = self.values[signal, later] if trusted else np.nan
            self.distrusted[signal] = not trusted
            self._stale.update(self.profile.fits.dependents[signal].tolist())

    def refresh(self, column: int) -> None:
        if self._stale:
            signals, state = np.array(sorted(self._stale)), np.zeros((len(self._stale), STATE))
            self._chart(signals, column + 1 - MEMORY, column + 1, state)
            self.state[signals], self._stale = state, set()
