"""Columns that do not fit in memory, in a scratch file."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagsift.arrays import Ints
from tagsift.plant import columns
from tagsift.plant.columns import Store, Stored
from tagsift.plant.scratch import Scratch
from tagsift.plant.signals import in_shares
from tagsift.plant.stored import StoredSignals

# Small blocks are gathered into bands, so that a column lies in few pieces. Text is read by whole bands.
BAND_CELLS, _BAND_ROWS = 2**23, 2**18
# These are written as they lie in memory, with all bits set for a null.
_BITS: dict[pl.DataType, type[np.unsignedinteger]] = {
    pl.Float32(): np.uint32,
    pl.Float64(): np.uint64,
    pl.Categorical(): np.uint32,
}


@dataclass(frozen=True)
class _Band:
    """`extents` has the start and size in the file of each column so far; the size is 0 if it is all null."""

    height: int
    extents: Ints

    def extent(self, place: int) -> tuple[int, int]:
        start, size = self.extents[place].tolist() if place < len(self.extents) else (0, 0)
        return start, size


class Spool(Store):
    """Takes blocks of rows, and gives them back by columns.

    A column keeps the type that it first came with, and is null where a block lacks it. Append from one
    thread; read through `columns` or `signals`.
    """

    def __init__(self, names: Sequence[str] = (), scratch: Scratch | None = None) -> None:
        self._scratch = scratch or Scratch()
        self._places = {name: place for place, name in enumerate(names)}
        self._dtypes: dict[str, pl.DataType] = {}
        # polars forgets what categorical codes mean once no series has them.
        self._categories = pl.Series(dtype=pl.Categorical)
        self._bands: list[_Band] = []
        self._waiting: list[pl.DataFrame] = []
        self._height = 0

    def __len__(self) -> int:
        return self._height

    def append(self, frame: pl.DataFrame) -> None:
        self._waiting.append(frame)
        self._height += frame.height
        rows = sum(part.height for part in self._waiting)
        if rows * frame.width >= BAND_CELLS or rows >= _BAND_ROWS:
            self._flush()

    def columns(self) -> list[Stored]:
        self._flush()
        return [Stored(name, self._dtype(name), self, name) for name in self._places]

    def signals(self) -> StoredSignals:
        """What was appended so far, with NaN as missing."""
        return StoredSignals(self.columns(), range(len(self)))

    def read(self, keys: Sequence[str], rows: slice) -> list[pl.Series]:
        overlaps = columns.overlaps([band.height for band in self._bands], rows)
        bands = [(self._bands[place], own) for place, own in overlaps]
        count, found = rows.stop - rows.start, dict[str, pl.Series]()
        for dtype, own in _by_type(keys, self._dtype).items():
            pieces = [[(*band.extent(self._places[key]), part) for band, part in bands] for key in own]
            if dtype in _BITS:
                cells = from_bits(
                    self._read_bits(chain.from_iterable(pieces), len(own) * count, dtype), dtype
                )
                found |= {key: cells.slice(place * count, count) for place, key in enumerate(own)}
            else:
                for key, column in zip(own, pieces, strict=True):
                    found[key] = columns.end_to_end([self._read_arrow(*piece) for piece in column])
        return [found[key] for key in keys]

    def _dtype(self, name: str) -> pl.DataType:
        return self._dtypes.get(name) or pl.Float64()

    def _read_bits(
        self, pieces: Iterable[tuple[int, int, slice]], count: int, dtype: pl.DataType
    ) -> NDArray[np.unsignedinteger]:
        bits, done = np.empty(count, _BITS[dtype]), 0
        for start, size, own in pieces:
            target = bits[done : (done := done + own.stop - own.start)]
            if size:
                self._scratch.read(start + own.start * bits.itemsize, target)
            else:
                target[:] = np.iinfo(bits.dtype).max
        return bits

    def _read_arrow(self, start: int, size: int, rows: slice) -> pl.Series:
        if not size:
            return columns.nulls(rows.stop - rows.start)
        return pl.read_ipc_stream(self._scratch.read(start, np.empty(size, np.uint8)).tobytes())[rows, 0]

    def _flush(self) -> None:
        if not self._waiting:
            return
        frame, self._waiting = pl.concat(self._waiting, how="diagonal_relaxed", rechunk=False), []
        given = {cells.name: cells for cells in frame}
        for name, cells in given.items():
            self._places.setdefault(name, len(self._places))
            if (dtype := cells.dtype) != pl.Null and self._dtypes.setdefault(name, dtype) != dtype:
                given[name] = cells.cast(self._dtypes[name])
        extents = np.zeros((len(self._places), 2), np.int64)
        filled = [name for name, cells in given.items() if cells.null_count() < frame.height]
        for dtype, names in _by_type(filled, self._dtype).items():
            # A call to polars for each of thousands of short columns would cost more than the writing.
            for run in in_shares(names, 16 * frame.height, len(names) if dtype in _BITS else 1):
                data = _as_bits(pl.concat([given[name] for name in run], rechunk=False))
                start, size = self._scratch.write(data), data.nbytes // len(run)
                for place, name in enumerate(run):
                    extents[self._places[name]] = start + place * size, size
        self._bands.append(_Band(frame.height, extents))


def _by_type(names: Iterable[str], dtype_of: Callable[[str], pl.DataType]) -> dict[pl.DataType, list[str]]:
    groups: defaultdict[pl.DataType, list[str]] = defaultdict(list)
    for name in names:
        groups[dtype_of(name)].append(name)
    return groups


def _as_bits(cells: pl.Series) -> NDArray[np.unsignedinteger]:
    if (kind := _BITS.get(cells.dtype)) is None:
        stream = cells.to_frame().write_ipc_stream(None, compression="lz4")
        return np.frombuffer(stream.getbuffer(), np.uint8)
    if cells.dtype == pl.Categorical:
        return cells.to_physical().fill_null(np.iinfo(kind).max).to_numpy()
    bits = cells.to_numpy().view(kind)
    return np.where(cells.is_null().to_numpy(), kind(np.iinfo(kind).max), bits) if cells.has_nulls() else bits


def from_bits(bits: NDArray[np.unsignedinteger], dtype: pl.DataType) -> pl.Series:
    """Floats or categories from their bits, which are all set for a null."""
    cells = pl.Series(bits.view(f"f{bits.itemsize}") if dtype.is_float() else bits)
    if (empty := bits == np.iinfo(bits.dtype).max).any():
        cells = cells.set(pl.Series(empty), None)
    return cells if dtype.is_float() else cells.cat.to(dtype)
