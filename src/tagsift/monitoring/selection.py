"""Algorithms 1 and 4: which signals to look at now. Each stream gives the same rows however they are fed."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from tagsift.arrays import Flags, Floats, Ints
from tagsift.kernels.alignment import align_windows, describe_windows
from tagsift.monitoring.history import chunks
from tagsift.monitoring.relations import Relations
from tagsift.workers.threads import map_threads, thread_count

DELTA = 0.2
# Rows are taken in whole thousands, up to this many cells; this many pair-rows are worth a thread.
_CELLS_AT_ONCE, _WORTH_A_THREAD = 250_000, 20_000
# A group's MCFS looks at this many rows, spread over its window, and stands for up to this many rows.
_GRAPH_ROWS, _RENEWAL = 48, 500
# Each class of candidate comes before any of a lower class; within one, priority runs from 0 to 1.
_REDUNDANT, _DISTINCT, _CHANGED = 0.0, 1.0, 2.0


class Stream(ABC):
    """Keeps the rows that windows still need, and aligns pairs on them."""

    def __init__(self, relations: Relations, n_jobs: int | None = None) -> None:
        self.relations, self.n_jobs, self.position = relations, n_jobs, 0
        self._radius = int(relations.links.radius.max(initial=0))
        self.reach = 2 * int(relations.overlap.max()) + 2 * self._radius
        self._recent = np.full((len(relations.base), self.reach), np.nan)

    def update(self, rows: Floats) -> Flags:
        """Take the next rows × signals and return which are selected, in the same shape."""
        rows = np.atleast_2d(np.asarray(rows, np.float64))
        if rows.ndim != 2 or rows.shape[1] != len(self._recent):
            raise ValueError(
                f"Rows of {len(self._recent)} signals were expected, not the shape {rows.shape}."
            )
        selected = np.empty(rows.shape, bool)
        for part in chunks(len(rows), 1000 * max(_CELLS_AT_ONCE // 1000 // rows.shape[1], 1)):
            self._remember(rows[part])
            selected[part] = self._select(part.stop - part.start)
            self.position += part.stop - part.start
        return selected

    def skip(self, rows: Floats) -> None:
        """Take the next rows × signals without selecting."""
        self._remember(rows)
        self.position += len(rows)

    def _remember(self, rows: Floats) -> None:
        scores = self.relations.scaling.standardise(rows.T)
        self._recent = np.concatenate([self._recent[:, -self.reach :], scores], axis=1)

    @abstractmethod
    def _select(self, rows: int) -> Flags: ...

    def _describe(self, values: Floats, position: int, rows: int, overlap: Ints) -> tuple[Floats, Floats]:
        """The windows' means and variances at the last rows, and at as many before them as a lag needs."""
        mean, variance = np.empty((2, len(values), rows + self._radius))
        describe_windows(values, position - self._radius, overlap, mean, variance)
        return mean, variance

    def _align_links(self, rows: int, mean: Floats, variance: Floats) -> tuple[Floats, Ints]:
        """Links × rows: the best sign × r, and its lag."""
        links = self.relations.links
        correlation, lag = np.empty((len(links.first), rows)), np.empty((len(links.first), rows), np.int64)
        pairs = links.first, links.second, links.sign, links.radius, self.relations.overlap[links.first]

        def align(part: slice) -> None:
            first, second, sign, radius, overlap = (column[part] for column in pairs)
            outputs = correlation[part], lag[part]
            align_windows(
                self._recent, mean, variance, self.position, first, second, sign, radius, overlap, *outputs
            )

        share = -(-len(lag) // (2 * thread_count(self.n_jobs)))
        map_threads(align, chunks(len(lag), max(share, _WORTH_A_THREAD // (rows + 200), 1)), self.n_jobs)
        return correlation, lag

    def _mcfs(self, group: Ints, lags: Ints, row: int, most: int) -> Floats:
        """MCFS scores of a group's window up to `row` of the latest rows, each member shifted by its lag."""
        from tagsift.monitoring.multicluster import multicluster_scores  # Slow to import.

        overlap = int(self.relations.overlap[group[0]])
        back = np.arange(0, overlap, -(-overlap // _GRAPH_ROWS))
        columns = np.maximum(self.reach + row - back[:, None] - (lags.max() - lags), 0)
        return multicluster_scores(np.nan_to_num(self._recent[group, columns]), min(most, len(group)))


class PairStream(Stream):
    """Algorithm 1: both signals of every pair whose correlation is below `threshold`, however many."""

    def __init__(self, relations: Relations, threshold: float, n_jobs: int | None = None) -> None:
        super().__init__(relations, n_jobs)
        self.threshold = threshold

    def _select(self, rows: int) -> Flags:
        links, selected = self.relations.links, np.zeros((len(self._recent), rows), bool)
        described = self._describe(self._recent, self.position, rows, self.relations.overlap)
        link, row = np.nonzero(self._align_links(rows, *described)[0] < self.threshold)
        selected[links.first[link], row] = selected[links.second[link], row] = True
        return selected.T


class PublishedStream(Stream):
    """Algorithm 4 as printed: the k highest MCFS scores, and each group's highest is its next base."""

    def __init__(self, relations: Relations, k: int, stride: int, seed: int) -> None:
        super().__init__(relations)
        self.k, self.stride, links = k, stride, relations.links
        random = np.random.default_rng(seed)
        self._bases = [int(random.choice(group)) for group in relations.groups]
        self._scores = np.zeros(len(relations.base))
        self._radii = [links.radius[relations.base[links.first] == g[0]].max() for g in relations.groups]

    def _select(self, rows: int) -> Flags:
        priority = np.empty((rows, len(self._scores)))
        for row in range(rows):
            if (self.position + row) % self.stride == 0:
                for number, group in enumerate(self.relations.groups):
                    self._scores[group] = self._mcfs(group, self._lags(number, group, row), row, self.k)
                    self._bases[number] = int(group[self._scores[group].argmax()])
            priority[row] = self._scores
        return top(priority, self.k)

    def _lags(self, number: int, group: Ints, row: int) -> Ints:
        relations, base, size = self.relations, self._bases[number], len(group)
        window = self._recent[group, row : self.reach + row + 1]
        first, sign = np.full(size, np.argmax(group == base)), relations.sign[group] * relations.sign[base]
        radius, overlap = np.full(size, self._radii[number]), relations.overlap[group]
        r, lag = np.empty((size, 1)), np.empty((size, 1), np.int64)
        described = self._describe(window, self.position + row, 1, overlap)
        align_windows(
            window, *described, self.position + row, first, np.arange(size), sign, radius, overlap, r, lag
        )
        return lag[:, 0]


class ChangeStream(Stream):
    """Algorithm 4 with its Δ put to use.

    First come the groups in which a correlation has dropped by more than Δ, largest drop first. Each offers
    the members that broke away and one of the others as a witness; MCFS picks among both. Then come the
    signals that nothing else stands for: each intact group's base, and every signal without a group.
    These compete by how far their window lies from normal. Copies of a selected curve come last.
    """

    def __init__(self, relations: Relations, k: int, delta: float, n_jobs: int | None = None) -> None:
        super().__init__(relations, n_jobs)
        self.k, self.delta = k, delta
        self._ranked: dict[int, tuple[int, Floats]] = {}

    @cached_property
    def _links_by_signal(self) -> tuple[Ints, Ints]:
        links = self.relations.links
        ends = np.concatenate([links.first, links.second])
        order = np.argsort(ends, kind="stable")
        return ends[order], order % max(len(links.first), 1)

    def _select(self, rows: int) -> Flags:
        relations, signals = self.relations, np.arange(len(self._recent))
        mean, variance = self._describe(self._recent, self.position, rows, relations.overlap)
        correlation, lag = self._align_links(rows, mean, variance)
        mean, variance = mean[:, -rows:], variance[:, -rows:]
        drop = self._drops(correlation, variance)
        # The mean square is 1 in normal times, and a drop short of Δ is worth its share of Δ.
        square = np.fmax(mean**2 + variance, 0)
        unusual = np.maximum(square / (square + 9), drop / self.delta)
        distinct = (relations.base < 0) | (relations.base == signals)
        priority = np.minimum(unusual, 0.999) + np.where(
            distinct[:, None] | (drop > self.delta / 2), _DISTINCT, _REDUNDANT
        )
        self._raise_changed_groups(priority, drop, lag)
        return top(priority.T, self.k)

    def _drops(self, correlation: Floats, variance: Floats) -> Floats:
        """Signals × rows: the smallest fall among a signal's correlations."""
        links = self.relations.links
        moving, stuck = variance > self.relations.flat[:, None] ** 2, variance <= 0
        # Noise at a standstill proves nothing. A stuck signal has no correlation, but it is broken if its
        # partner moves.
        correlation[stuck[links.first] | stuck[links.second]] = 0
        correlation[~(moving[links.first] | moving[links.second])] = np.nan
        falls, drop = links.correlation[:, None] - correlation, np.full(variance.shape, np.nan)
        for signal, link in zip(*self._links_by_signal, strict=True):
            np.fmin(drop[signal], falls[link], out=drop[signal])
        return np.asarray(np.fmax(drop, 0))

    def _raise_changed_groups(self, priority: Floats, drop: Floats, lag: Ints) -> None:
        relations = self.relations
        touched = set(relations.base[(drop > self.delta).any(axis=1)].tolist())
        groups = [group for group in relations.groups if group[0] in touched]
        worst = np.array([drop[group].max(axis=0) for group in groups]).reshape(len(groups), drop.shape[1])
        # No more than k groups can have a place, so MCFS is spared the rest.
        placed = (worst > self.delta) & top(worst.T, self.k).T
        for group, group_drop, active in zip(groups, worst, placed, strict=True):
            rows = np.flatnonzero(active)
            broken, rank = drop[group][:, rows] > self.delta, self._rank(group, rows, lag)
            witness = ~broken & (rank == np.where(broken, -1, rank).max(axis=0))
            # A witness waits until every group's broken members have their places.
            offer = _CHANGED + np.where(broken, 2 + group_drop[rows] + 1e-9 * rank, group_drop[rows] / 2)
            cells = np.ix_(group, rows)
            priority[cells] = np.where(broken | witness, offer, priority[cells] % 1)

    def _rank(self, group: Ints, rows: Ints, lag: Ints) -> Floats:
        """Members × rows, from 0 up by MCFS score, as of the first changed row in each period."""
        relations, base, rank = self.relations, int(group[0]), np.zeros((len(group), len(rows)))
        if len(group) == 2:  # Neither of a pair can be told from the other.
            return rank
        links, periods = relations.links, (self.position + rows) // _RENEWAL
        for period, first in zip(*np.unique(periods, return_index=True), strict=True):
            if self._ranked.get(base, (-1,))[0] != period:
                lags, from_base = relations.lag.copy(), links.first == base
                lags[links.second[from_base]] = lag[from_base, rows[first]]
                scores = self._mcfs(group, lags[group], rows[first], self.k)
                self._ranked[base] = period, np.argsort(np.argsort(scores, kind="stable")) / len(group)
            rank[:, periods == period] = self._ranked[base][1][:, None]
        return rank


def top(priority: Floats, k: int) -> Flags:
    """A mask of each row's k highest; ties go to the earlier column."""
    if k >= priority.shape[1]:
        return np.ones(priority.shape, bool)
    priority = np.ascontiguousarray(priority)
    least = np.partition(priority, -k, axis=1)[:, [-k]]
    selected: Flags = priority >= least
    crowded = np.flatnonzero(selected.sum(axis=1) > k)
    above, tied = priority[crowded] > least[crowded], priority[crowded] == least[crowded]
    selected[crowded] = above | (tied & (tied.cumsum(axis=1) <= k - above.sum(axis=1, keepdims=True)))
    return selected
