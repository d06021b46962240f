"""`ReliefSVMSelector`, the paper's two stages as one scikit-learn selector."""

import warnings
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags, _safe_indexing
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from tagsift.arrays import Flags, Floats, Ints
from tagsift.criticality import encoding, prefixes
from tagsift.criticality.anchors import SamplingWarning
from tagsift.criticality.metrics import Performance, check_eta, measure
from tagsift.criticality.relief import ReliefF
from tagsift.criticality.tuning import Split, failure_class, make_splits
from tagsift.errors import InputError


class ReliefSVMSelector(SelectorMixin, BaseEstimator):
    """Rank the signals, then keep the leading ones on which a classifier reaches the best U.

    Each fold is ranked on its own training rows, so the rows that score a size did not pick its signals.
    The selector always keeps a signal; `find_critical` is what tests a finding against chance.

    Args:
        ranker: An estimator with `feature_importances_`, `scores_` or `coef_`, or a function of X and y
            that returns scores. `ReliefF()` by default.
        estimator: A classifier. By default the cost-sensitive SVM, tuned for each size.
        rule: "best" is the smallest prefix with the best U, "first" stops at the first signal that does not
            improve U, and "half" keeps weights of at least half the top one.
        max_features: The longest prefix that "best" and "first" try.
        eta: The weight of the F-measure in U. The rarer class is the failure.
        cv: A number of stratified folds, a splitter, or a list of (train, test) positions.
        categorical: Columns of categories, as for `ReliefF`.
        random_state: Seeds the folds.
        n_jobs: Threads; all cores by default.

    Attributes:
        feature_importances_: The ranker's weights on all rows.
        top_features_: Every column's position, heaviest first.
        n_features_: How many are kept.
        curve_: For each size tried, its pooled `utility`, `f_measure` and `g_mean`. The best of them is
            optimistic, having been chosen for it.
    """

    top_features_: Ints
    n_features_: int

    def __init__(
        self,
        ranker: Any = None,
        estimator: Any = None,
        *,
        rule: prefixes.Rule = "best",
        max_features: int = prefixes.MOST_SIGNALS,
        eta: float = 0.5,
        cv: Any = 5,
        categorical: encoding.Declared = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.ranker = ranker
        self.estimator = estimator
        self.rule = rule
        self.max_features = max_features
        self.eta = eta
        self.cv = cv
        self.categorical = categorical
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` keeps rows of one event in one fold, and goes to a ranker that takes it."""
        prefixes.check_rule(self.rule)
        check_eta(self.eta)
        if not isinstance(self.max_features, Integral) or self.max_features < 1:
            raise InputError(f"max_features is {self.max_features!r}, but must be a whole number from 1.")
        values, labels = encoding.encode_training(self, X, y, self.categorical)
        encoding.require_two_classes(self)
        failed, groups = labels == failure_class(labels), None if groups is None else np.asarray(groups)
        # A plugged-in ranker may pick columns by name or type, so it gets a frame as it came.
        source = X if self.ranker is not None and hasattr(X, "columns") else values

        def weigh(rows: Ints) -> Floats:
            return self._weigh(
                _safe_indexing(source, rows), labels[rows], None if groups is None else groups[rows]
            )

        weights = self.feature_importances_ = weigh(np.arange(len(labels)))
        self.top_features_ = prefixes.order_by(weights)
        self.n_features_, self.curve_ = prefixes.half_rule(weights), {}
        if self.rule == "half":
            return self
        splits = make_splits(self.cv, failed, groups, self.random_state)
        if not splits:
            raise InputError("Cross-validation needs two rows of each class. Add rows, or use rule='half'.")
        with warnings.catch_warnings(action="ignore", category=SamplingWarning):  # Said once, above.
            orders = [prefixes.order_by(weigh(train))[: self.max_features] for train, _ in splits]
        if self.estimator is None:
            categorical = encoding.categorical_mask(self)
            score = prefixes.svm_scorer(
                values, failed, categorical, splits, orders, self.eta, None, self.n_jobs
            )
        else:
            score = self._plugged_scorer(values, labels, splits, orders)
        self.n_features_, self.curve_ = prefixes.sweep(
            score, weights, self.rule, self.max_features, self.n_jobs
        )
        return self

    def _weigh(self, table: Any, labels: Ints, groups: Any) -> Floats:
        ranker = self.ranker
        if ranker is None:
            ranker = ReliefF(categorical=list(self.categories_), n_jobs=self.n_jobs)
        if hasattr(ranker, "fit"):
            grouped = groups is not None and has_fit_parameter(ranker, "groups")
            fitted = clone(ranker).fit(table, labels, **({"groups": groups} if grouped else {}))
            weights = getattr(fitted, "feature_importances_", getattr(fitted, "scores_", None))
            if weights is None and not hasattr(fitted, "coef_"):
                raise InputError(f"The ranker {ranker!r} has no feature_importances_, scores_ or coef_.")
            weights = abs(np.atleast_2d(fitted.coef_)).sum(axis=0) if weights is None else weights
        else:
            result = ranker(table, labels)
            weights = result[0] if isinstance(result, tuple) else result  # Scores may come with p-values.
        return np.asarray(weights, dtype=float)

    def _plugged_scorer(
        self, values: Floats, labels: Ints, splits: Sequence[Split], orders: Sequence[Ints]
    ) -> Callable[[int], Performance]:
        rare = failure_class(labels)
        failed = np.concatenate([labels[test] for _, test in splits]) == rare

        def score(size: int) -> Performance:
            guesses = [
                clone(self.estimator)
                .fit(values[np.ix_(train, order[:size])], labels[train])
                .predict(values[np.ix_(test, order[:size])])
                for (train, test), order in zip(splits, orders, strict=True)
            ]
            return measure(failed, np.concatenate(guesses) == rare, self.eta)

        return score

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.top_features_[: self.n_features_])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
