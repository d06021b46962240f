"""The result of `scan`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagsift.analysis.incidents import Incident, to_json
from tagsift.analysis.model import Model
from tagsift.analysis.showing import Shown
from tagsift.analysis.sweep import Sweep
from tagsift.arrays import Ints
from tagsift.errors import counted
from tagsift.plant.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Replay(Shown):
    """What the monitor made of a history. No value depends on a later row.

    Attributes:
        selected: Rows × `select`: the places of the selected signals among the model's.
    """

    sweep: Sweep
    selected: NDArray[np.uint16]
    caveats: tuple[str, ...]
    settings: dict[str, Any]

    def __repr__(self) -> str:
        return f"<tagsift replay with {counted(len(self.incidents), 'incident')}>"

    @property
    def table(self) -> Table:
        return self.sweep.table

    @property
    def model(self) -> Model:
        return self.sweep.model

    @cached_property
    def incidents(self) -> tuple[Incident, ...]:
        return tuple(self.sweep.incidents.values())

    @property
    def notes(self) -> tuple[str, ...]:
        idle = self.scores["score"].null_count()
        unjudged = f"{counted(idle, 'row')} not judged: the plant was stopped, settling or silent."
        return self.caveats + (unjudged,) * bool(idle)

    @cached_property
    def scores(self) -> pl.DataFrame:
        """`time` and `score`, higher for more abnormal; null where the plant was not judged."""
        return self._frame(["score"], self.sweep.scores[None])

    @cached_property
    def contributions(self) -> pl.DataFrame:
        """`time` and, for each signal, how abnormal it is in normal deviations.

        A large file is scanned again for this, and it takes 4 bytes a reading.
        """
        if (held := self.sweep.held) is None:
            held = np.empty((len(self.model.names), len(self.table)), np.float32)
            for rows, block in self.sweep.blocks():
                held[:, rows] = block
        return self._frame(self.model.names, held)

    @cached_property
    def selection(self) -> pl.DataFrame | None:
        """With `select`, `time` and for each signal whether it is among those selected."""
        if not self.selected.size:
            return None
        mask = np.zeros((len(self.model.names), len(self.table)), bool)
        np.put_along_axis(mask, self.selected.T, True, axis=0)
        return self._frame(self.model.names, mask)

    def selection_counts(self, rows: slice) -> Ints:
        """In how many of the rows each signal is selected."""
        return np.bincount(self.selected[rows].ravel(), minlength=len(self.model.names))

    def selection_changes(self) -> Iterator[tuple[str | int | None, list[str]]]:
        """Each time at which other signals are selected, as JSON has it, and their names."""
        selected, names = self.selected, np.array(self.model.names, object)
        changes = np.flatnonzero(np.append(True, (selected[1:] != selected[:-1]).any(axis=1)))
        return zip(
            map(to_json, self.scores["time"].gather(changes)), names[selected[changes]].tolist(), strict=True
        )

    def to_dict(self) -> dict[str, Any]:
        times = self.scores["time"]
        result = {
            "rows": len(times),
            "start": to_json(times[0]),
            "end": to_json(times[-1]),
            "incidents": [incident.to_dict() for incident in self.incidents],
            "notes": list(self.notes),
            "settings": self.settings,
        }
        if self.selected.size:
            result["selection"] = [
                {"time": time, "signals": names} for time, names in self.selection_changes()
            ]
        return result

    def _frame(self, names: Sequence[str], by_signal: np.ndarray) -> pl.DataFrame:
        pairs = zip(headings(names), by_signal, strict=True)
        return pl.DataFrame([self.sweep.time, *(pl.Series(*pair, nan_to_null=True) for pair in pairs)])


def headings(names: Sequence[str]) -> list[str]:
    """A signal that is itself called `time` must not take the place of the times."""
    return [f"{name} (signal)" if name == "time" else name for name in names]
