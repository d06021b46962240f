from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from readers.exports import at, noted, timed, values

from tagsift.readers.options import ReadOptions
from tagsift.readers.table import read_table

MINUTE = timedelta(minutes=1)


def at_minutes(minutes, heading="a", cells=None):
    return [
        f"time,{heading}",
        *(f"{at(minute)},{cell}" for minute, cell in zip(minutes, cells or range(len(minutes)), strict=True)),
    ]


def test_a_regular_series_keeps_its_rows_and_times_across_gaps(read):
    minutes = [5, 15, 25, 65, 75, 85]
    table = read(at_minutes(minutes, cells=[1, 2, "", 4, 5, 6]))
    assert table.time.to_list() == list(map(at, minutes))
    assert (table.period, values(table)) == (10 * MINUTE, {"a": [1, 2, None, 4, 5, 6]})
    assert noted(table, "1 gap in time, of 3 steps")


def test_rows_are_sorted_and_copies_merged(read):
    table = read(at_minutes([2, 0, 1, 1, 3], cells=[2, 0, 1, 1, 3]))
    assert (values(table), table.period) == ({"a": [0, 1, 2, 3]}, MINUTE)


@pytest.mark.parametrize("phase", [0, 0.25, 7 / 16, 0.5])
def test_jitter_loses_no_reading_at_any_phase(read, phase):
    jitter = np.random.default_rng(0).uniform(-0.03, 0.03, 200)
    table = read(at_minutes(np.arange(200) + phase + jitter))
    assert (table.period, table.slots().tolist()) == (MINUTE, list(range(200)))
    assert values(table) == {"a": list(range(200))}


def test_a_longer_period_takes_the_reading_at_each_point(read):
    table = read(at_minutes(range(11), cells=[0, 1, 2, 3, 4, "", 6, 7, 8, 9, 10]), period="5min")
    assert values(table) == {"a": [0, 4, 10]}
    assert noted(table, "8 readings left out")


def test_events_are_left_as_they_are(read):
    minutes = np.cumsum(np.random.default_rng(0).exponential(50, 60)).round()
    table = read(at_minutes(minutes))
    assert (table.period, table.time.to_list()) == (None, list(map(at, minutes)))
    coarse = read(at_minutes([0, 0, 0, 1, 1, 1], cells=[0.5, 1.5, 2.5, 3.5, 4.5, 5.5]))
    assert (coarse.period, len(coarse)) == (None, 6)
    assert noted(coarse, "4 rows with the time of another but different values")
    assert read(timed("a", range(5)), period="none").period is None


@pytest.mark.parametrize("minutes", [[0, 1, 2, 3, 3, 4, 5, 6, 7, 8], [0, 1, 2, 3, 3.1, 4, 5, 6, 7, 8]])
def test_labelled_rows_that_share_a_step_all_stay(read, minutes):
    cells = [f"{row},{int(row == 3)}" for row in range(10)]
    table = read(at_minutes(minutes, "a,failed", cells), keep=["failed"])
    assert (table.period, values(table)["a"], table.kept["failed"].arg_max()) == (None, list(range(10)), 3)


def test_thinning_keeps_the_failed_row(read):
    cells = [f"{row},{int(row == 7)}" for row in range(16)]
    table = read(at_minutes(range(16), "a,failed", cells), keep=["failed"], period="5min")
    assert (values(table)["a"], table.kept["failed"].to_list()) == ([0, 7, 10, 15], [0, 1, 0, 0])


CHANGES = [(0, "valve", 1), (3, "valve", 0), (4, "valve", "Bad"), (6, "valve", 1), (17, "valve", 0)]


def change_log(changes):
    flow = [(minute, "flow", minute + 0.5) for minute in range(20)]
    return [
        "time,tag,value",
        *(
            f"{at(minute)},{tag},{value}"
            for minute, tag, value in sorted(flow + changes, key=lambda row: row[0])
        ),
    ]


def test_a_change_only_tag_is_held_until_a_bad_reading_or_the_limit(read):
    assert values(read(change_log(CHANGES)))["valve"] == [1, 1, 1, 0, None, None, *[1] * 11, 0, 0, 0]
    assert values(read(change_log(CHANGES), hold="2min"))["valve"][6:17] == [1, 1, 1, *[None] * 8]
    assert read(change_log(CHANGES), hold="0").signals["valve"].count() == 4
    assert read(change_log(CHANGES)).holds == {"valve": timedelta(hours=1)}


def test_a_held_value_never_appears_before_it_was_logged(read):
    assert values(read(change_log([(0, "valve", 0), (2.2, "valve", 1), (15, "valve", 0)])))["valve"][:4] == [
        0,
        0,
        0,
        1,
    ]


def test_an_outage_of_a_sampled_tag_is_not_filled(read):
    minutes = [*range(10), *range(30, 40)]
    table = read(at_minutes(minutes, "tag,value", [f"a,{minute}" for minute in minutes]))
    assert (values(table), table.holds) == ({"a": minutes}, {})


def test_a_wide_change_only_log(read):
    table = read(at_minutes([0, 1, 4, 6, 13], "a,b,c", ["1,5,9", "2,,", ",6,", "3,,", ",,8"]))
    assert values(table) == {"a": [1, *[2] * 5, *[3] * 8], "b": [*[5] * 4, *[6] * 10], "c": [*[9] * 13, 8]}


def test_a_label_is_never_held(read):
    table = read(change_log([(0, "trip", 0), (5, "trip", 1), (17, "trip", 0)]), keep=["trip"])
    assert table.kept["trip"].sum() == 1


def test_the_rows_do_not_depend_on_where_the_file_starts():
    rng = np.random.default_rng(0)
    minutes = np.sort(rng.uniform(0, 600, 400))
    log = pl.DataFrame(
        {"time": list(map(at, minutes)), "tag": rng.choice(["a", "b"], 400), "value": rng.normal(size=400)}
    )
    options = ReadOptions(period="2min", hold="10min")
    whole, part = (read_table(rows, options) for rows in (log, log[150:300]))
    rows = [
        table.signals[["a", "b"]]
        .with_columns(table.time)
        .filter(pl.col("time").is_between(at(minutes[150] + 10), at(minutes[299])))
        for table in (whole, part)
    ]
    assert len(rows[0]) > 80 and rows[0].equals(rows[1])


def test_jitter_on_the_border_between_two_steps_loses_no_reading():
    seconds = np.arange(500) * 60 + 26 + np.random.default_rng(0).integers(-6, 7, 500)
    time = np.datetime64("2024-03-14", "us") + seconds * 1_000_000
    table = read_table(pl.DataFrame({"time": time, "flow": np.arange(500.0)}))
    assert table.signals["flow"].to_list() == list(range(500))
