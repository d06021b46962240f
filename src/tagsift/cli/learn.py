"""`tagsift learn`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tagsift.cli import terminal
from tagsift.cli.options import AS_FOUND, Data, Json, Reading
from tagsift.cli.running import LOCALLY, Command, Out, Running
from tagsift.errors import InputError, counted, listed

if TYPE_CHECKING:
    from tagsift.analysis.model import Model

_MOST_ROWS = 60


def learn(
    data: Data,
    /,
    *,
    model: Path,
    failures: Path | None = None,
    running: str | None = None,
    budget: str | None = None,
    max_lag: str | None = None,
    settle: str | None = None,
    threshold: float = 0.8,
    out: Out = None,
    json: Json = False,
    run: Running = LOCALLY,
    read: Reading = AS_FOUND,
) -> None:
    """Learn how sensors normally move together, and save it as a model.

    Args:
        model: The file to write.
        failures: A log of stops to leave out of what is learned as normal.
        running: When the plant runs, like "POWER > 10" or "STATE = Run". Other rows are never judged.
        budget: Normal running for each false incident, like 7d. By default 2,000 rows or a day, whichever
            is longer.
        max_lag: The longest lag between related signals, like 2h. By default 60 rows.
        settle: How long after a restart nothing is judged, like 30min. By default it is learned.
        threshold: The correlation that makes two signals a group.
    """
    from tagsift.analysis.fleet import model_file
    from tagsift.analysis.learn import learn as job
    from tagsift.analysis.model import FORMAT
    from tagsift.store.archive import check_replaceable

    def path(asset: str | None) -> Path:
        return model if asset is None else model_file(model, asset)

    def check(asset: str | None) -> None:
        if asset is None or model.is_dir():
            check_replaceable(path(asset), FORMAT)
        elif model.exists() or not model.resolve().parent.is_dir():
            raise InputError(f"With --each-asset, {model} must be a folder, or a new name in one.")

    def keep(learned: "Model", asset: str | None) -> None:
        if asset is not None:
            with suppress(OSError):  # Saving will report it.
                model.mkdir()
        learned.save(path(asset))

    command = Command("learn", job, lambda learned, asset: _show(learned, path(asset)), check, keep)
    spans = {"budget": budget, "max_lag": max_lag, "settle": settle}
    command.run(data, run, out, json, read, failures=failures, running=running, threshold=threshold, **spans)


def _show(model: "Model", path: Path) -> None:
    from tagsift.analysis.model import WEAKLY_EXPLAINED

    result = model.to_dict()
    groups, alone = result["groups"], result["unpartnered"]
    terminal.say(
        f"Learned {counted(len(model.names), 'signal')} from {counted(model.rows, 'row')}: "
        f"{len(model.names) - len(alone):,} in {counted(len(groups), 'group')}, "
        f"{len(alone):,} without a partner.",
        "bold",
    )
    rows = [row for number, group in enumerate(groups, 1) for row in _members(number, group, model)]
    if rows:
        terminal.print_table(
            "Groups", [">Group", "Signal", ">Trails by", ">Correlation", ">Window"], rows[:_MOST_ROWS]
        )
    if len(rows) > _MOST_ROWS:
        terminal.say(f"{counted(len(rows) - _MOST_ROWS, 'more signal')} in groups; --json lists all.")
    terminal.say()
    if alone:
        terminal.say(f"Without a partner: {listed(alone, 20)}.")
    if weak := [signal["name"] for signal in result["signals"] if signal["explained"] < WEAKLY_EXPLAINED]:
        terminal.say(
            f"Other signals explain under half of {counted(len(weak), 'signal')}, so a fault within the "
            f"usual range may be missed there: {listed(weak, 10)}."
        )
    terminal.say(f"Limits are set for about one false incident in {result['budget']}. Saved as {path}.")


def _members(number: int, group: dict[str, Any], model: "Model") -> list[list[object]]:
    reference = group["reference"]
    return [
        [number, reference, "reference", "", ""],
        *(
            [
                "",
                pair["signals"][1],
                model.span(pair["lag"]),
                f"{pair['correlation']:.2f}",
                model.span(pair["window"]),
            ]
            for pair in group["pairs"]
            if pair["signals"][0] == reference
        ),
    ]
