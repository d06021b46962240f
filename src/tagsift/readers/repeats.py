"""Rows that share a time: harmless copies, the hour when clocks go back, or several series in one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from tagsift.arrays import Ints
from tagsift.errors import InputError, counted, listed
from tagsift.plant import columns, views
from tagsift.readers.account import Account
from tagsift.readers.track import Track


@dataclass(frozen=True)
class Repeats:
    """Attributes:
    copies: The rows with the time of another, that contradict it in nothing.
    clashes: The rows that do; `share` is their part of all rows, and `first` the earliest.
    sources: The files of the track with the most clashes; `by_tag` and `labelled` describe it too.
    """

    copies: int
    clashes: int = 0
    share: float = 0
    first: str = ""
    clock_change: bool = False
    sources: tuple[str, ...] = ()
    by_tag: bool = False
    labelled: bool = False

    @classmethod
    def among(cls, tracks: Sequence[Track], zoned: bool) -> "Repeats":
        """The tracks are in time order."""
        clashes = [_clashes(track) for track in tracks]
        count, rows = sum(map(len, clashes)), sum(len(track.times) for track in tracks)
        copies = rows - sum(len(track.distinct_times()) for track in tracks) - count
        if not count:
            return cls(copies)
        times = np.unique(np.concatenate(clashes)).astype("datetime64[us]")
        first = f"{times[0].item():%Y-%m-%d %H:%M:%S}{' UTC' * zoned}"
        clock_change = not zoned and all(_when_clocks_go_back(time.item()) for time in times)
        worst = tracks[int(np.argmax([len(own) for own in clashes]))]
        return cls(
            copies, count, count / rows, first, clock_change, worst.sources, worst.by_tag, bool(worst.kept)
        )

    @property
    def crowded(self) -> bool:
        """Whether so many rows share a time that they cannot be one series."""
        return self.share > 0.2 and not self.clock_change

    @property
    def _finding(self) -> str:
        rows = counted(self.clashes, "row")
        return f"{rows} with the time of another but different values, first at {self.first}"

    def refuse_several_series(self, thinning: bool) -> None:
        if self.crowded and len(self.sources) > 1 and not self.labelled:
            raise InputError(
                f"{listed(self.sources)} have the same tags and {self._finding}. If they are different "
                "assets, give one file at a time, or pick one with --asset or --sheet."
            )
        if self.crowded and self.by_tag and self.share > 0.4 and not thinning:
            raise InputError(
                f"{self.sources[0]} has {self._finding}. If it holds several assets, pick one with --asset "
                "and --asset-column; to use the last reading of each time, give --period."
            )

    def report(self, account: Account, fate: str) -> None:
        account.count(self.copies, "row", f"with the time of another and no different values; {fate}.")
        if self.clock_change:
            account.note(f"{self._finding}; {fate}. Clocks go back then: give --timezone to keep both hours.")
        elif self.clashes:
            account.note(f"{self._finding}; {fate}. If they are of several assets, pick one with --asset.")


def _clashes(track: Track) -> Ints:
    """The times of rows that contradict the row before."""
    times = track.times
    rows = np.flatnonzero(times[1:] == times[:-1])
    differs = np.zeros(len(rows), bool)
    pairs = pl.Series(np.concatenate([rows, rows + 1]), dtype=pl.UInt32)
    for share in columns.shares([*track.signals, *track.kept] if len(rows) else (), "Comparing"):
        for cells in columns.load(views.gather(share, pairs)):
            differs |= (cells[: len(rows)] != cells[len(rows) :]).fill_null(False).to_numpy()
    return times[rows[differs]]


def _when_clocks_go_back(time: datetime) -> bool:
    return time.month in (3, 4, 10, 11) and time.weekday() == 6 and time.hour < 4
