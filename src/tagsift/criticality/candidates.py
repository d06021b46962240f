"""Which signals may be named at all, and whether the order of the rows matters."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagsift.criticality.cases import Feature, thinned
from tagsift.criticality.views import ranked
from tagsift.errors import InputError, unknown_column
from tagsift.plant import traits
from tagsift.plant.names import match_names
from tagsift.plant.table import Table
from tagsift.plant.tally import Tally
from tagsift.workers.threads import map_threads

Floats = NDArray[np.float64]

_MOST_STATES = 16


@dataclass(frozen=True)
class Candidates:
    """Signals of a table, read a column at a time.

    Attributes:
        states: For each categorical signal its values, commonest first, and their numbers in the table.
        departures: Signals' departures from their peers, row for row.
    """

    table: Table
    names: list[str]
    states: Mapping[str, Mapping[str, float]]
    departures: pl.DataFrame = field(default_factory=pl.DataFrame)

    @property
    def features(self) -> list[Feature]:
        found = []
        for name in self.names:
            states: list[str | None] = list(self.states.get(name, [None]))
            # One of two states tells all.
            found += [Feature(name, state=state) for state in states[len(states) == 2 : _MOST_STATES]]
        return found + [Feature(name, "departure") for name in self.names if name in self.departures.columns]

    def read(self, feature: Feature) -> Floats:
        if feature.aspect == "departure":
            return abs(_floats(self.departures[feature.signal]))
        values = _floats(self.table.signals[feature.signal])
        if feature.state is None:
            return values
        return np.where(np.isnan(values), np.nan, values == self.states[feature.signal][feature.state])


def _floats(column: pl.Series) -> Floats:
    return np.require(column.to_numpy(), np.float64, ["C", "W"])


def usable(table: Table, categorical: Collection[str], ignore: Collection[str], tally: Tally) -> Candidates:
    """The signals that vary and that the user has not ruled out."""
    meant = match_names([*categorical, *ignore], table.names)
    if unknown := [name for name in (*categorical, *ignore) if name not in meant]:
        raise unknown_column(unknown[0], table.names, table.source)
    categorical, ignore = [meant[name] for name in categorical], [meant[name] for name in ignore]
    tally.drop("signals_ignored", list(ignore), "signal", "ignored as asked")
    varies = table.signals.select(pl.all().max() > pl.all().min()).row(0, named=True) if table.names else {}
    wanted = [name for name in table.names if name not in ignore]
    tally.drop(
        "signals_constant", [name for name in wanted if not varies[name]], "signal", "constant or empty"
    )
    names, states = [name for name in wanted if varies[name]], {}
    for name in names:
        if name in table.states or name in categorical:
            counts = table.signals[name].drop_nulls().alias("code").value_counts()
            codes, words = (
                counts.sort("count", "code", descending=[True, False])["code"],
                table.states.get(name),
            )
            states[name] = {words[int(code)] if words else f"{code:.15g}": code for code in codes}
    return _some(Candidates(table, names, states))


def counters(candidates: Candidates) -> list[str]:
    """Meters, run hours and clocks. They tell when a failure was, not why."""
    numbers = [name for name in candidates.names if name not in candidates.states]
    threads = None if len(candidates.table) > 50_000 else 1
    verdicts = map_threads(lambda name: traits.is_counter(candidates.read(Feature(name))), numbers, threads)
    return [name for name, counts in zip(numbers, verdicts, strict=True) if counts]


def steps_evenly(candidates: Candidates, name: str) -> bool:
    """A row number does; a measurement by which the table was sorted does not."""
    steps = np.diff(candidates.read(Feature(name)))
    return bool(np.mean(np.isclose(steps, np.nanmedian(steps))) > 0.5 and np.nanmedian(steps) > 0)


def without(candidates: Candidates, names: Sequence[str], tally: Tally) -> Candidates:
    tally.drop("signals_counting", names, "signal", "counting up like a meter or a clock: left out")
    kept = [name for name in candidates.names if name not in names]
    return _some(Candidates(candidates.table, kept, candidates.states, candidates.departures))


def persistence(candidates: Candidates, skipped: Collection[str], rows: NDArray[np.int64]) -> Floats:
    """For a sample of the signals, the rank correlation of each of `rows` with the next."""
    names = [name for name in candidates.names if name not in skipped]
    found = []
    for place in thinned(np.arange(len(names)), 100):
        scores = ranked(candidates.read(Feature(names[place]))[rows[:5000]])
        found.append(float(scores[1:] @ scores[:-1]) / max(float(scores @ scores), 1e-9))
    return np.array(found or [0.0])


def _some(candidates: Candidates) -> Candidates:
    if not candidates.names:
        raise InputError(
            f"{candidates.table.source} has no usable signal: each is constant, empty, a counter or free "
            "text. `tagsift inspect` shows how the file is read."
        )
    return candidates
