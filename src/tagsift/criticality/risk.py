"""An additive logistic model of failure risk, for asking what a view adds to the others.

Each view enters as its score and its excess over either tail. That covers causes that add up, that
suffice alone, that are all needed, and that fail on both sides of a band.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tagsift.arrays import Flags, Floats, Ints, Singles

SHAPES = 3
_RIDGE = 0.25  # A prior of about ±2 on each slope keeps the fit finite when failures separate cleanly.


def shapes(scores: Singles) -> list[Singles]:
    """The tails bend upwards, so that one extreme signal outweighs two that are merely high."""
    upper, lower = np.maximum(scores - 1, 0), np.maximum(-scores - 1, 0)
    return [scores, upper * np.sqrt(upper), lower * np.sqrt(lower)]


class Risk(NamedTuple):
    """A fitted model. Row 0 of `design` is the constant, and each view has the next `SHAPES` rows."""

    design: Floats
    failed: Flags
    slopes: Floats
    likelihood: float
    curvature: Floats

    @classmethod
    def fit(cls, scores: Singles, failed: Flags) -> "Risk":
        design = np.array([np.ones(len(failed)), *(shape for view in scores.T for shape in shapes(view))])
        start = np.zeros(len(design))
        start[0] = np.log((failed.sum() + 0.5) / ((~failed).sum() + 0.5))
        return _maximise(design, failed, start)

    def without(self, views: list[int]) -> "Risk":
        gone = _rows(views)
        kept = np.setdiff1d(np.arange(len(self.design)), gone)
        pull = np.linalg.solve(self.curvature[np.ix_(kept, kept)], self.curvature[np.ix_(kept, gone)])
        return _maximise(self.design[kept], self.failed, self.slopes[kept] + pull @ self.slopes[gone])

    def contributions(self) -> Floats:
        """Views × cases: the log-odds that each view adds to those of an average case."""
        terms = self.slopes[1:, None] * (self.design[1:] - self.design[1:].mean(axis=1, keepdims=True))
        return np.asarray(terms.reshape(-1, SHAPES, len(self.failed)).sum(axis=1))

    def rough_gains(self, groups: list[list[int]]) -> Floats:
        """The log-likelihood that each group of views adds, by Wald's approximation."""
        covariance = np.linalg.inv(self.curvature)
        rows = [_rows(views) for views in groups]
        return np.array(
            [
                self.slopes[at] @ np.linalg.solve(covariance[np.ix_(at, at)], self.slopes[at]) / 2
                for at in rows
            ]
        )

    def promise(self, scores: Singles) -> Floats:
        """For each column of `scores`, the score statistic of its most telling shape."""
        risk = expit(self.slopes @ self.design)
        variance = (risk * (1 - risk)).astype(np.float32)
        known = np.linalg.solve(np.linalg.cholesky(self.curvature), self.design * variance)
        probes = np.vstack([self.failed - risk, known]).astype(np.float32)
        level, upper, lower = shapes(scores)
        statistics = []
        for shape in (level, upper, lower, upper + lower):
            sums = probes @ shape
            spread = variance @ (shape * shape) - (sums[1:] ** 2).sum(axis=0)
            statistics.append(sums[0] / np.sqrt(np.maximum(spread, 0) + 1))
        return np.asarray(np.max([-statistics[0], *statistics], axis=0), float)

    def pair_promise(self, left: Singles, right: Singles) -> Singles:
        """The score statistic of each product of a column of `left` and one of `right`."""
        risk = expit(self.slopes @ self.design).astype(np.float32)[:, None]
        sums = (left * (self.failed[:, None] - risk)).T @ right
        return np.asarray(sums / np.sqrt((left * left * (risk * (1 - risk))).T @ (right * right) + 1))


def _rows(views: list[int]) -> Ints:
    return np.array([1 + SHAPES * view + shape for view in views for shape in range(SHAPES)])


def _maximise(design: Floats, failed: Flags, slopes: Floats) -> Risk:
    """Newton's method with step halving."""
    ridge = np.r_[1e-6, np.full(len(design) - 1, _RIDGE)]

    def likelihood(trial: Floats) -> float:
        odds = trial @ design
        return float(odds[failed].sum() - np.logaddexp(0, odds).sum() - ridge @ trial**2 / 2)

    best = likelihood(slopes)
    for _ in range(50):
        risk = expit(slopes @ design)
        weighted = design * np.sqrt(risk * (1 - risk))
        curvature = weighted @ weighted.T + np.diag(ridge)
        gradient = design @ (failed - risk) - ridge * slopes
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 0.02:
            break
        while (trial := likelihood(slopes + step)) < best - 1e-9:
            step /= 2
        slopes, best = slopes + step, trial
    return Risk(design, failed, slopes, best, curvature)
