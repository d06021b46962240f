"""The generated data: a plant's history, and a table of independent rows."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

FULL_ROWS, FULL_SIGNALS = 590_000, 5026
_START, _STEP = datetime(2024, 1, 1), timedelta(seconds=7)
_GROUP, _MOST_LAG, _CAUSE, _DOWNTIME = 5, 10, 7, 20
_BREAKS = {100: 201_666, 2002: 304_000, 4004: 560_000}  # Signal and first row, at the full size.


def _name(signal):
    return f"g{signal // _GROUP:04}_{signal % _GROUP}"


@dataclass(frozen=True)
class Plant:
    """Groups of five noisy float32 copies of a wandering source, with lags up to 10, a row every 7 s.

    One group ramps up over the 30 rows before each of up to 60 stops.

    Attributes:
        first_row: Where in the plant's life the rows begin. The groups and lags stay the same.
        broken: Three sensors have an offset for a fiftieth of the rows, and at most 2,000.
    """

    rows: int
    signals: int
    first_row: int = 0
    broken: bool = False

    def __str__(self):
        return f"{self.rows:,} × {self.signals:,}"

    @property
    def name(self):
        return f"plant-{self.rows}-{self.signals}-{self.first_row}{'-broken' * self.broken}"

    @property
    def later(self):
        """As many rows again, to scan."""
        return Plant(self.rows, self.signals, self.first_row + self.rows, broken=True)

    @property
    def broken_signals(self):
        return set(map(_name, self._breaks()))

    def log(self):
        times, stops = self._times(), self._design()[-1]
        return pl.DataFrame({"start": times[stops], "end": times[stops + _DOWNTIME]})

    def frame(self):
        return pl.concat(self.blocks())

    def blocks(self, size=122_880):
        from scipy.signal import lfilter  # Slow to import, and no timed process needs it.

        rng, memory, lags, stops = self._design()
        sources = [
            (lfilter([1], [1, -m], rng.normal(size=self.rows + _MOST_LAG)) * np.sqrt(1 - m * m)).astype("f4")
            for m in memory
        ]
        sources[_CAUSE % len(sources)][stops[:, None] + np.arange(-20, 10)] += np.linspace(
            0, 4, 30, dtype="f4"
        )
        times, half = self._times(), min(1000, self.rows // 100)
        breaks = {signal: row + half for signal, row in self._breaks().items()}
        for first in range(0, self.rows, size):
            stop = min(first + size, self.rows)
            columns = [times[first:stop]]
            for signal in range(self.signals):
                group, member = divmod(signal, _GROUP)
                source = sources[group][_MOST_LAG - lags[group, member] :]
                values = source[first:stop] + 0.1 * rng.standard_normal(stop - first, np.float32)
                if signal in breaks:
                    values += abs(np.arange(first, stop) - breaks[signal]) < half
                columns.append(pl.Series(_name(signal), values))
            yield pl.DataFrame(columns)

    def _breaks(self):
        return {
            signal * self.signals // FULL_SIGNALS: row * self.rows // FULL_ROWS
            for signal, row in _BREAKS.items()
            if self.broken
        }

    def _design(self):
        rng, groups = np.random.default_rng(0), -(-self.signals // _GROUP)
        memory, lags = rng.uniform(0.8, 0.98, groups), rng.integers(0, _MOST_LAG + 1, (groups, _GROUP))
        rng = np.random.default_rng(self.first_row) if self.first_row else rng
        gap = min(max(self.rows // 85, 150), 1000)
        slots = np.arange(gap, self.rows - gap, gap)
        count = min(60, len(slots) * 3 // 4)
        stops = np.sort(rng.choice(slots, count, replace=False)) + rng.integers(0, gap // 2, count)
        return rng, memory, lags, stops

    def _times(self):
        first = _START + self.first_row * _STEP
        return pl.datetime_range(first, first + (self.rows - 1) * _STEP, _STEP, eager=True).alias("time")


@dataclass(frozen=True)
class Disturbances:
    """Correlated signals, and failures in the LHC study's proportion that follow from four of them."""

    rows: int
    signals: int

    def __str__(self):
        return f"{self.rows:,} × {self.signals:,}"

    @property
    def name(self):
        return f"disturbances-{self.rows}-{self.signals}"

    def arrays(self):
        rng = np.random.default_rng(0)
        values = rng.normal(size=(self.rows, self.signals))
        values += 0.6 * rng.normal(size=(self.rows, 1))
        risk = values[:, :4].sum(axis=1) + rng.normal(size=self.rows)
        return values, (risk >= np.sort(risk)[-max(15, self.rows * 48 // 3670)]).astype(int)

    def blocks(self):
        values, labels = self.arrays()
        yield pl.DataFrame(values).with_columns(failed=labels)


def write_csv(blocks, file):
    for number, block in enumerate(blocks):
        block.write_csv(
            file, include_header=not number, float_precision=4, datetime_format="%Y-%m-%d %H:%M:%S"
        )


def write_parquet(blocks, file):
    """A row group for each block, so that the whole never has to fit in memory."""
    from pyarrow.parquet import ParquetWriter

    writer = None
    for block in blocks:
        table = block.to_arrow()
        writer = writer or ParquetWriter(file, table.schema, use_dictionary=False)
        writer.write_table(table, len(block))
    writer.close()
