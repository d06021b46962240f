"""Go through stored columns once, to learn what each holds."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from tagsift.arrays import Floats
from tagsift.plant import columns
from tagsift.plant.columns import Column, Share, Survey
from tagsift.plant.signals import Extent, in_shares
from tagsift.workers.tasks import map_tasks, on_cluster
from tagsift.workers.threads import map_threads

Result = TypeVar("Result")


def map_shares(function: Callable[[Share], Result], shares: Sequence[Share], stage: str) -> list[Result]:
    """A cluster gets the shares only if it can read them, as sending them costs more than the work."""
    every = {id(column): column for share in shares for column in share.columns}
    shared = on_cluster() and all(map(columns.is_shared, every.values()))
    return (map_tasks if shared else map_threads)(function, shares, stage=stage) if shares else []


def survey(signals: Sequence[Column], rows: range) -> list[Survey]:
    """Of float columns."""
    height = max(min(columns.band_height(signals), len(rows)), 1)
    bands = [rows[start : start + height] for start in range(0, len(rows) or 1, height)]
    parts = in_shares(signals, height, widest=len(signals))
    shares = [Share(part, slice(band.start, band.stop)) for band in bands for part in parts]
    if not shares:
        return []
    found = np.concatenate(map_shares(_figures, shares, "Surveying")).reshape(len(bands), len(signals), -1)
    counts = found[..., :3].sum(axis=0).astype(int).tolist()
    lows, highs = np.fmin.reduce(found[..., 3]).tolist(), np.fmax.reduce(found[..., 4]).tolist()
    return [
        Survey(empty, bool(flawed), Extent(readings, low, high) if readings else Extent(0, None, None))
        for (empty, flawed, readings), low, high in zip(counts, lows, highs, strict=True)
    ]


def _figures(share: Share) -> Floats:
    return np.array(
        [(empty, flawed, *extent) for empty, flawed, extent in map(Survey.of, share.load())], float
    )
