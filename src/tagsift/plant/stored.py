"""Signals that are read from their stores a part at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tagsift.plant import columns
from tagsift.plant.columns import Column, Stored
from tagsift.plant.signals import ALL, Extent, Floats, Rows, Signals, in_shares
from tagsift.workers.tasks import map_tasks
from tagsift.workers.threads import map_threads

READ_AHEAD_BYTES = 300 * 2**20


class StoredSignals(Signals):
    """Float columns, in which NaN is missing too. `rows` is the part of them that counts."""

    in_memory = False

    def __init__(self, signals: Iterable[Column], rows: range) -> None:
        self._columns, self._rows = {column.name: column for column in signals}, rows

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def extents(self) -> Mapping[str, Extent]:
        extents = {
            name: column.survey.extent
            for name, column in self._columns.items()
            if isinstance(column, Stored) and column.survey and len(column) == len(self)
        }
        if unknown := [name for name in self._columns if name not in extents]:
            run = map_tasks if all(map(columns.is_shared, self._named(unknown))) else map_threads
            for found in run(_extents, self.shares(unknown), stage="Surveying"):
                extents |= found
        return {name: extents[name] for name in self._columns}

    def frame(self, names: Sequence[str], rows: Rows = ALL) -> pl.DataFrame:
        return pl.DataFrame(
            [
                cells
                if isinstance(column, Stored) and column.survey and not column.survey.flawed
                else columns.without_nan(cells)
                for column, cells in zip(self._named(names), self._cells(names, rows), strict=True)
            ]
        )

    def read(self, names: Sequence[str], rows: Rows = ALL) -> Floats:
        values = np.empty((len(names), len(self._rows[rows] if isinstance(rows, slice) else rows)))
        for place, cells in enumerate(self._cells(names, rows)):
            values[place] = cells.to_numpy()
        return values

    def blocks(self, names: Sequence[str], size: int) -> Iterator[pl.DataFrame]:
        row_bytes = sum(4 if column.dtype == pl.Float32 else 8 for column in self._named(names))
        step = max(min(READ_AHEAD_BYTES // max(row_bytes, 1), 2**20) // size, 1) * size
        with ThreadPoolExecutor(1) as pool:
            ahead = pool.submit(self.frame, names, slice(0, step))
            for start in range(0, len(self), step):
                piece = ahead.result()
                ahead = pool.submit(self.frame, names, slice(start + step, start + 2 * step))
                yield from piece.iter_slices(size)

    def share(self, names: Sequence[str], rows: slice = ALL) -> "StoredSignals":
        return StoredSignals(self._named(names), self._rows[rows])

    def renamed(self, names: Mapping[str, str]) -> "StoredSignals":
        renamed = (column.alias(names.get(name, name)) for name, column in self._columns.items())
        return StoredSignals(renamed, self._rows)

    def __reduce__(self) -> tuple[Any, ...]:
        part = columns.portable(
            self._named(self.names), slice(self._rows.start, self._rows.stop, self._rows.step)
        )
        return StoredSignals, (part, range(len(self)))

    def _named(self, names: Sequence[str]) -> list[Column]:
        return [self._columns[name] for name in names]

    def _cells(self, names: Sequence[str], rows: Rows) -> Iterator[pl.Series]:
        named, own = self._named(names), self._rows
        if isinstance(rows, slice) and own[rows].step == 1:
            count, rows = len(own[rows]), slice(own[rows].start, own[rows].stop)
        else:
            positions = np.arange(own.start, own.stop, own.step)[rows]
            named, count, rows = columns.gather(named, pl.Series(positions)), len(positions), ALL
        for share in in_shares(named, count):
            yield from columns.load(share, rows)


def _extents(share: Signals) -> dict[str, Extent]:
    return {cells.name: Extent.of(cells) for cells in share.frame(share.names)}
