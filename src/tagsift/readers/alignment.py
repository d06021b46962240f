"""Choose the common rows of all readings: a time grid and holds, or the rows as they are for events."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tagsift.arrays import Ints
from tagsift.errors import InputError
from tagsift.plant import cadence, columns
from tagsift.plant.columns import Column
from tagsift.plant.durations import MICROSECOND
from tagsift.plant.grid import Grid
from tagsift.plant.scratch import Scratch
from tagsift.readers.account import Account
from tagsift.readers.options import is_off
from tagsift.readers.placement import Aligned, on_grid
from tagsift.readers.repeats import Repeats
from tagsift.readers.sheet import Request
from tagsift.readers.track import Track, one_by_one


def align(tracks: list[Track], request: Request, zoned: bool) -> Aligned:
    """Empties `tracks` as it goes, so that readings are not held in memory twice."""
    options, account = request.options, request.account
    period, phase, hold = (
        None if (duration := options.duration(name)) is None else duration // MICROSECOND
        for name in ("period", "phase", "hold")
    )
    as_they_are, is_table = is_off(options.period), len(tracks) == 1 and not tracks[0].by_tag
    if (
        is_table
        and not (as_they_are or hold or phase is not None)
        and (grid := _own_grid(tracks[0].times, period))
    ):
        return Aligned(tracks.pop(), grid)

    for place in range(len(tracks)):
        tracks[place] = in_time_order(tracks[place], account)
    repeats = Repeats.among(tracks, zoned)
    repeats.refuse_several_series(thinning=period is not None)
    by_signal = not is_table
    if is_table:
        labelled, times = bool(tracks[0].kept), tracks[0].distinct_times()
        step = cadence.regular_step(times)
        by_signal = not labelled and (
            is_sparse(tracks[0], times, step) or (not step and bool(period or hold))
        )
        if not period and step and not by_signal:
            grid = Grid(step, cadence.common_phase([times], step) if phase is None else phase)
            # Files that overlap repeat whole rows; in one file, each labelled row is an observation.
            copies_only = len(tracks[0].sources) > 1 and not repeats.clashes
            loses_rows = labelled and not np.diff(grid.slot(times if copies_only else tracks[0].times)).all()
            period = None if loses_rows or repeats.crowded else step
        if as_they_are or not (period or (by_signal and not repeats.crowded)):
            repeats.report(account, "all are kept")
            if len(tracks[0].times) > 1 and not as_they_are:
                account.note("The rows are left as they are, as they fit no time grid. --period sets one.")
            return Aligned(tracks.pop())
    repeats.report(account, "the last is used")

    if by_signal or hold:
        scratch = request.shelf.scratch
        tracks[:] = _by_shared_times(
            part for track in tracks for part in _without_empty_cells(track, scratch)
        )
    filled = [track for track in tracks if len((track.signals or track.kept)[0])]
    if not filled:
        raise InputError(f"{tracks[0].sources[0]} has times but no readings. Export it again.")
    period = period or cadence.common_period(
        (track.distinct_times(), len(track.signals) or 1)
        for track in one_by_one(filled, "Finding the period")
    )
    if as_they_are or not period:
        return Aligned(on_grid(tracks, Grid(1), request).rows)
    if phase is None:
        phase = cadence.common_phase(
            map(Track.distinct_times, one_by_one(filled, "Finding the phase")), period
        )
    del filled
    if by_signal or hold:
        tracks[:] = [
            part for track in one_by_one(tracks, "Finding holds") for part in _with_holds(track, period, hold)
        ]
    return on_grid(tracks, Grid(period, phase % period), request)


def _own_grid(times: Ints, period: int | None) -> Grid | None:
    """The grid of rows that are evenly spaced already, as most are."""
    steps = np.diff(times)
    if len(steps) and 0 < steps.min() == steps.max() and period in (None, steps[0]):
        return Grid(int(steps[0]), int(times[0] % steps[0]))
    return None


def in_time_order(track: Track, account: Account) -> Track:
    times = track.times
    if not (backwards := np.count_nonzero(times[1:] < times[:-1])):
        return track
    if len(track.sources) == 1:
        account.count(backwards, "row", "earlier than the one before; rows are put in time order.")
    return track.take(np.argsort(times, kind="stable"))


def is_sparse(track: Track, times: Ints, step: int | None) -> bool:
    """Mostly empty cells, in rows that were written only when something happened."""
    gaps = [(column.null_count(), len(column)) for column in track.signals]
    empty = sum(nulls for nulls, cells in gaps if nulls < cells)
    filled = sum(cells - nulls for nulls, cells in gaps) if empty else 1
    return empty >= 0.8 * filled and (step is None or bool(np.mean(np.diff(times) > 1.5 * step) > 0.05))


def _without_empty_cells(track: Track, scratch: Scratch) -> list[Track]:
    full = replace(track, signals=[column for column in track.signals if not column.null_count()], kept=[])
    others = [column for column in track.signals if column.null_count()]
    gappy = [
        track.without_empty_cells(column, cells, scratch)
        for cells, column in zip(columns.each_loaded(others, "Finding gaps"), others, strict=True)
    ]
    return [full] * bool(full.signals) + gappy + [replace(track, signals=[])] * bool(track.kept)


def _by_shared_times(tracks: Iterable[Track]) -> list[Track]:
    """Tags on one clock are placed together, which is far quicker."""
    merged: list[Track] = []
    for track in tracks:
        if merged and not (track.kept or merged[-1].kept) and np.array_equal(merged[-1].times, track.times):
            merged[-1].signals.extend(track.signals)
        else:
            merged.append(replace(track, signals=list(track.signals)))
    return merged


def _with_holds(track: Track, period: int, given: int | None) -> list[Track]:
    times = track.times
    if track.kept or not len(times):
        return [track]
    moves = np.diff(times, append=times[-1] + 1) > 0
    if given is not None or (len(moves) > 1 and np.diff(times).max() <= 1.5 * period):
        return [replace(track, hold=given or 0)]
    times, groups = times[moves], dict[int, list[Column]]()
    for cells, column in zip(columns.each_loaded(track.signals, "Finding holds"), track.signals, strict=True):
        groups.setdefault(cadence.usual_hold(times, cells.to_numpy()[moves], period), []).append(column)
    return [replace(track, signals=signals, hold=hold) for hold, signals in groups.items()]
