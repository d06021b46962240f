"""Ctrl-C, SIGTERM and kills: what they leave on disk and on screen. And how long work shows itself."""

import os
import pty
import signal
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from queue import Queue

import pytest

from tagsift import InputError, progress
from tagsift.cli import commands, terminal, waiting
from tagsift.cli.demo import demo
from tagsift.report.folder import mark, replacing
from tagsift.workers.threads import map_threads

PATIENCE = 60

# The real entry point, around a command that has drafts open when it gets stuck in the given way.
COMMAND = """
import ctypes, signal, sys, time
from pathlib import Path
from tagsift.cli import commands, interrupt, main, terminal
from tagsift.report.folder import replacing

def ready():
    print("ready", flush=True)

def plainly():
    try:
        ready()
        while True:
            time.sleep(0.01)
    finally:
        print("unwound", flush=True)

def in_compiled_code():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    ready()
    ctypes.CDLL(None).sleep(1000)

def in_a_cleanup():
    try:
        plainly()
    finally:
        time.sleep(1000)

def in_disguise():
    try:
        plainly()
    except KeyboardInterrupt:
        print("A library's complaint", file=sys.stderr)
        raise ImportError

def dispatch(arguments):
    with terminal.showing_progress(), replacing(Path(arguments[0]), ["a", "b"]) as drafts:
        for draft in drafts.values():
            draft.write_text("new")
        globals()[arguments[1]]()

commands.dispatch = dispatch
if sys.argv[2] == "plainly":
    interrupt._UNWINDING_SECONDS = 1000
main.main()
"""


@pytest.fixture
def stuck():
    processes = []

    def start(folder, way, stderr=subprocess.PIPE):
        process = subprocess.Popen(
            [sys.executable, "-c", COMMAND, folder, way],
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | {"TERM": "xterm"},
            text=True,
        )
        processes.append(process)
        assert process.stdout.readline() == "ready\n"
        return process

    # A test run that was started in the background would pass on that SIGINT is ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield start
    signal.signal(signal.SIGINT, earlier)
    for process in processes:
        process.kill()
        process.communicate()


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def write(folder, text, names, stale=()):
    with replacing(folder, names, stale) as drafts:
        for draft in drafts.values():
            draft.write_text(text)


@pytest.mark.parametrize("way", ["plainly", "in_compiled_code", "in_a_cleanup", "in_disguise"])
@pytest.mark.parametrize(
    ("how", "status", "line"), [(signal.SIGINT, 130, "Interrupted."), (signal.SIGTERM, 143, "Terminated.")]
)
def test_a_signal_ends_a_command_and_leaves_nothing(way, how, status, line, stuck, tmp_path):
    process = stuck(tmp_path / "new" / "folder", way)
    process.send_signal(how)
    out, err = process.communicate(timeout=PATIENCE)
    lines = [each for each in err.splitlines() if not each.endswith("Working")]
    assert (process.returncode, lines, contents(tmp_path)) == (status, [line], {})
    assert way != "plainly" or out == "unwound\n"


def test_the_cursor_comes_back_and_earlier_files_stay(stuck, tmp_path):
    write(tmp_path, "old", ["a", "b"])
    screen, device = pty.openpty()
    process = stuck(tmp_path, "in_compiled_code", stderr=device)
    os.close(device)
    process.send_signal(signal.SIGINT)
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
        while piece := file.read(4096):
            shown += piece
    assert b"\x1b[?25l" in shown and shown.endswith(b"\x1b[?25hInterrupted.\r\n")
    assert contents(tmp_path) == {"a": "old", "b": "old"}


def test_drafts_of_a_killed_run_go_but_not_those_of_a_running_one(stuck, tmp_path):
    (tmp_path / ".tagsift-draft-of-the-user").mkdir()
    process = stuck(tmp_path, "plainly")
    write(tmp_path, "first", ["a"])
    assert len(contents(tmp_path)) == 3
    process.kill()
    process.wait()
    write(tmp_path, "second", ["a"])
    assert contents(tmp_path) == {"a": "second", ".tagsift-draft-of-the-user": False}


