"""How far a feed's time has come. A few wrong stamps do not move it."""

from dataclasses import dataclass, field

import numpy as np

from tagsift.arrays import Ints
from tagsift.live.batch import NEVER, Batch, joined, without_runs
from tagsift.plant.cadence import DAY
from tagsift.plant.grid import SECOND

# A leap is believed once the feed has gone on beyond it for so many periods, and nowhere else meanwhile.
_WITNESSES, _WITNESSES_OF_THE_FUTURE = 3, 60
_CLOCK_ERROR = 300 * SECOND
# Readings wait for their turn if it is so many leaps away at most, or past by the wall clock.
_HORIZON = 32
_MOST_PARKED = 2_000_000
STRAY = 365 * DAY


@dataclass
class Frontier:
    """Attributes:
    time: Of the newest reading that is believed.
    ahead: For each period beyond a leap, its newest stamp since `time` last moved.
    parked: The readings later than `time`.
    """

    time: int
    ahead: dict[int, int] = field(default_factory=dict)
    parked: Batch = field(default_factory=Batch)

    def admit(self, batch: Batch, period: int, leap: int, now: int) -> tuple[Batch, int]:
        """The readings whose time has come, and how many are dropped as impossible."""
        stamps = without_runs(batch.times)
        before = np.maximum.accumulate(np.concatenate([[self.time], stamps]))
        if (stamps - before[:-1]).max(initial=0) <= leap and not self.ahead:
            self.time = int(before[-1])
        else:
            self._follow(stamps, period, leap, now)
        batch = joined([self.parked, batch])
        due = batch.times <= self.time
        if due.all():
            self.parked = Batch()
            return batch, 0
        rest = batch[~due]
        credible = np.isin(rest.times // period, list(self.ahead))
        credible |= rest.times <= max(self.time + _HORIZON * leap, now)
        self.parked = rest[np.flatnonzero(credible)[:_MOST_PARKED]]
        return batch[due], len(rest) - len(self.parked)

    def believe_last_leap(self) -> None:
        """At the very end no witness will come. As in a file, only a stamp years away is then left out."""
        start = min(self.ahead.values(), default=NEVER) if self.time == NEVER else self.time
        self.time = max((time for time in self.ahead.values() if time < start + STRAY), default=self.time)
        self.ahead.clear()

    def _follow(self, stamps: Ints, period: int, leap: int, now: int) -> None:
        ahead = self.ahead
        for stamp in stamps.tolist():
            if stamp > self.time + leap:
                ahead[stamp // period] = max(stamp, ahead.get(stamp // period, stamp))
                nearest = min(ahead.values())
                if len(ahead) >= (_WITNESSES if nearest <= now + _CLOCK_ERROR else _WITNESSES_OF_THE_FUTURE):
                    self.time = nearest
                    for key in sorted(ahead):
                        if ahead[key] <= self.time + leap:
                            self.time = ahead.pop(key)
            elif stamp > self.time:
                self.time = stamp
                ahead.clear()
