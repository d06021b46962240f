"""Columns that do not fit in memory, in a temporary file that has no name and so is never left behind."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagsift.errors import InputError
from tagsift.plant import columns
from tagsift.plant.columns import Store, Stored
from tagsift.plant.stored import StoredSignals

# Small blocks are gathered into bands, so that a column lies in few pieces.
BAND_CELLS = 2**23
# These are written as they lie in memory, with all bits set for a null.
_BITS: dict[pl.DataType, type[np.unsignedinteger]] = {
    pl.Float32(): np.uint32,
    pl.Float64(): np.uint64,
    pl.Categorical(): np.uint32,
}


class Scratch:
    """Arrays in a temporary file, which is made at the first write. Any thread may write and read."""

    def __init__(self) -> None:
        self._file: io.BufferedRandom | None = None
        self._lock = threading.Lock()

    def write(self, values: NDArray[Any]) -> int:
        """Returns where they start."""
        with self._opened() as file:
            start = file.seek(0, io.SEEK_END)
            file.write(np.ascontiguousarray(values).data)
            file.flush()
            return start

    def read(self, start: int, into: NDArray[Any]) -> NDArray[Any]:
        with self._opened() as file:
            file.seek(start)
            file.readinto(into.data)
            return into

    @contextmanager
    def _opened(self) -> Iterator[io.BufferedRandom]:
        with self._lock:
            try:
                if self._file is None:
                    raw = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                    weakref.finalize(self, raw.close)
                    self._file = io.BufferedRandom(raw)
                yield self._file
            except OSError as error:
                raise InputError(
                    f"The data are too large for memory, and the temporary folder {tempfile.tempdir} cannot "
                    f"take them ({error.strerror}). Free some space, or set TMPDIR to a larger folder."
                ) from None


@dataclass(frozen=True)
class _Band:
    """`extents` has the start and size in the file of each column so far; the size is 0 if it is all null."""

    height: int
    extents: NDArray[np.int64]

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
        if sum(part.height * part.width for part in self._waiting) >= BAND_CELLS:
            self._flush()

    def columns(self) -> list[Stored]:
        self._flush()
        return [Stored(name, self._dtypes.get(name, pl.Float64()), self, name) for name in self._places]

    def signals(self) -> StoredSignals:
        """What was appended so far, with NaN as missing."""
        return StoredSignals(self.columns(), range(len(self)))

    def read(self, keys: Sequence[str], rows: slice) -> list[pl.Series]:
        overlaps = columns.overlaps([band.height for band in self._bands], rows)
        bands = [(self._bands[place], own) for place, own in overlaps]
        return [self._read(key, bands, rows.stop - rows.start) for key in keys]

    def _read(self, key: str, bands: Sequence[tuple[_Band, slice]], count: int) -> pl.Series:
        place, dtype = self._places[key], self._dtypes.get(key, pl.Float64())
        pieces = [(*band.extent(place), own) for band, own in bands]
        if dtype not in _BITS:
            return columns.end_to_end([self._read_arrow(*piece) for piece in pieces])
        bits, done = np.empty(count, _BITS[dtype]), 0
        for start, size, own in pieces:
            target = bits[done : (done := done + own.stop - own.start)]
            if size:
                self._scratch.read(start + own.start * bits.itemsize, target)
            else:
                target[:] = np.iinfo(bits.dtype).max
        return _from_bits(key, bits, dtype)

    def _read_arrow(self, start: int, size: int, rows: slice) -> pl.Series:
        if not size:
            return columns.nulls(rows.stop - rows.start)
        return pl.read_ipc_stream(self._scratch.read(start, np.empty(size, np.uint8)).tobytes())[rows, 0]

    def _flush(self) -> None:
        if not self._waiting:
            return
        frame, self._waiting = pl.concat(self._waiting, how="diagonal_relaxed", rechunk=False), []
        for name in frame.columns:
            self._places.setdefault(name, len(self._places))
        extents = np.zeros((len(self._places), 2), np.int64)
        for cells in frame:
            dtype = self._dtypes.setdefault(cells.name, cells.dtype)
            if cells.null_count() < len(cells):
                data = _as_bits(cells if cells.dtype == dtype else cells.cast(dtype))
                extents[self._places[cells.name]] = self._scratch.write(data), data.nbytes
        self._bands.append(_Band(frame.height, extents))


def _as_bits(cells: pl.Series) -> NDArray[np.unsignedinteger]:
    if (kind := _BITS.get(cells.dtype)) is None:
        return np.frombuffer(cells.to_frame().write_ipc_stream(None).getbuffer(), np.uint8)
    if cells.dtype == pl.Categorical:
        return cells.to_physical().fill_null(np.iinfo(kind).max).to_numpy()
    bits = cells.to_numpy().view(kind)
    return np.where(cells.is_null().to_numpy(), kind(np.iinfo(kind).max), bits) if cells.has_nulls() else bits


def _from_bits(name: str, bits: NDArray[np.unsignedinteger], dtype: pl.DataType) -> pl.Series:
    cells = pl.Series(name, bits.view(f"f{bits.itemsize}") if dtype.is_float() else bits)
    if (empty := bits == np.iinfo(bits.dtype).max).any():
        cells = cells.set(pl.Series(empty), None)
    return cells if dtype.is_float() else cells.cat.to(dtype)
