"""Put many signals' readings on a few rows at once, by the rule of `plant.grid`."""

from dataclasses import dataclass

import numpy as np

from tagsift.arrays import Flags, Floats, Ints
from tagsift.live.batch import Batch
from tagsift.live.rows.holds import FOREVER
from tagsift.plant.grid import Grid, slots_within


@dataclass(frozen=True)
class Placed:
    """Signals × slots.

    Attributes:
        covered: The slots in which some signal has a reading, good or bad, of its own or held.
        fresh: Where a reading belongs to that very slot.
    """

    values: Floats
    covered: Flags
    fresh: Flags


def distinct_holds(holds: Ints) -> list[int]:
    return np.unique(holds).tolist() if holds.any() else [0]


def place(readings: Batch, holds: Ints, grid: Grid, start: int, stop: int) -> Placed:
    """The slots from `start` up to `stop`. The readings are sorted by signal, then by time."""
    width, kinds = stop - start, distinct_holds(holds)
    values, covered = np.full((len(holds), width), np.nan), np.zeros(width, bool)
    fresh = np.zeros(values.shape, bool)
    for hold in kinds:
        own = readings if len(kinds) == 1 else readings[holds[readings.signals] == hold]
        opens = grid.time(start) - grid.reach(hold)
        if hold == FOREVER:
            opens = grid.time(start - 1)
            own = Batch(np.maximum(own.times, opens), own.signals, own.values)
        own = own.where((own.times >= opens) & (own.times <= grid.closes(stop - 1, hold)))
        if not len(own):
            continue
        # Laid end to end in time, with room between them, all signals take one pass of the rule.
        stride = stop - grid.slot(opens, hold) + 1
        shift = own.signals * np.int64(stride)
        used, first, end = grid.spans(own.times + shift * grid.period, hold)
        first, end = first - shift[used] - start, end - shift[used] - start
        cells, inside = own.signals[used] * np.int64(width), first >= 0
        fresh.reshape(-1)[(cells + first)[inside]] = True
        if hold:
            first, end = np.maximum(first, 0), end.clip(0, width)
            cells, used = slots_within(cells + first, cells + end), np.repeat(used, end - first)
            covered[cells % width] = True
        else:
            cells, used = (cells + first)[inside], used[inside]
            covered[first[inside]] = True
        values.reshape(-1)[cells] = own.values[used]
    return Placed(values, covered, fresh)
