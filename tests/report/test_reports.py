import csv
import json
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from criticality import plants

import tagsift
from tagsift import InputError
from tagsift.analysis.sweep import Sweep
from tagsift.demo.plant import generate
from tagsift.plant.signals import InMemory

AWKWARD = ["<script>alert(1)</script>", "$x$", "[red]", "=1+1", "冷却水温度", '"><img src=x>', "{{ 7 * 7 }}"]


@pytest.fixture(scope="module")
def results():
    """One of each kind of report, with awkward names on the signals that matter."""
    plant = generate(0)
    names = dict(
        zip(
            [
                "P102.VIB",
                "K401.OIL_PRESS",
                "E301.T_OUT",
                "P101.PRESS",
                "K401.T_GAS",
                "E301.T_IN",
                "P101.FLOW",
            ],
            AWKWARD,
            strict=True,
        )
    )
    history, recent = plant.history.rename(names), plant.recent.rename(names)
    owners = pl.DataFrame({"signal": AWKWARD, "component": AWKWARD[::-1], "<b>zone": AWKWARD})
    model = tagsift.learn(history, failures=plant.log)
    table = plants.table(lambda x: np.maximum(abs(x[:, 0] - x[:, 1]), 1.3 * x[:, 2]), signals=7).rename(
        {f"s{place}": name for place, name in enumerate(AWKWARD)}
    )
    return {
        "log": tagsift.find_critical(history, failures=plant.log, components=owners),
        "table": tagsift.find_critical(table, label="failed"),
        "paper": tagsift.find_critical(table, label="failed", method="paper"),
        "nothing": tagsift.find_critical(plants.table(None, rows=400), label="failed"),
        "learn": model,
        "scan": tagsift.scan(recent, model, select=3),
        "quiet": tagsift.scan(recent[:40].drop("Timestamp"), model),
    }


def test_pages_are_quiet_offline_narrow_enough_and_keep_names_as_text(results, browser, tmp_path):
    page, trouble, texts = browser.new_page(), [], {}
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
    for name, result in results.items():
        page.goto(result.write(tmp_path / name).as_uri())
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("script, img").count() == 0 and page.locator("svg.plot").count() > 0
        texts[name] = page.inner_text("article")
    assert trouble == []
    assert all(name in texts[kind] for name in AWKWARD for kind in ("log", "paper", "learn", "scan"))
    assert results["nothing"].verdict in texts["nothing"] and "What would help" in texts["nothing"]
    assert "No incidents" in texts["quiet"] and "observed against expected" in texts["scan"]


def test_the_folder_holds_the_result_and_tables_that_run_no_formula(results, tmp_path):
    cells = []
    for name, result in results.items():
        folder = result.write(tmp_path / name).parent
        assert json.loads((folder / "result.json").read_text()) == result.to_dict()
        for path in folder.glob("*.csv"):
            rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
            assert len({len(row) for row in rows}) == 1
            cells += [cell for row in rows for cell in row]
    assert "'=1+1" in cells and "冷却水温度" in cells and not any(cell.startswith("=") for cell in cells)
    assert pl.read_csv(tmp_path / "scan" / "scores.csv", try_parse_dates=True)["time"].equals(
        results["scan"].scores["time"]
    )


def test_a_notebook_gets_the_same_page_without_its_frame(results, tmp_path):
    for name in ("table", "learn"):
        fragment = results[name]._repr_html_()
        assert "<html" not in fragment and fragment[fragment.index("<article") :].strip() in results[
            name
        ].write(tmp_path / name).read_text("utf-8")


def test_a_saved_model_has_the_same_report(results, tmp_path):
    results["learn"].save(tmp_path / "model")
    assert tagsift.load(tmp_path / "model")._repr_html_() == results["learn"]._repr_html_()


def test_expected_values_follow_the_sensor_as_it_should_have_read(results):
    from tagsift.analysis.episodes import episodes

    replay = results["scan"]
    incident = next(each for each in replay.incidents if each.signals[0] == "[red]")
    (episode,) = episodes(replay, [incident])
    error, onset = episode.observed - episode.expected, int((episode.time < incident.start).sum())
    assert abs(np.nanmean(error[: onset - 5])) < 0.1  # The planted offset is 1.5 °C.
    assert np.nanmean(error[onset + 5 : onset + 150]) == pytest.approx(1.5, abs=0.1)


def test_only_an_earlier_report_is_replaced(results, tmp_path):
    results["scan"].write(tmp_path)
    results["quiet"].write(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        "report.html",
        "result.json",
        "incidents.csv",
        "scores.csv",
        "contributions.csv",
    }
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "ranking.csv").write_text("kept")
    for folder, message in (
        (tmp_path, "not from `tagsift critical`"),
        (tmp_path / "mine", "ranking.csv exists"),
        (tmp_path / "scores.csv" / "x", "not a writable folder"),
    ):
        with pytest.raises(InputError, match=message):
            results["table"].write(folder)
    assert (tmp_path / "mine" / "ranking.csv").read_text() == "kept"


def test_a_failed_write_leaves_the_old_report(results, tmp_path, monkeypatch):
    before = results["table"].write(tmp_path).read_bytes(), set(tmp_path.iterdir())

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pl.DataFrame, "write_csv", full_disk)
    with pytest.raises(InputError, match="No space left"):
        results["paper"].write(tmp_path)
    assert ((tmp_path / "report.html").read_bytes(), set(tmp_path.iterdir())) == before


def test_a_year_of_minutes_and_thousands_of_incidents_stay_small_and_keep_the_peak(results):
    replay = results["scan"]
    start = replay.scores["time"][0]
    time = pl.datetime_range(start, start.replace(year=start.year + 1), "1m", eager=True).alias("time")
    store = InMemory(replay.table.signals[np.arange(len(time)) % len(replay.table)])
    sweep = Sweep(replace(replay.table, store=store, time=time), replay.model, None)
    sweep.incidents = {
        number: replace(each, id=number) for number, each in enumerate(replay.incidents * 1000)
    }
    sweep.scores = np.random.default_rng(0).random(len(time))
    sweep.scores[123_457] = 2e6
    year = replace(replay, sweep=sweep, selected=replay.selected[:0])
    page = year._repr_html_()
    assert len(page.encode()) < 3e6
    # The axis reaches the peak, and the line does too: 5% of its range lies above.
    assert ",000,000</span>" in page and re.search(r'class="line blue" d="[^"]*L\d+ 45L', page)
