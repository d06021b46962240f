"""The loop of `watch`: fetch, store, acknowledge, judge, tell, and now and then write a checkpoint."""

import json
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np

from tagsift.analysis.incidents import Clock, Event, Incident, Time
from tagsift.analysis.model import Model
from tagsift.analysis.monitor import Monitor
from tagsift.errors import InputError, counted, listed
from tagsift.live.batch import Batch
from tagsift.live.decoding.decoder import Decoder
from tagsift.live.feeds.choice import address_of, name_of, open_feed
from tagsift.live.health import LIVE, LOST, MALFORMED, SILENT, UNKNOWN, Change, Health
from tagsift.live.judge import Judge
from tagsift.live.network import check_certificates
from tagsift.live.options import LiveOptions
from tagsift.live.outbox import Outbox
from tagsift.live.rows.progress import Progress
from tagsift.live.rows.rules import rules_for
from tagsift.live.sinks import sinks
from tagsift.live.state import Mark, State
from tagsift.plant.durations import format_duration
from tagsift.plant.grid import SECOND
from tagsift.readers.options import ReadOptions

# An incident's event, a change of the feed's status, or a note.
News = Event | Change | str

_POLL_SECONDS, _LAST_DELIVERY_SECONDS = 0.2, 5
_CHECKPOINT_SECONDS, _SYNC_SECONDS, _JOURNAL_BYTES = 300, 1, 2**26
# Each round has a fixed cost, so what trickles in is gathered: rows for a while, their parts for a moment.
_TRICKLE, _GATHER_ROWS_SECONDS, _GATHER_PARTS_SECONDS = 16, 0.4, 0.01
_SILENT_PERIODS, _SILENT_SECONDS = 10, 60


