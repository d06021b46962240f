"""The cross-validated SVM as a judge of how well a set of views tells failures from normal cases."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.criticality.cases import Cases, thinned
from tagsift.criticality.tuning import Fold, Split, class_costs
from tagsift.criticality.views import Key, Views
from tagsift.kernels import svm

_FOLDS = 5
_TRAINING_NORMAL, _TRAINING_FAILED, _SCORED_NORMAL = 800, 250, 4000
_GAMMA = 0.4  # Over the number of views.
_TOLERANCE = 0.05  # Only the order of decision values matters here.


@dataclass
class Judge:
    """Cross-validates the SVM on sets of views, within the given cases and always on the same folds."""

    cases: Cases
    views: Views
    splits: list[Split]
    scored: Ints  # The cases that the folds hold out, in turn.
    thinning: float  # Normal cases for each that is scored.
    _known: dict[tuple[Key, ...], Floats] = field(default_factory=dict)

    @classmethod
    def within(cls, cases: Cases, views: Views, rows: Ints, rng: np.random.Generator) -> "Judge":
        fold, failed, splits = cases.folds(rows, _FOLDS, rng), cases.failed[rows], []
        scored = failed.copy()
        scored[thinned(np.flatnonzero(~failed), _SCORED_NORMAL)] = True
        for held in np.unique(fold):
            sizes = (failed, _TRAINING_FAILED), (~failed, _TRAINING_NORMAL)
            train = [rng.permutation(rows[kind & (fold != held)])[:most] for kind, most in sizes]
            splits.append((np.concatenate(train), rows[scored & (fold == held)]))
        thinning = max(1.0, (~failed).sum() / _SCORED_NORMAL)
        return cls(cases, views, splits, np.concatenate([test for _, test in splits]), thinning)

    @property
    def weights(self) -> Floats:
        """What each scored case stands for."""
        return self.cases.weight[self.scored] * np.where(self.cases.failed[self.scored], 1, self.thinning)

    def folds(self, chosen: tuple[Key, ...]) -> list[Fold]:
        points, failed = self.views.take(chosen), self.cases.failed
        return [Fold(points[train], failed[train], points[test], failed[test]) for train, test in self.splits]

    def decisions(self, chosen: tuple[Key, ...]) -> Floats:
        """Held-out decision values for `scored`."""
        if chosen not in self._known:
            self._known[chosen] = np.concatenate(
                [decide(fold, _GAMMA / len(chosen)) for fold in self.folds(chosen)]
            )
        return self._known[chosen]

    def surprise(self, chosen: tuple[Key, ...]) -> Floats:
        """For each scored failure, minus the log of the share of normal cases that look worse.

        It is about the log-likelihood of the failure falling where it did, plus 1.
        """
        failed = self.cases.failed[self.scored]
        if not chosen:
            return np.ones(failed.sum())
        decisions = self.decisions(chosen)
        normal = np.sort(decisions[~failed])
        below = sum(np.searchsorted(normal, decisions[failed], side) for side in ("left", "right")) / 2
        # Among the few worst normal cases a finer rank is noise.
        floor = max(1.0, min(0.1 * failed.sum(), 0.02 * len(normal)))
        return np.asarray(-np.log((len(normal) - below + floor) / (len(normal) + floor)))

    def gains(self, chosen: tuple[Key, ...], part: Collection[Key]) -> Floats:
        """What each failure's surprise owes to part of the chosen views."""
        return self.surprise(chosen) - self.surprise(tuple(key for key in chosen if key not in part))


def decide(fold: Fold, gamma: float) -> Floats:
    if fold.train_failed.all() or not fold.train_failed.any():
        return np.zeros(len(fold.test))
    return svm.decide(
        svm.fit(fold.train, fold.train_failed, class_costs(fold.train_failed), gamma, _TOLERANCE), fold.test
    )


def t_statistic(gains: Floats) -> float:
    """The paired t statistic of gains over the failures."""
    return float(gains.sum() / (np.sqrt(len(gains)) * gains.std() + 1e-9))
