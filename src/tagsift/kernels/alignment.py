"""Pearson correlation at every lag, over segments and over trailing windows.

A positive lag means that the second signal trails the first. NaN is a missing reading, and an
undefined correlation is NaN too. Every sum is taken about a reading that is itself in the sum, and
nothing is ever subtracted from a running total, so neither a large offset nor a past spike costs digits.
"""

import numpy as np

from tagsift.arrays import Flags, Floats, Ints
from tagsift.kernels.compiler import kernel, vector_kernel

# The count, the anchor of x, the sums of dx, dy, dx², dy² and dx·dy, and the anchor of y.
Sums = tuple[float, float, float, float, float, float, float, float]


@vector_kernel
def _correlation(x: Floats, y: Floats, fewest: int) -> float:
    first = 0
    while first < len(x) - 1 and np.isnan(x[first] + y[first]):
        first += 1
    x0, y0 = x[first], y[first]
    n = sx = sy = sxx = syy = sxy = 0.0
    for i in range(len(x)):
        dx, dy = x[i] - x0, y[i] - y0
        both = not np.isnan(dx + dy)
        dx, dy = (dx if both else 0.0), (dy if both else 0.0)
        n += 1.0 if both else 0.0
        sx += dx
        sy += dy
        sxx += dx * dx
        syy += dy * dy
        sxy += dx * dy
    spread = (n * sxx - sx * sx) * (n * syy - sy * sy)
    return (n * sxy - sx * sy) / np.sqrt(spread) if n >= fewest and spread > 0 else np.nan


@kernel
def correlate_segments(
    segments: Floats, first: Ints, second: Ints, lowest: Ints, fewest: int, out: Floats
) -> None:
    """Fill `out[pair, segment, i]` with the correlation at lag `lowest[pair] + i`.

    `segments` is signals × segments × rows. A lag with under `fewest` pairs of readings is undefined.
    """
    length = segments.shape[2]
    for pair in range(len(first)):
        for segment in range(segments.shape[1]):
            x, y = segments[first[pair], segment], segments[second[pair], segment]
            for i in range(out.shape[2]):
                lag = lowest[pair] + i
                shared, ahead, behind = length - abs(lag), max(-lag, 0), max(lag, 0)
                out[pair, segment, i] = (
                    _correlation(x[ahead : ahead + shared], y[behind : behind + shared], fewest)
                    if shared >= max(fewest, 1)
                    else np.nan
                )


@kernel
def _centre(series: Floats) -> None:
    total = count = 0.0
    for value in series:
        if not np.isnan(value):
            total, count = total + value, count + 1
    mean = total / count
    for i in range(len(series)):
        series[i] -= mean


@kernel
def _directions(series: Floats, span: int, out: Floats) -> None:
    """Whether each change over `span` rows is above or below the mean change, centred; NaN where missing."""
    for i in range(len(out)):
        out[i] = series[(i + 1) * span] - series[i * span]
    _centre(out)
    for i in range(len(out)):
        out[i] = 1.0 if out[i] > 0 else -1.0 if out[i] < 0 else out[i]
    _centre(out)


