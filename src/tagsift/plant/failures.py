"""A failure log, and the stops of the plant that its rows amount to."""

from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl

from tagsift.arrays import Flags, Floats, Ints
from tagsift.errors import InputError, listed
from tagsift.plant.durations import MICROSECOND, format_duration
from tagsift.plant.table import Table
from tagsift.plant.tally import Tally

# An alarm that stays on for longer was forgotten, and would swallow every stop beneath it.
STALE_AFTER = timedelta(days=7)


@dataclass(frozen=True)
class FailureLog:
    """The rows of a log as read, in any order.

    Attributes:
        entries: `start` (never null) and `end` as microsecond times in the data's zone, `category` as
            text and `cost` as a float. A column that the log lacks is all null.
    """

    source: str
    entries: pl.DataFrame
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Stops:
    """Disjoint stops in time order, as microseconds since 1970.

    Attributes:
        cost: The sum over each stop's log rows; NaN where none has a cost.
        has_ends: Whether the log says how long the plant was down.
    """

    start: Ints
    end: Ints
    cost: Floats
    has_ends: bool
    tally: Tally = field(default_factory=Tally)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self.tally.notes)

    def covers(self, times: Ints, before: int = 0, after: int = 0) -> Flags:
        """Which times lie within a stop, widened by `before` and `after` microseconds."""
        begun = np.searchsorted(self.start - before, times, side="right")
        return begun > np.searchsorted(self.end + after, times, side="left")


def find_stops(
    log: FailureLog, table: Table, categories: tuple[str, ...] = (), stale_after: timedelta = STALE_AFTER
) -> Stops:
    """Merge the log's rows into the stops that touch the table's time span, and count what is set aside."""
    if table.time is None:
        raise InputError(
            f"{table.source} has no time column, so the log {log.source} cannot be matched to it."
        )
    tally, rows = Tally(list(log.notes)), log.entries
    if categories:
        rows = rows.filter(_in_categories(log, categories))
        others = len(log.entries) - len(rows)
        tally.drop("log_rows_of_other_categories", others, "log row", "of other categories: not studied")
    rows, times = _close_entries(rows, stale_after, tally), table.time.dt.epoch("us")
    inside = rows.filter(pl.col("end") >= times[0], pl.col("start") <= times[-1] + _step(table))
    tally.drop("log_rows_outside_data", len(rows) - len(inside), "log row", "outside the data: left out")
    begins_stop = pl.col("start") > pl.col("end").cum_max().shift(fill_value=np.iinfo(np.int64).min)
    stops = (
        inside.sort("start")
        .group_by(begins_stop.cum_sum().alias("stop"), maintain_order=True)
        .agg(pl.min("start"), pl.max("end"), pl.when(pl.count("cost") > 0).then(pl.sum("cost")))
    )
    tally.drop("log_rows_merged", len(inside) - len(stops), "log row", "overlapping another: merged with it")
    start, end, cost = (stops[name].to_numpy() for name in ("start", "end", "cost"))
    return Stops(start, end, cost, rows["has_end"].any(), tally)


def _step(table: Table) -> int:
    return (table.period or timedelta(0)) // MICROSECOND


def _close_entries(entries: pl.DataFrame, stale_after: timedelta, tally: Tally) -> pl.DataFrame:
    """An end that is absent or not credible leaves only the moment of the start."""
    rows = entries.with_columns(pl.col("start", "end").dt.epoch("us"), has_end=pl.col("end").is_not_null())
    length = pl.col("end") - pl.col("start")
    doubts = {
        "open": (~pl.col("has_end") & pl.col("has_end").any(), "with no end"),
        "reversed": (length < 0, "with an end before the start"),
        "stale": (length > stale_after // MICROSECOND, f"open for more than {format_duration(stale_after)}"),
    }
    for key, (doubt, words) in doubts.items():
        tally.drop(f"log_ends_{key}", len(rows.filter(doubt)), "log row", f"{words}: only the start is used")
    credible = pl.when(~pl.any_horizontal(doubt for doubt, _ in doubts.values())).then("end")
    return rows.with_columns(end=pl.coalesce(credible, "start"))


def _in_categories(log: FailureLog, categories: tuple[str, ...]) -> pl.Series:
    found = log.entries["category"].str.strip_chars().str.to_lowercase()
    asked = [category.strip().lower() for category in categories]
    if unknown := [name for name, folded in zip(categories, asked, strict=True) if folded not in found]:
        known = log.entries["category"].drop_nulls().unique().sort()
        hint = f"Its categories are {listed(known, 20)}." if len(known) else "It has no category column."
        raise InputError(f"{log.source} has no row of category {listed(unknown)}. {hint}")
    return found.is_in(asked).fill_null(False)
