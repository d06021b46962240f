"""Limits from held-out stretches of normal history, set to a budget of false incidents."""

from functools import partial

import numpy as np

from tagsift.arrays import Flags, Floats, Ints, Singles
from tagsift.kernels.charts import (
    BLOCK,
    CHARTS,
    FED_BY,
    JUMP,
    LINEAR,
    NOTABLE,
    SPANS,
    count_runs,
    largest_share,
    sustained_peaks,
    to_deviations,
)
from tagsift.monitoring.charts import Limits, draw_charts, new_runs
from tagsift.monitoring.fitting import FOLDS
from tagsift.monitoring.history import chunks, highest_within, live_rows, quantiles
from tagsift.monitoring.peers import Fits
from tagsift.workers.tasks import map_tasks

# Means, single rows and spreads have tails of their own, so a spiky plant keeps its keen limits on the means.
_FAMILIES = slice(0, JUMP), slice(JUMP, LINEAR), slice(LINEAR, CHARTS)
_TAIL, _TAIL_DEVIATIONS = 0.995, 2.8
_SAMPLED_ROWS, _WIDE = 2048, 500
_SHORTEST_RUNS = np.array([6, 6, 12])
_SMALLEST = 1e-4
_IS_LINEAR = np.arange(CHARTS) < LINEAR
# What is left of white noise in an exponential mean.
_WHITE = np.where(_IS_LINEAR, 1, np.sqrt(2)) / np.sqrt(2 * np.array(SPANS) - 1)
# The next stretch of normal running will break some of the records that the history set, and the more so the
# shorter the history is beside the budget.
_LEAST_MARGIN, _MARGIN_GROWTH = 1.1, 0.1


