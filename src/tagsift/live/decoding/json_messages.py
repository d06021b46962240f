"""JSON messages: an object with many tags, one with a tag and a value, lists of them, or a bare value."""

import json
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from tagsift.live.batch import REPORTED, Batch, Signals
from tagsift.live.decoding.decoder import LARGEST_MESSAGE, Decoder
from tagsift.live.decoding.tags import NO_SIGNAL
from tagsift.live.decoding.times import Written
from tagsift.readers import vocabulary
from tagsift.readers.options import is_off

_DEEPEST, _MOST_KEYS_REMEMBERED = 4, 500_000
_NESTING, _WRAPPERS = (dict, list), ("values", "fields", "data", "payload", "metrics", "readings")
_decode = json.JSONDecoder().decode


@dataclass(frozen=True, slots=True)
class _Shape:
    """What the keys of one kind of object mean.

    Attributes:
        signals: Of the keys that are `tags`, in an object of many; else of the path, if that names one.
        nested: The keys that hold further objects.
        empty: The keys that were null, and so may turn out to.
    """

    time: str | None
    tag: str | None
    value: str | None
    quality: str | None
    signals: Signals
    tags: list[bool]
    nested: list[str]
    empty: list[str]

    def fits(self, content: dict[str, Any]) -> bool:
        return all(type(content[key]) in _NESTING for key in self.nested) and not any(
            type(content[key]) in _NESTING for key in self.empty
        )


