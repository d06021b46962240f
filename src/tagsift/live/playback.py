"""A table as a feed: its rows as JSON Lines, each when it is due."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl

from tagsift.plant.grid import SECOND
from tagsift.plant.table import Table

_CELLS_AT_ONCE = 2**18
# Nobody wants to sit through a shutdown.
_LONGEST_PAUSE_IN_ROWS = 10


def schedule(table: Table) -> np.ndarray:
    """Each row's seconds from the start at the plant's own pace. Rows without times are a second apart."""
    if table.time is None or len(table) < 2:
        return np.arange(len(table), dtype=float)
    steps = np.diff(table.time.dt.epoch("us").to_numpy()) / SECOND
    return np.append(0, np.cumsum(np.minimum(steps, _LONGEST_PAUSE_IN_ROWS * np.median(steps))))


def play(table: Table, speed: float) -> Iterator[str]:
    """Whole lines, as many at once as are due. `speed` is a multiple of the plant's pace, or infinite."""
    due, began, done = schedule(table) / speed, time.monotonic(), 0
    while done < len(table):
        rows = slice(done, done + max(_CELLS_AT_ONCE // len(table.names), 1))
        lines, first = _as_written(table, rows).write_ndjson().split("\n")[:-1], done
        while done < first + len(lines):
            time.sleep(min(max(due[done] - (time.monotonic() - began), 0), 3600))
            ready = min(int(due.searchsorted(time.monotonic() - began, side="right")), first + len(lines))
            if ready > done:
                yield "\n".join(lines[done - first : ready - first]) + "\n"
                done = ready


def _as_written(table: Table, rows: slice) -> pl.DataFrame:
    # A float of single precision would print shorter, and be read back as another number.
    frame = table.store.frame(table.names, rows).cast(pl.Float64)
    frame = frame.with_columns(
        pl.Series(name, states).gather(frame[name].cast(pl.UInt32)) for name, states in table.states.items()
    )
    if table.time is None:
        return frame
    pattern = "%Y-%m-%dT%H:%M:%S%.f" + "%:z" * bool(table.time[0].tzinfo)
    heading = "timestamp" if "time" in frame.columns else "time"
    return frame.insert_column(0, table.time[rows].dt.to_string(pattern).alias(heading))
