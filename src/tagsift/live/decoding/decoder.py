"""What all formats share: the last step from cells to a batch of readings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tagsift.analysis.model import Model
from tagsift.arrays import Flags, Ints
from tagsift.errors import listed
from tagsift.live.batch import NEVER, Batch, Signals
from tagsift.live.decoding.quality import Quality
from tagsift.live.decoding.tags import Tags
from tagsift.live.decoding.times import Times
from tagsift.live.decoding.values import Values
from tagsift.live.health import MALFORMED, UNKNOWN, Health
from tagsift.readers.options import ReadOptions

LARGEST_MESSAGE = 4 * 2**20


class Decoder:
    def __init__(
        self, source: str, model: Model, options: ReadOptions, tags: Path | None, health: Health
    ) -> None:
        self.source, self.model, self.options, self.health = source, model, options, health
        self.tags = Tags(model.names, tags, health)
        self.times = Times(source, options, model.start is None, health)
        self.values = Values(source, model, options, health)
        self._qualities: dict[str, Quality] = {}

    def malformed(self, cause: str, message: str | bytes, place: str = "") -> None:
        text = message[:60].decode(errors="replace") if isinstance(message, bytes) else message[:60]
        self.health.skip(MALFORMED, 1, f"{place[:80] or self.source}: {text!r} {cause}.")

    def unknown(self, count: int) -> None:
        """Count messages that hold none of the model's signals."""
        cause = f"The feed has {listed(self.tags.unknown)}; the model has {listed(self.model.names)}."
        self.health.skip(UNKNOWN, count, f"{cause} See --tags.")

    def _bad_quality(self, heading: str, marks: Sequence[str]) -> Flags:
        heading = heading if heading in self._qualities or len(self._qualities) < 50_000 else "quality"
        if heading not in self._qualities:
            self._qualities[heading] = Quality(heading, self.options, self.health)
        return self._qualities[heading].bad(marks)

    def batch(
        self,
        times: Ints,
        signals: Signals,
        cells: Sequence[Any],
        kind: int,
        marks: Mapping[str, tuple[Any, Sequence[str]]] | None = None,
        written: bool = False,
    ) -> Batch:
        """`marks` has, for each heading of quality, the places of the readings and their marks."""
        values = self.values.read(cells, signals, written)
        for heading, (places, own) in (marks or {}).items():
            values[np.asarray(places)[self._bad_quality(heading, own)]] = np.nan
        return Batch(times, signals, values, kind).where(times != NEVER)
