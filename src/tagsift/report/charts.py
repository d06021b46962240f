"""Charts as SVG paths in a square that the page stretches.

Labels are left to the page as HTML, so they stay text, and stay legible at any width.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from tagsift.arrays import Flags, Floats, Ints
from tagsift.report.axes import Axis

SIDE = 1000


class Mark(NamedTuple):
    """`style` is a class of the style sheet. Marks with a `label` are in the legend."""

    style: str
    path: str
    label: str = ""


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)

    def line(self, x: ArrayLike, y: ArrayLike, style: str, label: str = "", buckets: int = 400) -> Self:
        """Broken at NaN and at gaps in `x`, which must rise."""
        across, up = self.x.share(x), self.y.share(y)
        steps = np.diff(across)
        gap = max(3 / buckets, 5 * np.median(steps)) if len(steps) > 20 else np.inf
        kept = peaks(across, up, buckets)
        # A break narrower than a bucket cannot be seen.
        apart = np.diff(across[kept], prepend=-np.inf)
        broken = (apart >= gap) | (
            (apart > 2 / buckets)
            & (np.diff(kept, prepend=-1) > np.diff(np.cumsum(~np.isnan(up))[kept], prepend=0))
        )
        points = self._points(across[kept], up[kept])
        path = "".join(
            f"M{point}h0" if start else f"L{point}" for point, start in zip(points, broken, strict=True)
        )
        return self._add(f"line {style}", path, label)

    def dots(self, x: ArrayLike, y: ArrayLike, style: str, label: str = "") -> Self:
        points = dict.fromkeys(self._points(self.x.share(x), self.y.share(y)))
        return self._add(f"dots {style}", "".join(f"M{point}h0" for point in points), label)

    def band(self, x: Floats, low: Floats, high: Floats, style: str, label: str = "") -> Self:
        outline = self._points(self.x.share(np.r_[x, x[::-1]]), self.y.share(np.r_[low, high[::-1]]))
        return self._add(f"area {style}", "M" + "L".join(outline) + "Z" if outline else "", label)

    def spans(self, starts: ArrayLike, ends: ArrayLike, style: str, label: str = "") -> Self:
        """Stretches of `x` at full height, each wide enough to see."""
        covered = np.zeros(SIDE // 2, bool)
        for start, end in zip(
            *((self.x.share(each) * len(covered)).astype(int) for each in (starts, ends)), strict=True
        ):
            covered[max(min(start, len(covered) - 1), 0) : max(end + 1, 0)] = True
        return self._add(f"area {style}", _blocks(covered, 2, SIDE), label)

    def level(self, y: float, style: str, label: str = "") -> Self:
        return self.line([self.x.low, self.x.high], [y, y], style, label)

    def _points(self, across: Floats, up: Floats) -> list[str]:
        known = np.isfinite(across) & np.isfinite(up)
        places = (np.column_stack([across[known], 1 - up[known]]).clip(-1, 2) * SIDE).round().astype(int)
        return [f"{x} {y}" for x, y in places.tolist()]

    def _add(self, style: str, path: str, label: str) -> Self:
        self.marks.append(Mark(style, path, label))
        return self


def peaks(across: Floats, up: Floats, buckets: int) -> Ints:
    """The places of the lowest and highest value in each bucket of `across`, which runs from 0 to 1."""
    known = np.flatnonzero(~np.isnan(up))
    if len(known) <= 2 * buckets:
        return known
    values, starts = (
        up[known],
        np.flatnonzero(np.diff((across[known] * buckets).astype(int), prepend=-(2**62))),
    )
    sizes, kept = np.diff(starts, append=len(known)), []
    for extreme in (np.minimum, np.maximum):
        reached = np.flatnonzero(values == np.repeat(extreme.reduceat(values, starts), sizes))
        kept.append(reached[np.searchsorted(reached, starts)])
    return known[np.union1d(*kept)]


class HeatMap(NamedTuple):
    """A strip for each signal. `rows` gives its name and a path for each shade, lightest first."""

    title: str
    x: Axis
    legend: list[str]
    rows: list[tuple[str, list[str]]]


def heat_strip(columns: Floats, levels: list[float]) -> list[str]:
    return [_blocks(columns >= level, SIDE / len(columns), 1) for level in levels]


def _blocks(flags: Flags, width: float, height: int) -> str:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2) * width
    return "".join(f"M{left:.0f} 0H{right:.0f}V{height}H{left:.0f}Z" for left, right in edges.tolist())
