"""Tests against chance: could failures placed at random look as special as these do?

Each takes the largest statistic over all views, in the real labelling and in every relabelling, so its
level holds however many signals there are and however they are correlated (Westfall and Young, 1993).
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tagsift.arrays import Floats, Ints, Singles
from tagsift.criticality.cases import Cases
from tagsift.criticality.views import Views
from tagsift.kernels.screening import add_neighbours, draw_sums, standardise
from tagsift.workers.tasks import map_tasks

# The deviation of one normal score, of its excess over one tail, and over both.
_DEVIATIONS = np.array([1.0, 0.205, 0.205, 0.281])
_KINDS = [[0], [1, 2], [3]]
_TAIL = 1.25  # In normal scores: about the outer tenth of the cases on each side.
_VIEWS_AT_ONCE = 64


class Screen(NamedTuple):
    """A test's statistics.

    Attributes:
        strength: Each view's statistic, on the scale of `chance`.
        deviations: The same in standard deviations, as if the view were the only one.
        inflation: How much the order in time widens each view's variance under relabelling.
        chance: The largest strength in each relabelling.
    """

    strength: Floats
    deviations: Floats
    inflation: Floats
    chance: Floats

    def p_values(self) -> Floats:
        """For each view, the share of labellings in which some view is as strong."""
        beaten = np.searchsorted(np.sort(self.chance), self.strength - 1e-5)
        return (len(self.chance) - beaten + 1) / (len(self.chance) + 1)


def screen(
    views: Views, draws: Ints, holes: tuple[Ints, Ints] | None = None, n_jobs: int | None = 1, stage: str = ""
) -> Screen:
    """Do the failed cases (`draws[0]`) lie to one side, in one tail, or in both tails of a view?

    The tails find a cause that acts in only some of the failures.
    """
    starts = range(0, views.scores.shape[1], _VIEWS_AT_ONCE)
    blocks = [views.scores[:, start : start + _VIEWS_AT_ONCE] for start in starts]
    parts = map_tasks(partial(_relabel, draws, holes), blocks, n_jobs, stage)
    most, observed, inflation = zip(*parts, strict=True)
    largest, deviations = np.max(most, axis=0).astype(float), np.concatenate(observed, axis=1)
    # The kinds differ in skew, so each is measured against its own usual maximum.
    usual, rare = np.quantile(largest, [0.5, 0.95], axis=1)[:, :, None]
    unit = np.maximum(rare - usual, 0.3)
    chance = ((largest - usual) / unit).max(axis=0)[1:]
    return Screen(
        ((deviations - usual) / unit).max(axis=0), deviations.max(axis=0), np.concatenate(inflation), chance
    )


def _relabel(
    draws: Ints, holes: tuple[Ints, Ints] | None, scores: Singles
) -> tuple[Singles, Singles, Floats]:
    """For some views and each kind of statistic: each draw's largest, and each view's own in the first draw.

    Also each view's inflation.
    """
    variance = draws.shape[1] * (1 - draws.shape[1] / len(scores))
    # Each labelling is measured against the others, less the shifts that land in its own holes.
    reach = int(min(np.mean(holes[1] - holes[0]) / len(scores), 0.1) * len(draws) + 1) if holes else 0
    sums = _sums(np.ascontiguousarray(scores), draws, holes)
    # Without a floor, one coincidence with a rare flag would look enormous and mask real causes.
    floors = 0.5 * variance * _DEVIATIONS**2
    spreads = [standardise(each, reach, floor) for each, floor in zip(sums, floors, strict=True)]
    np.abs(sums[0], out=sums[0])
    most, observed = (
        np.array([part[kind].max(axis=0) for kind in _KINDS]) for part in (sums.max(axis=2), sums[:, 0])
    )
    return most, observed, np.maximum(1, spreads[0] / variance)


def _sums(scores: Singles, draws: Ints, holes: tuple[Ints, Ints] | None) -> Singles:
    """The scores, and their excess over the upper tail, the lower and both, summed over each draw."""
    sums = np.zeros((4, len(draws), scores.shape[1]), np.float32)
    shapes = np.array(scores, order="C"), np.maximum(scores - _TAIL, 0), np.maximum(-_TAIL - scores, 0)
    count, failures = len(scores), draws.shape[1]
    share = (
        failures / max(count - failures * np.mean(holes[1] - holes[0]), (count - failures) / 2)
        if holes
        else 0
    )
    for shape, total in zip(shapes, sums, strict=False):
        if holes:
            # The same as leaving each draw's holes out of the mean that it is compared with.
            shape -= shape.mean(axis=0)
            add_neighbours(shape, *holes, share, np.zeros((len(shape) + 1, shape.shape[1])))
        draw_sums(shape, draws, total)
    if holes:  # The real failures' holes are empty already, so more cases lie outside them.
        sums[:, 0] *= count / (count - failures) / (1 + share)
    sums[3] = sums[1] + sums[2]
    return sums


def screen_edges(cases: Cases, views: Views) -> Screen:
    """For a few lasting failures: does a feature step more sharply at their edges than at other times?

    That a slow signal differs between two long stretches means nothing. That it steps at the very
    moment does.
    """
    failed, count = cases.failed, len(cases.event)
    edges = np.flatnonzero(np.diff(failed)) + 1
    reach = max(1, min(count // 8, int(np.median(np.diff([0, *edges, count]))) // 2))
    places = np.arange(reach, count - reach + 1)
    edges = edges.clip(places[0], places[-1])
    strength, chance = np.full(len(views.about), -np.inf), np.zeros(len(places))
    for feature, values in enumerate(cases.values):
        if np.isnan(values).mean() > 0.5:
            continue
        centred = np.nan_to_num(values - np.nanmedian(values))
        spans = sliding_window_view(centred, reach)
        means, variances = spans.mean(axis=1), spans.var(axis=1)
        # Measured against the scatter beside it, a swing within a restless stretch is no step.
        scatter = variances[reach:] + variances[:-reach] + 0.01 * centred.var() + 1e-300
        steps = abs(means[reach:] - means[:-reach]) / np.sqrt(scatter)
        steps /= max(np.median(steps), 1 / np.sqrt(reach))
        by_shift = sum(np.roll(steps, reach - edge) for edge in edges) / len(edges)
        strength[feature], chance = np.asarray(by_shift)[0], np.maximum(chance, by_shift)
    return Screen(strength, strength, np.ones(len(strength)), chance[1:])
