"""The second paper's full size, from one Parquet file of 12 GB."""

import json
from functools import partial

from timing.generators import FULL_ROWS, FULL_SIGNALS, Plant, write_parquet
from timing.tables import duration, size
from timing.timers import TAGSIFT, run_process


def _commands(data, log, model):
    return {
        "learn": [*TAGSIFT, "learn", data, "--model", model, "--json"],
        "scan": [*TAGSIFT, "scan", data, "--model", model, "--json"],
        "scan --out": [*TAGSIFT, "scan", data, "--model", model, "--json", "--out", model.parent / "full"],
        "critical --failures": [
            *TAGSIFT,
            "critical",
            data,
            "--failures",
            log,
            "--component-pattern",
            "g....",
            "--json",
        ],
    }


def _findings(result, plant):
    if "incidents" in result:
        blamed = {incident["signals"][0] for incident in result["incidents"]}
        found = f"{len(blamed & plant.broken_signals)} of the {len(plant.broken_signals)} broken sensors"
        return f"{len(result['incidents']):,} incidents, which blame {found}"
    if "components" in result:
        return f"Critical: {', '.join(component['name'] for component in result['components']) or 'none'}"
    return f"{len(result['groups']):,} groups"


def full(bench):
    plant = Plant(bench.scaled(FULL_ROWS), bench.scaled(FULL_SIGNALS), broken=True)
    yield f"{plant}", "Time", "Peak memory", "Result"
    prefix = "quick-" if bench.quick else ""
    data = bench.file(f"{prefix}full.parquet", partial(write_parquet, plant.blocks()))
    log = bench.file(f"{prefix}failures.csv", plant.log().write_csv)
    small, model, output = bench.sizes[0].plant, bench.scratch / "full.tagsift", bench.scratch / "full.json"
    for command in _commands(bench.parquet(small), bench.log(small), model).values():
        run_process(command, bench.cache)  # Compile now, so that the long runs need no repeating.
    for name, command in _commands(data, log, model).items():
        run = bench.command(command, stdout=output)
        yield (
            f"`{name}`",
            duration(run.seconds),
            size(run.peak),
            _findings(json.loads(output.read_text()), plant),
        )
