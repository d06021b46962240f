"""Each signal's control charts, row by row. The charts are described in `monitoring.charts`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagsift.arrays import Flags, Floats, Ints, Singles
from tagsift.kernels.compiler import kernel

# No chart alarms below this many normal deviations.
NOTABLE = 5.0
# An alarm comes on after this many rows over a limit. Calibration looks at the history in blocks of rows.
ON_DELAY, BLOCK = 4, 16
SHORT, LONG = 6, 24
# For each chart, the rows that its exponential mean spans. The first `LINEAR` chart means, the rest squares.
SPANS = (1, SHORT, LONG, 1, SHORT, LONG, 1, LONG, LONG, 1, 1, 1, SHORT, LONG, SHORT, LONG)
# The residual that feeds each chart, where 3 is the reading itself.
FED_BY = (3, 3, 3, 0, 0, 0, 0, 0, 0, 1, 1, 2, 1, 1, 2, 2)
SHIFT, CORRELATION, LAG, JUMP = 6, 7, 8, 9
CHARTS, LINEAR = len(SPANS), 12
# Beside the charts, the state holds six running means, and the last few departures and surprises.
STATE = CHARTS + 14
# A fit that lost a peer may be this much worse on new rows than the variance it added says.
_CAUTION = np.float32(4)
# Readings are clipped to this many normal deviations, so that products of four cannot overflow.
FARTHEST = 1e30
_HUGE = np.float32(FARTHEST)


@kernel
def _bound(value: Any, limit: Any) -> Any:
    """Within ±limit. Written with comparisons, because `min` and `max` do not vectorise."""
    value = limit if value > limit else value
    return -limit if value < -limit else value


@kernel
def _clip(value: Any, limit: Any) -> Any:
    """As `_bound`, with 0 for NaN."""
    return _bound(value, limit) if value == value else limit - limit


@kernel
def _long_mean(mean: float, value: float) -> float:
    # The tiny constant keeps a mean of zeros from decaying into denormal numbers, which are slow.
    return (1 - 1 / LONG) * mean + ((1 / LONG) * np.float64(value) + 1e-30)


@kernel
def _short_mean(mean: float, value: float) -> float:
    return (1 - 1 / SHORT) * mean + ((1 / SHORT) * np.float64(value) + 1e-30)


@kernel
def _raise_to(highest: Singles, series: Singles, factor: np.float32) -> None:
    for row in range(len(highest)):
        value = series[row] * factor
        # Adding zero keeps this from becoming a masked store, which is very slow on some processors.
        highest[row] = (value if value > highest[row] else highest[row]) + np.float32(0)


@kernel
def _contrasts(
    level: Singles,
    target: Singles,
    departure: Singles,
    doubt: Singles,
    sizes: tuple[float, float, float],
    state: Floats,
    charts: Singles,
    movement: Singles,
) -> None:
    """Fill the inputs that compare a series with its recent mean.

    `sizes` holds the most that the means of the reading and the departure take from a row, and the doubt
    beyond which a departure says nothing about that of the full fit.
    """
    recent, bias, slow, fast, read, known = state[0], state[1], state[2], state[3], state[4], state[5]
    shift, correlation, lag = charts[SHIFT], charts[CORRELATION], charts[LAG]
    for row in range(len(movement)):
        reading, departed = np.float64(level[row]), np.float64(departure[row])
        # `read` and `known` are the weight that the means have gathered, which is none after a gap.
        shifted, predicted = known * departed - bias, _clip(target[row] - departed, 8.0)
        movement[row], shift[row] = read * reading - recent, shifted
        # Losing correlation shows as departing against the peers' swing; lagging, against their slope.
        correlation[row] = shifted * (np.float64(predicted < slow) - np.float64(predicted > slow))
        lag[row] = shifted * (np.float64(predicted < fast) - np.float64(predicted > fast))
        departed = departed if doubt[row] <= sizes[2] else np.float64(np.nan)
        recent, read = _long_mean(recent, _clip(reading, sizes[0])), _long_mean(read, reading == reading)
        bias, known = _long_mean(bias, _clip(departed, sizes[1])), _long_mean(known, departed == departed)
        if departed == departed:
            slow, fast = _long_mean(slow, predicted), (1 - 2 / SHORT) * fast + (2 / SHORT) * predicted
    state[0], state[1], state[2], state[3], state[4], state[5] = recent, bias, slow, fast, read, known


@kernel
def _jumps(residual: Singles, doubt: Singles, most_doubt: float, past: Floats, jump: Singles) -> None:
    """A jump is a surprise in the last four rows that the departure has not come back from. A spike has.

    `past` holds the last four departures, then the last four surprises.
    """
    rows, departure, surprise = len(jump), residual[0], residual[1]
    departures, surprises = np.empty(rows + 4, np.float32), np.empty(rows + 4, np.float32)
    for row in range(4):
        departures[row], surprises[row] = past[row], past[4 + row]
    for row in range(rows):
        departures[row + 4] = departure[row] if doubt[row] <= most_doubt else np.float32(np.nan)
        surprises[row + 4] = _clip(abs(surprise[row]), _HUGE)
    jump[:] = 0
    for back in range(1, 5):
        _raise_to(jump, surprises[back:], np.float32(1))
    for row in range(rows):
        lasting = _clip(abs(departures[row + 4] - departures[row]), _HUGE)
        jump[row] = (lasting if lasting < jump[row] else jump[row]) + np.float32(0)
    for row in range(4):
        past[row], past[4 + row] = departures[rows + row], surprises[rows + row]


@kernel
def _smooth(charts: Singles, which: tuple[int, int, int, int, int], cap: Floats, state: Floats) -> None:
    """Turn five charts' inputs into their exponential means. Five at once hide each other's latency.

    The first two are short means. The long ones stop at a third of their cap, so that they soon come down.
    """
    a, b, c, d, e = which
    in_a, in_b, in_c, in_d, in_e = charts[a], charts[b], charts[c], charts[d], charts[e]
    of_a, of_b, of_c, of_d, of_e = state[a], state[b], state[c], state[d], state[e]
    top_c, top_d, top_e = cap[c] / 3, cap[d] / 3, cap[e] / 3
    for row in range(charts.shape[1]):
        in_a[row] = of_a = _short_mean(of_a, in_a[row])
        in_b[row] = of_b = _short_mean(of_b, in_b[row])
        in_c[row] = of_c = _bound(_long_mean(of_c, in_c[row]), top_c)
        in_d[row] = of_d = _bound(_long_mean(of_d, in_d[row]), top_d)
        in_e[row] = of_e = _bound(_long_mean(of_e, in_e[row]), top_e)
    state[a], state[b], state[c], state[d], state[e] = of_a, of_b, of_c, of_d, of_e


@kernel
def run_charts(
    values: Singles,
    signals: Ints,
    start: int,
    delay: Ints,
    residual: Singles,
    doubt: Singles,
    deviation: Floats,
    scale: Floats,
    cap: Floats,
    state: Floats,
    charts: Singles,
    movement: Singles,
) -> None:
    """Advance `state` and fill `charts[i, chart, row]`, in units of `scale`, for `signals[i]`.

    One row adds at most `cap` to a mean, so a spike is soon forgotten. A missing reading adds nothing.
    `movement` is the reading's distance from its own long mean. `deviation`, `scale`, `cap` and `state`
    have a row for each of `signals`.
    """
    rows = charts.shape[2]
    for i, signal in enumerate(signals):
        level, target = values[signal, start:], values[signal, start - delay[signal, 0] :]
        sizes = cap[i, 0] * scale[i, 0], cap[i, 3] * scale[i, 3], deviation[i, 0] ** 2
        _contrasts(
            level, target, residual[i, 0], doubt[i, 0], sizes, state[i, CHARTS:], charts[i], movement[i]
        )
        _jumps(residual[i], doubt[i, 0], sizes[2], state[i, CHARTS + 6 :], charts[i, JUMP])
        for chart in range(CHARTS):
            out, fit, size = charts[i, chart], FED_BY[chart], np.float32(scale[i, chart])
            limit = np.float32(cap[i, chart] if SPANS[chart] > 1 else 1e30)
            if fit == 3:
                for row in range(rows):
                    out[row] = _clip(level[row] / size, limit)
                continue
            series, added = residual[i, fit], doubt[i, fit]
            if SHIFT <= chart <= JUMP:
                for row in range(rows):
                    out[row] = _clip(out[row] / np.sqrt(size * size + _CAUTION * added[row]), limit)
            elif chart < LINEAR:
                for row in range(rows):
                    out[row] = _clip(series[row] / np.sqrt(size * size + _CAUTION * added[row]), limit)
            else:
                usual = np.float32(deviation[i, fit] ** 2)
                for row in range(rows):
                    share = series[row] * series[row] / (usual + _CAUTION * added[row])
                    out[row] = _clip((share - np.float32(1)) / size, limit)
        _smooth(charts[i], (1, 4, 2, 5, CORRELATION), cap[i], state[i])
        _smooth(charts[i], (12, 14, 13, 15, LAG), cap[i], state[i])


@kernel
def to_deviations(charts: Singles) -> None:
    """Turn each chart into its size in normal deviations. Only a rise of spread counts, by its root."""
    zero, three = np.float32(0), np.float32(3)
    for i in range(len(charts)):
        for chart in range(CHARTS):
            series = charts[i, chart]
            if chart < LINEAR:
                for row in range(len(series)):
                    series[row] = abs(series[row])
            else:
                for row in range(len(series)):
                    rise = series[row] if series[row] > zero else zero
                    root = np.sqrt(three * rise)
                    series[row] = rise if rise < root else root


@kernel
def largest_share(charts: Singles, limit: Floats, excess: Singles) -> None:
    """Raise `excess[i, row]` to the largest share of its limit that a chart has there."""
    for i in range(len(charts)):
        for chart in range(charts.shape[1]):
            _raise_to(excess[i], charts[i, chart], np.float32(1 / limit[i, chart]))


@kernel
def strongest(
    charts: Singles, runs: Singles, limit: Floats, longest: Floats, evidence: Singles, excess: Singles
) -> None:
    """Fill `excess[i, row]`, the largest share of its limit that a chart or run has reached, and
    `evidence[i, view, row]`, the largest chart of the signal by itself and of the signal against its peers.

    A long mean outlasts its cause, so as evidence it counts for at most twice the quicker charts.
    """
    rows, one, two = excess.shape[1], np.float32(1), np.float32(2)
    sizes = np.empty((2, 2, rows), np.float32)
    excess[:] = 0
    largest_share(runs, longest, excess)
    for i in range(len(charts)):
        sizes[:] = 0
        share, own = excess[i], sizes[0, 0]
        for row in range(rows):
            own[row] = np.float32(NOTABLE) * (share[row] if share[row] < two else two)
        for chart in range(CHARTS):
            _raise_to(sizes[int(FED_BY[chart] < 2), int(SPANS[chart] == LONG)], charts[i, chart], one)
        for view in range(2):
            quick, slow, out = sizes[view, 0], sizes[view, 1], evidence[i, view]
            for row in range(rows):
                backed = slow[row] if slow[row] < two * quick[row] else two * quick[row]
                out[row] = backed if backed > quick[row] else quick[row]
    largest_share(charts, limit, excess)


@kernel
def sustained_peaks(charts: NDArray[np.int32], peaks: NDArray[np.int32]) -> None:
    """For each `BLOCK` of rows, the highest value that each chart kept up for `ON_DELAY` rows.

    Floats that are not negative sort as their bits do, and integer maxima vectorise, so both are int32 views.
    """
    held = np.zeros(peaks.shape[2] * BLOCK, np.int32)
    for i in range(len(charts)):
        for chart in range(charts.shape[1]):
            series, out = charts[i, chart], peaks[i, chart]
            for row in range(len(series) - ON_DELAY + 1):
                least = series[row]
                for ahead in range(1, ON_DELAY):
                    least = min(least, series[row + ahead])
                held[row] = least
            for number in range(len(out)):
                peak = held[number * BLOCK]
                for row in range(1, BLOCK):
                    peak = max(peak, held[number * BLOCK + row])
                out[number] = peak


@kernel
def count_runs(
    values: Singles, start: int, live: Flags, rests: Singles, state: Floats, runs: Singles
) -> None:
    """Fill `runs[signal, kind, row]`: for how many rows it has been stuck, at rest, and missing.

    A signal is at rest when it repeats one of its `rests`. `state` holds its last reading (NaN before the
    first, until which it is not missed) and the two counts. Rows that are not `live` count for nothing.
    """
    for signal in range(len(values)):
        series, out = values[signal, start:], runs[signal]
        last, same, missing = state[signal, 0], state[signal, 1], state[signal, 2]
        low, zero, high = rests[signal, 0], rests[signal, 1], rests[signal, 2]
        for row in range(len(live)):
            value = series[row]
            if np.isnan(value):
                missing += live[row] and not np.isnan(last)
            else:
                last, same, missing = value, (same + live[row]) * (value == last), 0.0
            resting, repeats = (last <= low) | (last == zero) | (last >= high), same * (missing < LONG)
            out[0, row], out[1, row], out[2, row] = repeats * (not resting), repeats * resting, missing
        state[signal, 0], state[signal, 1], state[signal, 2] = last, same, missing


@kernel
def plant_score(evidence: Singles, score: Floats) -> None:
    """For each row, the sum over all series of `evidence` of log(1 + (evidence / NOTABLE)⁴)."""
    product = np.ones(len(score))
    for row in range(len(score)):
        score[row] = 0
    for signal in range(len(evidence)):
        series = evidence[signal]
        for row in range(len(score)):
            square = _clip(series[row] * (1 / NOTABLE), 1e4) ** 2
            product[row] *= 1 + square * square
        # A logarithm for every cell would cost more than all the charts.
        if signal % 16 == 15 or signal == len(evidence) - 1:
            for row in range(len(score)):
                score[row], product[row] = score[row] + np.log(product[row]), 1.0


@kernel
def standardise_into(readings: Floats, centre: Floats, scale: Floats, values: Singles, start: int) -> None:
    """Put signals × rows into `values` from column `start` on, in normal deviations."""
    for signal in range(len(readings)):
        series, out, mean, size = readings[signal], values[signal, start:], centre[signal], scale[signal]
        for row in range(len(series)):
            out[row] = _bound((series[row] - mean) / size, FARTHEST)
