"""The readings since the last checkpoint, appended as they come, so that a kill loses none."""

import json
import os
import struct
import sys
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tagsift.errors import InputError
from tagsift.live.batch import Batch

# A record is its checkpoint's number, its length and its checksum; a line of JSON; and the arrays.
# The checkpoint's format version covers this layout too.
_HEAD = struct.Struct("<QQI")
_COLUMNS = ("<i8", "<i4", "<f8")


class Journal:
    """Holding it open also locks the state against a second watcher."""

    def __init__(self, path: Path) -> None:
        self.size = 0
        self._file = path.open("a+b")
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._file.close()
                raise InputError(
                    f"Another watch is using {path.with_suffix('')}. Stop it, or give another --state."
                ) from None

    def append(self, checkpoint: int, batches: Sequence[Batch], mark: Any) -> None:
        contents = {"mark": mark, "batches": [(batch.kind, len(batch)) for batch in batches]}
        parts = [json.dumps(contents).encode(), b"\n"]
        for batch in batches:
            columns = zip((batch.times, batch.signals, batch.values), _COLUMNS, strict=True)
            parts += (np.asarray(column, dtype).tobytes() for column, dtype in columns)
        body = b"".join(parts)
        self.size += self._file.write(_HEAD.pack(checkpoint, len(body), zlib.crc32(body)) + body)
        self._file.flush()

    def records(self, checkpoint: int) -> Iterator[tuple[list[Batch], Any]]:
        """Those that follow the checkpoint, up to one that a crash cut short."""
        size = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        while len(head := self._file.read(_HEAD.size)) == _HEAD.size:
            number, length, checksum = _HEAD.unpack(head)
            if (
                number != checkpoint
                or length > size
                or zlib.crc32(body := self._file.read(length)) != checksum
            ):
                return
            offset = body.index(b"\n") + 1
            contents, batches = json.loads(body[:offset]), []
            for kind, count in contents["batches"]:
                columns = []
                for dtype in _COLUMNS:
                    columns.append(np.frombuffer(body, dtype, count, offset).astype(dtype[1:]))
                    offset += columns[-1].nbytes
                batches.append(Batch(columns[0], columns[1], columns[2], kind))
            yield batches, contents["mark"]

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def clear(self) -> None:
        self._file.truncate(0)
        self.size = 0

    def close(self) -> None:
        self._file.close()
