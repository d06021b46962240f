"""Which quality marks mean a bad reading, judged as in a file on the marks so far."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from tagsift.arrays import Flags
from tagsift.live.decoding.values import encodable
from tagsift.live.health import Health
from tagsift.readers.numbers import NumberReader
from tagsift.readers.options import ReadOptions
from tagsift.readers.quality import bad_rows
from tagsift.readers.sheet import Request, Sheet

_MOST_MARKS = 500


class Quality:
    """One column or key. An empty mark is good."""

    def __init__(self, heading: str, options: ReadOptions, health: Health) -> None:
        self.heading, self.options, self.health = heading, options, health
        self._counts: Counter[str] = Counter()
        self._bad: dict[str, bool] = {}
        self._due = 0

    def bad(self, marks: Sequence[str]) -> Flags:
        for mark, count in Counter(marks).items():
            if mark in self._counts or len(self._counts) < _MOST_MARKS:
                self._counts[mark] += count
        if len(self._counts) > len(self._bad) or self._counts.total() > self._due:
            self._judge()
        return np.array([self._bad.get(mark, True) for mark in marks], bool)

    def _judge(self) -> None:
        marks, self._due = list(self._counts), 2 * self._counts.total()
        # The commonest mark stands twice, as it may be what tells the good code.
        cells = [encodable(mark) for mark in (*marks, self._counts.most_common(1)[0][0])]
        sheet = Sheet("", pl.DataFrame({self.heading: cells}), np.arange(len(cells)), NumberReader(""))
        request = Request(self.options)
        self._bad = dict(zip(marks, bad_rows(sheet, self.heading, request).tolist(), strict=False))
        for note in request.account.notes():
            self.health.note(note)
