"""Run independent tasks on threads, with results in task order."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from tagsift import progress
from tagsift.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")

_WORKER_NAME = "tagsift-worker"


@cache
def _cores() -> int:
    from joblib import cpu_count  # It honours affinity and container quotas.

    return int(cpu_count())


def thread_count(n_jobs: int | None = None) -> int:
    """`None` or -1 is every core, -2 all but one. Work that is already on a worker stays there."""
    if n_jobs == 0:
        raise InputError("The number of threads cannot be 0. Give 1 or more, or -1 for every core.")
    if threading.current_thread().name.startswith(_WORKER_NAME):
        return 1
    n_jobs = n_jobs or -1
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


def map_threads(
    function: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int | None = None, stage: str = ""
) -> list[Result]:
    """`[function(task) for task in tasks]`, reported as progress if `stage` names it.

    joblib's thread pool polls every 10 ms, which is longer than many whole fits take.
    """
    threads = min(thread_count(n_jobs), len(tasks))
    pool = ThreadPoolExecutor(threads, _WORKER_NAME) if threads > 1 else None
    try:
        results = pool.map(function, tasks) if pool else map(function, tasks)
        return list(progress.track(stage, results, len(tasks)) if stage else results)
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)
