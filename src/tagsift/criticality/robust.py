"""The robust method: test against chance, select whole components, and validate the selection."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tagsift.criticality.cases import Cases
from tagsift.criticality.chance import Screen, screen, screen_edges
from tagsift.criticality.elimination import select
from tagsift.criticality.judge import Judge
from tagsift.criticality.proposals import Proposer, feature_weights
from tagsift.criticality.suspects import Suspect, describe
from tagsift.criticality.validation import Estimate, Trial, estimate, held_out_p_value, run_trial
from tagsift.criticality.views import Views, make_views
from tagsift.workers.tasks import map_tasks

_FOLDS = 5
_STABLE = 0.4  # The share of resamples that must name a component.
_SCREEN_SHARE = 0.95  # Of the level. The rest goes to the held-out test, which sees pure interactions.


@dataclass(frozen=True)
class Finding:
    """The outcome for one set of cases.

    Attributes:
        weights: Each signal's Relief weight, in the way of looking at it that weighs most.
        suspects: Empty unless there is evidence.
        stability: For each suspect, the share of resamples that name it or a twin.
        unstable: Components that all the cases select, but too few resamples do.
        bystanders: Components that differ at failures, but tell nothing beyond the suspects.
    """

    p_value: float
    weights: dict[str, float]
    estimate: Estimate
    suspects: list[Suspect] = field(default_factory=list)
    stability: dict[str, float] = field(default_factory=dict)
    unstable: list[str] = field(default_factory=list)
    bystanders: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Inquiry:
    """Cases that have been screened. Every random choice flows from `seed`, whatever the threads."""

    cases: Cases
    views: Views
    screen: Screen
    level: float
    seed: int

    @classmethod
    def open(
        cls, cases: Cases, owners: Mapping[str, str], level: float, seed: int, n_jobs: int | None
    ) -> "Inquiry":
        views = make_views(cases, owners)
        if cases.order == "lasting":
            return cls(cases, views, screen_edges(cases, views), level, seed)
        count = int(np.clip(25 / level, 999, 20_000))
        draws = cases.relabellings(np.arange(len(cases.event)), count, np.random.default_rng([seed, 0]))
        return cls(
            cases, views, screen(views, draws, cases.holes, n_jobs, "Testing against chance"), level, seed
        )

    def moving_signals(self) -> list[str]:
        """Those that differ at failures beyond chance, strongest first."""
        features = self.cases.features
        order = np.argsort(-self.screen.strength[: len(features)], kind="stable")
        beyond = self.screen.p_values() <= self.level
        return list(dict.fromkeys(features[place].signal for place in order if beyond[place]))

    def conclude(self, eta: float, n_jobs: int | None) -> Finding:
        cases, rng = self.cases, np.random.default_rng([self.seed, 1])
        trials = self._trials(0, eta, n_jobs)
        p_value = float(self.screen.p_values().min())
        if cases.order != "lasting":
            # The held-out test is a normal approximation, so it may claim no more than relabelling can.
            held_out = max(held_out_p_value(trials) / (1 - _SCREEN_SHARE), 1 / len(self.screen.chance))
            p_value = min(1.0, p_value / _SCREEN_SHARE, held_out)
        weights = feature_weights(cases, self.views, np.arange(len(cases.event)))
        by_signal: dict[str, float] = {}
        for feature, weight in zip(cases.features, weights.tolist(), strict=True):
            by_signal[feature.signal] = max(weight, by_signal.get(feature.signal, -1.0))
        if p_value > self.level:
            return Finding(p_value, by_signal, estimate(cases, trials, eta, rng))

        trials += self._trials(1, eta, n_jobs)
        proposer = Proposer.after(self.screen, self.views, self.level)
        judge = Judge.within(cases, self.views, np.arange(len(cases.event)), rng)
        terms = select(judge, proposer, weights)
        suspects = describe(judge, proposer, terms)
        stability = {
            suspect.name: float(
                np.mean([not trial.named.isdisjoint({suspect.name, *suspect.twins}) for trial in trials])
            )
            for suspect in suspects
        }
        least = min(_STABLE, max(stability.values()))
        stable = [term for term in terms if max(stability[name] for name in term.components) >= least]
        suspects = suspects if stable == terms else describe(judge, proposer, stable)
        named = {name for suspect in suspects for name in (suspect.name, *suspect.twins)}
        unstable = [name for name in stability if name not in named]
        moving = [
            name for view, names in proposer.owners.items() if proposer.significant[view] for name in names
        ]
        bystanders = [name for name in dict.fromkeys(moving) if name not in named and name not in unstable]
        return Finding(
            p_value, by_signal, estimate(cases, trials, eta, rng), suspects, stability, unstable, bystanders
        )

    def _trials(self, repeat: int, eta: float, n_jobs: int | None) -> list[Trial]:
        rows = np.arange(len(self.cases.event))
        fold = self.cases.folds(rows, _FOLDS, np.random.default_rng([self.seed, 2, repeat]), turn=repeat / 2)

        stage = "Checking stability" if repeat else "Validating on held-out failures"
        parts = [
            (np.flatnonzero(fold == held), [self.seed, 3, repeat, held]) for held in np.unique(fold).tolist()
        ]
        return map_tasks(partial(run_trial, self.cases, self.views, self.level, eta), parts, n_jobs, stage)
