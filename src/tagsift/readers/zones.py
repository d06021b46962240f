"""From the wall clock to instants: offsets, named zones and both daylight-saving changes."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from zoneinfo import available_timezones

import polars as pl

from tagsift.errors import InputError, listed
from tagsift.readers.sheet import Request, Sheet

# polars takes named zones only, and the Etc zones cover whole hours only.
_STEADY_ZONES = {
    0: "UTC",
    270: "Asia/Kabul",
    330: "Asia/Kolkata",
    345: "Asia/Kathmandu",
    570: "Australia/Darwin",
}


def _zone_at(minutes: int) -> str | None:
    hours, rest = divmod(minutes, 60)
    return _STEADY_ZONES.get(minutes) or (f"Etc/GMT{-hours:+d}" if not rest and -12 <= hours <= 14 else None)


@cache
def known_zone(name: str) -> str | None:
    """The database's name for `europe/paris`, `UTC+1` or `-05:00`."""
    if offset := re.fullmatch(r"(?i)(?:utc|gmt|z)?\s*(?:([-+])(\d\d?):?(\d\d)?)?", name.strip()):
        sign, hours, minutes = offset.groups("0")
        return (
            _zone_at((int(hours) * 60 + int(minutes)) * (-1 if sign == "-" else 1)) if name.strip() else None
        )
    zones = {zone.casefold(): zone for zone in available_timezones() - {"localtime", "Factory"}}
    return zones.get(name.strip().casefold().replace(" ", "_"))


def given_zone(name: str | None) -> str | None:
    if name and not known_zone(name):
        raise InputError(f"The time zone {name!r} is not known. Give one like Europe/Paris, UTC or +01:00.")
    return known_zone(name) if name else None


def stated_zone(sheet: Sheet, columns: Sequence[str]) -> str | None:
    """The zone in a heading such as `Time (UTC)`, or in a line `Time zone: UTC` above the table."""
    headings = " ".join(f"{name} {sheet.units.get(name, '')}" for name in columns)
    if found := re.search(r"(?:(?i:(?<![a-z])(?:utc|gmt))|UTC|Utc)(?![a-z])\s*([-+][\d:]+)?", headings):
        return known_zone(found[1] or "UTC")
    found = re.search(r"(?im)time ?zone\s*[:=]?\s*(\S.*)$", sheet.preamble)
    return known_zone(found[1]) if found else None


def localised(
    times: pl.DataFrame, sheet: Sheet, column: str, zone: str | None, series: pl.Series | None = None
) -> pl.Series:
    """`times` has the wall clock and any offsets, `zone` is for the rest, and `series` tells tags apart."""
    wall, offset = times["time"], times["offset"]
    if zone_of(wall):
        return wall
    if not offset.count():
        return _in_zone(wall, sheet, column, zone, series) if zone else wall
    instants = (wall - (offset.cast(pl.Int64) * 60_000_000).cast(pl.Duration("us"))).dt.replace_time_zone(
        "UTC"
    )
    if (bare := offset.is_null() & wall.is_not_null()).any():
        if not zone:
            problem = "this time names no zone, while others do. Give its zone with --timezone."
            raise sheet.error(bare.arg_true()[0], column, problem)
        others = _in_zone(wall.set(~bare, None), sheet, column, zone, series)
        return instants.dt.convert_time_zone(zone).fill_null(others)
    offsets = offset.drop_nulls().unique()
    return instants.dt.convert_time_zone((_zone_at(offsets[0]) if len(offsets) == 1 else None) or "UTC")


def zone_of(times: pl.Series | None) -> str | None:
    return times.dtype.time_zone if times is not None and isinstance(times.dtype, pl.Datetime) else None


def _in_zone(wall: pl.Series, sheet: Sheet, column: str, zone: str, series: pl.Series | None) -> pl.Series:
    instants = wall.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    rows = (instants.is_null() & wall.is_not_null()).arg_true()
    if rows.is_empty():
        return instants
    twice = pl.DataFrame({"time": wall.gather(rows), "series": 0 if series is None else series.gather(rows)})
    skipped = twice["time"].dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").is_null()
    if skipped.any():
        position = rows.filter(skipped)[0]
        raise sheet.error(
            position,
            column,
            f"clocks in {zone} skip {wall[position]}. If this clock ignores daylight saving, "
            "give --timezone as a fixed offset, like +01:00.",
        )
    # The hour that comes twice is told apart by the order of the rows: by a step back, or else by a repeat.
    newest_first = wall.diff().dt.total_microseconds().sign().sum() < 0
    time = pl.col("time")
    steps_back = (time < time.shift()).fill_null(False)
    second = pl.when(steps_back.any()).then(steps_back.cum_max()).otherwise(~time.is_first_distinct())
    late = (
        (twice.reverse() if newest_first else twice).select(second.over("series", time.dt.date())).to_series()
    )
    which = (late.reverse() if newest_first else late).replace_strict({True: "latest", False: "earliest"})
    resolved = twice.select(time.dt.replace_time_zone(zone, ambiguous=pl.lit(which))).to_series()
    return instants.scatter(rows, resolved)


def one_zone(zones: Collection[tuple[str, str | None]], request: Request) -> str | None:
    """The zone that results are shown in, given each file and the zone of its times."""
    named = {zone for _, zone in zones}
    if (bare := [source for source, zone in zones if not zone]) and any(named):
        raise InputError(
            f"The times of {listed(bare)} name no zone, while those of the other files do. Give --timezone."
        )
    return given_zone(request.options.timezone) or (named.pop() if len(named) == 1 else "UTC")
