"""Workbooks: xlsx, xls, and the formats before Excel 5."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tagsift.errors import InputError, listed
from tagsift.plant.names import match_name
from tagsift.readers import limits
from tagsift.readers.account import Account
from tagsift.readers.clutter import without_clutter
from tagsift.readers.heading import TOP_ROWS, find_heading
from tagsift.readers.numbers import NumberReader, stack
from tagsift.readers.sheet import Request, Sheet
from tagsift.readers.vocabulary import with_role

if TYPE_CHECKING:
    import fastexcel

ZIP, OLE, EARLY_EXCEL = (
    b"PK\x03\x04",
    b"\xd0\xcf\x11\xe0",
    (b"\x09\x00\x04", b"\x09\x02\x06", b"\x09\x04\x06"),
)


@dataclass(frozen=True)
class _Tab:
    """A sheet's cells as text that loses nothing. If some have commas, `typed` has those typed as text."""

    cells: pl.DataFrame
    typed: pl.DataFrame | None = None


def read_workbook(path: Path, signature: bytes, request: Request) -> list[Sheet]:
    """The largest table, and every sheet with the same headings, such as one per month."""
    if signature.startswith(ZIP):
        _check_size(path)
    tabs = dict(
        _early_tabs(path) if signature.startswith(EARLY_EXCEL) else _tabs(path, request.options.sheet)
    )
    if len(tabs) == 1:
        request.account.understood("format", f"workbook, sheet {listed(tabs)}")
        return [_to_sheet(str(path), tab, request) for tab in tabs.values()]
    sheets, refusal = {}, InputError(f"{path} is empty. Export it again.")
    for name in sorted(tabs, key=lambda name: len(tabs[name].cells)):
        try:
            sheets[name] = _to_sheet(
                f"{path}, sheet {name!r}", tabs[name], replace(request, account=Account())
            )
        except InputError as error:
            # A cover sheet need not be a table, but the longest sheet must.
            if len(tabs[name].cells) == max(len(tab.cells) for tab in tabs.values()) > 100:
                raise
            refusal = error
    if not sheets:
        raise refusal

    def merit(sheet: Sheet) -> tuple[int, int]:
        roles = sum(bool(with_role(sheet.frame.columns, role)) for role in request.roles)
        return roles, len(sheet) * sheet.frame.width

    headings = set(max(sheets.values(), key=merit).frame.columns)
    chosen = [tab for tab in tabs if tab in sheets and set(sheets[tab].frame.columns) == headings]
    request.account.understood("format", f"workbook, sheet {listed(chosen)}")
    for tab in tabs:
        if tab not in chosen and len(tabs[tab].cells):
            request.account.name(tab, "other sheet", "not read (choose with --sheet)")
    return [_to_sheet(sheets[tab].source, tabs[tab], request) for tab in chosen]


def _check_size(path: Path) -> None:
    remedy = "Save the table as CSV."
    with zipfile.ZipFile(path) as archive:
        if not any(name.startswith(("xl/", "content.xml")) for name in archive.namelist()):
            raise InputError(f"{path} is a zip archive, not a workbook. Unpack it and give the files.")
        size = sum(member.file_size for member in archive.infolist())
        limits.check(str(path), size, limits.WORKBOOK_BYTES, "bytes once unpacked", remedy)
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                limits.check(
                    str(path), width * int(corner[2]), limits.WORKBOOK_CELLS, "cells in a sheet", remedy
                )


def _tabs(path: Path, wanted: str | None) -> Iterator[tuple[str, _Tab]]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        tabs = book.sheet_names
        if wanted is not None:
            if (tab := match_name(wanted, tabs)) is None:
                raise InputError(f"{path} has no sheet {wanted!r}. Its sheets are {listed(tabs, 20)}.")
            tabs = [tab]
        for tab in tabs:
            yield tab, _load(book, tab)
    except fastexcel.FastExcelError as error:
        raise OSError(str(error).splitlines()[0]) from None


def _load(book: "fastexcel.ExcelReader", name: str) -> _Tab:
    def load(dtype: "fastexcel.DType") -> list[pl.Series]:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars().get_columns()

    # As text, numbers are rounded to nine decimals; as numbers, text is lost.
    cells = pl.DataFrame(
        [_restored(text, exact) for text, exact in zip(load("string"), load("float"), strict=True)]
    )
    if not any(column.str.contains(r"^-?[\d.]+,\d+$").any() for column in cells):
        return _Tab(cells)
    # Stored numbers convert to booleans and typed ones do not.
    pairs = [(text, flags.is_not_null()) for text, flags in zip(cells, load("boolean"), strict=True)]
    # A fourth decimal shows that the point of a stored 1.234 separates no thousands.
    marked = (text.str.replace(r"^-?\d+\.\d{3}$", "${0}0").zip_with(stored, text) for text, stored in pairs)
    return _Tab(pl.DataFrame(list(marked)), pl.DataFrame([text.set(stored, None) for text, stored in pairs]))


def _restored(text: pl.Series, exact: pl.Series) -> pl.Series:
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    # A cell that holds only a time of day comes with the spreadsheet's day zero.
    return exact.cast(pl.String).zip_with(rounded, text).str.strip_prefix("1899-12-31 ")


def _early_tabs(path: Path) -> Iterator[tuple[str, _Tab]]:
    import xlrd  # type: ignore[import-untyped, unused-ignore]

    def text(cell: xlrd.sheet.Cell) -> str | None:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return str(xlrd.xldate_as_datetime(float(cell.value), book.datemode)).removeprefix("1899-12-31 ")
        return None if cell.ctype == xlrd.XL_CELL_ERROR else str(cell.value).removesuffix(".0") or None

    try:
        book = xlrd.open_workbook(str(path), logfile=io.StringIO(), encoding_override="cp1252")
    except Exception as error:  # A damaged file raises whatever it happens to run into.
        raise OSError(str(error)) from None
    for tab in book.sheets():
        columns = (
            pl.Series(str(place), list(map(text, tab.col(place))), pl.String) for place in range(tab.ncols)
        )
        yield tab.name, _Tab(pl.DataFrame(list(columns)))


def _to_sheet(source: str, tab: _Tab, request: Request) -> Sheet:
    top = tab.cells.head(min(TOP_ROWS, 50 + 100_000 // max(tab.cells.width, 1)))
    heading = find_heading(
        [[(cell or "").strip() for cell in row] for row in top.iter_rows()], source, request
    )
    names = dict(zip(tab.cells.columns, heading.names, strict=True))
    numbers = NumberReader(source, request.options.decimal)
    if tab.typed is not None:
        numbers.learn(stack(tab.typed[heading.start :].rename(names)))
    rows = np.arange(heading.start, len(tab.cells)) + 1
    return without_clutter(
        Sheet(source, tab.cells[heading.start :].rename(names), rows, numbers), heading, request
    )
