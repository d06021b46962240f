"""One engine: the same outcome however rows arrive, and none that depends on a later row."""

from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from monitoring import plants
from monitoring.plants import broken, frame, signals, stopped
from polars.testing import assert_frame_equal

import tagsift
from tagsift.analysis.critical.peers import with_departures
from tagsift.analysis.incidents import Clock
from tagsift.analysis.readings import blocks
from tagsift.criticality.candidates import Candidates
from tagsift.plant.tally import Tally
from tagsift.readers.table import read_table


def departures(table, model):
    found = with_departures(Candidates(table, table.names, {}), model, Tally()).departures
    return found.frame(found.names)


def second_mode(columns, start, stop):
    rows = np.arange(len(columns["air"]))
    return {
        name: x + 30 * (-1) ** i * ((rows >= start) & (rows < stop))
        for i, (name, x) in enumerate(columns.items())
    }


@cache
def eventful():
    """A model with two modes and a stop; a run with those, faults, an upset, lost cells and gaps."""
    rng, model = (
        np.random.default_rng(0),
        tagsift.learn(frame(stopped(second_mode(signals(4000, 0), 500, 1800), 3000, 3200, 10))),
    )
    columns = stopped(second_mode(signals(1500, 1), 1150, 1400), 700, 800, 10)
    for name, kind, start, stop in [
        ("fan1", "drift", 50, 400),
        ("fan2", "offset", 200, 300),
        ("air", "missing", 330, 420),
        ("oven0", "frozen", 950, 1300),
    ]:
        columns = broken(columns, name, kind, start, stop)
    for name in ("pump0", "pump1", "pump3", "tank", "twin0"):
        columns[name][600:700] += 9
    columns["twin1"][900] = 1e12
    table = frame({name: np.where(rng.random(1500) < 0.01, np.nan, x) for name, x in columns.items()})
    table = table.filter(~pl.int_range(1500).is_between(250, 252), ~pl.int_range(1500).is_between(450, 520))
    return model, table, tagsift.scan(table, model, select=3)


def latest(events):
    return tuple({event.incident.id: event.incident for event in events}.values())


def test_rows_one_at_a_time_with_saves_and_resumes_give_the_scan(tmp_path):
    model, table, replay = eventful()
    monitor, events, scores = tagsift.Monitor(model), [], []
    for number, row in enumerate(table.iter_rows(named=True)):
        events += monitor.update(row.pop("time"), row)
        scores.append(monitor.score)
        if number % 97 == 11:
            monitor.save(tmp_path / "state")
            before, monitor = monitor.incidents, tagsift.Monitor.resume(model, tmp_path / "state")
            assert monitor.incidents == before
    assert len(replay.incidents) == 5
    assert latest(events) == replay.incidents
    assert scores == replay.scores["score"].to_list()
    for incident in replay.incidents:
        story = [event.event for event in events if event.incident.id == incident.id]
        assert (story[0], set(story[1:-1]) <= {"update"}, story[-1]) == ("open", True, "close")


@pytest.mark.parametrize("size", [7, 333])
def test_blocks_give_the_scan(size):
    model, table, replay = eventful()
    monitor, stamps = tagsift.Monitor(model), table["time"].dt.epoch("us").to_numpy()
    readings = np.hstack([block for _, block in blocks(read_table(table), model, "")])
    steps = [
        monitor.advance(Clock(timed=True), stamps[first : first + size], readings[:, first : first + size])
        for first in range(0, len(table), size)
    ]
    assert latest(event for _, events in steps for event in events) == replay.incidents
    contributions = np.hstack([outcome.contributions for outcome, _ in steps])
    np.testing.assert_array_equal(contributions.T, replay.contributions[:, 1:].to_numpy())


@pytest.mark.parametrize("rows", [90, 206, 560, 1001])
def test_nothing_depends_on_a_later_row(rows):
    model, table, replay = eventful()
    early = tagsift.scan(table[:rows], model, select=3)
    for part in ("scores", "contributions", "selection"):
        assert_frame_equal(getattr(early, part), getattr(replay, part)[:rows], check_exact=True)
    assert [found.alarm for found in early.incidents] == [
        found.alarm for found in replay.incidents if found.alarm <= table["time"][rows - 1]
    ]
    assert_frame_equal(
        departures(read_table(table[:rows]), model),
        departures(read_table(table), model)[:rows],
        check_exact=True,
    )


def test_departures_show_a_broken_relation_in_normal_deviations():
    columns = broken(broken(signals(1200, 4), "pump3", "offset"), "fan2", "missing")
    found = departures(read_table(frame(columns).drop("twin0")), plants.model())
    assert set(found.columns) == set(columns) - {*plants.ALONE, "twin0"}
    assert (found["pump3"][500:] ** 2).mean() ** 0.5 == pytest.approx(1, abs=0.15)
    assert found["pump3"][300:450].min() > 10
    assert found["fan2"][310:450].is_null().all()
    assert found["twin1"].is_null().all()


def test_repeated_and_late_rows_are_skipped_and_bad_cells_are_missing():
    monitor, row = tagsift.Monitor(plants.model()), {name: x[0] for name, x in signals(1, 0).items()}
    junk = row | {"air": "Bad", "tank": None, "noise": float("inf"), "fan0": [1], "unknown": 1}
    given = dict(junk)
    for time in (plants.at(5), plants.at(5).isoformat(), plants.at(2), np.datetime64(plants.at(6))):
        assert monitor.update(time, given) == []
    assert (monitor.skipped, monitor.last_time, given) == (2, plants.at(6), junk)
    assert monitor.score < 5


@pytest.mark.parametrize("time", ["noon", 1.5, None, 7, datetime(2024, 1, 2, tzinfo=UTC)])
def test_a_time_that_is_not_understood_or_changes_kind_is_refused(time):
    monitor = tagsift.Monitor(plants.model())
    monitor.update(plants.START, {})
    with pytest.raises(tagsift.InputError, match="The time"):
        monitor.update(time, {})


def test_incidents_keep_the_zone_of_the_data_and_use_row_numbers_without_times():
    table = frame(broken(signals(800, 3), "fan1", "offset"))
    zoned = table.with_columns(pl.col("time").dt.replace_time_zone("Asia/Kolkata"))
    (incident,) = tagsift.scan(zoned, plants.model()).to_dict()["incidents"]
    assert (
        incident["start"]
        == (plants.START + timedelta(hours=5)).replace(tzinfo=ZoneInfo("Asia/Kolkata")).isoformat()
    )
    replay = tagsift.scan(table.drop("time"), tagsift.learn(pl.DataFrame(signals(2000, 0))))
    assert (replay.incidents[0].start, replay.incidents[0].alarm, replay.scores["time"][0]) == (300, 303, 0)
