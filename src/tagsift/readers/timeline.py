"""Give every sheet its times and one column per signal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tagsift.arrays import Flags
from tagsift.errors import InputError, listed
from tagsift.plant.cadence import DAY
from tagsift.plant.names import fold
from tagsift.readers import assets, batches, day_order, long_layout, zones
from tagsift.readers.options import is_off
from tagsift.readers.pairs import split_pairs
from tagsift.readers.quality import apply_wide_quality
from tagsift.readers.sheet import Request, Sheet
from tagsift.readers.stamps import Stamps, read_stamps
from tagsift.readers.time_columns import find_time_columns


def in_batches(sheets: list[Sheet], request: Request) -> Iterator[list[Sheet]]:
    """No two batches share a signal. Empties `sheets`, so that the text of the times is freed."""
    if (dealt := batches.by_tags(sheets, request)) is None:
        sheets[:] = [pair for sheet in sheets for pair in split_pairs(sheet, request)]
        yield list(_with_times(sheets, request))
    else:
        yield from (list(_with_known_times(*batch, request)) for batch in dealt)


def _with_known_times(
    sheets: list[Sheet], known: Sequence[long_layout.Layout], request: Request
) -> Iterator[Sheet]:
    every = [
        day_order.as_before(read_stamps(sheets.pop(0), each.times, request), each.day_order) for each in known
    ]
    for layout, order in zip(known, day_order.orders_of(every, request), strict=True):
        layout.day_order = order or layout.day_order
        yield from _by_signal(every.pop(0), order, request, layout.long)


def _with_times(sheets: list[Sheet], request: Request) -> Iterator[Sheet]:
    columns = [find_time_columns(sheet, request) for sheet in sheets]
    if not any(columns):
        _check_untimed(sheets, request)
        while sheets:
            yield _as_wide(sheets.pop(0), request)
        return
    if not all(columns):
        source = sheets[columns.index(())].source
        raise InputError(f"{source} has no time column, unlike the other files. Name it with --time.")
    every = [read_stamps(sheets.pop(0), names, request) for names in columns]
    for order in day_order.orders_of(every, request):
        yield from _by_signal(every.pop(0), order, request)


def _by_signal(
    stamps: Stamps, order: str, request: Request, long: long_layout.Long | None = None
) -> list[Sheet]:
    sheet, walls = stamps.sheet.drop(stamps.columns), stamps.by_order[order]
    request.account.understood("time", " and ".join(map(repr, stamps.columns)))
    usable = _readable(stamps, sheet, walls["time"], request) & ~_strays(sheet, walls["time"], request)
    long = long or long_layout.find_long(sheet, walls["time"], request)
    zone = zones.stated_zone(stamps.sheet, stamps.columns) or zones.given_zone(request.options.timezone)
    time = zones.localised(walls, sheet, stamps.columns[0], zone, sheet.frame[long.tag] if long else None)
    sheet = replace(sheet, time=time).filter(usable)
    del stamps, walls, time
    if long:
        assets.check_one_asset(sheet, request, long.tag, long.spare)
        return long_layout.split_tags(sheet, long, request)
    request.account.understood("layout", "wide")
    return [_as_wide(sheet, request)]


def _as_wide(sheet: Sheet, request: Request) -> Sheet:
    sheet = sheet.with_numbers(spare_states=True)
    if sheet.names[:1] in (["column 1"], ["Unnamed: 0"]) and len(sheet.names) > 1:
        first = sheet.frame[sheet.names[0]]
        if first.dtype.is_numeric() and first.count() == len(sheet) > 2 and (first.diff() == 1).all():
            request.account.note("The unnamed first column counts the rows and is left out.")
            sheet = sheet.drop([first.name])
    return apply_wide_quality(sheet, request)


def _check_untimed(sheets: Sequence[Sheet], request: Request) -> None:
    options = request.options
    if options.layout == "long" or options.tag_column:
        raise InputError(f"{sheets[0].source} needs a time column to be read as long. Name it with --time.")
    if not is_off(options.time):
        request.account.note("No column of dates was found, so rows are used in their order (see --time).")
    for sheet in sheets[1:]:
        if odd := set(map(fold, sheet.names)) ^ set(map(fold, sheets[0].names)):
            raise InputError(
                f"{sheet.source} and {sheets[0].source} differ in the columns {listed(sorted(odd))} and have "
                "no times to match their rows by. Name the time column with --time."
            )


def _readable(stamps: Stamps, sheet: Sheet, time: pl.Series, request: Request) -> Flags:
    """The rows with a time. Others are dropped if they hold no readings, or are few and carry no label."""
    timed = time.is_not_null().to_numpy()
    if timed.all():
        return timed
    lost = sheet.filter(~timed).with_numbers()

    def filled(names: Sequence[str]) -> Flags:
        found = np.zeros(len(lost), bool)
        for column in lost.each(names):
            found |= column.is_not_null().to_numpy()
        return found

    readings = filled(lost.names)
    labelled = readings & filled(lost.kept)
    if labelled.any() or readings.sum() > max(2, 0.05 * len(timed)) or not timed.any():
        raise stamps.unreadable(
            int(np.flatnonzero(~timed)[(labelled if labelled.any() else readings).argmax()])
        )
    request.account.count(len(lost), "row", "without a readable time skipped.")
    return timed


def _strays(sheet: Sheet, time: pl.Series, request: Request) -> Flags:
    """The few rows to drop for lying years from all others, as when a clock starts at 1970."""
    micros = time.to_physical().drop_nulls().to_numpy()
    stray = np.zeros(len(time), bool)
    if len(micros) < 4 or np.ptp(micros) < 365 * DAY:
        return stray
    few = max(1, len(micros) // 100)
    low, high = np.partition(micros, [few, -1 - few])[[few, -1 - few]]
    margin = max(365 * DAY, 3 * (high - low))
    stray = (~time.to_physical().is_between(low - margin, high + margin)).fill_null(False).to_numpy()
    if stray.any():
        example, fate = time[int(stray.argmax())], "kept for the label" if sheet.kept else "skipped"
        request.account.count(
            stray.sum(), "row", f"dated years from the rest, such as {example:%Y-%m-%d}, {fate}."
        )
    return stray & (not sheet.kept)
