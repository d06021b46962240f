"""The monitor's whole state as plain data, to be stored and resumed."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from tagsift.arrays import Flags, Floats, Ints, Singles
from tagsift.monitoring.consistency import require, require_indices, require_shapes
from tagsift.monitoring.engine import Engine
from tagsift.monitoring.evidence import Evidence
from tagsift.monitoring.incidents import Case
from tagsift.monitoring.regimes import UNKNOWN, Course


@dataclass(frozen=True)
class Snapshot:
    """The fields are those of `Engine`, its `Evidence` and its `Tracker`."""

    tick: int
    last_slot: int
    last_row: Floats
    stamps: Ints
    course: Course
    mode: int
    values: Singles
    trusted: Singles
    distrusted: Flags
    state: Floats
    runs: Floats
    active: Flags
    streak: Ints
    off_delay: Ints
    cleared: Ints
    cases: list[Case]
    count: int


_OF_ENGINE = "tick", "last_slot", "last_row", "stamps", "course", "mode"
_OF_EVIDENCE = "distrusted", "state", "runs"
_OF_TRACKER = "active", "streak", "off_delay", "cleared", "cases", "count"


def take_snapshot(engine: Engine) -> Snapshot:
    evidence = engine.evidence
    owners = (engine, _OF_ENGINE), (evidence, _OF_EVIDENCE), (engine.tracker, _OF_TRACKER)
    parts = {name: deepcopy(getattr(owner, name)) for owner, names in owners for name in names}
    recent = slice(evidence.stop - evidence.depth, evidence.stop)
    return Snapshot(
        values=evidence.values[:, recent].copy(), trusted=evidence.trusted[:, recent].copy(), **parts
    )


def resume(engine: Engine, snapshot: Snapshot) -> None:
    """Put a new engine into the stored state. Raises ValueError if that does not fit its model."""
    profiles, tracker = engine.normal.profiles, engine.tracker
    require(0 <= snapshot.mode < len(profiles) and UNKNOWN <= snapshot.course.mode < len(profiles), "mode")
    require(snapshot.stamps.ndim == 1 and min(snapshot.tick, 1) <= len(snapshot.stamps), "stamps")
    engine.evidence = evidence = Evidence(profiles[snapshot.mode], engine.n_jobs)
    for case in snapshot.cases:
        require(case.incident is not None and bool(case.members) and case.onset <= snapshot.tick, "incidents")
        named = [*case.members, *case.culprits, *(case.incident.signals if case.incident else ())]
        require_indices(np.array(named), len(tracker.active), "incidents")
    owners = (engine, _OF_ENGINE), (evidence, (*_OF_EVIDENCE, "values", "trusted")), (tracker, _OF_TRACKER)
    for owner, names in owners:
        for name in names:
            if isinstance(fresh := getattr(owner, name), np.ndarray) and name != "stamps":
                require_shapes(snapshot, **{name: fresh.shape})
            setattr(owner, name, getattr(snapshot, name))
