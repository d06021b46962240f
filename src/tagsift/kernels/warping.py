"""Dynamic time warping within a Sakoe-Chiba band."""

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.kernels.compiler import kernel


@kernel
def warp(x: Floats, y: Floats, radius: int, path: Ints) -> tuple[float, int]:
    """Match two series of one length, no point further than `radius` rows from its match.

    Returns the root of the least sum of squared differences and the number of steps. The steps fill
    `path`, which needs `2 * len(x)` rows, from the last to the first, as (row of x, row of y).
    """
    n, width = len(x), 2 * radius + 1
    # cost[i + 1, j - i + radius + 1] is that of the best path to (i, j); the border stays infinite.
    cost = np.full((n + 1, width + 2), np.inf)
    cost[0, radius + 1] = 0.0
    for i in range(n):
        above, here, left = cost[i], cost[i + 1], np.inf
        for j in range(max(0, i - radius), min(n, i + radius + 1)):
            k = j - i + radius + 1
            left = (x[i] - y[j]) ** 2 + min(min(above[k], above[k + 1]), left)
            here[k] = left
    i, j, steps = n - 1, n - 1, 0
    while i >= 0 and j >= 0:
        path[steps, 0], path[steps, 1] = i, j
        steps += 1
        k = j - i + radius + 1
        both, only_x, only_y = cost[i, k], cost[i, k + 1], cost[i + 1, k - 1]
        if both <= only_x and both <= only_y:
            i, j = i - 1, j - 1
        elif only_x <= only_y:
            i -= 1
        else:
            j -= 1
    return np.sqrt(cost[n, radius + 1]), steps


@kernel
def _standardise(x: Floats, factor: float) -> None:
    mean = square = 0.0
    for value in x:
        mean += value / len(x)
    for value in x:
        square += (value - mean) ** 2 / len(x)
    for i in range(len(x)):
        x[i] = factor * (x[i] - mean) / np.sqrt(square) if square > 0 else 0.0


@kernel
def warp_lags(x: Floats, y: Floats, sign: float, radius: int, lags: Ints) -> int:
    """Write by how many rows `y` trails `x` at each step of the warping path, and return how many.

    Both series are z-scored and `y` is multiplied by `sign`. Rows that either lacks are left out, and
    so are steps on a flat stretch, where any match is as good as another.
    """
    a, b, rows, n = np.empty(len(x)), np.empty(len(x)), np.empty(len(x), np.int64), 0
    for row in range(len(x)):
        if not np.isnan(x[row] + y[row]):
            a[n], b[n], rows[n] = x[row], y[row], row
            n += 1
    if n < 3:
        return 0
    _standardise(a[:n], 1.0)
    _standardise(b[:n], sign)
    path, found = np.empty((2 * n, 2), np.int64), 0
    for step in range(warp(a[:n], b[:n], radius, path)[1] - 1, -1, -1):
        i, j = path[step, 0], path[step, 1]
        if i > 0 and j > 0 and a[i] != a[i - 1] and b[j] != b[j - 1]:
            lags[found] = rows[j] - rows[i]
            found += 1
    return found
