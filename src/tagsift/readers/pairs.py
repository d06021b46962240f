"""Exports with a time column beside each signal."""

import re

from tagsift.readers import vocabulary
from tagsift.readers.cells import kind, spread
from tagsift.readers.sheet import Request, Sheet
from tagsift.readers.time_columns import time_like
from tagsift.readers.vocabulary import with_role


def split_pairs(sheet: Sheet, request: Request) -> list[Sheet]:
    """A sheet per signal if each has its own time column, as in trend exports."""
    names = sheet.names
    size = next(
        (
            size
            for size in (2, 3)
            if len(names) > size and not len(names) % size and not sheet.dtypes[names[size]].is_numeric()
        ),
        0,
    )
    if request.options.time or not size or len(names) < sheet.frame.width:
        return [sheet]
    stamped = [name for name, what in time_like(sheet, ()).items() if what == "stamp"]
    if stamped != names[::size] or any(
        kind(str(cell)) == "text" for cell in spread(sheet.frame[names[1]], 3)
    ):
        return [sheet]
    if with_role(stamped, vocabulary.START[:1]) and with_role(stamped, vocabulary.END[:1]):
        return [sheet]
    request.account.understood("layout", "a time column beside each signal")
    sheet, pairs = sheet.with_numbers(but=stamped), []
    for place in range(0, len(names), size):
        pair = sheet.select(names[place : place + size])
        time, value = names[place : place + 2]
        name = re.sub(r"(?i)[\W_]+(value|wert)y?$", "", value)
        unnamed = re.fullmatch(r"column \d+", value) or with_role([value.split(" #")[0]], vocabulary.VALUE)
        if unnamed and not with_role([time.split(" #")[0]], vocabulary.TIME):
            pair, name = pair.rename({time: f"{time} time"}), time
        filled = pair.frame[pair.names[0]].is_not_null() | pair.frame[value].is_not_null()
        pairs.append(pair.rename({value: name}).filter(filled.to_numpy()))
    return [pair for pair in pairs if len(pair)]
