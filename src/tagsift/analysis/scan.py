"""Replay history against a model."""

import os
from collections import deque
from typing import TYPE_CHECKING

import numpy as np

from tagsift.analysis import selecting
from tagsift.analysis.model import Model, as_model
from tagsift.analysis.readings import check_fit, on_model_grid, with_model_names
from tagsift.analysis.replay import Replay
from tagsift.analysis.showing import named, recorded
from tagsift.analysis.sweep import Sweep
from tagsift.errors import InputError
from tagsift.readers.options import ReadOptions
from tagsift.readers.table import Source, read_table
from tagsift.workers.tasks import takes_client

if TYPE_CHECKING:
    from distributed import Client


@takes_client
def scan(
    data: Source,
    model: Model | str | os.PathLike[str],
    *,
    select: int | None = None,
    out: str | os.PathLike[str] | None = None,
    read: ReadOptions | None = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Replay:
    """Run the monitor over a history and collect its incidents.

    Args:
        data: A path, several paths, or a polars or pandas frame.
        model: What `learn` returned, or the path of its file.
        select: Also select this many signals at each row, by correlation change.
        out: A folder for the report. Unlike `Replay.write`, this writes the tables during the scan.
        read: Overrides for reading the data. The period is the model's.
        n_jobs: Threads; by default one for each core.
        client: A Dask client, whose workers then share the work.
    """
    if select is not None and select < 1:
        raise InputError(f"Cannot select {select} signals. Give 1 or more.")
    model_name, model = named(model), as_model(model)
    table = with_model_names(read_table(data, on_model_grid(read, model)), model)
    notes = (*table.notes, *check_fit(table, model))
    settings = recorded({"data": table.source, "model": model_name, "select": select}, read)
    selected = selecting.select(table, model, select, n_jobs) if select else np.empty((0, 0), np.uint16)
    replay = Replay(Sweep(table, model, n_jobs), selected, notes, settings)
    if out is None:
        deque(replay.sweep.blocks(), maxlen=0)
    else:
        replay.write(out)  # Writing the contributions runs the sweep.
    return replay
