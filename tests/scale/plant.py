"""A small plant with groups, logged trips and broken sensors."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter

START = datetime(2024, 1, 1)


def plant(rows=12_000, groups=8, seed=0, broken=False):
    """Readings and trips. `lone` rises before each; if `broken`, `g1_2` shifts and `g3_0` freezes."""
    rng, columns = np.random.default_rng(seed), {}
    for group in range(groups):
        source = lfilter([0.4], [1, -0.9], rng.normal(size=rows + 8))
        for member in range(4):
            columns[f"g{group}_{member}"] = source[2 * member :][:rows] + 0.1 * rng.normal(size=rows)
    trips = np.arange(300, rows - 300, 400)
    trips += rng.integers(0, 200, len(trips))
    columns["lone"] = rng.normal(size=rows)
    if broken:
        columns["g1_2"][rows // 3 : rows // 3 + 200] += 2
        columns["g3_0"][rows // 2 : rows // 2 + 900] = 0.3
    else:
        for trip in trips:
            columns["lone"][trip - 15 : trip] += np.linspace(1, 3, 15)
    time = pl.datetime_range(START, START + timedelta(minutes=rows - 1), "1m", eager=True).alias("time")
    log = pl.DataFrame({"start": time[trips], "end": time[trips + 5]})
    return pl.DataFrame([time, *(pl.Series(*column, pl.Float32) for column in columns.items())]), log


def comparable(result):
    """The result without what names its files."""
    return {key: value for key, value in result.to_dict().items() if key != "settings"}
