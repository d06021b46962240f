"""Readings reach the grid as they do in a file, in whatever order they come."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from live import plant
from monitoring import plants

import tagsift
from tagsift.live.batch import BREAK, STANDING, Batch
from tagsift.live.health import FUTURE, LATE, REPEATED, Health
from tagsift.live.rows.assembler import Assembler
from tagsift.live.rows.holds import FOREVER
from tagsift.live.rows.rules import Rules
from tagsift.plant.grid import SECOND, Grid

NOW = 900 * SECOND


def batch(*readings, kind=0):
    """Of (seconds, signal, value)."""
    times, signals, values = np.array(readings, float).reshape(-1, 3).T
    return Batch(np.round(times * SECOND).astype(np.int64), signals.astype(np.int32), values, kind)


class Rows:
    """An assembler on a grid of one second, and the rows that it has finished, by second."""

    def __init__(self, signals=2, wait=2, **rules):
        self.health, self.found = Health(), {}
        self.assembler = Assembler(signals, Rules(SECOND, wait * SECOND, phase=0, **rules), self.health)

    def keep(self, blocks):
        for stamps, values in blocks:
            self.health.rows += len(stamps)
            for stamp, row in zip(stamps.tolist(), values.T.tolist(), strict=True):
                assert stamp // SECOND > max(self.found, default=-1)
                self.found[stamp // SECOND] = [None if np.isnan(value) else value for value in row]

    def take(self, *readings, kind=0, silence=0):
        self.keep(self.assembler.take(batch(*readings, kind=kind), NOW))
        self.keep(self.assembler.finished(NOW, silence * SECOND))

    def run(self, seconds):
        for second in seconds:
            self.take((second, 0, second), (second, 1, -second))


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 900), st.integers(0, 2)), min_size=1, max_size=120),
    st.sampled_from([0, 3 * SECOND, FOREVER]),
    st.integers(1, 30),
)
def test_rows_follow_the_rule_of_the_grid(steps, hold, size):
    times = np.cumsum([step for step, _ in steps]) * 3000 + 5 * SECOND
    readings = [
        (time / SECOND, signal, place)
        for place, (time, (_, signal)) in enumerate(zip(times, steps, strict=True))
    ]
    rows, grid, expected = Rows(3, hold=hold), Grid(SECOND), {}
    for start in range(0, len(readings), size):
        rows.take(*readings[start : start + size])
    rows.keep(rows.assembler.flush(NOW, for_good=True))
    for signal in range(3):
        own = np.flatnonzero([signal == step[1] for step in steps])
        slots, used = grid.place(times[own], hold, grid.slot(int(times[-1]), hold)) if len(own) else ([], [])
        for slot, place in zip(slots, used, strict=True):
            expected.setdefault(slot, [None] * 3)[signal] = own[place]
    assert rows.found == expected


def test_a_complete_row_does_not_wait():
    rows = Rows()
    rows.run(range(10))
    assert max(rows.found) == 9


def test_an_incomplete_row_waits_but_not_for_ever():
    rows = Rows()
    rows.run(range(10))
    rows.take((10, 0, 1), (11, 0, 2), (11, 1, 2))
    assert max(rows.found) == 9
    rows.take((10, 1, 7), (12, 0, 3))
    assert (rows.found[10], max(rows.found)) == ([1, 7], 11)
    rows.run(range(13, 16))
    assert rows.found[12] == [3, None]
    rows.take((12, 1, 5), (13, 1, -13))
    assert rows.health.skipped == {LATE: 1, REPEATED: 1}


def test_silence_finishes_the_last_row_and_invents_none():
    rows = Rows()
    rows.run(range(10))
    rows.take((10, 0, 1))
    rows.take(silence=1000)
    assert (rows.found[10], max(rows.found)) == ([1, None], 10)


@pytest.mark.parametrize("ahead", [5, 1000, 10**9])
@pytest.mark.parametrize("at", [0, 10])
def test_a_stamp_in_the_future_costs_no_row(at, ahead):
    rows = Rows()
    rows.run(range(at))
    rows.take((at + ahead, 0, 0.5))
    rows.run(range(at, 30))
    assert rows.found == {second: [second, -second] for second in range(30)}
    assert rows.health.skipped[FUTURE] == (ahead > 5)


def test_a_sender_with_a_wrong_clock_does_not_take_the_others_along():
    rows = Rows(3)
    for second in range(50):
        rows.take((second + 3600, 2, 1))
        rows.run([second])
    assert rows.found == {second: [second, -second, None] for second in range(50)}


def test_a_clock_that_jumps_past_the_present_for_a_while_is_not_followed():
    rows = Rows()
    rows.run([*range(10), *range(10**8, 10**8 + 20), *range(30, 40)])
    assert list(rows.found) == [*range(10), *range(30, 40)]


def test_a_real_gap_is_followed():
    rows = Rows()
    rows.run([*range(10), *range(800, 810)])
    assert list(rows.found) == [*range(10), *range(800, 810)]


def test_nothing_is_held_through_a_lost_connection():
    rows = Rows(3, hold=FOREVER)
    rows.take((-5000, 1, 7), (-5000, 2, 8), kind=STANDING)
    rows.take(*((second, 0, second) for second in range(10)))
    rows.take(kind=BREAK)
    rows.take((-5000, 1, 7), kind=STANDING)
    rows.take(*((second, 0, second) for second in range(100, 110)), silence=100)
    assert list(rows.found) == [*range(10), *range(100, 110)]
    assert (rows.found[9], rows.found[100]) == ([9, 7, 8], [100, 7, None])


def test_nothing_is_held_through_the_silence_of_every_tag():
    rows = Rows(hold=FOREVER, outage=10 * SECOND)
    rows.run([*range(10), 15, 16, 17, *range(100, 110)])
    assert list(rows.found) == [*range(18), *range(100, 110)]


def test_late_and_repeated_readings(watch_text):
    readings = plant.long(plant.run())
    run = watch_text(plant.shuffled(readings, within=30).write_csv())
    assert run.incidents == plant.scanned()
    assert LATE not in run.health.skipped
    assert run.health.skipped[REPEATED] > len(readings) // 20


def test_a_backlog_that_comes_tag_by_tag(watch_text, monkeypatch):
    monkeypatch.setattr("tagsift.live.rows.rules._LINGER", 120 * SECOND)
    run = watch_text(plant.long(plant.run()).sort("tag", "time").write_csv(), 20_000)
    assert (run.incidents, dict(run.health.skipped)) == (plant.scanned(), {})


def test_jittery_times_and_a_gap(watch_text, tmp_path):
    readings = plant.long(plant.run().filter(~pl.int_range(pl.len()).is_between(350, 380)))
    jitter = (
        np.random.default_rng(0).integers(-5 * SECOND, 5 * SECOND, len(readings)).astype("timedelta64[us]")
    )
    readings.with_columns(pl.col("time") + jitter).sort("time").write_csv(path := tmp_path / "run.csv")
    assert watch_text(path.read_bytes()).incidents == plant.scanned(path)


def test_a_grid_off_the_whole_minute(watch_text):
    run = plant.run().with_columns(pl.col("time") + timedelta(seconds=27))
    assert watch_text(run.write_csv()).incidents == plant.scanned(run)


@pytest.mark.parametrize("read", [{}, {"hold": "1h"}])
def test_tags_that_report_changes_only(read, watch_text, tmp_path):
    def coarse(frame):
        return frame.with_columns(
            pl.col("air", "tank").round(0), recipe=pl.int_range(pl.len()) // 40 % 3 * 1.0
        )

    model = tagsift.learn(coarse(plants.frame(plants.signals(3000, 0))))
    changes = pl.col("value").diff().over("tag").ne_missing(0) | ~pl.col("tag").is_in(
        ["air", "tank", "recipe"]
    )
    plant.long(coarse(plant.run())).filter(changes).write_csv(path := tmp_path / "run.csv")
    run = watch_text(path.read_bytes(), model=model, read=read)
    assert run.incidents == plant.scanned(path, model, **read)
    assert not {"air", "tank", "recipe"} & {incident["signals"][0] for incident in run.incidents}
