"""The rows that are finished, and what is kept of those that are not."""

from dataclasses import dataclass, field

import numpy as np

from tagsift.arrays import Floats, Ints
from tagsift.live.batch import NEVER, Batch
from tagsift.live.rows.frontier import Frontier
from tagsift.live.rows.holds import Judged

# The rows' stamps, and their readings as signals × rows.
Rows = tuple[Ints, Floats]


@dataclass
class Progress:
    """All that a restart needs.

    Attributes:
        pending: The readings of unfinished rows, and the last one of each signal before them.
        opening: The first readings, until there are enough to tell where the grid lies.
        next_slot: The first unfinished row.
        broken: The time at which the connection was lost, until a later reading shows the gap.
        unconfirmed: The signals whose value has not been repeated since.
    """

    pending: Batch = field(default_factory=Batch)
    opening: Batch = field(default_factory=Batch)
    phase: int = 0
    frontier: Frontier | None = None
    next_slot: int = NEVER
    broken: int | None = None
    unconfirmed: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    judged: Judged | None = None
