"""The same work in other libraries. As in `entries`, each function returns the call to time."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

import tagsift
from timing.entries import values_of


def _relief():
    import fast_select

    return fast_select.ReliefF(n_neighbors=6, discrete_limit=0, backend="cpu")


def relief(arrays):
    data = arrays()
    ours, theirs = tagsift.ReliefF(literal=True).fit(*data), _relief().fit(*data)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, rtol=0, atol=1e-5)
    return lambda: theirs.fit(*data)


def _svc(gamma):
    from sklearn.svm import SVC

    return SVC(gamma=gamma, class_weight="balanced")


def _leading(values, labels, ranker):
    values = values[:, np.argsort(-ranker.fit(values, labels).feature_importances_)[:35]]
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _sweep(make, values, labels):
    """35 prefixes × 4 kernel scales, fitted on 90% of the rows and applied to the rest."""
    held = np.arange(len(labels)) % 10 == 0
    train, test = values[~held], values[held]

    def one(task):
        width, scale = task
        return make(gamma=scale / width).fit(train[:, :width], labels[~held]).predict(test[:, :width])

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(one, [(width, scale) for width in range(1, 36) for scale in (1 / 16, 1 / 4, 1, 4)]))


def sweep(table, ours):
    values, labels = table.arrays()
    values = _leading(values, labels, tagsift.ReliefF())
    return lambda: _sweep(tagsift.CostSensitiveSVC if ours else _svc, values, labels)


def published(table):
    values, labels = table.arrays()
    _relief().fit(values, labels)  # It compiles in each process.
    return lambda: _sweep(_svc, _leading(values, labels, _relief()), labels)


def product(path):
    values = values_of(path).astype(np.float32)
    return lambda: values.T @ values


def rolling(values, pairs):
    """pandas' rolling correlation of each (first, second, radius, window) at each lag."""
    import pandas as pd

    frame = pd.DataFrame(values)

    def correlate():
        for first, second, radius, window in pairs:
            x, y = frame.iloc[:, first], frame.iloc[:, second]
            for lag in range(-radius, radius + 1):
                x.shift(lag).rolling(window).corr(y)

    return correlate


def rolling_with_partners(path, signals):
    pairs = [(signal, signal ^ 1, 10, 64) for signal in range(signals)]
    return rolling(values_of(path)[:, :signals].astype(float), pairs)


def read_csv(path, options):
    return lambda: pl.read_csv(path, **options)
