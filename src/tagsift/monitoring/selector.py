"""Correlation-change feature selection as a scikit-learn transformer."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from tagsift.arrays import Flags, Floats
from tagsift.monitoring.grouping import GroupingRule, Ties
from tagsift.monitoring.relations import learn_relations
from tagsift.monitoring.scaling import Scaling
from tagsift.monitoring.screening import screen
from tagsift.monitoring.segments import LONGEST_LAG, Segments, default_max_lag
from tagsift.monitoring.selection import DELTA, ChangeStream, PairStream, PublishedStream, Stream

_METHODS = ("robust", "paper", "pairs")


class CorrelationChangeSelector(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Learn groups of lag-correlated signals, then select at each row those whose correlation changed.

    Rows are consecutive readings at a fixed period; NaN is a missing one.

    Args:
        k: Signals selected at each row.
        method: `"robust"` puts signals that broke away from their group first. `"paper"` is Algorithms 2
            and 4 as printed. `"pairs"` is Algorithm 1, which ignores `k`.
        threshold: The correlation that makes a pair related (the paper's ε).
        delta: The drop from the learned correlation that counts as a change (the paper's Δ).
        max_lag: The longest lag in rows. By default 60, or a twentieth of a shorter history.
        stride: With `"paper"`, the rows between runs of MCFS.
        random_state: With `"paper"`, chooses the first bases.
        n_jobs: Threads; by default one for each core.

    Attributes:
        groups_: For each group, the rows by which each member trails the first, by name or column number.
        relations_: Groups, lags, signs and windows as arrays.
    """

    def __init__(
        self,
        k: int = 15,
        *,
        method: str = "robust",
        threshold: float = 0.8,
        delta: float = DELTA,
        max_lag: int | None = None,
        stride: int = 1,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.method = method
        self.threshold = threshold
        self.delta = delta
        self.max_lag = max_lag
        self.stride = stride
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn from normal history."""
        self._check_options()
        history = self._validated(X, reset=True).T
        max_lag = default_max_lag(history.shape[1]) if self.max_lag is None else self.max_lag
        scaling = Scaling.of(history, self.n_jobs)
        segments = Segments.of(history, scaling, max_lag)
        rule = GroupingRule(self.threshold, published=self.method == "paper")
        ties, all_pairs = Ties(segments, rule, self.n_jobs), self.method == "pairs"
        self.relations_ = relations = learn_relations(
            ties, screen(segments, 8, self.n_jobs), scaling, all_pairs
        )
        names = getattr(self, "feature_names_in_", range(len(history)))
        self.groups_ = [{names[i]: int(relations.lag[i]) for i in group} for group in relations.groups]
        self._seed = check_random_state(self.random_state).randint(2**31)
        return self

    def stream(self) -> Stream:
        """A fresh stream, whose `update(rows)` takes one row or many and returns their mask."""
        check_is_fitted(self)
        if self.method == "pairs":
            return PairStream(self.relations_, 1 - self.delta, self.n_jobs)
        if self.method == "paper":
            return PublishedStream(self.relations_, self.k, self.stride, self._seed)
        return ChangeStream(self.relations_, self.k, self.delta, self.n_jobs)

    def select(self, X: Any) -> Flags:
        """A rows × signals mask. Each row depends on the rows of `X` up to it, and on no other."""
        return self.stream().update(self._validated(X))

    def transform(self, X: Any) -> Floats:
        """The selected readings in deviations from normal, and 0 for the unselected and the missing."""
        stream, values = self.stream(), self._validated(X)
        scores = self.relations_.scaling.standardise(values.T).T
        return np.where(stream.update(values), np.nan_to_num(scores), 0.0)

    def _validated(self, X: Any, reset: bool = False) -> Floats:
        values: Floats = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
        return values

    def _check_options(self) -> None:
        if self.method not in _METHODS:
            raise ValueError(f"method must be one of {_METHODS}, not {self.method!r}.")
        for name in ("k", "stride"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        for name in ("threshold", "delta"):
            check_scalar(getattr(self, name), name, Real, min_val=0, max_val=1, include_boundaries="neither")
        if self.max_lag is not None:
            check_scalar(self.max_lag, "max_lag", Integral, min_val=0, max_val=LONGEST_LAG)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
