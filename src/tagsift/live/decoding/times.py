"""A feed's times as stamps: microseconds since 1970, or row numbers."""

import math
import time as wall
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tagsift.analysis.incidents import Clock
from tagsift.arrays import Ints
from tagsift.errors import InputError
from tagsift.live.batch import NEVER
from tagsift.live.decoding.values import encodable
from tagsift.live.health import MALFORMED, Health
from tagsift.readers import day_order, zones
from tagsift.readers.numbers import NumberReader
from tagsift.readers.options import ReadOptions
from tagsift.readers.sheet import Request, Sheet
from tagsift.readers.stamps import read_stamps
from tagsift.readers.time_numbers import FORMS, from_numbers, number_form

# What a message gives as its time: text, a number, the cells of several columns, or a moment.
Written = str | float | tuple[str, ...] | datetime
ROWS, NAIVE, ZONED = "row numbers", "times without a zone", "times with a zone"
_EARLIEST, _LATEST = (Clock.stamp(datetime(year, 1, 1)) for year in (1900, 9000))


@dataclass
class Habits:
    """What the first times settled for good.

    Attributes:
        offset: Of the zone that results are shown in, in seconds, unless the user names one.
        order: Of day and month.
        rows: How many rows came without any time.
    """

    kind: str | None = None
    offset: int = 0
    order: str | None = None
    rows: int = 0
    last: int = NEVER


