"""Signals that are read from their stores a part at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from tagsift import progress
from tagsift.arrays import Floats
from tagsift.plant import columns, views
from tagsift.plant.ahead import one_ahead
from tagsift.plant.columns import Column, Stored
from tagsift.plant.signals import ALL, Extent, Rows, Signals, in_shares
from tagsift.plant.survey import survey

# The least and most that `blocks` holds.
READ_AHEAD_BYTES = 150 * 2**20, 700 * 2**20
_LANES, _MOST_BANDS = 16, 12


class StoredSignals(Signals):
    """Float columns, in which NaN is missing too. `rows` is the stretch of them that counts."""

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
        unknown = [name for name in self._columns if name not in extents]
        for name, found in zip(unknown, survey(self._named(unknown), self._rows), strict=True):
            extents[name] = found.extent
        return {name: extents[name] for name in self._columns}

    def frame(self, names: Sequence[str], rows: Rows = ALL) -> pl.DataFrame:
        named, pieces = self._named(names), [list[pl.Series]() for _ in names]
        for place, _, cells in self._pieces(named, rows):
            pieces[place].append(cells)
        return pl.DataFrame(
            [
                cells
                if isinstance(column, Stored) and column.survey and not column.survey.flawed
                else columns.without_nan(cells)
                for column, cells in zip(named, map(columns.end_to_end, pieces), strict=True)
            ]
        )

    def read(self, names: Sequence[str], rows: Rows = ALL) -> Floats:
        values = np.empty((len(names), len(self._rows[rows] if isinstance(rows, slice) else rows)))
        for place, start, cells in self._pieces(self._named(names), rows):
            values[place, start : start + len(cells)] = cells.to_numpy()
        return values

    def blocks(self, names: Sequence[str], size: int) -> Iterator[pl.DataFrame]:
        """A large row group is fetched anew for each piece of it, so pieces are as long as memory allows.

        The signals are cut into lanes that are refilled in turn, each while the caller works. So there is
        never a second piece of the whole width in memory.
        """
        if not names:
            return
        named, (least, most) = self._named(names), READ_AHEAD_BYTES
        row_bytes = sum(4 if column.dtype == pl.Float32 else 8 for column in named)
        length = min(max(2 * columns.grain(named), least // row_bytes), most // row_bytes)
        count = max(min(length // size, len(names), _LANES), 1)
        step = max(length // size // count, 1) * size
        lanes = [
            names[len(names) * lane // count : len(names) * (lane + 1) // count] for lane in range(count)
        ]
        pieces = sorted(
            (start, lane, stop)
            for lane in range(count)
            for start, stop in pairwise([0, *range((lane + 1) * step, len(self), count * step), len(self)])
        )
        held = [pl.DataFrame()] * count
        frames = (self.frame(lanes[lane], slice(start, stop)) for start, lane, stop in pieces)
        with closing(one_ahead(frames)) as read:
            for _ in range(0, len(self), step):
                held = [piece if len(piece) else next(read) for piece in held]
                yield from pl.concat([piece[:step] for piece in held], how="horizontal").iter_slices(size)
                held = [piece[step:] if len(piece) > step else pl.DataFrame() for piece in held]

    def share(self, names: Sequence[str], rows: slice = ALL) -> "StoredSignals":
        if (own := self._rows[rows]).step == 1:
            return StoredSignals(self._named(names), own)
        return StoredSignals(
            views.gather(self._named(names), pl.Series(own, dtype=pl.Int64)), range(len(own))
        )

    @cached_property
    def bands(self) -> int:
        """Each of many short files is opened once for each share, and shorter shares are fewer."""
        return min(max(len(self) // columns.band_height(self._named(self.names)), 1), _MOST_BANDS)

    def renamed(self, names: Mapping[str, str]) -> "StoredSignals":
        renamed = (column.alias(names.get(name, name)) for name, column in self._columns.items())
        return StoredSignals(renamed, self._rows)

    def __reduce__(self) -> tuple[Any, ...]:
        part = columns.portable(self._named(self.names), slice(self._rows.start, self._rows.stop))
        return StoredSignals, (part, range(len(self)))

    def _named(self, names: Sequence[str]) -> list[Column]:
        return [self._columns[name] for name in names]

    def _pieces(self, named: Sequence[Column], rows: Rows) -> Iterator[tuple[int, int, pl.Series]]:
        """Each with the place of its column, and of its first row among those asked for."""
        asked = self._rows.start + (
            np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        )
        if not len(asked):
            yield from ((place, 0, cells) for place, cells in enumerate(columns.load(named, slice(0, 0))))
            return
        height, tiles = columns.band_height(named), []
        edges = np.searchsorted(asked, np.arange(asked[0], asked[-1] + height + 1, height)).tolist()
        for start, stop in pairwise(dict.fromkeys(edges)):
            span = int(asked[stop - 1] - asked[start]) + 1
            tiles += [
                (start, asked[start:stop], share) for share in in_shares(range(len(named)), span, len(named))
            ]
        for start, band, places in progress.track("Reading", tiles, len(tiles)) if len(tiles) > 8 else tiles:
            share = [named[place] for place in places]
            if band[-1] - band[0] + 1 == len(band):
                loaded = columns.load(share, slice(int(band[0]), int(band[-1]) + 1))
            else:
                loaded = columns.load(views.gather(share, pl.Series(band)))
            yield from ((place, start, cells) for place, cells in zip(places, loaded, strict=True))
