"""A learned model: what `learn` returns and the model file holds."""

import hashlib
import json
import os
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np

from tagsift.analysis.excerpt import Excerpt
from tagsift.analysis.showing import Shown
from tagsift.monitoring.charts import SLOW_DEPARTURE
from tagsift.monitoring.consistency import check_normal, require
from tagsift.monitoring.normal import Normal
from tagsift.monitoring.peers import DEPARTURE
from tagsift.plant.durations import format_duration
from tagsift.store import archive

FORMAT = archive.Format("model", 1, "Give a file that `tagsift learn` wrote, or learn again.")
WEAKLY_EXPLAINED = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Model(Shown):
    """How a plant's signals normally behave.

    Attributes:
        names: The signals, in the order of every array in `normal`.
        states: For each text signal its values; the signal holds their positions.
        step: The period of the time grid in microseconds, or 0 if the history had none.
        budget: Normal rows for each false incident that the limits were set to.
        start, end: Of the history, as JSON shows them; None without times.
        settings: The options that it was learned with.
    """

    names: tuple[str, ...]
    units: dict[str, str]
    states: dict[str, tuple[str, ...]]
    step: int
    budget: int
    rows: int
    start: str | None
    end: str | None
    notes: tuple[str, ...]
    normal: Normal
    excerpt: Excerpt
    settings: dict[str, str]

    def __repr__(self) -> str:
        return (
            f"<tagsift model of {len(self.names):,} signals in {len(self.normal.relations.groups):,} groups>"
        )

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @property
    def period(self) -> timedelta | None:
        return timedelta(microseconds=self.step) or None

    def span(self, rows: float) -> str:
        """A number of rows as users think of it."""
        return (
            format_duration(rows * self.period) if self.period else f"{rows:,.0f} row{'s' * (abs(rows) != 1)}"
        )

    @cached_property
    def fingerprint(self) -> str:
        """The same for a model and its saved copy, and different for any other."""
        digest = hashlib.sha256(json.dumps([self.names, self.step]).encode())
        for profile in self.normal.profiles:
            for array in (
                profile.scaling.centre,
                profile.fits.source,
                profile.fits.weights,
                profile.limits.limit,
            ):
                digest.update(array.tobytes())
        return digest.hexdigest()

    def save(self, path: str | os.PathLike[str]) -> None:
        archive.write(path, FORMAT, self)

    def to_dict(self) -> dict[str, Any]:
        relations, regimes = self.normal.relations, self.normal.regimes
        running = regimes.running
        return {
            "rows": self.rows,
            "start": self.start,
            "end": self.end,
            "period": self.period and format_duration(self.period),
            "groups": self._groups(),
            "unpartnered": [name for name, base in zip(self.names, relations.base, strict=True) if base < 0],
            "signals": self._signals(),
            "modes": [{"rows": rows} for rows in self.normal.rows],
            "running": running and f"{self.names[running.signal]} {running.comparison} {running.value:g}",
            "settle": self.span(regimes.settle),
            "budget": self.span(self.budget),
            "notes": list(self.notes),
            "settings": self.settings,
        }

    def _groups(self) -> list[dict[str, Any]]:
        relations, names = self.normal.relations, self.names
        links, pairs = relations.links, dict[int, list[dict[str, Any]]]()
        for link, window in enumerate(relations.windows.tolist()):
            pairs.setdefault(relations.base[links.first[link]], []).append(
                {
                    "signals": [names[links.first[link]], names[links.second[link]]],
                    "correlation": float(links.sign[link] * links.correlation[link]),
                    "lag": int(links.lag[link]),
                    "lag_mean": float(links.lag_mean[link]),
                    "lag_deviation": float(links.lag_deviation[link]),
                    "radius": int(links.radius[link]),
                    "window": window,
                }
            )
        return [
            {
                "reference": names[group[0]],
                "lags": {names[signal]: int(relations.lag[signal]) for signal in group},
                "lag_times": {names[signal]: self.span(int(relations.lag[signal])) for signal in group},
                "inverted": [names[signal] for signal in group if relations.sign[signal] < 0],
                "window": (window := max(pair["window"] for pair in pairs[group[0]])),
                "window_time": self.span(window),
                "pairs": pairs[group[0]],
            }
            for group in relations.groups
        ]

    def _signals(self) -> list[dict[str, Any]]:
        """How well each signal is covered in the commonest mode."""
        profile = self.normal.profiles[0]
        fits, limits = profile.fits, profile.limits
        explained = np.clip(1 - limits.deviation[:, DEPARTURE] ** 2, 0, 1) * (fits.size[:, DEPARTURE] > 1)
        offsets = (limits.limit * limits.scale)[:, SLOW_DEPARTURE] * profile.scaling.scale
        return [
            {
                "name": name,
                "unit": self.units.get(name),
                "peers": [
                    self.names[peer]
                    for peer in dict.fromkeys(fits.source[signal, DEPARTURE].tolist())
                    if peer != signal
                ],
                "explained": float(explained[signal]),
                "detectable_offset": float(offsets[signal]),
            }
            for signal, name in enumerate(self.names)
        ]


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` or `tagsift learn` wrote."""

    def check(model: Model) -> None:
        require(0 < len(model.names) == len(set(model.names)), "signal names")
        require(model.step >= 0 and 0 < model.budget * max(model.step, 1) < 2**63, "durations")
        check_normal(model.normal, len(model.names))
        require(model.excerpt.fits(len(model.names)), "example traces")

    return archive.read(path, FORMAT, Model, check)


def as_model(model: Model | str | os.PathLike[str]) -> Model:
    return model if isinstance(model, Model) else load(model)
