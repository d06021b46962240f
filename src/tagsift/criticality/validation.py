"""Repeat the whole selection without part of the cases, and score it on that part."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from tagsift.arrays import Flags, Floats, Ints
from tagsift.criticality.cases import Cases
from tagsift.criticality.chance import screen
from tagsift.criticality.elimination import select
from tagsift.criticality.judge import Judge, decide
from tagsift.criticality.metrics import Performance, from_counts, measure
from tagsift.criticality.prefixes import order_by
from tagsift.criticality.proposals import Proposer, feature_weights, views_of
from tagsift.criticality.tuning import GAMMAS, Fold, tune
from tagsift.criticality.views import Views, ranked

_DRAWS = 199
_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 35)


class Trial(NamedTuple):
    """One repetition.

    Attributes:
        held: The cases that took no part in ranking, selection or tuning.
        named: The components that the other cases gave evidence for.
        deviations: How far the held failures score above chance, in standard deviations.
        by_size: The alarms of a plain SVM on so many of Relief's leading signals.
    """

    held: Ints
    alarmed: Flags
    named: frozenset[str]
    deviations: float
    by_size: dict[int, Flags]


class Estimate(NamedTuple):
    """Held-out performance, a 90% interval for U, and the mean and 95th percentile of U by chance."""

    performance: Performance
    interval: tuple[float, float]
    chance: tuple[float, float]
    curve: dict[int, Performance]


def run_trial(cases: Cases, views: Views, level: float, eta: float, fold: tuple[Ints, list[int]]) -> Trial:
    """`fold` is the cases to hold out, and the seed of this trial."""
    held, rng = fold[0], np.random.default_rng(fold[1])
    rows = np.setdiff1d(np.arange(len(cases.event)), held)
    proposer = Proposer.after(screen(views, cases.relabellings(rows, _DRAWS, rng)), views, level)
    judge = Judge.within(cases, views, rows, rng)
    weights = feature_weights(cases, views, rows)
    terms = select(judge, proposer, weights)
    chosen = views_of(terms)
    folds = judge.folds(chosen)
    gamma, threshold, scores = 1 / len(chosen), 0.0, np.zeros(len(held))
    if trainable := [fold for fold in folds if 0 < fold.train_failed.sum() < len(fold.train)]:
        if len(trainable) == len(folds):
            gammas = [each / len(chosen) for each in GAMMAS[1:3]]
            gamma, threshold, _ = tune(folds, gammas, eta, weights=judge.weights)
        unseen = views.take(chosen)[held]
        # The threshold belongs to the inner folds' machines, so they vote instead of a new one.
        scores = np.mean([decide(fold._replace(test=unseen), gamma) for fold in trainable], axis=0)
    evident = proposer.significant.any() or len(terms) > 1
    named = frozenset(name for term in terms for name in term.components if evident)
    by_case = np.zeros(len(cases.event))
    by_case[held] = ranked(scores)
    sums = by_case[cases.relabellings(held, _DRAWS, rng)].sum(axis=1)
    # A short stretch has few shifts, and their spread alone would understate chance.
    spread = max(sums.std(), 0.9 * np.sqrt(cases.failed[held].sum() * (~cases.failed[held]).mean()), 1e-9)
    return Trial(
        held,
        scores > threshold,
        named,
        float((sums[0] - sums.mean()) / spread),
        _prefix_alarms(judge, weights, held),
    )


def _prefix_alarms(judge: Judge, weights: Floats, held: Ints) -> dict[int, Flags]:
    features, failed = judge.cases.features, judge.cases.failed
    leads: dict[str, int] = {}
    for place in order_by(weights).tolist():
        leads.setdefault(features[place].signal, place)
    scores, train = judge.views.take(list(leads.values())[: _SIZES[-1]]), judge.splits[0][0]
    return {
        size: decide(Fold(scores[train, :size], failed[train], scores[held, :size], failed[held]), 0.5 / size)
        > 0
        for size in _SIZES
        if size <= len(leads)
    }


def held_out_p_value(trials: Sequence[Trial]) -> float:
    """However the folds depend on each other, their mean varies no more than one of them does."""
    return float(ndtr(-np.mean([trial.deviations for trial in trials])))


def estimate(cases: Cases, trials: Sequence[Trial], eta: float, rng: np.random.Generator) -> Estimate:
    failed, rows = cases.failed, np.arange(len(cases.event))
    held = np.concatenate([trial.held for trial in trials])
    alarmed = np.bincount(held, np.concatenate([trial.alarmed for trial in trials])) / np.bincount(held)
    failures, normals = cases.weight[failed].sum(), cases.weight[~failed].sum()

    def rates(kind: Flags, unit: Ints) -> Floats:
        """A Bayesian bootstrap of the alarm rate over independent units, with Jeffreys' prior."""
        unit = np.unique(unit[kind], return_inverse=True)[1] % 500
        sizes, alarms = np.bincount(unit), np.bincount(unit, alarmed[kind])
        draws, prior = rng.exponential(size=(1000, len(sizes))), rng.gamma(0.5, size=(2, 1000))
        return np.asarray((draws @ alarms + prior[0]) / (draws @ sizes + prior.sum(axis=0)))

    recall = rates(failed, cases.blocks() if cases.order == "lasting" else rows)
    utilities = from_counts(
        recall * failures, rates(~failed, cases.blocks()) * normals, failures, normals, eta
    )[0]
    caught = alarmed[cases.relabellings(rows, _DRAWS, rng)[1:]].sum(axis=1)
    false = (alarmed.sum() - caught) / (~failed).sum() * normals
    chance = from_counts(caught / failed.sum() * failures, false, failures, normals, eta)[0]
    performance = measure(failed, alarmed, eta, cases.weight)
    low, high = np.quantile(utilities, [0.05, 0.95]).tolist()
    interval = min(low, performance.utility), max(high, performance.utility)
    curve = {
        size: measure(
            failed[held], np.concatenate([trial.by_size[size] for trial in trials]), eta, cases.weight[held]
        )
        for size in trials[0].by_size
    }
    return Estimate(performance, interval, (float(chance.mean()), float(np.quantile(chance, 0.95))), curve)
