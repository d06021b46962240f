"""The one way in which kernels are compiled.

Kernels are serial and release the GIL; `workers.threads` spreads them over cores. numba's own
`parallel=True` dies after a fork. Its disk cache only notices changes to a kernel's own file, so a kernel
calls compiled helpers from its own file only.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import DTypeLike, NDArray

from tagsift import progress

Function = TypeVar("Function", bound=Callable[..., Any])

# What vector code needs, without the flags of `fastmath=True` that delete NaN and infinity checks.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Compile with floating-point operations in the order written."""
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """Compile with leave to reorder sums, so that they vectorise."""
    return _compile(function, fastmath=_REORDERING)


def inner_kernel(function: Function) -> Function:
    """A vector kernel that only other kernels call, and that allocates nothing.

    It counts no references, which threads would fight over, and compiles faster with no Python wrapper.
    """
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, error_model="numpy", fastmath=_REORDERING, **options))


def aligned(
    shape: tuple[int, ...], dtype: DTypeLike, make: Callable[..., NDArray[Any]] = np.zeros
) -> NDArray[Any]:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = make(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True)
    with suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled.enable_caching()
    return cast(Function, compiled)


class _Announcer(event.Listener):  # type: ignore[misc]
    """numba calls it when a function is not in the cache. It speaks once."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if progress.announcers and not self.said:
            self.said = True
            later = (
                "Later runs skip this step."
                if compilation.data["dispatcher"].stats.cache_path
                else "No folder can keep them for later runs; set NUMBA_CACHE_DIR to a writable one."
            )
            progress.announcers[-1](f"Compiling kernels for this processor. {later}")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Announcer())
