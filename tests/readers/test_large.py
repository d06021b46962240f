"""Large files give the table that small ones do, wherever their columns are kept."""

import gzip
import os
import pickle
import tempfile
from dataclasses import fields
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from readers.exports import as_if_large

from tagsift import progress
from tagsift.errors import InputError
from tagsift.plant.signals import InMemory
from tagsift.readers.options import ReadOptions
from tagsift.readers.table import read_table

ROWS = 120


@pytest.fixture
def path_taken():
    """These tests choose the path themselves."""


@pytest.fixture
def no_temporary_files(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: pytest.fail("The data were copied."))


def stamps(seconds):
    return pl.Series("time", np.datetime64(datetime(2024, 1, 15), "us") + np.array(seconds) * 1_000_000)


def plain(names="abc", seconds=range(0, 60 * ROWS, 60)):
    rng = np.random.default_rng(len(names))
    return pl.DataFrame(
        [stamps(seconds), *(pl.Series(name, rng.normal(size=len(seconds))) for name in names)]
    )


def saved(folder, *frames):
    paths = [folder / f"part{place}.parquet" for place in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        frame.write_parquet(path, row_group_size=25)
    return paths


def messy_times(rng):
    seconds = np.arange(ROWS) * 60
    if rng.random() < 0.3:
        seconds[rng.integers(ROWS) :] += 6000
    if rng.random() < 0.3:
        seconds += rng.integers(-3, 4, ROWS)
    if rng.random() < 0.3:
        seconds[10:90:17] = seconds[9:89:17]
    if rng.random() < 0.3:
        seconds = rng.permutation(seconds) if rng.random() < 0.5 else seconds[::-1]
    return stamps(seconds).scatter([50] if rng.random() < 0.2 else [], None)


def messy_columns(rng, name, empty):
    def some(share=0.06):
        return np.flatnonzero(rng.random(ROWS) < share)

    numbers = pl.Series(name, rng.normal(20, 3, ROWS).round(2)).scatter(some(empty), None)
    return [
        [numbers],
        [numbers.cast(pl.Float32).scatter(some(), -999.9)],
        [numbers.cast(pl.Int16).scatter(some(), -9999)],
        [numbers.clone().scatter(some(), np.nan).scatter(some(), np.inf)],
        [numbers.cast(pl.String).scatter(some(), "Bad").scatter(some(), "I/O Timeout")],
        [numbers.cast(pl.String).str.replace(".", ",", literal=True) + " bar"],
        [pl.Series(name, rng.choice(["On", "Off"], ROWS)).scatter(some(empty), None)],
        [pl.Series(name, rng.choice(["idle", "fill", "Fill", "drain"], ROWS)).scatter(some(empty), None)],
        [numbers.cast(pl.Float32), pl.Series(f"{name}.Quality", ["Good"] * ROWS).scatter(some(), "Bad")],
        [numbers.clone().scatter(range(ROWS), None)],
    ][rng.integers(10)]


def messy_export(seed, folder):
    """Files and options: one of the layouts, in one of the formats, with flaws of every kind."""
    rng = np.random.default_rng(seed)
    empty = rng.choice([0, 0.1, 0.85])
    groups = [messy_columns(rng, name, empty) for name in "abcde"]
    time, options, keep = messy_times(rng), {}, ()
    frame = pl.DataFrame([time, *(column for group in groups for column in group)])
    layout = ["one", "continued", "side by side", "long", "assets", "labelled"][seed % 6]
    frames = [frame]
    if layout == "continued":
        frames = [frame[:70], frame[rng.choice([60, 70]) :].drop(column.name for column in groups[-1])]
    elif layout == "side by side":
        right = [column.name for group in groups[3:] for column in group]
        frames = [frame.drop(right), frame.select("time", *right)[:: rng.choice([1, 3])]]
    elif layout == "long":
        text = frame.select("time", pl.col(*"abcde").cast(pl.String))
        frames = [text.unpivot(index="time", variable_name="tag").drop_nulls("value")]
    elif layout == "assets":
        frames = [pl.concat(frame.with_columns(machine=pl.lit(name)) for name in ("M1", "M2")).sort("time")]
        options["asset"] = "M2"
    elif layout == "labelled":
        frames, keep = [frame.with_columns(failed=rng.random(ROWS) < 0.1)], ["failed"]
    options |= [{}, {}, {"period": "5min"}, {"hold": "3min"}, {"missing": ["20", "idle"]}][rng.integers(5)]
    paths = saved(folder, *frames)
    for path, part in zip(paths, frames, strict=True):
        if (form := rng.integers(4)) > 1:
            text = part.write_csv(separator=";", decimal_comma=bool(seed % 2)).encode()
            path.write_bytes(gzip.compress(text) if form == 2 else text)
    return paths, ReadOptions(encoding="utf-8", **options), keep


def outcome(*arguments):
    try:
        return read_table(*arguments)
    except InputError as error:
        return str(error)


def assert_same(large, small):
    if isinstance(small, str) or isinstance(large, str):
        assert large == small
        return
    assert small.store.in_memory
    assert_frame_equal(large.signals, small.signals, check_exact=True)
    assert large.store.extents == small.store.extents
    assert large.time.equals(small.time)
    assert_frame_equal(pl.DataFrame(large.kept), pl.DataFrame(small.kept))
    for name in {field.name for field in fields(small)} - {"store", "time", "kept"}:
        assert getattr(large, name) == getattr(small, name), name


def assert_reads_like(store, frame):
    expected, names = InMemory(frame), frame.columns[::-1]
    for rows in (slice(3, 11), slice(5, 5), slice(1, None, 4), np.unique([0, 2, len(frame) - 1])):
        np.testing.assert_array_equal(store.read(names, rows), expected.read(names, rows))
        assert_frame_equal(store.frame(names, rows), expected.frame(names, rows))
    blocks = list(store.blocks(names, 7))
    assert [len(block) for block in blocks] == [len(block) for block in expected.blocks(names, 7)]
    assert_frame_equal(pl.concat(blocks), frame[names])
    assert_frame_equal(
        pickle.loads(pickle.dumps(store.share(names, slice(1, None, 3)))).frame(names), frame[1::3][names]
    )
    part = pickle.loads(pickle.dumps(store.renamed({names[0]: "new"}).share(["new"], slice(2, 19))))
    assert_frame_equal(part.frame(["new"]), frame[2:19].select(new=names[0]))
    assert part.extents["new"] == expected.share(names, slice(2, 19)).extents[names[0]]


@pytest.mark.parametrize("seed", range(int(os.environ.get("TAGSIFT_TEST_SEEDS", "36"))))
def test_messy_files_give_the_same_table(seed, tmp_path, monkeypatch):
    export = messy_export(seed, tmp_path)
    small = outcome(*export)
    as_if_large(monkeypatch, share=2 * ROWS)
    monkeypatch.setattr("tagsift.readers.blocks.BLOCK_BYTES", 2500)
    monkeypatch.setattr("tagsift.plant.views._GAP_ROWS", 4)
    monkeypatch.setattr("tagsift.plant.stored.READ_AHEAD_BYTES", (1500, 1500))
    # Some runs pass the limit only with the second file or block.
    monkeypatch.setattr("tagsift.readers.shelf.LARGE_CELLS", 150 * (seed % 5 == 0))
    assert_same(large := outcome(*export), small)
    if not isinstance(large, str):
        assert seed % 5 == 0 or not large.store.in_memory
        assert_reads_like(large.store, small.signals)


@pytest.mark.usefixtures("no_temporary_files")
def test_parquet_is_read_in_place(tmp_path, monkeypatch):
    seconds = np.arange(20_000) * 60
    seconds[[5, 700, 701]] = 302, seconds[701], seconds[700]
    frame = plain(seconds=seconds)
    frame = frame.with_columns(frame["a"].scatter([3, 9], -9999), frame["b"].scatter([4], None))
    paths = [tmp_path / "first.parquet", tmp_path / "second.parquet"]
    frame[:9000].write_parquet(paths[0])
    frame[8990:].write_parquet(paths[1])
    small = read_table(paths)
    as_if_large(monkeypatch, share=40_000)
    monkeypatch.chdir(tmp_path)
    large = read_table([path.name for path in paths])
    assert_frame_equal(large.signals, small.signals)
    sent = pickle.dumps(large.store.share(["a", "b"]))
    assert len(sent) < 4000
    monkeypatch.chdir(tmp_path.parent)
    assert_frame_equal(pickle.loads(sent).frame(["a", "b"]), small.signals["a", "b"])


def test_files_of_different_tags_stay_in_place_despite_empty_cells(tmp_path, monkeypatch):
    left = plain("ab")
    paths = saved(tmp_path, left.with_columns(left["a"].scatter([7, 30], None)), plain("cde"))
    as_if_large(monkeypatch)
    sent = pickle.dumps(read_table(paths).store.share(["a"]))
    assert paths[0].name.encode() in sent


@pytest.mark.parametrize(("mishap", "message"), [("rewritten", "has changed"), ("removed", "is gone")])
def test_a_file_that_changes_or_vanishes_is_refused(mishap, message, tmp_path, monkeypatch):
    as_if_large(monkeypatch)
    (path,) = saved(tmp_path, plain())
    store = read_table(path).store
    sent = pickle.dumps(store.share(["a"]))
    saved(tmp_path, plain()[1:]) if mishap == "rewritten" else path.unlink()
    for reader in (store, pickle.loads(sent)):
        with pytest.raises(InputError, match=message):
            reader.read(["a"])


def test_words_in_more_than_a_thousand_columns(read, monkeypatch):
    as_if_large(monkeypatch, share=10**6)
    rows = [
        [f"tag{place}" for place in range(1100)],
        *([cell] * 1100 for cell in ("1.5", "2.5", "Bad", "4.5")),
    ]
    table = read(map(",".join, rows))
    assert table.store.frame(["tag1099"]).to_series().to_list() == [1.5, 2.5, None, 4.5]
    assert len(table.rejected) == 1100


def test_a_full_disk_names_the_remedy(save, monkeypatch):
    def full(**_):
        raise OSError(28, "No space left on device")

    as_if_large(monkeypatch)
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        read_table(save(plain().write_csv()))


@pytest.mark.usefixtures("no_temporary_files")
def test_the_callers_frame_stays_in_memory(monkeypatch):
    as_if_large(monkeypatch)
    assert read_table(plain(), ReadOptions(period="5min")).store.in_memory


def test_long_passes_report_progress(tmp_path, monkeypatch):
    as_if_large(monkeypatch)
    heard = []
    with progress.listening(lambda *report: heard.append(report)):
        read_table(saved(tmp_path, plain()))
    assert ("Surveying", 3, 3) in heard


def test_the_grid_may_be_as_large_as_the_data(tmp_path, monkeypatch):
    monkeypatch.setattr("tagsift.readers.limits.GRID_CELLS", 10)
    paths = saved(tmp_path, plain(seconds=np.arange(ROWS) * 60 + (np.arange(ROWS) == 7)))
    assert len(read_table(paths)) == ROWS
    with pytest.raises(InputError, match="cells on a grid"):
        read_table(paths, ReadOptions(period="1s", hold="1h"))
