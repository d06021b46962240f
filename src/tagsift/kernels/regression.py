"""Small linear fits of one signal on lagged terms: choosing the terms, and the residuals over time."""

import numpy as np

from tagsift.arrays import Flags, Floats, Ints, Singles
from tagsift.kernels.compiler import kernel

# Terms refused in a row before the search ends.
_PATIENCE = 4


@kernel
def _extend_fit(gram: Floats, chosen: Ints, size: int, factor: Floats, weights: Floats) -> None:
    """Extend the Cholesky factor of the chosen terms by the last one, and solve for term 0's weights."""
    last = size - 1
    for i in range(size):
        total = gram[chosen[last], chosen[i]]
        for k in range(i):
            total -= factor[last, k] * factor[i, k]
        factor[last, i] = total / factor[i, i] if i < last else np.sqrt(max(total, 1e-300))
    for i in range(size):
        total = gram[0, chosen[i]]
        for k in range(i):
            total -= factor[i, k] * weights[k]
        weights[i] = total / factor[i, i]
    for i in range(last, -1, -1):
        for k in range(i + 1, size):
            weights[i] -= factor[k, i] * weights[k]
        weights[i] /= factor[i, i]


@kernel
def choose_terms(
    training: Floats, testing: Floats, allowed: Flags, given: int, gain: float, chosen: Ints
) -> int:
    """Forward selection of terms that predict term 0. Returns how many places of `chosen` are filled.

    `testing` holds each fold's Gram matrix. `training` holds, for each fold, that of the other folds and
    lastly that of all, with the ridge added. The first `given` of `chosen` are kept. The term that helps most
    on all rows is added if it also cuts the held-out squared error by the share `gain`, and is worse in one
    fold at most.
    """
    folds, terms, most = len(testing), len(allowed), len(chosen)
    whole, untried = training[folds], allowed.copy()
    factors, weights = np.zeros((folds, most, most)), np.zeros(most)
    # What is left of each term's variance, and of its covariance with the target, beside the chosen ones.
    basis, variance, covariance = np.zeros((most, terms)), np.empty(terms), np.empty(terms)
    for term in range(terms):
        variance[term], covariance[term] = whole[term, term], whole[0, term]
    size, refused, errors, least = 0, 0, np.zeros(folds), np.zeros(folds)
    while size < most and refused < _PATIENCE:
        if size >= given:
            best = 0.0
            for term in range(terms):
                if untried[term] and variance[term] > 0 and covariance[term] ** 2 > best * variance[term]:
                    best, chosen[size] = covariance[term] ** 2 / variance[term], term
            if best == 0:
                break
        new = chosen[size]
        untried[new] = False
        for fold in range(folds):
            _extend_fit(training[fold], chosen, size + 1, factors[fold], weights)
            gram = testing[fold]
            error = gram[0, 0]
            for i in range(size + 1):
                error -= 2 * weights[i] * gram[0, chosen[i]]
                for k in range(size + 1):
                    error += weights[i] * weights[k] * gram[chosen[i], chosen[k]]
            errors[fold] = error
        total, worse = 0.0, 0
        for fold in range(folds):
            total += errors[fold] - least[fold] * (1 - gain)
            worse += errors[fold] > least[fold]
        if size >= given and not (total < 0 and worse <= 1):
            refused += 1
            continue
        root = np.sqrt(variance[new])
        for term in range(terms):
            total = whole[new, term]
            for k in range(size):
                total -= basis[k, new] * basis[k, term]
            basis[size, term] = total / root
        for term in range(terms):
            variance[term] -= basis[size, term] ** 2
            covariance[term] -= basis[size, term] * basis[size, 0]
        size, refused, errors, least = size + 1, 0, least, errors
    return size


@kernel
def lay_out_terms(series: Singles, source: Ints, lag: Ints, start: int, step: int, design: Floats) -> None:
    """Fill `design[term]` with every `step`-th reading of its signal from `lag` rows before `start` on."""
    for term in range(len(design)):
        readings, out = series[source[term], start - lag[term] :], design[term]
        for row in range(len(out)):
            out[row] = readings[row * step]


