"""MCFS as a scikit-learn selector."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from tagsift.arrays import Flags
from tagsift.monitoring.history import moments
from tagsift.monitoring.multicluster import multicluster_scores


class MCFS(SelectorMixin, BaseEstimator):
    """Multi-cluster feature selection: keep the signals that best preserve the rows' clusters.

    Args:
        n_features_to_select: How many signals to keep; all of them if there are fewer.
        n_clusters: How many non-constant eigenvectors of the neighbour graph to fit.
        n_neighbors: Neighbours of each row in the graph.
        standardize: Scale signals to unit deviation first. Otherwise their units decide the scores.

    Attributes:
        scores_: Each signal's largest absolute coefficient. Missing cells count as the signal's mean.
    """

    def __init__(
        self,
        n_features_to_select: int = 10,
        n_clusters: int = 5,
        n_neighbors: int = 5,
        standardize: bool = True,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.standardize = standardize

    def fit(self, X: Any, y: object = None) -> Self:
        for name in ("n_features_to_select", "n_clusters", "n_neighbors"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        values = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=2)
        mean, deviation = moments(values.T)
        scale = np.where(deviation > 0, deviation, 1) if self.standardize else 1
        most = min(self.n_features_to_select, values.shape[1])
        filled = np.nan_to_num((values - mean) / scale)
        self.scores_ = multicluster_scores(filled, most, self.n_clusters, self.n_neighbors)
        return self

    @property
    def feature_importances_(self) -> Any:
        """`scores_`, under the name that scikit-learn's meta-selectors look for."""
        check_is_fitted(self)
        return self.scores_

    def _get_support_mask(self) -> Flags:
        mask = np.zeros(len(self.feature_importances_), bool)
        mask[np.argsort(-self.scores_, kind="stable")[: self.n_features_to_select]] = True
        return mask

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
