"""Pick rows of stored columns, or put columns end to end, by noting what to read instead of reading it."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagsift.plant.columns import (
    Column,
    Store,
    Stored,
    common_dtype,
    end_to_end,
    grain,
    is_shared,
    keys_by_store,
    load,
    nulls,
    overlaps,
    portable,
)
from tagsift.plant.signals import in_shares

Positions = NDArray[np.integer]
SomeColumn = TypeVar("SomeColumn", bound=Column)

# To skip fewer rows saves less than another read costs.
_GAP_ROWS = 2**12


def gather(columns: Sequence[SomeColumn], index: pl.Series) -> list[SomeColumn]:
    """The rows at the positions in `index`; a null there gives a null."""
    if not (stores := keys_by_store(columns)):
        return cast("list[SomeColumn]", pl.DataFrame(columns)[index].get_columns() if columns else [])
    positions = index.cast(pl.Int32).fill_null(-1).to_numpy()
    picked = _picked(stores, positions)
    whole = index.count() == len(columns[0]) == np.count_nonzero(np.bincount(positions + 1)[1:])

    def moved(column: Stored) -> Stored:
        known = column.survey if whole else None
        survey = known and known._replace(empty=known.empty + index.null_count())
        return replace(column, store=picked[column.store], survey=survey)

    every: Sequence[Column] = columns
    return cast(
        "list[SomeColumn]",
        [moved(each) if isinstance(each, Stored) else each.gather(index) for each in every],
    )


def _picked(stores: Iterable[Store], positions: Positions) -> dict[Store, Store]:
    """Stores that shared their positions still do, or thousands of them would fill the memory."""
    picked: dict[Store, Store] = {}
    combined: dict[int, tuple[Positions, bool]] = {}
    for store in stores:
        base, earlier = (
            (store.store, store.positions) if isinstance(store, _Picked) and len(store) else (store, None)
        )
        if id(earlier) not in combined:
            own = positions if earlier is None else np.where(positions < 0, -1, earlier[positions])
            combined[id(earlier)] = own, bool((own[:1] == 0).all() and (np.diff(own) == 1).all())
        own, in_order = combined[id(earlier)]
        picked[store] = base if in_order and len(own) == len(base) else _Picked(base, own)
    return picked


def stack(parts: Sequence[Mapping[str, Column]], heights: Sequence[int]) -> list[Stored]:
    """One part under the other, with columns matched by name. Where a part lacks one, it is null."""
    store, dtypes = _Stacked(parts, heights), defaultdict(list)
    for part in parts:
        for name, column in part.items():
            dtypes[name].append(column.dtype)
    return [Stored(name, common_dtype(found), store, name) for name, found in dtypes.items()]


@dataclass(eq=False)
class _Stacked(Store):
    parts: Sequence[Mapping[str, Column]]
    heights: Sequence[int]

    @cached_property
    def _height(self) -> int:
        return sum(self.heights)

    def __len__(self) -> int:
        return self._height

    def read(self, keys: Sequence[str], rows: slice) -> list[pl.Series]:
        pieces = []
        for place, own in overlaps(self.heights, rows):
            present = self._present(place, keys)
            found = dict(zip(present, load(list(present.values()), own), strict=True))
            pieces.append([found[key] if key in found else nulls(own.stop - own.start) for key in keys])
        return [end_to_end(column) for column in zip(*pieces, strict=True)]

    def part(self, keys: Sequence[str], rows: slice) -> Store:
        parts, heights = [], []
        for place, own in overlaps(self.heights, rows):
            present = self._present(place, keys)
            parts.append(dict(zip(present, portable(list(present.values()), own), strict=True)))
            heights.append(own.stop - own.start)
        return _Stacked(parts, heights)

    def is_shared(self, key: str) -> bool:
        return all(is_shared(part[key]) for part in self.parts if key in part)

    @cached_property
    def grain(self) -> int:
        return max((grain(list(part.values())[-1:]) for part in self.parts), default=1)

    @property
    def file_rows(self) -> int:
        return max(self.heights, default=0)

    def _present(self, place: int, keys: Sequence[str]) -> dict[str, Column]:
        part = self.parts[place]
        return {key: part[key] for key in keys if key in part}


@dataclass(eq=False)
class _Picked(Store):
    """The rows of `store` at `positions`, where -1 is a null."""

    store: Store
    positions: Positions

    def __len__(self) -> int:
        return len(self.positions)

    def read(self, keys: Sequence[str], rows: slice) -> list[pl.Series]:
        positions = self.positions[rows]
        if positions[0] >= 0 and (np.diff(positions) == 1).all():
            return self.store.read(keys, slice(int(positions[0]), int(positions[-1]) + 1))
        if not len(needed := np.sort(positions[positions >= 0])):
            return [nulls(len(positions))] * len(keys)
        breaks = np.flatnonzero(np.diff(needed) > max(self.grain, _GAP_ROWS))
        starts, stops = needed[np.append(0, breaks + 1)], needed[np.append(breaks, -1)] + 1
        skipped = stops - np.cumsum(stops - starts)
        within = positions - skipped[np.searchsorted(starts, positions, side="right") - 1]
        index = pl.Series(within).scatter(np.flatnonzero(positions < 0), None).cast(pl.UInt32)
        stretches = list(map(slice, starts.tolist(), stops.tolist()))
        return [
            end_to_end(pieces).gather(index)
            for share in in_shares(keys, int((stops - starts).sum()), widest=len(keys))
            for pieces in zip(*(self.store.read(share, stretch) for stretch in stretches), strict=True)
        ]

    def part(self, keys: Sequence[str], rows: slice) -> Store:
        positions = self.positions[rows]
        if positions.max() < 0 or not any(map(self.is_shared, keys)):
            return super().part(keys, rows)
        first, last = int(positions[positions >= 0].min()), int(positions.max())
        return _Picked(self.store.part(keys, slice(first, last + 1)), np.maximum(positions - first, -1))

    def is_shared(self, key: str) -> bool:
        return self.store.is_shared(key)

    @property
    def grain(self) -> int:
        return self.store.grain

    @property
    def file_rows(self) -> int:
        return self.store.file_rows

    def __reduce__(self) -> tuple[Any, ...]:
        """Nearly all steps are 1, so they pack to almost nothing."""
        steps = np.diff(self.positions, prepend=0).astype("<i4")
        return _unpickle_picked, (self.store, zlib.compress(steps.tobytes(), 1))


def _unpickle_picked(store: Store, steps: bytes) -> _Picked:
    return _Picked(store, np.cumsum(np.frombuffer(zlib.decompress(steps), "<i4"), dtype=np.int32))
