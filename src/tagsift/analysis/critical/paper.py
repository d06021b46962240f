"""`method="paper"`."""

import numpy as np

from tagsift.analysis.critical.portraits import MOST_PORTRAITS, Spread
from tagsift.analysis.critical.question import Question
from tagsift.analysis.critical.result import Component, Criticality
from tagsift.arrays import Flags, Ints
from tagsift.criticality import study
from tagsift.criticality.anchors import rare_classes
from tagsift.criticality.cases import FEWEST_FAILURES, FEWEST_NORMAL, Feature, thinned
from tagsift.criticality.prefixes import Rule, order_by
from tagsift.criticality.published import MOST_OF_A_CLASS, run_published
from tagsift.errors import InputError
from tagsift.plant.durations import MICROSECOND
from tagsift.plant.failures import Stops

_MOST_CELLS = 2**26  # Of the classes that are not rare. Ranking needs about 20 bytes for each.


def as_published(question: Question, rule: Rule) -> Criticality:
    candidates, outcome, horizon = question.candidates, question.outcome, None
    if isinstance(outcome, Stops):
        failed, normal, look = _label_horizons(question, outcome)
        failures, horizon = len(outcome.start), look * MICROSECOND
    else:
        failed, normal, failures = outcome.failed, outcome.normal, int(outcome.failed.sum())
    names = candidates.names
    rows = _rows_that_fit(failed, normal, len(names))
    unused = int((failed | normal).sum()) - len(rows)
    question.tally.drop("rows_not_sampled", unused, "row", "beyond an even sample: not used")

    values = candidates.sample([Feature(name) for name in names], rows).T
    categorical = np.array([name in candidates.states for name in names])
    for place in np.flatnonzero(categorical):
        known = ~np.isnan(values[:, place])
        values[known, place] = np.unique(values[known, place], return_inverse=True)[1]
    found = run_published(
        values, failed[rows], categorical, rule, question.eta, question.seed, question.n_jobs
    )
    question.tally.notes.extend(found.notes)
    signals: dict[str, list[str]] = {}
    for place in order_by(found.weights)[: found.size]:
        signals.setdefault(question.components.owners[names[place]], []).append(names[place])
    return Criticality(
        method="paper",
        components=tuple(Component(name, tuple(own)) for name, own in signals.items()),
        weights=dict(zip(names, found.weights.tolist(), strict=True)),
        performance=found.curve[found.size],
        failures=failures,
        component_map=question.components,
        horizon=horizon,
        curve=found.curve,
        guessing=found.guessing,
        portraits=tuple(
            Spread.of(
                question.components.owners[names[place]],
                Feature(names[place]),
                values[:, place],
                failed[rows],
                normal[rows],
            )
            for place in order_by(found.weights)[: min(found.size, MOST_PORTRAITS)]
        ),
    )


def _rows_that_fit(failed: Flags, normal: Flags, signals: int) -> Ints:
    """Every row of a rare class, and of the others as many as memory allows."""
    classes = [np.flatnonzero(kind) for kind in (failed, normal)]
    rare = rare_classes(np.array([len(rows) for rows in classes]))
    most = max(MOST_OF_A_CLASS, _MOST_CELLS // signals // int((~rare).sum()))
    kept = [rows if whole else thinned(rows, most) for rows, whole in zip(classes, rare, strict=True)]
    return np.sort(np.concatenate(kept))


def _label_horizons(question: Question, stops: Stops) -> tuple[Flags, Flags, int]:
    """The paper has no log. Each row in the horizon before a stop counts as failed."""
    series = study.make_series(question.candidates, in_time=True)
    horizon, restart = study.choose_margins(
        series, stops, question.horizon, question.restart, True, question.tally
    )
    down, near = stops.covers(series.clock, series.step - 1, restart), stops.covers(series.clock, horizon)
    question.tally.drop("rows_in_downtime", int(down.sum()), "row", "in downtime or restart: left out")
    failed, normal = near & ~down, ~near & ~down
    if failed.sum() < FEWEST_FAILURES or normal.sum() < FEWEST_NORMAL:
        raise InputError(
            f"{question.candidates.table.source} has {failed.sum()} rows before stops and {normal.sum()} "
            f"normal ones, but {FEWEST_FAILURES} and {FEWEST_NORMAL} are needed. Try another --horizon or "
            "--restart."
        )
    return failed, normal, horizon
