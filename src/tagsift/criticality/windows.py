"""Cases from a time series: one window for each failure, and windows of undisturbed running."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagsift.criticality.cases import MOST_NORMAL, Cases, Feature, thinned
from tagsift.kernels.screening import span_means
from tagsift.workers.threads import map_threads

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

_FEWEST_NORMAL = 100  # A test at 5% needs enough places to shift the failures to.


class Series(NamedTuple):
    """Signals on a clock, in any whole unit.

    Attributes:
        step: The usual time between rows.
        read: Gives one feature's readings, so that only a few columns are copied at a time.
    """

    clock: Ints
    step: int
    features: Sequence[Feature]
    read: Callable[[Feature], Floats]


class Windows(NamedTuple):
    """Windows of `length`, each given by the time of its last row, in time order."""

    last: Ints
    length: int
    event: Ints
    weight: Floats
    holes: tuple[Ints, Ints] | None = None


def rows_within(series: Series, last: Ints, near: float, far: float) -> tuple[Ints, Ints]:
    """The rows that are at least `near` and less than `far` before each time in `last`."""
    first, stop = (np.searchsorted(series.clock, last - int(back), "right") for back in (far, near))
    return first, stop


def filled(series: Series, last: Ints, length: int) -> Flags:
    """Whether a window has half of its rows, and some towards its end."""
    first, stop = rows_within(series, last, 0, length)
    recent, _ = rows_within(series, last, 0, max(series.step, length / 2))
    return np.asarray(((stop - first) * series.step * 2 >= length) & (stop > recent))


def place_windows(
    series: Series, failures: Ints, events: Ints, length: int, normal: Flags, hole: tuple[float, float]
) -> Windows:
    """Windows that end at the times `failures`, and others that end on the `normal` rows.

    `hole` is how long before and after a failure's window no other usually ends.
    """
    rows = np.flatnonzero(normal & filled(series, series.clock, length))
    # Overlapping windows would make the normal cases seem more, and less varied, than they are.
    chosen = thinned(rows, min(MOST_NORMAL, max(_FEWEST_NORMAL, len(rows) * series.step // length)))
    share = len(rows) / max(1, len(chosen)) * min(1, series.step / length)
    last = np.concatenate([failures, series.clock[chosen]])
    event = np.concatenate([events, np.full(len(chosen), -1)])
    order = np.argsort(last, kind="stable")
    last, event = last[order], event[order]
    holes = np.searchsorted(last, last - int(hole[0])), np.searchsorted(last, last + int(hole[1]), "right")
    return Windows(last, length, event, np.where(event < 0, share, 1.0), holes)


def summarise(series: Series, windows: Windows, hidden: Flags | None = None, lasting: bool = False) -> Cases:
    """Each signal's level, change and variability in each window. `hidden` rows are not looked at."""
    last, length, step = windows.last, windows.length, series.step
    half, quarter = max(step, length / 2), max(step, length / 4)
    start = max(step, length - quarter)
    late, latest = rows_within(series, last, 0, half), rows_within(series, last, 0, quarter)
    whole, opening = rows_within(series, last, 0, length), rows_within(series, last, start, start + half)
    after_gap = np.diff(series.clock, prepend=series.clock[0]) > max(2 * step, quarter)

    def means(readings: Floats, span: tuple[Ints, Ints]) -> Floats:
        result = np.empty(len(last))
        span_means(readings, *span, result)
        return result

    def describe(feature: Feature) -> list[tuple[Feature, Floats]]:
        readings = series.read(feature)
        readings = readings if hidden is None else np.where(hidden, np.nan, readings)
        found = [(feature, means(readings, late))]
        if feature.aspect == "level" and feature.state is None and not lasting:
            found.append(
                (feature._replace(aspect="change"), means(readings, latest) - means(readings, opening))
            )
        if feature.aspect == "level" and feature.state is None and length >= 4 * step:
            jumps = abs(np.diff(readings, prepend=np.nan))
            jumps[after_gap] = np.nan
            found.append((feature._replace(aspect="variability"), means(jumps, whole)))
        return found

    described = [
        each for found in map_threads(describe, series.features, stage="Cutting windows") for each in found
    ]
    features, values = [feature for feature, _ in described], np.array([column for _, column in described])
    return Cases(
        values,
        features,
        windows.event,
        windows.weight,
        last,
        "lasting" if lasting else "timed",
        windows.holes,
    )
