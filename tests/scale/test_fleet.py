import json

import polars as pl
import pytest
from scale.plant import comparable, plant

import tagsift
from tagsift.cli.main import run


def test_the_commands_give_each_asset_its_model_and_report(fleet, tmp_path, capsys):
    models, out = tmp_path / "models", tmp_path / "out"
    assert run(["learn", str(fleet / "history.parquet"), "--each-asset", "--model", str(models)]) == 2
    printed = capsys.readouterr()
    assert "Asset P2" in printed.out and "learning needs 100" in printed.err
    assert "No result for 1 of 3 assets: '../P3'" in printed.err
    assert sorted(path.name for path in models.iterdir()) == ["P1.tagsift", "P2.tagsift"]

    scan = ["scan", str(fleet / "recent.parquet"), "--each-asset", "--json", "--out", str(out), "--model"]
    assert run([*scan, str(models)]) == 2
    found = json.loads(capsys.readouterr().out)["assets"]
    assert {"g1_2", "g3_0"} <= {incident["signals"][0] for incident in found["P2"]["incidents"]}
    assert found["P1"]["rows"] == 2000 and "error" in found["../P3"]
    assert json.loads((out / "P2" / "result.json").read_text()) == found["P2"]

    assert run([*scan, str(models / "P1.tagsift")]) == 0  # One model for sister machines.
    assert sorted(path.name for path in out.iterdir()) == ["%2E.%2FP3", "P1", "P2"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["models", "out"]


def test_files_without_an_asset_column_are_assets_and_have_their_own_failures(tmp_path):
    plants = {name: plant(6000, 2, seed) for seed, name in enumerate(["east", "west"])}
    for name, (readings, _) in plants.items():
        readings.write_csv(tmp_path / f"{name}.csv")
    log = pl.concat(trips.with_columns(machine=pl.lit(name)) for name, (_, trips) in plants.items())
    results = tagsift.each_asset(
        tagsift.find_critical, sorted(tmp_path.glob("*.csv")), failures=log, horizon="20min"
    )
    for name, (_, trips) in plants.items():
        alone = tagsift.find_critical(tmp_path / f"{name}.csv", failures=trips, horizon="20min")
        assert comparable(results[name]) | {"notes": 0} == comparable(alone) | {"notes": 0}
        assert results[name].selected == ["lone"]


def test_wrong_requests_are_refused_before_the_work(fleet, tmp_path, capsys):
    (tmp_path / "taken").write_text("mine")
    learn = ["learn", str(fleet / "history.parquet"), "--each-asset", "--model"]
    assert run([*learn, str(tmp_path / "taken")]) == 2
    assert "must be a folder" in capsys.readouterr().err
    assert run([*learn, str(tmp_path / "new"), "--asset", "P1"]) == 2
    assert "Give one of them" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
    with pytest.raises(tagsift.InputError, match="Give a path"):
        tagsift.each_asset(tagsift.learn, plant(1000)[0])
