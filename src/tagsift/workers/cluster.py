"""Tasks on a Dask cluster."""

import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from distributed import Client

Task = TypeVar("Task")
Result = TypeVar("Result")


def map_cluster(
    client: Client, function: Callable[[Task], Result], tasks: Sequence[Task]
) -> Iterator[Result]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, pickle.dumps(function, 5), pure=False)
        running = deque(client.submit(_run, shared, pickle.dumps(task, 5), pure=False) for task in tasks)
    while running:
        yield running.popleft().result()


def _run(function: Callable[[Any], Result], task: bytes) -> Result:
    return function(pickle.loads(task))
