"""Time and peak memory of fresh processes, and of calls inside them."""

import os
import pickle
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

TAGSIFT = sys.executable, "-m", "tagsift"
_ROOT = Path(__file__).parent.parent
_LONG_CALL, _REPEAT_FOR, _MOST_REPEATS = 10, 1, 50

# A child's peak starts from its parent's, so the parent is this bare interpreter.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - started, usage.ru_maxrss * 1024, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_CALLER = """
import pickle, sys
function, arguments = pickle.load(sys.stdin.buffer)
with open(sys.argv[1], "wb") as file:
    pickle.dump(function(*arguments), file)
"""


class Run(NamedTuple):
    seconds: float
    peak: int


class Calls(NamedTuple):
    """The first call in a process, the best of all calls there, and the peak by the end of the first."""

    first: float
    best: float
    peak: int


def environment(cache):
    """`cache` is the folder for compiled kernels."""
    paths = [str(_ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {
        "NUMBA_CACHE_DIR": str(cache),
        "PYTHONPATH": os.pathsep.join(paths),
        "PYTHONWARNINGS": "ignore:Relief took",
    }


def run_process(command, cache, stdin=None, stdout=None):
    """`stdin` and `stdout` are paths."""
    with Path(stdin or os.devnull).open("rb") as source, Path(stdout or os.devnull).open("wb") as sink:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        done = subprocess.run(
            launch, stdin=source, stdout=sink, stderr=subprocess.PIPE, env=environment(cache)
        )
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr.decode()}")
    seconds, peak = done.stderr.split()[-2:]
    return Run(float(seconds), int(peak))


def run_function(function, arguments, cache, scratch):
    """The result of a call in a fresh process."""
    command, task = [sys.executable, "-c", _CALLER, scratch / "result"], pickle.dumps((function, arguments))
    subprocess.run(command, input=task, env=environment(cache), check=True)
    return pickle.loads((scratch / "result").read_bytes())


def resident(field, process="self"):
    """Bytes of `VmRSS`, or of its peak `VmHWM`."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def time_calls(prepare, *arguments):
    """`prepare(*arguments)` loads the input and returns the work to time. Long work is not repeated."""
    work = prepare(*arguments)
    first, peak, later = timed(work), resident("VmHWM"), []
    while first < _LONG_CALL and sum(later) < _REPEAT_FOR and len(later) < _MOST_REPEATS:
        later.append(timed(work))
    return Calls(first, min([first, *later]), peak)
