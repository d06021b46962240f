"""A table's signals, wherever they are: in memory, or in files that are read a part at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeVar, cast

import numpy as np
import polars as pl

from tagsift.arrays import Floats, Ints

Item = TypeVar("Item")
Rows = slice | Ints

ALL = slice(None)
CELLS_A_SHARE = 2**24


class Extent(NamedTuple):
    """How many readings a signal has, and the lowest and highest; None if it has none."""

    readings: int
    low: float | None
    high: float | None

    @classmethod
    def of(cls, signal: pl.Series) -> "Extent":
        return cls(signal.count(), cast("float | None", signal.min()), cast("float | None", signal.max()))


class Signals(ABC):
    """Named columns of floats. Missing is null; there is no NaN and no infinity.

    Rows are asked for as a slice or as rising positions. Any thread may read.
    """

    in_memory: ClassVar[bool]

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def __len__(self) -> int:
        """The rows."""

    @property
    @abstractmethod
    def extents(self) -> Mapping[str, Extent]: ...

    @abstractmethod
    def frame(self, names: Sequence[str], rows: Rows = ALL) -> pl.DataFrame: ...

    @abstractmethod
    def share(self, names: Sequence[str], rows: slice = ALL) -> "Signals":
        """A part for one task, made without reading it. Pickled, it says where Parquet files hold the
        readings, and carries those that another machine could not get.
        """

    @abstractmethod
    def renamed(self, names: Mapping[str, str]) -> "Signals": ...

    def read(self, names: Sequence[str], rows: Rows = ALL) -> Floats:
        """A new signals × rows array, with NaN for missing."""
        return by_signal(self.frame(names, rows))

    def blocks(self, names: Sequence[str], size: int) -> Iterator[pl.DataFrame]:
        """All rows in order, `size` at a time."""
        return self.frame(names).iter_slices(size)

    def shares(self, names: Sequence[str], rows: slice = ALL) -> list["Signals"]:
        """The signals in order, in parts that are small enough to read whole."""
        return [self.share(part, rows) for part in in_shares(names, len(range(len(self))[rows]))]

    @property
    def bands(self) -> int:
        """Into how many spans of rows to cut work on all signals, if it can be cut."""
        return 1


def in_shares(columns: Sequence[Item], rows: int, widest: int = 256) -> list[Sequence[Item]]:
    """Columns of so many rows, in parts that are small enough to hold in memory."""
    width = max(min(CELLS_A_SHARE // max(rows, 1), widest), 1)
    return [columns[first : first + width] for first in range(0, len(columns), width)]


def by_signal(frame: pl.DataFrame) -> Floats:
    """A new signals × rows array, with NaN for missing."""
    return np.require(frame.to_numpy(order="fortran").T, np.float64, ["C", "W"])


@dataclass(frozen=True, eq=False)
class InMemory(Signals):
    columns: pl.DataFrame
    in_memory = True

    @property
    def names(self) -> list[str]:
        return self.columns.columns

    def __len__(self) -> int:
        return self.columns.height

    @cached_property
    def extents(self) -> Mapping[str, Extent]:
        parts = (part.row(0) for part in (self.columns.count(), self.columns.min(), self.columns.max()))
        return dict(zip(self.names, map(Extent, *parts), strict=True))

    def frame(self, names: Sequence[str], rows: Rows = ALL) -> pl.DataFrame:
        return (self.columns if names == self.names else self.columns[list(names)])[rows]

    def share(self, names: Sequence[str], rows: slice = ALL) -> "InMemory":
        return InMemory(self.frame(names, rows))

    def renamed(self, names: Mapping[str, str]) -> "InMemory":
        return InMemory(self.columns.rename(dict(names)))
