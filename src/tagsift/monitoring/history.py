"""Normal history in the form that learning wants: signals × rows on an unbroken grid, NaN for missing."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tagsift.arrays import Flags, Floats, Ints

Reals = NDArray[np.floating]


def chunks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def spread_out(slots: Ints, longest_gap: int) -> Ints:
    """Each row's place on a grid on which no gap is longer than `longest_gap` rows."""
    return np.cumsum(np.minimum(np.diff(slots, prepend=slots[:1]), longest_gap + 1))


def at_places(readings: Floats, places: Ints, rows: int | None = None) -> Floats:
    """Signals × rows with each row at its place, and missing rows between."""
    rows = int(places[-1]) + 1 if rows is None else rows
    if rows == len(places):
        return readings
    filled = np.full((len(readings), rows), np.nan)
    filled[:, places] = readings
    return filled


def on_grid(readings: Floats, slots: Ints, longest_gap: int) -> Floats:
    return at_places(readings, spread_out(slots, longest_gap))


def live_rows(readings: Reals) -> Flags:
    """Which rows of signals × rows have any reading."""
    live: Flags = ~np.isnan(readings[0])  # In most rows the first signal settles it.
    return live if live.all() else np.asarray(~np.isnan(np.fmax.reduce(readings, axis=0)))


def quantiles(values: Reals, shares: list[float]) -> Floats:
    """Order statistics along the last axis that skip NaN, shares first; far faster than `nanquantile`."""
    ordered = np.sort(values, axis=-1)
    last = np.full((*ordered.shape[:-1], 1), ordered.shape[-1] - 1)
    gappy = np.isnan(ordered[..., -1])  # NaN sorts last.
    last[gappy, 0] = np.maximum(np.isnan(ordered[gappy]).argmax(axis=-1) - 1, 0)
    places = np.rint(last * np.array(shares)).astype(np.int64)
    return np.moveaxis(np.take_along_axis(ordered, places, axis=-1), -1, 0).astype(np.float64)


def highest_within(values: Floats, reach: int) -> Floats:
    """For each value, the highest that is at most `reach` places from it."""
    return np.asarray(sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1).max(axis=1))


def moments(values: Floats) -> tuple[Floats, Floats]:
    """Mean and deviation along the last axis that skip NaN; both 0 where there is no reading."""
    missing = np.isnan(values)
    count = np.maximum(values.shape[-1] - np.count_nonzero(missing, axis=-1), 1)
    # Taken about the largest reading, so that a constant has a deviation of exactly 0.
    anchor = np.nan_to_num(np.fmax.reduce(values, axis=-1, keepdims=True))
    shifted = values - anchor
    shifted[missing] = 0
    mean = shifted.sum(axis=-1) / count
    variance = np.einsum("...i,...i->...", shifted, shifted) / count - mean**2
    return anchor[..., 0] + mean, np.sqrt(np.maximum(variance, 0))
