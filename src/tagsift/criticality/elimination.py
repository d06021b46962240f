"""Choose the critical components among the proposals, by dropping what the others make needless."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from tagsift.arrays import Flags, Floats, Singles
from tagsift.criticality.judge import Judge, t_statistic
from tagsift.criticality.proposals import Proposer, Term, views_of
from tagsift.criticality.risk import Risk
from tagsift.criticality.views import Mismatch

_FIRST, _EACH_ROUND, _FROM_RELIEF = 8, 3, 4  # How many terms are proposed.
_MOST_ROUNDS = 10
_PAIR_LEADS = 64  # The views whose products with all others are tried.
_LEAST_GAIN = 4.0  # In log-likelihood.
_MOVES = 3.0  # Standard deviations.


def select(judge: Judge, proposer: Proposer, weights: Floats) -> list[Term]:
    """At least one term. `weights` are Relief's, for the features."""
    search = _Search(judge, proposer, weights)
    screen = proposer.screen
    first = proposer.extend([], screen.strength, 1)
    first = proposer.extend(first, np.where(screen.deviations >= _MOVES, screen.strength, -np.inf), _FIRST)
    kept, risk = search.prune(first)
    seen: set[frozenset[Term]] = set()
    while frozenset(kept) not in seen and len(seen) < _MOST_ROUNDS:
        seen.add(frozenset(kept))
        if len(wider := search.widen(kept, risk)) > len(kept):
            kept, risk = search.prune(wider)
    ranked = proposer.extend(kept, search.by_relief, _FROM_RELIEF)[len(kept) :]
    if proposer.significant.any() or len(kept) > 1:
        # One more signal that helps only the SVM is cancelling noise: it takes two to make a new cause.
        return kept + _needed_by_svm(judge, kept, ranked, fewest=2)
    return _needed_by_svm(judge, [], kept + ranked, fewest=1) or kept


@dataclass(frozen=True)
class _Search:
    judge: Judge
    proposer: Proposer
    weights: Floats

    @cached_property
    def failed(self) -> Flags:
        return self.judge.cases.failed[self.judge.scored]

    @cached_property
    def by_relief(self) -> Floats:
        return np.append(self.weights, np.full(len(self.judge.views.about) - len(self.weights), -np.inf))

    @cached_property
    def leads(self) -> list[int]:
        """Each bundle or lone feature, those that the screen or Relief puts high first."""
        bundle_of = np.array(self.judge.views.bundle_of)
        ranks = [
            np.argsort(np.argsort(-merit))
            for merit in (self.proposer.screen.strength[bundle_of], self.weights)
        ]
        order = bundle_of[np.argsort(np.minimum(*ranks), kind="stable")].tolist()
        return [view for view in dict.fromkeys(order) if view in self.proposer.owners]

    @cached_property
    def lead_scores(self) -> Singles:
        return np.asarray(self.judge.views.scores[np.ix_(self.judge.scored, np.array(self.leads))])

    def price(self, term: Term) -> float:
        """The log-likelihood that a term must add: about what the best of its kind adds by chance."""
        lead, screen, failures = term.views[0], self.proposer.screen, int(self.failed.sum())
        by_chance = np.log(len(self.leads))
        if isinstance(lead, Mismatch):
            return float(max(by_chance * 2 + 6, 0.1 * failures) * screen.inflation[list(lead[:2])].max())
        if screen.deviations[lead] < _MOVES:
            # A signal that is no different at failures may only be cancelling another's noise.
            least = max(by_chance + 15, 0.15 * failures)
        else:
            # With many failures, a true cause's measurement noise lets its neighbours add a little.
            least = max(by_chance + (4 if self.proposer.significant[lead] else 6), 0.03 * failures)
        return float(least * screen.inflation[lead])

    def stands_alone(self, term: Term, gain: float) -> bool:
        """It beat chance by itself, and the other terms take little away from it."""
        lead = term.views[0]
        if gain < _LEAST_GAIN or isinstance(lead, Mismatch) or not self.proposer.significant[lead]:
            return False
        alone = Risk.fit(self.judge.views.take(term.views)[self.judge.scored], self.failed)
        return gain >= 0.7 * (alone.likelihood - alone.without(list(range(len(term.views)))).likelihood)

    def prune(self, terms: list[Term]) -> tuple[list[Term], Risk]:
        """Drop terms, the weakest first, until each of the rest is worth its price or one is left."""
        risk = Risk.fit(self.judge.views.take(views_of(terms))[self.judge.scored], self.failed)
        while len(terms) > 1:
            ends = accumulate(len(term.views) for term in terms)
            groups = [list(range(end - len(term.views), end)) for term, end in zip(terms, ends, strict=True)]
            prices = np.array([self.price(term) for term in terms])
            paired = {side for key in views_of(terms) if isinstance(key, Mismatch) for side in key[:2]}
            for place in np.argsort(risk.rough_gains(groups) / prices, kind="stable"):
                if paired.intersection(terms[place].views):
                    continue
                smaller = risk.without(groups[place])
                gain = risk.likelihood - smaller.likelihood
                if gain < prices[place] and not self.stands_alone(terms[place], gain):
                    terms, risk = terms[:place] + terms[place + 1 :], smaller
                    break
            else:
                break
        return terms, risk

    def widen(self, terms: list[Term], risk: Risk) -> list[Term]:
        """Add the views and the pair that best explain what `terms` leave unexplained."""
        screen, scores = self.proposer.screen, self.judge.views.scores
        moving = np.flatnonzero(screen.deviations >= _MOVES)
        merit = np.full(len(screen.strength), -np.inf)
        merit[self.leads] = risk.promise(self.lead_scores) / 2
        merit[moving] = risk.promise(scores[np.ix_(self.judge.scored, moving)])
        merit /= np.sqrt(screen.inflation)
        terms = self.proposer.extend(terms, np.where(merit > 2.5, merit, -np.inf), _EACH_ROUND)

        pairs = risk.pair_promise(self.lead_scores[:, :_PAIR_LEADS], self.lead_scores)
        products = np.triu(pairs, 1) / np.sqrt(screen.inflation[self.leads])
        one, other = np.unravel_index(abs(products).argmax(), products.shape)
        if abs(products[one, other]) < 3:
            return terms
        pair = Mismatch(self.leads[one], self.leads[other], -float(np.sign(products[one, other])))
        return self.proposer.with_pair(terms, pair)


def _needed_by_svm(judge: Judge, settled: list[Term], optional: list[Term], fewest: int) -> list[Term]:
    """Those of `optional` that the SVM needs beside `settled`: causes that show only in combination."""
    while len(optional) >= fewest:
        chosen = views_of(settled + optional)
        least = max(20, 0.15 * (judge.surprise(chosen) - 1).sum())
        gains = [judge.gains(chosen, term.views) for term in optional]
        merits = np.array([min(gain.sum() / least, t_statistic(gain) / 3) for gain in gains])
        if merits.min() >= 1:
            return optional
        optional = [term for place, term in enumerate(optional) if place != merits.argmin()]
    return []
