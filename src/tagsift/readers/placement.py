"""Put tracks on a grid, by the rule of `plant.grid`, and count what that changes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagsift.arrays import Ints
from tagsift.plant import columns, views
from tagsift.plant.columns import Column, Store, Stored
from tagsift.plant.durations import MICROSECOND, format_duration
from tagsift.plant.grid import Grid, slots_within
from tagsift.readers import limits
from tagsift.readers.sheet import Request
from tagsift.readers.shelf import Shelf
from tagsift.readers.track import Readings, Track, one_by_one

_MOST_RANGES = 2**20


@dataclass(frozen=True)
class Aligned:
    rows: Track
    grid: Grid | None = None
    holds: dict[str, int] = field(default_factory=dict)


def on_grid(tracks: list[Track], grid: Grid, request: Request) -> Aligned:
    """Empties `tracks`."""
    account = request.account
    holds = {column.name: track.hold for track in tracks if track.hold for column in track.signals}
    if holds:
        limit = " to ".join(map(_spelled, sorted({min(holds.values()), max(holds.values())})))
        for name in holds:
            account.name(name, "signal", f"held at the last reading for at most {limit} (set with --hold)")
    first = tracks[0]
    if (
        len(tracks) == 1
        and not holds
        and first.filled is None
        and np.diff(first.times).all()
        and not ((first.times - grid.phase) % grid.period).any()
    ):
        return Aligned(tracks.pop(), grid)

    until = max(
        grid.slot(int(last), track.hold)
        for track in one_by_one(tracks, "Finding the end")
        for last in track.times[-1:]
    )
    slots = _occupied(tracks, grid, until)
    large = request.shelf.is_needed(len(slots) * sum(len(track.signals) for track in tracks))
    placer, kept = _Placer(grid, slots, request.shelf, large), []
    for track in one_by_one(tracks[::-1], "Aligning"):
        times = track.times
        own, used = _place_labelled(track, grid) if track.kept else grid.place(times, track.hold, until)
        width, readings = len(track.signals) or 1, np.count_nonzero(np.diff(used, prepend=-1))
        if len(times):
            thinned = (np.count_nonzero(np.diff(times)) + 1 - readings) * width
            account.count(
                thinned,
                "reading",
                f"left out, as a step of {_spelled(grid.period)} holds only one (see --period).",
            )
        if not track.hold:
            moved = np.count_nonzero(times[used] != grid.time(own)) * width
            account.count(moved, "reading", "moved to the nearest point of the grid.")
        index = _index(slots, own, used)
        kept += [column.gather(index) for column in track.kept]
        placer.place(track, index, thinned=bool(readings < len(times)))
    tracks.clear()
    return Aligned(Track(grid.time(slots), placer.signals, kept), grid, holds)


@dataclass
class _Placer:
    """Collects the signals on the grid. Stored ones stay where they are, if a shared index can say how."""

    grid: Grid
    slots: Ints
    shelf: Shelf
    large: bool
    signals: list[Column] = field(default_factory=list)
    _by_clock: dict[tuple[Store, int], tuple[Store, object]] = field(default_factory=dict)

    def place(self, track: Track, index: pl.Series, thinned: bool) -> None:
        """Empties the track's signals, so that readings are not held in memory twice."""
        # An index for each tag of a long file would fill the memory, so those are written anew.
        stored = [column for column in track.signals if isinstance(column, Stored) and not track.by_tag]
        while track.signals:
            if isinstance(column := track.signals.pop(), pl.Series) or track.by_tag:
                placed = self._gathered(columns.load([column])[0], track, index, thinned)
                self.signals.append(self.shelf.put(placed)[0] if self.large else placed)
        doubtful = []
        for column, moved in zip(stored, views.gather(stored, index), strict=True):
            if isinstance(column.store, Readings) or (thinned and column.null_count()):
                doubtful.append((column, moved))
            else:
                self.signals.append(moved)
        loaded = columns.each_loaded([column for column, _ in doubtful], "Aligning")
        for cells, (column, moved) in zip(loaded, doubtful, strict=True):
            placed = self._gathered(cells, track, index, thinned)
            if not isinstance(column.store, Readings):
                same = cells.gather(index).equals(placed)
            elif same := not track.hold and columns.is_shared(column.store.column):
                moved = self._by_its_clock(column.store)
                same = columns.load([moved])[0].equals(placed)
            self.signals.append(moved.surveyed(placed) if same else self.shelf.put(placed)[0])

    def _gathered(self, cells: pl.Series, track: Track, index: pl.Series, thinned: bool) -> pl.Series:
        if (
            thinned
            and cells.has_nulls()
            and not (track.kept and cells.gather(index).count() == index.count())
        ):
            # Another row of the same step may have the reading that the chosen row lacks.
            filled = cells.is_not_null().arg_true().to_numpy()
            own, used = self.grid.place(track.times[filled])
            index = _index(self.slots, own, filled[used])
        return cells.gather(index)

    def _by_its_clock(self, readings: Readings) -> Stored:
        """The column placed with its empty cells, by an index that it shares with its neighbours."""
        column, clock = readings.column, readings.clock
        if (key := (column.store, id(clock))) not in self._by_clock:
            own, used = self.grid.place(np.asarray(clock))
            present = np.isin(own, self.slots)
            index = _index(self.slots, own[present], used[present])
            self._by_clock[key] = views.gather([column], index)[0].store, clock
        return replace(column, store=self._by_clock[key][0])


