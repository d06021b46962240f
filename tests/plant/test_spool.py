import pickle

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from tagsift.plant.columns import load
from tagsift.plant.spool import Spool


def test_blocks_of_rows_come_back_by_signal(monkeypatch):
    monkeypatch.setattr("tagsift.plant.spool.BAND_CELLS", 50)
    values = np.random.default_rng(0).normal(size=(3, 100)).astype(np.float32)
    values[1, 40:45] = np.nan
    names = ["a", "b", "c"]
    spool = Spool(names)
    for block in pl.DataFrame(dict(zip(names, values, strict=True))).iter_slices(7):
        spool.append(block)
    signals = spool.signals()
    np.testing.assert_array_equal(signals.read(["c", "b"], slice(15, 90)), values[[2, 1], 15:90])
    assert signals.extents["b"].readings == 95
    (share,) = pickle.loads(pickle.dumps(signals.shares(["b"])))
    np.testing.assert_array_equal(share.read(["b"]), values[[1]])


def test_nulls_nan_and_text_survive(monkeypatch):
    monkeypatch.setattr("tagsift.plant.spool.BAND_CELLS", 1)
    first = pl.DataFrame({"x": [1.0, None, np.nan], "id": ["p", None, "q"]})
    second = pl.DataFrame({"x": [2.0], "state": pl.Series(["on"], dtype=pl.Categorical)})
    spool = Spool()
    spool.append(first)
    spool.append(second)
    assert_frame_equal(pl.DataFrame(load(spool.columns())), pl.concat([first, second], how="diagonal"))