def calibrate(
    values: Singles,
    zero: Floats,
    edges: Ints,
    held_out: list[Fits],
    budget: float,
    n_jobs: int | None = None,
) -> tuple[Limits, Floats]:
    """Limits under which about one false incident is expected in `budget` rows; and for each row, the
    largest share that its block reached of the limits which the other folds would have set.

    `zero` is a reading of 0 in normal deviations.
    """
    start = int(edges[0])
    live = live_rows(values[:, start:])
    blocks = chunks(len(values), max(2**17 // len(live), 1))
    parts = map_tasks(partial(_measure, values, edges, live, held_out), blocks, n_jobs, "Setting limits")
    deviation, scale, limit, shares = (list(column) for column in zip(*parts, strict=True))
    nearest, margin = np.max(shares, axis=0), np.empty(CHARTS)
    for family in _FAMILIES:
        margin[family] = _margin(nearest[family].max(axis=0), int(live.sum()) / budget)
    rests, longest = _run_limits(values, zero, edges, live)
    limits = Limits(
        np.concatenate(deviation), np.concatenate(scale), margin * np.concatenate(limit), rests, longest
    )
    return limits, np.repeat(nearest.max(axis=0), BLOCK)[: len(live)]


def _measure(
    values: Singles, edges: Ints, live: Flags, held_out: list[Fits], part: slice
) -> tuple[Floats, Floats, Floats, Floats]:
    """Deviations, scales and limits before the margin; and for each block, how near it came to limits
    that were set without its fold."""
    start, signals = int(edges[0]), np.arange(part.start, part.stop)
    folds = zip(held_out, edges.tolist(), edges[1:].tolist(), strict=False)
    by_fold = [fits.residuals(values, values, signals, first, last) for fits, first, last in folds]
    residual, doubt = (np.concatenate(parts, axis=2) for parts in zip(*by_fold, strict=True))
    readings = values[signals, start:]
    # In a wide plant, sorting every row of every series would be most of the work.
    some = slice(None, None, len(live) // _SAMPLED_ROWS | 1 if len(values) > _WIDE else 1)
    quantum = _resolution(readings[:, some])
    floor = np.where(quantum == 0, 1, np.maximum(quantum / 8, _SMALLEST))[:, None]
    sizes, tails = _sizes(
        np.concatenate([_undoubted(residual[..., some], doubt[..., some]), readings[:, None, some]], axis=1),
        floor,
    )
    white = _WHITE * np.where(_IS_LINEAR, sizes[:, FED_BY], 1)
    reach = np.where(_IS_LINEAR, 3 * tails[:, FED_BY], (3 * tails / sizes)[:, FED_BY] ** 2)
    # Doubt is weighed against the chart's scale, which is not known yet: that of white noise stands in.
    sizes, white, caps = (np.ascontiguousarray(array) for array in (sizes, white, reach / white))
    charts, movement = draw_charts(
        values, signals, start, held_out[0], (residual, doubt), sizes, white, caps, raw=True
    )
    seen = np.maximum((~np.isnan(readings)).sum(axis=1), 1) / live.sum()
    relative, without_fold = _scales(charts, live, edges - start)
    relative = np.maximum(relative / np.sqrt(seen)[:, None], 0.7)
    # One step of a coarse signal is no news.
    steps = np.where(np.equal(FED_BY, 0), 0.6, 1.25) * _IS_LINEAR * quantum[:, None] / NOTABLE
    relative = np.maximum(relative, steps / white)
    charts /= relative[:, :, None].astype(np.float32)
    to_deviations(charts)
    limit, shares = _cross_limits(_peaks(charts), (edges[:-1] - start) // BLOCK, without_fold)
    # Charts can take turns over their limits, as at a change of grade, and that must not alarm either.
    excess = np.zeros((len(signals), 1, charts.shape[2]), np.float32)
    largest_share(charts, limit, excess.reshape(len(signals), -1))
    limit[:, np.equal(SPANS, 1)] *= np.maximum(_peaks(excess).max(axis=2), 1)
    sizes[:, 3] = _sizes(movement[:, None, some], floor)[0][:, 0]
    return sizes, white * relative, limit, shares


def _peaks(charts: Singles) -> Singles:
    peaks = np.empty((*charts.shape[:2], -(-charts.shape[2] // BLOCK)), np.float32)
    sustained_peaks(charts.view(np.int32), peaks.view(np.int32))
    return peaks


def _undoubted(residual: Singles, doubt: Singles) -> Singles:
    """Rows that lost an important peer say nothing about the full fit."""
    if not doubt.any():
        return residual
    usual = quantiles(np.abs(residual[:, :, :: residual.shape[2] // _SAMPLED_ROWS | 1]), [0.9])[0]
    return np.where(doubt > usual[:, :, None] ** 2, np.nan, residual)


def _resolution(readings: Singles) -> Floats:
    """The usual distance between neighbouring values that a signal takes; 0 for a constant."""
    steps = np.diff(np.sort(readings, axis=1), axis=1)
    steps[steps == 0] = np.nan
    return np.asarray(np.nan_to_num(quantiles(steps, [0.25])[0]))


def _sizes(series: Singles, floor: Floats) -> tuple[Floats, Floats]:
    """The root mean square, with the few largest held back, and the tail of each series."""
    sizes = abs(series)
    rare = 1 - max(6 / series.shape[2], 0.002)
    tail, top = np.nan_to_num(quantiles(sizes, [min(_TAIL, rare), rare]))
    present = ~np.isnan(sizes)
    sizes = np.where(present, np.minimum(sizes, 3 * top[:, :, None]), 0)
    square = np.einsum("ijk,ijk->ij", sizes, sizes, dtype=np.float64) / np.maximum(present.sum(axis=2), 1)
    size = np.maximum(np.sqrt(square), floor)
    return size, np.maximum(tail, _TAIL_DEVIATIONS * size)


def _scales(charts: Singles, live: Flags, edges: Ints) -> tuple[Floats, Floats]:
    """Each chart's normal deviation, and the share of it that is left without each fold."""
    rows = np.flatnonzero(live)
    rows = rows[:: -(-len(rows) // _SAMPLED_ROWS)]
    sample = charts[:, :, rows]
    squares = np.add.reduceat(sample**2, np.searchsorted(rows, edges[:-1]).clip(max=len(rows) - 1), axis=2)
    square = np.maximum(squares.sum(axis=2, dtype=np.float64) / len(rows), 1e-12)
    without_fold = np.sqrt(np.maximum(1 - squares / len(rows) / square[:, :, None], 0) * FOLDS / (FOLDS - 1))
    # A slow signal has shown few independent values, so it may well go further than it has.
    length = len(rows) // 20
    means = sample[:, :, : 20 * length].reshape(*square.shape, 20, length).mean(axis=3)
    carried = np.clip(
        np.einsum("ijk,ijk->ij", sample[..., length:], sample[..., :-length]) / (len(rows) - length) / square,
        0,
        0.95,
    )
    independent = 20 * square / np.maximum((means**2).mean(axis=2), 1e-12) * (1 - carried) / (1 + carried)
    np.abs(sample[:, :LINEAR], out=sample[:, :LINEAR])
    place = int(_TAIL * (len(rows) - 1))
    tail = np.partition(sample, place, axis=2)[:, :, place] / _TAIL_DEVIATIONS
    scarcity = 4 / np.maximum(independent, 1)
    return np.maximum(np.sqrt(square), tail) * (1 + scarcity + scarcity**2), without_fold


def _cross_limits(peaks: Singles, cuts: Ints, without_fold: Floats) -> tuple[Floats, Floats]:
    by_fold = np.maximum.reduceat(peaks, cuts, axis=2)
    ordered = np.sort(by_fold, axis=2)
    highest, second = ordered[:, :, -1:], ordered[:, :, -2:-1]
    others = np.maximum(
        np.where(by_fold == highest, second, highest), NOTABLE * np.clip(without_fold, 0.05, 1)
    )
    fold = np.searchsorted(cuts, np.arange(peaks.shape[2]), side="right") - 1
    return np.maximum(highest[:, :, 0], NOTABLE).astype(np.float64), (peaks / others[:, :, fold]).max(axis=0)


def _margin(shares: Floats, allowed: float) -> float:
    """The factor on all limits that `allowed` episodes of the held-out history would have exceeded."""
    episodes = -np.sort(-shares[shares == highest_within(shares, 4)])[: max(8, int(2 * allowed))]
    least = _LEAST_MARGIN + _MARGIN_GROWTH * max(np.log(2 / allowed), -1)
    ranks = np.log(np.arange(len(episodes)) + 0.5)
    if allowed >= 4 or len(episodes) < 3:
        return max(float(np.interp(np.log(allowed / 2), ranks, episodes)), float(least))
    # The history is too short to count them, so the tail is extended: peaks fall with the log of their rank.
    # Medians keep one true fault in the history from setting the slope.
    slope = np.median(np.diff(episodes) / np.diff(ranks))
    return max(float(np.median(episodes + slope * (np.log(allowed / 2) - ranks))), float(least))


def _run_limits(values: Singles, zero: Floats, edges: Ints, live: Flags) -> tuple[Singles, Floats]:
    start = int(edges[0])
    readings = values[:, start:]
    rests = np.column_stack([np.fmin.reduce(readings, axis=1), zero, np.fmax.reduce(readings, axis=1)])
    rests, longest = rests.astype(np.float32), np.empty((len(values), 3))
    for part in chunks(len(values), 64):
        runs = np.empty((part.stop - part.start, 3, len(live)), np.float32)
        count_runs(values[part], start, live, rests[part], new_runs(len(runs)), runs)
        # One outage in the history must not hide the next.
        by_fold = np.sort(np.maximum.reduceat(runs, edges[:-1] - start, axis=2), axis=2)
        longest[part] = np.minimum(by_fold[:, :, -1], 8 * by_fold[:, :, -2])
    longest[:, 1] = longest[:, :2].max(axis=1)
    return rests, np.where(longest > live.sum() / 5, 1e18, 3 * longest + _SHORTEST_RUNS)
