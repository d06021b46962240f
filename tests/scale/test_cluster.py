"""A real cluster of two processes on loopback gives the local result, also when a worker dies."""

import asyncio
import json
import operator
import os
import socket
from collections import Counter
from contextlib import contextmanager

import polars as pl
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal
from scale.plant import comparable
from scale.processes import started

import tagsift
from tagsift import progress
from tagsift.analysis import selecting
from tagsift.cli import running
from tagsift.cli.main import run
from tagsift.workers import cluster
from tagsift.workers.tasks import map_tasks, takes_client
from tagsift.workers.threads import thread_count


@pytest.fixture(scope="module")
def processes():
    with started() as workers:
        yield workers


@pytest.fixture
def client(processes):
    processes.fill()
    processes.record.finished.clear()
    return processes.client


@pytest.fixture
def done(processes):
    return lambda: Counter(kind for kind, _ in processes.record.finished)


@contextmanager
def killing_a_worker(processes, stage):
    """Kill the busier worker as soon as a task of the stage is done."""
    client, killed = processes.client, []
    pids = client.run(os.getpid)

    def listen(now, finished, total):
        if now == stage and 0 < finished < total and not killed:
            busy = client.processing()
            killed.append(max(busy, key=lambda worker: len(busy[worker])))
            processes.kill(pids[killed[0]])

    with progress.listening(listen):
        yield
    assert list(client.nthreads()) == [worker for worker in pids if worker != killed[0]]


async def left_over(scheduler):
    """The tasks that the scheduler still knows once it has had time to hear of their release."""
    for _ in range(3000):
        if scheduler.tasks:
            await asyncio.sleep(0.01)
    return len(scheduler.tasks)


@takes_client
def spread(function, tasks, client):
    return map_tasks(function, tasks)


def test_tasks_run_in_the_workers_on_one_thread_each_and_keep_their_order(client, monkeypatch):
    assert set(spread(operator.call, [os.getpid] * 40, client=client)) == set(client.run(os.getpid).values())
    assert spread(thread_count, [None, 4], client=client) == [1, 1]
    monkeypatch.setattr(cluster, "_MOST_TASKS", 3)
    assert spread(abs, range(0, -20, -1), client=client) == list(range(20))
    with pytest.raises(ValueError, match="invalid literal"):
        spread(int, ["1", "x", "3"], client=client)


def test_learning_survives_a_worker(processes, client, done, files):
    data, log = files / "history.parquet", files / "log.csv"
    with killing_a_worker(processes, "Setting limits"):
        model = tagsift.learn(data, failures=log, client=client)
    local = tagsift.learn(data, failures=log)
    assert (model.fingerprint, model.to_dict()) == (local.fingerprint, local.to_dict())
    assert len(model.to_dict()["groups"]) == 8
    assert {"screen_block", "judge", "lag_spreads", "learn_block", "measure"} <= done().keys()


def test_the_verdict_survives_a_worker(processes, client, done, files):
    data, log = files / "history.parquet", files / "log.csv"
    with killing_a_worker(processes, "Validating on held-out failures"):
        result = tagsift.find_critical(data, failures=log, horizon="20min", client=client)
    assert result.to_dict() == tagsift.find_critical(data, failures=log, horizon="20min").to_dict()
    assert [component.name for component in result.components] == ["lone"]
    assert done()["run_trial"] >= 10 and done()["relabel"] >= 2 and done()["on_share"] >= 2
    assert len({worker for _, worker in processes.record.finished}) >= 2


def test_workers_read_the_parquet_file_themselves(client, done, files, monkeypatch):
    sent, submit = [], cluster.Cluster._submit

    def measured(self, key, function, content, *rest, **place):
        sent.append(len(content) * (key in ("on_share", "select_span")))
        return submit(self, key, function, content, *rest, **place)

    monkeypatch.setattr(cluster.Cluster, "_submit", measured)
    monkeypatch.setattr(selecting, "_CELLS_A_SPAN", 100_000)
    model = tagsift.learn(files / "history.parquet", failures=files / "log.csv")
    replay = tagsift.scan(files / "recent.parquet", model, select=3, client=client)
    tagsift.find_critical(files / "history.parquet", failures=files / "log.csv", client=client)
    assert done()["select_span"] >= 3
    assert 0 < max(sent) < (files / "recent.parquet").stat().st_size / 20
    local = tagsift.scan(files / "recent.parquet", model, select=3)
    assert replay.to_dict() == local.to_dict()
    assert_frame_equal(replay.contributions, local.contributions, check_exact=True)


