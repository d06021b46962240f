"""What one signal's values, in time order and with NaN for missing, say about its health and kind."""

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating]

OPENING_ROWS = 500


def is_mostly_missing(values: Values) -> bool:
    return bool(2 * np.count_nonzero(np.isnan(values)) > len(values))


def is_constant(values: Values) -> bool:
    """There are readings, and all are the same."""
    return len(values) > 0 and bool(np.fmin.reduce(values) == np.fmax.reduce(values))


def is_stuck(values: Values) -> bool:
    """A signal that otherwise moves held one value for far longer than it usually does."""
    valid = _readings(values)
    moves = valid[1:] != valid[:-1]
    shortest = max(30, min(len(valid) // 20, 1000))
    if not 20 <= np.count_nonzero(moves) <= len(valid) - shortest:
        return False
    starts = np.append(0, np.flatnonzero(moves) + 1)
    runs = np.diff(starts, append=len(valid))
    # Resting at zero or at the lowest value is what a stopped machine or a closed valve does.
    longest = runs[(valid[starts] != 0) & (valid[starts] != valid.min())].max(initial=0)
    return bool(longest >= shortest and longest >= 20 * np.quantile(runs, 0.95, method="lower"))


def opens_unlike_a_counter(values: Values) -> bool:
    """Most signals show within their first `OPENING_ROWS` that they go both ways."""
    steps = np.diff(values[:OPENING_ROWS])
    return bool(min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)) > 100)


def is_counter(values: Values) -> bool:
    """Whether the signal only accumulates or counts down: a meter, run hours, a record number or a clock.

    It may be reset or wrap around, and have gaps and a few bad cells. A real signal, however slow, also
    comes down in small steps or in several steps running.
    """
    if opens_unlike_a_counter(values):
        return False
    steps = np.diff(_readings(values))
    steps = steps[steps != 0]
    if len(steps) < 8:
        return False
    # Things also cool down and run empty without ever rising, but not in equal steps.
    countdown = np.mean(np.isclose(steps, usual := np.median(steps), rtol=1e-3)) > 0.8 and usual < 0
    steps = -steps if countdown else steps
    falls = steps < 0
    if falls.mean() > 0.17:
        return False
    rises = steps[~falls]
    gentle = falls & (steps > -4 * np.median(rises))
    running = falls[1:] & falls[:-1]
    # A coarse sensor that creeps through a few levels looks the same, unless the steps are whole.
    enough = len(rises) >= 20 or bool((rises % 1 == 0).all())
    return enough and bool(np.count_nonzero(gentle) + np.count_nonzero(running) <= 0.005 * len(rises))


def _readings(values: Values) -> Values:
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values
