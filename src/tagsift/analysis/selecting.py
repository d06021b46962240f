"""`scan --select`. A selection needs only the last few rows, so spans of time are independent tasks."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagsift.analysis.model import Model
from tagsift.analysis.readings import among, blocks, with_gaps
from tagsift.arrays import Ints
from tagsift.monitoring.history import spread_out
from tagsift.monitoring.selection import DELTA, ChangeStream
from tagsift.plant.table import Table
from tagsift.workers.tasks import map_tasks

_CELLS_A_SPAN, _MOST_SPANS = 2**23, 64


class _Span(NamedTuple):
    """Rows with their places on a grid without long gaps. Those before the place `start` only lead in."""

    table: Table
    places: Ints
    start: int


def select(table: Table, model: Model, k: int, n_jobs: int | None) -> NDArray[np.uint16]:
    """Rows × k: the places of the selected signals among the model's."""
    relations, k = model.normal.relations, min(k, len(model.names))
    places, reach = (
        spread_out(table.slots(), int(relations.windows.max(initial=0))),
        ChangeStream(relations, k, DELTA).reach,
    )
    # Whole thousands, because a group's ranking stands for a period of rows that must not be cut.
    size = 1000 * -(
        -max(_CELLS_A_SPAN // len(model.names), int(places[-1]) // _MOST_SPANS, 4 * reach) // 1000
    )
    names, spans = among(table, model.names), []
    for start, stop in pairwise(range(0, int(places[-1]) + size + 1, size)):
        rows = slice(*places.searchsorted([start - reach, stop]).tolist())
        part = Table(table.source, table.store.share(names, rows), states=table.states)
        spans.append(_Span(part, places[rows], start))
    return np.concatenate(map_tasks(partial(_select_span, model, k, n_jobs), spans, n_jobs, "Selecting"))


def _select_span(model: Model, k: int, n_jobs: int | None, span: _Span) -> NDArray[np.uint16]:
    stream, chosen = ChangeStream(model.normal.relations, k, DELTA, n_jobs), []
    origin = max(span.start - stream.reach, 0)
    stream.position, lead_in = origin, span.start - origin
    for rows, readings in blocks(span.table, model):
        filled, columns = with_gaps(readings, span.places - origin, rows)
        skipped = min(lead_in, filled.shape[1])
        stream.skip(filled[:, :skipped].T)
        mask = stream.update(filled[:, skipped:].T)[columns[columns >= skipped] - skipped]
        chosen.append(np.nonzero(mask)[1].astype(np.uint16).reshape(-1, k))
        lead_in -= skipped
    return np.concatenate(chosen)
