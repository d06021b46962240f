"""Tasks on a Dask cluster.

Nothing is scattered. The scheduler holds every input, so it can redo the work of a worker that dies.
Values travel as bytes or in a box, because Dask would turn named tuples into plain ones.
"""

import hashlib
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from itertools import cycle
from types import SimpleNamespace
from typing import Any, TypeVar
from uuid import uuid4

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from tagsift import progress
from tagsift.errors import InputError
from tagsift.workers.tasks import one_blas_thread
from tagsift.workers.threads import as_worker

Task = TypeVar("Task")
Result = TypeVar("Result")

# Tasks are sent ahead of the result that is awaited, until there are this many or they are this large.
_MOST_TASKS, _MOST_BYTES = 2048, 2**28
_VERSION = version("tagsift")
_dump = partial(pickle.dumps, protocol=pickle.HIGHEST_PROTOCOL)


class Cluster:
    """A client, which stays its caller's, for the length of one analysis."""

    def __init__(self, client: Any) -> None:
        if not isinstance(client, Client) or client.asynchronous or client.status != "running":
            raise InputError("`client` must be an open, synchronous Dask client, like Client(address).")
        self._client = client
        self._sent: dict[bytes, Future] = {}
        with _explained():
            self._check_workers()

    def _check_workers(self) -> None:
        """Tasks name our functions, so a worker needs the same ones."""
        asked = [self._submit("version", version, "tagsift")]
        for future in progress.track("Waiting for a worker", asked, 1):
            try:
                theirs = f"tagsift {future.result()}"
            except ImportError:
                theirs = "no tagsift"
            future.release()
            if theirs != f"tagsift {_VERSION}":
                raise InputError(f"A worker has {theirs}. Install tagsift {_VERSION} on every worker.")

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Generator[Result, None, None]:
        """Results in task order. Tasks that are left when the caller stops are cancelled."""
        with _explained():
            yield from self._map(function, tasks)

    def _map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        shared, name = self._share(function), getattr(function, "func", function).__name__.strip("_")
        # Left to itself, Dask queues all tasks where their shared input happens to be.
        seats = [
            (seat, worker) for worker, threads in self._client.nthreads().items() for seat in range(threads)
        ]
        workers = cycle([worker for _, worker in sorted(seats)] or [None])
        waiting, running, size = deque(tasks), deque[tuple[Future, int]](), 0
        try:
            while waiting or running:
                while waiting and size < _MOST_BYTES and len(running) < _MOST_TASKS:
                    task = _dump(waiting.popleft())
                    running.append((self._submit(name, _run, task, *shared, worker=next(workers)), len(task)))
                    size += len(task)
                future, sent = running[0]
                yield pickle.loads(future.result())
                running.popleft()
                future.release()
                size -= sent
        finally:
            for future, _ in running:
                future.release()

    def close(self) -> None:
        """Free the workers' memory, even while a traceback keeps this object alive."""
        for future in self._sent.values():
            future.release()

    def _share(self, function: Callable[..., Any]) -> list[Future]:
        """The function and each argument bound to it. Those of the call before are not sent again."""
        bound = isinstance(function, partial) and not function.keywords
        sent, futures = {}, []
        for part in (function.func, *function.args) if bound else (function,):  # type: ignore[attr-defined]
            content = _dump(part)
            digest = hashlib.sha256(content).digest()
            if digest not in sent:
                sent[digest] = self._sent.pop(digest, None) or self._submit("input", _load, content)
            futures.append(sent[digest])
        self.close()
        self._sent = sent
        return futures

    def _submit(
        self, name: str, function: Callable[..., Any], *arguments: Any, worker: str | None = None
    ) -> Future:
        """`worker` is a preference: an idle one takes the task over, as does any if that one dies."""
        place = {"workers": worker, "allow_other_workers": True} if worker else {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, key=f"tagsift-{name}-{uuid4().hex}", **place)


def _load(content: bytes) -> SimpleNamespace:
    return SimpleNamespace(value=pickle.loads(content))


def _run(task: bytes, *shared: SimpleNamespace) -> bytes:
    function, *bound = (each.value for each in shared)
    with one_blas_thread():
        return _dump(as_worker(partial(function, *bound, pickle.loads(task))))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except KilledWorker:
        raise InputError(
            "Workers keep dying on one task, most likely out of memory. Give each more."
        ) from None
    except (CancelledError, ClosedClientError, OSError) as error:
        raise InputError(
            "The cluster's scheduler is gone, or cancelled the work. Check it, and run again."
        ) from error
