"""Run pure tasks on the caller's Dask cluster if there is one, and otherwise on threads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from tagsift import progress
from tagsift.workers.threads import map_threads

if TYPE_CHECKING:
    from distributed import Client

Task = TypeVar("Task")
Result = TypeVar("Result")

_client: "ContextVar[Client | None]" = ContextVar("client", default=None)


@contextmanager
def using(client: "Client | None") -> Iterator[None]:
    """Send the tasks that this thread starts inside the block to the client's workers."""
    token = _client.set(client)
    try:
        yield
    finally:
        _client.reset(token)


def on_cluster() -> bool:
    return _client.get() is not None


def map_tasks(
    function: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int | None = None, stage: str = ""
) -> list[Result]:
    """As `map_threads`, for work that may run in another process, and run twice if a worker dies.

    So `function` changes nothing, and it, the tasks and the results can be pickled. What all tasks need is
    bound to `function` with `partial`, which sends it once.
    """
    if (client := _client.get()) is None:
        return map_threads(function, tasks, n_jobs, stage)
    from tagsift.workers.cluster import map_cluster

    results = map_cluster(client, function, tasks)
    return list(progress.track(stage, results, len(tasks)) if stage else results)
