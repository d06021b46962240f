"""For how long each signal's reading stands, judged as for a file but on the readings so far."""

from dataclasses import dataclass

import numpy as np

from tagsift.arrays import Flags, Ints
from tagsift.live.batch import NEVER, Batch
from tagsift.plant.cadence import usual_hold

FOREVER = 2**47
_KEPT, _FEW = 256, 8


@dataclass(frozen=True)
class Judged:
    """Each signal's hold, and the number of readings that it rests on."""

    holds: Ints
    evidence: Ints


class Holds:
    """Attributes:
    latest: The time of each signal's newest reading.
    """

    def __init__(self, signals: int, period: int, given: int | None) -> None:
        self.period, self.given = period, None if given is None else min(given, FOREVER)
        self.holds = np.full(signals, self.given or 0)
        self.latest = np.full(signals, NEVER)
        self._times, self._values = np.full((signals, _KEPT), NEVER), np.zeros((signals, _KEPT))
        self._count, self._evidence = np.zeros(signals, np.int64), np.zeros(signals, np.int64)
        self._due, self._paused = np.ones(signals, np.int64), np.ones(signals, bool)
        self._longest = usual_hold(np.zeros(1, np.int64), np.zeros(1), period)

    def judged(self) -> Judged:
        return Judged(self.holds, self._evidence)

    def resume(self, judged: Judged) -> None:
        """Stored holds stand until there are as many readings again."""
        if self.given is None:
            self.holds, self._evidence = judged.holds, judged.evidence
            self._due = np.maximum(judged.evidence, 1)

    def assume(self, standing: Batch) -> None:
        """A tag of which only a standing value is known reports changes, for all that anyone can tell."""
        if self.given is None:
            unknown = (self._evidence[standing.signals] == 0) & (self._count[standing.signals] == 0)
            self.holds[standing.signals[unknown]] = self._longest

    def has_seen(self, batch: Batch) -> Flags:
        """Whether each reading is among the recent ones of its signal."""
        return np.asarray((self._times[batch.signals] == batch.times[:, None]).any(axis=1))

    def observe(self, batch: Batch, sampled: bool) -> int:
        """Take readings that are grouped by signal. Returns how many repeat the time before them."""
        times, signals = batch.times, batch.signals
        starts = np.flatnonzero(np.concatenate([[True], signals[1:] != signals[:-1]]))
        present, sizes = signals[starts], np.diff(starts, append=len(times))
        steps = np.diff(times, prepend=0)
        steps[starts] = times[starts] - self.latest[present]
        self.latest[present] = np.maximum(self.latest[present], np.maximum.reduceat(times, starts))
        places = np.arange(len(times)) + np.repeat(self._count[present] - starts, sizes)
        places = (places & (_KEPT - 1)) + signals * _KEPT
        self._times.reshape(-1)[places], self._values.reshape(-1)[places] = times, batch.values
        self._count[present] += sizes
        if self.given is None and sampled:
            self.holds[present] = 0
        elif self.given is None:
            self._review(signals[steps > 1.5 * self.period])
        return len(steps) - int(np.count_nonzero(steps))

    def _review(self, pausing: np.ndarray) -> None:
        count = self._count
        self._paused[pausing] = True
        # A signal that keeps step with the grid needs no second look, which spares most of them.
        due = (count >= self._due) & (self._paused | (self.holds > 0))
        due[pausing] |= (self._evidence[pausing] < np.minimum(count[pausing], _KEPT)) & (
            self.holds[pausing] == 0
        )
        for signal in np.flatnonzero(due).tolist():
            kept = min(int(count[signal]), _KEPT)
            times, first = np.unique(self._times[signal, :kept], return_index=True)
            self.holds[signal] = usual_hold(times, self._values[signal, first], self.period)
            self._evidence[signal], self._due[signal] = kept, count[signal] + min(kept, _KEPT // 2)
        self._paused[due] = False
        # Two or three readings in a row do not show that a tag which then falls silent is sampled.
        young = (self._evidence < _FEW) & (count < _FEW) & (count > 0) & (self.holds == 0)
        if young.any():
            silent = young & (self.latest.max() - self.latest > 1.5 * self.period)
            self.holds[silent] = self._longest
