"""What the paper learns offline: groups, and the pairs within them that are watched."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.monitoring import windows
from tagsift.monitoring.grouping import Ties, find_groups
from tagsift.monitoring.history import chunks
from tagsift.monitoring.scaling import Scaling
from tagsift.monitoring.screening import Neighbours
from tagsift.workers.tasks import map_tasks


@dataclass(frozen=True)
class Links:
    """Watched pairs, group by group.

    Attributes:
        lag: Rows by which `second` trails `first`.
        correlation: The normal value of sign × r.
        lag_mean, lag_deviation: Of the lags along the warping path.
        radius: Lags from -radius to radius are searched.
    """

    first: Ints
    second: Ints
    lag: Ints
    sign: Ints
    correlation: Floats
    lag_mean: Floats
    lag_deviation: Floats
    radius: Ints


@dataclass(frozen=True)
class Relations:
    """Attributes:
    base: For each signal the medoid of its group, or -1 if it has no group.
    lag, sign: How each signal follows its base.
    overlap: For each signal the pairs of readings in one correlation; the same within a group.
    flat: For each signal the deviation, in normal deviations, below which it stands still.
    """

    scaling: Scaling
    base: Ints
    lag: Ints
    sign: Ints
    overlap: Ints
    flat: Floats
    links: Links

    @cached_property
    def groups(self) -> list[Ints]:
        """Each group's signals, its base first."""
        members: dict[int, list[int]] = {}
        for signal, base in enumerate(self.base.tolist()):
            if base >= 0:
                members.setdefault(base, [base]).extend([signal] * (signal != base))
        return [np.array(group) for group in members.values()]

    @property
    def windows(self) -> Ints:
        """The paper's Dsize: the rows that each link's alignment looks at."""
        return self.links.radius + self.overlap[self.links.first]


def learn_relations(
    ties: Ties, neighbours: Neighbours, scaling: Scaling, all_pairs: bool = False
) -> Relations:
    """Link each member to its group's two most central signals, or with `all_pairs` to every other.

    With one base alone, a broken base would look like a whole group breaking.
    """
    segments, count = ties.segments, len(ties.segments.values)
    groups = find_groups(ties, neighbours)
    base, lag, sign = np.full(count, -1), np.zeros(count, np.int64), np.ones(count, np.int64)
    overlap, pairs = windows.overlaps(segments), list[tuple[int, int]]()
    for group in groups:
        to_base = ties.between([(group[0], other) for other in group[1:]])
        base[group], overlap[group] = group[0], overlap[group].max()
        lag[group[1:]], sign[group[1:]] = [tie.lag for tie in to_base], [tie.sign for tie in to_base]
        starred = ((group[hub], other) for hub in (0, 1) for other in group[hub + 1 :])
        pairs += combinations(group, 2) if all_pairs else starred
    # A pair that is unrelated in normal times cannot vouch for a signal or accuse it.
    found = [(*pair, *tie[1:]) for pair, tie in zip(pairs, ties.between(pairs), strict=True) if tie.related]
    first, second, link_lag, link_sign = (
        np.array([row[:4] for row in found], np.int64).reshape(-1, 4).T.copy()
    )
    blocks = [[row[:4] for row in found[part]] for part in chunks(len(found), 64)]
    spreads = map_tasks(partial(windows.lag_spreads, segments), blocks, ties.n_jobs, "Warping pairs")
    mean, deviation = np.array([row for part in spreads for row in part]).reshape(-1, 2).T.copy()
    radius, correlation = (
        windows.search_radius(link_lag, mean, deviation),
        np.array([row[4] for row in found]),
    )
    links = Links(first, second, link_lag, link_sign, correlation, mean, deviation, radius)
    return Relations(scaling, base, lag, sign, overlap, segments.flat, links)
