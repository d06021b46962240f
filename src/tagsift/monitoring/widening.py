"""Algorithm 5: widen a data set with generated signals, for benchmarks."""

from dataclasses import dataclass

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.monitoring.history import moments


@dataclass(frozen=True)
class Widening:
    """Each generated signal is `gain * source + offset`, plus uniform noise smaller than the offset.

    Attributes:
        source: The column that each copies, or -1 for offset and noise alone.
        lag: Rows by which each trails its source.
    """

    source: Ints
    gain: Floats
    offset: Floats
    lag: Ints

    @classmethod
    def draw(cls, values: Floats, count: int, random: np.random.Generator, max_lag: int = 0) -> "Widening":
        """The paper gives no ranges. Here the gain and the offset are uniform on [-1, 1], the offset in
        deviations of the source, so that the outcome does not depend on units. It adds no lag."""
        source = random.integers(-1, values.shape[1], count)
        unit = np.append(moments(values.T)[1], 1)[source]
        gain, offset = random.uniform(-1, 1, (2, count))
        return cls(source, gain * (source >= 0), offset * unit, random.integers(0, max_lag + 1, count))

    def apply(self, values: Floats, random: np.random.Generator) -> Floats:
        """Rows × signals, followed by the generated ones. Lagged copies begin by repeating the first row."""
        rows = np.maximum(np.arange(len(values))[:, None] - self.lag, 0)
        copies = np.where(self.source >= 0, values[rows, self.source], 0)
        noise = random.uniform(-1, 1, copies.shape) * abs(self.offset)
        return np.hstack([values, self.gain * copies + self.offset + noise])
