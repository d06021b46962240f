"""Columns that stay where they are until they are read."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tagsift import progress
from tagsift.plant import signals
from tagsift.plant.signals import ALL, Extent


class Store(ABC):
    """Columns of one length, by key. A slice of rows has its start and stop, and is not empty."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, keys: Sequence[str], rows: slice) -> list[pl.Series]: ...

    def part(self, keys: Sequence[str], rows: slice) -> "Store":
        """Just these cells, in a form that can be pickled."""
        return _Carried(dict(zip(keys, self.read(keys, rows), strict=True)), rows.stop - rows.start)

    def is_shared(self, key: str) -> bool:
        """Whether another process can read the column for itself."""
        return False

    @property
    def grain(self) -> int:
        """About how many rows are fetched to read one."""
        return 1

    @property
    def file_rows(self) -> int:
        """The rows of the longest file that it is made of."""
        return len(self)


class Survey(NamedTuple):
    """A signal's count of nulls, whether it has NaN, and the extent of the rest."""

    empty: int
    flawed: bool
    extent: Extent

    @classmethod
    def of(cls, signal: pl.Series) -> "Survey":
        flawed = math.isnan(signal.sum())
        return cls(signal.null_count(), flawed, Extent.of(without_nan(signal) if flawed else signal))


@dataclass(slots=True, eq=False)
class Stored:
    """A column of a store. Like a series, it is never changed.

    Attributes:
        bad: The values that are read as NaN.
        survey: What it holds, if that is known.
    """

    name: str
    dtype: pl.DataType
    store: Store
    key: str
    bad: tuple[float, ...] = ()
    survey: Survey | None = None

    def __len__(self) -> int:
        return len(self.store)

    def alias(self, name: str) -> "Stored":
        return self if name == self.name else replace(self, name=name)

    def null_count(self) -> int:
        return self.survey.empty if self.survey else load([self])[0].null_count()

    def surveyed(self, cells: pl.Series) -> "Stored":
        """With what its `cells`, now at hand, say about it."""
        return replace(self, survey=Survey.of(cells))

    def _finished(self, cells: pl.Series) -> pl.Series:
        if cells.dtype != self.dtype:
            cells = cells.cast(self.dtype)
        if self.bad and len(places := np.flatnonzero(np.isin(cells.to_numpy(), self.bad))):
            cells = cells.clone().scatter(places, np.nan)
        return cells if cells.name == self.name else cells.alias(self.name)


Column = pl.Series | Stored


def without_nan(cells: pl.Series) -> pl.Series:
    return pl.Series(cells.name, cells.to_numpy(), nan_to_null=True)


def load(columns: Sequence[Column], rows: slice = ALL) -> list[pl.Series]:
    """The cells, with one read of each store."""
    read: dict[tuple[Store, str], pl.Series] = {}
    for store, keys in keys_by_store(columns).items():
        start, stop, _ = rows.indices(len(store))
        cells = store.read(keys, slice(start, stop)) if start < stop else [pl.Series()] * len(keys)
        read.update(zip(((store, key) for key in keys), cells, strict=True))
    return [
        column._finished(read[column.store, column.key])
        if isinstance(column, Stored)
        else (column if rows == ALL else column[rows])
        for column in columns
    ]


@dataclass(frozen=True)
class Share:
    """Some rows of some columns, for one task. Pickled, it takes nothing else of their stores along."""

    columns: Sequence[Column]
    rows: slice

    def load(self) -> list[pl.Series]:
        return load(self.columns, self.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Share, (portable(self.columns, self.rows), ALL)


def shares(columns: Sequence[Column], stage: str) -> Iterator[Sequence[Column]]:
    """In order, in parts that are small enough to load. If that takes time, it shows as progress."""
    parts = signals.in_shares(columns, len(columns[0])) if columns else []
    slow = len(parts) > 1 and any(isinstance(column, Stored) for column in columns)
    return progress.track(stage, parts, len(parts)) if slow else iter(parts)


def each_loaded(columns: Sequence[Column], stage: str) -> Iterator[pl.Series]:
    for share in shares(columns, stage):
        yield from load(share)


def portable(columns: Sequence[Column], rows: slice = ALL) -> list[Column]:
    """These rows of the columns, such that pickling takes nothing else along."""
    parts = {}
    for store, keys in keys_by_store(columns).items():
        start, stop, _ = rows.indices(len(store))
        parts[store] = store.part(keys, slice(start, stop)) if start < stop else _Carried({}, 0)
    return [
        replace(
            column,
            store=parts[column.store],
            survey=column.survey if len(parts[column.store]) == len(column) else None,
        )
        if isinstance(column, Stored)
        else column[rows]
        for column in columns
    ]


def is_shared(column: Column) -> bool:
    return isinstance(column, Stored) and column.store.is_shared(column.key)


def grain(columns: Sequence[Column]) -> int:
    return max((store.grain for store in keys_by_store(columns)), default=1)


def band_height(columns: Sequence[Column]) -> int:
    """The rows to read at a time. Whole columns would open each of many short files again for every share."""
    longest = max((store.file_rows for store in keys_by_store(columns)), default=0)
    return max(4 * longest, signals.CELLS_A_SHARE // max(len(columns), 1), 1)


def overlaps(heights: Sequence[int], rows: slice) -> Iterator[tuple[int, slice]]:
    """Of parts that lie one under the other, those that hold some of the rows, and which of their own."""
    for place, (start, height) in enumerate(zip(accumulate(heights, initial=0), heights, strict=False)):
        own = slice(max(rows.start - start, 0), min(rows.stop - start, height))
        if own.start < own.stop:
            yield place, own


def end_to_end(pieces: Sequence[pl.Series]) -> pl.Series:
    """The pieces as one series, of a type that fits them all."""
    if len(pieces) == 1:
        return pieces[0]
    dtypes = [piece.dtype for piece in pieces]
    if dtypes.count(dtypes[0]) < len(dtypes):
        dtype = common_dtype(dtypes)
        pieces = [piece.cast(dtype) for piece in pieces]
    return reduce(pl.Series.append, pieces[1:], pieces[0].clone())


def common_dtype(dtypes: Sequence[pl.DataType]) -> pl.DataType:
    if dtypes.count(dtypes[0]) == len(dtypes):
        return dtypes[0]
    return pl.concat(
        [pl.DataFrame(schema={"": dtype}) for dtype in dict.fromkeys(dtypes)], how="vertical_relaxed"
    ).dtypes[0]


def nulls(count: int) -> pl.Series:
    return pl.Series().clear(count)


def keys_by_store(columns: Sequence[Column]) -> dict[Store, list[str]]:
    keys: defaultdict[Store, dict[str, None]] = defaultdict(dict)
    for column in columns:
        if isinstance(column, Stored):
            keys[column.store][column.key] = None
    return {store: list(own) for store, own in keys.items()}


@dataclass(eq=False)
class _Carried(Store):
    cells: Mapping[str, pl.Series]
    height: int

    def __len__(self) -> int:
        return self.height

    def read(self, keys: Sequence[str], rows: slice) -> list[pl.Series]:
        return [self.cells[key][rows] for key in keys]
