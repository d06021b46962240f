"""Axes: where a value lies, and round ticks for numbers, spans and dates."""

import math
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tagsift.arrays import Floats

_MOST_TICKS = 5  # What fits side by side on a phone.
_DATE_STEPS: dict[str, dict[str, float]] = {
    "%H:%M:%S": {"1s": 1, "5s": 5, "15s": 15, "30s": 30},
    "%H:%M": {"1m": 60, "2m": 120, "5m": 300, "15m": 900, "30m": 1800, "1h": 3600, "2h": 7200, "4h": 14400},
    "%a %H:%M": {"6h": 21600, "12h": 43200},
    "%d %b": {"1d": 86400, "2d": 172800, "4d": 345600, "1w": 604800, "2w": 1209600},
    "%b %Y": {"1mo": 2.63e6, "2mo": 5.26e6, "3mo": 7.89e6, "6mo": 1.58e7},
    "%Y": {"1y": 3.16e7, "2y": 6.32e7, "5y": 1.58e8, "20y": 6.32e8, "200y": math.inf},
}


class Axis(NamedTuple):
    label: str
    low: float
    high: float
    ticks: list[tuple[float, str]]

    def share(self, values: ArrayLike) -> Any:
        """0 at the low end and 1 at the high end."""
        return (np.asarray(values, float) - self.low) / (self.high - self.low)


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value + 0.0:.4g}"


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def numbers(label: str, *values: ArrayLike, margin: float = 0.05, whole: bool = False) -> Axis:
    """An axis that holds all the finite values."""
    known = np.concatenate([np.ravel(each) for each in values]).astype(float).clip(-1e300, 1e300)
    known = known[np.isfinite(known)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
    pad = margin * (high - low) if high - low > 1e-12 * abs(high) else max(0.01 * abs(high), 0.5)
    low, high = low - pad, high + pad
    rough = max((high - low) / _MOST_TICKS, whole)
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
    size = max(abs(low), abs(high))
    digits = math.floor(math.log10(size)) - math.floor(math.log10(step))
    form = (
        f",.{max(0, -math.floor(math.log10(step)))}f"
        if step >= 1e-4 and size < 1e7
        else f".{max(digits, 0)}e"
    )
    places = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    return Axis(label, low, high, [(place, format(place + 0.0, form)) for place in places.tolist()])


def span_unit(microseconds: float) -> tuple[float, str]:
    """The unit in which so long a span reads best, and its size."""
    units = (86400e6, "days"), (3600e6, "hours"), (60e6, "minutes")
    return next((unit for unit in units if microseconds >= 3 * unit[0]), (1e6, "seconds"))


def stamps(time: pl.Series) -> Floats:
    """Times as seconds, and row numbers as they are."""
    return (time.dt.epoch("us") / 1e6 if time.dtype.is_temporal() else time.cast(float)).to_numpy()


def times(time: pl.Series) -> Axis:
    """An axis for `stamps(time)`, labelled in the data's own zone."""
    low, high = stamps(time[[0, -1]]).tolist()
    if not time.dtype.is_temporal():
        return numbers("Row", [low, high], margin=0, whole=True)
    high = max(high, low + 1e-3)
    form, every, seconds = next(
        (form, every, seconds)
        for form, steps in _DATE_STEPS.items()
        for every, seconds in steps.items()
        if (high - low) / seconds <= _MOST_TICKS - (len(form) > 5)
    )
    first: datetime = time[0]
    probes = time[:1].extend_constant(first, 49) + pl.Series(
        [timedelta(seconds=(high - low) * step / 49) for step in range(50)]
    )
    marks = probes.dt.truncate(every).unique().sort()
    ticks = zip(stamps(marks).tolist(), marks.dt.strftime(form), strict=True)
    zone = getattr(time.dtype, "time_zone", None)
    label = f"Time, from {first:%d %b %Y}" if seconds < 2e6 else "Time"
    return Axis(with_unit(label, zone), low, high, [tick for tick in ticks if tick[0] >= low])
