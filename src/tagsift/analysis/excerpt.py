"""A short stretch of the history that a model keeps, so that its report can show the groups."""

from dataclasses import dataclass

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.monitoring.relations import Relations

_GROUPS, _MEMBERS, _ROWS = 8, 4, 150


@dataclass(frozen=True)
class Excerpt:
    """Members of the largest groups, each in normal deviations and laid over its group's reference."""

    signals: Ints
    aligned: Floats

    def fits(self, signals: int) -> bool:
        known = self.signals.ndim == 1 and bool(((self.signals >= 0) & (self.signals < signals)).all())
        return known and self.aligned.ndim == 2 and len(self.aligned) == len(self.signals)

    @classmethod
    def of(cls, history: Floats, relations: Relations) -> "Excerpt":
        """From signals × rows, taking for each group a stretch that is lively, whole and normal."""
        signals, traces, scaling = [], [], relations.scaling
        for group in sorted(relations.groups, key=len, reverse=True)[:_GROUPS]:
            members = np.array(group[:_MEMBERS])
            rows = np.linspace(0, max(history.shape[1] - _ROWS, 0), 21).astype(int)[:, None] + np.arange(
                _ROWS
            )
            moved = rows + relations.lag[members, None, None]
            inside = (moved >= 0) & (moved < history.shape[1])
            stretches = np.where(inside, history[members[:, None, None], moved * inside], np.nan)
            factor = relations.sign[members] / scaling.scale[members]
            stretches = (stretches - scaling.centre[members, None, None]) * factor[:, None, None]
            quartiles = np.quantile(np.nan_to_num(stretches[0]), [0.25, 0.75], axis=1)
            merit = (quartiles[1] - quartiles[0]) * (abs(stretches) < 5).mean(axis=(0, 2)) ** 20
            signals += members.tolist()
            chosen = stretches[:, np.argsort(merit)[-2]]
            traces += list(chosen - np.nansum(chosen, axis=1, keepdims=True) / _ROWS)
        return cls(np.array(signals, np.int64), np.reshape(traces, (len(signals), _ROWS)))
