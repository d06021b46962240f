"""Several sheets as one set of signals: files that continue each other, or hold different tags."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from tagsift.errors import InputError
from tagsift.plant.names import fold
from tagsift.plant.signals import in_shares
from tagsift.readers import vocabulary
from tagsift.readers.cells import as_text
from tagsift.readers.sheet import KEPT, Sheet, join_sheets


def with_common_names(sheets: list[Sheet]) -> list[Sheet]:
    """A signal gets one spelling in all files, and the name of its file if each file has just a `Value`."""
    if len({sheet.source for sheet in sheets}) == 1:
        return sheets
    if _one_tag_each(sheets):
        return [sheet.rename({sheet.names[0]: file_stem(sheet)}) for sheet in sheets]
    sheets = _with_own_namesakes(sheets)
    spellings: defaultdict[str, list[str]] = defaultdict(list)
    in_file: defaultdict[str, set[str]] = defaultdict(set)
    for sheet in sheets:
        in_file[sheet.source].update(sheet.names)
        for name in sheet.names:
            spellings[fold(name)].append(name)
    # Two tags of one file that differ only in case are different tags.
    return [
        sheet.rename(
            {
                name: usual
                for name in sheet.names
                if (usual := spellings[fold(name)][0]) not in in_file[sheet.source]
            }
        )
        for sheet in sheets
    ]


def file_stem(sheet: Sheet) -> str:
    return re.sub(r"(?i)(\.(csv|tsv|txt|dat|gz|xlsx?|parquet))+$", "", Path(sheet.source).name)


def _with_own_namesakes(sheets: list[Sheet]) -> list[Sheet]:
    """Files of different tags may each have a `Record`. Where they disagree, it gets the file's name."""
    kinds = {frozenset(sheet.names): sheet for sheet in sheets if sheet.time is not None and not sheet.by_tag}
    namesakes: set[str] = set()
    for (ours, one), (theirs, other) in combinations(kinds.items(), 2):
        if 0 < len(shared := sorted(ours & theirs)) <= min(len(ours), len(theirs)) / 2:
            for share in in_shares(shared, 4 * max(len(one), len(other))):
                both = _by_time(one, share).join(_by_time(other, share), on=KEPT, suffix=KEPT)
                namesakes.update(
                    name for name in share if (both[name] != both[name + KEPT]).sum() > len(both) / 5
                )
    return [
        sheet.rename({name: f"{file_stem(sheet)} {name}" for name in namesakes & set(sheet.names)})
        for sheet in sheets
    ]


def _by_time(sheet: Sheet, names: Sequence[str]) -> pl.DataFrame:
    assert sheet.time is not None
    columns = map(as_text, sheet.each(names))
    return pl.DataFrame([sheet.time.dt.epoch("us").alias(KEPT), *columns]).unique(KEPT, keep="first")


def _one_tag_each(sheets: Sequence[Sheet]) -> bool:
    if not all(
        len(sheet.names) == 1 and vocabulary.with_role(sheet.names, vocabulary.VALUE) for sheet in sheets
    ):
        return False
    ends = [sheet.time.gather([0, -1]).dt.epoch("us") for sheet in sheets if sheet.time is not None]
    starts, stops = np.sort(np.reshape(ends, (-1, 2))).T
    # Files that continue each other add up to the whole span; these cover it several times.
    return len(ends) > 1 and bool((stops - starts).sum() > 1.5 * (stops.max() - starts.min()))


def common_units(sheets: Sequence[Sheet]) -> dict[str, str]:
    units: dict[str, str] = {}
    for sheet in sheets:
        for name in sheet.units.keys() & set(sheet.names):
            if fold(units.setdefault(name, unit := sheet.units[name])) != fold(unit):
                raise InputError(
                    f"{sheet.source} has {name!r} in {unit}, but another file has it in {units[name]}. "
                    "Export them in one unit."
                )
    return units


def continuations(sheets: list[Sheet]) -> Iterator[tuple[Sheet, tuple[str, ...]]]:
    """Sheets that share a column, joined, with the files that they come from. Times become microseconds.

    Empties `sheets` as it goes.
    """
    groups: dict[int, list[Sheet]] = {}
    group_of: dict[str, int] = {}
    for place in range(len(sheets)):
        sheet = sheets.pop(0)
        home, *others = sorted({group_of[name] for name in sheet.frame.columns if name in group_of}) or [
            place
        ]
        members = [member for other in others for member in groups.pop(other)]
        members.append(sheet if sheet.time is None else replace(sheet, time=sheet.time.dt.epoch("us")))
        groups.setdefault(home, []).extend(members)
        group_of |= {name: home for member in members for name in member.frame.columns}
        del sheet, members
    for home in list(groups):
        sources = tuple(dict.fromkeys(member.source for member in groups[home]))
        yield join_sheets(groups.pop(home)), sources
