"""Standard scores for the SVM."""

from typing import Any, NamedTuple

import numpy as np

from tagsift.arrays import Flags, Floats, Ints
from tagsift.errors import InputError
from tagsift.kernels import scaling

_MOST_INDICATORS = 30  # Rarer categories than these share the all-zero code.


def refuse_infinities(infinite: Any) -> None:
    """`infinite` has a flag for each column."""
    if infinite.any():
        raise InputError(
            f"X has an infinity in column {infinite.argmax()}. Replace it with NaN, which is missing."
        )


class Standardiser(NamedTuple):
    """Training rows' standard scores. A missing cell is the mean, and a category an indicator."""

    signal: Ints  # For each output column, ascending.
    category: Floats  # The code that the column indicates, or NaN.
    mean: Floats
    scale: Floats

    @classmethod
    def fit(cls, values: Floats, categorical: Flags) -> "Standardiser":
        mean, scale = scaling.means_and_scales(values)
        if not np.isfinite(mean).all():
            refuse_infinities(np.isinf(values).any(axis=0))
        if not categorical.any():
            return cls(np.arange(len(mean)), np.full(len(mean), np.nan), mean, scale)
        codes = [
            _commonest(values[:, place]) if coded else np.array([np.nan])
            for place, coded in enumerate(categorical)
        ]
        signal = np.repeat(np.arange(len(codes)), [len(each) for each in codes])
        return cls(signal, np.concatenate(codes), mean[signal], scale[signal])

    def apply(self, values: Floats) -> Floats:
        scores = np.empty((len(values), len(self.signal)))
        if not scaling.standardise(values, *self, scores):
            refuse_infinities(np.isinf(values).any(axis=0))
        return scores


def _commonest(codes: Floats) -> Floats:
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=1)
    return np.argsort(-counts, kind="stable")[:_MOST_INDICATORS].astype(float)
