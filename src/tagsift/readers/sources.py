"""Paths and frames, opened as sheets. A file's content, not its name, says what it is."""

import csv
import math
import os
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl

from tagsift.errors import InputError
from tagsift.plant.parquet import damaged, open_parquet
from tagsift.readers import limits
from tagsift.readers.heading import name_columns
from tagsift.readers.numbers import NumberReader
from tagsift.readers.sheet import Request, Sheet
from tagsift.readers.shelf import StoredFrame
from tagsift.workers.tasks import on_cluster

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pl.DataFrame | pd.DataFrame"


def open_sheets(data: Source, request: Request, frame_name: str = "The frame") -> list[Sheet]:
    sheets, shelf = _sheets(data, request, frame_name), request.shelf
    # Workers read their own share of a Parquet file of any size.
    if shelf.is_needed() or (on_cluster() and math.isfinite(shelf.most)):
        return sheets
    return [sheet.loaded() for sheet in sheets]


def _sheets(data: Source, request: Request, frame_name: str) -> list[Sheet]:
    given: Any = data.collect() if isinstance(data, pl.LazyFrame) else data
    if isinstance(given, pl.DataFrame) or (hasattr(given, "iloc") and given.ndim == 2):
        request.account.understood("format", "frame")
        frame = given if isinstance(given, pl.DataFrame) else _from_pandas(given)
        return [_typed(frame_name, frame, frame.height, request)]
    if isinstance(given, str | os.PathLike):
        return _open(Path(given).expanduser(), request)
    if isinstance(given, np.ndarray) or not hasattr(given, "__iter__") or isinstance(given, dict | bytes):
        raise InputError(f"Cannot read a {type(given).__name__}. Give a path, several paths or a frame.")
    if sheets := [sheet for item in given for sheet in _sheets(item, request, frame_name)]:
        return sheets
    raise InputError("No file was given. Give a path, several paths or a frame.")


def _open(path: Path, request: Request) -> list[Sheet]:
    from tagsift.readers import text, workbook

    if not path.is_file():
        cause = "is a folder. Give the files in it, as in folder/*.csv." if path.is_dir() else ""
        cause = cause or (
            "is not a file. Save it first." if path.exists() else "does not exist. Check the path."
        )
        raise InputError(f"{path} {cause}")
    try:
        with path.open("rb") as file:
            signature = file.read(8)
        if signature.startswith(b"PAR1"):
            request.account.understood("format", "Parquet")
            return [_parquet(path, request)]
        if signature.startswith((workbook.ZIP, workbook.OLE, *workbook.EARLY_EXCEL)):
            return workbook.read_workbook(path, signature, request)
        return [text.read_text(path, request)]
    except PermissionError:
        raise InputError(f"{path} may not be read. Close it elsewhere, or check its permissions.") from None
    except (OSError, EOFError, csv.Error, zlib.error, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        raise damaged(path, error) from None


def _parquet(path: Path, request: Request) -> Sheet:
    columns = open_parquet(path)
    height = len(columns[0]) if columns else 0
    request.shelf.cells += height * len(columns)
    return _typed(str(path), StoredFrame.of(columns, (), request.shelf), height, request)


def _typed(source: str, frame: pl.DataFrame | StoredFrame, height: int, request: Request) -> Sheet:
    """A program named these columns, and will ask for them by the same names."""
    if not height or not frame.width:
        raise InputError(f"{source} has no rows of data.")
    limits.check_columns(source, frame.width)
    names, units = name_columns(frame.columns, whole=True)
    if names != frame.columns:
        frame = frame.rename(dict(zip(frame.columns, names, strict=True)))
    return Sheet(
        source,
        frame,
        np.arange(height, dtype=np.uint32),
        NumberReader(source, request.options.decimal),
        units=units,
    )


def _from_pandas(frame: "pd.DataFrame") -> pl.DataFrame:
    """Through numpy, because polars' own conversion needs pyarrow."""
    headings = [
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns
    ]
    names = name_columns(headings, whole=True)[0]
    dtypes = np.array([dtype.char if isinstance(dtype, np.dtype) else "" for dtype in frame.dtypes])
    columns: dict[int, pl.Series] = {}
    for floats in (np.flatnonzero(dtypes == "f"), np.flatnonzero(dtypes == "d")):
        # Taking columns one by one costs more than all the rest of reading.
        block = (frame if len(floats) == len(names) else frame.iloc[:, floats]).to_numpy().T
        columns |= {
            place: pl.Series(names[place], values)
            for place, values in zip(floats.tolist(), block, strict=True)
        }
    series = [
        columns[place] if place in columns else _from_pandas_column(name, frame.iloc[:, place])
        for place, name in enumerate(names)
    ]
    if frame.index.dtype.kind == "M":
        name = name_columns([*names, str(frame.index.name or "time")], whole=True)[0][-1]
        series.insert(0, _from_pandas_column(name, frame.index.to_series()))
    return pl.DataFrame(series)


def _from_pandas_column(name: str, column: "pd.Series") -> pl.Series:
    if column.dtype.kind == "M":
        zone = column.dt.tz
        instants = (column.dt.tz_convert(None) if zone else column).to_numpy("datetime64[us]")
        if not zone:
            return pl.Series(name, instants)
        from tagsift.readers.zones import known_zone

        return (
            pl.Series(name, instants)
            .dt.replace_time_zone("UTC")
            .dt.convert_time_zone(known_zone(str(zone)) or "UTC")
        )
    if column.dtype.kind in "biuf":
        if isinstance(column.dtype, np.dtype) or not column.hasnans:
            return pl.Series(name, column.to_numpy())
        return pl.Series(name, column.to_numpy(object, na_value=None).tolist())
    cells = column.astype(object).to_numpy(na_value=None)
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)
