"""Small samples of each critical signal at failures and in normal running, for the report to draw."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tagsift.arrays import Flags, Floats
from tagsift.criticality.candidates import Candidates
from tagsift.criticality.cases import Cases, Feature, thinned
from tagsift.criticality.study import Study, make_series
from tagsift.criticality.suspects import Suspect

if TYPE_CHECKING:
    from tagsift.analysis.critical.result import Component


MOST_PORTRAITS = 24
_SIGNALS_A_COMPONENT, _TRACES, _NORMAL_TRACES, _POINTS = 2, 25, 300, 120


class Spread(NamedTuple):
    """Values in failed and in normal cases: one row each, or two with the signal that it is `against`."""

    component: str
    feature: Feature
    failed: Floats
    normal: Floats
    against: str | None = None

    @classmethod
    def of(
        cls,
        component: str,
        feature: Feature,
        values: Floats,
        failed: Flags,
        normal: Flags,
        against: str | None = None,
    ) -> "Spread":
        values = np.atleast_2d(values)
        known = ~np.isnan(values).any(axis=0)
        samples = (values[:, thinned(np.flatnonzero(kind & known), 1500)] for kind in (failed, normal))
        return cls(component, feature, next(samples), next(samples), against)


class Course(NamedTuple):
    """Traces that lead up to failures and to undisturbed moments, at `offsets` from them.

    Offsets are in microseconds if `in_time`, else rows. For a change, traces start from 0.
    """

    component: str
    feature: Feature
    offsets: Floats
    in_time: bool
    failed: Floats
    normal: Floats


def portray(
    candidates: Candidates,
    study: Study,
    cases: Cases,
    components: "Sequence[Component]",
    suspects: Sequence[Suspect],
) -> Iterator[Course | Spread]:
    events, drawn = {suspect.name: suspect.events for suspect in suspects}, set[frozenset[str]]()
    places = {feature: place for place, feature in enumerate(cases.features)}
    for component in components:
        own = np.isin(cases.event, events[component.name]) if len(events[component.name]) else cases.failed
        for signal in component.signals[:_SIGNALS_A_COMPONENT]:
            each = next(each for each in component.behaviour if each.signal == signal)
            feature, against = each.feature, each.against[0] if each.direction == "mismatch" else None
            if (subject := frozenset({signal, against or signal})) in drawn or len(drawn) == MOST_PORTRAITS:
                continue
            drawn.add(subject)
            if cases.holes is None or against:
                rows = [places[feature._replace(signal=name)] for name in filter(None, (signal, against))]
                yield Spread.of(component.name, feature, cases.values[rows], own, ~cases.failed, against)
            else:
                yield _course(candidates, study, cases, component.name, feature, own)


def _course(
    candidates: Candidates, study: Study, cases: Cases, component: str, feature: Feature, own: Flags
) -> Course:
    assert study.horizon is not None
    series = make_series(candidates, study.in_time)
    readings = candidates.read(feature)
    offsets = -thinned(np.arange(max(2 * study.horizon // series.step, 4)), _POINTS)[::-1] * series.step

    def traces(kind: Flags, most: int) -> Floats:
        times = cases.when[thinned(np.flatnonzero(kind), most), None] + offsets
        rows = np.maximum(np.searchsorted(series.clock, times, "right") - 1, 0)
        found = np.where(abs(times - series.clock[rows]) < 2 * series.step, readings[rows], np.nan)
        if feature.aspect in ("change", "variability"):
            found -= (
                np.ma.masked_invalid(found[:, : len(offsets) // 2]).mean(axis=1, keepdims=True).filled(np.nan)
            )
        return found

    before = study.phases.get("before") is cases
    shown = (offsets - series.step * before).astype(float)
    return Course(
        component, feature, shown, study.in_time, traces(own, _TRACES), traces(~cases.failed, _NORMAL_TRACES)
    )
