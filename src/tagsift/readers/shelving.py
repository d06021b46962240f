"""Write parsed cells and their words to the shelf, a block at a time."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagsift.plant import columns
from tagsift.plant.columns import Store, Stored
from tagsift.plant.scratch import Scratch
from tagsift.plant.spool import Spool, from_bits
from tagsift.readers.cells import distinct
from tagsift.readers.shelf import Shelf, StoredFrame


class Shelving:
    """Takes blocks of cells, each with the `WORDS` among them, and makes them a stored frame."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self._cells, self._words = shelf, Spool((), shelf.scratch), _Words(shelf.scratch)

    def append(self, cells: pl.DataFrame, words: pl.DataFrame) -> None:
        self._cells.append(cells)
        self._words.append(words, cells.height)

    def frame(self) -> StoredFrame:
        words = [Stored(name, pl.Categorical(), self._words, name) for name in self._words.places]
        return StoredFrame.of(self._cells.columns(), words, self._shelf)


class _Words(Store):
    """Words are few, so a block's are written as a list, by column, and become columns only when read."""

    def __init__(self, scratch: Scratch) -> None:
        self.places: dict[str, int] = {}
        self._scratch, self._height = scratch, 0
        self._heights: list[int] = []
        # For each block where its list starts, and how many words come before each column.
        self._lists: list[tuple[int, NDArray[np.uint32]]] = []
        # polars forgets what categorical codes mean once no series has them.
        self._categories = pl.Series(dtype=pl.Categorical)

    def __len__(self) -> int:
        return self._height

    def append(self, words: pl.DataFrame, height: int) -> None:
        names, which = distinct(words["column"])
        places = np.array([self.places.setdefault(name, len(self.places)) for name in names], np.uint32)[
            which
        ]
        entries = np.column_stack([places, words["row"].to_numpy(), words["text"].to_physical().to_numpy()])
        start = self._scratch.write(entries[np.argsort(places)].astype(np.uint32).ravel())
        self._lists.append((start, np.cumsum(np.bincount(places + 1, minlength=1), dtype=np.uint32)))
        self._heights.append(height)
        self._height += height

    def read(self, keys: Sequence[str], rows: slice) -> list[pl.Series]:
        wanted, count, done = [self.places[key] for key in keys], rows.stop - rows.start, 0
        order = np.full(len(self.places), -1)
        order[wanted] = np.arange(len(keys))
        codes = np.full((len(keys), count), np.iinfo(np.uint32).max, np.uint32)
        for block, own in columns.overlaps(self._heights, rows):
            start, before = self._lists[block]
            first, stop = before.take([min(wanted), max(wanted) + 1], mode="clip").tolist()
            entries = self._scratch.read(start + 12 * first, np.empty(3 * (stop - first), np.uint32))
            place, row, code = entries.reshape(-1, 3).T.astype(np.int64)
            hit = (order[place] >= 0) & (row >= own.start) & (row < own.stop)
            codes[order[place[hit]], row[hit] - own.start + done] = code[hit]
            done += own.stop - own.start
        cells = from_bits(codes.ravel(), pl.Categorical())
        return [cells.slice(place * count, count) for place in range(len(keys))]
