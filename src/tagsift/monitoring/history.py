"""Normal history in the form that learning wants: signals × rows on an unbroken grid, NaN for missing."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tagsift.arrays import Flags, Floats, Ints, Singles
from tagsift.kernels.charts import FARTHEST, standardise_into
from tagsift.workers.threads import map_threads

Reals = NDArray[np.floating]

_SAMPLED_ROWS = 8192
_CELLS_AT_ONCE = 2**18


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


@dataclass(frozen=True)
class Scaling:
    """Each signal's normal level and deviation, and the fences beyond which a reading is wild.

    Attributes:
        scale: The deviation; for a constant signal, a thousandth of its value or of 1.
        low, high: In normal deviations from the centre.
    """

    centre: Floats
    scale: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, history: Floats, n_jobs: int | None = None) -> "Scaling":
        blocks = [history[part] for part in chunks(len(history), max(_CELLS_AT_ONCE // history.shape[1], 1))]
        parts = map_threads(cls._measure, blocks, n_jobs, "Measuring signals")
        return cls(*np.concatenate(parts, axis=1))

    @staticmethod
    def _measure(history: Floats) -> Floats:
        history = np.clip(history, -1e100, 1e100)
        low, high = np.nan_to_num(
            quantiles(history[:, :: history.shape[1] // _SAMPLED_ROWS | 1], [0.01, 0.99])
        )
        # A signal that rests at one value 98% of the time has no bulk to be far from.
        reach = np.where(high > low, 3 * (high - low), 1e101)
        low, high = low - reach, high + reach
        history[(history < low[:, None]) | (history > high[:, None])] = np.nan
        centre, scale = moments(history)
        scale = np.where(scale > 1e-100, scale, 1e-3 * np.maximum(abs(centre), 1))
        return np.array([centre, scale, (low - centre) / scale, (high - centre) / scale])

    def standardise(self, values: Floats) -> Floats:
        """A new C-ordered signals × rows array in normal deviations."""
        with np.errstate(over="ignore"):
            scores = np.subtract(values, self.centre[:, None], order="C")
            scores /= self.scale[:, None]
        return np.clip(scores, -FARTHEST, FARTHEST, out=scores)

    def standardise_into(
        self, readings: Floats, values: Singles, start: int, signals: slice = slice(None)
    ) -> None:
        """As `standardise`, into `values` from column `start` on."""
        source = np.require(readings[signals], np.float64, ["C", "W"])
        standardise_into(source, self.centre[signals], self.scale[signals], values[signals], start)

    def tame(self, values: Floats) -> Floats:
        """As `standardise`, with wild readings missing: one spike would otherwise decide a fit."""
        scores = self.standardise(values)
        scores[(scores < self.low[:, None]) | (scores > self.high[:, None])] = np.nan
        return scores
