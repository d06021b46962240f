"""Turn a table with a label or with stops into the cases that the methods compare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

import numpy as np

from tagsift.arrays import Ints
from tagsift.criticality import candidates as choose
from tagsift.criticality import timeline
from tagsift.criticality.candidates import Candidates
from tagsift.criticality.cases import FEWEST_FAILURES, FEWEST_NORMAL, Cases, most_cases, thinned
from tagsift.criticality.timeline import Margins
from tagsift.criticality.windows import Series
from tagsift.errors import InputError, counted
from tagsift.plant.durations import MICROSECOND, format_duration
from tagsift.plant.failures import Stops
from tagsift.plant.labels import Label
from tagsift.plant.tally import Tally

Rows = Literal["auto", "independent", "ordered", "series"]
Timing = Literal["before", "with"] | None


@dataclass(frozen=True)
class Study:
    """The comparisons to make, and what their failures are.

    Attributes:
        phases: Cases from "before" the failures and from "with" them, or under `None` the rows of a table.
        start: When each failure began, on the clock of the series; for a table, its row.
        event: For each phase, the failure that each failure is counted with.
        horizon: On the same clock.
        in_time: Whether the clock is in microseconds. If not, it is in rows.
    """

    phases: dict[Timing, Cases]
    start: Ints
    event: dict[Timing, Ints] = field(default_factory=dict)
    horizon: int | None = None
    in_time: bool = False


def make_series(candidates: Candidates, in_time: bool) -> Series:
    table = candidates.table
    if not in_time or table.time is None:
        return Series(np.arange(len(table)), 1, candidates)
    clock = table.time.dt.epoch("us").to_numpy()
    steps = np.diff(clock)
    return Series(
        clock,
        int(np.quantile(steps[steps > 0], 0.5, method="lower")) if steps.any() else 1,
        candidates,
    )


def choose_margins(
    series: Series,
    stops: Stops,
    horizon: timedelta | None,
    restart: timedelta | None,
    in_time: bool,
    tally: Tally,
) -> Margins:
    spell: Callable[[int], str] = (
        (lambda span: format_duration(span * MICROSECOND)) if in_time else lambda span: counted(span, "row")
    )
    if horizon is None:
        look = timeline.default_horizon(series, stops)
        tally.notes.append(
            f"Looking at the {spell(look)} before each failure." + " --horizon sets this." * in_time
        )
    elif (look := horizon // MICROSECOND) < series.step:
        raise InputError(
            f"The horizon {spell(look)} is shorter than the {spell(series.step)} between rows. Give a longer "
            "one."
        )
    look = min(look, int(series.clock[-1] - series.clock[0]) + series.step)
    if restart is not None:
        return Margins(look, restart // MICROSECOND)
    settle = look if stops.has_ends else 3 * look
    after = (
        "end is taken as restart" if stops.has_ends else "start is taken as downtime, as the log has no ends"
    )
    tally.notes.append(f"The {spell(settle)} after each stop's {after}." + " --restart sets this." * in_time)
    return Margins(look, settle)


def from_log(
    candidates: Candidates,
    stops: Stops,
    others: Sequence[Stops],
    horizon: timedelta | None,
    restart: timedelta | None,
    tally: Tally,
) -> Study:
    candidates = choose.without(candidates, choose.counters(candidates), tally)
    series = make_series(candidates, in_time=True)
    margins = choose_margins(series, stops, horizon, restart, True, tally)
    downtime = timeline.other_downtime(series, stops, others, margins)
    if downtime:
        tally.notes.append(
            f"{counted(len(downtime), 'other category', 'other categories')} taken as downtime."
        )
    known = timeline.logged_span(series, stops, tally)
    cases, event = timeline.before_stops(series, stops, downtime, known, margins, tally)
    if not _enough(cases):
        raise InputError(
            f"Of {counted(len(stops.start), 'stop')}, {cases.failed.sum()} have running data over the "
            f"{format_duration(margins.horizon * MICROSECOND)} before them, and {candidates.table.source} "
            f"has {counted((~cases.failed).sum(), 'undisturbed window')}. At least {FEWEST_FAILURES} and "
            f"{FEWEST_NORMAL} are needed. Try a shorter --horizon or --restart, or one --category."
        )
    return Study({"before": cases}, stops.start, {"before": event}, margins.horizon, in_time=True)


def from_label(
    candidates: Candidates,
    label: Label,
    rows: Rows,
    horizon: timedelta | None,
    restart: timedelta | None,
    tally: Tally,
) -> Study:
    counting = choose.counters(candidates)
    if rows == "auto":
        rows = "series" if horizon else _kind_of_rows(candidates, label, counting, tally)
    if rows == "independent":
        counting = [name for name in counting if choose.steps_evenly(candidates, name)]
    candidates = choose.without(candidates, counting, tally)
    if rows != "series":
        return _from_rows(candidates, label, rows == "ordered", tally)

    table = candidates.table
    if table.time is None and (horizon or restart):
        raise InputError(
            f"{table.source} has no time column, so --horizon and --restart do not apply. Omit them."
        )
    in_time = table.period is not None or bool(horizon or restart)
    series = make_series(candidates, in_time)
    stops = timeline.runs_as_stops(series, label.failed, label.normal)
    if len(stops.start) < label.failed.sum():
        runs = counted(len(stops.start), "run")
        tally.notes.append(f"The {label.failed.sum():,} failed rows form {runs}; a run is one failure.")
    margins = choose_margins(series, stops, horizon, restart, in_time, tally)
    before, event = timeline.before_stops(series, stops, [], label.normal, margins, tally)
    during = timeline.during_stops(series, stops, label.failed, label.normal, margins.horizon)
    found: dict[Timing, Cases] = {"before": before, "with": during}
    phases = {timing: cases for timing, cases in found.items() if _enough(cases)}
    if not phases:
        raise InputError(
            f"{table.source} has {counted(len(stops.start), 'run')} of failed rows. At least "
            f"{FEWEST_FAILURES} short ones or a long one, with normal running between, are needed. If the "
            "rows are not a time series, give --rows independent."
        )
    if "before" not in phases:
        tally.notes.append("Too few failures have normal running before them to look for warning signs.")
    return Study(phases, stops.start, {"before": event}, margins.horizon, in_time)


def _enough(cases: Cases) -> bool:
    return bool(cases.failed.sum() >= FEWEST_FAILURES and (~cases.failed).sum() >= FEWEST_NORMAL)


def _kind_of_rows(candidates: Candidates, label: Label, counting: list[str], tally: Tally) -> Rows:
    if candidates.table.period is not None:
        return "series"
    normal = np.flatnonzero(label.normal)
    likeness = choose.persistence(candidates, counting, normal)
    runs = np.count_nonzero(np.diff(label.failed.astype(int), prepend=0) == 1)
    if np.quantile(likeness, 0.75) > 0.7 and label.failed.sum() >= 2 * runs:
        tally.notes.append(
            "Each row resembles the last, so the rows are taken as a time series. --rows sets this."
        )
        return "series"
    if candidates.table.time is not None:
        return "ordered"
    # Failed rows in one block, among rows that are no series, mean a table that was sorted by its label.
    if runs > 2 and np.quantile(likeness, 0.9) > max(0.2, 4 / np.sqrt(len(normal))):
        tally.notes.append("Some signals drift from row to row, so the rows are taken to be in time order.")
        return "ordered"
    return "independent"


def _from_rows(candidates: Candidates, label: Label, ordered: bool, tally: Tally) -> Study:
    failures, normal = np.flatnonzero(label.failed), np.flatnonzero(label.normal)
    sampled = list(map(thinned, (failures, normal), most_cases(len(candidates.names))))
    rows = np.sort(np.concatenate(sampled))
    kept = "every failure" if len(sampled[0]) == len(failures) else f"{len(sampled[0]):,} failures"
    tally.drop(
        "rows_not_sampled",
        len(failures) + len(normal) - len(rows),
        "row",
        f"beyond an even sample of {len(sampled[1]):,} normal rows and {kept}: not used",
    )
    failed, features = label.failed[rows], candidates.features
    cases = Cases(
        values=candidates.sample(features, rows),
        features=features,
        event=np.where(failed, np.searchsorted(failures, rows), -1),
        weight=np.where(failed, len(failures) / len(sampled[0]), len(normal) / len(sampled[1])),
        when=rows,
        order="timed" if ordered else "independent",
    )
    return Study({None: cases}, failures)
