"""The lasso by least-angle regression (Efron, Hastie, Johnstone and Tibshirani, 2004)."""

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.kernels.compiler import vector_kernel


@vector_kernel
def _products(columns: Floats, vector: Floats, out: Floats) -> None:
    for column in range(len(columns)):
        total = 0.0
        for row in range(len(vector)):
            total += columns[column, row] * vector[row]
        out[column] = total


@vector_kernel
def _factor_row(grams: Floats, active: Ints, last: int, factor: Floats) -> bool:
    """Extend the Cholesky factor by one active column, unless that depends on those before it."""
    for i in range(last + 1):
        total = grams[last, active[i]]
        for k in range(i):
            total -= factor[last, k] * factor[i, k]
        factor[last, i] = total / factor[i, i] if i < last else np.sqrt(max(total, 0.0))
    return bool(factor[last, last] ** 2 > 1e-10 * grams[last, active[last]])


@vector_kernel
def lasso_path_end(columns: Floats, target: Floats, most: int, weights: Floats) -> None:
    """Fill `weights` with the first knot of the lasso path at which `most` are not zero, or with its end.

    `columns` has one centred predictor in each row.
    """
    count = len(columns)
    left, along, free = np.empty(count), np.empty(count), np.ones(count, np.bool_)
    active, direction = np.zeros(most, np.int64), np.empty(most)
    grams, factor = np.empty((most, count)), np.zeros((most, most))
    _products(columns, target, left)
    weights[:] = 0
    size, dropped, level, first_level = 0, -1, 0.0, 0.0
    for _ in range(8 * most + count):
        if dropped < 0:
            level = 0.0
            for column in range(count):
                if free[column] and abs(left[column]) > level:
                    level, active[size] = abs(left[column]), column
            first_level = max(first_level, level)
            if level <= 1e-10 * first_level:
                return
            free[active[size]] = False
            _products(columns, columns[active[size]], grams[size])
            size += _factor_row(grams, active, size, factor)
            level = abs(left[active[0]])
        for i in range(size):
            total = np.sign(left[active[i]])
            for k in range(i):
                total -= factor[i, k] * direction[k]
            direction[i] = total / factor[i, i]
        along[:] = 0
        for i in range(size - 1, -1, -1):
            for k in range(i + 1, size):
                direction[i] -= factor[k, i] * direction[k]
            direction[i] /= factor[i, i]
            for column in range(count):
                along[column] += direction[i] * grams[i, column]
        # Go until another column is as correlated with what is left, or a weight passes through zero.
        step, leaving = level, -1
        for column in range(count):
            for sign in (-1.0, 1.0):
                reach = (level - sign * left[column]) / (1 - sign * along[column])
                if free[column] and 1e-9 * level < reach < step:
                    step = reach
        for i in range(size):
            if 0 < -weights[active[i]] / direction[i] < step:
                step, leaving = -weights[active[i]] / direction[i], i
        for i in range(size):
            weights[active[i]] += step * direction[i]
        for column in range(count):
            left[column] -= step * along[column]
        level, dropped = level - step, leaving
        if leaving >= 0:
            weights[active[leaving]], free[active[leaving]], size = 0.0, True, size - 1
            for i in range(leaving, size):
                active[i] = active[i + 1]
                for column in range(count):
                    grams[i, column] = grams[i + 1, column]
                _factor_row(grams, active, i, factor)
        elif size == most or level <= 0:
            return
