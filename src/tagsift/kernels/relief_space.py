"""A table as Relief searches it.

Range-scaled values are held twice. As 28-bit levels their distances are exact sums, whatever the order
of the columns. As bytes their distances cost a small fraction of that and give lower bounds.

`relief.py` compiles in these constants and the layout of `Space`. After changing them, touch that file.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagsift.arrays import Flags, Floats, Ints
from tagsift.kernels.compiler import aligned, vector_kernel
from tagsift.kernels.relief_vectors import FAR, LANES, TILE

Levels = NDArray[np.int32]

BYTE = 2**20  # Levels to a byte step.
ONE = 255 * BYTE  # A signal's whole range.


class Space(NamedTuple):
    levels: Levels  # Rows × signals; -1 is missing.
    category_gap: Levels  # `ONE` for a categorical signal, else 0.
    plain: Flags  # Rows with neither missing cells nor categories.
    varying: int  # How many signals are not constant.
    tie: float  # Distances this close are equal, and the lower row wins.
    group: Ints  # Rows of one group are not each other's neighbours.
    slot_of: Ints
    row_at: Ints  # The row in each slot. Slots run class by class; -1 is padding.
    class_start: Ints
    tiles: NDArray[np.uint64]  # Tile × word of eight signals × slot of the tile.
    slack: Levels  # How much rounding and missing cells can add to a slot's byte distances.


def make_space(
    values: Floats,
    low: Floats,
    high: Floats,
    categorical: Flags,
    labels: Ints,
    group: Ints,
) -> Space:
    """NaN and values outside `low` to `high` are missing. Categorical signals hold codes from 0."""
    sizes = np.bincount(labels)
    class_start = np.concatenate([[0], np.cumsum(-(-sizes // LANES) * LANES)])
    slot_of = np.empty(len(labels), np.int64)
    padding = np.repeat(class_start[:-1] - (np.cumsum(sizes) - sizes), sizes)
    slot_of[np.argsort(labels, kind="stable")] = np.arange(len(labels)) + padding
    varying = high > low
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        scale = np.where(varying, np.where(categorical, 1.0, ONE / (high - low)), 0.0)
        # A large offset costs the input digits, and distances that were equal must stay so.
        rounding = 2 * np.spacing(np.maximum(abs(low), abs(high))) * scale
    tie = float(np.minimum(rounding + 2, 256)[varying].sum())
    width, coded = -(-len(low) // 8) * 8, np.flatnonzero(categorical & varying)
    category_gap = np.zeros(width, np.int32)
    category_gap[coded] = ONE
    row_at = np.full(class_start[-1], -1)
    row_at[slot_of] = np.arange(len(values))
    space = Space(
        levels=aligned((len(values), width), np.int32, np.empty),
        category_gap=category_gap,
        plain=np.empty(len(values), bool),
        varying=int(varying.sum()),
        tie=tie,
        group=group,
        slot_of=slot_of,
        row_at=row_at,
        class_start=class_start,
        tiles=aligned((len(row_at) // TILE, width // 8 + len(coded), TILE), np.uint64),
        slack=np.full(len(row_at), -FAR, np.int32),
    )
    words = np.zeros(space.tiles.shape[1], np.uint64)
    _fill(space, values, low, high, scale, coded, words, words.view(np.uint8))
    return space


@vector_kernel
def _fill(
    space: Space,
    values: Floats,
    low: Floats,
    high: Floats,
    scale: Floats,
    coded: Ints,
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
            code = np.int32(whole + BYTE // 2) >> 20
            codes[signal] = 127 if whole < 0 else code
            # In sixteenths of a step, rounded up.
            error = np.int32(
                error + (2048 if whole < 0 else abs(np.int32(whole - code * BYTE)) + 65535 >> 16)
            )
            lowest = min(lowest, whole)
        for place in range(len(coded)):
            # One byte of eight is set, so two categories are at most 254 steps apart.
            category = levels[row, coded[place]]
            codes[coded[place]] = 0
            words[len(words) - 1 - place] = 0 if category < 0 else 127 << 8 * (category % 8)
        slot = space.slot_of[row]
        space.plain[row], space.slack[slot] = lowest >= 0, error // 16 + 1
        for word in range(len(words)):
            tiles[slot // TILE, word, slot % TILE] = words[word]
