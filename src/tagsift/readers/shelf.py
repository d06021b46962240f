"""When a table counts as large, and where the columns of a large one wait."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import overload

import polars as pl

from tagsift.plant import columns, views
from tagsift.plant.columns import Column, Stored
from tagsift.plant.scratch import Scratch
from tagsift.plant.spool import Spool

LARGE_CELLS = 2**24
# Parquet is read in place, but text must be written to disk, which takes up to as long again as parsing it.
_TEXT_FACTOR = 4


@dataclass
class Shelf:
    """Counts the cells that files bring. Past `most` of them, further columns stay out of memory."""

    most: float = math.inf
    cells: int = 0
    has_text: bool = False
    scratch: Scratch = field(default_factory=Scratch)

    def is_needed(self, table_cells: int = 0) -> bool:
        """Small files may make a large table. The caller's frames bring no cells, and so stay in memory."""
        return self.cells > 0 and max(self.cells, table_cells) > self.most * (
            _TEXT_FACTOR if self.has_text else 1
        )

    def put(self, *signals: pl.Series) -> list[Stored]:
        """Whole columns of one length."""
        spool = Spool((), self.scratch)
        spool.append(pl.DataFrame(signals))
        return [column.surveyed(signal) for column, signal in zip(spool.columns(), signals, strict=True)]


@dataclass(frozen=True)
class StoredFrame:
    """What sheets use of a data frame, for columns that are loaded only when asked for.

    Attributes:
        words: For the columns that have any, the `WORDS` as a column of their own.
    """

    cells: Mapping[str, Column]
    words: Mapping[str, Column]
    shelf: Shelf

    @classmethod
    def of(cls, cells: Iterable[Column], words: Iterable[Column], shelf: Shelf) -> "StoredFrame":
        return cls({part.name: part for part in cells}, {part.name: part for part in words}, shelf)

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    @property
    def dtypes(self) -> list[pl.DataType]:
        return [column.dtype for column in self.cells.values()]

    @property
    def width(self) -> int:
        return len(self.cells)

    @overload
    def __getitem__(self, names: str) -> pl.Series: ...
    @overload
    def __getitem__(self, names: list[str]) -> "StoredFrame": ...
    def __getitem__(self, names: str | list[str]) -> "pl.Series | StoredFrame":
        if isinstance(names, str):
            return columns.load([self.cells[names]])[0]
        words = {name: self.words[name] for name in names if name in self.words}
        return StoredFrame({name: self.cells[name] for name in names}, words, self.shelf)

    def filter(self, mask: pl.Series) -> "StoredFrame":
        if (count := int(mask.sum())) and mask[:count].all():  # Dropping a footer takes no index of all rows.
            return self.stack([self], [count])
        kept = views.gather([*self.cells.values(), *self.words.values()], mask.arg_true())
        return self.of(kept[: self.width], kept[self.width :], self.shelf)

    def rename(self, names: Mapping[str, str]) -> "StoredFrame":
        cells, words = (
            [column.alias(names.get(name, name)) for name, column in part.items()]
            for part in (self.cells, self.words)
        )
        return self.of(cells, words, self.shelf)

    def hstack(self, others: Sequence[pl.Series]) -> "StoredFrame":
        return replace(self, cells={**self.cells, **{column.name: column for column in others}})

    def updated(self, others: Sequence["StoredFrame"]) -> "StoredFrame":
        """With the others' columns in place of its own."""
        cells = {name: column for other in others for name, column in other.cells.items()}
        words = {name: column for name, column in self.words.items() if name not in cells}
        words |= {name: column for other in others for name, column in other.words.items()}
        return StoredFrame({**self.cells, **cells}, words, self.shelf)

    def load_words(self, rows: slice) -> list[pl.DataFrame]:
        if not (texts := columns.load(list(self.words.values()), rows)):
            return []
        every, height = pl.concat(texts, rechunk=True), len(texts[0])
        places, names = every.is_not_null().arg_true(), pl.Series(list(self.words), dtype=pl.Categorical)
        found = {"column": names.gather(places // height), "row": places % height, "text": every.drop_nulls()}
        return [pl.DataFrame(found)]

    @classmethod
    def stack(cls, frames: Sequence["pl.DataFrame | StoredFrame"], heights: Sequence[int]) -> "StoredFrame":
        shelf = next(frame.shelf for frame in frames if isinstance(frame, StoredFrame))
        parts = [frame if isinstance(frame, StoredFrame) else cls.of(frame, (), shelf) for frame in frames]
        cells, words = [part.cells for part in parts], [part.words for part in parts]
        return cls.of(views.stack(cells, heights), views.stack(words, heights), shelf)
