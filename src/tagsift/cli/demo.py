"""`tagsift demo`."""

import json
import shlex
from pathlib import Path

from tagsift.cli import terminal
from tagsift.errors import InputError
from tagsift.report.folder import REPORT, RESULT, check_folder, files_of

_MODEL = "station.tagsift"
_JOBS = {
    "critical": "{history.csv} --failures {failures.csv} --components {components.csv} --horizon 1h",
    "learn": "{history.csv} --failures {failures.csv} --model {station.tagsift}",
    "scan": "{recent.csv} --model {station.tagsift} --select 5",
}


def demo(*, out: Path = Path("tagsift-demo"), seed: int = 0) -> None:
    """Generate a plant with known faults, and find them.

    Args:
        out: The folder for the generated files and the reports.
        seed: Another seed gives another plant.
    """
    from tagsift.analysis.model import FORMAT
    from tagsift.cli.commands import dispatch
    from tagsift.demo.comparison import compare
    from tagsift.demo.files import write_plant
    from tagsift.demo.plant import generate
    from tagsift.store.archive import check_replaceable

    if seed < 0:
        raise InputError(f"--seed is {seed}, but must be a whole number from 0.")
    for job in _JOBS:
        check_folder(out / job, job)
    if out.is_dir():
        check_replaceable(out / _MODEL, FORMAT)
    plant = generate(seed)
    write_plant(plant, out, seed, [_MODEL, *(f"{job}/{name}" for job in _JOBS for name in files_of(job))])
    terminal.say(f"Generated a cooling-water station in {out}. None of its data is real.", "bold")
    terminal.say(
        "It has 60 days of history, a log of trips, a component map, and a last week with broken sensors."
    )
    for job, template in _JOBS.items():
        words = [str(out / word.strip("{}")) if word.startswith("{") else word for word in template.split()]
        arguments = [job, *words, "--out", str(out / job)]
        terminal.say()
        terminal.out.print(terminal.text(f"$ tagsift {shlex.join(arguments)}", "bold cyan"), soft_wrap=True)
        dispatch(arguments)

    critical, scan = (json.loads((out / job / RESULT).read_text()) for job in ("critical", "scan"))
    lines = [
        (planted, found, "yes" if agree else "no") for planted, found, agree in compare(plant, critical, scan)
    ]
    terminal.print_table("Findings against what was planted", ["Planted", "Found", "Agree"], lines)
    terminal.say()
    terminal.say(f"Open the reports in a browser: {', '.join(str(out / job / REPORT) for job in _JOBS)}")
