"""The paper's detector: a classifier that sees only the selected signals."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.neural_network import MLPClassifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tagsift.arrays import Flags, Floats, Singles
from tagsift.monitoring.selector import CorrelationChangeSelector


def default_network(random_state: Any = 0) -> MLPClassifier:
    """The paper does not describe its network. This one has one hidden layer of 32 units."""
    return MLPClassifier(
        (32,), alpha=0.01, learning_rate_init=0.01, tol=1e-3, max_iter=500, random_state=random_state
    )


class CorrelationChangeClassifier(ClassifierMixin, BaseEstimator):
    """Select `k` signals at each row by correlation change, and classify the row from those alone.

    The classifier gets two columns for each signal: its reading if it is selected, else 0, and whether it
    is selected. Readings are in normal deviations, compressed by arcsinh so that a spike cannot swamp it.

    Args:
        k: Signals selected at each row.
        estimator: Any classifier; by default a small neural network.
        selector: A `CorrelationChangeSelector` whose other options are to be used.
        normal_class: The label of normal rows, from which groups are learned. By default 0 (or False)
            if that is a label, else the commonest.
        random_state: Seeds the default network.
    """

    def __init__(
        self,
        k: int = 15,
        estimator: Any = None,
        *,
        selector: CorrelationChangeSelector | None = None,
        normal_class: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.k = k
        self.estimator = estimator
        self.selector = selector
        self.normal_class = normal_class
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        values, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        self.classes_, counts = np.unique(labels, return_counts=True)
        classes, normal = self.classes_.tolist(), self.normal_class
        if normal is None:
            normal = 0 if 0 in classes else classes[counts.argmax()]
        if normal not in classes:
            raise ValueError(f"normal_class {normal!r} is not among the labels {classes}.")
        self.selector_ = clone(self.selector or CorrelationChangeSelector()).set_params(k=self.k)
        # Abnormal rows become gaps, so that the rows on either side stay their true distance apart.
        self.selector_.fit(np.where((labels == normal)[:, None], values, np.nan))
        selected = self.selector_.select(values)
        # A signal that is never selected teaches nothing. One column stays so that there is an input.
        self.columns_ = np.union1d(np.flatnonzero(selected.any(axis=0)), [0])
        estimator = default_network(self.random_state) if self.estimator is None else clone(self.estimator)
        self.estimator_ = estimator.fit(self._inputs(values, selected), labels)
        return self

    def predict(self, X: Any) -> Any:
        inputs = self._select(X)
        return self.estimator_.predict(inputs)

    @available_if(lambda self: self.estimator is None or hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        inputs = self._select(X)
        return self.estimator_.predict_proba(inputs)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        inputs = self._select(X)
        return self.estimator_.decision_function(inputs)

    def _select(self, X: Any) -> Singles:
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        return self._inputs(values, self.selector_.select(values))

    def _inputs(self, values: Floats, selected: Flags) -> Singles:
        scores = self.selector_.relations_.scaling.standardise(values.T)[self.columns_].T
        selected = selected[:, self.columns_]
        return np.hstack([np.arcsinh(np.nan_to_num(scores)) * selected, selected], dtype=np.float32)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
