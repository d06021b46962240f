"""`CostSensitiveSVC`, the scikit-learn classifier."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from tagsift.arrays import Floats, Ints
from tagsift.criticality import encoding
from tagsift.criticality.metrics import check_eta
from tagsift.criticality.standardising import Standardiser
from tagsift.criticality.tuning import GAMMAS, Fold, class_costs, failure_class, make_splits, tune
from tagsift.errors import InputError
from tagsift.kernels import svm


class CostSensitiveSVC(ClassifierMixin, BaseEstimator):
    """A Gaussian SVM for two classes, in which an error costs the inverse of its class's size.

    With a number for `gamma` it is `SVC(class_weight="balanced")` on standardised signals. A missing cell
    takes its signal's mean.

    Args:
        C: The mean cost of a row's error.
        gamma: The kernel's 1 / scale², on standardised signals. "search" picks the best U by
            cross-validation.
        threshold: "search" picks the decision threshold with the best U by cross-validation, and a number
            fixes it. By default it is searched if `gamma` is, and 0 otherwise.
        eta: The weight of the F-measure in U. The rarer class is the failure.
        cv: A number of stratified folds, a splitter, or a list of (train, test) positions.
        standardize: Scale each signal by its mean and deviation in the training rows.
        categorical: Columns of categories, as for `ReliefF`.
        tol: The solver stops when no pair of rows violates optimality by more.
        cache_size: The most megabytes that one fit spends on kernel rows.
        random_state: Seeds the folds.
        n_jobs: Threads for the search; all cores by default.

    Attributes:
        gamma_, threshold_: The values in use. `decision_function` has the threshold subtracted.
        support_, support_vectors_, dual_coef_, intercept_, n_iter_: As in `SVC`, on standardised signals.
    """

    def __init__(
        self,
        C: float = 1.0,
        gamma: float | str = "search",
        *,
        threshold: float | str | None = None,
        eta: float = 0.5,
        cv: Any = 5,
        standardize: bool = True,
        categorical: encoding.Declared = None,
        tol: float = 1e-3,
        cache_size: float = 200,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.threshold = threshold
        self.eta = eta
        self.cv = cv
        self.standardize = standardize
        self.categorical = categorical
        self.tol = tol
        self.cache_size = cache_size
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` keeps rows of one event in one fold of the search."""
        self._check_options()
        values, labels = encoding.encode_training(self, X, y, self.categorical)
        encoding.require_two_classes(self)
        standardiser = Standardiser.fit(values, encoding.categorical_mask(self))
        if not self.standardize:
            standardiser = standardiser._replace(scale=np.ones(len(standardiser.scale)))
        self._standardiser, points, second = standardiser, standardiser.apply(values), labels == 1
        self.gamma_, self.threshold_ = self._settings(points, labels, groups)
        # float32 residuals cannot resolve a finer tolerance.
        tolerance, cache_bytes = max(self.tol, 2e-6), int(self.cache_size * 2**20)
        machine = svm.fit(points, second, class_costs(second, self.C), self.gamma_, tolerance, cache_bytes)
        if not machine.converged:
            warnings.warn("The SVM did not converge. Lower C or raise tol.", ConvergenceWarning, stacklevel=2)
        self._machine, self.support_vectors_ = machine, machine.support_vectors
        self.support_ = np.flatnonzero(machine.coefficients)
        self.dual_coef_ = machine.coefficients[None, self.support_]
        self.intercept_, self.n_iter_ = np.array([machine.intercept]), machine.steps
        return self

    def decision_function(self, X: Any) -> Floats:
        """Above 0 means `classes_[1]`."""
        values = encoding.encode(self, X)
        return svm.decide(self._machine, self._standardiser.apply(values)) - self.threshold_

    def predict(self, X: Any) -> NDArray[Any]:
        second = self.decision_function(X) > 0
        return np.asarray(self.classes_[second.astype(int)])

    def _check_options(self) -> None:
        check_eta(self.eta)
        for name in ("C", "tol", "cache_size", *(["gamma"] if self.gamma != "search" else [])):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 < float(value) < np.inf:
                raise InputError(f"{name} is {value!r}, but must be a positive number.")
        if not isinstance(self.threshold, Real) and self.threshold not in (None, "search"):
            raise InputError(f"threshold is {self.threshold!r}, but must be a number or 'search'.")

    def _settings(self, points: Floats, labels: Ints, groups: Any) -> tuple[float, float]:
        searching = self.gamma == "search"
        threshold = self.threshold if self.threshold is not None else "search" if searching else 0.0
        fixed = None if threshold == "search" else float(threshold)
        if not searching and fixed is not None:
            return float(self.gamma), fixed
        spread = float(points.var(axis=0).sum()) or 1.0
        gammas = [gamma / spread for gamma in GAMMAS] if searching else [float(self.gamma)]
        rare = failure_class(labels)
        failed, sign = labels == rare, 1 if rare else -1
        splits = make_splits(self.cv, failed, groups, self.random_state)
        if not splits:  # A class of one row leaves nothing to validate on.
            return 1 / spread if searching else gammas[0], fixed or 0.0
        folds = [Fold(points[train], failed[train], points[test], failed[test]) for train, test in splits]
        tuned = tune(folds, gammas, self.eta, self.C, fixed and sign * fixed, self.n_jobs)
        return tuned.gamma, sign * tuned.threshold

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.input_tags.allow_nan = False, True
        return tags
