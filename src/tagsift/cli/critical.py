"""`tagsift critical`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

from tagsift.cli import terminal
from tagsift.cli.options import AS_FOUND, Data, Json, Reading
from tagsift.cli.running import LOCALLY, Command, Out, Running
from tagsift.plant.durations import format_duration

if TYPE_CHECKING:
    from tagsift.analysis.critical.result import Component, Criticality

_FAILURES = Parameter(group=Group("Failures", sort_key=1))
_SIGNALS = Parameter(group=Group("Signals", sort_key=2))
_METHOD = Parameter(group=Group("Method", sort_key=3))


def critical(
    data: Data,
    /,
    *,
    label: Annotated[str | None, _FAILURES] = None,
    failed: Annotated[list[str] | None, _FAILURES, Parameter(allow_leading_hyphen=True)] = None,
    failures: Annotated[list[Path] | None, _FAILURES] = None,
    horizon: Annotated[str | None, _FAILURES] = None,
    restart: Annotated[str | None, _FAILURES] = None,
    category: Annotated[list[str] | None, _FAILURES] = None,
    stale_after: Annotated[str, _FAILURES] = "7d",
    components: Annotated[Path | None, _SIGNALS] = None,
    component_pattern: Annotated[str | None, _SIGNALS] = None,
    model: Annotated[Path | None, _SIGNALS] = None,
    categorical: Annotated[list[str] | None, _SIGNALS] = None,
    ignore: Annotated[list[str] | None, _SIGNALS] = None,
    method: Annotated[Literal["robust", "paper"], _METHOD] = "robust",
    alpha: Annotated[float, _METHOD] = 0.05,
    rows: Annotated[Literal["auto", "independent", "ordered", "series"], _METHOD] = "auto",
    rule: Annotated[Literal["best", "first", "half"], _METHOD] = "best",
    eta: Annotated[float, _METHOD] = 0.5,
    seed: Annotated[int, _METHOD] = 0,
    out: Out = None,
    json: Json = False,
    run: Running = LOCALLY,
    read: Reading = AS_FOUND,
) -> None:
    """Find the components whose signals go with failures.

    Args:
        label: The column that marks failed rows. Give this or --failures.
        failed: The label's value for a failure. By default the rarer of two.
        failures: A failure log with a start column, and perhaps end, category and cost.
        horizon: How long before each failure to look, such as 40min. Chosen and stated if not given.
        restart: How long after a stop the plant is not yet normal. By default the horizon.
        category: Study only this category of the log. May be repeated.
        stale_after: A log entry that stays open for longer is taken as forgotten.
        components: A table with the columns signal and component. Further columns become breakdowns.
        component_pattern: A regular expression that finds the component in a signal's name. Named groups
            other than component become breakdowns.
        model: A file from tagsift learn. Each signal's departure from its peers is then evidence too.
        categorical: A signal whose numbers are codes, not amounts. May be repeated.
        ignore: A signal to leave out, such as a known effect of failures. May be repeated.
        method: robust tests against chance; paper is the published procedure.
        alpha: How often robust may name a component when none matters.
        rows: With a label, whether the rows are independent, ordered events or a time series.
        rule: Where paper cuts the ranking: at the best U, at the first step with no gain, or at half the
            top weight.
        eta: The weight of the F-measure in the utility U.
        seed: The same seed gives the same result.
    """
    from tagsift.analysis.critical.find import find_critical

    Command("critical", find_critical, lambda result, _: _show(result)).run(
        data,
        run,
        out,
        json,
        read,
        label=label,
        failed=failed,
        failures=failures,
        horizon=horizon,
        restart=restart,
        category=category or (),
        stale_after=stale_after,
        components=components,
        component_pattern=component_pattern,
        model=model,
        categorical=categorical or (),
        ignore=ignore or (),
        method=method,
        alpha=alpha,
        rows=rows,
        rule=rule,
        eta=eta,
        seed=seed,
    )


def _show(result: "Criticality") -> None:
    terminal.say()
    terminal.say(result.verdict, "bold")
    if result.failed_value is not None:
        terminal.say(f"A failure is a row with {result.settings['label']} = {result.failed_value}.")
    if result.method == "paper":
        weights = result.weights
        rows = [
            (each.name, f"{weights[each.signals[0]]:.3f}", ", ".join(each.signals))
            for each in result.components
        ]
        terminal.print_table("Components", ["Component", ">Top weight", "Selected signals"], rows)
    elif result.evidence:
        _show_components(result)
    for attribute, counts in result.breakdowns.items():
        if attribute != "component" and counts:
            parts = [(row["value"] or "(none)", row["components"], row["signals"]) for row in counts]
            terminal.print_table(f"By {attribute}", [attribute, ">Components", ">Signals"], parts)
    terminal.say()
    for words, names in result.also_seen:
        terminal.say(f"{words}: {terminal.some(names, 10)}.")
    for sentence in result.performance_text:
        terminal.say(sentence)
    if result.advice:
        terminal.say()
        terminal.say("What would help", "bold")
        for sentence in result.advice:
            terminal.say(f"- {sentence}")


def _show_components(result: "Criticality") -> None:
    def cells(component: "Component") -> dict[str, str | None]:
        return {
            "Component": component.name,
            ">Failures": f"{len(component.failures or ())} of {result.failures}",
            ">Downtime": None if component.downtime is None else format_duration(component.downtime),
            ">Cost": None if component.cost is None else f"{component.cost:,.0f}",
            ">Stability": f"{component.stability:.0%}",
            "What its signals do": result.behaviour_text(component),
        }

    rows = [
        {heading: cell for heading, cell in cells(each).items() if cell is not None}
        for each in result.components
    ]
    terminal.print_table("Critical components", list(rows[0]), [list(row.values()) for row in rows])
    for component in result.components:
        if component.twins:
            terminal.say(f"The data cannot tell {component.name} from {', '.join(component.twins)}.")
