"""The monitor as users drive it: a row or a block at a time. It never reads a clock."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from numbers import Integral
from typing import Any

import numpy as np

from tagsift.analysis.incidents import Clock, Event, Incident, Time
from tagsift.analysis.model import Model, as_model
from tagsift.analysis.readings import state_code
from tagsift.arrays import Floats, Ints
from tagsift.errors import InputError
from tagsift.monitoring.engine import Engine, Outcome
from tagsift.monitoring.snapshot import Snapshot, resume, take_snapshot
from tagsift.store import archive

FORMAT = archive.Format("monitor state", 1, "Move it away to start afresh.")


@dataclass(frozen=True)
class _Stored:
    """`origin` is the first row's stamp, and `offset` the last one's zone in seconds."""

    model: str
    timed: bool
    offset: int | None
    origin: int | None
    engine: Snapshot


class Monitor:
    """Judges rows as they come. It raises the incidents that `scan` would on the same rows.

    Attributes:
        score: Of the last row, higher for more abnormal; None if that row was not judged.
        skipped: How many rows were ignored because their time was not after the one before.
    """

    def __init__(self, model: Model | str | os.PathLike[str], n_jobs: int | None = None) -> None:
        self.model = as_model(model)
        self.score: float | None = None
        self.skipped = 0
        self._engine = Engine(self.model.normal, self.model.step, n_jobs)
        self._clock = Clock(timed=False)
        self._origin: int | None = None

    @property
    def incidents(self) -> list[Incident]:
        """Those that are open."""
        found = (case.incident for case in self._engine.tracker.cases)
        return [Incident.of(incident, self.model, self._clock) for incident in found if incident]

    @property
    def last_time(self) -> Time | None:
        """Of the last row that was taken."""
        return None if self._origin is None else self._clock.time(int(self._engine.stamps[-1]))

    def update(self, time: datetime | str | int, values: Mapping[str, Any]) -> list[Event]:
        """Take one row of the model's time grid, and return the incidents that it opens, changes or closes.

        Args:
            time: A datetime or its ISO 8601 text; or a row number.
            values: Readings by tag. A tag that is left out, None or not a number is missing, so hold the
                values of tags that report changes only. Tags that the model does not know are ignored.
        """
        moment = _as_time(time)
        clock = Clock(True, moment.tzinfo) if isinstance(moment, datetime) else Clock(timed=False)
        return self.advance(clock, np.array([clock.stamp(moment)]), self._row(values)[:, None])[1]

    def advance(
        self, clock: Clock, stamps: Ints, readings: Floats, in_turn: bool = False
    ) -> tuple[Outcome, list[Event]]:
        """Take the model's signals × rows. Rows `in_turn` are consecutive whatever their times."""
        engine = self._engine
        if self._origin is not None and (clock.timed, not clock.zone) != (
            self._clock.timed,
            not self._clock.zone,
        ):
            raise InputError(
                f"The time {clock.time(int(stamps[0]))} is not of the same kind as the one before, "
                f"{self.last_time}. Give all times with a zone, all without, or all as row numbers."
            )
        seen = -(2**63) if self._origin is None else engine.stamps[-1]
        self._clock, self._origin = clock, int(stamps[0]) if self._origin is None else self._origin
        engine.step = self.model.step if clock.timed else 1
        if engine.step and not in_turn:
            slots = (stamps - self._origin + engine.step // 2) // engine.step
        else:
            slots = engine.last_slot + np.cumsum(stamps > seen)
        if old := int(np.searchsorted(slots, engine.last_slot, side="right")):
            self.skipped += old
            readings, slots, stamps = readings[:, old:], slots[old:], stamps[old:]
        outcome = engine.advance(readings, slots, stamps)
        if len(slots):
            self.score = None if math.isnan(outcome.scores[-1]) else float(outcome.scores[-1])
        return outcome, [Event(what, Incident.of(found, self.model, clock)) for what, found in outcome.events]

    def _row(self, values: Mapping[str, Any]) -> Floats:
        cells = list(map(values.get, self.model.names))
        row = None
        if not self.model.states:
            with suppress(TypeError, ValueError, OverflowError):
                row = np.array(cells, np.float64)
        if row is None or row.ndim != 1:
            row = np.array([self._number(*cell) for cell in zip(self.model.names, cells, strict=True)])
        row[np.isinf(row)] = np.nan
        return row

    def _number(self, name: str, cell: Any) -> float:
        if isinstance(cell, str) and name in self.model.states:
            return state_code(self.model.states[name], cell.strip())
        try:
            return float(cell)
        except (TypeError, ValueError, OverflowError):
            return math.nan

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state, from which `Monitor.resume` goes on as if there had been no break."""
        last = self.last_time
        offset = last.utcoffset() if isinstance(last, datetime) else None
        seconds = None if offset is None else int(offset.total_seconds())
        state = take_snapshot(self._engine)
        archive.write(
            path, FORMAT, _Stored(self.model.fingerprint, self._clock.timed, seconds, self._origin, state)
        )

    @classmethod
    def resume(
        cls, model: Model | str | os.PathLike[str], path: str | os.PathLike[str], n_jobs: int | None = None
    ) -> "Monitor":
        """A monitor in the state that `save` wrote. Open incidents keep their ids."""
        monitor = cls(model, n_jobs)

        def take_over(stored: _Stored) -> None:
            if stored.model != monitor.model.fingerprint:
                raise InputError(f"{path} holds the state of another model. {FORMAT.remedy}")
            resume(monitor._engine, stored.engine)
            zone = None if stored.offset is None else timezone(timedelta(seconds=stored.offset))
            monitor._clock, monitor._origin = Clock(stored.timed, zone), stored.origin

        archive.read(path, FORMAT, _Stored, take_over)
        return monitor


def _as_time(time: object) -> Time:
    if isinstance(time, np.datetime64):
        time = time.astype("datetime64[us]").item()
    elif isinstance(time, str):
        with suppress(ValueError):
            time = datetime.fromisoformat(time)
    if isinstance(time, Integral) and abs(int(time)) < 2**61:
        return int(time)
    if isinstance(time, datetime) and time == time:  # pandas' NaT is a datetime that differs from itself.
        return time
    raise InputError(f"The time {time!r} is not understood. Give a datetime, ISO 8601 text or a row number.")