class JsonMessages:
    """Collects messages until `batch` is called."""

    def __init__(self, decoder: Decoder, stamp_on_arrival: bool) -> None:
        """A message without a time is stamped on arrival, or else is the next row."""
        self.decoder, self.stamp_on_arrival = decoder, stamp_on_arrival
        self._shapes: dict[tuple[str, ...], _Shape] = {}
        self._remembered = 0
        self._single = np.arange(len(decoder.model.names), dtype=np.int32)[:, None]
        self._clear()

    def _clear(self) -> None:
        self._times: list[Written | None] = []
        self._signals: list[Signals] = []
        self._cells: list[Any] = []
        self._marks: dict[str, tuple[list[int], list[str]]] = {}

    def add(self, message: str | bytes, path: str = "") -> None:
        if len(message) > LARGEST_MESSAGE:
            return self.decoder.malformed(f"is longer than {LARGEST_MESSAGE:,} bytes", message, path)
        text = message.decode(errors="replace") if isinstance(message, bytes) else message
        try:
            content = _decode(text)
        except (ValueError, RecursionError):
            # A topic's payload may be a plain word or number, such as ON or 21,5.
            content = text.strip()
            if not path or content.startswith(("{", "[")) or not content.isprintable():
                return self.decoder.malformed("is not valid JSON", message, path)
        before = len(self._times)
        self._take(content, path, None, 0)
        if len(self._times) == before:
            if self.decoder.tags.unknown:
                return self.decoder.unknown(1)
            self.decoder.malformed("holds no reading", message, path)
        return None

    def _take(self, content: Any, path: str, time: Any, depth: int) -> None:
        if type(content) is dict:
            shape = self._shapes.get((path, *content))
            if shape is None or ((shape.nested or shape.empty) and not shape.fits(content)):
                shape = self._learn(path, content)
            if shape.time:
                time = content[shape.time]
                time = time if type(time) in (str, int, float) else str(time)
            if shape.value:
                self._take_one(content, shape, path, time)
            elif len(shape.signals):
                self._take_many(content, shape, time)
            for key in shape.nested if depth < _DEEPEST else ():
                inner = path if key.lower() in _WRAPPERS else f"{path}/{key}".lstrip("/")
                self._take(content[key], inner, time, depth + 1)
        elif type(content) is list:
            for item in content if depth < _DEEPEST else ():
                if type(item) is dict:
                    self._take(item, path, time, depth + 1)
        elif path and (signal := self.decoder.tags.find(path)) != NO_SIGNAL:
            self._append(time, self._single[signal])
            self._cells.append(content)

    def _take_one(self, content: dict[Any, Any], shape: _Shape, path: str, time: Any) -> None:
        signal = (
            self.decoder.tags.find(path, str(content[shape.tag]), stated=True) if shape.tag else NO_SIGNAL
        )
        if signal != NO_SIGNAL or len(shape.signals):
            self._append(time, shape.signals if signal == NO_SIGNAL else self._single[signal])
            self._cells.append(content[shape.value])
            if shape.quality:
                self._mark(shape.quality, content[shape.quality], 1)

    def _take_many(self, content: dict[Any, Any], shape: _Shape, time: Any) -> None:
        self._append(time, shape.signals)
        self._cells += compress(content.values(), shape.tags)
        if shape.quality:
            self._mark(shape.quality, content[shape.quality], len(shape.signals))

    def _append(self, time: Written | None, signals: Signals) -> None:
        self._times.append(self.decoder.times.arrival() if time is None and self.stamp_on_arrival else time)
        self._signals.append(signals)

    def _mark(self, heading: str, mark: Any, count: int) -> None:
        places, marks = self._marks.setdefault(heading, ([], []))
        places += range(len(self._cells) - count, len(self._cells))
        marks += ["" if mark is None else str(mark)[:80]] * count

    def _learn(self, path: str, content: dict[str, Any]) -> _Shape:
        options, tags = self.decoder.options, self.decoder.tags
        nested = [key for key, value in content.items() if type(value) in _NESTING]
        plain = content.keys() - nested
        signals = [tags.find(path, key) if key in plain else NO_SIGNAL for key in content]
        rest = [key for key, signal in zip(content, signals, strict=True) if signal < 0 and key in plain]

        def role(given: str | None, patterns: vocabulary.Role, *short: str) -> str | None:
            if given:
                return given if given in content else None
            found = vocabulary.with_role(rest[:20] + rest[20:][-10:], patterns)
            return next(iter(found or [key for key in short if key in rest]), None)

        time = None if is_off(options.time) else role(next(iter(options.time), None), vocabulary.TIME)
        value = role(options.value_column, vocabulary.VALUE, "v") if max(signals, default=-1) < 0 else None
        tag = role(options.tag_column, vocabulary.TAG, "id") if value else None
        # Among many tags, a `status` is more likely the machine's than the readings'.
        quality = (
            role(options.quality_column, vocabulary.QUALITY) if value or options.quality_column else None
        )
        for key in filter(None, (time, value, tag, quality)):
            tags.unknown.pop(f"{path}/{key}".lstrip("/")[:80], None)
        own = [tags.find(path)] if value and path else signals
        known = np.array([signal for signal in own if signal != NO_SIGNAL], np.int32)
        empty = [key for key, cell in content.items() if cell is None]
        shape = _Shape(time, tag, value, quality, known, [signal >= 0 for signal in signals], nested, empty)
        self._remembered += len(content) + 10 + (len(path) + sum(map(len, content))) // 50
        if self._remembered > _MOST_KEYS_REMEMBERED:
            self._shapes, self._remembered = {}, 0
        self._shapes[path, *content] = shape
        return shape

    def batch(self, kind: int = REPORTED) -> list[Batch]:
        times, signals, cells, marks = self._times, self._signals, self._cells, self._marks
        if not times:
            return []
        self._clear()
        timed = np.array([time is not None for time in times])
        stamps = np.empty(len(times), np.int64)
        stamps[timed] = self.decoder.times.stamps([time for time in times if time is not None])
        if not timed.all():
            stamps[~timed] = self.decoder.times.next_rows(int(np.count_nonzero(~timed)))
        stamps = np.repeat(stamps, list(map(len, signals)))
        return [self.decoder.batch(stamps, np.concatenate(signals), cells, kind, marks)]
