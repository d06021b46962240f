"""Whether the memory of `tagsift watch` stays flat over a long feed."""

import subprocess
import time

import numpy as np

from timing.generators import Plant, write_csv
from timing.tables import duration
from timing.timers import TAGSIFT, environment, resident, run_process


def _watch(bench, model, feed):
    """The resident memory after each block of the feed."""
    command, sizes = [*TAGSIFT, "watch", "-", "--json", "--model", model], []
    run_process(command, bench.cache, bench.csv(Plant(200, feed.signals, feed.first_row)))  # Compile first.
    command += ["--state", bench.scratch / f"{feed.name}.state"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    started = time.monotonic()
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment(bench.cache), **quiet) as process:

        def blocks():
            for block in feed.blocks(feed.rows // 100):
                yield block
                sizes.append(resident("VmRSS", process.pid))

        write_csv(blocks(), process.stdin)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.monotonic() - started, np.array(sizes)


def stdin(bench):
    yield "Tags", "Rows", "Time, with making the rows", "Most resident memory in each tenth of the run, MB"
    for tags, rows in ((50, 1_000_000), (bench.scaled(5000), 10_000)):
        history, rows = Plant(3000, tags), bench.scaled(rows)
        seconds, sizes = _watch(bench, bench.model(history), Plant(rows, tags, history.rows))
        tenths = ", ".join(f"{part.max() / 1e6:.0f}" for part in np.array_split(sizes, 10))
        yield f"{tags:,}", f"{rows:,}", duration(seconds), tenths