class Times:
    def __init__(self, source: str, options: ReadOptions, numbered: bool, health: Health) -> None:
        """If the history was `numbered`, a small number is a row number."""
        self.source, self.options, self.numbered, self.health = source, options, numbered, health
        self.habits = Habits()
        self.columns: tuple[str, ...] = ("time",)
        name = zones.given_zone(options.timezone)
        self.zone: tzinfo | None = ZoneInfo(name) if name else None
        self._shown_in, self._forms = self.zone, dict[int, str | None]()

    def clock(self) -> Clock:
        zone = self._shown_in or timezone(timedelta(seconds=self.habits.offset))
        return Clock(self.habits.kind != ROWS, zone if self.habits.kind == ZONED else None)

    def now(self) -> int:
        """This computer's clock, as the feed would write it."""
        return Clock.stamp(datetime.now()) if self.habits.kind == NAIVE else wall.time_ns() // 1000

    def arrival(self) -> datetime:
        return datetime.now() if self.habits.kind == NAIVE else datetime.now(UTC)

    def next_rows(self, count: int) -> Ints:
        """The numbers of rows that come without a time."""
        if not self._is(ROWS):
            cause = f"A row without a time does not fit the {self.habits.kind} before it."
            self.health.skip(MALFORMED, count, cause)
            return np.full(count, NEVER)
        self.habits.rows += count
        return np.arange(self.habits.rows - count, self.habits.rows)

    def stamps(self, cells: Sequence[Written]) -> Ints:
        """`NEVER` where a time is unreadable; that is counted."""
        read: dict[Written, datetime | int | None] = dict.fromkeys(cells)
        numbers, rest = list[float](), list[Written]()
        for cell in read:
            if isinstance(cell, datetime):
                read[cell] = cell
            elif isinstance(cell, int | float):
                numbers.append(cell)
            elif (moment := self._iso(cell)) is not None:
                read[cell] = moment
            else:
                rest.append(cell)
        if numbers:
            rest += self._read_numbers(numbers, read)
        if rest:
            read.update(zip(rest, self._as_in_files(rest), strict=True))
        # The hour that comes twice has the same text twice, so each cell needs its own look.
        if self.zone:
            found = [self._stamp(cell, read[cell]) for cell in cells]
        else:
            known = {cell: self._stamp(cell, moment) for cell, moment in read.items()}
            found = list(map(known.__getitem__, cells))
        stamps = np.array(found, np.int64)
        if (unread := np.flatnonzero(stamps == NEVER)).size:
            cell = cells[unread[-1]]
            cause = f"{str(cell)[:60]!r} is not a time. Mend it, or give --time-format."
            if read[cell] is not None:
                cause = f"The time {str(cell)[:60]!r} does not fit the {self.habits.kind} before it."
                cause += " Give --timezone." * (self.habits.kind != ROWS)
            self.health.skip(MALFORMED, len(unread), cause)
        return stamps

    def _iso(self, cell: str | tuple[str, ...]) -> datetime | None:
        if isinstance(cell, str) and cell[4:5] == cell[7:8] == "-" and not self.options.time_format:
            try:
                return datetime.fromisoformat(cell)
            except ValueError:
                return None
        return None

    def _read_numbers(
        self, numbers: list[float], read: dict[Written, datetime | int | None]
    ) -> list[Written]:
        """Returns those that are the digits of a date. Senders may differ in their unit."""
        by_form: dict[str | None, list[float]] = {}
        for number in numbers:
            if 0 <= number < 1e19:
                size = int(10 * math.log10(number + 1))
                if size not in self._forms:
                    self._forms[size] = number_form(pl.Series([float(number)]), "time")
                by_form.setdefault(self.options.time_format or self._forms[size], []).append(number)
        rest: list[Written] = []
        for form, own in by_form.items():
            if form in FORMS:
                moments = from_numbers(pl.Series([float(number) for number in own]), form)
                read.update(zip(own, moments.to_list(), strict=True))
            elif form:
                rest += own
            elif self.numbered:
                read.update((number, int(number)) for number in own if number % 1 == 0 and number < 2**53)
        return rest

    def _as_in_files(self, cells: list[Written]) -> list[datetime | None]:
        rows = [cell if isinstance(cell, tuple) else (encodable(str(cell)[:100]),) for cell in cells]
        columns = self.columns if len(rows[0]) == len(self.columns) else ("time",)
        frame = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
        sheet = Sheet(self.source, frame, np.arange(len(rows)), NumberReader(self.source))
        order = self.options.day_order or self.habits.order
        request = Request(replace(self.options, day_order=order))  # type: ignore[arg-type]
        try:
            stamps = read_stamps(sheet, columns, request)
            if not any(times["time"].count() for times in stamps.by_order.values()):
                return [None] * len(cells)
            (walls,) = day_order.settle([stamps], request)
        except InputError:
            # Once a feed runs, no single message may stop it.
            if self.habits.kind is None:
                raise
            return [None] * len(cells)
        fitting = [order for order, times in stamps.by_order.items() if order and times.equals(walls)]
        if len(fitting) == 1:
            self.habits.order = fitting[0]
        return [_with_offset(moment, minutes) for moment, minutes in _rows(walls)]

    def _stamp(self, cell: Written, moment: datetime | int | None) -> int:
        if moment is None:
            return NEVER
        if isinstance(moment, int):
            return moment if self._is(ROWS) else NEVER
        stamp = Clock.stamp(moment)
        if not _EARLIEST < stamp < _LATEST:
            return NEVER
        if self.zone and not moment.tzinfo:
            stamp = self._local(moment)
        elif self.habits.kind is None and (offset := moment.utcoffset()):
            self.habits.offset = int(offset.total_seconds())
        return stamp if self._is(ZONED if moment.tzinfo or self.zone else NAIVE) else NEVER

    def _local(self, moment: datetime) -> int:
        """Of the two meanings of a time when clocks go back, the one nearer to the time before."""
        first, second = (Clock.stamp(moment.replace(tzinfo=self.zone, fold=fold)) for fold in (0, 1))
        last = self.habits.last
        self.habits.last = second if second > first and abs(second - last) <= abs(first - last) else first
        return self.habits.last

    def _is(self, kind: str) -> bool:
        self.habits.kind = self.habits.kind or kind
        return self.habits.kind == kind


def _rows(walls: pl.DataFrame) -> list[tuple[datetime | None, int | None]]:
    """Without the years that Python's calendar lacks."""
    valid = pl.col("time").dt.epoch("us").is_between(_EARLIEST, _LATEST)
    return walls.select(pl.when(valid).then("time"), "offset").rows()


def _with_offset(moment: datetime | None, minutes: int | None) -> datetime | None:
    if moment is None or minutes is None:
        return moment
    with suppress(ValueError):
        return moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    return None
