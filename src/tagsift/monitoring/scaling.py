"""Each signal's normal level and deviation."""

from dataclasses import dataclass

import numpy as np

from tagsift.arrays import Floats, Singles
from tagsift.kernels.charts import FARTHEST, standardise_into
from tagsift.monitoring.history import (
    chunks,
    moments,
    quantiles,
)
from tagsift.workers.threads import map_threads

_SAMPLED_ROWS = 8192
_CELLS_AT_ONCE = 2**18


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
