"""`method="robust"`."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
import polars as pl

from tagsift.analysis.critical.portraits import portray
from tagsift.analysis.critical.question import Question
from tagsift.analysis.critical.result import Component, Criticality
from tagsift.criticality.metrics import by_guessing
from tagsift.criticality.proposals import NORMAL_ANCHORS
from tagsift.criticality.robust import Finding, Inquiry
from tagsift.criticality.study import Rows, Study, Timing, from_label, from_log
from tagsift.errors import counted
from tagsift.plant.durations import MICROSECOND
from tagsift.plant.failures import Stops


def against_chance(question: Question, alpha: float, rows: Rows) -> Criticality:
    """Warning signs before failures come first. What moves with failures is the answer only without them."""
    outcome, tally, margins = question.outcome, question.tally, (question.horizon, question.restart)
    if isinstance(outcome, Stops):
        study = from_log(question.candidates, outcome, question.other_stops, *margins, tally)
    else:
        study = from_label(question.candidates, outcome, rows, *margins, tally)
    inquiries = {
        timing: Inquiry.open(
            cases, question.components.owners, alpha / len(study.phases), question.seed, question.n_jobs
        )
        for timing, cases in study.phases.items()
    }
    findings: dict[Timing, Finding] = {}
    for timing, inquiry in inquiries.items():
        finding = findings[timing] = inquiry.conclude(question.eta, question.n_jobs)
        if finding.suspects:
            break
    cases, accompanying = inquiry.cases, []
    if timing == "before" and "with" in inquiries:
        earlier = {
            *inquiry.moving_signals(),
            *(each.signal for one in finding.suspects for each in one.behaviour),
        }
        accompanying = [signal for signal in inquiries["with"].moving_signals() if signal not in earlier]
    if cases.order == "lasting":
        tally.notes.append(
            "With so few failures, the score is for later parts of the same ones, not for new ones."
        )
    if (normal := int((~cases.failed).sum())) > NORMAL_ANCHORS:
        tally.notes.append(
            f"The Relief ranking is anchored on all {cases.failed.sum():,} failed cases and on a sample of "
            f"{NORMAL_ANCHORS:,} of the {normal:,} normal ones."
        )
    failures = len(np.unique(cases.event[cases.failed]))
    components = sorted(_components(question, study, timing, finding), key=_importance, reverse=True)
    return Criticality(
        method="robust",
        components=tuple(components),
        weights=finding.weights,
        performance=finding.estimate.performance,
        failures=failures,
        component_map=question.components,
        p_value=min(1.0, len(study.phases) * min(each.p_value for each in findings.values())),
        timing=timing,
        horizon=study.horizon * MICROSECOND if study.horizon and study.in_time else study.horizon,
        interval=finding.estimate.interval,
        chance=finding.estimate.chance,
        curve=finding.estimate.curve,
        guessing=by_guessing(
            cases.weight[cases.failed].sum(), cases.weight[~cases.failed].sum(), question.eta
        ),
        portraits=tuple(portray(question.candidates, study, cases, components, finding.suspects)),
        unstable=tuple(finding.unstable),
        bystanders=tuple(finding.bystanders),
        accompanying=tuple(accompanying),
        advice=() if finding.suspects else tuple(_advice(question, study, inquiry, failures)),
    )


def _components(question: Question, study: Study, timing: Timing, finding: Finding) -> Iterator[Component]:
    stops = question.outcome if isinstance(question.outcome, Stops) else None
    starts, event = _moments(question, study), study.event.get(timing, np.arange(len(study.start)))
    for suspect in finding.suspects:
        own = np.isin(event, suspect.events)
        yield Component(
            name=suspect.name,
            signals=tuple(dict.fromkeys(each.signal for each in suspect.behaviour)),
            behaviour=suspect.behaviour,
            stability=finding.stability[suspect.name],
            twins=suspect.twins,
            failures=tuple(starts[number] for number in suspect.events),
            downtime=int((stops.end - stops.start)[own].sum()) * MICROSECOND
            if stops and stops.has_ends
            else None,
            cost=float(np.nansum(stops.cost[own])) if stops and not np.isnan(stops.cost).all() else None,
        )


def _moments(question: Question, study: Study) -> list[datetime | int]:
    time = question.candidates.table.time
    if time is None:
        return list(study.start.tolist())
    return (pl.Series(study.start).cast(time.dtype) if study.in_time else time.gather(study.start)).to_list()


def _importance(component: Component) -> tuple[float, float, int, float]:
    downtime = component.downtime.total_seconds() if component.downtime else 0.0
    return component.cost or 0.0, downtime, len(component.failures or ()), component.stability or 0.0


def _advice(question: Question, study: Study, inquiry: Inquiry, failures: int) -> Iterator[str]:
    if inquiry.cases.order == "lasting":
        yield "A few long failures cannot be told from other changes in the plant. Add history with more."
    else:
        # The largest of so many normal deviates by chance, and the margin for four chances in five.
        shift = (np.sqrt(2 * np.log(len(inquiry.views.about) / inquiry.level)) + 0.4) / np.sqrt(failures)
        yield (
            f"With {counted(failures, 'failure')}, a signal must shift by about {shift:.1f} standard "
            "deviations to show. Four times as many failures would halve that, so add history if there is "
            "more."
        )
    if study.in_time:
        yield "If warning signs build up over a much longer or shorter time, give that as --horizon."
    if isinstance(question.outcome, Stops):
        yield "If the log mixes kinds of failure, study one at a time with --category."
    yield "The cause may lie in something that is not measured here."
