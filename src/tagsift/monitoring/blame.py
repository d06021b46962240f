"""Which signals explain a set of alarms."""

from dataclasses import dataclass

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.kernels.charts import NOTABLE
from tagsift.monitoring.evidence import Evidence

# If more sensors than this would have to be broken at once, it is the process that changed.
MOST_CULPRITS = 3
_SUSPECTS = 8
# A rival is named too unless it leaves this much more squared evidence unexplained.
_DECISIVE = 4.0


@dataclass(frozen=True)
class Verdict:
    """Attributes:
    culprits: Signals without which the other alarms fall silent. None if there are no such few.
    rivals: The signal, if any, that would explain them about as well as a single culprit does.
    dominant: Whether the first culprit has far more evidence against it than the others together.
    """

    culprits: list[int]
    rivals: tuple[int, ...] = ()
    dominant: bool = False


def blame(evidence: Evidence, alarmed: list[int], onset: int, column: int) -> Verdict:
    """Take away, one at a time, the signal whose absence leaves the least evidence on the others.

    On return the culprits are hidden from their peers.
    """
    culprits, rivals, left = list[int](), list[int](), np.array(alarmed)
    while len(left) and len(culprits) < MOST_CULPRITS:
        ranked, unexplained = _rank_suspects(evidence, left, onset, column, culprits)
        culprits.append(int(ranked[0]))
        close = ranked[1:2][unexplained[1:2] < unexplained[0] + _DECISIVE].tolist()
        rivals = [signal for signal in close if _explains(evidence, signal, culprits[-1], onset, column)]
        evidence.hide(culprits[-1], column, True)
        left = left[left != culprits[-1]]
        alarming = (evidence.shares(left, column).max(axis=1) > 1) | _overruns(evidence, left, column)
        left = left[alarming]
    if len(left):
        for signal in culprits:
            evidence.hide(signal, column, False)
        return Verdict([])
    if len(culprits) == 1:
        return Verdict(culprits, tuple(rivals), dominant=True)
    first, *others = _squared_evidence(evidence, np.array(culprits), onset, column)
    return Verdict(culprits, dominant=first > 4 * sum(others))


def _explains(evidence: Evidence, peer: int, signal: int, onset: int, column: int) -> bool:
    """Whether most of the evidence against a signal rests on one peer."""
    signals = np.array([signal])
    with evidence.without(peer, column):
        left = _squared_evidence(evidence, signals, onset, column)
    return bool(left < _squared_evidence(evidence, signals, onset, column) / 3)


def _overruns(evidence: Evidence, signals: Ints, column: int) -> np.ndarray:
    return np.asarray(
        (evidence.run_lengths(signals, column) > evidence.profile.limits.longest[signals]).any(axis=1)
    )


def _rank_suspects(
    evidence: Evidence, alarmed: Ints, onset: int, column: int, taken: list[int]
) -> tuple[Ints, Floats]:
    """The suspects, likeliest first, and the squared evidence that each leaves unexplained."""
    if (certain := _overruns(evidence, alarmed, column)).any():
        return alarmed[certain][:1], np.zeros(1)
    fits = evidence.profile.fits

    def free(signals: list[Ints]) -> Ints:
        found = np.setdiff1d(np.concatenate(signals), taken)
        return found[~evidence.distrusted[found] | np.isin(found, alarmed)]

    near = free([alarmed, *(fits.peers[signal] for signal in alarmed)])
    own = _squared_evidence(evidence, near, onset, column)
    order = np.argsort(-own, kind="stable")[:_SUSPECTS]
    suspects = near[order[own[order] >= min(own.max() / 16, NOTABLE**2)]]
    unexplained = -own[order[: len(suspects)]]
    if len(suspects) > 1:
        for place, suspect in enumerate(suspects.tolist()):
            readers = free([fits.dependents[suspect]])
            unexplained[place] -= _squared_evidence(evidence, readers, onset, column).sum()
            with evidence.without(suspect, column):
                unexplained[place] += _squared_evidence(evidence, readers, onset, column).sum()
    order = np.argsort(unexplained, kind="stable")
    return suspects[order], unexplained[order]


def _squared_evidence(evidence: Evidence, signals: Ints, onset: int, column: int) -> Floats:
    """Since the onset, and uncapped: capped charts would make a signal and its neighbours look alike."""
    charts = evidence.charts(signals, onset, column + 1, capped=False)[0]
    squares = np.mean(charts.max(axis=1).astype(np.float64) ** 2, axis=1)
    stuck = (evidence.run_lengths(signals, column) / evidence.profile.limits.longest[signals]).max(axis=1)
    return np.asarray(squares + (10 * stuck) ** 2)
