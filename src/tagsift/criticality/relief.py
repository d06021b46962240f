"""`ReliefF`, the scikit-learn selector."""

import warnings
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from tagsift.arrays import Flags, Ints
from tagsift.criticality.anchors import SamplingWarning, describe_anchors, draw_anchors
from tagsift.criticality.encoding import Declared, categorical_mask, encode_training
from tagsift.criticality.prefixes import half_rule, order_by
from tagsift.criticality.weights import relief_weights
from tagsift.errors import InputError


class ReliefF(SelectorMixin, BaseEstimator):
    """Weigh each signal by how it differs between a row and its nearest rows of each class.

    NaN is missing. The weights do not depend on the number of threads.

    Args:
        n_neighbors: Q, the neighbours taken from each class. The paper uses 6.
        n_features_to_select: How many signals `transform` keeps. By default, those that weigh at least
            half as much as the first.
        n_samples: V, how many rows are drawn as anchors, or "all". By default all of up to 40,000 rows are.
            Of more, every row of a rare class is, with 20,000 of the others, and a `SamplingWarning` says
            so. A number keeps the rare rows too, if they take at most three quarters of it. Neighbours are
            always sought among all rows.
        balanced: Let every class count equally, however few rows it has.
        categorical: Columns of categories, as names, positions or a mask. Text columns always are, and
            numbers never are unless named here.
        literal: Scale by the full range even where a gross outlier such as -9999 stretches it. By
            default such cells count as missing, unless they go with one class.
        random_state: Seeds the draw of anchors.
        n_jobs: Threads; all cores by default.

    Attributes:
        feature_importances_: Equation 1's weights, from -1 to 1.
        top_features_: Every column's position, heaviest first.
        anchors_: The positions of the rows that were anchors.
    """

    def __init__(
        self,
        n_neighbors: int = 6,
        *,
        n_features_to_select: int | None = None,
        n_samples: int | Literal["all"] | None = None,
        balanced: bool = False,
        categorical: Declared = None,
        literal: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_features_to_select = n_features_to_select
        self.n_samples = n_samples
        self.balanced = balanced
        self.categorical = categorical
        self.literal = literal
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows that share a value of `groups`, such as rows of one event, are not each other's neighbours."""
        self._check_options()
        values, labels = encode_training(self, X, y, self.categorical)
        if groups is not None:
            check_consistent_length(labels, groups)
            groups = np.unique(np.asarray(groups), return_inverse=True)[1]
        self.anchors_ = self._draw_anchors(labels)
        self.feature_importances_ = relief_weights(
            values,
            labels,
            categorical_mask(self),
            self.n_neighbors,
            self.anchors_,
            groups,
            self.balanced,
            self.literal,
            self.n_jobs,
        )
        self.top_features_ = order_by(self.feature_importances_)
        return self

    def _check_options(self) -> None:
        others = {"n_neighbors": (), "n_features_to_select": (None,), "n_samples": (None, "all")}
        for name, allowed in others.items():
            count = getattr(self, name)
            if not (isinstance(count, Integral) and int(count) >= 1) and count not in allowed:
                either = " or 'all'" if "all" in allowed else ""
                raise InputError(f"{name} is {count!r}, but must be a whole number from 1{either}.")

    def _draw_anchors(self, labels: Ints) -> Ints:
        count = len(labels) if self.n_samples == "all" else self.n_samples
        anchors = draw_anchors(labels, count, check_random_state(self.random_state))
        if count is None and len(anchors) < len(labels):
            sample = describe_anchors(labels, anchors, [f"rows of class {name}" for name in self.classes_])
            remedy = "ReliefF(n_samples='all') takes every row, and a number takes that many."
            warnings.warn(f"{sample} {remedy}", SamplingWarning, stacklevel=3)
        return anchors

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        count = self.n_features_to_select or half_rule(self.feature_importances_)
        return np.isin(np.arange(self.n_features_in_), self.top_features_[:count])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
