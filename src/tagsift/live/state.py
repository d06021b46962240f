"""What `--state` keeps: a checkpoint that is replaced in one step, and a journal beside it."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tagsift import drafts
from tagsift.analysis.model import Model
from tagsift.analysis.monitor import Monitor
from tagsift.errors import InputError
from tagsift.live.batch import Batch
from tagsift.live.decoding.times import Habits
from tagsift.live.journal import Journal
from tagsift.live.rows.progress import Progress
from tagsift.monitoring.consistency import require
from tagsift.store import archive, records

FORMAT = archive.Format("watch state", 1, "Move it away to start afresh.")


@dataclass(frozen=True)
class Mark:
    """Where the feed stands, and how it writes its times."""

    bookmark: dict[str, str]
    habits: Habits


@dataclass(frozen=True)
class Checkpoint:
    """Attributes:
    number: Random. The journal's records carry it, so that those of another checkpoint are not replayed.
    monitor: The file that `Monitor.save` writes, which has a version of its own.
    undelivered: For each sink, the events that it has not taken yet.
    """

    number: int
    model: str
    period: int
    monitor: NDArray[np.int8]
    mark: Mark
    progress: Progress
    undelivered: dict[str, list[str]]


class State:
    def __init__(self, path: Path, model: Model, period: int) -> None:
        archive.check_replaceable(path, FORMAT)
        self.path, self._model, self._period, self._number = path, model, period, 0
        self._bookmark: dict[str, str] = {}
        with self._writing():
            self.journal = Journal(path.with_name(f"{path.name}.journal"))

    def load(self) -> Checkpoint | None:
        if not self.path.exists() or not self.path.stat().st_size:
            return None
        checkpoint = archive.read(self.path, FORMAT, Checkpoint, self._check)
        self._number, self._bookmark = checkpoint.number, checkpoint.mark.bookmark
        return checkpoint

    def _check(self, checkpoint: Checkpoint) -> None:
        if checkpoint.model != self._model.fingerprint:
            raise InputError(f"{self.path} holds the state of another model. {FORMAT.remedy}")
        if checkpoint.period != self._period:
            raise InputError(f"{self.path} was kept with another --period. {FORMAT.remedy}")
        progress, count = checkpoint.progress, len(self._model.names)
        for batch in (
            progress.pending,
            progress.opening,
            *([progress.frontier.parked] if progress.frontier else []),
        ):
            require(
                batch.times.shape == batch.signals.shape == batch.values.shape == (len(batch),), "readings"
            )
            require(bool(((batch.signals >= 0) & (batch.signals < count)).all()), "readings")
        if judged := progress.judged:
            require(judged.holds.shape == judged.evidence.shape == (count,), "holds")

    def monitor(self, checkpoint: Checkpoint) -> Monitor:
        with self._monitor_file() as file:
            file.write_bytes(checkpoint.monitor.tobytes())
            return Monitor.resume(self._model, file)

    def since_checkpoint(self) -> Iterator[tuple[list[Batch], Mark]]:
        for batches, news in self.journal.records(self._number):
            self._bookmark = self._bookmark | news["bookmark"]
            yield batches, Mark(self._bookmark, records.restore(Habits, news["habits"], {}))

    def record(self, batches: Sequence[Batch], mark: Mark) -> None:
        """Of the bookmark, which may hold a long heading, only what has changed is written."""
        news = {key: text for key, text in mark.bookmark.items() if self._bookmark.get(key) != text}
        self._bookmark = mark.bookmark
        with self._writing():
            self.journal.append(self._number, batches, {"bookmark": news, "habits": vars(mark.habits)})

    def sync(self) -> None:
        """Make the journal outlast a power cut too."""
        with self._writing():
            self.journal.sync()

    def save(
        self, monitor: Monitor, mark: Mark, progress: Progress, undelivered: dict[str, list[str]]
    ) -> None:
        with self._monitor_file() as file:
            monitor.save(file)
            packed = np.fromfile(file, np.int8)
        number, fingerprint = secrets.randbits(62), self._model.fingerprint
        checkpoint = Checkpoint(number, fingerprint, self._period, packed, mark, progress, undelivered)
        archive.write(self.path, FORMAT, checkpoint)
        self._number, self._bookmark = number, mark.bookmark
        with self._writing():
            self.journal.clear()

    @contextmanager
    def _monitor_file(self) -> Iterator[Path]:
        """The monitor saves to a file of its own, which messages call by the state's name."""
        with self._writing(), drafts.scratch(self.path.parent) as folder:
            file = folder / "monitor"
            try:
                yield file
            except InputError as error:
                raise InputError(str(error).replace(str(file), str(self.path))) from error

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Cannot write {self.path}: {error.strerror}. Free some space, or choose another place."
            ) from error
