"""What the columns of a CSV feed mean, found from its first lines as for a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tagsift.errors import InputError, counted, listed
from tagsift.live.decoding.decoder import Decoder
from tagsift.live.decoding.tags import NO_SIGNAL
from tagsift.plant.names import tidy
from tagsift.readers import long_layout, vocabulary, zones
from tagsift.readers.cells import kind
from tagsift.readers.csv_parser import split_rows
from tagsift.readers.heading import Heading, find_heading
from tagsift.readers.numbers import stack
from tagsift.readers.options import is_off
from tagsift.readers.quality import apply_wide_quality
from tagsift.readers.sheet import Request, Sheet
from tagsift.readers.text import find_separator, given_separator, with_clock_heading
from tagsift.readers.time_columns import find_time_columns


@dataclass(frozen=True)
class Layout:
    """Columns are given by their places.

    Attributes:
        first_line: The place of the first line of data among the lines that were looked at.
        values: The columns of the model's `signals`; in a long feed, the columns that may hold the value.
        qualities: For each column of quality, which of `values` it speaks for.
        asset: The column that names the asset.
    """

    separator: str
    heading: Heading
    first_line: int
    time: list[int]
    tag: int | None
    values: list[int]
    signals: list[int]
    qualities: dict[int, list[int]]
    asset: int | None


def separator_of(lines: Sequence[str], decoder: Decoder) -> str:
    given = decoder.options.separator
    return given_separator(given) if given else find_separator(lines)


def shows_data(lines: Sequence[str], decoder: Decoder) -> bool:
    """Whether the last lines are rows of data, so that whatever stands above the data has come."""
    lines = [line[:5000] for line in lines]
    rows = [row[:50] for row in split_rows(lines[-3:], separator_of(lines, decoder))[0]]
    counts = [sum(kind(cell) in ("number", "time") for cell in row) for row in rows]
    even = len(set(map(len, rows))) == 1 and min(counts) >= min(2, len(rows[0]))
    return len(lines) > 3 and (even or (len(lines) > 20 and all(counts)))


def find_layout(lines: Sequence[str], decoder: Decoder) -> Layout:
    source, options, request = decoder.source, decoder.options, Request(decoder.options)
    separator = separator_of(lines, decoder)
    rows, ends = split_rows(lines, separator)
    heading = find_heading(with_clock_heading(rows) if separator == " " else rows, source, request)
    names, numbers = heading.names, decoder.values.numbers
    body = [row + [""] * len(names) for row in rows[heading.start :] if any(row)]
    text = pl.DataFrame(
        {name: [row[place] or None for row in body] for place, name in enumerate(names)},
        dict.fromkeys(names, pl.String),
    )
    numbers.likely = "," if separator == ";" else None
    sheet = Sheet(source, text, np.arange(len(body)), numbers, units=heading.units, preamble=heading.preamble)
    signals = {name: decoder.tags.named(name) for name in names}
    # Looking for times among thousands of known signals would take seconds.
    candidates = [name for place, name in enumerate(names) if signals[name] == NO_SIGNAL or not place]
    time = find_time_columns(sheet.select(candidates), request)
    if time and (zone := zones.stated_zone(sheet, time)):
        decoder.times.zone = ZoneInfo(zone)
    decoder.times.columns = time or ("time",)
    sheet, known = (
        sheet.drop(time),
        [name for name in names if signals[name] != NO_SIGNAL and name not in time],
    )
    long = None
    if time and (len(known) < 2 or options.layout == "long"):
        long = long_layout.find_long(sheet, text[time[0]], request)
    first_line = ends[heading.start - 1] if heading.start else 0
    places = {name: place for place, name in enumerate(names)}
    asset = _asset_column(sheet.drop([*known, *([long.tag] if long else [])]), decoder)
    layout = Layout(
        separator, heading, first_line, [places[name] for name in time], None, [], [], {}, places.get(asset)
    )
    numbers.learn(stack(text[long.values if long else known[:200]]) if long or known else stack(text[:0, :1]))
    if long:
        qualities = {places[long.quality]: [0]} if long.quality else {}
        values = [places[name] for name in long.values]
        return replace(layout, tag=places[long.tag], values=values, qualities=qualities)
    if not known:
        raise InputError(
            f"{source} has none of the model's signals ({listed(decoder.model.names)}). Its columns are "
            f"{listed(names)}. Give data from the model's plant, or map names with --tags."
        )
    _compare_units(heading, known, signals, decoder)
    owners = _wide_qualities(sheet, known, request)
    if others := [name for name in sheet.names if signals[name] == NO_SIGNAL and name not in owners]:
        decoder.health.note(
            f"{counted(len(others), 'column')} not in the model, so not watched: {listed(others)}."
        )
    return replace(
        layout,
        values=[places[name] for name in known],
        signals=[signals[name] for name in known],
        qualities={places[name]: own for name, own in owners.items()},
    )


def _asset_column(sheet: Sheet, decoder: Decoder) -> str:
    options = decoder.options
    if options.asset_column:
        return sheet.find(options.asset_column)
    found = vocabulary.with_role(sheet.names[:50], vocabulary.ASSET)
    if options.asset and not found:
        raise InputError(f"{sheet.source} has no column that names the asset. Name it with --asset-column.")
    return found[0] if found else ""


def _compare_units(heading: Heading, known: list[str], signals: dict[str, int], decoder: Decoder) -> None:
    for name in known:
        here, learned = heading.units.get(name), decoder.model.units.get(decoder.model.names[signals[name]])
        if here and learned and tidy(here).casefold() != tidy(learned).casefold():
            decoder.health.note(f"{name!r} comes in {here}, but the model was learned in {learned}.")


def _wide_qualities(sheet: Sheet, known: list[str], request: Request) -> dict[str, list[int]]:
    given = request.options.quality_column
    if is_off(given) or len(known) == len(sheet.names):
        return {}
    kept, owners = set(apply_wide_quality(sheet, request).names), {}
    for place, name in enumerate(sheet.names):
        if given and name == sheet.find(given):
            owners[name] = list(range(len(known)))
        elif name not in kept and name not in known:
            stems = [other for other in sheet.names if other in kept and name.startswith(other)]
            owner = max(stems, key=len, default=sheet.names[place - 1])
            owners[name] = [known.index(owner)] if owner in known else []
    return owners
