"""Cases from a time series: one window for each failure, and windows of undisturbed running."""

from typing import NamedTuple

import numpy as np

from tagsift import progress
from tagsift.arrays import Flags, Floats, Ints
from tagsift.criticality.candidates import Candidates
from tagsift.criticality.cases import Cases, Feature, Order, most_cases, thinned
from tagsift.kernels.screening import span_means

Span = tuple[Ints, Ints]  # For each window, its first row and the one after its last.

_FEWEST_NORMAL = 100  # A test at 5% needs enough places to shift the failures to.


class Series(NamedTuple):
    """Signals on a clock, in any whole unit. `step` is the usual time between rows."""

    clock: Ints
    step: int
    signals: Candidates

    @property
    def most_windows(self) -> int:
        return most_cases(len(self.signals.names))[1]


class Windows(NamedTuple):
    """Windows of `length`, each given by the time of its last row, in time order."""

    last: Ints
    length: int
    event: Ints
    weight: Floats
    holes: tuple[Ints, Ints] | None = None


def rows_within(series: Series, last: Ints, near: float, far: float) -> Span:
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
    chosen = thinned(rows, min(series.most_windows, max(_FEWEST_NORMAL, len(rows) * series.step // length)))
    share = len(rows) / max(1, len(chosen)) * min(1, series.step / length)
    last = np.concatenate([failures, series.clock[chosen]])
    event = np.concatenate([events, np.full(len(chosen), -1)])
    order = np.argsort(last, kind="stable")
    last, event = last[order], event[order]
    holes = np.searchsorted(last, last - int(hole[0])), np.searchsorted(last, last + int(hole[1]), "right")
    return Windows(last, length, event, np.where(event < 0, share, 1.0), holes)


def summarise(series: Series, windows: Windows, hidden: Flags | None = None, lasting: bool = False) -> Cases:
    """Each signal's level, change and variability in each window. `hidden` rows are not looked at."""
    count = max(min(series.signals.table.store.bands, len(windows.last)), 1)
    bands, stage = np.array_split(windows.last, count), "Cutting windows"
    parts = [
        _describe(series, last, windows.length, hidden, lasting, stage * (count == 1))
        for last in (progress.track(stage, bands, count) if count > 1 else bands)
    ]
    values = np.array([np.concatenate([part[feature] for part in parts]) for feature in parts[0]])
    order: Order = "lasting" if lasting else "timed"
    return Cases(values, list(parts[0]), windows.event, windows.weight, windows.last, order, windows.holes)


def _describe(
    series: Series, last: Ints, length: int, hidden: Flags | None, lasting: bool, stage: str
) -> dict[Feature, Floats]:
    step = series.step
    half, quarter = max(step, length / 2), max(step, length / 4)
    start = max(step, length - quarter)
    whole, opening = rows_within(series, last, 0, length), rows_within(series, last, start, start + half)
    # Windows cover a small part of a long history. A jump also needs the row before.
    rows = _covered(np.maximum(opening[0] - 1, 0), whole[1], len(series.clock))
    extent = slice(int(rows[0]), int(rows[-1]) + 1) if len(rows) else slice(0, 0)

    def among_rows(span: Span) -> Span:
        return rows.searchsorted(span[0]), rows.searchsorted(span[1])

    spans = _Spans(
        rows - extent.start,
        among_rows(rows_within(series, last, 0, half)),
        None if lasting else (among_rows(opening), among_rows(rows_within(series, last, 0, quarter))),
        among_rows(whole) if length >= 4 * step else None,
        np.diff(series.clock, prepend=series.clock[0])[rows] > max(2 * step, quarter),
        np.zeros(len(rows), bool) if hidden is None else hidden[rows],
    )
    by_feature = series.signals.each(spans.describe, series.signals.features, stage, extent)
    return {feature: means for found in by_feature for feature, means in found.items()}


def _covered(first: Ints, stop: Ints, count: int) -> Ints:
    return np.flatnonzero(
        np.cumsum(np.bincount(first, minlength=count + 1) - np.bincount(stop, minlength=count + 1))
    )


class _Spans(NamedTuple):
    """Among `rows`, those of each window that give its level, the ends of its change, and its variability."""

    rows: Ints
    level: Span
    change: tuple[Span, Span] | None
    variability: Span | None
    after_gap: Flags
    hidden: Flags

    def describe(self, feature: Feature, readings: Floats) -> dict[Feature, Floats]:
        readings = readings[self.rows]
        readings[self.hidden] = np.nan
        found = {feature: _means(readings, self.level)}
        if feature != Feature(feature.signal):  # A state or a departure has only a level.
            return found
        if self.change:
            early, late = (_means(readings, span) for span in self.change)
            found[feature._replace(aspect="change")] = late - early
        if self.variability:
            jumps = abs(np.diff(readings, prepend=np.nan))
            jumps[self.after_gap] = np.nan
            found[feature._replace(aspect="variability")] = _means(jumps, self.variability)
        return found


def _means(readings: Floats, span: Span) -> Floats:
    means = np.empty(len(span[0]))
    span_means(readings, *span, means)
    return means
