"""Run the cleaner over a sheet: column by column in memory, or share by share where it is stored."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from tagsift.plant.columns import Column, Share, Stored, Survey
from tagsift.plant.signals import ALL, in_shares
from tagsift.plant.survey import map_shares, survey
from tagsift.readers.options import ReadOptions
from tagsift.readers.sheet import Request, Sheet
from tagsift.readers.shelf import StoredFrame
from tagsift.readers.signals import Cleaner, signal_type
from tagsift.workers.threads import map_threads

# For each column its signal if it is one, and the cleaner that has its notes.
_Outcomes = dict[str, tuple[Column | None, Cleaner | None]]


def cleaned(sheet: Sheet, cleaner: Cleaner) -> Iterator[Column]:
    """The sheet's signals. In memory, each column is freed as soon as its cleaned copy has been taken."""
    if isinstance(sheet.frame, StoredFrame):
        return _clean_stored(sheet, sheet.frame, cleaner)
    waiting, words = sheet.drop(sheet.kept).cells().get_columns()[::-1], _by_column(sheet.words)
    signals = (
        cleaner.clean(column, words.get(column.name)) for column in (waiting.pop() for _ in sheet.names)
    )
    return (signal for signal in signals if signal is not None)


def _by_column(words: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {part["column"][0]: part for part in words.partition_by("column")} if len(words) else {}


def _clean_stored(sheet: Sheet, frame: StoredFrame, cleaner: Cleaner) -> Iterator[Column]:
    """Numbers stay where they are, with a list of their bad values. Columns with words are written anew.

    Each column gets a cleaner of its own, so that the notes are in the order of the columns.
    """
    worded = {*frame.words, *sheet.words["column"].unique()}
    numbers = [
        replace(column, dtype=dtype)
        for column in map(frame.cells.__getitem__, sheet.names)
        if isinstance(column, Stored) and column.name not in worded and (dtype := signal_type(column.dtype))
    ]
    done: _Outcomes = {}
    suspects = []
    for column, found in zip(numbers, survey(numbers, range(len(sheet))), strict=True):
        _, low, high = found.extent
        if low is None or high is None or cleaner.is_ordinary(low, high):
            done[column.name] = replace(column, survey=found), None
        else:
            suspects.append(column)

    shares = [Share(share, ALL) for share in in_shares(suspects, len(sheet))]
    results = map_shares(partial(_bad_values, cleaner.options), shares, "Cleaning")
    for column, (bad, found, own) in zip(suspects, chain.from_iterable(results), strict=True):
        done[column.name] = replace(column, bad=bad, survey=found), own

    def rewrite(names: Sequence[str]) -> _Outcomes:
        part, cleaners = (
            sheet.select(names).loaded(),
            {name: Cleaner(Request(cleaner.options)) for name in names},
        )
        words = _by_column(part.words)
        signals = (cleaners[cells.name].clean(cells, words.get(cells.name)) for cells in part.cells())
        put = {
            column.name: column for column in frame.shelf.put(*(each for each in signals if each is not None))
        }
        return {name: (put.get(name), own) for name, own in cleaners.items()}

    if others := in_shares([name for name in sheet.names if name not in done], len(sheet)):
        for rewritten in map_threads(rewrite, others, stage="Cleaning"):
            done |= rewritten
    for signal, notes in map(done.__getitem__, sheet.names):
        if notes:
            cleaner.absorb(notes)
        if signal is not None:
            yield signal


def _bad_values(options: ReadOptions, share: Share) -> list[tuple[tuple[float, ...], Survey, Cleaner]]:
    """For each column of floats the values that the cleaner rejects, what is left, and the cleaner."""
    results = []
    for cells in share.load():
        signal = (cleaner := Cleaner(Request(options))).clean_numbers(cells)
        bad = np.unique(cells.filter(signal.is_nan()).drop_nans().to_numpy())
        results.append((tuple(bad.tolist()), Survey.of(signal), cleaner))
    return results
