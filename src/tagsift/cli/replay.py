"""`tagsift replay`."""

import math
import sys
from datetime import timedelta

from tagsift.cli import terminal
from tagsift.cli.options import AS_FOUND, Data, Reading
from tagsift.errors import InputError, counted
from tagsift.plant.durations import format_duration

_ROWS_PER_SECOND = 20


def replay(data: Data, /, *, speed: str | None = None, read: Reading = AS_FOUND) -> None:
    """Play a file as JSON Lines on standard output, to pipe into `tagsift watch -`.

    Args:
        speed: How many times faster than the plant, like 600, or `max`. By default 20 rows a second.
    """
    from tagsift.live.playback import play, schedule
    from tagsift.readers.table import read_table

    factor = None if speed is None else _factor(speed)
    with terminal.showing_progress():
        table = read_table(data, read)
    terminal.print_notes(table.notes)
    seconds = schedule(table)[-1]
    factor = factor or _ROWS_PER_SECOND * seconds / len(table) or math.inf
    if 1 < seconds / factor < 1e9:
        span = format_duration(timedelta(seconds=round(seconds / factor)))
        terminal.print_notes([f"Playing {counted(len(table), 'row')} in {span}; --speed changes that."])
    for lines in play(table, factor):
        sys.stdout.buffer.write(lines.encode())
        sys.stdout.buffer.flush()


def _factor(speed: str) -> float:
    try:
        factor = math.inf if speed.lower() == "max" else float(speed.lower().removesuffix("x"))
    except ValueError:
        factor = 0
    if not factor > 0:
        raise InputError(f"--speed {speed!r} is not a positive number. Give one like 600, or max.")
    return factor
