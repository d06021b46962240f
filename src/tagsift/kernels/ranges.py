"""Each signal's range, and the gross outliers that would stretch it."""

import numpy as np
from numpy.typing import NDArray

from tagsift.arrays import Floats
from tagsift.kernels.compiler import kernel

_TAIL_SHARE = 0.05  # More rows than this at one end are a mode of the signal, not outliers.
_TAIL_WIDTHS = 6  # A gap must dwarf the tail beside it, so that skewed signals keep their extremes.
_FEWEST_VALUES = 16


def extremes(values: Floats) -> tuple[Floats, Floats]:
    """The least and greatest value of each column, ignoring NaN; infinite for an empty column."""
    low, high = np.full(values.shape[1], np.inf), np.full(values.shape[1], -np.inf)
    _widen(values, low, high)
    return low, high


def bulk_ranges(values: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The extremes without gross outliers: a few values beyond a gap wider than all the rest."""
    occupied = np.zeros(len(low), np.uint32)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        _mark_bins(values, low, 31.99 / (high - low), occupied)
    # Only columns with six empty bins in a row, of 32, are worth sorting.
    gap = ~occupied
    for shift in (1, 2, 2):
        gap &= gap >> shift
    low, high = low.copy(), high.copy()
    for column in np.flatnonzero(gap):
        ordered = np.sort(values[:, column])
        ordered = ordered[: np.searchsorted(ordered, np.nan)]
        if len(ordered) >= _FEWEST_VALUES:
            low[column], high[column] = -_bulk_top(-ordered[::-1]), _bulk_top(ordered)
    return low, high


@kernel
def _bulk_top(ordered: Floats) -> float:
    count = len(ordered)
    tail = max(1, int(_TAIL_SHARE * count))
    usual = ordered[tail]
    flat = usual == ordered[count - 1 - tail]  # A signal that rests at one value, such as a rare flag.
    bottom = ordered[0] if flat else usual
    away = 0
    for place in range(tail):
        away += ordered[place] != usual
    for place in range(count - 1 - tail, count - 1):
        top = ordered[place]
        away += top != usual
        widest = max(top - bottom, _TAIL_WIDTHS * (top - ordered[place - max(5, tail)]))
        if top > bottom and ordered[place + 1] - top > widest and (not flat or away >= count - 1 - place):
            return float(top)
    return float(ordered[count - 1])


@kernel
def _widen(values: Floats, low: Floats, high: Floats) -> None:
    for row in range(len(values)):
        for column in range(len(low)):
            value = values[row, column]
            # A conditional here would become a masked store, which is slow on some processors.
            low[column], high[column] = np.fmin(low[column], value), np.fmax(high[column], value)


@kernel
def _mark_bins(values: Floats, low: Floats, to_bin: Floats, occupied: NDArray[np.uint32]) -> None:
    for row in range(len(values)):
        for column in range(len(low)):
            level = (values[row, column] - low[column]) * to_bin[column]
            occupied[column] |= np.uint32(1) << (np.int32(level if level < 32.0 else 0.0) & 31)