@kernel
def direction_score(x: Floats, y: Floats, used: Flags, lag: int, span: int) -> float:
    """How far the changes of two signals' `used` segments agree in direction, in standard errors.

    Only direction counts, so that one shared jump, such as a restart, proves nothing.
    """
    steps = max((x.shape[1] - abs(lag) - 1) // span, 0)
    a, b, total, squares = np.empty(steps), np.empty(steps), 0.0, 1e-18
    for segment in range(len(used)):
        if used[segment]:
            _directions(x[segment, max(-lag, 0) :], span, a)
            _directions(y[segment, max(lag, 0) :], span, b)
            for i in range(steps):
                if not np.isnan(a[i] + b[i]):
                    total, squares = total + a[i] * b[i], squares + (a[i] * b[i]) ** 2
    return float(total / np.sqrt(squares))


@kernel
def _with_pair(sums: Sums, a: float, b: float) -> Sums:
    """The first complete pair becomes the anchor."""
    if np.isnan(a + b):
        return sums
    n, x0, sx, sy, sxx, syy, sxy, y0 = sums
    if n == 0:
        x0, y0 = a, b
    dx, dy = a - x0, b - y0
    return n + 1, x0, sx + dx, sy + dy, sxx + dx * dx, syy + dy * dy, sxy + dx * dy, y0


@kernel
def _window_sums(x: Floats, y: Floats, rows: int, window: int, phase: int, sums: Floats) -> None:
    """Fill a column of `Sums` for the window of each of the last `rows` rows.

    The stream is cut into blocks of `window` rows, and the first wanted row is number `phase` of its
    block. A window is then the tail of one block and the head of the next, which are summed apart.
    `x` and `y` must reach `2 * window` rows further back.
    """
    count, anchor, sum_x, sum_y, sum_xx, sum_yy, sum_xy, anchor_y = (
        sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6], sums[7],
    )  # fmt: skip
    x_start, y_start = len(x) - rows, len(y) - rows
    for block in range(-phase, rows, window):
        tail = head = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        for row in range(block + window - 1, max(block, 0) - 1, -1):
            if row < rows:
                at = np.uint64(row)
                count[at], anchor[at], sum_x[at], sum_y[at] = tail[:4]
                sum_xx[at], sum_yy[at], sum_xy[at], anchor_y[at] = tail[4:]
            tail = _with_pair(
                tail, x[np.uint64(x_start + row - window)], y[np.uint64(y_start + row - window)]
            )
        for row in range(block, min(block + window, rows)):
            head = _with_pair(head, x[np.uint64(x_start + row)], y[np.uint64(y_start + row)])
            n, x0, sx, sy, sxx, syy, sxy, y0 = head
            if row >= 0 and n > 0:
                at = np.uint64(row)
                m, dx, dy, tx, ty = count[at], anchor[at] - x0, anchor_y[at] - y0, sum_x[at], sum_y[at]
                ux, uy = tx + m * dx, ty + m * dy
                count[at], anchor[at], sum_x[at], sum_y[at] = m + n, x0, sx + ux, sy + uy
                sum_xx[at] += sxx + dx * (tx + ux)
                sum_yy[at] += syy + dy * (ty + uy)
                sum_xy[at] += sxy + dx * uy + dy * tx


@kernel
def _covariances(
    x: Floats, y: Floats, mean_x: Floats, mean_y: Floats, window: int, phase: int, out: Floats
) -> None:
    """Like `_window_sums`, for the one sum that depends on the lag. A window with a gap gives NaN."""
    rows, head, tail = len(out), np.empty(window), np.empty(window)
    for block in range(-phase, rows, window):
        # Every window of the block holds the block's first row, so that serves as the anchor.
        xs, ys = x[len(x) - rows + block - window :], y[len(y) - rows + block - window :]
        x0, y0, length = xs[window], ys[window], min(window, rows - block)
        forward = backward = 0.0
        for i in range(window):
            ahead, behind = np.uint64(window + min(i, length - 1)), np.uint64(window - 1 - i)
            forward += (xs[ahead] - x0) * (ys[ahead] - y0)
            head[i], tail[behind] = forward, backward
            backward += (xs[behind] - x0) * (ys[behind] - y0)
        for i in range(max(-block, 0), length):
            at, row = np.uint64(i), np.uint64(block + i)
            out[row] = (head[at] + tail[at]) * (1 / window) - (mean_x[row] - x0) * (mean_y[row] - y0)


