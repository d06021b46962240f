"""What an export was understood to hold, signal by signal."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from tagsift.plant import traits
from tagsift.plant.durations import format_duration
from tagsift.plant.failures import FailureLog
from tagsift.plant.signals import Signals
from tagsift.plant.table import Table
from tagsift.readers.log import read_log
from tagsift.readers.options import ReadOptions
from tagsift.readers.table import Source, read_table
from tagsift.workers.threads import map_threads


@dataclass(frozen=True)
class SignalSummary:
    """Attributes:
    valid: The rows in which the signal has a value.
    states: The values of a text signal. It has no `min`, `max` or `mean`.
    rejected: How many readings became missing, for each reason.
    hold: For how long at most a reading stands in for later ones.
    """

    name: str
    unit: str | None
    valid: int
    min: float | None
    max: float | None
    mean: float | None
    constant: bool
    stuck: bool
    counter: bool
    mostly_missing: bool
    states: list[str] | None
    rejected: dict[str, int]
    hold: str | None


@dataclass(frozen=True)
class Inspection:
    """Attributes:
    table: The data as every other command will see them.
    log: The failure log, if one was given.
    """

    table: Table
    signals: tuple[SignalSummary, ...]
    log: FailureLog | None = None

    @property
    def span(self) -> tuple[datetime, datetime] | tuple[int, int]:
        """The first and last time, or row number if there are no times."""
        time = self.table.time
        return (0, len(self.table) - 1) if time is None else (time[0], time[-1])

    @property
    def notes(self) -> tuple[str, ...]:
        return self.table.notes + (self.log.notes if self.log else ())

    def to_dict(self) -> dict[str, Any]:
        start, end = map(_plain, self.span)
        failures = self.log and [
            {name: _plain(cell) for name, cell in row.items()} for row in self.log.entries.to_dicts()
        ]
        return {
            "rows": len(self.table),
            "start": start,
            "end": end,
            "period": _plain(self.table.period),
            "understood": dict(self.table.understood),
            "signals": [asdict(signal) for signal in self.signals],
            **({"failures": failures} if self.log else {}),
            "notes": list(self.notes),
        }


def inspect(data: Source, *, failures: "Source | None" = None, read: ReadOptions | None = None) -> Inspection:
    """Read exports or a frame as every analysis does, and summarise each signal.

    Args:
        data: A path, several paths, or a polars or pandas frame.
        failures: A failure log to read beside the data.
        read: Overrides for what reading would work out.
    """
    table = read_table(data, read)
    log = None if failures is None else read_log(failures, table, read)
    return Inspection(table, tuple(_summaries(table)), log)


def _summaries(table: Table) -> Iterator[SignalSummary]:
    def summarise(share: Signals) -> list[SignalSummary]:
        return [_summarise(column, table) for column in share.frame(share.names)]

    if table.store.in_memory:
        return iter(summarise(table.store))
    return chain.from_iterable(map_threads(summarise, table.store.shares(table.names), stage="Summarising"))


def _summarise(column: pl.Series, table: Table) -> SignalSummary:
    name, values = column.name, column.to_numpy()
    valid = values[~np.isnan(values)] if column.has_nulls() else values
    measured = len(valid) > 0 and name not in table.states
    low = high = mean = None
    if measured:
        # Through text, so that a float32 17.04 does not come out as 17.040000915527344.
        low, high = float(str(valid.min())), float(str(valid.max()))
        with np.errstate(over="ignore"):
            mean = min(max(float(valid.mean(dtype=float)), low), high)
    constant = traits.is_constant(valid)
    moves = measured and not constant
    counter = moves and traits.is_counter(valid)
    return SignalSummary(
        name=name,
        unit=table.units.get(name),
        valid=len(valid),
        min=low,
        max=high,
        mean=mean,
        constant=constant,
        stuck=moves and not counter and traits.is_stuck(valid),
        counter=counter,
        mostly_missing=traits.is_mostly_missing(values),
        states=list(table.states[name]) if name in table.states else None,
        rejected=dict(table.rejected.get(name, {})),
        hold=_plain(table.holds.get(name)),
    )


def _plain(value: object) -> Any:
    if isinstance(value, timedelta):
        return format_duration(value)
    return value.isoformat() if isinstance(value, datetime) else value
