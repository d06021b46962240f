"""Relief's neighbour search and weight update (Equation 1).

Byte distances rule out nearly every row, so only the survivors are measured.
"""

import numpy as np
from numpy.typing import NDArray

from tagsift.arrays import Floats, Ints, Singles
from tagsift.kernels.compiler import inner_kernel, kernel, vector_kernel
from tagsift.kernels.relief_space import BYTE, ONE, Levels, Space
from tagsift.kernels.relief_vectors import (
    ANCHORS,
    CHUNK,
    FAR,
    LANES,
    TILE,
    at_most,
    bound_tile,
    lane_minima,
    lowest_bit,
)
from tagsift.workers.threads import map_threads

MOST_SIGNALS = 250_000  # `_distance` adds in 32 bits.
_BATCH = 8
_MOST_ANCHORS, _FEWEST_ANCHORS = 320, 16  # In a task. With fewer, reading the rows outweighs comparing them.
# Work is counted in comparisons of eight signals, of which a core makes about 1e10 a second.
_WORTH_THREADS, _WORTH_PROGRESS, _LONGEST_TASK = 4e6, 1e9, 6e9


def class_weights(
    space: Space, labels: Ints, anchors: Ints, prior: Floats, neighbours: int, n_jobs: int | None = None
) -> Floats:
    """Equation 1's update summed over the anchors of each class: classes × the space's padded signals."""

    def update(rows: Ints) -> Floats:
        nearest = np.full((len(rows), len(prior), neighbours), -1)
        bounds = np.empty((ANCHORS, CHUNK), np.int32)
        words = np.empty((space.tiles.shape[1], ANCHORS), np.uint64)
        _find_neighbours(space, space.slot_of[rows], nearest, np.full(nearest.shape, np.inf), bounds, words)
        sums = np.zeros((len(prior), space.levels.shape[1]))
        scratch = np.empty((2, *sums.shape), np.float32)
        _add_updates(space, labels, rows, nearest, prior, sums, *scratch)
        return sums

    each = len(labels) * (space.tiles.shape[1] + 4)
    stage = "Ranking signals" if len(anchors) * each > _WORTH_PROGRESS else ""
    return np.asarray(sum(map_threads(update, _tasks(anchors, each), n_jobs, stage)) / ONE)


