"""Find the columns that hold a sheet's times."""

import re
from collections.abc import Sequence

import polars as pl

from tagsift.errors import InputError
from tagsift.readers import vocabulary
from tagsift.readers.cells import as_text, is_text, kind, spread
from tagsift.readers.options import is_off
from tagsift.readers.sheet import Request, Sheet
from tagsift.readers.spellings import CLOCK, MIDNIGHT, has_clock
from tagsift.readers.time_numbers import as_numbers, number_form
from tagsift.readers.vocabulary import key, with_role

# 10.11.12 may be either, but a column of clocks soon has a minute that is no month.
_POINTED_CLOCK = re.compile(r"([01]?\d|2[0-4])\.[0-5]\d\.[0-5]\d")
_POINTED_DATE = re.compile(r"(?!0+\.)\d+\.(0[1-9]|1[0-2])\.\d+")
_PARTS = ("year", "month", "day", "hour", "minute", "second")


def time_like(sheet: Sheet, named: Sequence[str]) -> dict[str, str]:
    """The columns that hold a `stamp`, a `date` or a `clock`. Numbers count only if they are `named` so."""
    names = [name for name in sheet.names if name in named or not sheet.dtypes[name].is_numeric()]
    return {
        column.name: what for column in sheet.each(names) if (what := _holds(column, column.name in named))
    }


def _holds(column: pl.Series, named: bool) -> str | None:
    if column.dtype in (pl.Date, pl.Time):
        return "date" if column.dtype == pl.Date else "clock"
    if not (column.dtype == pl.Datetime or is_text(column) or column.dtype.is_numeric()):
        return None
    cells = [cell.strip() for cell in as_text(spread(column, 25)).drop_nulls()]
    cells = [cell for cell in cells if not vocabulary.STATUS.fullmatch(cell)]
    dated = [cell for cell in cells if kind(cell) == "time"]
    if (
        dated
        and all(_POINTED_CLOCK.fullmatch(cell) for cell in dated)
        and not all(map(_POINTED_DATE.fullmatch, dated))
    ):
        return "clock"
    if 2 * len(dated) > len(cells):
        clocks = [cell for cell in dated if has_clock(cell)]
        return "date" if all(re.search(MIDNIGHT, cell) for cell in clocks) else "stamp"
    if 2 * sum(bool(CLOCK.fullmatch(cell)) for cell in cells) > len(cells):
        return "clock"
    numbers = as_numbers(pl.Series(cells, dtype=pl.String)).drop_nulls()
    if not named or 2 * len(numbers) <= len(cells):
        return None
    # A `T` or `Data` may be anything, so its numbers must at least run forwards.
    sure, whole = key(column.name) not in ("t", "ts", "dt", "data", "ora"), (numbers % 1 == 0).all()
    if number_form(numbers, column.name) and (sure or numbers.is_sorted()):
        return "date" if whole and numbers[0] < 1e8 else "stamp"
    return "clock" if sure and not whole and numbers.is_between(0, 1).all() else None


def find_time_columns(sheet: Sheet, request: Request) -> tuple[str, ...]:
    """One column, a date and a clock, or year to second; then perhaps milliseconds."""
    options, names = request.options, sheet.names
    if options.time or not names:
        return () if is_off(options.time) else tuple(map(sheet.find, options.time))
    edges = names if len(names) <= 30 else names[:20] + names[-10:]
    named = with_role(edges, vocabulary.TIME)
    if options.time_format:
        return (named[0] if named else names[0],)
    found = time_like(sheet, named)
    usable = [name for name in found if name in named or 2 * sheet.frame[name].count() > len(sheet)]
    usable.sort(key=lambda name: named.index(name) if name in named else len(named))
    stamps, dates, clocks = (
        [name for name in usable if found[name] == what] for what in ("stamp", "date", "clock")
    )
    # A date in the middle of a file, under no such heading, is a fact about the row rather than its time.
    dates = [name for name in dates if clocks or name in named + names[:2] or name not in sheet.texts]
    written = [name for name in stamps if name in named and not sheet.dtypes[name].is_numeric()]
    if dates and clocks and not written:
        columns: tuple[str, ...] = dates[0], clocks[0]
    elif stamps or dates:
        columns = ((written or [name for name in stamps + dates if name in named] or stamps or dates)[0],)
    else:
        keys = {key(name): name for name in edges}
        if all(part in keys for part in _PARTS[:3]):
            return tuple(keys[part] for part in _PARTS if part in keys)
        _refuse_unknown_spelling(sheet, [name for name in named if name not in clocks])
        return ()
    fractions = [sheet.frame[name] for name in with_role(edges, vocabulary.MILLISECONDS)[:1]]
    return *columns, *(part.name for part in fractions if as_numbers(part).is_between(0, 999).all())


def _refuse_unknown_spelling(sheet: Sheet, named: Sequence[str]) -> None:
    for name in filter(sheet.texts.__contains__, named):
        cells = [
            cell for cell in as_text(spread(sheet.frame[name])) if re.search(r"\d\D+\d+\D+\d+\D+\d", cell)
        ]
        if len(cells) > min(len(sheet), 50) / 2:
            raise InputError(
                f"{sheet.source}, column {name!r}: {cells[0]!r} is not a time in a known spelling. "
                "Give --time-format, or --time none to use the rows in their order."
            )
