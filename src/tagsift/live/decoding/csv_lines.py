"""Lines of CSV, wide or long. A new heading may come at any time, as after a rotation."""

import csv
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter

import numpy as np
import polars as pl

from tagsift.arrays import Ints
from tagsift.errors import InputError, listed
from tagsift.live.batch import NEVER, REPORTED, SAMPLED, Batch
from tagsift.live.decoding.csv_layout import Layout, find_layout, shows_data
from tagsift.live.decoding.decoder import Decoder
from tagsift.live.decoding.tags import NO_SIGNAL
from tagsift.plant.cadence import regular_step
from tagsift.plant.names import fold
from tagsift.readers import vocabulary
from tagsift.readers.alignment import is_sparse
from tagsift.readers.cells import kind
from tagsift.readers.csv_parser import split_rows
from tagsift.readers.heading import TOP_ROWS
from tagsift.readers.track import Track

_RECENT_ROWS = 200
Row = list[str]


class CsvLines:
    """Attributes:
    top: Lines that wait until their headings can be told from their data.
    sample: The lines that the layout was last learned from.
    """

    def __init__(self, decoder: Decoder) -> None:
        self.decoder, self.top, self.sample = decoder, list[str](), ""
        self._layout: Layout | None = None
        self._headings: set[str] = set()
        self._asset = fold(decoder.options.asset or "")
        self._recent, self._blanks = np.zeros(0, np.int64), np.zeros(0)

    def read(self, lines: list[str], final: bool = False) -> list[Batch]:
        batches: list[Batch] = []
        while lines or (final and self.top):
            if self.top or not self._layout:
                self.top += lines
                if not (final or len(self.top) >= TOP_ROWS or shows_data(self.top, self.decoder)):
                    break
                lines, self.top = self.top, []
                lines = lines[self.learn(lines) :]
            assert self._layout
            rows, lines = self._split(lines, self._layout)
            if rows:
                batches.append(self._batch(rows, self._layout))
            if lines:
                self.top, lines = lines[:1], lines[1:]
        return batches

    def learn(self, lines: Sequence[str]) -> int:
        """Take the layout from the first lines of a file. Returns how many of them are no data."""
        # No more than it takes: among later lines, another heading might be taken for the first.
        starts = (lines[:count] for count in (12, 30, 200))
        sample = next((start for start in starts if self._ends_in_data(start)), lines[:TOP_ROWS])
        try:
            self._layout = find_layout(sample, self.decoder)
        except (InputError, csv.Error) as error:
            if not self._layout:
                damage = InputError(
                    f"{self.decoder.source} is not a table ({error}). Give CSV or JSON Lines."
                )
                raise (damage if isinstance(error, csv.Error) else error) from None
            self.decoder.malformed("looks like a heading, but no table follows", lines[0])
            return 1
        self._headings = {cell for cell in self._layout.heading.written if kind(cell) == "text"}
        self.sample = "\n".join(sample)
        return self._layout.first_line

    def _ends_in_data(self, lines: Sequence[str]) -> bool:
        """In a longer run of it than the details above a table make."""
        return all(shows_data(lines[: len(lines) - back], self.decoder) for back in (0, 2, 5))

    def _split(self, lines: list[str], layout: Layout) -> tuple[list[Row], list[str]]:
        """The rows up to a new heading, and the lines from there on."""
        separator, heading, rows = layout.separator, layout.heading, list[Row]()
        width, loose = len(heading.names), separator == " "
        for place, line in enumerate(lines):
            row = line.split(separator)
            if loose or '"' in line or line[:1] == " " or f"{separator} " in line:
                try:
                    (row,), _ = split_rows([line], separator)
                except (csv.Error, ValueError):
                    row = [line] * (width + 1)
            if not self._headings.isdisjoint(row[:3]) and not any(kind(cell) == "time" for cell in row[:20]):
                if row != heading.written:
                    return rows, lines[place:]
            elif len(row) > width and any(row[width:]):
                self.decoder.malformed("has more cells than there are headings", line)
            elif any(row) and row not in heading.extra:
                rows.append(row if len(row) >= width else row + [""] * (width - len(row)))
        return rows, []

    def _batch(self, rows: list[Row], layout: Layout) -> Batch:
        if layout.asset is not None:
            rows = self._of_the_asset(rows, layout.asset)
        if layout.tag is not None:
            return self._long(rows, layout, layout.tag)
        return self._wide(rows, layout) if rows else Batch()

    def _of_the_asset(self, rows: list[Row], column: int) -> list[Row]:
        assets = {cell: fold(cell) for cell in dict.fromkeys(row[column] for row in rows) if cell}
        if not self.decoder.options.asset:
            self._asset = self._asset or next(iter(assets.values()), "")
            if not (others := [cell for cell, asset in assets.items() if asset != self._asset]):
                return rows
            finding = f"{self.decoder.source} holds several assets: {listed([self._asset, *others])}."
            if not self.decoder.health.rows:
                raise InputError(f"{finding} Pick one with --asset.")
            self.decoder.health.note(f"{finding} Only the first is watched; pick one with --asset.")
        return [row for row in rows if assets.get(row[column]) == self._asset]

    def _stamps(self, rows: list[Row], layout: Layout) -> Ints:
        times = self.decoder.times
        return (
            times.stamps(list(map(itemgetter(*layout.time), rows)))
            if layout.time
            else times.next_rows(len(rows))
        )

    def _long(self, rows: list[Row], layout: Layout, column: int) -> Batch:
        tags, names = self.decoder.tags, layout.heading.names
        found = {tag: tags.find("", tag) for tag in dict.fromkeys(map(itemgetter(column), rows))}
        known = [row for row in rows if found[row[column]] != NO_SIGNAL]
        self.decoder.unknown(len(rows) - len(known))
        first, *others = layout.values
        for row in known if others else ():
            typed = (row[place] for place in layout.values)
            row[first] = next((cell for cell in typed if not vocabulary.STATUS.fullmatch(cell)), row[first])
        known = [row for row in known if row[first] or layout.qualities]
        if not known:
            return Batch()
        signals = np.array([found[row[column]] for row in known], np.int32)
        marks = {
            names[place]: (range(len(known)), [row[place] for row in known]) for place in layout.qualities
        }
        cells = [row[first] for row in known]
        return self.decoder.batch(self._stamps(known, layout), signals, cells, REPORTED, marks, written=True)

    def _wide(self, rows: list[Row], layout: Layout) -> Batch:
        width, stamps = len(layout.values), self._stamps(rows, layout)
        picked = map(itemgetter(*layout.values), rows)
        cells: list[str] = list(chain.from_iterable(picked) if width > 1 else picked)
        blank = np.zeros(len(cells), bool)
        if "" in cells:
            blank = ~np.fromiter(map(bool, cells), bool, len(cells))
            cells = [cell or "nan" for cell in cells]
        starts, names = np.arange(len(rows))[:, None] * width, layout.heading.names
        marks = {
            names[place]: ((starts + owners).ravel(), [row[place] for row in rows for _ in owners])
            for place, owners in layout.qualities.items()
            if owners
        }
        signals = np.tile(np.array(layout.signals, np.int32), len(rows))
        times, timed = np.repeat(stamps, width), stamps != NEVER
        is_table = not layout.time or self._is_table(
            stamps[timed], blank.reshape(-1, width)[timed].mean(axis=1)
        )
        batch = self.decoder.batch(
            times, signals, cells, SAMPLED if is_table else REPORTED, marks, written=True
        )
        # An empty cell is a missing reading in a table, and no news in rows that are written on change.
        # Where rows share a step of the grid, another may have the reading.
        shared = blank.any() and (np.diff(np.sort(self._recent)) <= self.decoder.model.step // 2).any()
        return (
            batch if is_table and not (shared or self.decoder.options.hold) else batch[~blank[times != NEVER]]
        )

    def _is_table(self, stamps: Ints, blanks: np.ndarray) -> bool:
        self._recent = np.concatenate([self._recent, stamps])[-_RECENT_ROWS:]
        self._blanks = np.concatenate([self._blanks, blanks])[-_RECENT_ROWS:]
        times = np.unique(self._recent)
        if len(times) < 3 or not (step := regular_step(times)):
            return len(times) < 3
        if not (empty := round(99 * float(self._blanks.mean()))):
            return True
        return not is_sparse(Track(times, [pl.Series([None] * empty + [0.0] * (100 - empty))]), times, step)