def _tasks(anchors: Ints, work_an_anchor: int) -> list[Ints]:
    """Short enough for Ctrl-C. Tasks, and so sums, do not depend on the number of threads."""
    if len(anchors) * work_an_anchor <= _WORTH_THREADS:
        return [anchors]
    size = min(max(int(_LONGEST_TASK / work_an_anchor), _FEWEST_ANCHORS), _MOST_ANCHORS)
    # A multiple of four, so that cores finish together.
    return [rows for rows in np.array_split(anchors, -(-len(anchors) // (4 * size)) * 4) if len(rows)]


@kernel
def _find_neighbours(
    space: Space, slots: Ints, nearest: Ints, distances: Floats, bounds: Levels, words: NDArray[np.uint64]
) -> None:
    """Fill anchors × classes × neighbours with the nearest rows, nearest first."""
    tiles, slack = space.tiles, space.slack
    rows, gaps = np.empty(_BATCH + LANES, np.int64), np.empty(_BATCH + LANES)
    for label in range(nearest.shape[1]):
        begin, end = space.class_start[label], space.class_start[label + 1]
        chunks = (end - begin + CHUNK - 1) // CHUNK
        for turn in range(chunks):
            # In a time series the nearest rows are in the anchors' own chunk, and rule out the others.
            start = begin + (turn + (slots[0] - begin) // CHUNK) % chunks * CHUNK
            count = min(CHUNK, end - start)
            for first in range(0, len(slots), ANCHORS):
                for anchor in range(ANCHORS):
                    slot = slots[min(first + anchor, len(slots) - 1)]
                    for word in range(len(words)):
                        words[word, anchor] = tiles[slot // TILE, word, slot % TILE]
                _bound_chunk(tiles, slack, start, count, words, bounds)
                for anchor in range(first, min(first + ANCHORS, len(slots))):
                    found = nearest[anchor, label], distances[anchor, label]
                    _search(space, slots[anchor], start, bounds[anchor - first, :count], *found, rows, gaps)


@inner_kernel
def _bound_chunk(
    tiles: NDArray[np.uint64],
    slack: Levels,
    start: int,
    count: int,
    words: NDArray[np.uint64],
    bounds: Levels,
) -> None:
    for place in range(0, count, TILE):
        bound_tile(tiles, slack, start + place, words, bounds, place)


@inner_kernel
def _search(
    space: Space,
    slot: int,
    start: int,
    bounds: Levels,
    nearest: Ints,
    distances: Floats,
    rows: Ints,
    gaps: Floats,
) -> None:
    """Measure the rows that their bounds cannot rule out, the likeliest first, and keep the nearest."""
    group, tie, row_at = space.group, space.tie, space.row_at
    anchor, last, allowance = row_at[slot], len(nearest) - 1, space.slack[slot] + 1
    least, likeliest = lane_minima(bounds, last + 1)
    done = least - 1
    for ceiling in (likeliest, FAR):
        limit = min(ceiling, int(min((distances[last] + tie) / BYTE + allowance, FAR - 1)))
        block = 0 if limit > done else len(bounds)
        while block < len(bounds):
            # Rows are measured in batches, so that their reads from memory overlap.
            count = 0
            while block < len(bounds) and count < _BATCH:
                passed = at_most(bounds, block, limit)
                passed &= ~at_most(bounds, block, done) if passed else 0
                while passed:
                    row = rows[count] = row_at[np.uint64(start + block + lowest_bit(passed))]
                    count += group[np.uint64(row)] != group[anchor]
                    passed &= passed - 1
                block += LANES
            for place in range(count):
                gaps[place] = _distance(space, anchor, rows[place])
            for place in range(count):
                _keep_if_near(rows[place], gaps[place], nearest, distances, tie)
            limit = int(min((distances[last] + tie) / BYTE + allowance, limit))
            if count and distances[last] <= tie and rows[count - 1] >= nearest[last]:
                break  # Copies of the anchor fill the list, and later rows lose the tie.
        done = ceiling


@inner_kernel
def _keep_if_near(row: int, distance: float, nearest: Ints, distances: Floats, tie: float) -> None:
    rank = size = len(nearest)
    while rank and (
        distance < distances[rank - 1] - tie
        or (distance <= distances[rank - 1] + tie and row < nearest[rank - 1])
    ):
        rank -= 1
        if rank + 1 < size:
            nearest[rank + 1], distances[rank + 1] = nearest[rank], distances[rank]
    if rank < size:
        nearest[rank], distances[rank] = row, distance


@inner_kernel
def _distance(space: Space, left: int, right: int) -> float:
    """Manhattan distance over the signals that both rows have, scaled up to all signals."""
    levels, category_gap = space.levels, space.category_gap
    # A sum that wraps round and a coarse one give the exact total with no 64-bit vector lanes.
    wrapped, coarse, lacking = np.uint32(0), np.uint32(0), np.int32(0)
    if space.plain[left] and space.plain[right]:
        for signal in range(levels.shape[1]):
            gap = abs(np.int32(levels[left, signal] - levels[right, signal]))
            wrapped, coarse = np.uint32(wrapped + gap), np.uint32(coarse + (gap >> 14))
    else:
        for signal in range(levels.shape[1]):
            one, other = levels[left, signal], levels[right, signal]
            gap = _difference(one, other, category_gap[signal])
            wrapped, coarse = np.uint32(wrapped + gap), np.uint32(coarse + (gap >> 14))
            lacking = np.int32(lacking + ((one | other) < 0))
    total = (np.int64(coarse) << 14) + np.uint32(wrapped - (coarse << 14))
    shared = space.varying - lacking
    return float(total * (space.varying / shared) if shared else space.varying * ONE)


@inner_kernel
def _difference(one: np.int32, other: np.int32, category_gap: np.int32) -> np.int32:
    gap = max(abs(np.int32(one - other)), category_gap)
    return gap if ((one | other) >= 0) & (one != other) else np.int32(0)


@vector_kernel
def _add_updates(
    space: Space,
    labels: Ints,
    anchors: Ints,
    nearest: Ints,
    prior: Floats,
    sums: Floats,
    total: Singles,
    count: Singles,
) -> None:
    levels, category_gap, width = space.levels, space.category_gap, len(space.category_gap)
    for place in range(len(anchors)):
        anchor = anchors[place]
        own = labels[anchor]
        for label in range(len(prior)):
            whole = np.float32(label == own and nearest[place, own, 0] < 0)  # No hits differ by 0.
            for signal in range(width):
                total[label, signal] = count[label, signal] = 0
            for rank in range(nearest.shape[2]):
                row = nearest[place, label, rank]
                if row >= 0 and space.plain[anchor] and space.plain[row]:
                    whole += np.float32(1)
                    for signal in range(width):
                        total[label, signal] += np.float32(
                            abs(np.int32(levels[anchor, signal] - levels[row, signal]))
                        )
                elif row >= 0:
                    for signal in range(width):
                        one, other = levels[anchor, signal], levels[row, signal]
                        total[label, signal] += np.float32(_difference(one, other, category_gap[signal]))
                        count[label, signal] += np.float32(1) if (one | other) >= 0 else np.float32(0)
            for signal in range(width):
                total[label, signal] /= count[label, signal] + whole
        for label in range(len(prior)):
            share = prior[label] / (1 - prior[own])
            for signal in range(width if label != own else 0):
                # A signal that the anchor, its hits or its misses lack gives NaN, and no update.
                update = total[label, signal] - total[own, signal]
                sums[own, signal] += share * update if update == update else 0.0
