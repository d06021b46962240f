"""The rows and signals of a history that `learn` uses. Each choice adds a note."""

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.errors import InputError, counted, listed
from tagsift.plant.failures import Stops
from tagsift.plant.table import Table
from tagsift.plant.traits import is_counter

_FEWEST_READINGS = 30
# Beyond this much history, stretches spread over it are used.
_MOST_CELLS, _MOST_ROWS, _ROWS_ALWAYS_USED, _STRETCHES = 40_000_000, 250_000, 8192, 16


def outside_stops(table: Table, stops: Stops, margin: int, notes: list[str]) -> Ints:
    assert table.time is not None
    times = table.time.dt.epoch("us").to_numpy()
    around = margin * int(np.median(np.diff(times))) if len(times) > 1 else 0
    rows = np.flatnonzero(~stops.covers(times, around, around))
    notes += [
        *stops.notes,
        f"{counted(len(table) - len(rows), 'row')} left out: {counted(len(stops.start), 'logged stop')} "
        f"and {margin} rows on either side.",
    ]
    return rows


def affordable(rows: Ints, signals: int, max_lag: int, notes: list[str]) -> Ints:
    most = max(min(_MOST_CELLS // max(signals, 1), _MOST_ROWS), _ROWS_ALWAYS_USED, 8 * _STRETCHES * max_lag)
    if len(rows) <= most:
        return rows
    length = most // _STRETCHES
    notes.append(f"Learned from {_STRETCHES} stretches of {length:,} rows, spread over the history.")
    starts = np.linspace(0, len(rows) - length, _STRETCHES).astype(np.int64)
    return np.concatenate([rows[start : start + length] for start in starts])


def watchable(table: Table, rows: Ints, needed: str | None, notes: list[str]) -> tuple[list[str], Floats]:
    """The signals worth watching and their readings. Sorting the names makes column order irrelevant."""
    names = sorted(table.names)
    readings = table.store.read(names, slice(None) if len(rows) == len(table) else rows)
    scarce = np.count_nonzero(~np.isnan(readings), axis=1) < _FEWEST_READINGS
    counters = np.array(
        [name not in table.states and is_counter(x) for name, x in zip(names, readings, strict=True)]
    )
    dropped: set[str] = set()
    for flags, reason in (
        (scarce, f"under {_FEWEST_READINGS} readings"),
        (counters, "counters, which only rise"),
    ):
        if found := [
            n for n, flag in zip(names, flags, strict=True) if flag and n != needed and n not in dropped
        ]:
            notes.append(f"{counted(len(found), 'signal')} not watched ({reason}): {listed(found)}.")
            dropped.update(found)
    if len(dropped) == len(names):
        raise InputError(
            f"{table.source} has no signal to learn from. `tagsift inspect` shows how it was read."
        )
    if dropped:
        readings = readings[[name not in dropped for name in names]]
    return [name for name in names if name not in dropped], readings
