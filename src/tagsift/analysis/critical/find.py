"""`find_critical`: read and check the input, and hand it to a method."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, get_args

from tagsift.analysis.critical.paper import as_published
from tagsift.analysis.critical.question import Question
from tagsift.analysis.critical.result import Criticality
from tagsift.analysis.critical.robust import against_chance
from tagsift.analysis.showing import named, recorded
from tagsift.criticality.candidates import usable
from tagsift.criticality.cases import FEWEST_FAILURES, FEWEST_NORMAL
from tagsift.criticality.metrics import check_eta
from tagsift.criticality.prefixes import Rule, check_rule
from tagsift.criticality.study import Rows
from tagsift.errors import InputError, counted, listed
from tagsift.plant.components import ComponentMap, complete, from_pattern
from tagsift.plant.durations import parse_duration
from tagsift.plant.failures import STALE_AFTER, FailureLog, Stops, find_stops
from tagsift.plant.labels import Label, read_label
from tagsift.plant.table import Table
from tagsift.plant.tally import Tally
from tagsift.readers.components import read_components
from tagsift.readers.log import read_log
from tagsift.readers.options import ReadOptions
from tagsift.readers.table import Source, read_table
from tagsift.workers.tasks import one_blas_thread, takes_client

if TYPE_CHECKING:
    from distributed import Client

    from tagsift.analysis.model import Model

Method = Literal["robust", "paper"]

_MOST_OTHER_CATEGORIES = 50


@takes_client
def find_critical(
    data: Source,
    *,
    label: str | None = None,
    failed: object = None,
    failures: "Source | None" = None,
    horizon: str | timedelta | None = None,
    restart: str | timedelta | None = None,
    category: str | Sequence[str] = (),
    stale_after: str | timedelta = STALE_AFTER,
    components: "Mapping[str, object] | Source | None" = None,
    component_pattern: str | None = None,
    model: "Model | str | PathLike[str] | None" = None,
    categorical: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    method: Method = "robust",
    alpha: float = 0.05,
    rows: Rows = "auto",
    rule: Rule = "best",
    eta: float = 0.5,
    seed: int = 0,
    n_jobs: int | None = None,
    client: "Client | None" = None,
    read: ReadOptions | None = None,
) -> Criticality:
    """Find the components whose signals go with failures.

    Args:
        data: A path, several paths, or a polars or pandas frame.
        label: The column that marks failed rows. Give this or `failures`.
        failed: The label's value, or values, for a failure. By default the rarer of two.
        failures: A failure log with a `start` column, and perhaps `end`, `category` and `cost`.
        horizon: How long before each failure to look, such as "40min". Chosen and stated if not given.
        restart: How long after a stop the plant is not yet normal. By default the horizon.
        category: The categories of the log to study. By default all.
        stale_after: A log entry that stays open for longer is taken as forgotten.
        components: Each signal's component, as a mapping, or a table with `signal` and `component`.
        component_pattern: A regular expression that finds the component in a signal's name.
        model: What `learn` returned, or its file. Each signal's departure from its peers is then
            evidence too, so a relation that breaks is found although both signals stay in range.
        categorical: Signals whose numbers are codes, not amounts.
        ignore: Signals to leave out, such as known effects of a failure.
        method: "robust" tests against chance. "paper" is the published procedure.
        alpha: How often the robust method may name a component when none matters.
        rows: With a label, whether the rows are "independent", "ordered" events or a time "series".
        rule: Where the published procedure cuts the ranking; see `ReliefSVMSelector`.
        eta: The weight of the F-measure in the utility U.
        seed: The same seed gives the same result, on any number of threads.
        n_jobs: Threads; all cores by default.
        client: A Dask client, whose workers then share the work.
        read: Overrides for how the files are read.

    Raises:
        InputError: For input that the caller must fix.
    """
    if (label is None) == (failures is None):
        raise InputError("Say what failed with one of --label COLUMN and --failures LOG.")
    if components is not None and component_pattern is not None:
        raise InputError("Give one of --components and --component-pattern, not both.")
    if failed is not None and label is None:
        raise InputError("--failed names a value of --label. For a log, use --category.")
    if label is not None and (category or (method == "paper" and (horizon or restart))):
        raise InputError("--category, and --horizon or --restart with --method paper, need --failures.")
    if model is not None and method == "paper":
        raise InputError("--model extends the robust method. Omit it, or omit --method paper.")
    _check_settings(method, rows, alpha, seed)
    check_rule(rule)
    check_eta(eta)
    look = None if horizon is None else parse_duration(horizon, "The horizon")
    settle = None if restart is None else parse_duration(restart, "The restart time", allow_zero=True)
    stale, categories = parse_duration(stale_after, "--stale-after"), _names(category)

    model_name = named(model)
    if model is not None:
        from tagsift.analysis.model import as_model
        from tagsift.analysis.readings import on_model_grid

        model = as_model(model)
        read = on_model_grid(read, model)
    table = read_table(data, read, keep=[] if label is None else [label])
    tally = Tally(list(table.notes))
    other_stops: list[Stops] = []
    outcome: Label | Stops
    log = None if failures is None else read_log(failures, table, read)
    if log is None:
        assert label is not None
        outcome = _labelled(table, label, failed, tally)
    else:
        outcome, other_stops = _logged(log, table, categories, stale, tally)
    candidates = usable(table, _names(categorical), _names(ignore), tally, n_jobs)
    if model is not None:
        from tagsift.analysis.critical.peers import with_departures

        candidates = with_departures(candidates, model, tally)
    owners = complete(_given_map(components, component_pattern, table, read), table, tally)
    question = Question(candidates, owners, outcome, other_stops, look, settle, eta, seed, n_jobs, tally)
    with one_blas_thread():
        result = as_published(question, rule) if method == "paper" else against_chance(question, alpha, rows)
    settings: dict[str, Any] = {
        "data": table.source,
        "label": label,
        "failed": outcome.value if isinstance(outcome, Label) else None,
        "failures": log and log.source,
        "category": list(categories),
        "horizon": look,
        "restart": settle,
        "stale_after": log and stale,
        "component_pattern": component_pattern,
        "model": model_name,
        "components": None if components is None else owners.source,
        "categorical": list(_names(categorical)),
        "ignore": list(_names(ignore)),
        "method": method,
        **({"rule": rule} if method == "paper" else {"alpha": alpha, "rows": rows}),
        "eta": eta,
        "seed": int(seed),
    }
    return replace(
        result,
        failed_value=settings["failed"],
        units=table.units,
        notes=tuple(tally.notes),
        dropped=tally.dropped,
        settings=recorded(settings, read),
    )


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


def _check_settings(method: str, rows: str, alpha: float, seed: int) -> None:
    for name, value, choices in ("method", method, get_args(Method)), ("rows", rows, get_args(Rows)):
        if value not in choices:
            raise InputError(f"--{name} {value!r} is none of {listed(choices)}.")
    if not 0.001 <= alpha <= 0.5:
        raise InputError(f"--alpha is {alpha}, but must be from 0.001 to 0.5. The usual 5% is 0.05.")
    if seed < 0:
        raise InputError(f"--seed is {seed}, but must be a whole number from 0.")


def _labelled(table: Table, name: str, failed: object, tally: Tally) -> Label:
    label = read_label(table.kept[name].alias(name), failed, table.source)
    failures, normal = int(label.failed.sum()), int(label.normal.sum())
    if failures < FEWEST_FAILURES or normal < FEWEST_NORMAL:
        raise InputError(
            f"The label {name!r} of {table.source} has too few failures or normal rows: {failures:,} and "
            f"{normal:,}, with {label.value!r} as the failure. At least {FEWEST_FAILURES} and "
            f"{FEWEST_NORMAL} are needed. Add history."
        )
    why = "" if failed is not None else " --failed sets this."
    tally.notes.append(
        f"{name} = {label.value} is the failure: {failures:,} of {failures + normal:,} rows.{why}"
    )
    tally.drop("rows_without_label", len(table) - failures - normal, "row", "with no label: left out")
    return label


def _logged(
    log: FailureLog, table: Table, categories: tuple[str, ...], stale_after: timedelta, tally: Tally
) -> tuple[Stops, list[Stops]]:
    stops = find_stops(log, table, categories, stale_after)
    tally.absorb(stops.tally)
    found = log.entries["category"].drop_nulls().alias("name").value_counts().sort("count", "name")["name"]
    if len(stops.start) < FEWEST_FAILURES:
        assert table.time is not None
        hint = (
            f" Its categories are {listed(found.reverse(), 15)}; --category picks some."
            if len(found) > 1
            else ""
        )
        raise InputError(
            f"{log.source} has too few failures: its {counted(len(log.entries), 'row')} make "
            f"{counted(len(stops.start), 'separate stop')} within {table.source}, which runs from "
            f"{table.time[0]} to {table.time[-1]}. At least {FEWEST_FAILURES} are needed.{hint}"
        )
    asked = {name.strip().lower() for name in categories}
    others = [name for name in found if categories and name.strip().lower() not in asked]
    return stops, [find_stops(log, table, (name,), stale_after) for name in others[-_MOST_OTHER_CATEGORIES:]]


def _given_map(
    components: Any, pattern: str | None, table: Table, read: ReadOptions | None
) -> ComponentMap | None:
    if pattern is not None:
        return from_pattern(pattern, table.names)
    if isinstance(components, Mapping):
        owners = {str(signal): str(name) for signal, name in components.items() if name is not None}
        return ComponentMap("the component map", owners)
    return None if components is None else read_components(components, read)
