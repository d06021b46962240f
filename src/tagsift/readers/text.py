"""Delimited text: find its separator and headings, then read it block by block."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
import polars as pl

from tagsift import progress
from tagsift.errors import InputError
from tagsift.readers.blocks import BLOCK_BYTES, TOP_BYTES, read_blocks
from tagsift.readers.cells import kind
from tagsift.readers.clutter import without_clutter
from tagsift.readers.csv_parser import OVERFLOW, BlockParser, split_rows
from tagsift.readers.heading import TOP_ROWS, body_of, find_heading
from tagsift.readers.long_layout import value_columns
from tagsift.readers.numbers import WORDS, NumberReader
from tagsift.readers.sheet import Request, Sheet
from tagsift.readers.shelf import Shelf, StoredFrame
from tagsift.readers.shelving import Shelving
from tagsift.readers.spellings import CLOCK

_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}


def read_text(path: Path, request: Request) -> Sheet:
    source, options = str(path), request.options
    with path.open("rb") as file, closing(read_blocks(file, source, request)) as blocks:
        first = next(blocks, b"")
        lines = io.StringIO(first[:TOP_BYTES].decode(errors="replace")).readlines()
        lines = (lines[:-1] or lines if len(first) > TOP_BYTES else lines)[:TOP_ROWS]
        if (
            "".join(lines[:3])
            .lstrip()
            .lower()
            .startswith(("<?xml", "<html", "<!doctype", "<table", '{"', "[{"))
        ):
            raise InputError(f"{source} is XML, HTML or JSON, not a table of cells. Save it as CSV or xlsx.")
        separator = given_separator(options.separator) if options.separator else find_separator(lines)
        rows, ends = split_rows(lines, separator)
        heading = find_heading(with_clock_heading(rows) if separator == " " else rows, source, request)
        skipped = ends[heading.start - 1] if heading.start else 0
        first = first.split(b"\n", skipped)[-1]

        numbers = NumberReader(source, options.decimal, "," if separator == ";" else None)
        if not request.roles and options.layout != "wide":
            numbers.of_many_tags.update(value_columns(heading.names))
        parser = BlockParser(source, separator, heading.names, numbers, skipped + 1)
        parser.choose_types(rows[heading.start :], set(request.verbatim(heading.names)))
        expected = path.stat().st_size // BLOCK_BYTES + 1
        parsed = map(parser.parse, progress.track("Reading", chain([first], blocks), expected))
        frame, words = _joined(parsed, expected, request.shelf)
    numbers.of_many_tags.clear()  # It was a guess from the headings. Text columns can wait for the layout.
    sheet = Sheet(source, frame, np.arange(skipped + 1, parser.line, dtype=np.uint32), numbers, words)
    comma = ", decimal commas" if numbers.mark == "," else ""
    request.account.understood("format", f"text, {_SEPARATORS.get(separator, separator)}-separated{comma}")
    return without_clutter(_without_overflow(sheet, request), heading, request)


def _joined(
    blocks: Iterator[tuple[pl.DataFrame, pl.DataFrame]], expected: int, shelf: Shelf
) -> tuple[pl.DataFrame | StoredFrame, pl.DataFrame]:
    """The cells and words of all blocks, in memory unless the `expected` blocks would be too many."""
    parts, shelf.has_text = [], True
    for cells, words in blocks:
        parts.append((cells, words))
        shelf.cells += cells.height * cells.width
        if shelf.is_needed(cells.height * cells.width * (expected - 1)):
            shelving = Shelving(shelf)
            while parts:
                shelving.append(*parts.pop(0))
            for cells, words in blocks:
                shelving.append(cells, words)
                shelf.cells += cells.height * cells.width
            return shelving.frame(), WORDS.to_frame()
    starts = accumulate((cells.height for cells, _ in parts), initial=0)
    return (
        pl.concat([cells for cells, _ in parts], how="diagonal", rechunk=False),
        pl.concat(words.with_columns(pl.col("row") + next(starts)) for _, words in parts),
    )


def given_separator(name: str) -> str:
    separator = {word: sign for sign, word in _SEPARATORS.items()}.get(
        name.lower(), name.replace("\\t", "\t")
    )
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise InputError(f"--separator {name!r} is not one character. Give one like ; or tab or space.")
    return separator


def find_separator(lines: Sequence[str]) -> str:
    """The one that leaves the most numbers and times whole, which decimal commas do not."""
    sample = [line for line in lines if line.strip(" \t\r\n,;")]
    sample = sample if len(sample) < 60 else sample[-20:]

    def merit(separator: str) -> tuple[bool, bool, int, int]:
        rows = split_rows([line[:1000] + "\n" for line in sample], separator)[0]
        body = body_of(rows)
        splits = 2 * sum(len(row) > 1 for row in body) > len(body)
        values = (
            cell for row in body for cell in row if not re.search(r"[;|\t]|,.*,.*,|:\d\d,\S+[,.]", cell)
        )
        whole = sum(len(cell) for cell in values if kind(cell) in ("number", "time"))
        alike = max(Counter(map(len, rows)).values(), default=0)
        if separator == " ":
            splits = splits and all(kind(row[0]) != "text" and "number" in map(kind, row) for row in body)
        return splits, separator != " ", whole * splits, alike

    return max(_SEPARATORS, key=merit)


def with_clock_heading(rows: list[list[str]]) -> list[list[str]]:
    """Spaces also split a time into date and clock, which leaves the headings one short."""
    last = body_of(rows)[0] if any(rows) else []
    if len(last) < 2 or not CLOCK.fullmatch(last[1]):
        return rows
    return [
        [row[0], "", *row[1:]] if len(row) == len(last) - 1 > 0 and kind(row[0]) == "text" else row
        for row in rows
    ]


def _without_overflow(sheet: Sheet, request: Request) -> Sheet:
    """A row with more cells than headings is out of step, unless it ends in free text."""
    if OVERFLOW not in sheet.dtypes:
        return sheet
    extra, sheet = sheet.frame[OVERFLOW], sheet.drop([OVERFLOW])
    overflows = (extra.cast(pl.String).str.strip_chars() != "").fill_null(False).to_numpy()
    if not overflows.any():
        return sheet
    last = sheet.frame.columns[-1]
    if all(
        kind(str(cell).strip()) == "text"
        for cell in chain(extra.filter(overflows)[:99], sheet.text(last).filter(overflows)[:99])
    ):
        request.account.count(
            overflows.sum(), "row", f"with text past the last column, {last!r}, cut off there."
        )
        return sheet
    if overflows.mean() > 0.01 or request.labelled or request.roles:
        problem = (
            "more cells follow than there are headings. Quote cells that hold the separator, or mend the row."
        )
        raise sheet.error(int(overflows.argmax()), last, problem)
    request.account.count(overflows.sum(), "row", "with more cells than headings skipped.")
    return sheet.filter(~overflows)
