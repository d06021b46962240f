"""The join of the two papers: a signal's departure from its peers as a candidate warning sign."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from tagsift.analysis.model import Model
from tagsift.analysis.readings import blocks, check_fit, with_gaps, with_model_names
from tagsift.arrays import Ints, Singles
from tagsift.criticality.candidates import Candidates
from tagsift.errors import counted
from tagsift.monitoring.departures import Departures
from tagsift.monitoring.history import spread_out
from tagsift.monitoring.peers import DEPARTURE
from tagsift.plant.signals import InMemory, Signals
from tagsift.plant.spool import Spool
from tagsift.plant.table import Table
from tagsift.plant.tally import Tally

_RECENT_ROWS = 8
_ASTRAY = 2.0  # A mean departure, in normal deviations, that ordinary noise does not reach.


def with_departures(candidates: Candidates, model: Model, tally: Tally) -> Candidates:
    table, stream = with_model_names(candidates.table, model), Departures(model.normal)
    check_fit(table, model)
    places = zip(candidates.table.names, map(model.places.get, table.names), strict=True)
    kept = {name: place for name, place in places if place is not None and stream.has_peers[place]}
    frames = (
        pl.DataFrame([pl.Series(name, sizes[place], nan_to_null=True) for name, place in kept.items()])
        for sizes in _own_departures(table, model, stream)
    )
    store: Signals
    if table.store.in_memory:
        store = InMemory(pl.concat(frames))
    else:
        spool = Spool(list(kept))
        for frame in frames:
            spool.append(frame)
        store = spool.signals()
    tally.notes.append(f"Departures from peers are candidates too, for {counted(len(kept), 'signal')}.")
    return replace(candidates, departures=store)


def _own_departures(table: Table, model: Model, stream: Departures) -> Iterator[Singles]:
    """Blocks of signals × rows: how far each is from what its peers predict, in normal deviations, or NaN.

    A signal that goes astray drags its peers' predictions along, less far. Their departure is void.
    """
    places, peers = spread_out(table.slots(), model.normal.longest_gap), model.normal.profiles[0].fits.source
    sizes = np.full((len(model.names), _RECENT_ROWS), np.nan, np.float32)
    for rows, readings in blocks(table, model, "Comparing with peers"):
        filled, columns = with_gaps(readings, places, rows)
        sizes = np.hstack([sizes[:, 1 - _RECENT_ROWS :], abs(stream.update(filled)[:, columns])])
        yield np.where(_dragged(sizes, peers[:, DEPARTURE]), np.nan, sizes[:, _RECENT_ROWS - 1 :])


def _dragged(sizes: Singles, peers: Ints) -> np.ndarray:
    """A signal may be listed among its own peers, as it is never further out than itself."""
    rows = sizes.shape[1] - _RECENT_ROWS + 1
    totals, counts = (
        sum((series[:, back : back + rows] for back in range(_RECENT_ROWS)), np.float32(0))
        for series in (np.nan_to_num(sizes), ~np.isnan(sizes))
    )
    recent = totals / np.maximum(counts, 1)
    worst = np.array([recent[own].max(axis=0) for own in peers])
    return np.asarray((worst > _ASTRAY) & (worst > 1.25 * recent))
