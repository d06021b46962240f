"""A plant's readings after reading and cleaning: what every analysis starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl

from tagsift.arrays import Ints
from tagsift.plant.durations import MICROSECOND
from tagsift.plant.signals import Signals


@dataclass(frozen=True)
class Table:
    """Rows in time order if there is a time column, else in file order.

    Attributes:
        source: The input's name in messages.
        store: The signals, to be read a part at a time.
        time: Microsecond times, with a zone only if the data had one or the user gave one.
        period: The step of the time grid. With a period each time is a distinct point of the grid, and
            points with no reading at all have no row, so a gap costs no memory. `None` for a table
            without times, or one of events at irregular times.
        units: The unit of each signal that has one.
        states: For each text signal its values; the signal holds their positions.
        kept: Columns that the caller asked to keep as written, such as a label. They are not signals.
        notes: Everything assumed, changed or dropped while reading, as sentences with counts.
        holds: For each signal that is held between readings, for how long at most.
        rejected: For each signal, how many readings became missing for each reason.
        understood: How the input was read, by topic: format, heading, layout, time.
    """

    source: str
    store: Signals
    time: pl.Series | None = None
    period: timedelta | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    states: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    kept: Mapping[str, pl.Series] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    holds: Mapping[str, timedelta] = field(default_factory=dict)
    rejected: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    understood: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.store)

    @property
    def names(self) -> list[str]:
        return self.store.names

    @property
    def signals(self) -> pl.DataFrame:
        """The whole table in memory, one float column for each signal."""
        return self.store.frame(self.names)

    def slots(self) -> Ints:
        """Each row's position on the time grid, from 0; without a grid, its row number."""
        if self.time is None or self.period is None:
            return np.arange(len(self))
        microseconds: Ints = self.time.dt.epoch("us").to_numpy()
        first: int = microseconds[0]
        return (microseconds - first) // (self.period // MICROSECOND)
