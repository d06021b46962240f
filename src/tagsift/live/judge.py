"""Readings in, incident events out: the rows and the monitor together."""

from collections.abc import Iterable, Iterator

import numpy as np

from tagsift.analysis.incidents import Event
from tagsift.analysis.monitor import Monitor
from tagsift.errors import counted, listed
from tagsift.live.batch import Batch
from tagsift.live.decoding.decoder import Decoder
from tagsift.live.decoding.times import ROWS
from tagsift.live.rows.assembler import Assembler
from tagsift.live.rows.in_turn import InTurn
from tagsift.live.rows.progress import Progress, Rows
from tagsift.live.rows.rules import Rules

_ROLL_CALL_ROWS = 20


class Judge:
    def __init__(self, monitor: Monitor, decoder: Decoder, rules: Rules, progress: Progress) -> None:
        self.monitor, self._decoder, self._rules, self._progress = monitor, decoder, rules, progress
        self._made: Assembler | InTurn | None = None
        self._heard = np.zeros(len(monitor.model.names), bool)

    def _rows(self) -> Assembler | InTurn | None:
        """Made once the feed has shown what kind of times it has."""
        kind, health, count = self._decoder.times.habits.kind, self._decoder.health, len(self._heard)
        if self._made is None and kind is not None:
            if kind == ROWS or not self._rules.period:
                leap = 1 if kind == ROWS else self._rules.wait
                self._made = InTurn(count, leap, health, self._progress)
            else:
                self._made = Assembler(count, self._rules, health, self._progress)
        return self._made

    def progress(self) -> Progress:
        return self._made.progress() if self._made else self._progress

    def take(self, batches: Iterable[Batch], silence: int = 0) -> Iterator[Event]:
        """`silence` is how long the feed has been quiet, until these batches or until now."""
        if rows := self._rows():
            now, waited = self._decoder.times.now(), silence
            for batch in batches:
                yield from self._judge(rows.take(batch, now, silence))
                waited = 0
            yield from self._judge(rows.finished(now, waited))

    def flush(self, for_good: bool) -> Iterator[Event]:
        if rows := self._rows():
            yield from self._judge(rows.flush(self._decoder.times.now(), for_good))
            self._call_the_roll()

    def _judge(self, blocks: Iterable[Rows]) -> Iterator[Event]:
        health = self._decoder.health
        for stamps, readings in blocks:
            yield from self.monitor.advance(self._decoder.times.clock(), stamps, readings)[1]
            health.rows += len(stamps)
            if not self._heard.all():
                self._heard |= ~np.isnan(readings).all(axis=1)
                if health.rows >= _ROLL_CALL_ROWS:
                    self._call_the_roll()

    def _call_the_roll(self) -> None:
        """Say once which signals the feed does not seem to carry."""
        absent = [self.monitor.model.names[signal] for signal in np.flatnonzero(~self._heard)]
        if absent and self._decoder.health.rows:
            count = counted(len(absent), "signal")
            self._decoder.health.note(f"{count} of the model had no readings yet: {listed(absent)}.")
        self._heard[:] = True
