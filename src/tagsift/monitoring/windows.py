"""Algorithm 3: how much a pair's lag wanders, and from that its search radius and window."""

from collections.abc import Sequence

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.kernels.warping import warp_lags
from tagsift.monitoring.history import moments
from tagsift.monitoring.segments import Segments

_CHUNKS = 4
_NARROWEST_BAND = 10
# A window holds about this many independent readings, within the bounds below.
_INDEPENDENT_READINGS = 4
SHORTEST_OVERLAP, LONGEST_OVERLAP = 48, 192


def lag_sequence(segments: Segments, first: int, second: int, lag: int, sign: int) -> Ints:
    """By how many rows `second` trails `first` along the warping paths of a few informative segments.

    The band is centred on the pair's constant `lag`, so a long lag costs no more than a short one.
    """
    values = segments.values
    usable = np.flatnonzero(segments.informative[first] & segments.informative[second])
    shared, band = values.shape[2] - abs(lag), min(max(_NARROWEST_BAND, abs(lag) // 2), segments.max_lag)
    lags, found = np.empty(2 * shared * _CHUNKS, np.int64), 0
    for segment in usable[:: max(len(usable) // _CHUNKS, 1)][:_CHUNKS]:
        x, y = values[first, segment, max(-lag, 0) :], values[second, segment, max(lag, 0) :]
        found += warp_lags(x[:shared], y[:shared], float(sign), band, lags[found:])
    return lags[:found] + lag


def lag_spreads(segments: Segments, links: Sequence[tuple[int, int, int, int]]) -> list[tuple[float, float]]:
    """The paper's μ and σ for each first and second signal, lag and sign."""
    spreads = []
    for first, second, lag, sign in links:
        lags = lag_sequence(segments, first, second, lag, sign)
        spreads.append((float(lags.mean()), float(lags.std())) if len(lags) else (float(lag), 0.0))
    return spreads


def search_radius(lag: Ints, mean: Floats, deviation: Floats) -> Ints:
    """|μ| + 3σ. The paper's μ + 3σ is negative for a sensor that leads."""
    radius: Ints = np.maximum(np.ceil(abs(mean) + 3 * deviation - 1e-9).astype(np.int64), abs(lag))
    return radius


def overlaps(segments: Segments) -> Ints:
    """For each signal, how many pairs of readings a correlation needs to mean something.

    Two unrelated series with lag-1 autocorrelation ρ need (1 + ρ²) / (1 - ρ²) rows for each independent
    reading of their correlation (Bartlett's formula).
    """
    signals = np.arange(len(segments.values))
    by_segment = segments.correlations(signals, signals, np.ones_like(signals), 1)[:, :, 0]
    rho = moments(np.where(segments.informative, by_segment, np.nan))[0]
    rows = _INDEPENDENT_READINGS * (1 + rho**2) / np.maximum(1 - rho**2, 1e-9)
    return np.clip(rows, SHORTEST_OVERLAP, LONGEST_OVERLAP).astype(np.int64)
