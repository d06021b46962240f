"""Large CSV exports of four kinds, beside `polars.read_csv`."""

from datetime import datetime, timedelta
from functools import partial
from itertools import count

import numpy as np
import polars as pl

from timing import entries, peers
from timing.tables import duration, ratio, size

SIGNALS = 60
CHUNK_ROWS = 20_000
STATUSES = ["Bad", "I/O Timeout", "Scan Off", "-9999", None]


def readings(first_row):
    rng = np.random.default_rng(first_row)
    start = datetime(2020, 1, 1) + timedelta(minutes=first_row)
    times = pl.datetime_range(start, start + timedelta(minutes=CHUNK_ROWS - 1), "1m", eager=True)
    values = rng.normal(100, 30, (SIGNALS, CHUNK_ROWS)).round(4)
    return pl.DataFrame({"time": times} | {f"TI{number:03}": row for number, row in enumerate(values)})


def clean(table, first):
    return table.write_csv(include_header=first, datetime_format="%Y-%m-%d %H:%M:%S").encode()


def messy(table, first):
    """A title, units, semicolons, decimal commas, day-first dates, cp1252, and 1% status in each column."""
    rng = np.random.default_rng(0)
    columns = [table["time"].dt.to_string("%d.%m.%Y %H:%M:%S")]
    for column in table.drop("time"):
        rows = np.flatnonzero(rng.random(CHUNK_ROWS) < 0.01)
        statuses = pl.Series(STATUSES).gather(rng.integers(len(STATUSES), size=len(rows)))
        columns.append(column.cast(pl.String).str.replace(".", ",", literal=True).scatter(rows, statuses))
    top = f"Historian export\r\n\r\n{';'.join(table.columns)}\r\n{';°C' * SIGNALS}\r\n" * first
    rows = pl.DataFrame(columns).write_csv(include_header=False, separator=";", line_terminator="\r\n")
    return (top + rows).encode("cp1252")


def grouped(table, first):
    return clean(
        table.with_columns(pl.col(pl.Float64).add(1000).round(4).cast(pl.String).str.replace(r"^1", "1,")),
        first,
    )


def long(table, first):
    rows = table.unpivot(index="time", variable_name="tag").sort("time", maintain_order=True)
    return clean(rows.with_columns(quality=192), first)


# Each kind's writer, and what `polars.read_csv` must be told to read it at all.
KINDS = {
    "Clean": (clean, {}),
    "Messy": (
        messy,
        {"separator": ";", "skip_lines": 2, "skip_rows_after_header": 1, "decimal_comma": True}
        | {"null_values": STATUSES[:3]},
    ),
    "A thousands mark in every number": (grouped, {}),
    "Long, with quality": (long, {}),
}


def _write(kind, megabytes, file):
    for first_row in count(0, CHUNK_ROWS):
        file.write(kind(readings(first_row), not first_row))
        if file.tell() >= megabytes * 10**6:
            break


def reading(bench):
    megabytes = bench.scaled(500)
    yield f"File of {megabytes} MB", "`inspect`", "Peak", "`polars.read_csv`", "Peak", "Times as long"
    for name, (kind, options) in KINDS.items():
        path = bench.file(f"{kind.__name__}-{megabytes}.csv", partial(_write, kind, megabytes))
        ours, theirs = bench.calls(entries.inspect, path, True), bench.calls(peers.read_csv, path, options)
        cells = (cell for calls in (ours, theirs) for cell in (duration(calls.best), size(calls.peak)))
        yield name, *cells, ratio(ours.best / theirs.best)
