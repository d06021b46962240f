"""Arrays in a temporary file that has no name, and so is never left behind."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagsift.errors import InputError


class Scratch:
    """The file is made at the first write. Any thread may write and read."""

    def __init__(self) -> None:
        self._file: io.BufferedRandom | None = None
        self._lock = threading.Lock()

    def write(self, values: NDArray[Any]) -> int:
        """Returns where they start."""
        with self._opened() as file:
            start = file.seek(0, io.SEEK_END)
            file.write(np.ascontiguousarray(values).data)
            file.flush()
            return start

    def read(self, start: int, into: NDArray[Any]) -> NDArray[Any]:
        with self._opened() as file:
            file.seek(start)
            file.readinto(into.data)
            return into

    @contextmanager
    def _opened(self) -> Iterator[io.BufferedRandom]:
        with self._lock:
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile()  # noqa: SIM115
                    weakref.finalize(self, _discard, self._file)
                yield self._file
            except OSError as error:
                raise InputError(
                    f"The data are too large for memory, and the temporary folder {tempfile.tempdir} cannot "
                    f"take them ({error.strerror}). Free some space, or set TMPDIR to a larger folder."
                ) from None


class Spilled:
    """A flat array that waits in a scratch file. `np.asarray` reads it."""

    def __init__(self, scratch: Scratch, values: NDArray[Any]) -> None:
        self._scratch, self._start = scratch, scratch.write(values)
        self._count, self._dtype = len(values), values.dtype

    def __len__(self) -> int:
        return self._count

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[Any]:
        return self._scratch.read(self._start, np.empty(self._count, self._dtype))


def _discard(file: io.BufferedRandom) -> None:
    with suppress(OSError):  # Closing tries again to write what a full disk refused.
        file.close()
