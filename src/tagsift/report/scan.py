"""What the report on a scan shows."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tagsift.analysis.episodes import Episode, episodes
from tagsift.analysis.incidents import to_json
from tagsift.analysis.model import Model
from tagsift.analysis.replay import Replay, headings
from tagsift.analysis.sweep import PERIODS
from tagsift.arrays import Floats, Ints
from tagsift.report import axes
from tagsift.report.charts import Chart, HeatMap, heat_strip
from tagsift.report.tables import write_csv, write_tenths

_LISTED, _DRAWN, _STRIPS = 200, 25, 40
_DEVIATIONS, _SHARES = [3.0, 4.0, 6.0, 10.0], [0.05, 0.25, 0.5, 0.75]


def facts(replay: Replay) -> dict[str, Any]:
    time, incidents = replay.scores["time"], replay.incidents
    x, stamps = axes.times(time), axes.stamps(time)
    starts, alarms, ends = (
        axes.stamps(
            pl.Series(
                [time[-1] if (at := getattr(each, edge)) is None else at for each in incidents],
                dtype=time.dtype,
            )
        )
        for edge in ("start", "alarm", "end")
    )
    longest = np.argsort(starts - ends, kind="stable")
    drawn = np.sort(longest[:_DRAWN])
    return {
        "first": time[0],
        "last": time[-1],
        "commonest": Counter((each.signals[0], each.kind) for each in incidents).most_common(3),
        "score": _score(replay, x, stamps, alarms, ends),
        "listed": [incidents[place] for place in np.sort(longest[:_LISTED])],
        "drawn": {
            incidents[place].id: _incident(episode, replay.model, starts[place], ends[place])
            for place, episode in zip(
                drawn, episodes(replay, [incidents[place] for place in drawn]), strict=True
            )
        },
        "contributions": _contributions(replay, x),
        "selection": replay.selected.size and _selection(replay, x),
        "settings": replay.settings,
    }


def tables(replay: Replay) -> dict[str, Callable[[Path], None]]:
    """The first runs the scan if that is still to do, and the others need it done."""
    sweep = replay.sweep
    found: dict[str, Callable[[Path], None]] = {
        "contributions": partial(write_tenths, sweep.time, headings(replay.model.names), sweep.blocks()),
        "scores": lambda path: write_csv(replay.scores.with_columns(pl.col("score").round(3)), path),
        "incidents": lambda path: write_csv(_incident_table(replay), path),
    }
    if replay.selected.size:
        found["selection"] = lambda path: write_csv(_selection_table(replay), path)
    return found


def _incident_table(replay: Replay) -> pl.DataFrame:
    incidents = [
        (
            each.id,
            *map(to_json, (each.start, each.alarm, each.end)),
            each.kind,
            "; ".join(each.signals),
            *(getattr(each.readings[0], name) for name in ("observed", "expected", "unit")),
        )
        for each in replay.incidents
    ]
    columns = ["id", "start", "alarm", "end", "kind", "signals", "observed", "expected", "unit"]
    return pl.DataFrame(incidents, schema=columns, orient="row", infer_schema_length=None)


def _selection_table(replay: Replay) -> pl.DataFrame:
    changes = [(time, "; ".join(names)) for time, names in replay.selection_changes()]
    return pl.DataFrame(changes, schema=["time", "signals"], orient="row")


def _score(replay: Replay, x: axes.Axis, stamps: Floats, alarms: Floats, ends: Floats) -> Chart:
    """On a scale that is logarithmic above 1, because a dead sensor scores thousands."""
    heights = np.arcsinh(replay.scores["score"].to_numpy())
    y = axes.numbers("Score (higher is more abnormal)", heights, [0])
    marks = [0, 1, 3, *(factor * 10**power for power in range(1, 16) for factor in (1, 3))]
    ticks = [(float(np.arcsinh(mark)), axes.number(mark)) for mark in marks if np.arcsinh(mark) <= y.high]
    chart = Chart("The plant as a whole", x, y._replace(ticks=ticks[:: -len(ticks) // 7]))
    return chart.spans(alarms, ends, "amber", "Incident open").line(
        stamps, heights, "blue", "Score", buckets=1000
    )


def _incident(episode: Episode, model: Model, start: float, end: float) -> list[Chart]:
    x, stamps = axes.times(episode.time), axes.stamps(episode.time)
    y = axes.numbers(
        axes.with_unit("Reading", model.units.get(episode.signal)), episode.observed, episode.expected
    )
    if states := model.states.get(episode.signal):
        y = y._replace(
            label="State",
            ticks=[(code, state[:12]) for code, state in enumerate(states[:8]) if y.low < code < y.high],
        )
    chart = Chart(f"{episode.signal}, observed against expected", x, y).spans(
        [start], [end], "amber", "Incident"
    )
    relation = episode.relation
    chart.line(
        stamps,
        episode.expected,
        "blue dashed",
        "Expected from its peers" if relation else "Normal level",
        200,
    )
    charts = [chart.line(stamps, episode.observed, "black", "Observed", 200)]
    if relation:
        y = axes.numbers("Normal deviations", relation.own, relation.aligned)
        moves = [f"lag {model.span(relation.lag)}"] * bool(relation.lag) + ["inverted"] * bool(
            relation.inverted
        )
        chart = Chart("Beside the peer that it leans on most", x, y).spans([start], [end], "amber")
        chart.line(
            stamps, relation.aligned, "green dashed", axes.with_unit(relation.peer, ", ".join(moves)), 200
        )
        charts.append(chart.line(stamps, relation.own, "black", episode.signal, 200))
    return charts


def _contributions(replay: Replay, x: axes.Axis) -> HeatMap:
    """The signals that incidents blame first, then those with the highest peaks."""
    names, peaks = replay.model.names, replay.sweep.peaks
    blamed = np.isin(names, [incident.signals[0] for incident in replay.incidents])
    chosen, shown = np.lexsort((-peaks.max(axis=1), ~blamed))[:_STRIPS], _shown_periods(replay)
    rows = [(names[signal], heat_strip(np.append(peaks[signal], 0)[shown], _DEVIATIONS)) for signal in chosen]
    title = f"The highest in each stretch, for {len(rows)} of {len(names):,} signals"
    return HeatMap(title, x, [f"{level:g}+ deviations" for level in _DEVIATIONS], rows)


def _selection(replay: Replay, x: axes.Axis) -> HeatMap:
    edges = np.searchsorted(replay.sweep.periods, np.arange(PERIODS + 1))
    counts = np.column_stack([replay.selection_counts(slice(*rows)) for rows in pairwise(edges)])
    totals, shares, shown = counts.sum(axis=1), counts / np.diff(edges).clip(1), _shown_periods(replay)
    rows = [
        (replay.model.names[signal], heat_strip(np.append(shares[signal], 0)[shown], _SHARES))
        for signal in np.argsort(-totals, kind="stable")[: min(_STRIPS, np.count_nonzero(totals))]
    ]
    title = f"The {len(rows)} signals selected most"
    return HeatMap(title, x, [f"{share:.0%}+ of the rows" for share in _SHARES], rows)


def _shown_periods(replay: Replay) -> Ints:
    """The period that each column of a map shows, or -1.

    With fewer rows than columns a row spans several, but a gap in the data stays empty.
    """
    periods, columns = replay.sweep.periods, np.arange(PERIODS)
    last = periods[np.searchsorted(periods, columns, "right") - 1].astype(np.int64)
    return np.where(columns - last <= PERIODS / len(periods), last, -1)
