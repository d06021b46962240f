"""Work out from the times of readings how they were logged: on which clock, or only on change.

Times are sorted, distinct microseconds.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tagsift.arrays import Flags, Ints
from tagsift.plant.grid import SECOND, Grid

HOUR = 3600 * SECOND
DAY = 24 * HOUR
_ROUND_PERIODS = np.array(
    [step * 10**power for power in (3, 4, 5) for step in (1, 2, 5)]
    + [step * unit for unit in (SECOND, 60 * SECOND) for step in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [step * HOUR for step in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
)


def regular_step(times: Ints) -> int | None:
    """The step of a series that follows a clock, gaps and jitter allowed."""
    steps = np.diff(times)
    if not len(steps):
        return None
    shortest = int(steps.min())
    if np.mean(steps == shortest) >= 0.4 and not (steps % shortest).any():
        return shortest
    usual = _quantile(steps, 0.5)
    close = _near(steps, usual, 0.25)
    if usual > 8 * DAY or len(steps) < 3 or (close.mean() < 0.85 and _near(steps, usual, 0.1).mean() < 0.6):
        return None
    steady, mean = np.mean(steps == usual) >= 0.6, steps[close].mean()
    nearest = _ROUND_PERIODS[np.abs(np.log(_ROUND_PERIODS / mean)).argmin()]
    if abs(nearest / mean - 1) < (0.005 if steady else 0.05):
        return int(nearest)
    return usual if steady else max(1, int(float(f"{mean:.2g}")))


def common_period(series: Iterable[tuple[Ints, int]]) -> int | None:
    """A period that thins at most a quarter of the readings. Each series comes with its count of signals."""
    origin, lattice, steps, irregular = None, 0, [], []
    for times, signals in series:
        origin = times[0] if origin is None else origin
        lattice = math.gcd(lattice, int(np.gcd.reduce(times - origin)))
        if len(times) > 2 and (step := regular_step(times)):
            steps.append((step, len(times) * signals))
        elif len(times) > 1:
            irregular.append((_quantile(np.diff(times), 0.25), len(times) * signals))
    for short, count in irregular:
        rounded = _ROUND_PERIODS[max(int(np.searchsorted(_ROUND_PERIODS, short, side="right")) - 1, 0)]
        steps.append((lattice if short <= 10 * lattice else int(rounded), count))
    if not steps:
        return lattice or None
    periods, readings = np.array(sorted(steps)).T
    return int(periods[np.searchsorted(np.cumsum(readings), readings.sum() / 4)])


def common_phase(series: Iterable[Ints], period: int) -> int:
    """How far past whole periods nearly all readings lie; 0 if they do not agree."""
    phases = np.concatenate([times[:: 1 + len(times) // 997] % period for times in series])
    usual = _quantile(phases, 0.5)
    if np.mean(phases == usual) >= (0.9 if period < DAY else 0.3):
        return usual
    # Jitter across the border between two slots would put two readings in one, and none in the next.
    on_border = 0.01 < np.mean(Grid(period).slot(phases)) < 0.99
    if (
        0.1 < usual / period < 0.9
        and np.mean(np.abs(phases - usual) <= period / (5 if on_border else 20)) >= 0.9
    ):
        return usual if period < 20 * SECOND else round(usual / SECOND) * SECOND
    return 0


def usual_hold(times: Ints, values: NDArray[np.floating], period: int) -> int:
    """Nothing for a signal sampled each period, one step for a slower one, and a limit if change-only.

    The limit is ten usual steps: a longer silence is more likely an outage than a steady value.
    """
    steps, longest = np.diff(times), max(DAY, 10 * period)
    if not len(steps):
        return longest
    if steps.max() <= 1.5 * period:
        return 0
    usual = _quantile(steps, 0.5)
    on_clock = _near(steps, usual, 0.25)
    repeats = values[1:] == values[:-1]
    if repeats[on_clock].mean() >= 0.05:
        sampled = on_clock.mean() >= 0.4
    else:
        # Few levels, yet never the same one twice: the pauses are where the value stood still.
        pauses = np.count_nonzero(steps > 1.5 * usual)
        only_changes = pauses >= max(3, 0.02 * len(steps)) and len(np.unique(values)) <= len(values) / 2
        sampled = on_clock.mean() >= 0.75 and len(steps) > 2 and not only_changes
    if sampled:
        return 0 if usual <= 1.5 * period else -(-usual // period) * period
    return min(-(-10 * max(usual, period) // HOUR) * HOUR, longest)


def _quantile(values: Ints, share: float) -> int:
    place = int(share * (len(values) - 1))
    return int(np.partition(values, place)[place])


def _near(steps: Ints, step: int, tolerance: float) -> Flags:
    return np.abs(steps - step) <= tolerance * step
