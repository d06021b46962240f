"""The loops of the robust method: window summaries, ranks, and sums over relabelled rows."""

import numpy as np

from tagsift.arrays import Floats, Ints, Singles
from tagsift.kernels.compiler import kernel, vector_kernel


@kernel
def span_means(values: Floats, first: Ints, stop: Ints, means: Floats) -> None:
    """The mean of `values[first[i] : stop[i]]` without NaN; NaN for an empty span."""
    for span in range(len(first)):
        total, count, origin = 0.0, 0, np.nan
        for row in range(first[span], stop[span]):
            value = values[row]
            if value == value:
                # Summing departures keeps the mean of equal readings exact, so that they stay tied.
                origin = value if count == 0 else origin
                total, count = total + (value - origin), count + 1
        means[span] = origin + total / count


@kernel
def normal_scores(values: Floats, order: Ints, quantiles: Floats, scores: Singles, ranks: Singles) -> None:
    """Each value's rank as a standard normal score: the mean of `quantiles` over its ties.

    `order` sorts the values that are not NaN. The rest keep the score they have. `ranks` gets the mean
    rank, except for a value that many share.
    """
    first = 0
    while first < len(order):
        stop, total = first, 0.0
        while stop < len(order) and values[order[stop]] == values[order[first]]:
            total, stop = total + quantiles[stop], stop + 1
        for place in range(first, stop):
            scores[order[place]] = total / (stop - first)
            ranks[order[place]] = (first + stop - 1) / 2 if stop - first < 2 + len(order) / 50 else np.nan
        first = stop


@vector_kernel
def leave_out_neighbours(scores: Singles, first: Ints, stop: Ints, ranks: Singles, quantiles: Floats) -> None:
    """Score each case as if the cases `first` to `stop` around it had not been ranked.

    `ranks` holds mean ranks from 0, and NaN for cases that keep their score.
    """
    count = len(quantiles)
    for case in range(len(scores)):
        if ranks[case] == ranks[case]:
            own, near = scores[case], scores[first[case] : stop[case]]
            halves = np.int32(0)
            for place in range(len(near)):
                halves = np.int32(halves + (near[place] < own) + (near[place] <= own))
            share = (ranks[case] + 1 - halves / 2) / (count - len(near) + 1)
            ranks[case] = quantiles[min(max(int(share * count), 0), count - 1)]
    for case in range(len(scores)):
        scores[case] = ranks[case] if ranks[case] == ranks[case] else scores[case]


@vector_kernel
def draw_sums(scores: Singles, draws: Ints, sums: Singles) -> None:
    """`sums[draw] += scores[draws[draw]].sum(axis=0)`."""
    for draw in range(len(draws)):
        total = sums[draw]
        for place in range(draws.shape[1]):
            row = scores[draws[draw, place]]
            for view in range(len(row)):
                total[view] += row[view]


@vector_kernel
def add_neighbours(scores: Singles, first: Ints, stop: Ints, share: float, totals: Floats) -> None:
    """Add to each row `share` of the sum of the rows `first` to `stop`. `totals[0]` must be zero."""
    for case in range(len(scores)):
        for view in range(scores.shape[1]):
            totals[case + 1, view] = totals[case, view] + scores[case, view]
    for case in range(len(scores)):
        before, through = totals[first[case]], totals[stop[case]]
        for view in range(scores.shape[1]):
            scores[case, view] += share * (through[view] - before[view])


@vector_kernel
def standardise(sums: Singles, reach: int, floor: float) -> Floats:
    """Centre each column, and divide each entry by the deviation of those more than `reach` rows from it.

    Rows wrap around, and no variance counts as less than `floor`. Returns the first row's variances.
    """
    count, width = sums.shape
    mean, squares, first = np.zeros(width), np.zeros((count + 1, width)), np.empty(width)
    for row in range(count):
        for view in range(width):
            mean[view] += sums[row, view] / count
    for row in range(count):
        for view in range(width):
            squares[row + 1, view] = squares[row, view] + (sums[row, view] - mean[view]) ** 2
    for row in range(count - 1, -1, -1):
        begin, end = (row + reach + 1) % count, (row - reach) % count
        low, high, whole, wraps = squares[begin], squares[end], squares[count], begin > end
        for view in range(width):
            first[view] = (high[view] - low[view] + wraps * whole[view]) / max(count - 2 * reach - 1, 1)
            sums[row, view] = (sums[row, view] - mean[view]) / np.sqrt(np.float32(max(first[view], floor)))
    return first
