"""A generated cooling-water station, with causes of trips and sensor faults planted in it."""

from datetime import datetime, timedelta
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from tagsift.arrays import Flags, Floats

_START, _STEP, _DAY = datetime(2025, 1, 6), timedelta(minutes=5), 288
_HISTORY, _RECENT, _WARNING = 60 * _DAY, 7 * _DAY, 12  # In rows.


class Sensor(NamedTuple):
    """It reads `level + swing × (driver, `lag` rows ago, plus noise)`."""

    component: str
    zone: str
    type: str
    unit: str
    level: float
    swing: float
    driver: str
    lag: int = 0
    noise: float = 0.08


class Cause(NamedTuple):
    """`signal` moves by `size` swings in the hour before `trips` trips."""

    signal: str
    size: float
    trips: int
    hours: float
    cost_an_hour: int


class Fault(NamedTuple):
    signal: str
    kind: str
    start: datetime
    end: datetime


class Plant(NamedTuple):
    history: pl.DataFrame
    recent: pl.DataFrame
    log: pl.DataFrame
    faults: list[Fault]


def _pump(name: str, driver: str) -> dict[str, Sensor]:
    component = f"Pump {name}"
    return {
        f"{name}.FLOW": Sensor(component, "Pump house", "flow", "m3/h", 420, 35, driver),
        f"{name}.PRESS": Sensor(component, "Pump house", "pressure", "bar", 6.2, -0.25, driver),
        f"{name}.AMPS": Sensor(component, "Pump house", "current", "A", 148, 9, driver),
        f"{name}.WINDING": Sensor(component, "Pump house", "temperature", "°C", 71, 3, driver, 4),
        f"{name}.VIB": Sensor(component, "Pump house", "vibration", "mm/s", 2.8, 0.2, driver, 0, 1.0),
    }


SENSORS = {
    **_pump("P101", "duty 1"),
    **_pump("P102", "duty 2"),
    "F201.DP": Sensor("Strainer F201", "Pump house", "pressure", "mbar", 180, 14, "debris", 0, 0.2),
    "E301.T_IN": Sensor("Exchanger E301", "Process hall", "temperature", "°C", 54, 2.5, "heat"),
    "E301.T_SHELL": Sensor("Exchanger E301", "Process hall", "temperature", "°C", 46, 2, "heat", 2),
    "E301.T_OUT": Sensor("Exchanger E301", "Process hall", "temperature", "°C", 38, 1.5, "heat", 5),
    "V302.POSITION": Sensor("Valve V302", "Process hall", "position", "%", 55, 8, "heat", 1),
    "K401.OIL_PRESS": Sensor("Chiller K401", "Process hall", "pressure", "bar", 3.4, 0.08, "oil", 0, 0.3),
    "K401.POWER": Sensor("Chiller K401", "Process hall", "power", "kW", 310, 28, "chill"),
    "K401.SPEED": Sensor("Chiller K401", "Process hall", "speed", "rpm", 2450, 110, "chill"),
    "K401.T_GAS": Sensor("Chiller K401", "Process hall", "temperature", "°C", 82, 3, "chill", 3),
    "T501.T_AIR": Sensor("Tower T501", "Roof", "temperature", "°C", 9, 4, "weather"),
    "T501.T_BASIN": Sensor("Tower T501", "Roof", "temperature", "°C", 21, 2, "weather", 8),
    "T501.FAN": Sensor("Tower T501", "Roof", "speed", "%", 60, 11, "weather", 2),
    "T501.LEVEL": Sensor("Tower T501", "Roof", "level", "%", 72, 3, "make-up"),
}
CAUSES = [Cause("P102.VIB", 6, 14, 2.5, 1800), Cause("K401.OIL_PRESS", -5, 10, 1, 2500)]
UNANNOUNCED_TRIPS = 6
_FAULTS = [("E301.T_OUT", "offset"), ("P101.PRESS", "frozen"), ("K401.T_GAS", "drift")]


def generate(seed: int) -> Plant:
    rng, rows = np.random.default_rng(seed), _HISTORY + _RECENT
    time = pl.datetime_range(_START, _START + (rows - 1) * _STEP, _STEP, eager=True).alias("Timestamp")

    def wander(memory: float) -> Floats:
        kicks = np.sqrt(1 - memory**2) * rng.normal(size=rows)
        return np.fromiter(accumulate(kicks.tolist(), lambda level, kick: memory * level + kick), float)

    day, demand = np.sin(np.arange(rows) * 2 * np.pi / _DAY), wander(0.98)
    drivers = {name: 0.5 * demand + 0.85 * wander(0.96) for name in ("duty 1", "duty 2", "heat", "chill")}
    drivers |= {name: wander(0.95) for name in ("debris", "oil", "make-up")} | {
        "weather": 0.8 * day + 0.7 * wander(0.98)
    }
    swings = {
        name: np.roll(drivers[each.driver], each.lag) + each.noise * rng.normal(size=rows)
        for name, each in SENSORS.items()
    }
    log, down = _plant_trips(swings, time, rng)
    faults = _plant_faults(swings, time, rng)
    readings = {name: each.level + each.swing * swings[name] for name, each in SENSORS.items()}
    for name, each in SENSORS.items():
        if each.type not in ("temperature", "level"):
            readings[name][down] = 0
    readings["ENERGY_TOTAL"] = 1.2e6 + np.cumsum(readings["K401.POWER"]) / 12
    frame = pl.DataFrame({time.name: time, **readings})
    return Plant(frame[:_HISTORY], frame[_HISTORY:], log, faults)


def _plant_trips(
    swings: dict[str, Floats], time: pl.Series, rng: np.random.Generator
) -> tuple[pl.DataFrame, Flags]:
    trips = [cause for cause in CAUSES for _ in range(cause.trips)]
    trips += [Cause(CAUSES[0].signal, 0, 1, 0.7, 2000)] * UNANNOUNCED_TRIPS
    starts = rng.choice(np.arange(200, _HISTORY - 300, 200), len(trips), replace=False) + rng.integers(
        0, 90, len(trips)
    )
    down, entries = np.zeros(len(time), bool), list[tuple[datetime, datetime, str, int | None]]()
    for cause, start in zip(trips, starts.tolist(), strict=True):
        length = round(12 * cause.hours * rng.uniform(0.6, 1.4))
        swings[cause.signal][start - _WARNING : start] += np.linspace(0, cause.size, _WARNING)
        down[start : start + length] = True
        entries.append((time[start], time[start + length], "Trip", round(cause.cost_an_hour * length / 12)))
        if rng.random() < 0.3:  # The operator logs the same stop again.
            entries.append((time[start + 1], time[start + length], "Trip", None))
    return pl.DataFrame(entries, schema=["start", "end", "category", "cost"], orient="row").sort(
        "start"
    ), down


def _plant_faults(swings: dict[str, Floats], time: pl.Series, rng: np.random.Generator) -> list[Fault]:
    faults, length = [], 2 * _DAY // 3
    for number, (signal, kind) in enumerate(_FAULTS):
        start = _HISTORY + (2 * number + 1) * _DAY + int(rng.integers(0, 100))
        part = swings[signal][start : start + length]
        part[:] = {"offset": part + 1, "frozen": part[0], "drift": part + np.linspace(0, 2, length)}[kind]
        faults.append(Fault(signal, kind, time[start], time[start + length]))
    return faults
