"""The work that is timed in Python. Each function loads its input and returns the call to time."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import tagsift


def _source(path, from_file):
    return path if from_file else pl.read_parquet(path)


def values_of(path):
    return pl.read_parquet(path).drop("time").to_numpy(order="c")


def inspect(path, from_file=False):
    data = _source(path, from_file)
    return lambda: tagsift.inspect(data)


def critical_by_label(table, method):
    frame = next(table.blocks())
    return lambda: tagsift.find_critical(frame, label="failed", method=method)


def critical_by_log(path, log, from_file=False):
    data = _source(path, from_file)
    return lambda: tagsift.find_critical(data, failures=log)


def learn(path, from_file=False):
    data = _source(path, from_file)
    return lambda: tagsift.learn(data)


def load_and_save(model):
    return lambda: tagsift.load(model).save(Path(model).with_name("copy.tagsift"))


def scan(path, model, from_file=False):
    data, model = _source(path, from_file), tagsift.load(model)
    return lambda: tagsift.scan(data, model)


def update(path, model):
    """Each call gives the monitor its next row."""
    rows, monitor = (
        pl.read_parquet(path, n_rows=2000).iter_rows(named=True),
        tagsift.Monitor(tagsift.load(model)),
    )

    def next_row():
        row = next(rows)
        monitor.update(row.pop("time"), row)

    return next_row


def fit(name, arrays, options=()):
    """`arrays()` gives the signals and the labels."""
    data = arrays()
    return lambda: getattr(tagsift, name)(**dict(options)).fit(*data)


def fit_and_select(history, recent):
    normal, run = values_of(history), values_of(recent)
    return lambda: tagsift.CorrelationChangeSelector(5).fit(normal).select(run)


def with_faults(path, rows):
    """A history in which the first sensor is stuck in every tenth stretch of 100 rows, and those rows."""
    values = values_of(path)[:rows].copy()
    faulty = np.arange(len(values)) // 100 % 10 == 9
    values[faulty, 0] = 3
    return values, faulty


def fit_classifier(path, rows):
    return fit("CorrelationChangeClassifier", partial(with_faults, path, rows))