def _spelled(microseconds: int) -> str:
    return format_duration(microseconds * MICROSECOND)


def _occupied(tracks: Sequence[Track], grid: Grid, until: int) -> Ints:
    """The slots that get a row. They are counted as ranges, before any memory is spent on them."""
    firsts, stops, pending = [], [], 0
    for track in one_by_one(tracks, "Finding the rows"):
        first, stop = _merged(*grid.spans(track.times, track.hold, until)[1:])
        firsts.append(first)
        stops.append(stop)
        if (pending := pending + len(first)) > len(firsts[0]) + _MOST_RANGES or track is tracks[-1]:
            first, stop = _merged(np.sort(np.concatenate(firsts)), np.sort(np.concatenate(stops)))
            firsts, stops, pending = [first], [stop], 0
    cells = float((stop - first).sum()) * (sum(len(track.signals) for track in tracks) + 4)
    what = f"cells on a grid of {_spelled(grid.period)}"
    given = sum(len(column) for track in tracks for column in track.signals)
    most = max(limits.GRID_CELLS, limits.GRID_GROWTH * given)
    limits.check(tracks[0].sources[0], cells, most, what, "Give a longer --period or a shorter --hold.")
    return slots_within(first, stop)


def _merged(first: Ints, stop: Ints) -> tuple[Ints, Ints]:
    breaks = np.flatnonzero(first[1:] > stop[:-1])
    return np.concatenate([first[:1], first[breaks + 1]]), np.concatenate([stop[breaks], stop[-1:]])


def _index(slots: Ints, own: Ints, used: NDArray[np.integer]) -> pl.Series:
    """For each row of the table the position of its reading, or null."""
    positions = pl.Series(used, dtype=pl.UInt32)
    if len(own) == len(slots):
        return positions
    return pl.repeat(None, len(slots), dtype=pl.UInt32, eager=True).scatter(
        np.searchsorted(slots, own), positions
    )


def _place_labelled(track: Track, grid: Grid) -> tuple[Ints, Ints]:
    """Of the rows in one step the one with the rarest label stays, so that no failure is thinned away."""
    slots, used = grid.place(track.times)
    if len(used) < len(track.times):
        label = pl.first()
        share = track.kept[0].to_frame().select(pl.when(label.is_not_null()).then(pl.len().over(label)))
        commonness = share.to_series().fill_null(len(track.times) + 1).to_numpy()
        every = grid.slot(track.times)
        rarest = np.lexsort((commonness, every))[np.searchsorted(every, slots)]
        used = np.where(commonness[rarest] < commonness[used], rarest, used)
    return slots, used
