"""Decide what each column is (numbers, on and off, states, or free text), and what in it is no reading."""

import math
from collections import Counter
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagsift.plant.names import fold
from tagsift.readers import vocabulary
from tagsift.readers.cells import as_text, distinct, kind, usual_spellings
from tagsift.readers.sheet import Request

MOST_STATES = 50
# Sentinels, each with how far it must stand from the other readings, in multiples of their spread.
SENTINELS = dict.fromkeys(
    (-999, -999.25, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999, -6999), 0.1
)
SENTINELS |= dict.fromkeys((-32767, -32768, -3276.8, -7999, -8888, -(2**31), 2**31 - 1, 2**32 - 1), 0.1)
SENTINELS |= dict.fromkeys((9999, 9999.9, 99999, 999999, 32767, 3276.7, 65535, 6553.5), 1)
SENTINELS |= dict.fromkeys((999.9, 888.8, -88.8, -99.9, -99.99), 2)
SENTINELS |= {float(np.float32(value)): distance for value, distance in SENTINELS.items()}
# The largest floats stand for overflow; no plant measures anything so large.
ABSURD = 1e30


class Cleaner:
    """Cleans the columns of one table. A bad reading comes out as NaN and an empty cell as null.

    Attributes:
        states: The values of each text signal.
        flawed: The signals that may hold NaN.
    """

    def __init__(self, request: Request) -> None:
        self.options, self.account = request.options, request.account
        self.states: dict[str, tuple[str, ...]] = {}
        self.flawed: set[str] = set()
        self._missing_words = {fold(word) for word in self.options.missing}
        numbers = (
            pl.Series(self.options.missing, dtype=pl.String)
            .str.replace(",", ".")
            .cast(pl.Float64, strict=False)
        )
        self._missing_numbers = numbers.drop_nulls()

    def clean(self, column: pl.Series, words: pl.DataFrame | None) -> pl.Series | None:
        """The column as floats, or nothing if it is no signal. `words` are its cells that were no numbers."""
        dtype = column.dtype
        if isinstance(dtype, pl.Categorical):
            own = column.to_frame("text").with_row_index("row").drop_nulls()
            words = own if words is None else pl.concat([own, words.drop("column")])
            column = pl.repeat(None, len(column), dtype=pl.Float64, eager=True).alias(column.name)
        elif (wanted := signal_type(dtype)) is None:
            return self._leave_out(column.name)
        elif wanted is not dtype:
            column = column.cast(wanted)
        return self.clean_numbers(column) if words is None else self._with_words(column, words)

    def absorb(self, later: "Cleaner") -> None:
        self.account.absorb(later.account)
        self.states |= later.states

    def is_ordinary(self, low: float, high: float) -> bool:
        """Whether numbers that reach from `low` to `high` are sure to need no cleaning."""
        plausible = low > -ABSURD and high < ABSURD and low not in SENTINELS and high not in SENTINELS
        return plausible and not len(self._missing_numbers)

    def _leave_out(self, name: str) -> pl.Series | None:
        self.account.name(name, "column", "of free text, ids or further times left out")
        return None

    def clean_numbers(self, column: pl.Series) -> pl.Series:
        low, high = column.min(), column.max()
        if not isinstance(low, float) or not isinstance(high, float):
            return column
        if math.isnan(column.sum()):  # `min` and `max` pass over NaN.
            self.flawed.add(column.name)
        if self.is_ordinary(low, high):
            return column
        values = column.to_numpy()
        bad = np.abs(values) >= (math.inf if self.options.keep_sentinels else ABSURD)
        for number in self._missing_numbers:
            bad |= values == number
        if not self.options.keep_sentinels:
            for sentinel in _sentinels_among(np.where(bad, np.nan, values)):
                bad |= values == sentinel
                self.account.note("Numbers such as -9999 are taken as no reading; see --keep-sentinels.")
        if not bad.any():
            return column
        self.flawed.add(column.name)
        for value, count in zip(*np.unique(values[bad], return_counts=True), strict=True):
            self.account.rejected[column.name][str(value).removesuffix(".0")] += int(count)
        return column.clone().scatter(np.flatnonzero(bad), math.nan)

    def _with_words(self, column: pl.Series, words: pl.DataFrame) -> pl.Series | None:
        name, numbers = column.name, column.count()
        words = words.sort("row")  # So that ties do not depend on how the file was cut into blocks.
        values, places = distinct(words["text"])
        if len(values) > 20 * MOST_STATES and len(words) > numbers:
            return self._leave_out(name)
        counts = np.bincount(places)
        texts = usual_spellings(values, counts)
        # In a column that grades something Good or Bad, Bad is a grade.
        grades = {"bad"} if not numbers and "good" in map(fold, texts) else set()
        is_state = [
            fold(text) in grades
            or not (fold(text) in self._missing_words or vocabulary.STATUS.fullmatch(text))
            for text in texts
        ]
        states, uses = sorted(set(compress(texts, is_state))), int(counts[is_state].sum())
        pair = next((pair for pair in vocabulary.OFF_AND_ON if set(map(fold, states)) <= set(pair)), None)
        codes: dict[str, int] = {}
        if states and pair and column.is_in([0.0, 1.0]).all():
            codes = {state: pair.index(fold(state)) for state in states}
            self.account.name(name, "signal", "with words for off and on read as 0 and 1")
        elif uses > numbers and (len(states) > 5 or _are_levels(column)):
            states = sorted([*states, *as_text(column.unique()).drop_nulls()])
            # States recur, and ids do not.
            recurring = len(states) <= min(MOST_STATES, max(2, min(5, uses - 1), uses / 2))
            if not recurring or all(kind(state) == "time" for state in states):
                return self._leave_out(name)
            codes, self.states[name] = {state: code for code, state in enumerate(states)}, tuple(states)
            column = as_text(column).replace_strict(codes, default=None, return_dtype=pl.Float64)
        else:
            column = self.clean_numbers(column)
        lookup = np.array([codes.get(text, math.nan) for text in texts], float)
        rejected: Counter[str] = Counter()
        for place in np.flatnonzero(np.isnan(lookup)):
            rejected[texts[place] or "blank"] += int(counts[place])
        if rejected:
            self.account.rejected[name].update(rejected)
            self.flawed.add(name)
        return column.clone().scatter(words["row"], lookup[places])


def signal_type(dtype: pl.DataType) -> pl.DataType | None:
    """The floats that a column of numbers becomes; nothing for any other column."""
    if isinstance(dtype, pl.Float32 | pl.Float64):
        return dtype
    return pl.Float64() if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null) else None


def _are_levels(column: pl.Series) -> bool:
    """Whether the numbers among a column's words could be states too."""
    return column.drop_nulls().n_unique() <= 5 and (column % 1 == 0).all()


def _sentinels_among(values: NDArray[np.floating]) -> list[float]:
    """A real signal may pass through 9999, but does not jump there from afar. Overwrites `values`."""
    suspects = []
    while True:
        lowest, highest = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        if not (found := {lowest, highest} & SENTINELS.keys()):
            break
        for suspect in found:
            values[values == suspect] = np.nan
            suspects.append(suspect)
    if not suspects or math.isnan(lowest):
        return suspects
    sample = np.append(values[:: len(values) // 9973 + 1], [lowest, highest])
    low, high = np.nanquantile(sample, [0.01, 0.99])
    # A word that is either all zeros or all ones is a signal of two values.
    return [
        suspect
        for suspect in suspects
        if max(lowest - suspect, suspect - highest) > SENTINELS[suspect] * (high - low)
        and not (lowest == highest == 0 < suspect)
    ]
