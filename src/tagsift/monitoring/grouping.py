"""Algorithm 2: groups of signals that follow one curve, each with its own lag and sign."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tagsift.kernels.alignment import direction_score
from tagsift.monitoring.history import Flags, Floats, Integers, chunks
from tagsift.monitoring.screening import Neighbours, screen
from tagsift.monitoring.segments import Segments
from tagsift.workers.threads import map_threads

# Pairs tried for each cluster in one round; larger groups come together over several rounds.
_TRIED = 5
# Thinning can halve the correlation of a pair whose lag falls between two steps.
_SCREENED = 0.4
_CHANGE_SPANS = (1, 4, 16)
_STANDARD_ERRORS = 4.5


@dataclass(frozen=True)
class GroupingRule:
    """Attributes:
    threshold: The paper's ε: the correlation that a segment must exceed to vote for a pair.
    published: Algorithm 2 as printed: every segment must vote for the pair, flat ones too, only
        positive correlation counts, and levels alone decide.
    """

    threshold: float = 0.8
    published: bool = False

    @property
    def share(self) -> float:
        """The paper's ratio: the share of segments that must vote for a pair."""
        return 1.0 if self.published else 2 / 3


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
            first, second = np.array(new).T
            found = self.segments.align(first, second, self.n_jobs)
            related = self._related(first, second, found.lag, found.sign, found.by_segment)
            columns = (column.tolist() for column in (related, found.lag, found.sign, found.correlation))
            for (a, b), tie in zip(new, map(Tie, *columns), strict=True):
                self._known[a, b], self._known[b, a] = tie, tie._replace(lag=-tie.lag)
        return [self._known[pair] for pair in pairs]

    def _related(self, first: Integers, second: Integers, lag: Integers, sign: Integers, r: Floats) -> Flags:
        agrees = r > self.rule.threshold
        if self.rule.published:
            return np.asarray(agrees.all(axis=1) & (sign > 0))
        voting = self.segments.informative[first] & self.segments.informative[second] & ~np.isnan(r)
        votes = (agrees & voting).sum(axis=1)
        related: Flags = (votes > 0) & (votes >= self.rule.share * voting.sum(axis=1))
        pairs = np.column_stack([first, second, lag, sign])[related]
        related[related] = np.concatenate(
            [
                [],
                *map_threads(
                    lambda part: self._change_together(pairs[part]), chunks(len(pairs), 256), self.n_jobs
                ),
            ]
        )
        return related

    def _change_together(self, pairs: Integers) -> list[bool]:
        """Unrelated trends correlate in level, but their changes do not, over any span of rows."""
        values, informative = self.segments.values, self.segments.informative
        return [
            any(
                sign * direction_score(values[a], values[b], informative[a] & informative[b], lag, span)
                > _STANDARD_ERRORS
                for span in _CHANGE_SPANS
            )
            for a, b, lag, sign in pairs.tolist()
        ]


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
        neighbours = screen(ties.segments, _TRIED, speakers)
