"""A table's readings as the monitor takes them: the model's signals, in its order, with its state codes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tagsift import progress
from tagsift.analysis.model import Model
from tagsift.errors import InputError, counted, listed
from tagsift.monitoring.history import Floats, chunks
from tagsift.plant.durations import format_duration
from tagsift.plant.names import match_names
from tagsift.plant.table import Table

_CELLS_AT_ONCE = 2**23


def by_signal(frame: pl.DataFrame, names: Sequence[str]) -> Floats:
    """Signals × rows, with NaN for a missing reading and for a signal that the frame lacks."""
    readings, columns = np.empty((len(names), frame.height)), frame.to_dict()
    for series, name in zip(readings, names, strict=True):
        series[:] = columns[name].to_numpy() if name in columns else np.nan
    return readings


def state_code(states: Sequence[str], text: str) -> float:
    """Every state that the history never showed gets one code, well away from those that it did."""
    return float(states.index(text) if text in states else 2 * len(states))


def blocks(table: Table, model: Model, stage: str) -> Iterator[tuple[slice, Floats]]:
    """The table's rows in order, a block at a time, so that it is never copied whole."""
    recoded = {
        place: np.array([*(state_code(model.states[name], text) for text in table.states[name]), np.nan])
        for place, name in enumerate(model.names)
        if name in model.states and name in table.states
    }
    parts = chunks(len(table), max(_CELLS_AT_ONCE // len(model.names) // 1000, 2) * 1000)
    for rows in progress.track(stage, parts, len(parts)):
        readings = by_signal(table.signals[rows], model.names)
        for place, codes in recoded.items():
            readings[place] = codes[np.nan_to_num(readings[place], nan=-1).astype(int)]
        yield rows, readings


def with_model_names(table: Table, model: Model) -> Table:
    """Rename signals that differ from the model's only in case, spacing or a unit."""
    known, present = set(model.names), set(table.names)
    absent, new = [n for n in model.names if n not in present], [n for n in table.names if n not in known]
    names = {found: name for name, found in match_names(absent, new).items()}
    states = {names.get(name, name): values for name, values in table.states.items()}
    return replace(table, store=table.store.renamed(names), states=states) if names else table


def check_fit(table: Table, model: Model) -> list[str]:
    """Refuse a table that the model cannot judge, and say how one that it can differs from the history."""
    filled = table.signals.count().row(0, named=True) if table.names else {}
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
