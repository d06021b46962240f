"""Standard scores, with NaN as missing."""

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.kernels.compiler import kernel


def means_and_scales(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and the inverse of its deviation, which is 0 for a constant or empty column."""
    count, total, squares, mean = np.zeros((4, values.shape[1]))
    _add_moments(values, mean, count, total, squares)
    mean = total / np.maximum(count, 1)
    count[:] = squares[:] = 0
    _add_moments(values, mean, count, total, squares)
    deviation = np.sqrt(squares / np.maximum(count, 1))
    # Rounding gives a constant signal a tiny deviation, which must not be blown up.
    return mean, np.divide(1, deviation, out=np.zeros(len(mean)), where=deviation > 1e-13 * abs(mean))


@kernel
def _add_moments(values: Floats, centre: Floats, count: Floats, total: Floats, squares: Floats) -> None:
    for row in range(len(values)):
        for column in range(len(centre)):
            gap = values[row, column] - centre[column]
            known = gap == gap
            gap = gap if known else 0.0
            count[column] += 1.0 if known else 0.0
            total[column] += gap
            squares[column] += gap * gap


@kernel
def standardise(
    values: Floats, source: Ints, category: Floats, mean: Floats, scale: Floats, scores: Floats
) -> bool:
    """Fill each column of `scores` from its `source`: as a score, or as 1 where it equals a `category`.

    Returns whether all were finite.
    """
    finite = True
    for row in range(len(values)):
        for column in range(len(source)):
            value = values[row, np.uint64(source[column])]
            score = (value - mean[column]) * scale[column]
            finite &= abs(value) != np.inf
            if category[column] == category[column]:
                score = 1.0 if value == category[column] else 0.0
            scores[row, column] = min(max(score, -1e15), 1e15) if score == score else 0.0
    return finite
