"""Which components are worth a closer look, and through which of their views."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tagsift.arrays import Flags, Floats, Ints
from tagsift.criticality.cases import Cases, thinned
from tagsift.criticality.chance import Screen
from tagsift.criticality.views import Key, Mismatch, Views
from tagsift.criticality.weights import relief_weights

TWIN_LIKENESS = 0.9
_VIEWS_A_TERM = 3
NORMAL_ANCHORS = 1000


class Term(NamedTuple):
    """What is kept or dropped as a whole: a component, or two whose mismatch matters."""

    components: tuple[str, ...]
    views: tuple[Key, ...]


def views_of(terms: Iterable[Term]) -> tuple[Key, ...]:
    return tuple(view for term in terms for view in term.views)


def feature_weights(cases: Cases, views: Views, rows: Ints) -> Floats:
    """Class-balanced Relief on the features' scores, with no neighbour from the same stretch of time."""
    failed = cases.failed[rows]
    scores = views.scores[rows, : len(cases.features)].astype(float)
    anchors = np.sort(
        np.concatenate([np.flatnonzero(failed), thinned(np.flatnonzero(~failed), NORMAL_ANCHORS)])
    )
    plain = np.zeros(scores.shape[1], bool)
    return relief_weights(
        scores, failed.astype(np.int64), plain, 6, anchors, cases.blocks()[rows], True, True
    )


@dataclass(frozen=True)
class Proposer:
    """Turns the screen's statistics for views into terms.

    Attributes:
        owners: The components to name for each view that may be proposed.
        by_owners: The same the other way round, strongest view first.
    """

    views: Views
    screen: Screen
    significant: Flags
    owners: dict[int, tuple[str, ...]]
    by_owners: dict[tuple[str, ...], list[int]]

    @classmethod
    def after(cls, screen: Screen, views: Views, level: float) -> "Proposer":
        significant, strength = screen.p_values() <= level, screen.strength
        owners: dict[int, tuple[str, ...]] = {}
        by_owners = defaultdict(list)
        for view in np.argsort(-strength, kind="stable")[: np.isfinite(strength).sum()].tolist():
            sides = views.about[view].mismatch
            if sides is None:
                owners[view] = (views.about[view].component,)
            elif significant[view] and strength[view] > max(strength[sides.one], strength[sides.other]):
                if views.contains(sides.other, sides.one) and sides.one != _strayed(
                    sides.other, views, screen, significant
                ):
                    continue
                owners[view] = _blame(view, sides, views, screen)
            else:
                continue
            by_owners[owners[view]].append(view)
        return cls(views, screen, significant, owners, dict(by_owners))

    def term(self, lead: int) -> Term:
        """The lead view with its owner's other views that are significant and tell something else."""
        features, deviations = self.views.about[lead].features, self.screen.deviations
        if features and deviations[bundle := self.views.bundle_of[features[0]]] > 0.85 * deviations[lead]:
            lead = bundle  # It has less noise, and the best of several readings is flattered by the choice.
        chosen = [lead]
        for view in self.by_owners[self.owners[lead]]:
            if not self.significant[view] or len(chosen) == _VIEWS_A_TERM:
                break
            if abs(self.views.likeness([view], chosen)).max() < 0.6:
                chosen.append(view)
        return Term(self.owners[lead], tuple(chosen))

    def extend(self, terms: list[Term], merit: Floats, count: int) -> list[Term]:
        """Add up to `count` terms for the views of highest finite `merit`. Copies take one place."""
        terms, most = list(terms), len(terms) + count
        for view in np.argsort(-merit, kind="stable")[: np.isfinite(merit).sum()].tolist():
            if len(terms) == most:
                break
            if view not in self.owners or any(term.components == self.owners[view] for term in terms):
                continue
            stored = [key for key in views_of(terms) if isinstance(key, int)]
            if abs(self.views.likeness([view], stored)).max(initial=0) < TWIN_LIKENESS:
                terms.append(self.term(view))
        return terms

    def with_pair(self, terms: list[Term], pair: Mismatch) -> list[Term]:
        """Add a mismatch, and each of its sides so that it has to tell more than they do."""
        sides = [Term(self.owners[side], (side,)) for side in pair[:2]]
        whole = Term(tuple(sorted({name for side in sides for name in side.components})), (pair,))
        return [*terms, *(term for term in (*sides, whole) if term.views[0] not in views_of(terms))]


def _strayed(bundle: int, views: Views, screen: Screen, significant: Flags) -> int:
    """The member that left its bundle. It drags the mean along, so the others seem to leave it too."""
    apart = (views.about[view].mismatch for view in np.flatnonzero(significant))
    members = [
        sides.one for sides in apart if sides and sides.other == bundle and views.contains(bundle, sides.one)
    ]
    return max(members, key=lambda member: screen.deviations[member])


def _blame(view: int, mismatch: Mismatch, views: Views, screen: Screen) -> tuple[str, ...]:
    """Both sides of a mismatch, unless one of them is plainly the one that moves."""

    def moves(side: int) -> float:
        others = [
            other
            for other, about in enumerate(views.about)
            if about.mismatch and side in about.mismatch[:2] and other != view
        ]
        return float(max(screen.deviations[side], min(screen.deviations[others], default=0)))

    still, moving = sorted(mismatch[:2], key=moves)
    plain = moves(moving) > 3.5 and moves(still) < 0.6 * moves(moving)
    return tuple(sorted({views.about[side].component for side in ([moving] if plain else [still, moving])}))
