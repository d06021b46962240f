"""Everything that is learned from normal history."""

from dataclasses import dataclass, replace

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.kernels.charts import LONG
from tagsift.monitoring.grouping import GroupingRule, Ties
from tagsift.monitoring.history import live_rows, on_grid
from tagsift.monitoring.modes import learn_regimes
from tagsift.monitoring.profile import FEWEST_ROWS, Profile, candidate_count, learn_profile
from tagsift.monitoring.regimes import Condition, Regimes
from tagsift.monitoring.relations import Relations, learn_relations
from tagsift.monitoring.scaling import Scaling
from tagsift.monitoring.screening import screen
from tagsift.monitoring.segments import Segments


class TooFewRows(ValueError):
    """The plant ran for too few rows of the history. The argument is their number."""


@dataclass(frozen=True)
class Normal:
    """Attributes:
    relations: The paper's groups, as they are in the commonest mode.
    profiles: One for each watched mode.
    rows: How many rows of the history each profile was learned from.
    """

    relations: Relations
    regimes: Regimes
    profiles: tuple[Profile, ...]
    rows: tuple[int, ...]
    max_lag: int

    @property
    def longest_gap(self) -> int:
        return longest_gap(self.max_lag)


def longest_gap(max_lag: int) -> int:
    """After this many missing rows, no lag reaches across and the charts have all but forgotten."""
    return 2 * max_lag + 3 * LONG


def learn_normal(
    history: Floats,
    max_lag: int,
    budget: float,
    rule: GroupingRule,
    running: Condition | None = None,
    settle: int | None = None,
    n_jobs: int | None = None,
) -> tuple[Normal, list[Ints]]:
    """Learn from signals × rows. `budget` is the number of normal rows for each false incident.

    Also returns the rows of each stretch that was left out because it is far from all the rest.
    """
    regimes, modes = learn_regimes(history, running, settle)
    live = live_rows(history)
    profiles, counts, upsets = [], [], list[Ints]()
    for mode in range(regimes.watched):
        rows = np.flatnonzero((modes == mode) & live)
        if len(rows) < FEWEST_ROWS:
            if not mode:
                raise TooFewRows(len(rows))
            regimes = replace(regimes, watched=mode)
            break
        part = history if len(rows) == live.sum() else on_grid(history[:, rows], rows, max_lag + 2)
        scaling = Scaling.of(part, n_jobs)
        segments = Segments.of(part, scaling, max_lag)
        ties, neighbours = Ties(segments, rule, n_jobs), screen(segments, candidate_count(len(part)), n_jobs)
        if not mode:
            relations = learn_relations(ties, neighbours, scaling)
        profile, found = learn_profile(part, scaling, ties, neighbours, budget)
        profiles.append(profile)
        places = np.flatnonzero(live_rows(part))
        upsets += [rows[slice(*np.searchsorted(places, [upset.start, upset.stop]))] for upset in found]
        counts.append(len(rows))
    return Normal(relations, regimes, tuple(profiles), tuple(counts), max_lag), upsets
