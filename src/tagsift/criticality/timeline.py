"""From stops of the plant to the windows that are compared: before them, during them, and undisturbed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagsift.arrays import Flags, Ints
from tagsift.criticality.cases import FEWEST_FAILURES, Cases, thinned
from tagsift.criticality.windows import Series, Windows, filled, place_windows, summarise
from tagsift.plant.failures import Stops
from tagsift.plant.tally import Tally


class Margins(NamedTuple):
    """How far to look before a stop, and how long the restart after it takes, on the series' clock."""

    horizon: int
    restart: int


def default_horizon(series: Series, stops: Stops) -> int:
    """Long enough for a trend to show, and short beside the running time between failures."""
    gaps = (stops.start[1:] - stops.end[:-1]) / series.step
    # Bursts of repeated stops pull the median down, and count as one failure anyway.
    running = max(np.median(gaps), gaps.mean() / 2) if len(gaps) else np.inf
    rows = min(np.clip(running / 10, 10, 60), running / 4)
    return series.step * max(size for size in (1, 2, 5, 10, 15, 20, 30, 60) if size <= max(rows, 1))


def runs_as_stops(series: Series, failed: Flags, normal: Flags) -> Stops:
    """A run of failed rows is one stop. Only a normal row ends it."""
    rows = np.flatnonzero(failed)
    begins = np.diff(np.cumsum(normal)[rows], prepend=-1) > 0
    start, end = series.clock[rows[begins]], series.clock[rows[np.roll(begins, -1)]]
    return Stops(start, end, np.full(len(start), np.nan), has_ends=True)


def logged_span(series: Series, stops: Stops, tally: Tally) -> Flags:
    """Rows far before the first entry or after the last are from when nobody kept the log."""
    reach = 7 * (stops.start[-1] - stops.start[0]) // max(1, len(stops.start) - 1)
    early, late = stops.start[0] - series.clock, series.clock - stops.end[-1]
    # Failures at the log's own rate leave so long a calm less than once in a thousand times.
    outside = ((early[0] > reach) & (early > reach // 7)) | ((late[-1] > reach) & (late > reach // 7))
    tally.drop(
        "rows_outside_log", int(outside.sum()), "row", "long before or after all logged stops: left out"
    )
    return np.asarray(~outside)


def other_downtime(series: Series, stops: Stops, others: Sequence[Stops], margins: Margins) -> list[Stops]:
    """The categories that are not studied but look like downtime, so must not pass for normal running.

    One that covers much of the time, or that usually comes just before the failures, is a status or a
    warning.
    """
    found, lost = [], np.zeros(len(stops.start), bool)
    for other in others:
        spoils = other.covers(stops.start - series.step, 0, margins.horizon + margins.restart)
        share = other.covers(thinned(series.clock, 10_000), 0, margins.horizon + margins.restart).mean()
        if other.has_ends and share < 0.5 and spoils.mean() < share + 0.25 and (lost | spoils).mean() < 0.5:
            found.append(other)
            lost |= spoils
    return found


def before_stops(
    series: Series, stops: Stops, others: Sequence[Stops], known: Flags, margins: Margins, tally: Tally
) -> tuple[Cases, Ints]:
    """Windows over the horizon before each stop against undisturbed ones, and each stop's event.

    A stop that comes before the plant has settled from the last belongs to that one's event.
    """
    horizon, restart = margins
    last = stops.start - series.step  # A later row may be an average that reaches into the stop.
    fresh = np.r_[True, last[1:] - horizon >= stops.end[:-1] + restart]
    clear = fresh & ~_covered(others, last, 0, horizon + restart)
    seen = clear & filled(series, last, horizon)
    tally.drop(
        "failures_repeated", int((~fresh).sum()), "failure", "soon after another: counted with that one"
    )
    tally.drop(
        "failures_after_other_stops", int((fresh & ~clear).sum()), "failure", "soon after other downtime"
    )
    tally.drop(
        "failures_without_data", int((clear & ~seen).sum()), "failure", "with too few rows before: left out"
    )
    down = _covered([stops, *others], series.clock, 0, restart)
    tally.drop("rows_in_downtime", int(down.sum()), "row", "in downtime or restart: left out")

    normal = known & ~stops.covers(series.clock, horizon, horizon + restart)
    normal &= ~_covered(others, series.clock, series.step, horizon + restart)
    hole = horizon, np.median(stops.end - last) + restart + horizon
    windows = place_windows(series, last[seen], np.flatnonzero(seen), horizon, normal, hole)
    event = np.maximum.accumulate(np.where(fresh, np.arange(len(fresh)), 0))
    return _without_idle(summarise(series, windows, down), tally), event


def during_stops(series: Series, stops: Stops, failed: Flags, normal: Flags, horizon: int) -> Cases:
    """Windows over the first rows of each run of failed rows, against normal ones."""
    lengths = stops.end - stops.start + series.step
    if len(lengths) < 2 * FEWEST_FAILURES and min(failed.sum(), normal.sum()) >= 20 * len(lengths):
        return _throughout(series, stops, failed, normal)
    length = int(min(horizon, np.median(lengths)))
    last = np.minimum(stops.end, stops.start + length - series.step)
    clear = normal & ~stops.covers(series.clock, 0, length)
    hole = length - series.step, np.median(stops.end - last) + length
    windows = place_windows(series, last, np.arange(len(last)), length, clear, hole)
    return _without_idle(summarise(series, windows), Tally())


def _throughout(series: Series, stops: Stops, failed: Flags, normal: Flags) -> Cases:
    """So few failures give nothing to validate on but their length, so all of it is cut into windows."""
    rows = np.flatnonzero(failed | normal)
    fewer = int(min(failed.sum(), normal.sum())) // len(stops.start)
    # Four rows are the fewest that show variability.
    size = max(min(4, fewer // 20), fewer // 100, len(rows) // series.most_windows)
    ends = rows[size - 1 :: size]
    event = np.searchsorted(stops.start, series.clock[ends], "right") - 1
    windows = Windows(ends, size, np.where(failed[ends], event, -1), np.ones(len(ends)))
    return summarise(series._replace(clock=np.arange(len(failed)), step=1), windows, lasting=True)


def _covered(all_stops: Sequence[Stops], times: Ints, before: int, after: int) -> Flags:
    covered = np.zeros(len(times), bool)
    for stops in all_stops:
        covered |= stops.covers(times, before, after)
    return covered


def _without_idle(cases: Cases, tally: Tally) -> Cases:
    """Drop standstills that no log shows: a machine that fails only when running is no finding.

    In a standstill several signals rest at their lowest value, well apart from where they run.
    """
    if not cases.failed.any():
        return cases
    resting = []
    for feature, values in zip(cases.features, cases.values, strict=True):
        if feature.aspect == "level" and feature.state is None and not np.isnan(values).all():
            low, high = np.nanquantile(thinned(values, 1000), [0.01, 0.99])
            rests, near = values <= low + 0.05 * (high - low), values <= low + 0.3 * (high - low)
            apart = (
                rests.mean() > 0.02 and near.sum() < 1.5 * rests.sum() and rests[cases.failed].mean() <= 0.1
            )
            resting.append(rests & apart)
    idle = np.sum(resting, axis=0) >= max(2, len(resting) / 10)
    if np.mean(idle) < 0.02 or (~idle).sum() < 2 * cases.failed.sum() or idle[cases.failed].mean() > 0.1:
        return cases
    kept = ~idle | cases.failed
    tally.drop(
        "windows_idle", int((~kept).sum()), "window", "in which the plant seems to stand still: left out"
    )
    return cases.only(kept)
