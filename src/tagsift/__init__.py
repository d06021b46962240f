"""Find a plant's critical components and its failing sensors from sensor history."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tagsift.analysis.critical.find import find_critical as find_critical
    from tagsift.analysis.fleet import each_asset as each_asset
    from tagsift.analysis.inspect import inspect as inspect
    from tagsift.analysis.learn import learn as learn
    from tagsift.analysis.model import load as load
    from tagsift.analysis.monitor import Monitor as Monitor
    from tagsift.analysis.scan import scan as scan
    from tagsift.criticality.anchors import SamplingWarning as SamplingWarning
    from tagsift.criticality.metrics import f_measure as f_measure
    from tagsift.criticality.metrics import g_mean as g_mean
    from tagsift.criticality.metrics import utility as utility
    from tagsift.criticality.relief import ReliefF as ReliefF
    from tagsift.criticality.selector import ReliefSVMSelector as ReliefSVMSelector
    from tagsift.criticality.svm import CostSensitiveSVC as CostSensitiveSVC
    from tagsift.errors import InputError as InputError
    from tagsift.monitoring.classifier import CorrelationChangeClassifier as CorrelationChangeClassifier
    from tagsift.monitoring.mcfs import MCFS as MCFS
    from tagsift.monitoring.selector import CorrelationChangeSelector as CorrelationChangeSelector
    from tagsift.readers.options import ReadOptions as ReadOptions

# Names load on first use, because scikit-learn and numba take seconds to import.
_HOMES = {
    "CorrelationChangeClassifier": "monitoring.classifier",
    "CorrelationChangeSelector": "monitoring.selector",
    "CostSensitiveSVC": "criticality.svm",
    "InputError": "errors",
    "MCFS": "monitoring.mcfs",
    "Monitor": "analysis.monitor",
    "ReadOptions": "readers.options",
    "ReliefF": "criticality.relief",
    "ReliefSVMSelector": "criticality.selector",
    "SamplingWarning": "criticality.anchors",
    "f_measure": "criticality.metrics",
    "g_mean": "criticality.metrics",
    "utility": "criticality.metrics",
    "each_asset": "analysis.fleet",
    "find_critical": "analysis.critical.find",
    "inspect": "analysis.inspect",
    "learn": "analysis.learn",
    "load": "analysis.model",
    "scan": "analysis.scan",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tagsift' has no attribute {name!r}")
    return getattr(import_module(f"tagsift.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
