"""The readings around one incident, beside what the model expected."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tagsift import progress
from tagsift.analysis.incidents import Incident
from tagsift.analysis.model import Model
from tagsift.analysis.readings import among, in_model_form
from tagsift.analysis.replay import Replay
from tagsift.arrays import Floats, Ints
from tagsift.monitoring.history import at_places, spread_out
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


def episodes(replay: Replay, incidents: Sequence[Incident]) -> list[Episode]:
    slots = replay.table.slots()
    traced = (
        _trace(incident, replay.table, replay.model, replay.sweep.time, slots) for incident in incidents
    )
    return list(progress.track("Drawing incidents", traced, len(incidents)))


def _trace(incident: Incident, table: Table, model: Model, time: pl.Series, slots: Ints) -> Episode:
    """The incident's first signal from before the onset to after the end, or as far as is affordable."""
    onset = int((time < incident.start).sum())
    end = len(time) if incident.end is None else int((time <= incident.end).sum())
    length = min(end - onset, max(200, _MOST_CELLS // len(model.names)))
    margin, reach = max(_LEAD_IN, length // 3), max(profile.fits.reach for profile in model.normal.profiles)
    first, stop = max(onset - margin, 0), min(onset + length + margin // 2, len(time))
    rows = slice(max(first - reach, 0), min(stop + reach, len(time)))
    signal = model.places[incident.signals[0]]
    frame = table.store.frame(among(table, _bearing_on(signal, model)), rows)
    places = spread_out(slots[rows], model.normal.longest_gap)
    readings = np.pad(
        at_places(in_model_form(frame, table, model, rows.stop - rows.start), places),
        ((0, 0), (reach, reach)),
        constant_values=np.nan,
    )
    shown = reach + places[first - rows.start : stop - rows.start]

    modes = follow(model.normal.regimes, Course(), readings, readings[:, 0])[0][shown[: onset - first + 1]]
    known = modes[(modes >= 0) & (modes < len(model.normal.profiles))]
    profile = model.normal.profiles[known[-1] if len(known) else 0]
    fits = profile.fits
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


def _bearing_on(signal: int, model: Model) -> list[str]:
    """The signals that tell what one should read: itself, its peers, and those that tell the mode."""
    regimes = model.normal.regimes
    needed = {signal, *regimes.markers}
    needed.update(*(profile.fits.source[signal].ravel().tolist() for profile in model.normal.profiles))
    return [model.names[place] for place in sorted(needed)]
