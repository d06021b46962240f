"""Which signals may be named at all, and whether the order of the rows matters."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import TypeVar

import numpy as np
import polars as pl

from tagsift.arrays import Floats, Ints
from tagsift.criticality.cases import Feature, thinned
from tagsift.criticality.views import ranked
from tagsift.errors import InputError, unknown_column
from tagsift.plant import traits
from tagsift.plant.names import match_names
from tagsift.plant.signals import ALL, InMemory, Signals
from tagsift.plant.table import Table
from tagsift.plant.tally import Tally
from tagsift.workers.tasks import map_tasks
from tagsift.workers.threads import map_threads

States = Mapping[str, Mapping[str, float]]
Result = TypeVar("Result")

_MOST_STATES = 16


@dataclass(frozen=True)
class Candidates:
    """Signals of a table, read a share at a time.

    Attributes:
        states: For each categorical signal its values, commonest first, and their numbers in the table.
        departures: Signals' departures from their peers, row for row.
    """

    table: Table
    names: list[str]
    states: States
    n_jobs: int | None = None
    departures: Signals = field(default_factory=lambda: InMemory(pl.DataFrame()))

    @property
    def features(self) -> list[Feature]:
        found, compared = [], set(self.departures.names)
        for name in self.names:
            states: list[str | None] = list(self.states.get(name, [None]))
            # One of two states tells all.
            found += [Feature(name, state=state) for state in states[len(states) == 2 : _MOST_STATES]]
        return found + [Feature(name, "departure") for name in self.names if name in compared]

    def each(
        self,
        function: Callable[[Feature, Floats], Result],
        features: Sequence[Feature],
        stage: str = "",
        rows: slice = ALL,
    ) -> list[Result]:
        """`function` of each feature and its readings in `rows`. Shares of a file may go to a cluster."""
        found: dict[Feature, Result] = {}
        for store, departed in (self.table.store, False), (self.departures, True):
            wanted: dict[str, list[Feature]] = {}
            for feature in features:
                if (feature.aspect == "departure") == departed:
                    wanted.setdefault(feature.signal, []).append(feature)
            run = map_threads if store.in_memory else map_tasks
            work, shares = partial(_on_share, function, wanted, self.states), store.shares(list(wanted), rows)
            for part in run(work, shares, self.n_jobs, stage if shares else ""):
                found |= part
        return [found[feature] for feature in features]

    def sample(self, features: Sequence[Feature], rows: Ints) -> Floats:
        """Features × rows."""
        return np.array(self.each(partial(_at_rows, rows), features, "Sampling rows"))

    def read(self, feature: Feature) -> Floats:
        store = self.departures if feature.aspect == "departure" else self.table.store
        return _readings(store.frame([feature.signal]), feature, self.states)


def _on_share(
    function: Callable[[Feature, Floats], Result],
    wanted: Mapping[str, list[Feature]],
    states: States,
    share: Signals,
) -> dict[Feature, Result]:
    frame, features = share.frame(share.names), (feature for name in share.names for feature in wanted[name])
    return {feature: function(feature, _readings(frame, feature, states)) for feature in features}


def _readings(frame: pl.DataFrame, feature: Feature, states: States) -> Floats:
    values = np.require(frame[feature.signal].to_numpy(), np.float64, ["C", "W"])
    if feature.state is not None:
        return np.where(np.isnan(values), np.nan, values == states[feature.signal][feature.state])
    return values


def _at_rows(rows: Ints, _: Feature, values: Floats) -> Floats:
    return values[rows]


def usable(
    table: Table,
    categorical: Collection[str],
    ignore: Collection[str],
    tally: Tally,
    n_jobs: int | None = None,
) -> Candidates:
    """The signals that vary and that the user has not ruled out."""
    meant = match_names([*categorical, *ignore], table.names)
    if unknown := [name for name in (*categorical, *ignore) if name not in meant]:
        raise unknown_column(unknown[0], table.names, table.source)
    categorical, ignore = [meant[name] for name in categorical], [meant[name] for name in ignore]
    tally.drop("signals_ignored", list(ignore), "signal", "ignored as asked")
    varies = {name: extent.low != extent.high for name, extent in table.store.extents.items()}
    wanted = [name for name in table.names if name not in ignore]
    tally.drop(
        "signals_constant", [name for name in wanted if not varies[name]], "signal", "constant or empty"
    )
    names, states = [name for name in wanted if varies[name]], {}
    for name in names:
        if name in table.states or name in categorical:
            counts = table.store.frame([name])[name].drop_nulls().alias("code").value_counts()
            codes, words = (
                counts.sort("count", "code", descending=[True, False])["code"],
                table.states.get(name),
            )
            states[name] = {words[int(code)] if words else f"{code:.15g}": code for code in codes}
    return _some(Candidates(table, names, states, n_jobs))


def counters(candidates: Candidates) -> list[str]:
    """Meters, run hours and clocks. They tell when a failure was, not why."""
    numbers = [Feature(name) for name in candidates.names if name not in candidates.states]
    cleared = candidates.each(_opens_unlike_one, numbers, rows=slice(0, traits.OPENING_ROWS))
    numbers = [feature for feature, clear in zip(numbers, cleared, strict=True) if not clear]
    verdicts = candidates.each(_counts, numbers, "Looking for counters")
    return [feature.signal for feature in compress(numbers, verdicts)]


def _opens_unlike_one(_: Feature, values: Floats) -> bool:
    return traits.opens_unlike_a_counter(values)


def _counts(_: Feature, values: Floats) -> bool:
    return traits.is_counter(values)


def steps_evenly(candidates: Candidates, name: str) -> bool:
    """A row number does; a measurement by which the table was sorted does not."""
    steps = np.diff(candidates.read(Feature(name)))
    return bool(np.mean(np.isclose(steps, np.nanmedian(steps))) > 0.5 and np.nanmedian(steps) > 0)


def without(candidates: Candidates, names: Sequence[str], tally: Tally) -> Candidates:
    tally.drop("signals_counting", names, "signal", "counting up like a meter or a clock: left out")
    kept = [name for name in candidates.names if name not in names]
    return _some(replace(candidates, names=kept))


def persistence(candidates: Candidates, skipped: Collection[str], rows: Ints) -> Floats:
    """For a sample of the signals, the rank correlation of each of `rows` with the next."""
    names = [name for name in candidates.names if name not in skipped]
    features = [Feature(names[place]) for place in thinned(np.arange(len(names)), 100)]
    found = []
    for scores in map(ranked, candidates.sample(features, rows[:5000])):
        found.append(float(scores[1:] @ scores[:-1]) / max(float(scores @ scores), 1e-9))
    return np.array(found or [0.0])


def _some(candidates: Candidates) -> Candidates:
    if not candidates.names:
        raise InputError(
            f"{candidates.table.source} has no usable signal: each is constant, empty, a counter or free "
            "text. `tagsift inspect` shows how the file is read."
        )
    return candidates
