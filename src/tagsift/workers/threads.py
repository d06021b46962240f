"""Run independent tasks on threads, with results in task order."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextvars import Context, ContextVar
from functools import cache
from typing import TypeVar

from tagsift import progress
from tagsift.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")

# On a worker thread: whether its results are no longer wanted.
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


@cache
def _cores() -> int:
    from joblib import cpu_count  # It honours affinity and container quotas.

    return int(cpu_count())


def thread_count(n_jobs: int | None = None) -> int:
    """`None` or -1 is every core, -2 all but one. Work that is already on a worker stays there."""
    if n_jobs == 0:
        raise InputError("The number of threads cannot be 0. Give 1 or more, or -1 for every core.")
    if _cancelled.get():
        return 1
    n_jobs = n_jobs or -1
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


def map_threads(
    function: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int | None = None, stage: str = ""
) -> list[Result]:
    """`[function(task) for task in tasks]`, reported as progress if `stage` names it.

    KeyboardInterrupt does not wait for running tasks; they end at the next step of a `map_threads` of theirs.
    joblib's thread pool polls every 10 ms, which is longer than many whole fits take.
    """
    threads = min(thread_count(n_jobs), len(tasks))
    if threads <= 1:
        return _gather(_in_turn(function, tasks), len(tasks), stage)
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(threads, "tagsift-worker", _cancelled.set, (cancelled,))
    interrupted = False
    try:
        return _gather(map(_result, [pool.submit(function, task) for task in tasks]), len(tasks), stage)
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        cancelled.set()
        pool.shutdown(wait=not interrupted, cancel_futures=True)


def as_worker(work: Callable[[], Result]) -> Result:
    """Run `work` for a pool that is not ours. It then starts no threads either."""
    context = Context()
    context.run(_cancelled.set, threading.Event())
    return context.run(work)


def _gather(results: Iterator[Result], count: int, stage: str) -> list[Result]:
    return list(progress.track(stage, results, count) if stage else results)


def _in_turn(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    cancelled = _cancelled.get()
    for task in tasks:
        if cancelled and cancelled.is_set():
            raise CancelledError
        yield function(task)


def _result(future: Future[Result]) -> Result:
    # Once polars is imported, and on Windows, Ctrl-C does not end a wait that has no time limit.
    while not future.done():
        wait([future], 0.1)
    return future.result()
