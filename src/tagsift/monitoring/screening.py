"""Which pairs are worth a lag search: matrix products on smoothed, thinned segments."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from tagsift.arrays import Flags, Floats, Ints, Singles
from tagsift.monitoring.history import chunks, moments
from tagsift.monitoring.segments import Segments
from tagsift.workers.tasks import map_tasks
from tagsift.workers.threads import map_threads

# Multiplications that are too few to be worth thinning for.
_CHEAP = 1e9
_SHIFTS = 8
# Each block of pairs returns a list for each of its signals, so a very wide plant gets larger blocks.
_SIGNALS_AT_ONCE, _MOST_PARTS = 512, 32


@dataclass(frozen=True)
class Neighbours:
    """For each signal its likest others, likest first, and their rough best-lag |r|."""

    signals: Ints
    likeness: Singles


def screen(segments: Segments, most: int, n_jobs: int | None = None, among: Ints | None = None) -> Neighbours:
    """The `most` likest others of each signal `among` those given, as positions in that list."""
    values, informative = segments.values, segments.informative
    if among is not None:
        values, informative = values[among], informative[among]
    count, step = len(values), 1
    work = count * values.size * (2 * segments.max_lag + 1)
    while work / step**2 > _CHEAP and step * _SHIFTS < segments.max_lag:
        step *= 2
    some = chunks(count, 64)
    thinned = np.vstack(map_threads(lambda part: _thin(values[part], informative[part], step), some, n_jobs))
    most, shifts = min(most, count - 1), min(-(-segments.max_lag // step), thinned.shape[1] - 1)
    parts = chunks(count, max(_SIGNALS_AT_ONCE, -(-count // _MOST_PARTS)))
    blocks = list(combinations_with_replacement(parts, 2))
    found = map_tasks(partial(_screen_block, thinned, shifts, most), blocks, n_jobs, "Screening pairs")
    by_part: defaultdict[int, list[Neighbours]] = defaultdict(list)
    for block, sides in zip(blocks, found, strict=True):
        for part, side in zip(block, sides, strict=False):
            by_part[part.start].append(side)
    merged = [
        _likest(np.hstack([s.signals for s in sides]), np.hstack([s.likeness for s in sides]), most)
        for sides in by_part.values()
    ]
    return Neighbours(
        np.vstack([part.signals for part in merged]), np.vstack([part.likeness for part in merged])
    )


def _screen_block(thinned: Singles, shifts: int, most: int, block: tuple[slice, slice]) -> list[Neighbours]:
    """The likest in the second part for each signal of the first and, if they differ, the other way round."""
    left, right, alone = thinned[block[0]], thinned[block[1]], block[0] == block[1]
    best = abs(left @ right.T)
    for shift in range(1, shifts + 1):
        early, late = slice(None, -shift), slice(shift, None)
        for ours, theirs in ((early, late), (late, early))[alone:]:
            product = left[:, ours] @ right[:, theirs].T
            np.maximum(best, np.abs(product, out=product), out=best)
    if alone:
        best = np.maximum(best, best.T)
        np.fill_diagonal(best, -1)
    sides = ((best, block[1]), (best.T, block[0]))[alone:]
    return [_likest(np.arange(others.start, others.stop)[None], side, most) for side, others in sides]


def _likest(signals: Ints, likeness: Singles, most: int) -> Neighbours:
    top = np.argpartition(-likeness, min(most, likeness.shape[1] - 1), axis=1)[:, :most]
    order = np.argsort(-np.take_along_axis(likeness, top, axis=1), axis=1, kind="stable")
    top = np.take_along_axis(top, order, axis=1)
    return Neighbours(np.take_along_axis(signals, top, axis=1), np.take_along_axis(likeness, top, axis=1))


def _thin(values: Floats, informative: Flags, step: int) -> Singles:
    """Means of `step` rows, of unit length. Every segment that moves weighs the same, whatever its level."""
    count, segments, length = values.shape
    blocks = values[:, :, : length // step * step].reshape(count, segments, -1, step)
    present = ~np.isnan(blocks)
    with np.errstate(invalid="ignore"):
        means = np.where(present, blocks, 0) @ np.ones(step) / (present @ np.ones(step, np.float32))
        level, deviation = moments(means)
        weight = informative / np.where(deviation > 0, deviation, np.inf)
        scores = np.nan_to_num((means - level[..., None]) * weight[..., None]).reshape(count, -1)
    unit: Floats = scores / np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-30)
    return unit.astype(np.float32)
