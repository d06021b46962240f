"""Relief's neighbour search and weight update (Equation 1).

Range-scaled values are held twice. As 28-bit levels their distances are exact sums, whatever the order
of the columns. As bytes their distances cost a small fraction of that and give lower bounds, which rule
out nearly every row, so only the survivors are measured.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagsift.kernels.compiler import aligned, inner_kernel, kernel, vector_kernel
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

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Levels = NDArray[np.int32]

MOST_SIGNALS = 250_000  # `_distance` adds in 32 bits.
_BYTE = 2**20  # Levels to a byte step.
_ONE = 255 * _BYTE  # A signal's whole range.
_BATCH = 8
_TASK = 320  # Most anchors a task. Tasks, and so sums, do not depend on the number of threads.


class _Space(NamedTuple):
    levels: Levels  # Rows × signals; -1 is missing.
    category_gap: Levels  # `_ONE` for a categorical signal, else 0.
    plain: NDArray[np.bool_]  # Rows with neither missing cells nor categories.
    varying: int  # How many signals are not constant.
    tie: float  # Distances this close are equal, and the lower row wins.
    group: Ints
    row_at: Ints  # The row in each slot. Slots run class by class; -1 is padding.
    class_start: Ints
    tiles: NDArray[np.uint64]  # Tile × word of eight signals × slot of the tile.
    slack: Levels  # How much rounding and missing cells can add to a slot's byte distances.


def class_weights(
    values: Floats,
    low: Floats,
    high: Floats,
    categorical: NDArray[np.bool_],
    labels: Ints,
    group: Ints,
    anchors: Ints,
    prior: Floats,
    neighbours: int,
    n_jobs: int | None = None,
) -> Floats:
    """Equation 1's update summed over the anchors of each class: classes × signals.

    NaN and values outside `low` to `high` are missing. Categorical signals hold codes from 0. Rows of one
    group are not each other's neighbours.
    """
    sizes = np.bincount(labels, minlength=len(prior))
    class_start = np.concatenate([[0], np.cumsum(-(-sizes // LANES) * LANES)])
    slot_of = np.empty(len(labels), np.int64)
    padding = np.repeat(class_start[:-1] - (np.cumsum(sizes) - sizes), sizes)
    slot_of[np.argsort(labels, kind="stable")] = np.arange(len(labels)) + padding
    space = _make_space(values, low, high, categorical, group, slot_of, class_start)

    def update(rows: Ints) -> Floats:
        nearest = np.full((len(rows), len(prior), neighbours), -1)
        bounds = np.empty((ANCHORS, CHUNK), np.int32)
        words = np.empty((space.tiles.shape[1], ANCHORS), np.uint64)
        _find_neighbours(space, slot_of[rows], nearest, np.full(nearest.shape, np.inf), bounds, words)
        sums = np.zeros((len(prior), space.levels.shape[1]))
        scratch = np.empty((2, *sums.shape), np.float32)
        _add_updates(space, labels, rows, nearest, prior, sums, *scratch)
        return sums

    work = len(anchors) * len(labels) * (space.tiles.shape[1] + 4)
    stage = "Ranking signals" if work > 1e9 else ""
    # A multiple of four tasks, so that cores finish together.
    tasks = np.array_split(anchors, -(-len(anchors) // (4 * _TASK)) * 4) if work > 4e6 else [anchors]
    sums = map_threads(update, [rows for rows in tasks if len(rows)], n_jobs, stage)
    return np.asarray(sum(sums) / _ONE)[:, : len(low)]


def _make_space(
    values: Floats,
    low: Floats,
    high: Floats,
    categorical: NDArray[np.bool_],
    group: Ints,
    slot_of: Ints,
    class_start: Ints,
) -> _Space:
    varying = high > low
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        scale = np.where(varying, np.where(categorical, 1.0, _ONE / (high - low)), 0.0)
        # A large offset costs the input digits, and distances that were equal must stay so.
        rounding = 2 * np.spacing(np.maximum(abs(low), abs(high))) * scale
    tie = float(np.minimum(rounding + 2, 256)[varying].sum())
    width, coded = -(-len(low) // 8) * 8, np.flatnonzero(categorical & varying)
    category_gap = np.zeros(width, np.int32)
    category_gap[coded] = _ONE
    row_at = np.full(class_start[-1], -1)
    row_at[slot_of] = np.arange(len(values))
    space = _Space(
        levels=aligned((len(values), width), np.int32, np.empty),
        category_gap=category_gap,
        plain=np.empty(len(values), bool),
        varying=int(varying.sum()),
        tie=tie,
        group=group,
        row_at=row_at,
        class_start=class_start,
        tiles=aligned((len(row_at) // TILE, width // 8 + len(coded), TILE), np.uint64),
        slack=np.full(len(row_at), -FAR, np.int32),
    )
    words = np.zeros(space.tiles.shape[1], np.uint64)
    _fill(space, values, low, high, scale, coded, slot_of, words, words.view(np.uint8))
    return space


@vector_kernel
def _fill(
    space: _Space,
    values: Floats,
    low: Floats,
    high: Floats,
    scale: Floats,
    coded: Ints,
    slot_of: Ints,
    words: NDArray[np.uint64],
    codes: NDArray[np.uint8],
) -> None:
    levels, tiles = space.levels, space.tiles
    for row in range(len(values)):
        for signal in range(len(low)):
            value = values[row, signal]
            known = (low[signal] <= value) & (value <= high[signal])
            level = (value - low[signal]) * scale[signal] + 0.5 if known else -1.0
            levels[row, signal] = np.int32(level if scale[signal] > 0 else 0.0)
        for signal in range(len(low), levels.shape[1]):
            levels[row, signal] = 0
        error, lowest = np.int32(0), np.int32(-len(coded))
        for signal in range(levels.shape[1]):
            whole = levels[row, signal]
            code = np.int32(whole + _BYTE // 2) >> 20
            codes[signal] = 127 if whole < 0 else code
            # In sixteenths of a step, rounded up.
            error = np.int32(
                error + (2048 if whole < 0 else abs(np.int32(whole - code * _BYTE)) + 65535 >> 16)
            )
            lowest = min(lowest, whole)
        for place in range(len(coded)):
            # One byte of eight is set, so two categories are at most 254 steps apart.
            category = levels[row, coded[place]]
            codes[coded[place]] = 0
            words[len(words) - 1 - place] = 0 if category < 0 else 127 << 8 * (category % 8)
        slot = slot_of[row]
        space.plain[row], space.slack[slot] = lowest >= 0, error // 16 + 1
        for word in range(len(words)):
            tiles[slot // TILE, word, slot % TILE] = words[word]


@kernel
def _find_neighbours(
    space: _Space, slots: Ints, nearest: Ints, distances: Floats, bounds: Levels, words: NDArray[np.uint64]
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
    space: _Space,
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
        limit = min(ceiling, int(min((distances[last] + tie) / _BYTE + allowance, FAR - 1)))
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
            limit = int(min((distances[last] + tie) / _BYTE + allowance, limit))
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
def _distance(space: _Space, left: int, right: int) -> float:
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
    return float(total * (space.varying / shared) if shared else space.varying * _ONE)


@inner_kernel
def _difference(one: np.int32, other: np.int32, category_gap: np.int32) -> np.int32:
    gap = max(abs(np.int32(one - other)), category_gap)
    return gap if ((one | other) >= 0) & (one != other) else np.int32(0)


@vector_kernel
def _add_updates(
    space: _Space,
    labels: Ints,
    anchors: Ints,
    nearest: Ints,
    prior: Floats,
    sums: Floats,
    total: NDArray[np.float32],
    count: NDArray[np.float32],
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
