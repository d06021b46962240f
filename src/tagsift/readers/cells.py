"""Cells as text: what one looks like, and samples, distinct values and spellings of a column."""

import re
from collections import Counter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagsift.plant.names import fold, tidy
from tagsift.readers import vocabulary

TEXT = {pl.String, pl.Categorical, pl.Enum}

_MONTH = rf"(?:{'|'.join(vocabulary.MONTHS.values())})[a-zéû]{{0,6}}\.?"
_DATES = (
    r"\d{4}[-/.年]\d\d?[-/.月]\d\d?",
    r"\d\d?[-/]\d\d?[-/]\d\d",
    r"\d\d?\. ?\d\d?\. ?(?:\d{4}|\d\d\b)(?![.,]\d)",
    r"(?:19|20)\d{6}[T _-]\d\d",
    r"\d\d? \d\d? \d{4} \d\d?:",
    rf"\d\d?\.?[-/\s]?{_MONTH}[-/\s]?\d\d",
    rf"{_MONTH}[-/\s]\d\d?,?[-/\s]\d\d",
    rf"\d{{4}}[-/\s]{_MONTH}[-/\s]\d",
)
# A weekday or the clock may come first.
_DATE = re.compile(rf"(?i)'?(?:[a-z]{{3,9}}\.?,?\s|\d\d?:[\d:.]+\s(?:[ap]m\s)?)?(?:{'|'.join(_DATES)})")
_NUMBER = re.compile(r"([-+−] *|\()?[$€£]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-)%]?")


def kind(cell: str) -> str:
    """`time`, `number`, `status`, `text`, or nothing for an empty cell."""
    if not cell:
        return ""
    if len(cell) < 60 and _DATE.match(cell) and len(re.findall(r"[^\W\d]{3,}", cell)) <= 3:
        return "time"
    return "number" if _NUMBER.fullmatch(cell) else "status" if vocabulary.STATUS.fullmatch(cell) else "text"


def is_text(column: pl.Series) -> bool:
    return column.dtype.base_type() in TEXT


def are_labels(column: pl.Series) -> bool:
    """Text or whole numbers."""
    return is_text(column) or (column.dtype.is_numeric() and (spread(column) % 1 == 0).all())


def as_text(column: pl.Series) -> pl.Series:
    """Whole numbers come without a point, so that asset 21 is `21` however it was stored."""
    text = column.fill_nan(None).cast(pl.String) if column.dtype.is_float() else column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def spread(column: pl.Series, count: int = 50) -> pl.Series:
    """About `count` filled cells from all over the column, at a stride that matches no rhythm of its own."""
    filled = column.drop_nulls()
    if len(filled) <= count:
        return filled
    places = np.sort((np.arange(count) * 0.6180339887 % 1 * len(filled)).astype(np.int64))
    if filled.n_chunks() == 1:
        return filled.gather(places)
    return pl.concat(
        filled.slice(place, 1) for place in places.tolist()
    )  # `gather` would copy all chunks into one.


def distinct(column: pl.Series) -> tuple[pl.Series, NDArray[np.uint32]]:
    """The distinct cells as text, null included, in order of appearance; and each row's place among them."""
    values = column.unique(maintain_order=True)
    if column.dtype == pl.Categorical:
        own, every = ((part.to_physical() + 1).fill_null(0).to_numpy() for part in (values, column))
        lookup = np.zeros(own.max(initial=0) + 1, np.uint32)
        lookup[own] = np.arange(len(own))
        return as_text(values), lookup[every]
    places = column.replace_strict(values, pl.int_range(len(values), dtype=pl.UInt32, eager=True))
    return as_text(values), places.to_numpy()


def count_cells(values: pl.Series, places: NDArray[np.uint32]) -> Counter[str]:
    """From the result of `distinct`, how often each cell comes. An empty cell is an empty text."""
    counts = Counter[str]()
    for value, count in zip(values, np.bincount(places).tolist(), strict=True):
        counts[value or ""] += count
    return counts


def usual_spellings(values: pl.Series, counts: NDArray[np.integer]) -> list[str]:
    """Tidy text in which `Pump 1`, `pump 1` and `PUMP1 ` are all spelled as the commonest is."""
    texts = [tidy(value or "") for value in values]
    oddities = [text.isupper() + text.endswith(".") + (not text.isascii()) for text in texts]
    usual: dict[str, str] = {}
    for place in np.lexsort((np.array(oddities), -counts)):
        usual.setdefault(fold(texts[place]).rstrip("."), texts[place])
    return [usual[fold(text).rstrip(".")] for text in texts]


def one_spelling(column: pl.Series) -> pl.Series:
    values, places = distinct(column)
    spellings = [text or None for text in usual_spellings(values, np.bincount(places))]
    return pl.Series(column.name, spellings, pl.String).gather(places)
