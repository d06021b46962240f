"""Which operating mode the plant is in at each row, or that it is not to be judged there."""

import operator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tagsift.arrays import Flags, Floats, Ints
from tagsift.kernels.charts import LONG
from tagsift.monitoring.history import quantiles

COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
# A row's state, where it is not the number of a mode.
OFF, BETWEEN, UNKNOWN = -1, -2, -3
# A signal marks two modes apart if its levels there are this many deviations apart.
APART = 8.0
_LEAVING = 3.5
_MOST_MARKERS = 31


@dataclass(frozen=True)
class Condition:
    """The plant runs while `signal` compares so with `value`.

    Beyond `usual`, which lies between the normal readings and `value`, it is on its way down or up.
    """

    signal: int
    comparison: str
    value: float
    usual: float | None = None


@dataclass(frozen=True)
class Regimes:
    """Attributes:
    centre, spread: Modes × signals, in the signals' units.
    watched: How many of the modes, from the first, have enough history to be monitored.
    transition: Rows between modes after which the plant is judged as in the mode that it left.
    settle: Rows that are not judged after a restart or a change of mode.
    standstill: Rows of no change at all after which the plant is idle; 0 if it was never seen idle.
    """

    centre: Floats
    spread: Floats
    watched: int = 1
    transition: int = 0
    settle: int = LONG
    standstill: int = 0
    running: Condition | None = None

    @cached_property
    def _borders(self) -> list[tuple[int, Ints, Floats]]:
        """For each mode and each other: the signals that mark them apart, and one deviation towards it."""
        borders = []
        for mode, other in np.argwhere(~np.eye(len(self.centre), dtype=bool)):
            apart = separation(self.centre[[mode, other]], self.spread[[mode, other]])
            markers = np.argsort(-apart, kind="stable")[: np.clip((apart > APART).sum(), 1, _MOST_MARKERS)]
            gap = self.centre[other, markers] - self.centre[mode, markers]
            # A marker that never wavers may still go a fiftieth of the way.
            borders.append(
                (mode, markers, np.copysign(np.maximum(self.spread[mode, markers], abs(gap) / 175), gap))
            )
        return borders

    @property
    def markers(self) -> set[int]:
        """The signals that `states` reads."""
        found = {signal for _, markers, _ in self._borders for signal in markers.tolist()}
        return found | {self.running.signal} if self.running else found

    def states(self, readings: Floats) -> Ints:
        """What each row of signals × rows says by itself."""
        inside, unknown = (
            np.ones((len(self.centre), readings.shape[1]), bool),
            np.zeros(readings.shape[1], bool),
        )
        for mode, markers, step in self._borders:
            with np.errstate(all="ignore"):
                towards = quantiles((readings[markers].T - self.centre[mode, markers]) / step, [0.5])[0]
            inside[mode] &= towards < _LEAVING
            unknown |= np.isnan(towards)
        states = np.where(inside.any(axis=0), inside.argmax(axis=0), np.where(unknown, UNKNOWN, BETWEEN))
        states[states >= self.watched] = OFF
        if self.running:
            values = readings[self.running.signal]
            holds = COMPARISONS[self.running.comparison]
            if self.running.usual is not None:
                states[~holds(values, self.running.usual) & (states != OFF)] = BETWEEN
            states[~holds(values, self.running.value)] = OFF
            states[np.isnan(values)] = UNKNOWN
        return states


def separation(centre: Floats, spread: Floats) -> Floats:
    """For each signal, the distance between two modes in the larger of their deviations."""
    gap = abs(centre[0] - centre[1])
    return np.asarray(np.nan_to_num(gap / np.maximum(spread.max(axis=0), gap / 1e3 + 1e-300)))


def repeated_rows(readings: Floats, before: Floats) -> Flags:
    """Rows in which nearly every signal repeats its last reading."""
    previous = np.column_stack([before, readings[:, :-1]])
    same = np.count_nonzero(readings == previous, axis=0)
    return np.asarray((same >= 2) & (same >= 0.95 * np.count_nonzero(~np.isnan(readings + previous), axis=0)))


def run_lengths(flags: Flags, carried: int = 0) -> Ints:
    """For each row, how many up to it have been flagged without a break."""
    rows = np.arange(len(flags))
    return np.asarray(rows - np.maximum.accumulate(np.where(flags, -1 - carried, rows)))


@dataclass(frozen=True)
class Course:
    """Where the plant stood at the last row.

    Attributes:
        mode: The mode that it is in or has left; OFF after a stop; UNKNOWN at first.
        waiting: Rows that it still has to settle.
        between, still: For how many rows it has been between modes, and unchanged.
    """

    mode: int = UNKNOWN
    waiting: int = 0
    between: int = 0
    still: int = 0


def follow(regimes: Regimes, course: Course, readings: Floats, before: Floats) -> tuple[Ints, Course]:
    """For each row the mode by which to judge it, OFF or BETWEEN. `before` is the row before the first."""
    if len(regimes.centre) == 1 and not regimes.running and not regimes.standstill:
        return np.zeros(readings.shape[1], np.int64), course
    states = regimes.states(readings)
    if regimes.standstill:
        still = run_lengths(repeated_rows(readings, before), course.still)
        states[still >= regimes.standstill], course = OFF, replace(course, still=int(still[-1]))
    mode, waiting, between = course.mode, course.waiting, course.between
    modes, starts = np.full(len(states), OFF), np.flatnonzero(np.diff(states, prepend=states[0] - 1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(states)], strict=True):
        state, skipped = int(states[start]), 0
        if state == BETWEEN:
            skipped, between = max(regimes.transition - between, 0), between + stop - start
            if mode < 0 and start + skipped < stop:  # Stuck on the way up.
                mode, waiting = 0, 0
        elif state == UNKNOWN:
            mode = 0 if mode == UNKNOWN else mode
        else:
            waiting = waiting if state == mode else regimes.settle * (mode != UNKNOWN or between > 0)
            mode, between = state, 0
        if mode >= 0:
            modes[start + waiting : stop] = BETWEEN
            modes[start + max(skipped, waiting) : stop] = mode
        waiting = max(waiting - (stop - start), 0)
    return modes, Course(mode, waiting, between, course.still)
