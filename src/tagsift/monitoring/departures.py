"""Each signal's departure from its peers as a plain series, with no alarms and no blame."""

import numpy as np

from tagsift.arrays import Floats, Singles
from tagsift.monitoring.normal import Normal
from tagsift.monitoring.peers import DEPARTURE
from tagsift.monitoring.regimes import Course, follow


class Departures:
    def __init__(self, normal: Normal) -> None:
        self.normal, self.course = normal, Course()
        self.has_peers = np.any([profile.fits.size[:, DEPARTURE] > 1 for profile in normal.profiles], axis=0)
        self._reach = max(profile.fits.reach for profile in normal.profiles)
        self._recent = np.full((len(self.has_peers), self._reach), np.nan)

    def update(self, readings: Floats) -> Singles:
        """Take the next signals × rows and return their departures in normal deviations, or NaN."""
        modes, self.course = follow(self.normal.regimes, self.course, readings, self._recent[:, -1])
        self._recent = np.concatenate([self._recent[:, -self._reach :], readings], axis=1)
        found = np.full(readings.shape, np.nan, np.float32)
        for mode, profile in enumerate(self.normal.profiles):
            values = profile.scaling.standardise(self._recent).astype(np.float32)
            residual, doubt = profile.fits.residuals(
                values, values, np.arange(len(values)), self._reach, values.shape[1]
            )
            usual, doubt = profile.limits.deviation[:, [DEPARTURE]] ** 2, doubt[:, DEPARTURE]
            # With most of what the peers explain gone, what is left is the reading's own level.
            known = (
                (modes == mode)
                & (profile.fits.size[:, [DEPARTURE]] > 1)
                & (doubt <= np.maximum(1 - usual, 0) / 2)
            )
            np.copyto(
                found, residual[:, DEPARTURE] / np.sqrt(usual + doubt), where=known, casting="same_kind"
            )
        return found
