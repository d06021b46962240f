"""Tables as CSV files that a spreadsheet opens safely."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from tagsift.arrays import Singles

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
# A piece whose text stays in the processor's cache.
_CELLS_AT_ONCE = 2**18


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    headings = pl.Series(table.columns).str.replace(_FORMULA, "'$1")
    table = table.with_columns(pl.selectors.string().str.replace(_FORMULA, "'$1"))
    # Excel needs the byte-order mark for anything but ASCII, and other programs are happier without.
    marked = any(
        texts.str.contains("[^[:ascii:]]").any() for texts in (headings, *table.select(pl.selectors.string()))
    )
    with path.open("wb") as file:
        pl.DataFrame([headings.to_list()], orient="row").write_csv(
            file, include_header=False, include_bom=marked
        )
        table.write_csv(file, include_header=False, datetime_format=_time_format(table))


def write_tenths(
    time: pl.Series, names: Sequence[str], blocks: Iterable[tuple[slice, Singles]], path: Path
) -> None:
    """Write blocks of signals × rows as they come, each row after its time."""
    from tagsift.kernels.digits import LONGEST_CELL, csv_lines

    write_csv(pl.DataFrame(schema=[time.name, *names]), path)
    size = max(_CELLS_AT_ONCE // len(names), 16)
    text = np.empty(size * (len(names) * LONGEST_CELL + 64), np.uint8)
    with path.open("ab") as file:
        for rows, values in blocks:
            for first in range(0, values.shape[1], size):
                times = time[rows][first : first + size].to_frame()
                leads = times.write_csv(include_header=False, datetime_format=_time_format(times)).encode()
                piece = np.ascontiguousarray(values[:, first : first + size])
                file.write(text[: csv_lines(piece, np.frombuffer(leads, np.uint8), text)].data)


def _time_format(table: pl.DataFrame) -> str:
    return "%Y-%m-%dT%H:%M:%S%.f" + "%:z" * any(getattr(dtype, "time_zone", None) for dtype in table.dtypes)
