"""What is normal in one operating mode: every signal's fits and limits."""

from dataclasses import dataclass

import numpy as np

from tagsift.arrays import Floats, Singles
from tagsift.kernels.charts import LONG
from tagsift.monitoring.calibration import calibrate
from tagsift.monitoring.charts import Limits
from tagsift.monitoring.fitting import FOLDS, learn_fits
from tagsift.monitoring.grouping import Ties
from tagsift.monitoring.history import highest_within, live_rows
from tagsift.monitoring.peers import Fits
from tagsift.monitoring.scaling import Scaling
from tagsift.monitoring.screening import Neighbours

FEWEST_ROWS = 100
# A stretch is an upset if it goes this many times over the limits that the rest of the history would set.
_UPSET = 3.0


@dataclass(frozen=True)
class Profile:
    scaling: Scaling
    fits: Fits
    limits: Limits


def candidate_count(signals: int) -> int:
    """How many others are considered as a signal's peers: all in a small plant, the likest in a wide one."""
    return int(np.clip(12_000 // signals, 12, 64))


def learn_profile(
    history: Floats,
    scaling: Scaling,
    ties: Ties,
    neighbours: Neighbours,
    budget: float,
) -> tuple[Profile, list[slice]]:
    """The profile, and the rows left out as abnormal. `budget` is the normal rows for each false incident."""
    padding = 2 * ties.segments.max_lag + 8
    values: Singles = np.full((len(history), padding + history.shape[1]), np.nan, np.float32)
    scaling.standardise_into(history, values, padding)
    wild = (values < scaling.low[:, None]) | (values > scaling.high[:, None])
    zero = scaling.standardise(np.zeros((len(history), 1)))[:, 0]

    def learn() -> tuple[Profile, Floats]:
        live = np.flatnonzero(live_rows(values))
        edges = np.array([padding, *live[np.arange(1, FOLDS) * len(live) // FOLDS], values.shape[1]])
        fits, held_out = learn_fits(np.where(wild, np.nan, values), edges, ties, neighbours)
        limits, shares = calibrate(values, zero, edges, held_out, budget, ties.n_jobs)
        return Profile(scaling, fits, limits), shares

    profile, shares = learn()
    upsets = _upsets(shares, int(live_rows(history).sum()), budget)
    for upset in upsets:
        values[:, padding:][:, upset] = np.nan
    return learn()[0] if upsets else profile, upsets


def _upsets(shares: Floats, rows: int, budget: float) -> list[slice]:
    """Stretches of the history that are far beyond anything in the rest, and would blind the limits.

    No more are taken than the budget would let pass as false incidents, if they were normal after all.
    """
    edges = np.flatnonzero(np.diff(highest_within(shares, LONG) > 1, prepend=False, append=False))
    spells = sorted(
        (slice(*pair) for pair in edges.reshape(-1, 2).tolist()), key=lambda spell: -shares[spell].max()
    )
    upsets, room = [], min(rows // 16, rows - FEWEST_ROWS)
    for spell in spells[: max(int(rows / budget / 2), 1)]:
        # An upset comes and goes. What touches an end of the history may be a trend.
        if (
            shares[spell].max() > _UPSET
            and spell.start > 0
            and spell.stop < len(shares)
            and spell.stop - spell.start <= room
        ):
            upsets.append(spell)
            room -= spell.stop - spell.start
    return upsets
