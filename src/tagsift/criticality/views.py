"""Every way in which the robust method looks at the signals, on one scale.

A view holds normal scores of ranks, so units, skew and gross outliers do not matter. Views are made
without the labels.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tagsift import progress
from tagsift.arrays import Floats, Ints, Singles
from tagsift.criticality.cases import Cases, thinned
from tagsift.kernels.screening import leave_out_neighbours, normal_scores

_BUNDLE_LIKENESS = 0.7  # One component's signals that agree this well are readings of one state.
_PARTNER_LIKENESS = 0.6  # Below this, a mismatch between two signals shows in each of them.
_PARTNERS = 2
_VIEWS_AT_ONCE = 512


class Mismatch(NamedTuple):
    """The view `one - sign × other`."""

    one: int
    other: int
    sign: float


Key = int | Mismatch  # A stored view's position, or a mismatch that is worked out when asked for.


class View(NamedTuple):
    """A feature, the mean of a bundle of features, or a mismatch between two other views.

    Attributes:
        features: The features behind it. The view rises with the first. A mismatch has none of its own.
    """

    component: str
    features: tuple[int, ...]
    mismatch: Mismatch | None = None


@dataclass(frozen=True)
class Views:
    """`scores` is cases × views, with 0 for missing. The first views are the features themselves."""

    scores: Singles
    about: list[View]
    bundle_of: list[int]  # For each feature, the view of its bundle, or its own.

    def take(self, keys: Sequence[Key]) -> Singles:
        columns = np.empty((len(self.scores), len(keys)), np.float32)
        for place, key in enumerate(keys):
            if isinstance(key, Mismatch):
                gap = self.scores[:, key.one] - key.sign * self.scores[:, key.other]
                columns[:, place] = gap / max(gap.std(), 1e-3)
            else:
                columns[:, place] = self.scores[:, key]
        return columns

    def contains(self, bundle: int, member: int) -> bool:
        return set(self.about[member].features) < set(self.about[bundle].features)

    def mismatch(self, key: Key) -> Mismatch | None:
        return key if isinstance(key, Mismatch) else self.about[key].mismatch

    def likeness(self, views: list[int], others: list[int]) -> Singles:
        """Correlations, `views` × `others`."""
        sample = self.scores[:: -(-len(self.scores) // 2000)]
        return _correlations(sample[:, views].T, sample[:, others].T)


def make_views(cases: Cases, owners: Mapping[str, str]) -> Views:
    # Views are derived from plain ranks: holes change each score a little, which a close pair's mismatch
    # would magnify.
    columns, final = [], []
    for values in progress.track("Ranking values", cases.values, len(cases.values)):
        columns.append(ranked(values))
        final.append(ranked(values, cases.holes) if cases.holes else columns[-1])
    about = [View(owners[feature.signal], (place,)) for place, feature in enumerate(cases.features)]
    sample = thinned(np.arange(len(cases.event)), 2000)
    bundle_of = list(range(len(about)))

    def add(view: View, values: Singles) -> None:
        about.append(view)
        final.append(ranked(values.astype(float), cases.holes))
        columns.append(ranked(values.astype(float)) if cases.holes and not view.mismatch else final[-1])

    def add_mismatch(one: int, other: int, sign: float) -> None:
        known = (columns[one] != 0) & (columns[other] != 0)
        view = View(about[one].component, (), Mismatch(one, other, sign))
        add(view, np.where(known, columns[one] - sign * columns[other], np.float32(np.nan)))

    families: dict[tuple[str, str], list[int]] = defaultdict(list)
    for place, feature in enumerate(cases.features):
        if feature.state is None:
            families[feature.aspect, about[place].component].append(place)
    leads: dict[str, list[int]] = defaultdict(list)
    for (aspect, component), family in progress.track("Relating signals", families.items(), len(families)):
        for members, signs in _bundles(family, np.array([columns[place][sample] for place in family])):
            if len(members) > 1:
                mean = sum(sign * columns[member] for member, sign in zip(members, signs, strict=True))
                bundle = len(about)
                add(View(component, members), np.asarray(mean))
                for member, sign in zip(members, signs, strict=True):
                    bundle_of[member] = bundle
                    if aspect == "level" and (len(members) > 2 or member == members[0]):
                        add_mismatch(member, bundle, sign)
            leads[aspect].append(bundle_of[members[0]])
    for aspect in ("level", "change"):
        for one, other, sign in _partners(leads[aspect], [columns[view][sample] for view in leads[aspect]]):
            add_mismatch(one, other, sign)
    return Views(np.stack(final, axis=1), about, bundle_of)


def ranked(values: Floats, holes: tuple[Ints, Ints] | None = None) -> Singles:
    """Normal scores, and 0 for NaN. With `holes` a case is ranked among those outside its own."""
    order = np.argsort(values)[: np.count_nonzero(values == values)]
    scores, ranks = np.zeros(len(values), np.float32), np.full(len(values), np.nan, np.float32)
    normal_scores(values, order, _quantiles(len(order)), scores, ranks)
    if holes and len(order) > 0.9 * len(values):
        leave_out_neighbours(scores, *holes, ranks, _quantiles(len(order)))
    return scores


@lru_cache(maxsize=64)
def _quantiles(count: int) -> Floats:
    return np.asarray(ndtri((np.arange(count) + 0.5) / max(count, 1)))


def _unit(rows: Singles) -> Singles:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-3))


def _correlations(left: Singles, right: Singles) -> Singles:
    return _unit(left) @ _unit(right).T


def _bundles(family: list[int], sample: Singles) -> list[tuple[tuple[int, ...], tuple[float, ...]]]:
    """Split one component's features into bundles, each around the member that most others resemble."""
    if len(family) == 1:
        return [((family[0],), (1.0,))]
    likeness = _correlations(sample, sample)
    np.fill_diagonal(likeness, 1)
    close = abs(likeness) * (abs(likeness) >= _BUNDLE_LIKENESS)
    free, bundles = np.ones(len(family), bool), []
    for centre in np.argsort(-close.sum(axis=1), kind="stable"):
        if free[centre]:
            members = np.flatnonzero(free & (close[centre] > 0))
            free[members] = False
            signs = np.sign(likeness[centre, members] * likeness[centre, members[0]]).tolist()
            bundles.append((tuple(family[member] for member in members), tuple(signs)))
    return bundles


def _partners(views: list[int], sample: list[Singles]) -> list[tuple[int, int, float]]:
    """Each view with the few others that it follows best, and the sign of the relation."""
    if len(views) < 2:
        return []
    unit, signs = _unit(np.array(sample)), dict[tuple[int, int], float]()
    for first in range(0, len(views), _VIEWS_AT_ONCE):
        likeness = unit[first : first + _VIEWS_AT_ONCE] @ unit.T
        strength, rows = abs(likeness), np.arange(len(likeness))
        strength[rows, first + rows] = 0
        strength[strength > 0.99999] = 0  # Exact copies never disagree.
        for _ in range(_PARTNERS):
            best = strength.argmax(axis=1)
            for row in np.flatnonzero(strength[rows, best] >= _PARTNER_LIKENESS).tolist():
                one, other = sorted((first + row, int(best[row])))
                signs[one, other] = float(np.sign(likeness[row, best[row]]))
            strength[rows, best] = 0
    return [(views[one], views[other], sign) for (one, other), sign in sorted(signs.items())]
