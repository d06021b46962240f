"""How long work tells a listener where it is. With no listener it is silent."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)

# The last of these is told that kernels are being compiled, on whichever thread that happens.
announcers: list[Callable[[str], None]] = []


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Call `listener(stage, done, total)` for work that this thread starts inside the block.

    A stage begins with `done == 0` and ends with `done == total`, even if cut short. Stages may overlap.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    """Yield the items and report each as done when the next is asked for. `total` may be an estimate."""
    listener = _listener.get() or (lambda *_: None)
    listener(stage, 0, total)
    try:
        for done, item in enumerate(items, 1):
            yield item
            if done < total:
                listener(stage, done, total)
    finally:
        listener(stage, total, total)
