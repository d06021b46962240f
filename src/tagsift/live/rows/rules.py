"""The durations by which rows are made, from the model and the user's options."""

from dataclasses import dataclass
from datetime import timedelta

from tagsift.analysis.model import Model
from tagsift.errors import InputError
from tagsift.live.options import LiveOptions
from tagsift.plant.durations import MICROSECOND, parse_duration
from tagsift.plant.grid import SECOND
from tagsift.readers.options import ReadOptions

_LINGER = 2 * SECOND


@dataclass(frozen=True)
class Rules:
    """Durations in microseconds. A phase or a hold of None is worked out from the feed.

    Attributes:
        outage: A silence of all tags that is longer than this is a gap, through which nothing is held.
        linger: How long an incomplete row waits by the wall clock, however fast the feed's time runs.
            A backlog may come tag by tag.
    """

    period: int
    wait: int
    phase: int | None = None
    hold: int | None = None
    outage: int | None = None
    linger: int = 0


def rules_for(model: Model, options: LiveOptions, read: ReadOptions) -> Rules:
    period, phase, hold = (
        None if (duration := read.duration(name)) is None else duration // MICROSECOND
        for name in ("period", "phase", "hold")
    )
    if period and model.step and period != model.step:
        raise InputError(
            f"The model was learned on a grid of {model.span(1)}. Leave out --period, or learn again."
        )
    period = period or model.step
    wait = max(2 * period, 10 * SECOND)
    if options.wait is not None:
        wait = (
            min(parse_duration(options.wait, "--wait", allow_zero=True), timedelta(days=365)) // MICROSECOND
        )
    return Rules(period, wait, phase, hold, linger=min(wait, _LINGER))
