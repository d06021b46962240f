"""Choose each signal's peers and lags, and fit their weights."""

import math
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from tagsift.arrays import Flags, Floats, Ints, Singles
from tagsift.kernels.regression import choose_terms, fit_terms, lay_out_terms
from tagsift.monitoring.grouping import Tie, Ties
from tagsift.monitoring.history import chunks
from tagsift.monitoring.peers import STEP, Fits
from tagsift.monitoring.screening import Neighbours
from tagsift.workers.tasks import map_tasks

FOLDS = 5
TERMS = 18
_RESERVE_TERMS = 5
_ALIGNED_PEERS = 5
# Rows back at which every candidate is offered. Two give a slope; the third, a slow response such as heat.
_TAPS = (0, 1, 4)
_RIDGE = 1e-6
# A term must cut the held-out squared error by this share.
_GAIN = 0.01
# A signal is slow if its past leaves this share of its variance; a peer then needs this chi-square.
_SLOW, _FORETELLING = 0.02, 20.0
_GRAM_ROWS = 8192
_SIGNALS_AT_ONCE = 16


def learn_fits(tame: Singles, edges: Ints, ties: Ties, neighbours: Neighbours) -> tuple[Fits, list[Fits]]:
    """The fits on all rows, and for each fold between `edges` those on the other folds.

    `tame` has no wild readings, and nothing but padding before `edges[0]`.
    """
    close = np.argwhere(neighbours.likeness[:, :_ALIGNED_PEERS] > 0.35).tolist()
    pairs = [(signal, int(neighbours.signals[signal, place])) for signal, place in close]
    aligned: list[dict[int, Tie]] = [{} for _ in tame]
    for (signal, peer), tie in zip(pairs, ties.between(pairs), strict=True):
        if tie.correlation > 0.5:
            aligned[signal][peer] = tie
    offers = list(zip(range(len(tame)), neighbours.signals, aligned, strict=True))
    blocks = [offers[part] for part in chunks(len(offers), _SIGNALS_AT_ONCE)]
    parts = map_tasks(partial(_learn_block, _Rows(tame, edges)), blocks, ties.n_jobs, "Fitting peers")
    *fields, held_out = map(np.concatenate, zip(*parts, strict=True))
    fits = Fits(*fields)
    return fits, [replace(fits, weights=held_out[:, fold].copy()) for fold in range(FOLDS)]


def _learn_block(rows: "_Rows", offers: list[tuple[int, Ints, dict[int, Tie]]]) -> list[np.ndarray]:
    """For signals with their candidates and ties: the fields of `Fits`, then signals × folds of weights."""
    each, terms = (len(offers), 3), (len(offers), 3, TERMS)
    own = np.array([signal for signal, _, _ in offers])[:, None, None]
    fields = [np.zeros(each, np.int64), np.zeros(each, np.int64), np.tile(own, (1, 3, TERMS))]
    fields += [np.zeros(terms, np.int64), np.zeros(terms), np.zeros((*terms, TERMS))]
    held_out = np.zeros((len(offers), FOLDS, 3, TERMS))
    for place, (signal, peers, aligned) in enumerate(offers):
        fits = Fits(*(field[place] for field in fields))
        _learn_signal(signal, rows.usable(signal, peers), aligned, rows, fits, held_out[place])
    return [*fields, held_out]


