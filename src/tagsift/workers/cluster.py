"""Tasks on a Dask cluster.

Nothing is scattered. The scheduler holds every input, so it can redo the work of a worker that dies.
Values travel as bytes or in a box, because Dask would turn named tuples into plain ones.
"""

import hashlib
import pickle
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextvars import Context
from functools import partial
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any, TypeVar
from uuid import uuid4

from distributed import Client, Future, KilledWorker

from tagsift import progress
from tagsift.errors import InputError
from tagsift.workers.tasks import one_blas_thread
from tagsift.workers.threads import _cancelled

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
        self._check_workers()

    def _check_workers(self) -> None:
        """Tasks name our functions, so a worker needs the same ones."""
        asked = [self._submit("version", version, "tagsift")]
        for future in progress.track("Waiting for a worker", asked, 1):
            try:
                theirs = f"tagsift {_result(future)}"
            except ImportError:
                theirs = "no tagsift"
            future.release()
            if theirs != f"tagsift {_VERSION}":
                raise InputError(f"A worker has {theirs}. Install tagsift {_VERSION} on every worker.")

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Generator[Result, None, None]:
        """Results in task order. Tasks that are left when the caller stops are cancelled."""
        shared, running, waiting = self._share(function), deque[tuple[Future, int]](), deque(tasks)
        name = getattr(function, "func", function).__name__.strip("_")
        try:
            while waiting or running:
                room, batch = _MOST_BYTES - sum(size for _, size in running), list[bytes]()
                while waiting and room > 0 and len(running) + len(batch) < _MOST_TASKS:
                    batch.append(_dump(waiting.popleft()))
                    room -= len(batch[-1])
                running.extend((self._submit(name, _run, task, *shared), len(task)) for task in batch)
                yield pickle.loads(_result(running[0][0]))
                running.popleft()[0].release()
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

    def _submit(self, name: str, function: Callable[..., Any], *arguments: Any) -> Future:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, key=f"tagsift-{name}-{uuid4().hex}")


def _load(content: bytes) -> SimpleNamespace:
    return SimpleNamespace(value=pickle.loads(content))


def _run(task: bytes, *shared: SimpleNamespace) -> bytes:
    function, *bound = (each.value for each in shared)
    with one_blas_thread():
        context = Context()
        context.run(_cancelled.set, threading.Event())
        return _dump(context.run(function, *bound, pickle.loads(task)))


def _result(future: Future) -> Any:
    try:
        return future.result()
    except KilledWorker:
        raise InputError(
            "Workers keep dying on one task, most likely out of memory. Give each more."
        ) from None
    except CancelledError:
        raise InputError(
            "The cluster cancelled the work, or its scheduler is gone. Check it, and run again."
        ) from None
