"""Blocks of delimited text as columns: polars reads the plain numbers, and the rest is read as text."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tagsift.errors import InputError
from tagsift.readers.blocks import TOP_BYTES
from tagsift.readers.cells import kind
from tagsift.readers.numbers import WORDS, NumberReader, stack

# The column that catches a cell past the last heading.
OVERFLOW = "\0"
_SWAP_MARKS = bytes.maketrans(b".,", b",.")


def split_rows(lines: Sequence[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows with stripped cells, and the number of the line that each ends on."""
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    numbered = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    return [row for row, _ in numbered], [end for _, end in numbered]


@dataclass
class BlockParser:
    """Turns one block after another into columns. `line` is the number of the next block's first row."""

    source: str
    separator: str
    names: list[str]
    numbers: NumberReader
    line: int
    clean_so_far: bool = True

    def choose_types(self, rows: Sequence[Sequence[str]], verbatim: set[str | None]) -> None:
        """A number column that later turns to text loses nothing: its words are kept beside it."""
        self.first_line = self.line
        self.schema: dict[str, pl.DataType] = {}
        sample = [row for row in rows if any(row)]
        sample = sample[: max(10, 5000 // len(self.names))]
        columns = {
            name: [row[place] for row in sample if place < len(row) and row[place]]
            for place, name in enumerate(self.names)
        }
        for name, cells in columns.items():
            kinds = Counter(map(kind, cells[:: len(cells) // 8 + 1]))
            if name not in verbatim and kinds["number"] >= kinds["text"] + kinds["time"]:
                self.schema[name] = pl.Float64()
            else:
                self.schema[name] = pl.Categorical() if len(set(cells)) < 0.6 * len(cells) else pl.String()
        self.numeric = [name for name, dtype in self.schema.items() if dtype == pl.Float64]
        self.schema[OVERFLOW] = pl.Categorical()

    def parse(self, block: bytes) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The block's cells, and the words in its number columns."""
        spaced = self.separator == " " or (
            b'"' in block and f'{self.separator} "'.encode() in block[:TOP_BYTES]
        )
        try:
            frame, words = self._parse(self._requoted(block) if spaced else block)
        except pl.exceptions.ComputeError:
            frame, words = self._parse(self._requoted(block))
        self.line += len(frame)
        return frame if frame[OVERFLOW].count() else frame.drop(OVERFLOW), words

    def _parse(self, block: bytes) -> tuple[pl.DataFrame, pl.DataFrame]:
        as_text = self.schema | dict.fromkeys(self.numeric, pl.String())
        if self.line == self.first_line and self.numeric:
            top = self._read(block, as_text, n_rows=max(10, 10_000 // len(self.names)))
            self.numbers.learn(stack(top[self.numeric]))
        commas = self.numbers.mark == ","
        if not self.numeric or (self.clean_so_far and not commas):
            try:
                return self._read(block, self.schema), WORDS.to_frame()
            except pl.exceptions.ComputeError:
                if not self.numeric:
                    raise
                self.clean_so_far = False
        # With the marks swapped, 1,5 is a plain number, and 1.500 is left for the reader of thousands.
        plain = block.translate(_SWAP_MARKS) if commas else block
        numbers = self._read(
            plain, as_text | dict.fromkeys(self.numeric, pl.Float64()), self.numeric, commas, True
        )
        unread = [column.name for column in numbers if column.has_nulls()]
        others = [name for name, dtype in self.schema.items() if dtype != pl.Float64]
        text = self._read(block, as_text, [*others, *unread])
        words = WORDS.to_frame()
        if unread:
            numbers, words = self.numbers.complete(numbers, text[unread])
        if self.numbers.mark == "," and not commas:
            return self._parse(block)  # The first proof of decimal commas lay deep in this block.
        return numbers.hstack(text[others])[list(self.schema)], words

    def _read(
        self,
        block: bytes,
        schema: dict[str, pl.DataType],
        columns: Sequence[str] | None = None,
        swapped: bool = False,
        lenient: bool = False,
        n_rows: int | None = None,
    ) -> pl.DataFrame:
        separator = self.separator.encode().translate(_SWAP_MARKS if swapped else None).decode()
        scan = pl.scan_csv(
            block,
            has_header=False,
            separator=separator,
            schema=schema,
            n_rows=n_rows,
            ignore_errors=lenient,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
        return (scan if columns is None else scan.select(pl.selectors.by_name(columns))).collect()

    def _requoted(self, block: bytes) -> bytes:
        """Strict CSV from what spreadsheets accept: inch marks in cells, and spaces before quotes."""
        rows, ends = split_rows(
            io.StringIO(block.decode(errors="replace") + "\n\0").readlines(), self.separator
        )
        if rows.pop() != ["\0"]:
            line = self.line + (ends[-2] if len(ends) > 1 else 0)
            raise InputError(
                f"{self.source}, row {line}: a quote opens and never closes. Close or remove it."
            )
        strict = io.StringIO()
        csv.writer(strict, delimiter=self.separator, lineterminator="\n").writerows(
            rows[: len(rows) - (not rows[-1])]
        )
        return strict.getvalue().encode()
