"""`tagsift watch` and `tagsift replay` as users run them."""

import io
import json
import signal
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest
from live import plant
from live.harness import PATIENCE, Process
from monitoring import plants
from rich.console import Console

from tagsift.cli import watch_view
from tagsift.cli.interrupt import stopping_gracefully
from tagsift.cli.main import run
from tagsift.live import network
from tagsift.live.health import LOST
from tagsift.live.playback import schedule
from tagsift.readers.table import read_table


@pytest.fixture
def files(tmp_path):
    plant.model().save(tmp_path / "model")
    plant.run().write_csv(tmp_path / "run.csv")
    return tmp_path


@pytest.fixture
def piped(files, monkeypatch):
    def watch(content, *options):
        (files / "input").write_text(content)
        with (files / "input").open() as file:
            monkeypatch.setattr(sys, "stdin", file)
            return run(["watch", "-", "--model", str(files / "model"), *options])

    return watch


def test_replay_into_watch(files, piped, capsys):
    assert run(["replay", str(files / "run.csv"), "--speed", "max"]) == 0
    assert piped(capsys.readouterr().out, "--json") == 0
    out, err = capsys.readouterr()
    events = [json.loads(line) for line in out.splitlines()]
    assert {event["event"] for event in events} <= {"open", "update", "close"}
    assert plant.incidents_of(events) == plant.scanned()
    assert "Judged 700 rows" in err


def test_plain_lines_and_health(piped, capsys):
    assert piped(plant.run().write_csv()) == 0
    assert "#1 opened" in capsys.readouterr().out
    assert piped(plant.run().write_csv(), "--json", "--health") == 0
    assert json.loads(capsys.readouterr().out.splitlines()[0])["status"] == "live"


def test_replay_keeps_the_pace_but_shortens_shutdowns():
    times = [plants.at(row) for row in (0, 1, 2, 4, 5, 5000, 5001)]
    table = read_table(pl.DataFrame({"time": times, "flow": range(7)}))
    assert table.period == timedelta(minutes=1)
    assert (schedule(table) / 60).tolist() == [0, 1, 2, 4, 5, 15, 16]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stop_by_signal_and_a_restart(how, files, watch_text):
    with (
        Process(files, "-", "--state", files / "state", stdin=subprocess.PIPE) as first,
        first.process.stdin as pipe,
    ):
        pipe.write(plant.run()[:250].write_csv().encode())
        pipe.flush()
        first.until(lambda: first.events)
        first.process.send_signal(how)
        assert first.process.wait(PATIENCE) == (-9 if how == signal.SIGKILL else 0)
    second = watch_text(plant.run().write_csv(), state=files / "state")
    assert plant.incidents_of(first.events + second.events) == plant.scanned()
    if how != signal.SIGKILL:
        assert first.events + second.events == watch_text(plant.run().write_csv()).events


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mqtt://line:s3cret@127.0.0.1/plant", "TAGSIFT_PASSWORD"),
        ("mqtt://line:s3/cret@127.0.0.1/plant", "TAGSIFT_PASSWORD"),
        ("opc.tcp://line:s3cret@127.0.0.1", "TAGSIFT_PASSWORD"),
        ("amqp://line:s3cret@127.0.0.1", "must start with mqtt://"),
        ("mqtt://127.0.0.1:99999", "no valid host and port"),
        ("mqtt://127.0.0.1:1/plant/#/flow", "no topic filter"),
        ("mqtts://127.0.0.1:1 --trust {}/run.csv", "Give PEM files"),
        ("mqtt://127.0.0.1:1 --trust {}/run.csv", "Write mqtts://"),
        ("opc.tcp://127.0.0.1:1 --certificate {}/run.csv", "needs three files"),
        ("{}/run.csv --publish mqtt://127.0.0.1:1/a/#", "one topic"),
        ("{}/run.csv --webhook http://line:s3cret@127.0.0.1", "TAGSIFT_WEBHOOK_AUTHORIZATION"),
        ("{}/run.csv --wait soon", "not a positive duration"),
        ("{}/run.csv --period 5min", "learned on a grid of 1min"),
        ("{}/run.csv --tags {}/run.csv", "columns signal and address"),
        ("{}/run.csv --state {}/absent/state", "folder does not exist"),
        ("{}/model", "tagsift replay"),
    ],
)
def test_mistakes_get_one_message(arguments, message, files, capsys):
    assert run(["watch", *arguments.replace("{}", str(files)).split(), "--model", str(files / "model")]) == 2
    out, err = capsys.readouterr()
    assert (message in err, "cret" in err, out) == (True, False, "")


@pytest.mark.parametrize(
    ("source", "extra"), [("mqtt://127.0.0.1:1", "mqtt"), ("opc.tcp://127.0.0.1:1", "opcua")]
)
def test_a_missing_extra_names_the_install_command(source, extra, files, capsys, monkeypatch):
    monkeypatch.setattr(network, "find_spec", lambda _: None)
    assert run(["watch", source, "--model", str(files / "model")]) == 2
    assert f"pip install 'tagsift[{extra}]'" in capsys.readouterr().err


def test_the_view_shows_open_incidents_and_the_feed_as_text(watch_text):
    watcher = watch_text(plant.run().write_csv() + "junk\n").watcher
    watcher.incidents = [replace(watcher.incidents[-1], signals=("[red]\x1b[2J",))]
    watcher.health.become(LOST, "no route")
    console = Console(file=io.StringIO(), width=120)
    console.print(watch_view.render(watcher))
    for part in (
        "lost since",
        "no route",
        "700 rows",
        "1 malformed message",
        "1 open incident",
        r"[red]\x1b[2J",
    ):
        assert part in console.file.getvalue()


def test_the_first_signal_asks_for_a_stop_and_the_second_interrupts():
    asked, earlier = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), stopping_gracefully(lambda: asked.append(True)):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, earlier)
    assert asked == [True]
