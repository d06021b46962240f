"""Checks on what was read from a file. Kernels trust every shape and index that they are given."""

import numpy as np

from tagsift.kernels.charts import CHARTS
from tagsift.monitoring.normal import Normal
from tagsift.monitoring.peers import Fits
from tagsift.monitoring.regimes import COMPARISONS
from tagsift.monitoring.relations import Relations
from tagsift.monitoring.scaling import Scaling
from tagsift.monitoring.segments import LONGEST_LAG

_FARTHEST_BACK = 4 * LONGEST_LAG


def require(holds: bool | np.bool_, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} do not fit")


def require_shapes(owner: object, **shapes: tuple[int, ...]) -> None:
    for name, shape in shapes.items():
        require(getattr(owner, name).shape == shape, f"{name} values")


def require_indices(indices: np.ndarray, count: int, what: str, lowest: int = 0) -> None:
    require(((indices >= lowest) & (indices < count)).all(), what)


def check_normal(normal: Normal, signals: int) -> None:
    regimes = normal.regimes
    require(0 < regimes.watched == len(normal.profiles) == len(normal.rows) <= len(regimes.centre), "modes")
    require_shapes(regimes, **dict.fromkeys(("centre", "spread"), (len(regimes.centre), signals)))
    require(0 <= normal.max_lag <= LONGEST_LAG, "lags")
    if running := regimes.running:
        require(0 <= running.signal < signals and running.comparison in COMPARISONS, "running conditions")
    _check_relations(normal.relations, signals)
    for profile in normal.profiles:
        _check_scaling(profile.scaling, signals)
        _check_fits(profile.fits, signals)
        limits, per_chart = profile.limits, (signals, CHARTS)
        require_shapes(limits, deviation=(signals, 4), scale=per_chart, limit=per_chart)
        require_shapes(limits, rests=(signals, 3), longest=(signals, 3))
        require(all((sizes > 0).all() for sizes in (limits.deviation, limits.scale, limits.limit)), "limits")


def _check_scaling(scaling: Scaling, signals: int) -> None:
    require_shapes(scaling, **dict.fromkeys(vars(scaling), (signals,)))
    require(np.isfinite(scaling.centre).all() and (scaling.scale > 0).all(), "scales")


def _check_relations(relations: Relations, signals: int) -> None:
    links, base = relations.links, relations.base
    _check_scaling(relations.scaling, signals)
    require_shapes(relations, **dict.fromkeys(("base", "lag", "sign", "overlap", "flat"), (signals,)))
    require_shapes(links, **dict.fromkeys(vars(links), (links.first.size,)))
    require_indices(base, signals, "groups", lowest=-1)
    require_indices(np.append(links.first, links.second), signals, "groups")
    require_indices(links.radius, _FARTHEST_BACK, "windows")
    require_indices(relations.overlap, _FARTHEST_BACK, "windows", lowest=1)
    require_indices(abs(np.append(links.lag, relations.lag)), _FARTHEST_BACK, "lags")


def _check_fits(fits: Fits, signals: int) -> None:
    terms = (signals, 3, most := fits.source.shape[-1])
    require_shapes(fits, delay=terms[:2], size=terms[:2], source=terms, lag=terms, weights=terms)
    require_shapes(fits, inverse=(*terms, most))
    require_indices(fits.size, min(most, 62) + 1, "fits", lowest=1)
    require_indices(fits.source, signals, "peers")
    require_indices(np.append(fits.lag, fits.delay), _FARTHEST_BACK, "lags")
    require(np.isfinite(fits.weights).all(), "weights")
