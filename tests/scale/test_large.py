"""Files that are read a part at a time give the results of the same data in memory."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from readers.exports import as_if_large
from scale.plant import comparable, plant

import tagsift
from tagsift.analysis import readings, selecting
from tagsift.analysis.sweep import Sweep
from tagsift.criticality import cases


@pytest.fixture(params=["parquet", "csv"])
def stored(request, tmp_path, monkeypatch):
    """Saves a frame as a file that counts as too large for memory, and returns it with its exact content."""

    as_if_large(monkeypatch)

    def save(frame, name):
        path, frame = tmp_path / f"{name}.{request.param}", frame.cast({pl.Float32: pl.Float64})
        getattr(frame, f"write_{request.param}")(path)
        return path, frame

    return save


def test_learning(stored):
    history, log = plant(6000)
    path, frame = stored(history, "history")
    assert not tagsift.inspect(path).table.store.in_memory
    assert tagsift.learn(path, failures=log).fingerprint == tagsift.learn(frame, failures=log).fingerprint


def test_the_verdict_with_departures(stored):
    history, log = plant(6000)
    (path, frame), model = stored(history, "history"), tagsift.learn(history, failures=log)
    found, expected = (tagsift.find_critical(data, failures=log, model=model) for data in (path, frame))
    assert comparable(found) == comparable(expected)
    assert found.selected == ["lone"]


def test_many_short_files_are_cut_into_windows_band_by_band(stored):
    history, log = plant(6000, groups=2)
    history = history.with_columns(hours=pl.int_range(pl.len()) / 60)
    paths, frames = zip(
        *(stored(day, f"day{day['time'][0]:%d%H}") for day in history.iter_slices(300)), strict=True
    )
    assert tagsift.inspect(paths).table.store.bands == 5
    found, expected = (tagsift.find_critical(data, failures=log) for data in (paths, pl.concat(frames)))
    assert comparable(found) == comparable(expected)
    assert found.selected == ["lone"] and found.dropped["signals_counting"] == 1


def test_a_scan_writes_each_block_before_it_judges_the_next(stored, tmp_path, monkeypatch):
    recent, model = plant(6000, seed=1, broken=True)[0], tagsift.learn(plant(3000)[0])
    path, frame = stored(pl.concat([recent[:1990], recent[2020:]]), "recent")
    expected, sizes, record = tagsift.scan(frame, model, select=3), [], Sweep._record
    expected.write(tmp_path / "whole")

    def watched(*arguments):
        sizes.extend(draft.stat().st_size for draft in (tmp_path / "parts").glob(".*/*/contributions.csv"))
        record(*arguments)

    monkeypatch.setattr(Sweep, "_record", watched)
    monkeypatch.setattr(readings, "_CELLS_AT_ONCE", 1)
    monkeypatch.setattr(selecting, "_CELLS_A_SPAN", 1)
    replay = tagsift.scan(path, model, select=3, out=tmp_path / "parts")
    assert replay.sweep.held is None and len(sizes) == 6 and sizes == sorted(set(sizes))
    assert comparable(replay) == comparable(expected) and len(replay.incidents) >= 2
    for part in "scores", "contributions", "selection":
        assert_frame_equal(getattr(replay, part), getattr(expected, part), check_exact=True)
    for table in (tmp_path / "whole").glob("*.csv"):
        assert (tmp_path / "parts" / table.name).read_bytes() == table.read_bytes()
    written = pl.read_csv(tmp_path / "parts" / "contributions.csv", try_parse_dates=True)
    assert_frame_equal(written, replay.contributions, check_dtypes=False, abs_tol=0.0501)


def test_a_wide_plant_gets_fewer_windows_and_the_same_answer(monkeypatch):
    history, log = plant(30_000, groups=2)
    monkeypatch.setattr(cases, "_MOST_CELLS", 1)
    result = tagsift.find_critical(history, failures=log, horizon="10min")
    assert result.selected == ["lone"]
    assert any("all 74 failed cases" in note and "of the 2,000 normal" in note for note in result.notes)


def test_critical_matches_names_to_the_model_as_scan_does():
    history, log = plant(6000, groups=2)
    model, shouted = tagsift.learn(history, failures=log), history.rename(str.upper)
    result = tagsift.find_critical(shouted, failures=log, model=model)
    assert result.selected == ["LONE"]
    assert "Departures from peers are candidates too, for 8 signals." in result.notes