class Watcher:
    """Attributes:
    incidents: Those that are open. This and `last_time` may be read from another thread.
    """

    def __init__(
        self,
        source: str,
        model: Model,
        tell: Callable[[News], None],
        state: Path | None = None,
        options: LiveOptions | None = None,
        read: ReadOptions | None = None,
    ) -> None:
        options, read = options or LiveOptions(), read or ReadOptions()
        check_certificates(options)
        self.name, self.model, self.health, self._tell = name_of(source), model, Health(), tell
        self.incidents: list[Incident] = []
        self.last_time: Time | None = None
        self._stopping = self._unsaved = self._saved_undelivered = False
        self._decoder = Decoder(self.name, model, read, options.tags, self.health)
        rules, receivers = rules_for(model, options, read), sinks(options, address_of(source))
        with ExitStack() as stack:
            self._state = State(state, model, rules.period) if state else None
            if self._state:
                stack.callback(self._state.journal.close)
            checkpoint = self._state.load() if self._state else None
            self._feed = open_feed(source, self._decoder, options, rules.period, kept=bool(state))
            stack.callback(self._feed.close)
            if self._state and checkpoint:
                self._return_to(checkpoint.mark)
            monitor = self._state.monitor(checkpoint) if self._state and checkpoint else None
            self._resources = stack.pop_all()
        outage = self._feed.outage and max(rules.wait, self._feed.outage * rules.period)
        rules = replace(rules, hold=self._feed.hold if rules.hold is None else rules.hold, outage=outage)
        self._patience = rules.linger / SECOND
        self._silent_after = max(_SILENT_SECONDS, _SILENT_PERIODS * rules.period / SECOND)
        progress = checkpoint.progress if checkpoint else Progress()
        self._judge = Judge(monitor or Monitor(model), self._decoder, rules, progress)
        left = checkpoint.undelivered if checkpoint else {}
        self.outboxes = {
            kind: Outbox(str(address), send, self.health, left.get(kind, ()))
            for kind, (address, send) in receivers.items()
        }
        self._heard_at = self._saved_at = self._synced_at = self._may_save_at = time.monotonic()
        self._announce(())

    def stop(self) -> None:
        """Make `run` end cleanly. Safe in a signal handler."""
        self._stopping = True

    def warm_up(self) -> None:
        """Load or compile the kernels now, so that no connection times out meanwhile."""
        Monitor(self.model).advance(Clock(timed=False), np.arange(2), np.zeros((len(self.model.names), 2)))

    def run(self) -> None:
        """Until `stop`, or the end of the input. After an error, the state's journal has all that came."""
        with self._resources:
            if self._state:
                for batches, mark in self._state.since_checkpoint():
                    self._return_to(mark)
                    self._announce(self._judge.take(batches))
                self._save()
            while not (self._stopping or self._feed.ended):
                self._round()
            if not self._feed.ended and self.health.status == LIVE:
                self._round(0)  # What the feed has fetched ahead would be lost with it.
            if self._feed.ended or not self._state:
                self._announce(self._judge.flush(for_good=not self._state))
            self._finish()

    def _round(self, seconds: float = _POLL_SECONDS) -> None:
        bookmark, rows = self._feed.bookmark, self.health.rows
        batches = self._feed.poll(seconds)
        if self._state and (batches or self._feed.bookmark != bookmark):
            self._state.record(batches, self._mark())
        self._feed.confirm()
        readings = sum(map(len, batches))
        self.health.readings += readings
        silence = self._follow_silence(batches, readings)
        # Between the messages of a steady feed there is nothing to decide.
        due = batches or silence >= self._patience
        self._announce(self._judge.take(batches, int(silence * SECOND)) if due else ())
        if self._state:
            self._keep_state(self._state)
        rows = self.health.rows - rows
        if readings and (rows or readings) < _TRICKLE and self._feed.can_pause(rows):
            gather = (
                _GATHER_ROWS_SECONDS
                if rows and readings >= rows * len(self.model.names) / 2
                else _GATHER_PARTS_SECONDS
            )
            time.sleep(max(self._heard_at + gather - time.monotonic(), 0))

    def _follow_silence(self, batches: list[Batch], readings: int) -> float:
        """For how long a sound connection has brought nothing. Rows never time out on a lost one."""
        now, status = time.monotonic(), self.health.status
        silence = 0.0 if status == LOST else now - self._heard_at
        if batches or status == LOST:
            self._heard_at = now
        if readings and status == SILENT:
            self.health.become(LIVE)
        elif not batches and silence > self._silent_after:
            self.health.become(
                SILENT, f"no readings for {format_duration(timedelta(seconds=self._silent_after))}"
            )
        return silence

    def _announce(self, events: Iterable[Event]) -> None:
        """Events are told before they are saved, so a kill in between repeats one and loses none."""
        self._pass_on_news()
        for event in events:
            self._pass_on(event)
            self.incidents, self._unsaved = self._judge.monitor.incidents, True
        if self.last_time is None:
            self.incidents = self._judge.monitor.incidents
        self.last_time = self._judge.monitor.last_time
        self._pass_on_news()

    def _pass_on_news(self) -> None:
        while self.health.news:
            self._pass_on(self.health.news.popleft())

    def _pass_on(self, news: News) -> None:
        if not isinstance(news, str):
            for outbox in self.outboxes.values():
                outbox.put(json.dumps(news.to_dict()))
        self._tell(news)

    def _keep_state(self, state: State) -> None:
        now = time.monotonic()
        overdue = state.journal.size and now > self._saved_at + _CHECKPOINT_SECONDS
        # Once a sink has caught up, a restart should not send its events again.
        delivered = self._saved_undelivered and not any(self.outboxes.values())
        if (
            overdue
            or state.journal.size > _JOURNAL_BYTES
            or ((self._unsaved or delivered) and now > self._may_save_at)
        ):
            self._save()
        elif state.journal.size and now > self._synced_at + _SYNC_SECONDS:
            state.sync()
            self._synced_at = now

    def _save(self) -> None:
        assert self._state
        began = time.monotonic()
        undelivered = {kind: outbox.waiting() for kind, outbox in self.outboxes.items()}
        self._state.save(self._judge.monitor, self._mark(), self._judge.progress(), undelivered)
        self._saved_at, self._unsaved, self._saved_undelivered = (
            time.monotonic(),
            False,
            any(undelivered.values()),
        )
        # In a storm of events, checkpoints take at most a twentieth of the time.
        self._may_save_at = self._saved_at + 19 * (self._saved_at - began)

    def _finish(self) -> None:
        for outbox in self.outboxes.values():
            outbox.close(_LAST_DELIVERY_SECONDS)
            if outbox:
                fate = "That is kept in the state." if self._state else "--state would keep that."
                self.health.news.append(
                    f"{counted(len(outbox), 'event')} did not reach {outbox.name}. {fate}"
                )
        if self._state:
            self._save()
        self._pass_on_news()
        skipped = self.health.skipped
        if self._feed.ended and not self.health.readings and (skipped[MALFORMED] or skipped[UNKNOWN]):
            raise InputError(
                f"{self.name} had no readings of the model's signals ({listed(self.model.names)}), only "
                f'{self.health.summary()}. Give CSV with a header, or lines like {{"time": …, "TAG": 1.5}}.'
            )

    def _mark(self) -> Mark:
        return Mark(self._feed.bookmark, self._decoder.times.habits)

    def _return_to(self, mark: Mark) -> None:
        self._feed.bookmark, self._decoder.times.habits = mark.bookmark, mark.habits
