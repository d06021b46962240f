"""A Parquet file as a store: read in place, a few columns at a time, by this process or by a worker."""

import os
import sys
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tagsift.errors import InputError
from tagsift.plant import signals
from tagsift.plant.columns import Store, Stored

# About what a footer spends on one column of one row group.
_FOOTER_BYTES_A_CHUNK = 100
# Parsed, a footer takes five times its size or more. Small ones are kept only while all fit the lower budget.
_SMALL_FOOTER, _LOWER_BUDGET, _UPPER_BUDGET = 2**21, 2**24, 2**28


@dataclass(frozen=True)
class _Version:
    """A file as it was when it was opened, with the size of its footer."""

    path: Path
    size: int
    modified: int
    footer: int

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


_scans: dict[_Version, pl.LazyFrame] = {}
_scans_lock = threading.Lock()


def _scan(version: _Version, schema: Mapping[str, pl.DataType] | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(
        version.path, glob=False, hive_partitioning=False, schema=schema, extra_columns="ignore"
    )


def _kept_scan(version: _Version) -> pl.LazyFrame | None:
    """A lazy frame holds its parsed footer, which for a wide file takes longer than most reads."""
    with _scans_lock:
        if version not in _scans:
            kept = list(_scans)
            if version.footer < _SMALL_FOOTER and sum(other.footer for other in kept) > _LOWER_BUDGET:
                return None
            while sum(other.footer for other in kept) > _UPPER_BUDGET:
                _scans.pop(kept.pop(0), None)
            scan = _scan(version)
            scan.select(pl.len()).collect_schema()
            _scans[version] = scan
        return _scans.get(version)


@dataclass(eq=False)
class _Rows(Store):
    version: _Version
    schema: Mapping[str, pl.DataType]
    rows: range
    group_rows: int
    width: int

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def grain(self) -> int:
        return self.group_rows

    def read(self, keys: Sequence[str], rows: slice) -> list[pl.Series]:
        own, cells = self.rows[rows], list[pl.Series]()
        with self.version.reading():
            kept = _kept_scan(self.version)
            # For however few rows, polars fetches the columns of whole row groups.
            for share in signals.in_shares(keys, max(len(own), self.grain), widest=len(keys)):
                if kept is None:
                    scan = _scan(self.version, self._schema(share))
                else:
                    scan = kept if len(share) == self.width else kept.select(pl.selectors.by_name(share))
                frame = scan[own.start : own.stop].collect()
                cells += frame.get_columns() if frame.columns == share else map(frame.get_column, share)
        return cells

    def part(self, keys: Sequence[str], rows: slice) -> Store:
        return _Rows(self.version, self._schema(keys), self.rows[rows], self.grain, self.width)

    def is_shared(self, key: str) -> bool:
        return True

    def _schema(self, keys: Sequence[str]) -> dict[str, pl.DataType]:
        return {key: self.schema[key] for key in keys}


def open_parquet(path: Path) -> list[Stored]:
    """The file's columns, of which nothing is read yet."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        file.seek(-8, os.SEEK_END)
        version = _Version(
            path.resolve(), status.st_size, status.st_mtime_ns, int.from_bytes(file.read(4), "little")
        )
    with version.reading():
        scan = _scan(version) if (kept := _kept_scan(version)) is None else kept
        # A year of daily files has each name and type 365 times.
        usual: dict[type, pl.DataType] = {pl.Float32: pl.Float32(), pl.Float64: pl.Float64()}
        schema = {
            sys.intern(name): usual.get(dtype.base_type(), dtype)
            for name, dtype in scan.collect_schema().items()
        }
        height = scan.select(pl.len()).collect().item()
    # polars does not tell the size of the row groups, so it is estimated, on the safe side.
    group_rows = min(2 * height * len(schema) * _FOOTER_BYTES_A_CHUNK // version.footer + 1, height)
    store = _Rows(version, schema, range(height), group_rows, len(schema))
    weakref.finalize(store, _scans.pop, version, None)
    return [Stored(name, dtype, store, name) for name, dtype in schema.items()]


def damaged(path: Path, error: BaseException) -> InputError:
    cause = str(error).partition("\n")[0][:200]
    return InputError(f"{path} is damaged or not a table ({cause}). Export it again.")
