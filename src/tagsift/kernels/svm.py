"""The Gaussian-kernel SVM: sequential minimal optimisation with second-order pair selection.

The method is that of Fan, Chen and Lin (2005). Every pass over the rows is branch-free float32 vector
code. A coefficient is the row's sign times its alpha, and a residual is its sign less its decision value
without the intercept.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagsift.arrays import Flags, Floats, Singles
from tagsift.kernels.compiler import aligned, inner_kernel, vector_kernel
from tagsift.kernels.svm_vectors import TILE, kernel_tile

CACHE_BYTES = 200 * 2**20
_BLOCK = 4096  # A search key is a float's leading bits and the row's place in a block of this size.
_BARRED = np.float32(1e30)
_VISITS_A_CALL = 250_000_000  # To a row of up to 63 signals. Python sees Ctrl-C between calls.


class Machine(NamedTuple):
    """A fitted SVM. `coefficients` has one entry for each training row, zero off the support."""

    support_vectors: NDArray[np.floating]
    coefficients: Floats
    intercept: float
    gamma: float
    steps: int
    converged: bool


class _Cache(NamedTuple):
    rows: Singles
    slot_of: NDArray[np.int32]  # The last entry is the slot to refill next.
    owner: NDArray[np.int32]
    recent: NDArray[np.int32]


def fit(
    points: NDArray[np.floating],
    positive: Flags,
    costs: Floats,
    gamma: float,
    tolerance: float = 1e-3,
    cache_bytes: int = CACHE_BYTES,
) -> Machine:
    """Solve the dual problem in which each row's alpha is at most its cost."""
    count = len(points)
    table = _tiled(points, gamma)
    width = len(table) * TILE
    residuals, cannot_rise, cannot_fall = aligned((3, width), np.float32)
    residuals[:count] = np.where(positive, 1, -1)
    cannot_rise[residuals <= 0] = cannot_fall[residuals >= 0] = _BARRED
    upper = np.where(positive, costs, 0.0)
    # The allocator reuses blocks up to about this size. Fresh pages cost more than computing rows again.
    useful = max(512, 28 * 2**20 // (4 * width))
    slots = min(count, useful, max(2, cache_bytes // (4 * width)))
    rows = aligned((slots, width), np.float32, np.empty)
    cache = _Cache(
        rows, np.full(width + 1, -1, np.int32), np.full(slots, -1, np.int32), np.zeros(slots, np.int32)
    )

    coefficients, steps, intercept, converged = np.zeros(count), 0, 0.0, False
    while not converged and steps < max(10_000_000, 100 * count):
        taken, intercept, converged = _optimise(
            table,
            upper - costs,
            upper,
            coefficients,
            residuals,
            cannot_rise,
            cannot_fall,
            cache,
            tolerance,
            _passes_a_call(table),
        )
        steps += taken
    return Machine(
        points.take(np.flatnonzero(coefficients), axis=0), coefficients, intercept, gamma, steps, converged
    )


def decide(machine: Machine, points: NDArray[np.floating]) -> Floats:
    """Decision values; above 0 is the positive class."""
    table = _tiled(points, machine.gamma)
    support = _tiled(machine.support_vectors, machine.gamma)
    values = np.full(len(table) * TILE, machine.intercept)
    row = np.empty(TILE, np.float32)
    coefficients = machine.coefficients[machine.coefficients != 0]
    step = _passes_a_call(support) // TILE + 1
    for first in range(0, len(table), step):
        _add_decisions(table[first : first + step], support, coefficients, values[first * TILE :], row)
    return values[: len(points)]


def _passes_a_call(table: Singles) -> int:
    return _VISITS_A_CALL // max(len(table) * TILE, 1) // max(table.shape[1] // 32, 1) + 1


def _tiled(points: NDArray[np.floating], gamma: float) -> Singles:
    """Tiles × signals × rows of the tile, scaled so that the kernel is 2 to the minus squared distance."""
    count, signals = points.shape
    padded = np.zeros((-(-count // TILE) * TILE, signals), np.float32)
    padded[:count] = points
    table = aligned((len(padded) // TILE, signals, TILE), np.float32, np.empty)
    by_tile = padded.reshape(len(table), TILE, signals).transpose(0, 2, 1)
    np.multiply(by_tile, np.float32(math.sqrt(gamma * math.log2(math.e))), out=table)
    return table


@inner_kernel
def _slot(table: Singles, cache: _Cache, index: int, keep: int) -> int:
    """Where a row of the kernel matrix is cached. Rows asked for again get a second chance; `keep` stays."""
    slot = cache.slot_of[index]
    if slot >= 0:
        cache.recent[slot] = 1
        return int(slot)
    slot = (cache.slot_of[-1] + 1) % len(cache.owner)
    while cache.recent[slot] or cache.owner[slot] == keep:
        cache.recent[slot] = 0
        slot = (slot + 1) % len(cache.owner)
    if cache.owner[slot] >= 0:
        cache.slot_of[cache.owner[slot]] = -1
    cache.slot_of[index] = cache.slot_of[-1] = slot
    cache.owner[slot] = index
    for tile in range(len(table)):
        kernel_tile(table, tile, table, index, cache.rows[slot], tile * TILE)
    return int(slot)


@inner_kernel
def _key(value: np.float32, place: int) -> np.int32:
    """An integer that orders positive values and remembers the place: `max` of it is a vector argmax."""
    return np.int32(np.float32(value).view(np.int32) & -_BLOCK | np.int32(place))


@inner_kernel
def _step_and_pick(
    residuals: Singles,
    cannot_rise: Singles,
    first: Singles,
    second: Singles,
    step: np.float32,
    floor: np.float32,
) -> int:
    """Update the residuals, and find the row with the highest of those that can rise.

    Measured from a `floor` near the top, a key's few bits are enough to tell the best rows apart.
    """
    best, best_start = np.int32(-(2**31)), 0
    for start in range(0, len(residuals), _BLOCK):
        left, barred = residuals[start : start + _BLOCK], cannot_rise[start:]
        one, other, top = first[start:], second[start:], np.int32(-(2**31))
        for t in range(len(left)):
            left[t] -= step * (one[t] - other[t])
            top = max(top, _key(max(left[t] - floor, np.float32(1e-30)) - barred[t], t))
        if top > best:
            best, best_start = top, start
    return int(best_start + (best & _BLOCK - 1))


@inner_kernel
def _pick_partner(
    residuals: Singles, cannot_fall: Singles, row: Singles, top: np.float32
) -> tuple[int, float]:
    """The row whose pairing gains most, and the largest violation of optimality."""
    best, best_start, widest = np.int32(-1), 0, np.int32(0)
    for start in range(0, len(residuals), _BLOCK):
        left, barred, near, most = (
            residuals[start : start + _BLOCK],
            cannot_fall[start:],
            row[start:],
            np.int32(-1),
        )
        for t in range(len(left)):
            gap = top - left[t] - barred[t]
            gap = gap if gap > 0 else np.float32(0)
            most = max(most, _key(gap * gap / (np.float32(1.000001) - near[t]), t))
            widest = max(widest, np.float32(gap).view(np.int32))
        if most > best:
            best, best_start = most, start
    return int(best_start + (best & _BLOCK - 1)), float(np.int32(widest).view(np.float32))


@vector_kernel
def _optimise(
    table: Singles,
    lower: Floats,
    upper: Floats,
    coefficients: Floats,
    residuals: Singles,
    cannot_rise: Singles,
    cannot_fall: Singles,
    cache: _Cache,
    tolerance: float,
    most_steps: int,
) -> tuple[int, float, bool]:
    """Take steps until optimal or out of steps: how many, the intercept, and whether it is optimal."""
    floor = _BARRED
    for t in range(len(coefficients)):
        floor = min(floor, residuals[t])
    first = second = cannot_rise
    step, steps = 0.0, 0
    while True:
        i = _step_and_pick(residuals, cannot_rise, first, second, np.float32(step), floor)
        first = cache.rows[_slot(table, cache, i, i)]
        j, violation = _pick_partner(residuals, cannot_fall, first, residuals[i])
        if violation < tolerance or steps == most_steps:
            break
        second = cache.rows[_slot(table, cache, j, i)]
        curvature = max(2.0 - 2.0 * first[j], 1e-12)
        room_up, room_down = upper[i] - coefficients[i], coefficients[j] - lower[j]
        step = min((residuals[i] - residuals[j]) / curvature, min(room_up, room_down))
        # A row left a rounding error short of its bound would pass for free, and set the intercept.
        full, empty = step >= room_up * (1 - 1e-9), step >= room_down * (1 - 1e-9)
        coefficients[i] = upper[i] if full else coefficients[i] + step
        coefficients[j] = lower[j] if empty else coefficients[j] - step
        cannot_rise[i], cannot_fall[i] = _BARRED if full else 0, 0
        cannot_rise[j], cannot_fall[j] = 0, _BARRED if empty else 0
        floor = np.float32(residuals[j] + step * curvature / 2 - tolerance)  # Row j can now rise.
        steps += 1
    total, free, ceiling = 0.0, 0, _BARRED
    for t in range(len(coefficients)):
        ceiling = min(ceiling, residuals[t] + cannot_fall[t])
        if lower[t] < coefficients[t] < upper[t]:
            total, free = total + residuals[t], free + 1
    # With every row at a bound, any intercept between the two sides is optimal.
    return steps, total / free if free else (residuals[i] + ceiling) / 2, violation < tolerance


@vector_kernel
def _add_decisions(
    table: Singles, support: Singles, coefficients: Floats, values: Floats, row: Singles
) -> None:
    for tile in range(len(table)):
        part = values[tile * TILE :]
        for vector in range(len(coefficients)):
            kernel_tile(table, tile, support, vector, row, 0)
            coefficient = coefficients[vector]
            for t in range(TILE):
                part[t] += coefficient * row[t]
