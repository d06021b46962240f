"""Quality columns: which readings the historian itself does not vouch for."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from tagsift.arrays import Flags
from tagsift.errors import listed
from tagsift.plant.names import fold
from tagsift.readers import vocabulary
from tagsift.readers.cells import as_text, count_cells, distinct, spread
from tagsift.readers.numbers import WORDS
from tagsift.readers.options import is_off
from tagsift.readers.sheet import Request, Sheet
from tagsift.readers.vocabulary import key

_GOOD = re.compile(r"good.*|ok|valid|normal|gut|bon(ne)?|buena")
_DOUBTFUL = re.compile(r"bad|uncertain|error|fail|stale|questionable|invalid|timeout|schlecht")
_SUFFIXES = ("quality", "qual", "status", "validity", "qc", "q")
_REASON = "bad quality"


def _code(text: str) -> int | None:
    if re.fullmatch(r"-?\d+|0x[\da-f]+", text):
        return int(text, 16 if "x" in text else 10)
    return {"true": 1, "false": 0, "yes": 1, "no": 0}.get(text)


def bad_rows(sheet: Sheet, name: str, request: Request, marks: frozenset[str] | None = None) -> Flags:
    values, places = distinct(sheet.text(name))
    marks = bad_marks(count_cells(values, places), name, request) if marks is None else marks
    return np.array([value in marks for value in values], bool)[places]


def bad_marks(counts: Mapping[str, int], name: str, request: Request) -> frozenset[str]:
    """Of the cells of a quality column. An empty one counts as good: many systems write only exceptions."""
    values = list(counts)
    texts = list(map(fold, values))
    codes = [_code(text) for text in texts]
    if given := request.options.good_quality:
        good = [text in map(fold, given) for text in texts]
    elif any(code is not None for code in codes):
        usual = int(np.argmax(np.array(list(counts.values())) * [code is not None for code in codes]))
        accepted = _good_codes(key(name), {code for code in codes if code is not None}) or {codes[usual] or 0}
        good = [
            code in accepted or bool(_GOOD.fullmatch(text)) for code, text in zip(codes, texts, strict=True)
        ]
    elif any(map(_GOOD.fullmatch, texts)):
        good = [bool(_GOOD.fullmatch(text)) for text in texts]
    else:
        good = [
            not (_DOUBTFUL.search(text) or vocabulary.STATUS.fullmatch(value))
            for text, value in zip(texts, values, strict=True)
        ]
    bad = sorted(value for value, text, fine in zip(values, texts, good, strict=True) if text and not fine)
    if bad:
        request.account.note(f"Readings of quality {listed(bad)} count as bad; see --good-quality.")
    return frozenset(bad)


def _good_codes(heading: str, codes: set[int]) -> set[int]:
    """Where no convention is recognised there are none, and the commonest code is the good one."""
    if heading == "questionable":
        return {0}
    if re.fullmatch("(is)?(good|valid)|.*validity", heading):
        return {1}
    if heading == "dataintegrity":
        return {192}
    # OPC DA has 192, with substatus bits below, and WinCC also 128. OPC UA's 0 is found as the commonest.
    opc = {*range(128, 132), *range(192, 224)}
    return opc if codes & opc or heading == "opcquality" else set()


def reject(sheet: Sheet, name: str, bad: Flags) -> Sheet:
    """With the column's cells in the bad rows turned into a word. The sheet is in memory."""
    if not bad.any():
        return sheet
    spared = sheet.words.filter((pl.col("column") != name) | pl.Series(~bad[sheet.words["row"].to_numpy()]))
    rejected = pl.DataFrame({"column": name, "row": np.flatnonzero(bad), "text": _REASON}).cast(WORDS)
    frame = sheet.cells().with_columns(pl.when(pl.Series(~bad)).then(sheet.frame[name]).alias(name))
    return replace(sheet, frame=frame, words=pl.concat([spared, rejected]))


def apply_wide_quality(sheet: Sheet, request: Request) -> Sheet:
    """Apply and drop columns such as `FI101.Quality`, and the one that the user names for whole rows."""
    given, names = request.options.quality_column, sheet.frame.columns
    if is_off(given):
        return sheet
    signals = sheet.names
    partners: dict[str, list[str]] = {}
    if given := given and sheet.find(given):
        partners[given] = [name for name in signals if name != given]
    for name in signals:
        if name.lower().rstrip(")] #0123456789").endswith(_SUFFIXES) and name != given:
            stem = re.sub(rf"(?i)[\W_]*({'|'.join(_SUFFIXES)})\W?( #\d+)?$", "", name)
            before = names[max(names.index(name) - 1, 0)]
            owners = (
                [stem] if stem in names else [before] if before != name and before.startswith(stem) else []
            )
            # A bare `Quality` among several signals is more likely the product's.
            alone = stem or len(signals) == 2 or " #" in name or f"{name} #2" in names
            if owners and alone:
                partners[name] = owners
    applied, marked = [], sheet
    for marks in sheet.shares(list(partners)):
        bad: dict[str, Flags] = {}
        for name in marks.names:
            if name == given or _looks_like_quality(marks, name):
                if (rows := bad_rows(marks, name, request)).any():
                    bad |= {owner: bad[owner] | rows if owner in bad else rows for owner in partners[name]}
                applied.append(name)
                request.account.name(
                    name, "column", "read as quality (--quality-column none keeps them as signals)"
                )
        marked = marked.changed(list(bad), partial(_reject_all, bad))
    return marked.drop(applied)


def _reject_all(bad: Mapping[str, Flags], sheet: Sheet) -> Sheet:
    for name in [name for name in sheet.names if name in bad]:
        sheet = reject(sheet, name, bad[name])
    return sheet


def _looks_like_quality(sheet: Sheet, name: str) -> bool:
    """`Pump Status` may as well be a signal."""
    cells = [fold(cell) for cell in as_text(spread(sheet.text(name)))]
    return 2 * sum(cell == "192" or cell.startswith("good") for cell in cells) > len(cells)
