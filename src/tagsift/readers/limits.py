"""Sizes past which input is refused, before it fills the memory."""

from tagsift.errors import InputError

COLUMNS = 50_000
# A grid may have so many cells, or so many times the cells that were read if that is more.
GRID_CELLS = 1_000_000_000
GRID_GROWTH = 10
UNPACKED_BYTES = 200 * 10**9
LINE_BYTES = 10_000_000
PACKING_RATIO = 500
WORKBOOK_BYTES = 2 * 10**9
WORKBOOK_CELLS = 200_000_000


def check(source: str, size: float, limit: int, what: str, remedy: str) -> None:
    if size > limit:
        raise InputError(f"{source} has {size:,.0f} {what}; the limit is {limit:,}. {remedy}")


def check_columns(source: str, count: int) -> None:
    check(source, count, COLUMNS, "columns or tags", "Export fewer tags, with one row per time or reading.")