class _Rows:
    """Gram matrices of lagged terms, fold by fold."""

    def __init__(self, tame: Singles, edges: Ints) -> None:
        self.tame, self.edges = tame, edges
        missing = np.isnan(tame[:, edges[0] :])
        self.patchy = missing[:, ~missing.all(axis=0)].mean(axis=1) > 0.1
        # Wide plants pay for every row many times over, and need no more rows than narrow ones.
        self.step = -(-int(edges[-1] - edges[0]) // (_GRAM_ROWS if len(tame) < 500 else _GRAM_ROWS // 2))

    def usable(self, signal: int, peers: Ints) -> list[int]:
        """A peer that is often missing when the signal is not would cost rows."""
        if self.patchy[peers].any():
            known = self.edges[0] + np.flatnonzero(~np.isnan(self.tame[signal, self.edges[0] :]))
            peers = peers[np.isnan(self.tame[peers][:, known]).sum(axis=1) <= 0.3 * len(known)]
        return list(peers.tolist())

    def grams(self, source: Ints, lag: Ints) -> Floats:
        """Folds × terms × terms. Term 0 is the target, and term 1 the constant."""
        start, stop = int(self.edges[0]), int(self.edges[-1])
        design = np.empty((len(source), len(range(start, stop, self.step))))
        lay_out_terms(self.tame, source, lag, start, self.step, design)
        design[1] = 1
        incomplete = np.isnan(design.sum(axis=0))
        if 2 * np.count_nonzero(~incomplete) < np.count_nonzero(~np.isnan(design[0])):
            incomplete = np.isnan(design[0])
            _bridge(design[2:])
        design[:, incomplete] = 0
        cuts = -(-(self.edges - start) // self.step)
        return np.array([design[:, a:b] @ design[:, a:b].T for a, b in pairwise(cuts)])


def _bridge(design: Floats) -> None:
    """Fill missing readings from those on either side, for terms with too few rows in common."""
    for series in design:
        missing = np.isnan(series)
        known = np.flatnonzero(~missing)
        series[missing] = np.interp(np.flatnonzero(missing), known, series[known]) if len(known) else 0


def _delay(aligned: dict[int, Tie]) -> int:
    """The wait until two of the signal's relatives have shown what it shows now."""
    leads = sorted(tie.lag for tie in aligned.values() if tie.related)
    return max(leads[:2][-1], 0) if leads else 0


def _learn_signal(
    signal: int, peers: list[int], aligned: dict[int, Tie], rows: _Rows, fits: Fits, held_out: Floats
) -> None:
    """Fill `fits` and `held_out`, which are this signal's rows of them."""
    delay = _delay(aligned)
    lagged = {(peer, delay + back) for peer in peers for back in _TAPS}
    for peer in set(aligned).intersection(peers):
        lagged |= {(peer, max(delay - aligned[peer].lag + back, 0)) for back in (-1, 0, 1)}
    own = [(signal, back) for back in (delay, 0, delay + 1, delay + 2)]
    source, lag = np.array([*own, *sorted(lagged)]).T.copy()
    testing = rows.grams(source, lag)
    training = _with_ridge(testing)
    others = source != signal
    allowed = others & _bear_on_changes(training[-1], source), others
    for fit, given in enumerate(([1], [1, 2, 3], [1, 2, 3])):
        chosen = np.array(given if fit == STEP else _choose(training, testing, source, given, allowed[fit]))
        size, late = len(chosen), delay * (fit != STEP)
        fits.delay[fit], fits.size[fit] = late, size
        fits.source[fit, :size], fits.lag[fit, 1:size] = source[chosen], lag[chosen[1:]] - delay + late
        weights = np.zeros((FOLDS + 1, TERMS))
        fit_terms(training, chosen, weights, fits.inverse[fit])
        fits.weights[fit], held_out[:, fit] = weights[-1], weights[:-1]


def _with_ridge(testing: Floats) -> Floats:
    """For each fold the Gram matrix of the others, and lastly that of all."""
    whole = testing.sum(axis=0)
    whole.flat[:: len(whole) + 1] += _RIDGE * max(whole[1, 1], 1)
    return np.concatenate([whole - testing, whole[None]])


def _bear_on_changes(gram: Floats, source: Ints) -> Flags:
    """Slow signals correlate in level by chance, so a slow signal's peers must also foretell its changes."""
    own = slice(1, 4)
    left = gram - gram[:, own] @ np.linalg.solve(gram[own, own], gram[own])
    if left[0, 0] > _SLOW * gram[0, 0]:
        return np.ones(len(source), bool)
    # Three taps of one peer together, since its change is the difference of two of them.
    peers, explained = np.unique(source[4:]), []
    for peer in peers:
        taps = np.flatnonzero(source == peer)
        explained.append(left[0, taps] @ np.linalg.solve(left[taps][:, taps], left[0, taps]))
    return np.isin(source, peers[gram[1, 1] * np.array(explained) > _FORETELLING * left[0, 0]])


def _choose(training: Floats, testing: Floats, source: Ints, given: list[int], others: Flags) -> list[int]:
    """The best terms, then the best without the leading peer: a second opinion for when that one fails."""

    # The best of many useless terms gains about this much by chance.
    gain = max(_GAIN, 2 * math.log(len(source)) / max(training[-1, 1, 1], 1))

    def search(allowed: Flags, most: int) -> list[int]:
        chosen = np.array(given + [0] * (most - len(given)))
        return list(chosen[: choose_terms(training, testing, allowed, len(given), gain, chosen)].tolist())

    chosen = search(others, TERMS - _RESERVE_TERMS)
    if len(chosen) > len(given):
        second = search(others & (source != source[chosen[len(given)]]), TERMS - _RESERVE_TERMS)
        chosen += [term for term in second if term not in chosen][:_RESERVE_TERMS]
    return chosen
