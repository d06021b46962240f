"""A rectangle of cells under headings: one file, frame or worksheet, before its columns have roles."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagsift import progress
from tagsift.arrays import Flags
from tagsift.errors import InputError
from tagsift.plant import columns, signals
from tagsift.plant.signals import ALL
from tagsift.readers.account import Account
from tagsift.readers.cells import TEXT, as_text, spread
from tagsift.readers.numbers import WORDS, NumberReader, stack
from tagsift.readers.options import ReadOptions
from tagsift.readers.shelf import Shelf, StoredFrame
from tagsift.readers.shelving import Shelving
from tagsift.readers.vocabulary import Role, column_named

# While reading, a kept column goes by the name that was asked for, after a sign that no heading has.
KEPT = "\0"


@dataclass(frozen=True)
class Request:
    """What a caller wants of a file.

    Attributes:
        verbatim: Given all the column names, those to leave as text even if they hold numbers.
        roles: Columns that the heading row is expected to name.
        labelled: Whether rows carry a label, so that none may be lost.
    """

    options: ReadOptions
    verbatim: Callable[[Sequence[str]], Iterable[str | None]] = list
    roles: tuple[Role, ...] = ()
    labelled: bool = False
    account: Account = field(default_factory=Account)
    shelf: Shelf = field(default_factory=Shelf)


@dataclass(frozen=True)
class Sheet:
    """Attributes:
    frame: The cells. Those of a large file are not in memory, so go through many with `shares` or `each`.
    rows: Each row's number in its file, for messages.
    words: What stood in the null cells of number columns; see `WORDS`. A stored frame holds its own.
    preamble: The text above the data, where a time zone may be stated.
    time: Each row's time, once it is known.
    by_tag: Whether it is one tag of a long file.
    """

    source: str
    frame: pl.DataFrame | StoredFrame
    rows: NDArray[np.integer]
    numbers: NumberReader
    words: pl.DataFrame = field(default_factory=WORDS.to_frame)
    units: dict[str, str] = field(default_factory=dict)
    preamble: str = ""
    time: pl.Series | None = None
    by_tag: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def names(self) -> list[str]:
        """The columns that are not kept ones."""
        return [name for name in self.frame.columns if name[0] != KEPT]

    @property
    def kept(self) -> list[str]:
        return [name for name in self.frame.columns if name[0] == KEPT]

    @cached_property
    def dtypes(self) -> dict[str, pl.DataType]:
        return dict(zip(self.frame.columns, self.frame.dtypes, strict=True))

    @cached_property
    def texts(self) -> list[str]:
        return [name for name, dtype in self.dtypes.items() if dtype.base_type() in TEXT]

    def find(self, name: str) -> str:
        return column_named(name, self.names, self.source)

    def error(self, position: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.source}, row {self.rows[position]}, column {column!r}: {problem}")

    def cells(self, rows: slice = ALL) -> pl.DataFrame:
        """All columns, in memory."""
        if isinstance(self.frame, StoredFrame):
            return pl.DataFrame(columns.load(list(self.frame.cells.values()), rows))
        return self.frame if rows == ALL else self.frame[rows]

    def all_words(self, rows: slice = ALL) -> pl.DataFrame:
        """The `WORDS` in these rows, which count from the first of them."""
        words, row = self.words, pl.col("row")
        if rows != ALL:
            words = words.filter(row >= rows.start, row < rows.stop).with_columns(row - rows.start)
        return (
            pl.concat([words, *self.frame.load_words(rows)]) if isinstance(self.frame, StoredFrame) else words
        )

    def loaded(self) -> "Sheet":
        return self.part(ALL) if isinstance(self.frame, StoredFrame) else self

    def part(self, rows: slice) -> "Sheet":
        """These rows, in memory. Times are not cut, so a sheet that has them must be taken whole."""
        return replace(self, frame=self.cells(rows), words=self.all_words(rows), rows=self.rows[rows])

    def pieces(self, stage: str = "Checking") -> Iterator["Sheet"]:
        """Sheets in memory, that between them have all rows. Only for a few columns, and before the times."""
        if not isinstance(self.frame, StoredFrame):
            return iter([self])
        starts = range(0, len(self), size := max(signals.CELLS_A_SHARE // 8, 50))
        parts = (self.part(slice(start, start + size)) for start in starts)
        return progress.track(stage, parts, len(starts)) if len(starts) > 1 else parts

    def in_shares(self, names: Sequence[str]) -> Iterator[list[str]]:
        """The names, in parts whose columns fit in memory."""
        if isinstance(self.frame, StoredFrame):
            for share in columns.shares([self.frame.cells[name] for name in names], "Checking"):
                yield [column.name for column in share]
        elif names:
            yield list(names)

    def shares(self, names: Sequence[str]) -> Iterator["Sheet"]:
        """Sheets in memory, that between them have these columns."""
        return (self.select(share).loaded() for share in self.in_shares(names))

    def each(self, names: Sequence[str]) -> Iterator[pl.Series]:
        for share in self.in_shares(names):
            source = self.select(share).cells() if isinstance(self.frame, StoredFrame) else self.frame
            yield from map(source.get_column, share)

    def changed(self, names: Sequence[str], rule: Callable[["Sheet"], "Sheet"]) -> "Sheet":
        """After a rule for these columns, which gets a sheet in memory that has some or all of them."""
        if not isinstance(self.frame, StoredFrame):
            return rule(self) if names else self
        parts = []
        for part in map(rule, self.shares(names)):
            shelving = Shelving(self.frame.shelf)
            shelving.append(part.cells(), part.words)
            parts.append(shelving.frame())
        return replace(self, frame=self.frame.updated(parts), words=self.drop(names).words) if parts else self

    def text(self, name: str) -> pl.Series:
        """A column as it was written, as near as is known."""
        words = self.select([name]).all_words()
        if words.is_empty():
            return self.frame[name]
        return as_text(self.frame[name]).scatter(words["row"], words["text"].cast(pl.String))

    def filter(self, keep: Flags) -> "Sheet":
        if keep.all():
            return self
        words, mask = self.words.filter(keep[self.words["row"].to_numpy()]), pl.Series(keep)
        if len(words):
            words = words.with_columns(row=np.cumsum(keep, dtype=np.uint32)[words["row"].to_numpy()] - 1)
        return replace(
            self,
            frame=self.frame.filter(mask) if self.frame.width else self.frame,
            rows=self.rows[keep],
            words=words,
            time=None if self.time is None else self.time.filter(mask),
        )

    def select(self, names: Sequence[str]) -> "Sheet":
        words = self.words.filter(pl.col("column").is_in(names)) if len(self.words) else self.words
        return replace(self, frame=self.frame[list(names)] if names else pl.DataFrame(), words=words)

    def drop(self, names: Iterable[str]) -> "Sheet":
        gone = set(names)
        return self.select([name for name in self.frame.columns if name not in gone]) if gone else self

    def rename(self, names: dict[str, str]) -> "Sheet":
        if not names:
            return self
        column = pl.col("column").cast(pl.String).replace(names).cast(pl.Categorical)
        units = {names.get(name, name): unit for name, unit in self.units.items()}
        return replace(
            self, frame=self.frame.rename(names), words=self.words.with_columns(column), units=units
        )

    def with_numbers(self, but: Iterable[str] = (), spare_states: bool = False) -> "Sheet":
        """With the text columns split into numbers and words. Recurring words may be spared that."""
        spared = {*but, *self.kept}
        texts = [name for name in self.texts if name not in spared]
        states, samples = set(), []
        for column in self.each(texts):
            if spare_states and _only_words(column):
                states.add(column.name)
            else:
                samples.append(column.gather_every(len(column) // 2000 + 1))
        if samples:
            self.numbers.learn(stack(pl.DataFrame(samples)))

        def split(part: Sheet) -> Sheet:
            frame, words = part.cells(), part.words
            own = [frame[name] for name in texts if name in part.dtypes]
            frame = frame.with_columns(column.cast(pl.Categorical) for column in own if column.name in states)
            if own := [column for column in own if column.name not in states]:
                numbers, found = self.numbers.read(pl.DataFrame(own))
                frame, words = frame.with_columns(numbers.get_columns()), pl.concat([words, found])
            return replace(part, frame=frame, words=words)

        sheet = self.changed(texts, split)
        units = self.numbers.units | self.units
        return sheet if units == self.units else replace(sheet, units=units)


def _only_words(column: pl.Series) -> bool:
    sample = spread(column)
    return sample.n_unique() <= len(sample) / 2 and not as_text(column.unique()).str.contains(r"^\W*\d").any()


def join_sheets(sheets: Sequence[Sheet]) -> Sheet:
    """One under the other, with columns matched by name."""
    if len(sheets) == 1:
        return sheets[0]
    texts = {name for sheet in sheets for name in sheet.texts}
    if mixed := {name for sheet in sheets for name in (texts & sheet.dtypes.keys()) - set(sheet.texts)}:
        sheets = [sheet.with_numbers(but=set(sheet.names) - mixed) for sheet in sheets]
    starts = np.cumsum([0, *map(len, sheets)]).tolist()
    frames = [sheet.frame for sheet in sheets]
    in_memory = [frame for frame in frames if isinstance(frame, pl.DataFrame)]
    times = [sheet.time for sheet in sheets if sheet.time is not None]
    return replace(
        sheets[0],
        source=name_all(sheets),
        frame=pl.concat(in_memory, how="diagonal_relaxed")
        if len(in_memory) == len(frames)
        else StoredFrame.stack(frames, list(map(len, sheets))),
        rows=np.concatenate([sheet.rows for sheet in sheets]),
        words=pl.concat(
            sheet.words.with_columns(pl.col("row") + start)
            for sheet, start in zip(sheets, starts, strict=False)
        ),
        units={name: unit for sheet in sheets for name, unit in sheet.units.items()},
        time=pl.concat(times) if times else None,
        by_tag=any(sheet.by_tag for sheet in sheets),
    )


def name_all(sheets: Sequence[Sheet]) -> str:
    first, *others = dict.fromkeys(sheet.source for sheet in sheets)
    return f"{first} and {others[0] if len(others) == 1 else f'{len(others)} more'}" if others else first
