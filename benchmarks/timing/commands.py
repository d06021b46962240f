"""The commands, as a user runs them on CSV files."""

import sys

from timing.bench import SIZE_NAMES
from timing.tables import duration, ratio, size
from timing.timers import TAGSIFT


def cases(bench, data):
    """For each name, the command and the file on its standard input."""
    plant, out = data.plant, bench.scratch / "out"
    history, recent, model = bench.csv(plant), bench.csv(plant.later), bench.model(plant)
    labelled = "critical", bench.csv(data.table), "--label", "failed"
    logged, scan = ("critical", history, "--failures", bench.log(plant)), ("scan", recent, "--model", model)
    arguments = {
        "inspect": ("inspect", history),
        "critical --label": labelled,
        "critical --label --method paper": (*labelled, "--method", "paper"),
        "critical --failures": logged,
        "critical --failures --method paper": (*logged, "--method", "paper"),
        "learn": ("learn", history, "--model", bench.scratch / "learned.tagsift"),
        "scan": scan,
        "scan --out": (*scan, "--out", out),
        "scan --select 5": (*scan, "--select", 5),
        "watch -": ("watch", "-", "--model", model),
        "replay --speed max": ("replay", recent, "--speed", "max"),
    }
    return {name: ([*TAGSIFT, *words], recent if "-" in words else None) for name, words in arguments.items()}


def demo(bench):
    return [*TAGSIFT, "demo", "--out", bench.scratch / "demo"]


def start(bench):
    yield "Command", "Time", "Peak memory", "Times bare Python"
    bare = bench.command([sys.executable, "-c", "pass"])
    for name, run in (
        ("python -c pass", bare),
        ("tagsift --help", bench.command([*TAGSIFT, "--help"])),
        ("tagsift demo", bench.command(demo(bench))),
    ):
        yield f"`{name}`", duration(run.seconds), size(run.peak), ratio(run.seconds / bare.seconds)


def warm(bench):
    yield "Command", *(heading for name in SIZE_NAMES for heading in (name, "Peak"))
    by_size = [cases(bench, data) for data in bench.sizes]
    for name in by_size[0]:
        runs = [bench.command(*each[name]) for each in by_size]
        yield f"`{name}`", *(cell for run in runs for cell in (duration(run.seconds), size(run.peak)))
