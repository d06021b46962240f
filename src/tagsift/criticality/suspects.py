"""What there is to say about each selected component: how it behaves, which failures, and its twins."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagsift.arrays import Flags, Floats, Ints
from tagsift.criticality.cases import Cases, Feature
from tagsift.criticality.judge import Judge
from tagsift.criticality.proposals import Proposer, Term, views_of
from tagsift.criticality.risk import Risk
from tagsift.criticality.views import Key, Mismatch, Views

_CUTS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2)  # Shares of the normal cases that may look worse.
_INDISTINGUISHABLE = np.log(20)  # The odds by which a component must beat its double.
_DIRECTIONS = {
    "level": ("low", "high", "out of band"),
    "change": ("falling", "rising", "rising or falling"),
    "variability": ("steadier", "more variable", "steadier or more variable"),
    "departure": ("closer to its peers", "away from its peers", "away from its peers"),
}


class Behaviour(NamedTuple):
    """How one signal differs at the failures that its component accounts for.

    Attributes:
        against: For a mismatch, the signals on the other side.
        normal, at_failures: Medians of the aspect, in the signal's unit; `None` where they tell nothing.
    """

    feature: Feature
    direction: str
    against: tuple[str, ...] = ()
    normal: float | None = None
    at_failures: float | None = None

    @property
    def signal(self) -> str:
        return self.feature.signal


class Suspect(NamedTuple):
    name: str
    behaviour: tuple[Behaviour, ...]
    events: Ints
    twins: tuple[str, ...]


def describe(judge: Judge, proposer: Proposer, terms: list[Term]) -> list[Suspect]:
    cases, views = judge.cases, judge.views
    names = list(dict.fromkeys(name for term in terms for name in term.components))
    parts = [views_of(term for term in terms if name in term.components) for name in names]
    rows = judge.scored[cases.failed[judge.scored]]
    suspects = []
    for name, part, accounted in zip(names, parts, _attribute(judge, views_of(terms), parts), strict=True):
        sources = _sources(views, name, part)
        typical = rows[accounted] if accounted.any() else rows
        behaviour = [
            _behaviour(cases, views, feature, against, typical)
            for view, against in sources.items()
            for feature in views.about[view].features
        ]
        twins = _twins(judge, proposer, terms, sources, set(names))
        suspects.append(Suspect(name, tuple(behaviour), np.unique(cases.event[rows[accounted]]), twins))
    return suspects


def _attribute(judge: Judge, chosen: tuple[Key, ...], parts: Sequence[tuple[Key, ...]]) -> Flags:
    """Components × failures: the failure is explained, and the component has a large part in it.

    Its part is the log-odds that it adds on its own, and what the SVM owes to it in combination.
    """
    failed = judge.cases.failed[judge.scored]
    odds = Risk.fit(judge.views.take(chosen)[judge.scored], failed).contributions()
    total = odds.sum(axis=0)
    worse = 1 - np.searchsorted(np.sort(total[~failed]), total[failed]) / (~failed).sum()
    # The risk model has seen these failures and the SVM has not, so each tempers the other.
    shares = np.sqrt((worse + 0.5 / (~failed).sum()) * np.exp(-judge.surprise(chosen)))
    # The cut at which the failures most exceed what chance would put there, with half as much to spare.
    excess = [np.mean(shares <= cut) - 1.5 * cut for cut in _CUTS]
    flagged = shares <= _CUTS[np.argmax(excess)]
    credit = np.array(
        [
            odds[[key in part for key in chosen]].sum(axis=0)[failed] + judge.gains(chosen, part)
            for part in parts
        ]
    )
    return np.asarray(flagged & (credit >= 0.4 * credit.max(axis=0)))


def _sources(views: Views, name: str, part: tuple[Key, ...]) -> dict[int, int | None]:
    """The component's own views behind `part`, each with the view that it is measured against, if any."""
    sources: dict[int, int | None] = {}
    for key in part:
        if (mismatch := views.mismatch(key)) is None:
            assert isinstance(key, int)
            sources.setdefault(key, None)
            continue
        for side, other in (mismatch[:2], mismatch[1::-1]):
            if views.about[side].component == name and not views.contains(side, other):
                sources[side] = other
    return sources


def _behaviour(cases: Cases, views: Views, place: int, against: int | None, rows: Ints) -> Behaviour:
    feature, scores = cases.features[place], views.scores[rows, place]
    others = views.about[against].features if against is not None else ()
    partners = tuple(cases.features[other].signal for other in others if other != place)
    up, down = (scores > 0.8).sum(), (scores < -0.8).sum()
    two_sided = min(up, down) >= max(2, 0.2 * (up + down))
    if partners and (two_sided or abs(scores.mean()) < 1):
        return Behaviour(feature, "mismatch", partners)
    if feature.state is not None:
        return Behaviour(feature, f"{'is' if scores.mean() > 0 else 'is not'} {feature.state}")
    direction = _DIRECTIONS[feature.aspect][2 if two_sided else int(scores.mean() > 0)]
    normal, at_failures = (_median(cases.values[place, at]) for at in (~cases.failed, rows))
    return Behaviour(feature, direction, partners, normal, None if two_sided else at_failures)


def _median(values: Floats) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmedian(values))


def _twins(
    judge: Judge, proposer: Proposer, terms: list[Term], sources: dict[int, int | None], taken: set[str]
) -> tuple[str, ...]:
    """Components that move so like this one that, put in its place, they explain the failures as well."""
    views, chosen = judge.views, views_of(terms)
    leads = [view for view in proposer.owners if views.about[view].mismatch is None]
    likeness = abs(views.likeness(list(sources), leads))

    def likelihood(swaps: dict[int, int]) -> float:
        def swapped(key: Key) -> Key:
            if (mismatch := views.mismatch(key)) is None:
                return swaps.get(key, key) if isinstance(key, int) else key
            one, other = (swaps.get(side, side) for side in mismatch[:2])
            turned = views.likeness([one, other], list(mismatch[:2])).diagonal().prod()
            return Mismatch(one, other, mismatch.sign * float(np.sign(turned)))

        scores = views.take([swapped(key) for key in chosen])[judge.scored]
        return Risk.fit(scores, judge.cases.failed[judge.scored]).likelihood

    owners = np.array([views.about[view].component for view in leads], dtype=object)
    doubles = [name for name in dict.fromkeys(owners[likeness[0] >= 0.8]) if name not in taken]
    own, twins = likelihood({}) if doubles else 0.0, []
    for name in doubles:
        closest = np.where(owners == name, likeness, -1).argmax(axis=1)
        swaps = {source: leads[place] for source, place in zip(sources, closest, strict=True)}
        allowed = _INDISTINGUISHABLE * proposer.screen.inflation[next(iter(sources))]
        copy = likeness[0, closest[0]] > 0.999
        if copy or own - likelihood(swaps) < allowed:
            twins.append(name)
    return tuple(twins)
