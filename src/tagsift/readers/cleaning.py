"""Run the cleaner over a sheet: column by column in memory, or share by share where it is stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from tagsift.plant import columns
from tagsift.plant.columns import Column, Share, Stored, Survey
from tagsift.plant.signals import in_shares
from tagsift.readers.options import ReadOptions
from tagsift.readers.sheet import Request, Sheet
from tagsift.readers.shelf import StoredFrame
from tagsift.readers.signals import Cleaner
from tagsift.workers.tasks import map_tasks
from tagsift.workers.threads import map_threads

_STAGE = "Cleaning"


class _Recipe(NamedTuple):
    """How a stored column of numbers becomes a signal, and what that then holds."""

    dtype: pl.DataType
    bad: tuple[float, ...]
    survey: Survey

    @classmethod
    def between(cls, cells: pl.Series, signal: pl.Series) -> "_Recipe":
        bad = []
        if signal is not cells:
            bad = np.unique(cells.cast(signal.dtype).filter(signal.is_nan()).drop_nans().to_numpy()).tolist()
        return cls(signal.dtype, tuple(bad), Survey.of(signal))

    def of(self, column: Stored) -> Stored:
        return replace(column, dtype=self.dtype, bad=self.bad, survey=self.survey)


def cleaned(sheet: Sheet, cleaner: Cleaner) -> Iterator[Column]:
    """The sheet's signals. In memory, each column is freed as soon as its cleaned copy has been taken."""
    if isinstance(sheet.frame, StoredFrame):
        return iter(_clean_stored(sheet, sheet.frame, cleaner))
    return _clean_each(list(sheet.each(sheet.names))[::-1], sheet.words, cleaner)


def _clean_each(waiting: list[pl.Series], words: pl.DataFrame, cleaner: Cleaner) -> Iterator[pl.Series]:
    by_column = words.partition_by("column", as_dict=True) if len(words) else {}
    while waiting:
        column = waiting.pop()
        if (signal := cleaner.clean(column, by_column.get((column.name,)))) is not None:
            yield signal


def _clean_stored(sheet: Sheet, frame: StoredFrame, cleaner: Cleaner) -> list[Column]:
    """Numbers stay where they are, with a list of their bad values. Columns with words are written anew."""
    worded = {*sheet.texts, *frame.words, *sheet.words["column"].unique()}

    plain = {
        name: column
        for name, column in frame.cells.items()
        if name not in worded and isinstance(column, Stored)
    }

    def here(names: Sequence[str]) -> tuple[Mapping[str, _Recipe | Stored], Cleaner]:
        own, part = Cleaner(Request(cleaner.options)), sheet.select(names).loaded()
        cells = {column.name: column for column in part.cells()}
        return {
            signal.name: _Recipe.between(cells[signal.name], signal)
            if signal.name in plain
            else frame.shelf.put(signal)
            for signal in _clean_each([*cells.values()][::-1], part.words, own)
        }, own

    shares = [tuple(names) for names in in_shares(sheet.names, len(sheet))]
    portable = [
        names for names in shares if all(name in plain and columns.is_shared(plain[name]) for name in names)
    ]
    results: dict[tuple[str, ...], tuple[Mapping[str, _Recipe | Stored], Cleaner]] = {}
    if portable:
        tasks = [Share(plain[name] for name in names) for names in portable]
        results |= zip(
            portable, map_tasks(partial(_clean_numbers, cleaner.options), tasks, stage=_STAGE), strict=True
        )
    if local := [names for names in shares if names not in results]:
        results |= zip(local, map_threads(here, local, stage=_STAGE), strict=True)
    signals: list[Column] = []
    for found, own in map(results.__getitem__, shares):
        cleaner.absorb(own)
        signals += [how.of(plain[name]) if isinstance(how, _Recipe) else how for name, how in found.items()]
    return signals


def _clean_numbers(options: ReadOptions, share: Share) -> tuple[dict[str, _Recipe], Cleaner]:
    cleaner = Cleaner(Request(options))
    return {
        cells.name: _Recipe.between(cells, signal)
        for cells in columns.load(share)
        if (signal := cleaner.clean(cells, None)) is not None
    }, cleaner
