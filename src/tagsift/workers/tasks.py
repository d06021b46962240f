"""Run pure tasks on the caller's Dask cluster if there is one, and otherwise on threads."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from contextvars import ContextVar
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from tagsift import progress
from tagsift.workers.threads import map_threads

if TYPE_CHECKING:
    from tagsift.workers.cluster import Cluster

Task = TypeVar("Task")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

_cluster: "ContextVar[Cluster | None]" = ContextVar("cluster", default=None)


def takes_client(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Send the tasks of a call to the workers of its `client` keyword, if it has one."""

    @wraps(function)
    def call(*args: Arguments.args, **options: Arguments.kwargs) -> Result:
        if (client := options.get("client")) is None:
            return function(*args, **options)
        from tagsift.workers.cluster import Cluster

        token = _cluster.set(cluster := Cluster(client))
        try:
            return function(*args, **options)
        finally:
            _cluster.reset(token)
            cluster.close()

    return call


def on_cluster() -> bool:
    return _cluster.get() is not None


def map_tasks(
    function: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int | None = None, stage: str = ""
) -> list[Result]:
    """As `map_threads`, for work that may run in another process, and run twice if a worker dies.

    So `function` changes nothing, and it, the tasks and the results can be pickled. What all tasks need is
    bound to `function` with `partial`, which sends it once.
    """
    if (cluster := _cluster.get()) is None:
        with one_blas_thread():
            return map_threads(function, tasks, n_jobs, stage)
    with closing(cluster.map(function, tasks)) as results:
        return list(progress.track(stage, results, len(tasks)) if stage else results)


def one_blas_thread() -> AbstractContextManager[object]:
    """Our own threads use the cores. A threaded matrix product could also round differently."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1)
    return limit


@cache
def _libraries() -> Any:
    """Finding them takes longer than a small task."""
    import numpy  # noqa: F401  It loads the library.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