@kernel
def _mend_gaps(x: Floats, y: Floats, window: int, phase: int, sums: Floats, r: Floats, gaps: Floats) -> None:
    """Put the correlation of the readings that both have into the rows of `r` at which `gaps` is NaN."""
    for block in range(-phase, len(r), window):
        start, stop, any_gap = max(block, 0), min(block + window, len(r)), False
        for value in gaps[start:stop]:
            any_gap |= np.isnan(value)
        if any_gap:
            later = len(r) - stop
            _window_sums(x[: len(x) - later], y[: len(y) - later], stop - start, window, start - block, sums)
            for i in range(stop - start):
                n, sx, sy = sums[0, i], sums[2, i], sums[3, i]
                spread = (n * sums[4, i] - sx * sx) * (n * sums[5, i] - sy * sy)
                if np.isnan(gaps[start + i]) and spread > 0 and 2 * n >= window:
                    r[start + i] = (n * sums[6, i] - sx * sy) / np.sqrt(spread)


@kernel
def align_windows(
    values: Floats,
    mean: Floats,
    variance: Floats,
    position: int,
    first: Ints,
    second: Ints,
    sign: Ints,
    radius: Ints,
    overlap: Ints,
    correlation: Floats,
    best_lag: Ints,
) -> None:
    """For each pair and each last row of `values`, the lag within `radius` that maximises sign × r.

    `values` is signals × rows; the outputs, pairs × rows, cover its last rows, of which the first is
    row `position` of the stream. It must reach `2 * overlap + radius` rows further back, and `mean` and
    `variance`, from `describe_windows`, `radius` rows. Each lag uses its `overlap` latest pairs of
    readings and needs half of them. Ties go to the smaller lag.
    """
    rows, end, described = correlation.shape[1], values.shape[1], mean.shape[1]
    covariance, r, per_deviation = np.empty(rows), np.empty(rows), np.empty((2, described))
    for pair in range(len(first)):
        a, b, window, direction = first[pair], second[pair], overlap[pair], float(sign[pair])
        best, lags, sums, phase = correlation[pair], best_lag[pair], np.empty((8, window)), position % window
        best[:], lags[:] = -np.inf, 0
        for side, signal in enumerate((a, b)):
            variances, out = variance[signal], per_deviation[side]
            for row in range(described):
                out[row] = 1 / np.sqrt(variances[row]) if variances[row] > 0 else np.nan
        for step in range(2 * radius[pair] + 1):
            lag = (step + 1) // 2 if step % 2 else -(step // 2)
            x, y = values[a, : end - max(lag, 0)], values[b, : end + min(lag, 0)]
            from_x, from_y = described - rows - max(lag, 0), described - rows + min(lag, 0)
            _covariances(x, y, mean[a, from_x:], mean[b, from_y:], window, phase, covariance)
            per_x, per_y, gaps = per_deviation[0, from_x:], per_deviation[1, from_y:], 0
            for row in range(rows):
                r[row] = covariance[row] * per_x[row] * per_y[row]
                gaps += np.isnan(covariance[row])
            if gaps:
                _mend_gaps(x, y, window, phase, sums, r, covariance)
            for row in range(rows):
                better = direction * r[row] > best[row]
                best[row], lags[row] = (
                    (direction * r[row] if better else best[row]),
                    (lag if better else lags[row]),
                )
        for row in range(rows):
            best[row] = best[row] if best[row] > -np.inf else np.nan


@kernel
def describe_windows(values: Floats, position: int, window: Ints, mean: Floats, variance: Floats) -> None:
    """Each signal's mean and variance over its trailing `window` rows, laid out as in `align_windows`."""
    rows = mean.shape[1]
    sums = np.empty((8, rows))
    for signal in range(len(values)):
        _window_sums(values[signal], values[signal], rows, window[signal], position % window[signal], sums)
        for row in range(rows):
            n = sums[0, row] if 2 * sums[0, row] >= window[signal] else np.nan
            shift = sums[2, row] / n
            mean[signal, row] = sums[1, row] + shift
            variance[signal, row] = sums[4, row] / n - shift * shift
