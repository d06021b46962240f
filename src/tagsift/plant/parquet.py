"""A Parquet file as a store: read in place, a few columns at a time, by this process or by a worker."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from tagsift.errors import InputError
from tagsift.plant import signals
from tagsift.plant.columns import Store, Stored

# About what a footer spends on one column of one row group.
_FOOTER_BYTES_A_CHUNK = 100
_FOOTER_BYTES_ON_A_WORKER = 2**28


@dataclass(frozen=True)
class _Version:
    """A file as it was when it was opened."""

    path: Path
    size: int
    modified: int

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Checks afterwards too, as the file may change while it is read."""
        self._check()
        try:
            yield
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            self._check()
            raise damaged(self.path, error) from None
        self._check()

    def _check(self) -> None:
        try:
            status = self.path.stat()
        except OSError:
            raise InputError(
                f"{self.path} is gone or cannot be reached. A large file is read as the work goes on, so "
                "leave it in place; on a cluster, every worker must see it under this path."
            ) from None
        # Machines that share a folder may round its times differently.
        if status.st_size != self.size or abs(status.st_mtime_ns - self.modified) > 1000:
            raise InputError(
                f"{self.path} has changed since it was opened. Run again once it is complete; on a cluster, "
                "every worker must see the same file, with the same time of change."
            )


class _Footer:
    """The lazy frame keeps the parsed footer, which for a wide file takes longer than most reads."""

    def __init__(self, version: _Version) -> None:
        with version.reading():
            self.scan = pl.scan_parquet(version.path, glob=False, hive_partitioning=False)
            width = len(self.scan.collect_schema())
            self.height: int = self.scan.select(pl.len()).collect().item()
            with version.path.open("rb") as file:
                file.seek(-8, os.SEEK_END)
                self.size = int.from_bytes(file.read(4), "little")
        # polars does not tell the size of the row groups.
        self.group_rows = min(self.height * width * 2 * _FOOTER_BYTES_A_CHUNK // self.size, self.height)


_footers: dict[_Version, _Footer] = {}
_footers_lock = threading.Lock()


def _remembered_footer(version: _Version) -> _Footer:
    """A worker gets task after task on the same files."""
    with _footers_lock:
        if version not in _footers:
            while sum(footer.size for footer in _footers.values()) > _FOOTER_BYTES_ON_A_WORKER:
                del _footers[next(iter(_footers))]
            _footers[version] = _Footer(version)
        return _footers[version]


@dataclass(eq=False)
class _Rows(Store):
    version: _Version
    first: int
    height: int
    footer: _Footer | None = None

    def __len__(self) -> int:
        return self.height

    def read(self, keys: Sequence[str], rows: slice) -> list[pl.Series]:
        footer, count = self.footer or _remembered_footer(self.version), rows.stop - rows.start
        scan, cells = footer.scan.slice(self.first + rows.start, count), []
        with self.version.reading():
            # For however few rows, polars fetches the columns of whole row groups.
            for share in signals.in_shares(keys, max(count, footer.group_rows), widest=len(keys)):
                cells += scan.select(pl.selectors.by_name(share)).collect().get_columns()
        return cells

    def part(self, keys: Sequence[str], rows: slice) -> Store:
        return _Rows(self.version, self.first + rows.start, rows.stop - rows.start, self.footer)

    def is_shared(self, key: str) -> bool:
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return _Rows, (self.version, self.first, self.height)


def open_parquet(path: Path) -> list[Stored]:
    """The file's columns, of which nothing is read yet."""
    status = path.stat()
    footer = _Footer(version := _Version(path.resolve(), status.st_size, status.st_mtime_ns))
    store, schema = _Rows(version, 0, footer.height, footer), footer.scan.collect_schema()
    # A year of daily files names each column 365 times.
    names = map(sys.intern, schema.names())
    return [Stored(name, dtype, store, name) for name, dtype in zip(names, schema.dtypes(), strict=True)]


def damaged(path: Path, error: BaseException) -> InputError:
    cause = str(error).partition("\n")[0][:200]
    return InputError(f"{path} is damaged or not a table ({cause}). Export it again.")