def test_a_frame_travels_to_the_workers(client, done, files):
    frame = pl.read_parquet(files / "history.parquet").drop("time")[:3000]
    frame = frame.with_columns(failed=pl.col("lone") > 2)
    options = {"label": "failed", "rows": "independent"}
    assert (
        tagsift.find_critical(frame, client=client, **options).to_dict()
        == tagsift.find_critical(frame, **options).to_dict()
    )
    assert done()["run_trial"] == 10


def test_assets_survive_a_worker(processes, client, done, fleet, tmp_path, monkeypatch):
    monkeypatch.chdir(fleet)  # The workers are elsewhere.
    with killing_a_worker(processes, "Working through assets"):
        models = tagsift.each_asset(tagsift.learn, "history.parquet", client=client)
    replays = tagsift.each_asset(tagsift.scan, "recent.parquet", model=models, out=tmp_path, client=client)
    assert done()["run_asset"] >= 6
    for asset in "P1", "P2":
        read = tagsift.ReadOptions(asset=asset)
        assert models[asset].fingerprint == tagsift.learn("history.parquet", read=read).fingerprint
        assert comparable(replays[asset]) == comparable(
            tagsift.scan("recent.parquet", models[asset], read=read)
        )
    assert sorted(path.parent.name for path in tmp_path.glob("*/report.html")) == ["P1", "P2"]


def test_the_command_takes_an_address(client, done, files, tmp_path, capsys):
    command = ["learn", str(files / "history.parquet"), "--model", str(tmp_path / "model"), "--json"]
    assert run([*command, "--cluster", client.scheduler.address]) == 0
    remote = json.loads(capsys.readouterr().out)
    assert done()["learn_block"] == 3
    assert run(command) == 0
    assert remote == json.loads(capsys.readouterr().out)


def test_an_interrupt_leaves_the_cluster_idle_and_the_client_open(client, files):
    def interrupt(stage, finished, total):
        if stage == "Fitting peers" and 0 < finished < total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        tagsift.learn(files / "history.parquet", client=client)
    assert client.sync(left_over, client.cluster.scheduler) == 0
    assert client.submit(abs, -1).result() == 1


def test_another_version_on_the_workers_is_refused(client, files, monkeypatch):
    monkeypatch.setattr(cluster, "_VERSION", "0.0.1")
    with pytest.raises(tagsift.InputError, match=r"Install tagsift 0\.0\.1 on every worker"):
        tagsift.learn(files / "history.parquet", client=client)


def test_what_is_no_cluster_is_refused(files, tmp_path, capsys, monkeypatch):
    with pytest.raises(tagsift.InputError, match="Dask client"):
        tagsift.learn(files / "history.parquet", client="tcp://127.0.0.1:8786")
    monkeypatch.setattr(running, "_CONNECTING_SECONDS", 0.2)
    command = ["learn", str(files / "history.parquet"), "--model", str(tmp_path / "model"), "--cluster"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert run([*command, address]) == 2
        assert f"No Dask scheduler answers at {address}" in capsys.readouterr().err
        assert run([*command, f"tcp://me:secret@{address}"]) == 2
        assert "secret" not in capsys.readouterr().err


def test_a_lost_scheduler_is_one_message(files):
    options = {"n_workers": 1, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(processes=False, **options) as local,
        Client(local.scheduler_address, timeout=1, set_as_default=False) as client,
    ):

        def close(stage, finished, _):
            if stage == "Fitting peers" and finished == 0:
                local.close()

        with pytest.raises(tagsift.InputError, match="scheduler is gone"), progress.listening(close):
            tagsift.learn(files / "history.parquet", client=client)
