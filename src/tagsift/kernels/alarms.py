"""The rows at which alarms come on and go off."""

import numpy as np

from tagsift.arrays import Flags, Ints, Singles
from tagsift.kernels.compiler import kernel

_ROWS_AT_ONCE = 128


@kernel
def next_change(
    excess: Singles,
    start: int,
    stop: int,
    live: Flags,
    active: Flags,
    streak: Ints,
    on_delay: int,
    off_delay: Ints,
    clear: float,
) -> int:
    """The first row before `stop` at which a signal's alarm should come on or go off, else `stop`.

    `streak` counts the rows for which an inactive signal has been over 1, or an active one under `clear`.
    """
    stirring = np.empty(len(excess), np.int64)
    for first in range(start, stop, _ROWS_AT_ONCE):
        # Nearly all signals are quiet, which is far quicker to see along the rows than across the signals.
        last, count = min(first + _ROWS_AT_ONCE, stop), 0
        for signal in range(len(excess)):
            series, over = excess[signal, first:last], np.int32(0)
            for row in range(len(series)):
                over = np.int32(over + (series[row] > np.float32(1)))
            if over or active[signal] or streak[signal]:
                stirring[count], count = signal, count + 1
        for row in range(first, last):
            if live[row]:
                due = False
                for signal in stirring[:count]:
                    turning = excess[signal, row] < clear if active[signal] else excess[signal, row] > 1
                    streak[signal] = (streak[signal] + 1) * turning
                    due |= streak[signal] >= (off_delay[signal] if active[signal] else on_delay)
                if due:
                    return row
    return stop
