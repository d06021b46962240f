"""`tagsift scan`."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from tagsift.cli import terminal
from tagsift.cli.options import AS_FOUND, Data, Json, Reading
from tagsift.cli.running import LOCALLY, Command, Out, Running
from tagsift.errors import counted
from tagsift.plant.durations import format_duration, format_moment

if TYPE_CHECKING:
    from tagsift.analysis.incidents import Incident, Time
    from tagsift.analysis.replay import Replay

_MOST_INCIDENTS, _MOST_SIGNALS, _PERIODS = 50, 3, 12


def scan(
    data: Data,
    /,
    *,
    model: Path,
    select: int | None = None,
    out: Out = None,
    json: Json = False,
    run: Running = LOCALLY,
    read: Reading = AS_FOUND,
) -> None:
    """Replay history against a model and list the incidents.

    Args:
        model: A file that `tagsift learn` wrote.
        select: Also select this many signals at each row, those whose correlation changed first.
    """
    from tagsift.analysis.scan import scan as job

    Command("scan", job, lambda replay, _: _show(replay, select)).run(
        data, run, out, json, read, model=model, select=select
    )


def _show(replay: "Replay", select: int | None) -> None:
    times, incidents = replay.scores["time"], replay.incidents
    found = counted(len(incidents), "incident") if incidents else "No incidents"
    first, last = format_moment(times[0]), format_moment(times[-1])
    terminal.say(f"{found} in {counted(len(times), 'row')} from {first} to {last}.", "bold")
    if incidents:
        headings = ["Onset", ">Alarm after", ">Lasted", "Kind", "Signals", "First signal"]
        terminal.print_table("Incidents", headings, map(incident_row, incidents[:_MOST_INCIDENTS]))
    if len(incidents) > _MOST_INCIDENTS:
        terminal.say(
            f"{counted(len(incidents) - _MOST_INCIDENTS, 'later incident')} not shown; --json lists all."
        )
    if select:
        title = "Signals selected most, with their share of the rows (--json gives every change)"
        terminal.print_table(title, ["From", "Signals"], _periods(replay, select))


def _between(start: "Time", end: "Time") -> str:
    from tagsift.analysis.incidents import Clock

    # By stamps, because subtracting two times of one zone ignores a change of the clocks.
    length = Clock.stamp(end) - Clock.stamp(start)
    return (
        format_duration(length * datetime.resolution)
        if isinstance(start, datetime)
        else counted(length, "row")
    )


def incident_row(incident: "Incident") -> list[str]:
    names, reading = incident.signals, incident.readings[0]
    unit = f" {reading.unit}" if reading.unit else ""
    known = reading.observed is not None and reading.expected is not None
    return [
        format_moment(incident.start),
        _between(incident.start, incident.alarm),
        "open" if incident.end is None else _between(incident.start, incident.end),
        incident.kind,
        terminal.some(names, _MOST_SIGNALS),
        f"{reading.observed:.5g}{unit}, expected {reading.expected:.5g}" if known else "no reading",
    ]


def _periods(replay: "Replay", k: int) -> Iterator[list[str]]:
    time, names = replay.sweep.time, replay.model.names
    size = -(-len(time) // _PERIODS)
    for first in range(0, len(time), size):
        shares = replay.selection_counts(slice(first, first + size)) / min(size, len(time) - first)
        most = (-shares).argsort(kind="stable")[:k]
        yield [
            format_moment(time[first]),
            ", ".join(f"{names[signal]} {shares[signal]:.0%}" for signal in most),
        ]
