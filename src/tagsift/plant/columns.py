"""Columns that stay where they are until they are read. Picking and joining rows only notes what to read."""

import math
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagsift import progress
from tagsift.plant import signals
from tagsift.plant.signals import ALL, Extent

Positions = NDArray[np.integer]

# To skip fewer rows saves less than another read costs.
_GAP_ROWS = 2**12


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
SomeColumn = TypeVar("SomeColumn", bound=Column)


def without_nan(cells: pl.Series) -> pl.Series:
    return pl.Series(cells.name, cells.to_numpy(), nan_to_null=True)


def load(columns: Sequence[Column], rows: slice = ALL) -> list[pl.Series]:
    """The cells, with one read of each store."""
    read: dict[tuple[Store, str], pl.Series] = {}
    for store, keys in _keys_by_store(columns).items():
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


def gather(columns: Sequence[SomeColumn], index: pl.Series) -> list[SomeColumn]:
    """The rows at the positions in `index`; a null there gives a null."""
    if not (stores := _keys_by_store(columns)):
        return cast("list[SomeColumn]", pl.DataFrame(columns)[index].get_columns() if columns else [])
    positions = index.cast(pl.Int32).fill_null(-1).to_numpy()
    picked = {store: _Picked.of(store, positions) for store in stores}
    whole = index.count() == len(columns[0]) == np.count_nonzero(np.bincount(positions + 1)[1:])

    def moved(column: Stored) -> Stored:
        known = column.survey if whole else None
        survey = known and known._replace(empty=known.empty + index.null_count())
        return replace(column, store=picked[column.store], survey=survey)

    every: Sequence[Column] = columns
    return cast(
        "list[SomeColumn]",
        [moved(each) if isinstance(each, Stored) else each.gather(index) for each in every],
    )


def stack(parts: Sequence[Mapping[str, Column]], heights: Sequence[int]) -> list[Stored]:
    """One part under the other, with columns matched by name. Where a part lacks one, it is null."""
    store, dtypes = _Stacked(parts, heights), defaultdict(list)
    for part in parts:
        for name, column in part.items():
            dtypes[name].append(column.dtype)
    return [Stored(name, common_dtype(found), store, name) for name, found in dtypes.items()]


def portable(columns: Sequence[Column], rows: slice = ALL) -> list[Column]:
    """These rows of the columns, such that pickling takes nothing else along."""
    parts = {}
    for store, keys in _keys_by_store(columns).items():
        start, stop, _ = rows.indices(len(store))
        parts[store] = store.part(keys, slice(start, stop)) if start < stop else _Carried({}, 0)
    return [
        replace(column, store=parts[column.store], survey=column.survey if whole else None)
        if isinstance(column, Stored)
        else column[rows]
        for column in columns
        for whole in [rows.indices(len(column))[:2] == (0, len(column))]
    ]


def is_shared(column: Column) -> bool:
    return isinstance(column, Stored) and column.store.is_shared(column.key)


def grain(columns: Sequence[Column]) -> int:
    return max((store.grain for store in _keys_by_store(columns)), default=1)


def band_height(columns: Sequence[Column]) -> int:
    """The rows to read at a time. Whole columns would open each of many short files again for every share."""
    longest = max((store.file_rows for store in _keys_by_store(columns)), default=0)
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


def _keys_by_store(columns: Sequence[Column]) -> dict[Store, list[str]]:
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


@dataclass(eq=False)
class _Stacked(Store):
    parts: Sequence[Mapping[str, Column]]
    heights: Sequence[int]

    @cached_property
    def _height(self) -> int:
        return sum(self.heights)

    def __len__(self) -> int:
        return self._height

    def read(self, keys: Sequence[str], rows: slice) -> list[pl.Series]:
        pieces = []
        for place, own in overlaps(self.heights, rows):
            present = self._present(place, keys)
            found = dict(zip(present, load(list(present.values()), own), strict=True))
            pieces.append([found[key] if key in found else nulls(own.stop - own.start) for key in keys])
        return [end_to_end(column) for column in zip(*pieces, strict=True)]

    def part(self, keys: Sequence[str], rows: slice) -> Store:
        parts, heights = [], []
        for place, own in overlaps(self.heights, rows):
            present = self._present(place, keys)
            parts.append(dict(zip(present, portable(list(present.values()), own), strict=True)))
            heights.append(own.stop - own.start)
        return _Stacked(parts, heights)

    def is_shared(self, key: str) -> bool:
        return all(is_shared(part[key]) for part in self.parts if key in part)

    @cached_property
    def grain(self) -> int:
        return max((grain(list(part.values())[-1:]) for part in self.parts), default=1)

    @property
    def file_rows(self) -> int:
        return max(self.heights, default=0)

    def _present(self, place: int, keys: Sequence[str]) -> dict[str, Column]:
        part = self.parts[place]
        return {key: part[key] for key in keys if key in part}


@dataclass(eq=False)
class _Picked(Store):
    """The rows of `store` at `positions`, where -1 is a null."""

    store: Store
    positions: Positions

    @staticmethod
    def of(store: Store, positions: Positions) -> Store:
        if isinstance(store, _Picked) and len(store):
            positions = np.where(positions < 0, -1, store.positions[positions])
            store = store.store
        unmoved = len(positions) == len(store) and np.array_equal(positions, np.arange(len(store)))
        return store if unmoved else _Picked(store, positions)

    def __len__(self) -> int:
        return len(self.positions)

    def read(self, keys: Sequence[str], rows: slice) -> list[pl.Series]:
        positions = self.positions[rows]
        if positions[0] >= 0 and (np.diff(positions) == 1).all():
            return self.store.read(keys, slice(int(positions[0]), int(positions[-1]) + 1))
        if not len(needed := np.sort(positions[positions >= 0])):
            return [nulls(len(positions))] * len(keys)
        breaks = np.flatnonzero(np.diff(needed) > max(self.grain, _GAP_ROWS))
        starts, stops = needed[np.append(0, breaks + 1)], needed[np.append(breaks, -1)] + 1
        skipped = stops - np.cumsum(stops - starts)
        within = positions - skipped[np.searchsorted(starts, positions, side="right") - 1]
        index = pl.Series(within).scatter(np.flatnonzero(positions < 0), None).cast(pl.UInt32)
        stretches = list(map(slice, starts.tolist(), stops.tolist()))
        return [
            end_to_end(pieces).gather(index)
            for share in signals.in_shares(keys, int((stops - starts).sum()), widest=len(keys))
            for pieces in zip(*(self.store.read(share, stretch) for stretch in stretches), strict=True)
        ]

    def part(self, keys: Sequence[str], rows: slice) -> Store:
        positions = self.positions[rows]
        if positions.max() < 0 or not any(map(self.is_shared, keys)):
            return super().part(keys, rows)
        first, last = int(positions[positions >= 0].min()), int(positions.max())
        return _Picked(self.store.part(keys, slice(first, last + 1)), np.maximum(positions - first, -1))

    def is_shared(self, key: str) -> bool:
        return self.store.is_shared(key)

    @property
    def grain(self) -> int:
        return self.store.grain

    @property
    def file_rows(self) -> int:
        return self.store.file_rows

    def __reduce__(self) -> tuple[Any, ...]:
        """Nearly all steps are 1, so they pack to almost nothing."""
        steps = np.diff(self.positions, prepend=0).astype("<i4")
        return _unpickle_picked, (self.store, zlib.compress(steps.tobytes(), 1))


def _unpickle_picked(store: Store, steps: bytes) -> _Picked:
    return _Picked(store, np.cumsum(np.frombuffer(zlib.decompress(steps), "<i4"), dtype=np.int32))
