"""Files of several gigabytes: the second paper's full size in Parquet, and text in both layouts."""

import json
from functools import partial

from tagsift.errors import counted
from timing.generators import FULL_ROWS, FULL_SIGNALS, Plant, write_csv
from timing.tables import duration, size
from timing.timers import TAGSIFT, run_process


def _commands(data, log, model):
    scan = "scan", data, "--model", model
    arguments = {
        "learn": ("learn", data, "--model", model),
        "scan": scan,
        "scan --out": (*scan, "--out", model.with_suffix("")),
        "critical --failures": ("critical", data, "--failures", log, "--component-pattern", r"g\d+"),
    }
    return {name: [*TAGSIFT, *words, "--json"] for name, words in arguments.items()}


def _findings(result, plant):
    if "incidents" in result:
        blamed = {incident["signals"][0] for incident in result["incidents"]}
        found = f", for {len(blamed & plant.broken_signals)} of {len(plant.broken_signals)} broken sensors"
        return counted(len(result["incidents"]), "incident") + found * plant.broken
    if "components" in result:
        return f"Critical: {', '.join(component['name'] for component in result['components']) or 'none'}"
    return f"{len(result['groups']):,} groups"


def _rows(bench, plant, data, skipped=()):
    small, model, output = bench.sizes[0].plant, bench.scratch / "large.tagsift", bench.scratch / "large.json"
    for command in _commands(bench.parquet(small), bench.log(small), model).values():
        run_process(command, bench.cache)  # Compile now, so that the long runs need no repeating.
    for name, command in _commands(data, bench.log(plant), model).items():
        if name not in skipped:
            run = bench.command(command, stdout=output)
            found = _findings(json.loads(output.read_text()), plant)
            yield f"`{name}`", duration(run.seconds), size(run.peak), found


def full(bench):
    plant = Plant(bench.scaled(FULL_ROWS), bench.scaled(FULL_SIGNALS), broken=True)
    yield f"{plant}", "Time", "Peak memory", "Result"
    yield from _rows(bench, plant, bench.parquet(plant))


def _by_reading(blocks):
    return (
        block.unpivot(index="time", variable_name="tag").sort("time", maintain_order=True) for block in blocks
    )


def text(bench):
    yield "File", "Command", "Time", "Peak memory", "Result"
    wide, long = (Plant(bench.scaled(300_000), signals) for signals in (1500, 300))
    for layout, plant, blocks in (
        ("Wide", wide, wide.blocks(20_000)),
        ("Long", long, _by_reading(long.blocks(10_000))),
    ):
        data = bench.file(f"{plant.name}-{layout}.csv", partial(write_csv, blocks))
        for row in _rows(bench, plant, data, skipped=["scan --out"]):
            yield f"{layout}, {plant}, {size(data.stat().st_size)}", *row
