"""A table's readings as the monitor takes them: the model's signals, in its order, with its state codes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tagsift import progress
from tagsift.analysis.model import Model
from tagsift.arrays import Floats, Ints
from tagsift.errors import InputError, counted, listed
from tagsift.monitoring.engine import ROWS_AT_ONCE
from tagsift.monitoring.history import at_places, chunks
from tagsift.plant.durations import format_duration
from tagsift.plant.names import match_names
from tagsift.plant.signals import by_signal
from tagsift.plant.table import Table
from tagsift.readers.options import ReadOptions

_CELLS_AT_ONCE = 2**21


def on_model_grid(read: ReadOptions | None, model: Model) -> ReadOptions:
    return replace(read or ReadOptions(), period=(read and read.period) or model.period)


def state_code(states: Sequence[str], text: str) -> float:
    """Every state that the history never showed gets one code, well away from those that it did."""
    return float(states.index(text) if text in states else 2 * len(states))


def blocks(table: Table, model: Model, stage: str = "") -> Iterator[tuple[slice, Floats]]:
    """The table's rows in order, a block at a time, so that it is never in memory whole."""
    size = max(_CELLS_AT_ONCE // len(model.names) // ROWS_AT_ONCE, 1) * ROWS_AT_ONCE
    parts, frames = chunks(len(table), size), table.store.blocks(among(table, model.names), size)
    pairs = zip(parts, frames, strict=True)
    for rows, frame in progress.track(stage, pairs, len(parts)) if stage else pairs:
        yield rows, in_model_form(frame, table, model, frame.height)


def among(table: Table, names: Sequence[str]) -> list[str]:
    present = set(table.names)
    return [name for name in names if name in present]


def in_model_form(frame: pl.DataFrame, table: Table, model: Model, rows: int) -> Floats:
    """Some of the model's signals, in its order, as all its signals × rows."""
    if frame.width == len(model.names):
        readings = by_signal(frame)
    else:
        readings = np.full((len(model.names), rows), np.nan)
        for column in frame:
            readings[model.places[column.name]] = column.to_numpy()
    for name in model.states.keys() & table.states.keys():
        codes = np.array([*(state_code(model.states[name], text) for text in table.states[name]), np.nan])
        series = readings[model.places[name]]
        series[:] = codes[np.nan_to_num(series, nan=-1).astype(int)]
    return readings


def with_gaps(readings: Floats, places: Ints, rows: slice) -> tuple[Floats, Ints]:
    """A block with missing rows for the gaps in and before it, and where its own rows are in that."""
    columns = places[rows] - (places[rows.start - 1] + 1 if rows.start else 0)
    return at_places(readings, columns), columns


def with_model_names(table: Table, model: Model) -> Table:
    """Rename signals that differ from the model's only in case, spacing or a unit."""
    known, present = set(model.names), set(table.names)
    absent, new = [n for n in model.names if n not in present], [n for n in table.names if n not in known]
    names = {found: name for name, found in match_names(absent, new).items()}
    states = {names.get(name, name): values for name, values in table.states.items()}
    return replace(table, store=table.store.renamed(names), states=states) if names else table


def check_fit(table: Table, model: Model) -> list[str]:
    """Refuse a table that the model cannot judge, and say how one that it can differs from the history."""
    filled = {name: extent.readings for name, extent in table.store.extents.items()}
    absent, known = [name for name in model.names if not filled.get(name)], set(model.names)
    if len(absent) == len(model.names):
        raise InputError(
            f"{table.source} has no readings of the model's signals ({listed(model.names)}). "
            f"Its signals are {listed(table.names)}. Give data from the plant that the model was learned on."
        )
    if table.period and model.period and table.period != model.period:
        raise InputError(
            f"{table.source} is on a grid of {format_duration(table.period)}, but the model was learned on "
            f"{format_duration(model.period)}. Leave out the period, or learn again with this one."
        )
    if changed := [n for n in model.names if filled.get(n) and (n in table.states) != (n in model.states)]:
        raise InputError(
            f"{table.source}: {listed(changed)} must be text or numbers as in the history that the model was "
            "learned on. Export it the same way, or leave the column out."
        )
    notes = []
    if absent:
        notes.append(f"{counted(len(absent), 'signal')} of the model had no readings: {listed(absent)}.")
    if (running := model.normal.regimes.running) and model.names[running.signal] in absent:
        notes.append("The running condition could not be checked, so the plant is taken to be running.")
    if new := [name for name in table.names if name not in known]:
        notes.append(f"{counted(len(new), 'signal')} not in the model, so not watched: {listed(new)}.")
    if model.period and table.time is None:
        notes.append(f"There are no times, so rows are taken to be {model.span(1)} apart.")
    elif model.period and len(table) > 2 and (usual := np.median(np.diff(table.slots()))) > 1:
        notes.append(
            f"Rows are usually {model.span(usual)} apart, but the model was learned on {model.span(1)}. "
            "Faults that show from one row to the next will be missed; learn again with the longer period."
        )
    return notes
