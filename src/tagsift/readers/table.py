"""The one path from exports and frames to a `Table`."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from tagsift.errors import counted
from tagsift.plant.columns import Column, without_nan
from tagsift.plant.durations import MICROSECOND
from tagsift.plant.names import match_name
from tagsift.plant.signals import InMemory, Signals
from tagsift.plant.stored import StoredSignals
from tagsift.plant.table import Table
from tagsift.readers import assets, long_layout, shelf, zones
from tagsift.readers.alignment import align
from tagsift.readers.gathering import gather
from tagsift.readers.labels import with_kept
from tagsift.readers.options import ReadOptions
from tagsift.readers.placement import Aligned
from tagsift.readers.sheet import Request, name_all
from tagsift.readers.sources import Source as Source
from tagsift.readers.sources import open_sheets


def read_table(data: Source, options: ReadOptions | None = None, keep: Sequence[str] = ()) -> Table:
    """Read, clean and align exports or a frame. `keep` names columns to leave as written, like a label."""
    options = options or ReadOptions()
    zones.given_zone(options.timezone)
    request = Request(
        options, partial(_verbatim, options, keep), labelled=bool(keep), shelf=shelf.Shelf(shelf.LARGE_CELLS)
    )
    sheets = open_sheets(data, request)
    source = name_all(sheets)
    sheets = [with_kept(sheet, keep) for sheet in assets.pick_asset(sheets, request)]
    found = gather(sheets, source, keep, request)
    aligned = (
        align(found.tracks, request, zoned=bool(found.zone)) if found.timed else Aligned(found.tracks.pop())
    )
    rows, grid, account = aligned.rows, aligned.grid, request.account
    signals = {column.name: column for column in rows.signals}
    rows.signals.clear()
    present = [name for name in found.names if name in signals]
    if grid and (gaps := np.count_nonzero(np.diff(rows.times) > grid.period)):
        absent = (rows.times[-1] - rows.times[0]) // grid.period + 1 - len(rows.times)
        account.count(gaps, "gap", f"in time, of {counted(absent, 'step')} in all, left empty.")
    return Table(
        source,
        _store([signals.pop(name) for name in present], found.cleaner.flawed, request.shelf),
        time=pl.Series("time", rows.times).cast(pl.Datetime("us", found.zone)) if found.timed else None,
        period=grid.period * MICROSECOND if grid else None,
        units={name: found.units[name] for name in present if name in found.units},
        states=found.cleaner.states,
        kept={column.name[1:]: column.alias(column.name[1:]) for column in rows.kept},
        notes=account.notes(),
        holds={name: hold * MICROSECOND for name, hold in aligned.holds.items()},
        rejected={name: dict(counts) for name, counts in account.rejected.items()},
        understood=account.findings(),
    )


def _store(signals: list[Column], flawed: set[str], place: shelf.Shelf) -> Signals:
    """Each column is replaced in the list, so that readings are not held in memory twice."""
    rows = len(signals[0])
    large = place.is_needed(rows * len(signals))
    for at, signal in enumerate(signals if large or flawed else ()):
        if isinstance(signal, pl.Series) and (large or signal.name in flawed):
            signals[at] = place.put(signal)[0] if large else without_nan(signal)
    if all(isinstance(signal, pl.Series) for signal in signals):
        return InMemory(pl.DataFrame(signals))
    return StoredSignals(signals, range(rows))


def _verbatim(options: ReadOptions, keep: Sequence[str], names: Sequence[str]) -> list[str | None]:
    """The columns in which `007` is a name and not the number 7."""
    asked = [match_name(name, names) for name in (*keep, options.tag_column, options.asset_column) if name]
    return [*asked, *long_layout.label_columns(names)]
