"""The segments of history on which pairs are compared, and curve alignment on them."""

from dataclasses import dataclass

import numpy as np

from tagsift.arrays import Flags, Floats, Ints
from tagsift.kernels.alignment import correlate_segments
from tagsift.monitoring.history import live_rows, moments, quantiles
from tagsift.monitoring.scaling import Scaling

LONGEST_DEFAULT_LAG = 60
LONGEST_LAG = 2000
# A segment is flat if it moves less than this share of what the signal's lively segments do.
_FLAT = 0.2
_CELLS = 20_000_000


def default_max_lag(rows: int) -> int:
    """Longer lags than a twentieth of the history would leave too few segments to vote."""
    return min(LONGEST_DEFAULT_LAG, rows // 20)


@dataclass(frozen=True)
class Segments:
    """Equal stretches spread over the history.

    Attributes:
        values: Signals × segments × rows, in normal deviations.
        informative: Signals × segments: whether the signal has readings there and moves.
        flat: For each signal, the deviation below which it counts as standing still.
    """

    values: Floats
    informative: Flags
    flat: Floats
    max_lag: int

    @classmethod
    def of(cls, history: Floats, scaling: Scaling, max_lag: int) -> "Segments":
        signals, rows = history.shape
        length = min(max(4 * max_lag, min(512, rows // 4), 16), rows)
        starts = np.arange(rows // length) * length
        filled = np.add.reduceat(live_rows(history[:, : len(starts) * length]), starts, dtype=int)
        starts = starts[filled >= filled.max() / 2]
        # A vote needs a few dozen segments at most, so the cost does not grow with the history.
        count = min(len(starts), int(np.clip(_CELLS // (signals * length), 8, 32)))
        starts = starts[np.linspace(0, len(starts) - 1, count).round().astype(int)]
        sampled = np.concatenate([history[:, start : start + length] for start in starts], axis=1)
        values = scaling.tame(sampled).reshape(signals, count, length)
        deviation = moments(values)[1]
        flat = _FLAT * quantiles(deviation, [0.9])[0]
        readings = np.count_nonzero(~np.isnan(values), axis=2)
        return cls(values, (deviation > flat[:, None]) & (readings >= _fewest(length)), flat, max_lag)

    def correlations(self, first: Ints, second: Ints, lowest: Ints, lags: int) -> Floats:
        """Pairs × segments × lags from `lowest` up; NaN where undefined."""
        out = np.empty((len(first), self.values.shape[1], lags))
        first, second, lowest = (np.ascontiguousarray(part, np.int64) for part in (first, second, lowest))
        correlate_segments(self.values, first, second, lowest, _fewest(self.values.shape[2]), out)
        return out

    def align(self, first: Ints, second: Ints) -> "Alignment":
        """Search every lag of each pair in each segment: the exact optimum of the paper's SGEM step."""
        every = self.correlations(first, second, np.full(len(first), -self.max_lag), 2 * self.max_lag + 1)
        voting = self.informative[first] & self.informative[second]
        pooled = moments(np.where(voting[:, :, None], every, np.nan).transpose(0, 2, 1))[0]
        peak, pairs = _nearest_peak(abs(pooled)), np.arange(len(first))
        sign = np.where(pooled[pairs, peak] < 0, -1, 1)
        best = np.fmax.reduce(every * sign[:, None, None], axis=2)
        return Alignment(peak - self.max_lag, sign, abs(pooled[pairs, peak]), best)


@dataclass(frozen=True)
class Alignment:
    """Attributes:
    lag: For each pair, the rows by which the second trails the first, over all informative segments.
    sign: -1 for an inverted pair.
    correlation: The mean of sign × r at that lag.
    by_segment: Pairs × segments: sign × r at the segment's own best lag.
    """

    lag: Ints
    sign: Ints
    correlation: Floats
    by_segment: Floats


def _fewest(length: int) -> int:
    return max(length // 8, 8)


def _nearest_peak(strength: Floats) -> Ints:
    """A cycle matches again every half period, so of peaks that are as high take the one nearest lag 0."""
    padded = np.pad(strength, ((0, 0), (1, 1)))
    highest = strength.max(axis=1, keepdims=True)
    peaks = (strength >= padded[:, :-2]) & (strength >= padded[:, 2:]) & (strength >= highest - 0.005)
    # Ripples on one broad peak are not rivals: a rival lies beyond a valley.
    hills = np.cumsum(strength < highest / 2, axis=1)
    distance = abs(np.arange(strength.shape[1]) - strength.shape[1] // 2)
    nearest = np.where(peaks, distance, np.inf).argmin(axis=1)[:, None]
    same_hill = hills == np.take_along_axis(hills, nearest, axis=1)
    return np.asarray(np.where(same_hill, strength, -1).argmax(axis=1))
