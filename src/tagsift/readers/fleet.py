"""Which assets some files hold."""

import os
from collections.abc import Sequence
from pathlib import Path

from tagsift import progress
from tagsift.errors import InputError
from tagsift.readers import assets, merging
from tagsift.readers.options import ReadOptions
from tagsift.readers.sheet import Request
from tagsift.readers.sources import open_sheets

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def find_assets(data: Paths, options: ReadOptions | None) -> dict[str, list[Path]]:
    """Each asset's files. One that names no asset in a column is the asset of its own name."""
    options = options or ReadOptions()
    if options.asset is not None:
        raise InputError("--asset picks one asset, and --each-asset takes all. Give one of them.")
    given = [data] if isinstance(data, str | os.PathLike) else data
    if not (
        isinstance(given, Sequence) and given and all(isinstance(one, str | os.PathLike) for one in given)
    ):
        raise InputError("Each asset is read from its files. Give a path or several paths.")
    found: dict[str, list[Path]] = {}
    spellings: dict[str, str] = {}
    for path in progress.track("Finding assets", map(Path, given), len(given)):
        for sheet in open_sheets(path, Request(options)):
            columns = (
                [sheet.find(options.asset_column)] if options.asset_column else assets.named_columns(sheet)
            )
            for name in filter(
                None, assets.names_in(sheet, columns[0]) if columns else [merging.file_stem(sheet)]
            ):
                files = found.setdefault(spellings.setdefault(assets.plain_name(name), name), [])
                files += [path] * (path not in files)
    return dict(sorted(found.items()))
