"""Failure logs: when each stop began and ended, of what kind it was, and what it cost."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from tagsift.errors import InputError, listed
from tagsift.plant.failures import FailureLog
from tagsift.plant.table import Table
from tagsift.readers import assets, day_order, vocabulary, zones
from tagsift.readers.cells import as_text, one_spelling
from tagsift.readers.options import ReadOptions, is_off, reworded
from tagsift.readers.sheet import Request, Sheet, name_all
from tagsift.readers.sources import Source, open_sheets
from tagsift.readers.stamps import Stamps, read_stamps
from tagsift.readers.time_columns import time_like
from tagsift.readers.vocabulary import key, with_role

_OPEN_END = re.compile(
    rf"{vocabulary.STATUS.pattern}|none|open|ongoing|active|pending|offen|tbd|0|0000-00-00.*"
)
_SECONDS = {
    "ms": 1e-3,
    "s": 1,
    "sec": 1,
    "seconds": 1,
    "min": 60,
    "mins": 60,
    "minutes": 60,
    "d": 86400,
    "days": 86400,
}
_SECONDS |= dict.fromkeys(("h", "hr", "hrs", "hours"), 3600)


def read_log(failures: Source, table: Table, options: ReadOptions | None = None) -> FailureLog:
    """The log's rows, with times in the table's zone."""
    options = options or ReadOptions()
    own = options.of("log")
    shared = {
        name: getattr(own, name) or getattr(options, name) for name in ("day_order", "timezone", "asset")
    }
    request = Request(replace(own, **shared), roles=(vocabulary.START, vocabulary.END, vocabulary.CATEGORY))
    try:
        sheets = assets.pick_asset(open_sheets(failures, request, "The failure log"), request)
        entries = pl.concat(_entries(sheet, table, options, request) for sheet in sheets)
    except InputError as error:
        raise InputError(reworded(str(error), "log")) from None
    entries = entries.with_columns(one_spelling(entries["category"]))
    notes = tuple(f"Failure log: {reworded(note, 'log')}" for note in request.account.notes())
    return FailureLog(name_all(sheets), entries, notes)


def _entries(sheet: Sheet, table: Table, options: ReadOptions, request: Request) -> pl.DataFrame:
    start, end = _time_columns(sheet, options, request)
    every = [read_stamps(sheet, columns, request) for columns in (start, end) if columns]
    walls = day_order.settle(every, request, _span(table))
    begun = _begun(every[0], walls[0]["time"], request)
    instants = [
        _in_table_zone(wall, stamps, table, request) for wall, stamps in zip(walls, every, strict=True)
    ]
    entries = pl.DataFrame({"start": instants[0]})
    used = {"start": start, "end": end}
    if end:
        _check_ends(every[1], walls[1]["time"], begun)
        # With one date for both clocks, an earlier end lies past midnight.
        overnight = (pl.col("end") < pl.col("start")) & (len(end) > 1 and end[0] == start[0])
        entries = entries.with_columns(end=instants[1])
        entries = entries.with_columns(pl.col("end") + overnight.cast(pl.Int64) * pl.duration(days=1))
    else:
        name = (
            None
            if is_off(options.log_end)
            else next(iter(with_role(sheet.frame.columns, vocabulary.DURATION)), None)
        )
        length = _lengths(sheet, name, request) if name else None
        used["duration"] = (name,) if name and length is not None else ()
        entries = entries.with_columns(
            end=pl.col("start") + (pl.lit(None, pl.Duration("us")) if length is None else length)
        )

    rest = [name for name in sheet.frame.columns if name not in (*start, *end)]
    category = _column(sheet, rest, options.log_category, vocabulary.CATEGORY)
    cost = _column(sheet, rest, options.log_cost, vocabulary.COST)
    used |= {"category": (category,) if category else (), "cost": (cost,) if cost else ()}
    if roles := [
        f"{role} from {' and '.join(map(repr, names))}"
        for role, names in used.items()
        if names and [*map(key, names)] != [role]
    ]:
        request.account.note(f"Took the {', '.join(roles)}.")
    for name in assets.named_columns(sheet)[:1]:
        if len(named := assets.names_in(sheet, name)) > 1 and name != category:
            request.account.note(
                f"All of {listed(named)} in column {name!r} count as failures. Pick one with --asset."
            )
    return entries.with_columns(
        category=as_text(sheet.frame[category]) if category else pl.lit(None, pl.String),
        cost=_numbers(sheet, cost, request) if cost else pl.lit(None, pl.Float64),
    ).filter(begun)


def _column(sheet: Sheet, names: Sequence[str], given: str | None, role: vocabulary.Role) -> str | None:
    if given:
        return None if is_off(given) else sheet.find(given)
    return next((found for pattern in role for found in sorted(with_role(names, (pattern,)), key=len)), None)


def _time_columns(
    sheet: Sheet, options: ReadOptions, request: Request
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    names = sheet.frame.columns
    starts, ends = with_role(names, vocabulary.START), with_role(names, vocabulary.END)
    found = time_like(sheet, [*starts, *ends, *with_role(names, vocabulary.TIME)])
    if request.options.time_format:
        found |= {name: "stamp" for name in (*starts[:1], *ends[:1]) if name not in found}
    plain = [name for name in found if name not in (*starts, *ends, *with_role(names, vocabulary.DURATION))]

    def among(candidates: Sequence[str], shared_date: Sequence[str]) -> tuple[str, ...]:
        stamps, dates, clocks = (
            [n for n in candidates if found.get(n) == what] for what in ("stamp", "date", "clock")
        )
        if clocks and not stamps and (dates or shared_date):
            return (dates or shared_date)[0], clocks[0]
        return tuple((stamps or dates)[:1])

    dates = [name for name in plain if found[name] == "date"]
    start = tuple(map(sheet.find, options.log_start)) or among(starts, dates)
    if not start and starts and key(starts[0]) == "start":
        start = (starts[0],)  # Reading it will name the cell that is no time.
    start = start or among(plain, ())
    if not start:
        raise InputError(
            f"{sheet.source} has no column of start times; its columns are {listed(names, 12)}. "
            "Name it with --log-start."
        )
    if options.log_end:
        return start, () if is_off(options.log_end) else tuple(map(sheet.find, options.log_end))
    end = among([name for name in ends if name not in start], start[:-1])
    end = end or tuple(name for name in ends[:1] if key(name) == "end")
    if not end and (unused := [name for name in plain if name not in start and found[name] == "stamp"]):
        request.account.note(f"The times in {listed(unused)} are not used. If they are ends, give --log-end.")
    return start, end


def _span(table: Table) -> tuple[datetime, datetime]:
    """Wide enough for any zone."""
    if table.time is None:
        return datetime.min, datetime.max
    wall = table.time.dt.replace_time_zone(None)
    return wall[0] - timedelta(days=1), wall[-1] + timedelta(days=1)


def _begun(stamps: Stamps, start: pl.Series, request: Request) -> np.ndarray:
    """The rows with a start. One that is written but unreadable would be a failure lost."""
    for position in start.is_null().arg_true():
        cell = as_text(stamps.cells[position : position + 1])[0] or ""
        others = sum(value is not None for value in stamps.sheet.cells().row(position)) > 1
        if not start.count() or (others and not _OPEN_END.fullmatch(cell.strip())):
            raise stamps.unreadable(position)
    request.account.count(start.null_count(), "row", "without a start skipped.")
    return start.is_not_null().to_numpy()


def _check_ends(stamps: Stamps, end: pl.Series, begun: np.ndarray) -> None:
    written = as_text(stamps.sheet.frame[stamps.columns[-1]])
    for position in (end.is_null() & written.str.contains(r"\d") & pl.Series(begun)).arg_true():
        if not _OPEN_END.fullmatch(written[position].strip()):
            raise stamps.unreadable(position)


def _in_table_zone(wall: pl.DataFrame, stamps: Stamps, table: Table, request: Request) -> pl.Series:
    sheet, target = stamps.sheet, zones.zone_of(table.time)
    stated, given = zones.stated_zone(sheet, stamps.columns), zones.given_zone(request.options.timezone)
    if stated and not target:
        request.account.note(
            f"Its times are in {stated}. The data name no zone and are taken to be in the same; "
            "if they are not, give theirs (--timezone)."
        )
    time = zones.localised(wall, sheet, stamps.columns[0], (stated if target else None) or given)
    zone = zones.zone_of(time)
    if table.time is None or not time.count():
        return time.cast(pl.Datetime("us", target))
    if zone and not target:
        raise InputError(
            f"The times of {sheet.source} have a zone, but those of {table.source} have none, so they may be "
            "hours apart. Give the zone of the data (--timezone)."
        )
    if target and not zone:
        raise InputError(
            f"The times of {table.source} have a zone ({target}), but those of {sheet.source} have none, so "
            "they may be hours apart. Give the zone of the log with --timezone."
        )
    return time.dt.convert_time_zone(target) if target else time


def _numbers(sheet: Sheet, name: str, request: Request) -> pl.Series:
    column = sheet.select([name]).with_numbers()
    unread = [word for word in column.words["text"] if not vocabulary.STATUS.fullmatch(word)]
    if unread:
        request.account.count(
            len(unread), "cell", f"of {name!r} such as {unread[0]!r} left empty, being no number."
        )
    numbers = column.frame[name].cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _lengths(sheet: Sheet, name: str, request: Request) -> pl.Series | None:
    """From `01:30:00`, `2 days 01:30`, or numbers with a unit in the heading or the cells."""
    column = sheet.frame[name]
    if column.dtype == pl.Duration:
        return column.dt.cast_time_unit("us")
    clock = r"^\s*(?:(\d+) days?,? |1900-01-(\d\d) )?(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*$"
    parts = as_text(column).str.extract_groups(clock).struct.unnest().cast(pl.Float64)
    if parts[:, 2].count():
        days, serial_days, hours, minutes, rest = (part.fill_null(0) for part in parts)
        seconds = (days + serial_days) * 86400 + (hours + parts[:, 2] * 0) * 3600 + minutes * 60 + rest
    else:
        seconds = _numbers(sheet, name, request)
        unit = (
            sheet.units.get(name)
            or sheet.numbers.units.get(name)
            or re.split(r"[\W_]+", name.strip(")]"))[-1]
        )
        if unit.lower() not in _SECONDS:
            request.account.note(f"Column {name!r} has no unit and is not used. Head it like '{name} [min]'.")
            return None
        seconds *= _SECONDS[unit.lower()]
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))
