"""Large files with a row for each reading, dealt into batches of whole tags that fit in memory."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tagsift import progress
from tagsift.arrays import Ints
from tagsift.plant import signals
from tagsift.plant.names import fold, tidy, without_brackets
from tagsift.readers import limits, long_layout, quality
from tagsift.readers.cells import count_cells, distinct
from tagsift.readers.pairs import split_pairs
from tagsift.readers.sheet import KEPT, Request, Sheet
from tagsift.readers.shelf import Shelf, StoredFrame
from tagsift.readers.shelving import Shelving
from tagsift.readers.time_columns import find_time_columns

_SAMPLED_ROWS = 2**20
# A reading takes about as much memory, on its way to the grid, as this many cells of a wide table.
_CELLS_A_READING = 8


@dataclass
class _File:
    """`counts` has the readings of each tag as written."""

    sheet: Sheet
    layout: long_layout.Layout
    counts: Counter[str] = field(default_factory=Counter)


Batch = tuple[list[Sheet], list[long_layout.Layout]]


def by_tags(sheets: list[Sheet], request: Request) -> Iterator[Batch] | None:
    """Each batch has the rows of its tags from every file. Nothing if the files are small or not all long.

    What a rule decides for a whole file is decided here, and goes along as the file's layout.
    """
    if request.labelled or not request.shelf.is_needed():
        return None
    files = []
    for sheet in sheets:
        if not (layout := _long_layout(sheet, request)):
            return None
        files.append(_File(sheet, layout))
    if not all(_survey(file, request) for file in files):
        return None
    sheets.clear()
    batch_of = _share_out(files)
    dealt = [_deal(files.pop(0), batch_of, request.shelf) for _ in range(len(files))]
    count = max(batch_of.values()) + 1
    return (_load(dealt, batch) for batch in progress.track("Taking tags in turn", range(count), count))


def _long_layout(sheet: Sheet, request: Request) -> long_layout.Layout | None:
    if not long_layout.may_be_long(sheet, request):
        return None
    sample = sheet.part(slice(0, _SAMPLED_ROWS))
    if len(split_pairs(sample, request)) > 1 or not (times := find_time_columns(sample, request)):
        return None
    long = long_layout.find_long(sample.drop(times), sample.cells()[list(times)].hash_rows(), request)
    return long_layout.Layout(times, long) if long else None


def _survey(file: _File, request: Request) -> bool:
    """Count the tags and judge the qualities. False if rows take their date from the row above."""
    long, times = file.layout.long, file.layout.times
    dates = list(times[:1]) if len(times) > 1 else []
    qualities = Counter[str]()
    for piece in file.sheet.select([long.tag, *dates, *filter(None, [long.quality])]).pieces("Counting tags"):
        if any(map(_is_often_blank, piece.each(dates))):
            return False
        file.counts.update(count_cells(*distinct(piece.text(long.tag))))
        limits.check_columns(file.sheet.source, len(file.counts))
        if long.quality:
            qualities.update(count_cells(*distinct(piece.text(long.quality))))
    if long.quality:
        bad = quality.bad_marks(qualities, long.quality, request)
        file.layout = replace(file.layout, long=replace(long, bad_marks=bad))
    return True


def _is_often_blank(cells: pl.Series) -> bool:
    counts = count_cells(*distinct(cells))
    return sum(count for cell, count in counts.items() if not cell.strip()) > len(cells) / 20


def _share_out(files: Sequence[_File]) -> dict[str, int]:
    """The batch of each tag as written. Tags keep their order, and all spellings of one stay together."""
    stems = {tag: fold(without_brackets(tidy(tag))) for file in files for tag in file.counts}
    sizes = Counter[str]()
    for file in files:
        for tag, count in file.counts.items():
            sizes[stems[tag]] += count
    # Each batch costs some milliseconds for each file, so many files get fewer and larger batches.
    enough = signals.CELLS_A_SHARE // _CELLS_A_READING * min(len(files) // 50 + 1, 8)
    of_stem, batch, taken, left = {}, 0, 0, sizes.total()
    for stem, count in sizes.items():
        # No batch is small, or a few junk rows would be judged as if they were a whole file.
        if taken >= enough and left >= enough / 2:
            batch, taken = batch + 1, 0
        of_stem[stem], taken, left = batch, taken + count, left - count
    return {tag: of_stem[stem] for tag, stem in stems.items()}


@dataclass(frozen=True)
class _Dealt:
    """A file without its rows, and those of each batch, with their numbers in the column `KEPT`."""

    heading: Sheet
    layout: long_layout.Layout
    frames: dict[int, StoredFrame]


def _deal(file: _File, batch_of: dict[str, int], shelf: Shelf) -> _Dealt:
    piles = defaultdict[int, Shelving](lambda: Shelving(shelf))
    for piece in file.sheet.pieces("Sorting by tag"):
        tags, places = distinct(piece.text(file.layout.long.tag))
        batches: Ints = np.array([batch_of[tag] for tag in tags.fill_null("")])
        by_row = batches.astype(np.uint16)[places]
        for batch in np.unique(batches).tolist():
            part, pile = piece.filter(by_row == batch), piles[batch]
            pile.append(part.cells().hstack([pl.Series(KEPT, part.rows)]), part.words)
            pile.frame()  # This writes it. The waiting rows of all piles would be the whole file.
    heading = replace(file.sheet, frame=pl.DataFrame(), rows=np.arange(0), words=file.sheet.words.clear())
    return _Dealt(heading, file.layout, {batch: pile.frame() for batch, pile in piles.items()})


def _load(dealt: Sequence[_Dealt], batch: int) -> Batch:
    files, sheets = [file for file in dealt if batch in file.frames], []
    for file in files:
        frame = file.frames.pop(batch)
        sheets.append(replace(file.heading, frame=frame, rows=frame[KEPT].to_numpy()).drop([KEPT]).loaded())
    return sheets, [file.layout for file in files]
