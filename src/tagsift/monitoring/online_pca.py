"""The paper's baseline: PCA that must give each row's coordinates before it sees the next row."""

import numpy as np

from tagsift.arrays import Floats


class OnlinePCA:
    """Online PCA in the manner of Boutsidis, Garber, Karnin and Liberty: directions are only ever added.

    Whenever the rows' residuals have gathered more than `threshold` of squared length along one direction,
    that direction joins the basis. The residuals' covariance is held as a frequent-directions sketch, so
    that 5,000 signals need no 5,000 × 5,000 matrix.
    """

    def __init__(self, signals: int, most: int, threshold: float) -> None:
        self.most, self.threshold = most, threshold
        self.basis = np.zeros((0, signals))
        self._sketch, self._kept = np.zeros((0, signals)), 2 * most
        # No direction can have gathered more than this, which spares most rows a decomposition.
        self._bound = 0.0

    def update(self, rows: Floats) -> Floats:
        """Take centred rows × signals; return rows × `most` coordinates, 0 for directions not yet found."""
        coordinates = np.zeros((len(rows), self.most))
        for row, out in zip(rows, coordinates, strict=True):
            if len(self.basis) < self.most:
                self._absorb(row - (self.basis @ row) @ self.basis)
            out[: len(self.basis)] = self.basis @ row
        return coordinates

    def _absorb(self, residual: Floats) -> None:
        self._sketch = np.vstack([self._sketch, residual])
        self._bound += float(np.vdot(residual, residual))
        if self._bound <= self.threshold and len(self._sketch) < 2 * self._kept:
            return
        squares, mixes = np.linalg.eigh(self._sketch @ self._sketch.T)
        squares, scaled = np.maximum(squares[::-1], 1e-300), mixes.T[::-1] @ self._sketch
        found = min(np.count_nonzero(squares > self.threshold), self.most - len(self.basis))
        self.basis = np.vstack([self.basis, scaled[:found] / np.sqrt(squares[:found, None])])
        squares, scaled = squares[found:], scaled[found:]
        if len(squares) >= 2 * self._kept:
            shrink = np.sqrt(1 - squares[self._kept] / squares[: self._kept])
            scaled = scaled[: self._kept] * shrink[:, None]
        self._sketch, self._bound = scaled, float(squares.max(initial=0))
