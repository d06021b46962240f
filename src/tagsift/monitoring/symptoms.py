"""When a signal's trouble began, what kind it is, and what the signal should have read."""

from dataclasses import dataclass

import numpy as np

from tagsift.arrays import Floats
from tagsift.kernels.charts import FED_BY, ON_DELAY, SHIFT, SPANS
from tagsift.monitoring.charts import MISSING, OF_DEPARTURE, OF_LEVEL, RESTING, STUCK
from tagsift.monitoring.evidence import MEMORY, Evidence
from tagsift.monitoring.peers import DEPARTURE

PROCESS_CHANGE = "process change"
_LONGEST_DELAY = 30


@dataclass(frozen=True)
class Trace:
    """One signal's last `MEMORY` rows up to a column, in normal deviations.

    Attributes:
        series: The three residuals, then the reading.
        observed, predicted: The reading and what its peers say, both `delay` rows late.
        shares: Of each chart's limit, at the last row.
        runs, run_shares: Likewise the three runs, in rows and as shares of their limits.
        weakened: Whether a peer that matters to it is missing or distrusted.
    """

    series: Floats
    observed: Floats
    predicted: Floats
    delay: int
    deviation: Floats
    shares: Floats
    runs: Floats
    run_shares: Floats
    weakened: bool

    @classmethod
    def of(cls, evidence: Evidence, signal: int, column: int) -> "Trace":
        start, stop, signals = column + 1 - MEMORY, column + 1, np.array([signal])
        limits, delay = evidence.profile.limits, int(evidence.profile.fits.delay[signal, DEPARTURE])
        residuals, doubt = (part[0].astype(np.float64) for part in evidence.residuals(signals, start, stop))
        observed = evidence.values[signal, start - delay : stop - delay].astype(np.float64)
        runs = evidence.run_lengths(signals, column)[0].astype(np.float64)
        return cls(
            np.vstack([residuals, evidence.values[signal, start:stop]]),
            observed,
            observed - residuals[DEPARTURE],
            delay,
            limits.deviation[signal],
            evidence.shares(signals, column)[0],
            runs,
            runs / limits.longest[signal],
            bool(doubt[DEPARTURE, -1] > limits.deviation[signal, DEPARTURE] ** 2 / 4),
        )

    @property
    def follows_peers(self) -> bool:
        """The reading is far from normal, but its peers say the same."""
        level, departure = self.shares[OF_LEVEL].max(), self.shares[OF_DEPARTURE].max()
        return bool(level > max(2 * departure, 0.8) and self.run_shares.max() <= 1)

    @property
    def contradicted(self) -> bool:
        """Peers that usually tell its value well now say otherwise: the mark of a sensor, not the process."""
        return bool(
            self.deviation[DEPARTURE] < 0.5 and self.shares[OF_DEPARTURE].max() > self.shares[OF_LEVEL].max()
        )

    def age(self) -> int:
        """For how many rows, the last included, the signal has been abnormal."""
        if self.run_shares.max() > 1:
            return int(self.runs[self.run_shares.argmax()])
        chart = int(self.shares.argmax())
        source = FED_BY[chart]
        series = np.nan_to_num(self.series[source])
        if chart > SHIFT:
            series = (series / self.deviation[source]) ** 2 - 1
        # The likeliest start of a shift to today's mean: where the sum above half of it is largest.
        shift = series[-max(SPANS[chart], ON_DELAY) :].mean() or 1.0
        if chart > SHIFT:
            shift = min(max(shift, 1.0), 16.0)
        sums = np.cumsum(np.clip(series / shift, -2, 2)[::-1] - 0.5)
        return max(int(sums.argmax()) + 1, ON_DELAY) + self.delay * int(source < 2)

    def kind(self, age: int) -> str:
        if self.run_shares[MISSING] > 1:
            return "missing"
        repeats = self.runs[[STUCK, RESTING]]
        if self.run_shares.max() > 1 or (repeats.max() >= age - 1 and self.run_shares.max() > 1 / 3):
            return "frozen"
        rows = self._rows(age)
        return self._shape(rows) if len(rows) >= 3 else "offset"

    def drift_age(self, age: int) -> int:
        """A drift is well under way before it shows, so its line is followed back to where it was zero."""
        rows = self._rows(age)
        slope, intercept = np.polyfit(rows, self.series[DEPARTURE, rows], 1)
        return int(np.clip(MEMORY + intercept / (slope or np.inf), 1, MEMORY)) + self.delay

    def _rows(self, age: int) -> np.ndarray:
        rows = np.flatnonzero(~np.isnan(self.series[DEPARTURE]))
        return rows[rows >= MEMORY - max(age - self.delay, ON_DELAY)]

    def _shape(self, rows: np.ndarray) -> str:
        """The simplest account of the departure that leaves little of it over."""
        departure = self.series[DEPARTURE, rows]
        total, usual = np.mean(departure**2), self.deviation[DEPARTURE] ** 2
        about_mean = departure - departure.mean()
        about_line = departure - np.polyval(np.polyfit(rows, departure, 1), rows)
        if len(rows) >= 8 and self._delayed_error(rows) < min(total / 4, about_line.var()):
            return "delayed"
        growing = abs(departure[len(rows) // 2 :].mean()) > 1.25 * abs(departure[: len(rows) // 2].mean())
        slack = max(total / 16, 2 * usual)
        if growing and len(rows) >= 8 and about_line.var() < min(about_mean.var() / 1.5, slack):
            return "drift"
        if about_mean.var() < min(slack, total / 2):
            return "offset"
        rough = np.mean(np.diff(departure) ** 2) > total
        wider = np.mean(np.diff(self.observed[rows]) ** 2) > 0.75 * np.mean(np.diff(departure) ** 2)
        return "noisy" if rough and wider else "decoupled"

    def _delayed_error(self, rows: np.ndarray) -> float:
        """The least mean square departure if the signal now ran some rows behind its peers, or ahead."""
        errors = [np.inf]
        for shift in range(1, _LONGEST_DELAY + 1):
            late = rows[rows >= shift]
            early = late - shift
            for gaps in (
                self.observed[late] - self.predicted[early],
                self.observed[early] - self.predicted[late],
            ):
                if 2 * len(gaps := gaps[~np.isnan(gaps)]) > len(rows):
                    errors.append(np.mean(gaps**2))
        return float(min(errors))

    def worst(self, age: int) -> tuple[int, float, float]:
        """Of the rows since the onset, the furthest from expectation: rows back, observed and expected."""
        against_peers = not self.follows_peers
        observed, expected = (
            (self.observed, self.predicted) if against_peers else (self.series[3], np.zeros(MEMORY))
        )
        late = self.delay * against_peers
        if self.run_shares[MISSING] > 1:
            return 0, np.nan, 0.0
        back = int(np.nan_to_num(abs(observed - expected), nan=-1)[::-1][: max(age - late, 1)].argmax())
        return back + late, float(observed[-1 - back]), float(expected[-1 - back])
