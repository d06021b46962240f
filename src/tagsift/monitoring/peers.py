"""What each signal should read, given a few lag-aligned peers and its own past."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tagsift.arrays import Floats, Ints, Singles
from tagsift.kernels.regression import fit_residuals

# The three fits of a signal: on its peers, on its peers and its own past, and on its own past.
DEPARTURE, SURPRISE, STEP = range(3)


@dataclass(frozen=True)
class Fits:
    """Signals × fits × terms, as `kernels.regression.fit_residuals` reads them.

    Attributes:
        delay: A signal that leads its peers is judged this many rows late, once they have caught up.
        inverse: Of the terms' mean products. It gives the fit without any of them.
    """

    delay: Ints
    size: Ints
    source: Ints
    lag: Ints
    weights: Floats
    inverse: Floats

    @cached_property
    def reach(self) -> int:
        """How many rows back the fits read."""
        return int(max(self.lag.max(), self.delay.max()))

    @cached_property
    def peers(self) -> list[Ints]:
        """For each signal, the others that its fits read."""
        return [np.setdiff1d(sources, [signal]) for signal, sources in enumerate(self.source)]

    @cached_property
    def dependents(self) -> list[Ints]:
        """For each signal, the others whose fits read it."""
        readers: list[list[int]] = [[] for _ in self.source]
        for signal, peers in enumerate(self.peers):
            for peer in peers.tolist():
                readers[peer].append(signal)
        return [np.array(signals, np.int64) for signals in readers]

    def neighbours(self, signals: Iterable[int]) -> set[int]:
        """The signals, those that they read, and those that read them."""
        return {n for s in signals for n in (s, *self.peers[s].tolist(), *self.dependents[s].tolist())}

    def residuals(
        self, values: Singles, trusted: Singles, signals: Ints, start: int, stop: int
    ) -> tuple[Singles, Singles]:
        """Signals × fits × rows: the residuals, and the variance that missing peers add to them."""
        residual, doubt = np.empty((2, len(signals), 3, stop - start), np.float32)
        fits = self.delay, self.size, self.source, self.lag, self.weights, self.inverse
        fit_residuals(values, trusted, signals, start, *fits, residual, doubt)
        return residual, doubt