@kernel
def fit_terms(training: Floats, chosen: Ints, weights: Floats, inverse: Floats) -> None:
    """Fill `weights[i]` with the fit of term 0 on the chosen terms by the Gram matrix `training[i]`, and
    `inverse` with the inverse of their mean products by the last one. Term 1 is the constant.
    """
    size = len(chosen)
    factor, root = np.zeros((size, size)), np.zeros((size, size))
    for place in range(len(training)):
        for count in range(1, size + 1):
            _extend_fit(training[place], chosen, count, factor, weights[place])
    for column in range(size):
        for i in range(column, size):
            total = 1.0 if i == column else 0.0
            for k in range(column, i):
                total -= factor[i, k] * root[k, column]
            root[i, column] = total / factor[i, i]
    for i in range(size):
        for j in range(size):
            total = 0.0
            for k in range(max(i, j), size):
                total += root[k, i] * root[k, j]
            inverse[i, j] = total * training[-1, 1, 1]


@kernel
def _without(
    missing: int, size: int, weights: Floats, inverse: Floats, work: Floats, reduced: Floats
) -> float:
    """Refit without the terms whose bits are set in `missing`; returns the variance that this adds."""
    added, done = 0.0, 0
    for k in range(size):
        reduced[k] = weights[k]
    pivots = work[-1]
    for term in range(size):
        if missing >> term & 1:
            row = work[done]
            for k in range(size):
                row[k] = inverse[term, k]
            for earlier in range(done):
                ratio = work[earlier, term] / pivots[earlier]
                for k in range(size):
                    row[k] -= ratio * work[earlier, k]
            pivots[done], ratio = row[term], reduced[term] / row[term]
            added += reduced[term] * ratio
            for k in range(size):
                reduced[k] -= ratio * row[k]
            done += 1
    return added


@kernel
def fit_residuals(
    values: Singles,
    trusted: Singles,
    signals: Ints,
    start: int,
    delay: Ints,
    size: Ints,
    source: Ints,
    lag: Ints,
    weights: Floats,
    inverse: Floats,
    residual: Singles,
    doubt: Singles,
) -> None:
    """Fill `residual[i, fit, row]` for `signals[i]` from column `start` of `values` on.

    The target is the signal `delay` rows ago. Term 0 is the constant; term k is signal `source[k]`, `lag[k]`
    rows ago, read from `trusted` unless it is the target's own past. Terms that are missing are taken
    out of the fit, and `doubt` is the variance that this adds.
    """
    rows, most = residual.shape[2], source.shape[2]
    total, work, reduced, terms = np.empty(rows), np.empty((most + 1, most)), np.empty(most), np.empty(most)
    for i, signal in enumerate(signals):
        for fit in range(residual.shape[1]):
            count, sources, lags = size[signal, fit], source[signal, fit], lag[signal, fit]
            target, full = values[signal, start - delay[signal, fit] :], weights[signal, fit]
            out, doubts = residual[i, fit], doubt[i, fit]
            for row in range(rows):
                total[row] = target[row] - full[0]
            for k in range(1, count):
                series = (values if sources[k] == signal else trusted)[sources[k], start - lags[k] :]
                weight = full[k]
                for row in range(rows):
                    total[row] -= weight * series[row]
            known, added = 0, 0.0
            for row in range(rows):
                out[row], doubts[row] = total[row], 0
            for row in range(rows):
                if np.isnan(total[row]) and not np.isnan(target[row]):
                    missing = 0
                    for k in range(1, count):
                        at = start + row - lags[k]
                        terms[k] = values[signal, at] if sources[k] == signal else trusted[sources[k], at]
                        if np.isnan(terms[k]):
                            missing, terms[k] = missing | 1 << k, 0.0
                    if missing != known:
                        known, added = (
                            missing,
                            _without(missing, count, full, inverse[signal, fit], work, reduced),
                        )
                    rest = target[row] - reduced[0]
                    for k in range(1, count):
                        rest -= reduced[k] * terms[k]
                    out[row], doubts[row] = rest, added
