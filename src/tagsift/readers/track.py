"""Cleaned columns with their times, before they are put on common rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagsift import progress
from tagsift.arrays import Ints
from tagsift.plant import columns, signals, views
from tagsift.plant.columns import Column, Store, Stored
from tagsift.plant.scratch import Scratch, Spilled
from tagsift.readers.shelf import Shelf


@dataclass(frozen=True)
class Track:
    """Columns that share their times. A null is no reading; a NaN is a bad one.

    Attributes:
        clock: The times, or for a signal without its empty cells those of the track that it comes from.
        sources: The files that it comes from.
        by_tag: Whether it is one tag of a long file, so that it may have been logged on change only.
        hold: For how many microseconds a reading stands in for later ones.
        filled: As packed bits, which times of the clock it has, if not all.
    """

    clock: Ints | Spilled
    signals: list[Column]
    kept: list[pl.Series] = field(default_factory=list)
    sources: tuple[str, ...] = ()
    by_tag: bool = False
    hold: int = 0
    filled: Spilled | None = None

    @property
    def times(self) -> Ints:
        clock: Ints = np.asarray(self.clock)
        if self.filled is not None:
            clock = clock[np.unpackbits(np.asarray(self.filled), count=len(clock)).view(bool)]
        return clock

    def shelved(self, shelf: Shelf) -> "Track":
        """For one tag of many, whose times take as much memory as its readings."""
        signals: list[Column] = list(shelf.put(*columns.load(self.signals)))
        return replace(self, clock=Spilled(shelf.scratch, self.times), signals=signals)

    def take(self, rows: NDArray[np.integer]) -> "Track":
        index = pl.Series(rows, dtype=pl.UInt32)
        kept = [column.gather(index) for column in self.kept]
        return replace(self, clock=self.times[rows], signals=views.gather(self.signals, index), kept=kept)

    def distinct_times(self) -> Ints:
        times = self.times
        moves = np.diff(times, append=times[-1] + 1) > 0
        return times if moves.all() else times[moves]

    def without_empty_cells(self, column: Column, cells: pl.Series, scratch: Scratch) -> "Track":
        """One signal, whose `cells` are at hand, at the times when it has a reading."""
        filled = cells.is_not_null().to_numpy()
        if isinstance(column, pl.Series):
            return replace(self, clock=self.times[filled], signals=[cells.drop_nulls()], kept=[])
        store, survey = Readings(column, self.clock, cells.count()), column.survey
        signal = replace(column, store=store, bad=(), survey=survey and survey._replace(empty=0))
        # Times for each signal would take more memory than the signals themselves.
        return replace(self, signals=[signal], kept=[], filled=Spilled(scratch, np.packbits(filled)))


def one_by_one(tracks: Sequence[Track], stage: str) -> Iterable[Track]:
    """With progress, if going through them takes time."""
    slow = len(tracks) > 1 and sum(len(track.clock) for track in tracks) > signals.CELLS_A_SHARE
    return progress.track(stage, tracks, len(tracks)) if slow else tracks


@dataclass(eq=False)
class Readings(Store):
    """The `count` filled cells of a column that has a cell for each time of the `clock`."""

    column: Stored
    clock: Ints | Spilled
    count: int

    def __len__(self) -> int:
        return self.count

    def read(self, keys: Sequence[str], rows: slice) -> list[pl.Series]:
        return [columns.load([self.column])[0].drop_nulls()[rows]]
