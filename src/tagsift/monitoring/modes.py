"""Find operating modes, standstills and settling times in normal history."""

from dataclasses import replace

import numpy as np

from tagsift.arrays import Flags, Floats, Ints
from tagsift.kernels.charts import LONG
from tagsift.monitoring.history import chunks, live_rows, quantiles
from tagsift.monitoring.regimes import (
    APART,
    BETWEEN,
    COMPARISONS,
    Condition,
    Course,
    Regimes,
    follow,
    repeated_rows,
    run_lengths,
    separation,
)

MOST_MODES = 6
# Modes are far apart on this share of the signals, and last. A pump that cycles is no mode: fits cover it.
_MARKED_SHARE, _FEWEST_MARKERS, _SHORTEST_STAY = 0.2, 3, 20
_FEWEST_WATCHED_ROWS = 300
# A mode is idle, and not judged, if most signals move less than this share of what they do in another.
_IDLE = 0.2
_SAMPLED_ROWS, _SAMPLED_SIGNALS = 4096, 256


def learn_regimes(history: Floats, running: Condition | None, settle: int | None) -> tuple[Regimes, Ints]:
    """The regimes, and for each row of the history its mode, or less than 0 for none."""
    few = history[:: -(-len(history) // _SAMPLED_SIGNALS)]
    usable = live_rows(few)
    still = run_lengths(repeated_rows(few, np.full(len(few), np.nan)))
    standstill = _standstill(still)
    if standstill:
        usable &= still < standstill
    members = _split(few, np.flatnonzero(usable if usable.any() else ~usable))
    runs = COMPARISONS[running.comparison](history[running.signal], running.value) if running else usable
    # A stop is sought as a mode even where a condition marks it, because that also tells its ramps.
    described = np.array(
        [_describe(history, rows[runs[rows]] if runs[rows].any() else rows) for rows in members]
    )
    sizes = np.array([runs[rows].sum() for rows in members])
    lasting = sizes >= min(max(_FEWEST_WATCHED_ROWS, sizes.sum() / 20), sizes.max())
    widest = np.fmax.reduce(described[lasting, 1], axis=0)
    liveliness = (described[:, 1] > _IDLE * widest).sum(axis=1) / max((widest > 0).sum(), 1)
    worth = lasting & (liveliness >= min(0.5, liveliness[lasting].max()))
    watched, order = int(worth.sum()), np.lexsort((-sizes, ~worth))
    centre, spread = described[order].transpose(1, 0, 2).copy()
    if running and runs.any() and running.comparison[0] in "<>":
        running = _with_usual(running, history[running.signal, runs], spread[0, running.signal])
    regimes = Regimes(centre, spread, watched, standstill=standstill, running=running)
    states = regimes.states(history)
    longest = int(run_lengths(states == BETWEEN).max())
    regimes = replace(regimes, transition=2 * max(longest, LONG), settle=0)
    if settle is None:
        settle = _settling_time(history, _modes(regimes, history), regimes, states)
    regimes = replace(regimes, settle=settle)
    return regimes, _modes(regimes, history)


def _with_usual(running: Condition, readings: Floats, spread: float) -> Condition:
    if running.comparison[0] == ">":
        return replace(running, usual=max(running.value, float(readings.min() - spread / 4)))
    return replace(running, usual=min(running.value, float(readings.max() + spread / 4)))


def _modes(regimes: Regimes, history: Floats) -> Ints:
    course, before, modes = Course(), np.full(len(history), np.nan), []
    for part in chunks(history.shape[1], max(2**21 // len(history), 1)):
        found, course = follow(regimes, course, history[:, part], before)
        modes.append(found)
        before = history[:, part.stop - 1]
    return np.concatenate(modes)


def _standstill(still: Ints) -> int:
    """Rows without any change that mean idle, if the history has such a stretch.

    Slow or change-only data repeat whole rows all the time, so the usual repeats set the bar.
    """
    lengths = still[np.diff(still, append=0) <= 0]
    bar = int(3 + 10 * np.quantile(lengths, 0.9))
    return bar if still.max() >= max(2 * bar, LONG) else 0


def _describe(history: Floats, rows: Ints) -> Floats:
    """Each signal's median and a deviation that ramps and spikes do not move."""
    low, middle, high = quantiles(history[:, rows[:: len(rows) // 1024 | 1]], [0.16, 0.5, 0.84])
    return np.array([middle, (high - low) / 2])


def _split(history: Floats, rows: Ints) -> list[Ints]:
    done, open_ = list[Ints](), [rows]
    while open_:
        rows = open_.pop(0)
        upper = _two_modes(history, rows) if len(done) + len(open_) + 1 < MOST_MODES else None
        if upper is None:
            done.append(rows)
        else:
            open_ += [rows[upper], rows[~upper]]
    return done


def _two_modes(history: Floats, rows: Ints) -> Flags | None:
    """Cut the rows along their main direction, if that leaves two lasting and well-separated parts."""
    if len(rows) < 4 * _SHORTEST_STAY:
        return None
    sample = history[:, rows[:: len(rows) // _SAMPLED_ROWS | 1]]
    centre = quantiles(sample, [0.5])[0]
    # Measured against row-to-row change, a jump between modes is large however many rows lie on each side.
    noise, reach = (
        quantiles(abs(np.diff(sample)), [0.9])[0],
        quantiles(abs(sample - centre[:, None]), [0.999])[0],
    )
    varying = reach > 0
    unit = np.fmax(noise, reach / 50)[varying, None]

    def scores(values: Floats) -> Floats:
        return np.asarray(np.nan_to_num(np.clip((values[varying] - centre[varying, None]) / unit, -50, 50)))

    if varying.sum() < _FEWEST_MARKERS:
        return None
    for direction in np.linalg.eigh(np.cov(scores(sample)))[1].T[:-3:-1]:
        along = np.concatenate(
            [direction @ scores(history[:, rows[part]]) for part in chunks(len(rows), 8192)]
        )
        upper = along > _best_cut(along)
        # Each stay on the smaller side has two ends.
        stays = max(np.count_nonzero(np.diff(upper)) / 2, 1)
        if min(upper.sum(), (~upper).sum()) / stays >= _SHORTEST_STAY:
            centres, spreads = np.array(
                [_describe(history, rows[side]) for side in (upper, ~upper)]
            ).transpose(1, 0, 2)
            if (separation(centres, spreads) > APART).sum() >= max(
                _FEWEST_MARKERS, _MARKED_SHARE * varying.sum()
            ):
                return np.asarray(upper)
    return None


def _best_cut(values: Floats) -> float:
    """Otsu's threshold: the cut with the most variance between its two sides."""
    ordered, below = np.sort(values), np.arange(1, len(values))
    sums = np.cumsum(ordered - ordered.mean())[:-1]
    return float(ordered[np.argmax(sums**2 / (below * (len(values) - below)))])


def _settling_time(history: Floats, modes: Ints, regimes: Regimes, states: Ints) -> int:
    """Half as long again as the slowest signal took to come within its usual range after any restart."""
    known = np.flatnonzero(states != BETWEEN)
    turns = np.flatnonzero(np.diff(modes[known])) + 1
    longest = 0
    for turn, end in zip(turns, [*turns[1:], len(known)], strict=False):
        mode, rows = modes[known[turn]], known[turn : turn + (end - turn) // 2][:4096]
        if mode >= 0 and len(rows):
            spread = np.where(regimes.spread[mode] > 0, regimes.spread[mode], np.inf)[:, None]
            far = abs(history[:, rows] - regimes.centre[mode, :, None]) > 3 * spread
            # A signal that is away throughout has found another level; it is not settling.
            longest = max(longest, int(far.argmin(axis=1).max()))
    return max(LONG, 3 * longest // 2)
