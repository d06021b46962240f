"""Read the next part of a file while the caller works on this one."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def one_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The items, none of which is `None`."""
    with ThreadPoolExecutor(1) as pool:
        item = next(items, None)
        while item is not None:
            ahead = pool.submit(lambda: next(items, None))
            yield item
            item = ahead.result()
