"""A feed's cells as numbers: states, words for on and off, other spellings, and what is no reading."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from tagsift.analysis.model import Model
from tagsift.analysis.readings import state_code
from tagsift.arrays import Floats
from tagsift.errors import InputError
from tagsift.live.batch import Signals
from tagsift.live.health import Health
from tagsift.plant.names import fold
from tagsift.readers import vocabulary
from tagsift.readers.numbers import NumberReader
from tagsift.readers.options import ReadOptions
from tagsift.readers.sheet import Request
from tagsift.readers.signals import ABSURD, SENTINELS, Cleaner

_OFF_AND_ON = {word: float(code) for pair in vocabulary.OFF_AND_ON for code, word in enumerate(pair)}
_SWAP_MARKS = str.maketrans(".,", ",.")


class Values:
    def __init__(self, source: str, model: Model, options: ReadOptions, health: Health) -> None:
        self.model, self.options, self.health = model, options, health
        self.numbers = NumberReader(source, options.decimal, mark=options.decimal, units=dict(model.units))
        self._is_state = np.array([name in model.states for name in model.names])
        self._missing_words = {fold(word) for word in options.missing}
        given = [_plain(word.replace(",", ".")) for word in options.missing]
        self._suspects = np.sort([*SENTINELS, *(number for number in given if number is not None), math.inf])
        self._is_reading = lru_cache(10_000)(self._is_reading_uncached)
        self._state = lru_cache(10_000)(self._state_uncached)

    def read(self, cells: Sequence[Any], signals: Signals, written: bool = False) -> Floats:
        """NaN for a bad reading. Cells that are all `written` as text may have decimal commas."""
        values, plain = None, cells
        if written and self.numbers.mark == ",":
            plain = "\n".join(cells).translate(_SWAP_MARKS).split("\n")
        with suppress(TypeError, ValueError, OverflowError):
            values = np.fromiter(plain, float, len(cells))
        if values is None:
            values = self._one_by_one(cells, plain, signals)
        values[~(np.abs(values) < (math.inf if self.options.keep_sentinels else ABSURD))] = np.nan
        nearest = self._suspects.take(self._suspects.searchsorted(values), mode="clip")
        for place in np.flatnonzero(nearest == values).tolist():
            if not self._is_reading(int(signals[place]), float(values[place])):
                values[place] = np.nan
        if self.model.states:
            for place in np.flatnonzero(self._is_state[signals]).tolist():
                values[place] = self._state(int(signals[place]), _as_text(cells[place]))
        return values

    def _one_by_one(self, cells: Sequence[Any], plain: Sequence[Any], signals: Signals) -> Floats:
        numbers = list(map(_plain, plain))
        values, odd = np.array(numbers, float), dict[int, list[int]]()
        for place in np.flatnonzero(np.isnan(values)).tolist():
            if (
                isinstance(cell := cells[place], str)
                and len(cell) < 100
                and not self._is_state[signals[place]]
            ):
                if any(map(str.isdigit, cell)):
                    odd.setdefault(int(signals[place]), []).append(place)
                elif (word := fold(cell)) not in self._missing_words:
                    values[place] = _OFF_AND_ON.get(word, math.nan)
        if odd:
            self._as_in_files(cells, odd, values)
        return values

    def _as_in_files(self, cells: Sequence[Any], odd: dict[int, list[int]], values: Floats) -> None:
        height, names = max(map(len, odd.values())), self.model.names
        columns = {
            names[signal]: [encodable(cells[place]) for place in places] + [None] * (height - len(places))
            for signal, places in odd.items()
        }
        try:
            numbers, _ = self.numbers.read(pl.DataFrame(columns))
        except InputError as error:
            if not self.health.rows:
                raise
            self.health.note(f"{error} Until then such readings count as missing.")
            return
        for signal, places in odd.items():
            values[places] = numbers[names[signal]].to_numpy()[: len(places)]

    def _is_reading_uncached(self, signal: int, value: float) -> bool:
        """A file's own readings show whether -9999 stands apart. Here the history's range stands in."""
        scalings = [profile.scaling for profile in self.model.normal.profiles]
        usual = [s.centre[signal] + spread * s.scale[signal] for s in scalings for spread in (-2.3, 2.3)]
        cleaned = Cleaner(Request(self.options)).clean(pl.Series("value", [value, *usual]), None)
        return cleaned is not None and not math.isnan(cleaned[0])

    def _state_uncached(self, signal: int, text: str) -> float:
        states, word = self.model.states[self.model.names[signal]], fold(text)
        state = text if text in states else next((state for state in states if fold(state) == word), None)
        if state is None and (word in self._missing_words or vocabulary.STATUS.fullmatch(text)):
            return math.nan
        return state_code(states, state or text)


def _plain(cell: Any) -> float | None:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return None


def _as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()[:200]
    return str(cell).removesuffix(".0") if isinstance(cell, int | float) else ""


def encodable(text: str) -> str:
    """JSON can spell half a character, which polars refuses."""
    return text.encode(errors="replace").decode()
