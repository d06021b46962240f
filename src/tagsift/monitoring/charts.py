"""The evidence kept on every signal, and its limits.

| Charts | Of | Finds |
|---|---|---|
| 0 to 2 | The reading: now, and its short and long mean | A level never seen |
| 3 to 5 | Its departure from its peers, likewise | Offset, drift, gain |
| 6 | The departure against its own recent mean | A step that a slow model error would hide |
| 7 | The departure against the peers' swing | Lost or gained correlation |
| 8 | The departure against the peers' slope | A changed lag |
| 9 | A surprise, what neither its peers nor its past predicted, that lasts | A jump |
| 10, 11 | The surprise, and what its past alone did not predict | Bursts |
| 12 to 15 | The short and long mean squares of those two | Noise, decoupling |

Beside these, three runs are counted: rows stuck at one value, rows at rest, and rows missing.
"""

from dataclasses import dataclass

import numpy as np

from tagsift.arrays import Floats, Ints, Singles
from tagsift.kernels.charts import CHARTS, LINEAR, NOTABLE, SPANS, STATE, run_charts, to_deviations
from tagsift.monitoring.peers import Fits

OF_LEVEL, OF_DEPARTURE = slice(0, 3), slice(3, 9)
SLOW_DEPARTURE = 5
STUCK, RESTING, MISSING = range(3)

_NOTABLE_SIZES = np.where(np.arange(CHARTS) < LINEAR, NOTABLE, NOTABLE**2 / 3)
# With these caps, one spike and its echoes in the next two rows cannot carry a mean over its limit.
CAPS = _NOTABLE_SIZES * np.maximum(np.array(SPANS) / 4, 2)


@dataclass(frozen=True)
class Limits:
    """Attributes:
    deviation: Signals × 4: the normal size of the three residuals, and of the movement.
    scale: Signals × charts: one normal deviation of each chart.
    limit: Signals × charts: where it alarms, in those deviations.
    rests: Signals × 3: the lowest reading, zero and the highest, at which a signal may rest for long.
    longest: Signals × 3: the runs that alarm.
    """

    deviation: Floats
    scale: Floats
    limit: Floats
    rests: Singles
    longest: Floats


def caps_for(limit: Floats) -> Floats:
    """A chart with a high limit takes more from each row, so that it can still get there."""
    return np.asarray(CAPS * (limit / NOTABLE) ** np.where(np.arange(CHARTS) < LINEAR, 1, 2))


def draw_charts(
    values: Singles,
    signals: Ints,
    start: int,
    fits: Fits,
    residuals: tuple[Singles, Singles],
    deviation: Floats,
    scale: Floats,
    cap: Floats,
    state: Floats | None = None,
    raw: bool = False,
) -> tuple[Singles, Singles]:
    """Signals × charts × rows in normal deviations (signed if `raw`), and signals × rows of movement."""
    rows = residuals[0].shape[2]
    state = np.zeros((len(signals), STATE)) if state is None else state
    charts, movement = (
        np.empty((len(signals), CHARTS, rows), np.float32),
        np.empty((len(signals), rows), np.float32),
    )
    run_charts(values, signals, start, fits.delay, *residuals, deviation, scale, cap, state, charts, movement)
    if not raw:
        to_deviations(charts)
    return charts, movement


def new_runs(signals: int) -> Floats:
    return np.tile([np.nan, 0.0, 0.0], (signals, 1))
