"""The readings around one incident, beside what the model expected."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tagsift import progress
from tagsift.analysis.incidents import Incident
from tagsift.analysis.model import Model
from tagsift.analysis.readings import blocks
from tagsift.monitoring.history import Floats, at_places, spread_out
from tagsift.monitoring.peers import DEPARTURE
from tagsift.monitoring.regimes import Course, follow
from tagsift.plant.table import Table

_LEAD_IN = 60  # Rows shown before the onset, at least.
_MOST_CELLS = 4_000_000


class Relation(NamedTuple):
    """A signal and its closest peer in normal deviations, the peer moved by its lag and sign."""

    peer: str
    lag: int
    inverted: bool
    own: Floats
    aligned: Floats


class Episode(NamedTuple):
    """`expected` comes from the signal's peers, or is its normal level if it has none."""

    signal: str
    time: pl.Series
    observed: Floats
    expected: Floats
    relation: Relation | None


def trace(incident: Incident, table: Table, model: Model, time: pl.Series) -> Episode:
    """The incident's first signal from before the onset to after the end, or as far as is affordable."""
    onset = int((time < incident.start).sum())
    end = len(time) if incident.end is None else int((time <= incident.end).sum())
    length = min(end - onset, max(200, _MOST_CELLS // len(model.names)))
    margin, reach = max(_LEAD_IN, length // 3), max(profile.fits.reach for profile in model.normal.profiles)
    first, stop = max(onset - margin, 0), min(onset + length + margin // 2, len(time))
    rows = slice(max(first - reach, 0), min(stop + reach, len(time)))
    with progress.listening(None):
        parts = [
            part
            for _, part in blocks(
                replace(table, store=table.store.share(table.names, rows), time=None), model, ""
            )
        ]
    slots = table.slots()[rows]
    places = spread_out(slots - slots[0], model.normal.longest_gap)
    readings = np.pad(at_places(np.hstack(parts), places), ((0, 0), (reach, reach)), constant_values=np.nan)
    shown = reach + places[first - rows.start : stop - rows.start]

    modes = follow(model.normal.regimes, Course(), readings, readings[:, 0])[0][shown[: onset - first + 1]]
    known = modes[(modes >= 0) & (modes < len(model.normal.profiles))]
    profile = model.normal.profiles[known[-1] if len(known) else 0]
    signal, fits = model.names.index(incident.signals[0]), profile.fits
    scores = profile.scaling.standardise(readings).astype(np.float32)
    # With the signal itself at its normal level, the residual is the prediction with its sign turned.
    level = scores.copy()
    level[signal] = 0
    residual = fits.residuals(level, level, np.array([signal]), reach, scores.shape[1])[0][0, DEPARTURE]
    delay = fits.delay[signal, DEPARTURE]
    expected = (
        profile.scaling.centre[signal] - profile.scaling.scale[signal] * residual[shown - reach + delay]
    )

    relation = None
    terms = [
        term for term in range(fits.size[signal, DEPARTURE]) if fits.source[signal, DEPARTURE, term] != signal
    ]
    if terms:
        sources, weights = fits.source[signal, DEPARTURE, terms], fits.weights[signal, DEPARTURE, terms]
        totals = np.bincount(sources, weights)
        peer = int(abs(totals).argmax())
        lag = int(
            fits.lag[signal, DEPARTURE, terms][np.where(sources == peer, abs(weights), -1).argmax()] - delay
        )
        aligned = (np.sign(totals[peer]) * scores[peer, shown - lag]).astype(float)
        relation = Relation(
            model.names[peer], lag, totals[peer] < 0, scores[signal, shown].astype(float), aligned
        )
    return Episode(incident.signals[0], time[first:stop], readings[signal, shown], expected, relation)
