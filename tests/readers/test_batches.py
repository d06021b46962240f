"""Long files are read a batch of tags at a time, and what holds for a whole file holds in each batch."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from readers.exports import as_if_large

from tagsift.errors import InputError
from tagsift.readers import long_layout
from tagsift.readers.options import ReadOptions
from tagsift.readers.table import read_table

ROWS = 200


@pytest.fixture
def path_taken():
    """These tests choose the path themselves."""


def readings(tags="abcdef", start=datetime(2024, 3, 14), step=timedelta(minutes=10), zone=None):
    rng = np.random.default_rng(0)
    time = pl.datetime_range(start, start + (ROWS - 1) * step, step, eager=True, time_zone=zone)[:ROWS]
    wide = pl.DataFrame({"time": time} | {tag: rng.normal(size=ROWS).round(3) for tag in tags})
    return wide.unpivot(index="time", variable_name="tag").sort("time", maintain_order=True)


@pytest.fixture
def in_batches(save, monkeypatch):
    """The table, having checked that it was read in batches and is the one that memory gives."""

    def read(*frames, **options):
        paths = [save(frame.write_csv(datetime_format="%Y-%m-%d %H:%M:%S")) for frame in frames]
        small, sizes, split = read_table(paths, ReadOptions(**options)), [], long_layout.split_tags
        as_if_large(monkeypatch, share=8 * ROWS)
        monkeypatch.setattr(
            long_layout, "split_tags", lambda *given: sizes.append(len(given[0])) or split(*given)
        )
        large = read_table(paths, ReadOptions(**options))
        assert max(sizes) <= 2 * ROWS < sum(sizes)
        assert_frame_equal(large.signals, small.signals, check_exact=True)
        assert large.time.equals(small.time, check_dtypes=True)
        assert sorted(large.notes) == sorted(small.notes)
        assert (large.units, large.rejected, large.holds) == (small.units, small.rejected, small.holds)
        return large

    return read


@pytest.mark.parametrize("order", ["by time", "by tag", "newest first"])
def test_any_order_of_the_rows(in_batches, order):
    frame = readings()
    frame = {"by time": frame, "by tag": frame.sort("tag", "time"), "newest first": frame.reverse()}[order]
    assert in_batches(frame).signals.shape == (ROWS, 6)


def test_tags_logged_on_change_with_words_and_empty_cells(in_batches):
    frame = readings().with_columns(pl.col("value").cast(pl.String))
    frame = frame.with_columns(frame["value"].scatter([5, 700], "I/O Timeout").scatter([9, 400], None))
    table = in_batches(frame.filter(np.random.default_rng(1).random(len(frame)) < 0.6))
    assert len(table.holds) == 6


def test_files_that_continue_each_other_under_other_spellings(in_batches):
    frame = readings(["Flow [t/h]", "b", "c", "d", "e", "f"])
    later = frame[600:].with_columns(pl.col("tag").replace({"Flow [t/h]": "FLOW", "f": "g"}))
    table = in_batches(frame[:600], later)
    assert table.names == ["Flow", *"bcdefg"]
    assert table.signals["Flow"].count() == ROWS


def test_a_dead_tag_does_not_make_its_quality_the_good_one(in_batches):
    table = in_batches(readings().with_columns(quality=pl.when(pl.col("tag") == "a").then(7).otherwise(3)))
    assert table.rejected == {"a": {"bad quality": ROWS}}


def test_the_repeated_hour(in_batches):
    frame = readings(start=datetime(2024, 10, 26, 12), zone="Europe/Paris")
    table = in_batches(frame, timezone="Europe/Paris")
    assert table.time.equals(frame["time"].unique(maintain_order=True))


def test_a_tag_whose_dates_fit_both_orders_follows_the_others(in_batches):
    frame = pl.concat(
        [readings("abcd", datetime(2024, 3, 12)), readings("e", datetime(2024, 3, 2), timedelta(minutes=1))]
    )
    table = in_batches(frame.with_columns(pl.col("time").dt.to_string("%d/%m/%Y %H:%M")))
    assert table.time[0] == datetime(2024, 3, 2)


def test_a_day_order_that_a_later_tag_disproves_is_refused(save, monkeypatch):
    frame = pl.concat([readings("a", datetime(2024, 3, 1)), readings("bc", datetime(2024, 3, 14))])
    written = (pl.col("time").dt.to_string(form) for form in ("%m/%d/%Y %H:%M", "%d/%m/%Y %H:%M"))
    frame = frame.with_columns(
        time=pl.when(pl.col("tag") == "a").then(next(written)).otherwise(next(written))
    )
    as_if_large(monkeypatch, share=8 * ROWS)
    with pytest.raises(InputError, match=r"some tags seem to be month first.*--day-order"):
        read_table(save(frame.write_csv()))


def test_headings_of_no_known_program(in_batches):
    assert in_batches(readings().rename({"tag": "what", "value": "how much"})).names == list("abcdef")


def test_a_date_on_each_first_row_only_is_read_whole(save, monkeypatch):
    frame, day = readings(), pl.col("time").dt.date()
    date = pl.when(day.is_first_distinct()).then(day)
    text = frame.select("tag", "value", date=date, time=pl.col("time").dt.to_string("%H:%M")).write_csv()
    as_if_large(monkeypatch, share=8 * ROWS)
    assert read_table(save(text)).signals.count().row(0) == (ROWS,) * 6


@pytest.mark.parametrize("place", [2, 700, 1201])
def test_a_junk_row_is_not_judged_alone(save, monkeypatch, place):
    lines = readings().sort("tag", "time").write_csv().splitlines()
    as_if_large(monkeypatch, share=4 * ROWS)
    table = read_table(save([*lines[:place], "   ", *lines[place:]]))
    assert table.signals.count().row(0) == (ROWS,) * 6


def test_a_message_names_the_row_of_the_file(save, monkeypatch):
    frame = readings().with_columns(pl.col("time").dt.to_string("%Y-%m-%d %H:%M"))
    frame = frame.with_columns(frame["time"].scatter(range(605, 1200, 6), "never"))
    as_if_large(monkeypatch, share=8 * ROWS)
    with pytest.raises(InputError, match="row 607, column 'time': 'never' is not a time"):
        read_table(save(frame.write_csv()))
