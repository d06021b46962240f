"""What estimators are given, as numbers: category codes, and NaN for missing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tagsift.arrays import Flags, Floats, Ints
from tagsift.errors import InputError, listed, unknown_column

Declared = Sequence[str | int | bool] | None


def encode_training(estimator: Any, X: Any, y: Any, declared: Declared = None) -> tuple[Floats, Ints]:
    """Validate `fit`'s input. Sets `classes_`, and `categories_` for text and declared columns."""
    typed = [place for place, dtype in enumerate(getattr(X, "dtypes", ())) if str(dtype) == "category"]
    if _is_plain(estimator, X) and type(y) is np.ndarray and y.shape == (len(X),) and y.dtype.kind in "iub":
        table, estimator.n_features_in_ = X, X.shape[1]
    else:
        table, y = validate_data(estimator, _keep_numbers(X), y, dtype=None, ensure_all_finite=False)
        check_classification_targets(y)
    estimator.classes_ = np.unique(y)
    labels = np.searchsorted(estimator.classes_, y)
    if len(estimator.classes_) < 2:
        raise InputError(
            f"y has one class, {listed(estimator.classes_)}. Both failed and normal rows are needed."
        )
    text = (
        []
        if table.dtype.kind not in "OSU"
        else [
            place
            for place, column in enumerate(table.T)
            if any(isinstance(cell, str | bytes) for cell in column)
        ]
    )
    estimator.categories_ = {
        place: list(dict.fromkeys(cell for cell in table[:, place].tolist() if not _is_missing(cell)))
        for place in sorted({*typed, *text, *_positions(estimator, declared)})
    }
    return _as_numbers(table, estimator.categories_), labels


def encode(estimator: Any, X: Any) -> Floats:
    """Validate the input of a fitted estimator. A category that `fit` did not see is missing."""
    if not (_is_plain(estimator, X) and X.shape[1] == getattr(estimator, "n_features_in_", None)):
        check_is_fitted(estimator)
        X = validate_data(estimator, _keep_numbers(X), reset=False, dtype=None, ensure_all_finite=False)
    return _as_numbers(X, estimator.categories_)


def _is_plain(estimator: Any, X: Any) -> bool:
    """An array that needs no validation, which takes as long as a small fit."""
    numbers = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind == "f"
    return numbers and not hasattr(estimator, "feature_names_in_")


def categorical_mask(estimator: Any) -> Flags:
    mask = np.zeros(estimator.n_features_in_, bool)
    mask[list(estimator.categories_)] = True
    return mask


def require_two_classes(estimator: Any) -> None:
    if len(estimator.classes_) > 2:
        raise InputError(f"Only binary classification is supported, but y has {listed(estimator.classes_)}.")


def _keep_numbers(X: Any) -> Any:
    """numpy turns a list of rows that holds any text into text throughout."""
    if isinstance(X, list) and np.asarray(X).dtype.kind in "SU":
        return np.array(X, dtype=object)
    return X


def _positions(estimator: Any, declared: Declared) -> list[int]:
    columns = [] if declared is None else np.atleast_1d(np.array(declared, dtype=object)).tolist()
    count, names = estimator.n_features_in_, list(getattr(estimator, "feature_names_in_", ()))
    if len(columns) == count and all(isinstance(column, bool | np.bool_) for column in columns):
        return [place for place, flag in enumerate(columns) if flag]
    for column in columns:
        if isinstance(column, str) and column not in names:
            raise unknown_column(column, names or ["unnamed"], "X")
        if not isinstance(column, str) and not -count <= column < count:
            raise InputError(f"`categorical` names column {column}, but X has {count}.")
    return [names.index(column) if isinstance(column, str) else column % count for column in columns]


def _is_missing(cell: Any) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def _as_numbers(table: NDArray[Any], categories: dict[int, list[Any]]) -> Floats:
    if not categories and table.dtype.kind != "O":
        return np.require(table, np.float64, ["C", "W"])
    values = np.empty(table.shape)
    for place, column in enumerate(table.T):
        if place in categories:
            codes = {category: code for code, category in enumerate(categories[place])}
            values[:, place] = [codes.get(cell, np.nan) for cell in column.tolist()]
        else:
            values[:, place] = [np.nan if _is_missing(cell) else float(cell) for cell in column.tolist()]
    return values
