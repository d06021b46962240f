"""Algorithm 2: groups of signals that follow one curve, each with its own lag and sign."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.kernels.alignment import direction_score
from tagsift.monitoring.history import chunks
from tagsift.monitoring.screening import Neighbours, screen
from tagsift.monitoring.segments import Segments
from tagsift.workers.tasks import map_tasks

# Pairs tried for each cluster in one round; larger groups come together over several rounds.
_TRIED = 5
# Thinning can halve the correlation of a pair whose lag falls between two steps.
_SCREENED = 0.4
_CHANGE_SPANS = (1, 4, 16)
_STANDARD_ERRORS = 4.5
# The paper's ratio: the share of segments that must vote for a pair.
_VOTING_SHARE = 2 / 3
_PAIRS_AT_ONCE = 64


@dataclass(frozen=True)
class GroupingRule:
    """Attributes:
    threshold: The paper's ε: the correlation that a segment must exceed to vote for a pair.
    published: Algorithm 2 as printed: every segment must vote for the pair, flat ones too, only
        positive correlation counts, and levels alone decide.
    """

    threshold: float = 0.8
    published: bool = False


class Tie(NamedTuple):
    """How a second signal follows a first."""

    related: bool
    lag: int
    sign: int
    correlation: float


class Ties:
    """Judges pairs on demand and remembers the verdicts."""

    def __init__(self, segments: Segments, rule: GroupingRule, n_jobs: int | None = None) -> None:
        self.segments, self.rule, self.n_jobs = segments, rule, n_jobs
        self._known: dict[tuple[int, int], Tie] = {}

    def between(self, pairs: list[tuple[int, int]]) -> list[Tie]:
        if new := sorted({(min(pair), max(pair)) for pair in pairs if pair not in self._known}):
            blocks = [np.array(new[part]) for part in chunks(len(new), _PAIRS_AT_ONCE)]
            found = map_tasks(
                partial(_judge, self.segments, self.rule), blocks, self.n_jobs, "Searching lags"
            )
            for (a, b), tie in zip(new, chain.from_iterable(found), strict=True):
                self._known[a, b], self._known[b, a] = tie, tie._replace(lag=-tie.lag)
        return [self._known[pair] for pair in pairs]


def _judge(segments: Segments, rule: GroupingRule, pairs: Ints) -> list[Tie]:
    first, second = pairs.T
    found = segments.align(first, second)
    agrees = found.by_segment > rule.threshold
    if rule.published:
        related = agrees.all(axis=1) & (found.sign > 0)
    else:
        voting = segments.informative[first] & segments.informative[second] & ~np.isnan(found.by_segment)
        votes = (agrees & voting).sum(axis=1)
        related = (votes > 0) & (votes >= _VOTING_SHARE * voting.sum(axis=1))
        likely = np.column_stack([pairs, found.lag, found.sign])[related].tolist()
        related[related] = [_change_together(segments, *pair) for pair in likely]
    return list(
        map(Tie, *(column.tolist() for column in (related, found.lag, found.sign, found.correlation)))
    )


def _change_together(segments: Segments, a: int, b: int, lag: int, sign: int) -> bool:
    """Unrelated trends correlate in level, but their changes do not, over any span of rows."""
    x, y, usable = segments.values[a], segments.values[b], segments.informative[a] & segments.informative[b]
    return any(sign * direction_score(x, y, usable, lag, span) > _STANDARD_ERRORS for span in _CHANGE_SPANS)


def find_groups(ties: Ties, neighbours: Neighbours) -> list[list[int]]:
    """Each group's signals, most central first. Every member is related to the first, its base."""
    clusters, centrality = _merge(ties, neighbours)
    groups = [sorted(cluster, key=lambda signal: (-centrality[signal], signal)) for cluster in clusters]
    # Correlation is not transitive, so a chain of related pairs is cut into stars.
    stars: list[list[int]] = []
    while groups := [group for group in groups if len(group) > 1]:
        verdicts = iter(ties.between([(group[0], other) for group in groups for other in group[1:]]))
        kept = [{other for other in group[1:] if next(verdicts).related} for group in groups]
        stars += [[g[0], *(s for s in g if s in near)] for g, near in zip(groups, kept, strict=True) if near]
        groups = [[s for s in g[1:] if s not in near] for g, near in zip(groups, kept, strict=True)]
    return sorted(stars, key=min)


def _merge(ties: Ties, neighbours: Neighbours) -> tuple[list[list[int]], Floats]:
    """Join related clusters until none are left; also each signal's summed correlation with its relatives."""
    count = len(neighbours.signals)
    clusters, centrality = {signal: [signal] for signal in range(count)}, np.zeros(count)
    owner, speakers = np.arange(count), np.arange(count)
    while True:
        rows, places = np.nonzero(neighbours.likeness[:, :_TRIED] > _SCREENED * ties.rule.threshold)
        ends = np.sort([speakers[rows], speakers[neighbours.signals[rows, places]]], axis=0)
        pairs = sorted(set(zip(*ends.tolist(), strict=True)))
        joined = False
        for (a, b), tie in zip(pairs, ties.between(pairs), strict=True):
            if tie.related:
                centrality[[a, b]] += tie.correlation
            if tie.related and owner[a] != owner[b]:
                large, small = sorted((owner[a], owner[b]), key=lambda key: -len(clusters[key]))
                moved = clusters.pop(small)
                clusters[large] += moved
                owner[moved], joined = large, True
        # Only a cluster that filled its members' lists can have hidden a relative from them.
        crowded = [cluster for cluster in clusters.values() if len(cluster) > _TRIED]
        if not joined or len(crowded) < 2:
            return list(clusters.values()), centrality
        speakers = np.sort([max(cluster, key=lambda signal: centrality[signal]) for cluster in crowded])
        neighbours = screen(ties.segments, _TRIED, ties.n_jobs, speakers)
