"""The long layout: one row for each reading, with its tag and value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tagsift.errors import InputError, listed
from tagsift.plant.names import split_units, tidy
from tagsift.readers import limits, quality, vocabulary
from tagsift.readers.cells import are_labels, distinct, is_text, kind, spread
from tagsift.readers.numbers import WORDS
from tagsift.readers.options import ReadOptions, is_off
from tagsift.readers.sheet import KEPT, Request, Sheet
from tagsift.readers.vocabulary import with_role

_MOST_COLUMNS = 20


@dataclass(frozen=True)
class Long:
    """The columns of a file with one row per reading. Ignition has a value column for each type.

    `bad_marks` are the cells of the quality column that reject a reading, once the whole file has been seen.
    """

    tag: str
    values: list[str]
    quality: str | None
    unit: str | None
    spare: list[str]
    bad_marks: frozenset[str] | None = None


@dataclass
class Layout:
    """What is known of a long file that is read in parts, with the day order once a part has settled it."""

    times: tuple[str, ...]
    long: Long
    day_order: str | None = None


def label_columns(names: Sequence[str]) -> list[str]:
    """The tag and quality columns, if these are the headings of a long file."""
    if len(names) > _MOST_COLUMNS or not with_role(names, vocabulary.VALUE):
        return []
    tags = with_role(names, vocabulary.TAG)
    return tags and [*tags, *with_role(names, vocabulary.QUALITY)]


def value_columns(names: Sequence[str]) -> list[str]:
    """Likewise the columns of the readings."""
    return label_columns(names) and with_role(names, vocabulary.VALUE)


def _is_asked(options: ReadOptions) -> bool:
    return bool(options.layout == "long" or options.tag_column or options.value_column)


def may_be_long(sheet: Sheet, request: Request) -> bool:
    fits = 1 < len(sheet.names) <= _MOST_COLUMNS
    return request.options.layout != "wide" and (fits or _is_asked(request.options))


def find_long(sheet: Sheet, times: pl.Series, request: Request) -> Long | None:
    """The sheet is without its time columns. Of `times` it only matters which are equal."""
    if not may_be_long(sheet, request):
        return None
    options, names, asked = request.options, sheet.names, _is_asked(request.options)
    tags = [sheet.find(options.tag_column)] if options.tag_column else with_role(names, vocabulary.TAG)
    values = (
        [sheet.find(options.value_column)] if options.value_column else with_role(names, vocabulary.VALUE)
    )
    qualities, units = with_role(names, vocabulary.QUALITY), with_role(names, vocabulary.UNIT_COLUMN)
    if options.quality_column:
        qualities = [] if is_off(options.quality_column) else [sheet.find(options.quality_column)]
    # `Name` beats `TagId`, and a numbered `Sensor` with fractions is a signal.
    tags = sorted(
        (name for name in tags if are_labels(sheet.frame[name])),
        key=lambda name: not is_text(sheet.frame[name]),
    )
    if not (tags and values):
        # Under other headings it shows in the shape: one column of names, one of numbers, and shared times.
        rest = [name for name in names if name not in (*tags[:1], *values, *qualities, *units)]
        worded = [
            name
            for name in rest
            if any(kind(str(cell).strip()) == "text" for cell in spread(sheet.frame[name], 5))
        ]
        tags, values = tags or worded, values or [name for name in rest if name not in worded]
        plain = len(tags) == len(values) == 1 and len(rest) <= 2
        if not asked and not (
            plain
            and (with_role(tags, vocabulary.TAG[:2]) or times.n_unique() < 0.8 * len(times))
            and is_text(sheet.frame[tags[0]])
            and pl.DataFrame([times.alias(KEPT), sheet.frame[tags[0]]]).n_unique() > 0.9 * len(times)
            and sheet.frame[tags[0]].n_unique() <= len(times) / 2
            and not with_role(tags, vocabulary.ASSET)
            and not (options.asset_column or sheet.kept)
        ):
            return None
        if not plain and not (options.tag_column and len(values) == 1):
            raise InputError(
                f"{sheet.source}: give --tag-column and --value-column. Its columns are {listed(names, 20)}."
            )
    used = {tags[0], *values, *qualities[:1], *units[:1]}
    spare = [name for name in names if name not in used]
    long = Long(tags[0], values, next(iter(qualities), None), next(iter(units), None), spare)
    request.account.understood(
        "layout",
        f"long, tags in {long.tag!r}, values in {listed(values)}"
        + f", quality in {long.quality!r}" * bool(qualities),
    )
    return long


def split_tags(sheet: Sheet, long: Long, request: Request) -> list[Sheet]:
    """A sheet per tag, and one for the kept columns."""
    assert sheet.time is not None
    for name in long.spare:
        request.account.name(name, "further column", "of the long layout not used")
    sheets = [sheet.select(sheet.kept)] if sheet.kept else []
    sheet.numbers.of_many_tags.update(long.values)
    readings = _one_value_column(sheet.select(long.values).loaded().with_numbers())
    value = readings.frame.columns[0]
    if long.quality:
        readings = quality.reject(
            readings, value, quality.bad_rows(sheet, long.quality, request, long.bad_marks)
        )

    written, places = distinct(sheet.text(long.tag))
    tidied = [tidy(tag or "") for tag in written]
    tags = {tag: code for code, tag in enumerate(dict.fromkeys(tidied))}
    limits.check_columns(sheet.source, len(tags))
    codes = np.array([tags[tag] for tag in tidied], np.uint16)[places]
    order = np.argsort(codes, kind="stable").astype(np.uint32)
    ends = np.cumsum(np.bincount(codes))
    words = readings.words.with_columns(code=codes[readings.words["row"].to_numpy()]).partition_by(
        "code", as_dict=True
    )
    values, times, no_words = readings.frame[value].rechunk(), sheet.time.rechunk(), WORDS.to_frame()
    written_units = sheet.frame[long.unit].rechunk() if long.unit else None
    for code, ((name, unit), rows) in enumerate(
        zip(split_units(list(tags)), np.split(order, ends[:-1]), strict=True)
    ):
        # WinCC writes the starts and stops of its runtime as tags.
        if not name or re.fullmatch(r"\$RT_\w+\$", name):
            request.account.count(len(rows), "row", "with no tag, or with a message of the logger, skipped.")
            continue
        own = no_words
        if (found := words.get((code,))) is not None:
            own = pl.DataFrame(
                {"column": name, "row": np.searchsorted(rows, found["row"]), "text": found["text"]}
            ).cast(WORDS)
        if written_units is not None:
            unit = _unit_of(name, written_units.gather(rows), sheet.source) or unit
        frame = values.gather(rows).alias(name).to_frame()
        if len(own) and own["text"].unique().cast(pl.String).str.contains(r"\d").any():
            reader = sheet.numbers.for_one_tag(value)
            frame, own = reader.complete(frame.cast(pl.Float64), _as_column(own, name, len(rows)))
            unit = unit or reader.units.get(name)
        unit = unit or readings.units.get(value)
        units = {name: unit} if unit else {}
        sheets.append(
            replace(
                sheet,
                frame=frame,
                rows=sheet.rows[rows],
                words=own,
                units=units,
                time=times.gather(rows),
                by_tag=True,
            )
        )
    return sheets


def _as_column(words: pl.DataFrame, name: str, height: int) -> pl.DataFrame:
    cells = pl.Series(name, dtype=pl.String).clear(height)
    return cells.scatter(words["row"], words["text"].cast(pl.String)).to_frame()


def _unit_of(tag: str, cells: pl.Series, source: str) -> str | None:
    units = {tidy(str(unit)) for unit in cells.drop_nulls().unique()} - {"", "-"}
    if len({unit.casefold() for unit in units}) > 1:
        raise InputError(
            f"{source}, column {cells.name!r}: {tag!r} comes in several units, {listed(sorted(units))}. "
            "Export each tag in one unit."
        )
    return min(units, default=None)


def _one_value_column(sheet: Sheet) -> Sheet:
    if sheet.frame.width == 1:
        return sheet
    value = sheet.cells().select(value=pl.coalesce(pl.all().cast(pl.Float64)))
    words = sheet.words.filter(
        value["value"].is_null().gather(sheet.words["row"]), ~pl.col("text").is_in(["NULL", "null", "\\N"])
    )
    words = words.unique("row", maintain_order=True).with_columns(column=pl.lit("value", pl.Categorical))
    return replace(sheet, frame=value, words=words)