def test_stale_files_go_with_the_last_step(tmp_path):
    write(tmp_path, "old", ["a", "b", "other"])
    write(tmp_path, "new", ["a"], stale=["b", "absent"])
    assert contents(tmp_path) == {"a": "new", "other": "old"}


@pytest.mark.parametrize("step", range(6))
@pytest.mark.parametrize("trouble", [KeyboardInterrupt, PermissionError])
def test_trouble_at_any_rename_brings_all_earlier_files_back(step, trouble, tmp_path, monkeypatch):
    write(tmp_path, "old", ["a", "b", "stale"])
    steps, rename = iter(range(100)), Path.replace

    def failing(source, target):
        now = next(steps) == step
        if not (now and trouble is PermissionError):
            rename(source, target)
        if now:
            raise trouble

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises((KeyboardInterrupt, InputError)):
        write(tmp_path, "new", ["a", "b", "c"], stale=["stale"])
    assert contents(tmp_path) == {"a": "old", "b": "old", "stale": "old"}


def test_a_folder_is_never_replaced(tmp_path):
    (tmp_path / "b").mkdir()
    with pytest.raises(InputError, match="b is a folder"):
        write(tmp_path, "new", ["a", "b"])
    assert contents(tmp_path) == {"b": False}


def test_ctrl_c_does_not_wait_for_running_tasks_and_their_loops_end():
    begun, released, fates = threading.Event(), threading.Event(), Queue()

    def step(_):
        begun.set()
        assert released.wait(PATIENCE)

    def task(number):
        if not number:
            begun.wait(PATIENCE)
            raise KeyboardInterrupt
        try:
            fates.put(map_threads(step, range(2)))
        except BaseException as error:
            fates.put(error)

    with pytest.raises(KeyboardInterrupt):
        map_threads(task, range(2), n_jobs=2)
    released.set()
    assert isinstance(fates.get(timeout=PATIENCE), CancelledError)


@pytest.mark.parametrize(("items", "expected"), [(1, [0, 1, 3]), (3, [0, 1, 2, 3]), (5, [0, 1, 2, 3])])
def test_a_stage_ends_once_however_well_it_was_estimated(items, expected):
    heard = []
    with progress.listening(lambda _, done, total: heard.append(done)):
        assert len(list(progress.track("Reading", range(items), 3))) == items
    assert heard == expected


def test_nested_stages_share_one_line():
    stages, lines = waiting.Stages(), []
    with progress.listening(stages.record):
        for _ in progress.track("Scanning", range(2), 2):
            for _ in progress.track("Reading", range(4), 4):
                lines.append(stages.line())
                break
            lines.append(stages.line())
    assert [line.split(" ", 1)[1] for line in (*lines[2:], stages.line())] == [
        "Scanning 50%, Reading 0%",
        "Scanning 50%",
        "Working",
    ]


def test_without_a_terminal_a_line_comes_now_and_then(monkeypatch):
    monkeypatch.setattr(waiting, "_FIRST_LINE_SECONDS", 0.001)
    monkeypatch.setattr(waiting, "_LINE_SECONDS", 0.01)
    reader, writer = os.pipe()
    with os.fdopen(reader) as log, os.fdopen(writer, "w") as file:
        monkeypatch.setattr(sys, "stderr", file)
        with terminal.showing_progress():
            seen = [
                next(line for line in log if f"Scanning {share}%" in line)
                for share in progress.track("Scanning", [0, 50], 2)
            ]
    assert [line.split(" ", 1)[1] for line in seen] == ["Scanning 0%\n", "Scanning 50%\n"]


def test_a_reader_that_leaves_is_no_failure(tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n1,2\n3,4\n")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tagsift", "inspect", tmp_path / "data.csv"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, "")


@pytest.mark.parametrize("seed", [0, 1])
def test_a_demo_that_is_cut_short_keeps_no_report_of_another_plant(seed, tmp_path, monkeypatch):
    def cut_short(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(commands, "dispatch", cut_short)
    with pytest.raises(KeyboardInterrupt):
        demo(out=tmp_path)
    (tmp_path / "scan").mkdir()
    (report := tmp_path / "scan" / "report.html").write_text(mark("scan"))
    with pytest.raises(KeyboardInterrupt):
        demo(out=tmp_path, seed=seed)
    assert report.exists() == (seed == 0)
