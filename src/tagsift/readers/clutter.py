"""Rows among the data that are no data: empty ones, repeated headings and totals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tagsift.arrays import Flags
from tagsift.errors import InputError
from tagsift.plant.names import tidy
from tagsift.readers import vocabulary
from tagsift.readers.cells import kind
from tagsift.readers.heading import Heading
from tagsift.readers.sheet import Request, Sheet


def without_clutter(sheet: Sheet, heading: Heading, request: Request) -> Sheet:
    """Without empty rows, repeated headings, totals, and unnamed columns that hold nothing."""
    account, sheet = request.account, replace(sheet, units=heading.units, preamble=heading.preamble)
    unnamed = [name for name, cell in zip(heading.names, heading.written, strict=True) if not cell]
    blank = [name for part in sheet.shares(unnamed) for name in _blank_columns(part)]
    keep = _filled_rows(sheet)
    repeats = _repeated_headings(sheet, heading)
    account.count(len(repeats), "repeated heading row", "skipped.")
    keep[repeats] = False
    footer = _footer(sheet, pl.Series(keep).arg_true()[-8:].to_list())
    account.count(len(footer), "row", "of totals or remarks below the data skipped.")
    keep[footer] = False
    if not keep.any():
        raise InputError(f"{sheet.source} has headings but no rows of data. Export it again.")
    return sheet.filter(keep).drop(blank)


def _blank_columns(sheet: Sheet) -> set[str]:
    return {column.name for column in sheet.cells() if not column.count()} - set(
        sheet.words["column"].unique()
    )


def _filled_rows(sheet: Sheet) -> Flags:
    first = sheet.frame.columns[0]
    filled = np.concatenate([piece.frame[first].is_not_null() for piece in sheet.select([first]).pieces()])
    if not len(doubtful := np.flatnonzero(~filled)):
        return filled
    for part in sheet.filter(~filled).shares(sheet.frame.columns):
        filled[doubtful] |= part.cells().select(pl.any_horizontal(pl.all().is_not_null()))[:, 0].to_numpy()
        filled[doubtful[part.words["row"].to_numpy()]] = True
    return filled


def _rows_with(sheet: Sheet, name: str, texts: Sequence[str]) -> list[int]:
    """Where a column has one of these cells, none of which is a number."""
    found, start = [], 0
    for piece in sheet.select([name]).pieces():
        rows = piece.words.filter(pl.col("text").is_in(texts))["row"]
        if name in piece.texts:
            rows = pl.concat([rows, piece.frame[name].is_in(texts).arg_true()])
        found += (rows.sort() + start).to_list()
        start += len(piece)
    return found


def _cells(sheet: Sheet, position: int) -> list[str]:
    row = slice(position, position + 1)
    words = dict(sheet.all_words(row).select("column", "text").rows())
    cells = sheet.cells(row).row(0, named=True)
    return [words.get(name, "") if cell is None else tidy(str(cell)) for name, cell in cells.items()]


def _repeated_headings(sheet: Sheet, heading: Heading) -> list[int]:
    column = next((place for place, cell in enumerate(heading.written) if cell), None)
    if column is None:
        return []
    name, written = heading.names[column], [cell.casefold() for cell in heading.written]
    echoes = [
        form for cell in heading.written if cell for form in (cell, f" {cell}", f"{cell} ", f"\ufeff{cell}")
    ]
    repeats = []
    for count, position in enumerate(_rows_with(sheet, name, echoes)):
        row = [cell.casefold() for cell in _cells(sheet, position)]
        if all(cell == own for cell, own in zip(row, written, strict=True) if kind(own) == "text"):
            repeats.append(position)
            for below, extra in enumerate(heading.extra, position + 1):
                if below < len(sheet) and _cells(sheet, below) == extra:
                    repeats.append(below)
        elif all(kind(cell) in ("text", "") for cell in row) and len(set(row) & set(written) - {""}) > 1:
            problem = "other headings begin here. Save each table as a file of its own, and give them all."
            raise sheet.error(position, name, problem)
        elif count > 100 + len(repeats):
            break
    return repeats


def _footer(sheet: Sheet, last: Sequence[int]) -> list[int]:
    footer = []
    for position in reversed(last[1:]):
        cells = dict(zip(sheet.frame.columns, _cells(sheet, position), strict=True))
        filled = {name: cell for name, cell in cells.items() if cell}
        texts = [name for name, cell in filled.items() if kind(cell) in ("text", "time")]
        if len(texts) != 1:
            break
        name, cell = texts[0], filled[texts[0]]
        alone = len(filled) == 1 and (cell.startswith(("```", "#")) or name not in sheet.texts)
        if not (vocabulary.TOTAL.fullmatch(cell) or alone) or len(_rows_with(sheet, name, [cell])) > 1:
            break
        footer.append(position)
    return footer
