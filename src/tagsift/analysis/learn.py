"""Learn how a plant's signals normally behave."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np

from tagsift.analysis import training
from tagsift.analysis.excerpt import Excerpt
from tagsift.analysis.learn_options import Span, budget_in_rows, in_rows, parse_condition
from tagsift.analysis.model import Model
from tagsift.analysis.showing import as_text, named, recorded
from tagsift.errors import InputError, counted, listed
from tagsift.monitoring.grouping import GroupingRule
from tagsift.monitoring.history import at_places, spread_out
from tagsift.monitoring.normal import TooFewRows, learn_normal
from tagsift.monitoring.profile import FEWEST_ROWS
from tagsift.monitoring.segments import LONGEST_LAG, default_max_lag
from tagsift.plant.durations import MICROSECOND
from tagsift.plant.failures import find_stops
from tagsift.plant.table import Table
from tagsift.readers.log import read_log
from tagsift.readers.options import ReadOptions
from tagsift.readers.table import Source, read_table
from tagsift.workers.tasks import takes_client

if TYPE_CHECKING:
    from distributed import Client

# A stop is preceded by its causes and followed by a restart. Neither is normal.
_AROUND_STOPS = 24


@takes_client
def learn(
    data: Source,
    *,
    failures: "Source | None" = None,
    running: str | None = None,
    budget: Span | None = None,
    max_lag: Span | None = None,
    settle: Span | None = None,
    threshold: float = 0.8,
    read: ReadOptions | None = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Model:
    """Learn groups, lags, peers and alarm limits from normal history.

    Spans are durations like `"7d"`, or numbers of rows.

    Args:
        data: A path, several paths, or a polars or pandas frame.
        failures: A log of stops, which are left out with some rows on either side.
        running: When the plant runs, like `"POWER > 10"` or `"STATE = Run"`. Other rows are neither
            learned from nor judged.
        budget: Normal running for each false incident. By default 2,000 rows or a day, whichever is longer.
        max_lag: The longest lag between related signals. By default 60 rows, or a twentieth of the history.
        settle: How long after a restart or a change of mode nothing is judged. By default it is learned.
        threshold: The correlation that makes two signals a group.
        read: Overrides for reading the data and the log.
        n_jobs: Threads; by default one for each core.
        client: A Dask client, whose workers then share the work.
    """
    if not 0 < threshold < 1:
        raise InputError(f"The threshold {threshold} is not a correlation. Give a number between 0 and 1.")
    table = read_table(data, read)
    notes, rows = list(table.notes), np.arange(len(table))
    budget_rows, lag_rows = budget_in_rows(budget, table), in_rows(max_lag, "The longest lag", table)
    settle_rows = in_rows(settle, "The settling time", table)
    if failures is not None:
        stops = find_stops(read_log(failures, table, read), table)
        rows = training.outside_stops(table, stops, max(settle_rows or 0, _AROUND_STOPS), notes)
    if len(rows) < FEWEST_ROWS:
        raise _too_short(table, len(rows))
    lag_rows = default_max_lag(len(rows)) if lag_rows is None else lag_rows
    if lag_rows > (longest := min(LONGEST_LAG, len(rows) // 8)):
        raise InputError(
            f"A lag of {lag_rows:,} rows is over the {longest:,} that can be searched in {table.source}. "
            "Give a shorter one, more history, or a longer period."
        )
    condition = None if running is None else parse_condition(running, table)
    needed, available = table.names[condition.signal] if condition else None, len(rows)
    rows = training.affordable(rows, len(table.names), lag_rows, notes)
    names, history = training.watchable(table, rows, needed, notes)
    if condition and needed:
        condition = replace(condition, signal=names.index(needed))
    places = spread_out(table.slots()[rows], lag_rows + 2)
    history = at_places(history, places)
    try:
        normal, upsets = learn_normal(
            history, lag_rows, budget_rows, GroupingRule(threshold), condition, settle_rows, n_jobs
        )
    except TooFewRows as error:
        raise _too_short(table, error.args[0]) from None
    if starts := sorted(int(rows[np.searchsorted(places, upset[0])]) for upset in upsets if len(upset)):
        notes.append(
            f"{counted(len(starts), 'stretch', 'stretches')} far from all the rest left out as abnormal "
            f"({counted(sum(map(len, upsets)), 'row')}), from "
            f"{listed(f'row {row}' if table.time is None else table.time[row] for row in starts)}."
        )
    start, end = (None, None) if table.time is None else (table.time[row].isoformat() for row in (0, -1))
    step = (table.period or timedelta(0)) // MICROSECOND
    options = {"data": table.source, "failures": named(failures), "running": running, "budget": budget}
    options |= {"max_lag": max_lag, "settle": settle, "threshold": str(threshold)}
    settings = {name: as_text(value) for name, value in recorded(options, read).items()}
    model = Model(
        names=tuple(names),
        units={name: table.units[name] for name in names if name in table.units},
        states={name: table.states[name] for name in names if name in table.states},
        step=step,
        budget=budget_rows,
        rows=len(table),
        start=start,
        end=end,
        notes=(),
        normal=normal,
        excerpt=Excerpt.of(history, normal.relations),
        settings=settings,
    )
    return replace(model, notes=(*notes, *_caveats(model, table, sampled=len(rows) < available)))


def _too_short(table: Table, rows: int) -> InputError:
    return InputError(
        f"{table.source} has {counted(rows, 'row')} of normal running, and learning needs {FEWEST_ROWS}. "
        "Export a longer history, and check any running condition or failure log."
    )


def _caveats(model: Model, table: Table, sampled: bool) -> Iterator[str]:
    regimes, rows = model.normal.regimes, min(model.normal.rows)
    if table.time is not None and table.period is None:
        yield "The times are irregular, so lags and windows are in rows. A period puts them on a grid."
    if regimes.watched > 1:
        yield f"{regimes.watched} operating modes found, each with its own limits."
    if brief := len(regimes.centre) - regimes.watched:
        yield f"{counted(brief, 'idle or brief state')}, such as a stop, will be known but not judged."
    if regimes.standstill:
        yield "The history has idle stretches in which no signal changes. These will not be judged."
    if rows < 2 * model.budget:
        subject = "The stretches used are" if sampled else "The history is"
        yield (
            f"{subject} too short to confirm a budget of one "
            f"false incident in {model.span(model.budget)}: that takes {model.span(2 * model.budget)} of "
            f"normal running{' in each mode' * (regimes.watched > 1)}, and there is {model.span(rows)}. "
            "The limits are extrapolated."
        )
