"""Ratios that the project holds itself to: against peers, and against itself at a tenth of the size."""

from functools import partial

import numpy as np
from datasets import paper_mill

import tagsift
from timing import entries, peers
from timing.generators import Disturbances, Plant
from timing.tables import duration, ratio, size
from timing.timers import time_calls, timed

_PANDAS_SIGNALS = 100  # It takes as long for each, so the rest are reckoned.


def kernels(bench):
    yield "Job", "tagsift", "Peer", "Its time", "Speed-up", "Target"

    def row(job, ours, peer, theirs, target=""):
        return job, duration(ours.best), peer, duration(theirs.best), ratio(theirs.best / ours.best), target

    small, usual, _ = (data.table for data in bench.sizes)
    tables = [(small, small.arrays, ""), (usual, usual.arrays, "at least 10×")]
    if bench.public:
        tables.append(("paper mill, 18,398 × 61", partial(paper_mill, bench.public), ""))
    for name, arrays, target in tables:
        ours, theirs = bench.calls(entries.fit, "ReliefF", arrays), bench.calls(peers.relief, arrays)
        yield row(f"`ReliefF.fit`, {name}", ours, "fast-select", theirs, target)
    ours, theirs = (bench.calls(peers.sweep, usual, ours) for ours in (True, False))
    yield row(f"140 SVM fits on {usual.rows * 9 // 10:,} rows", ours, "`SVC`", theirs, "at least 8×")
    theirs = bench.calls(peers.published, usual)
    for method in ("paper", "robust"):
        ours = bench.calls(entries.critical_by_label, usual, method)
        yield row(f"`find_critical`, {method}, {usual}", ours, "fast-select and that sweep", theirs)


def _wide_plant(bench, signals=5000):
    return Plant(bench.scaled(20_000), bench.scaled(signals))


def wide(bench):
    plant = _wide_plant(bench)
    yield f"{plant}", "tagsift", "Peak memory", "Peer", "Its time", "Ratio", "Target"
    history, recent = bench.parquet(plant), bench.parquet(plant.later)
    ours, theirs = bench.calls(entries.learn, history), bench.calls(peers.product, history).best
    peer = "float32 `X.T @ X`", duration(theirs), f"{ratio(ours.best / theirs)} as long"
    yield "`learn`", duration(ours.best), size(ours.peak), *peer, "at most 10×"
    ours = bench.calls(entries.scan, recent, bench.model(plant))
    theirs = bench.calls(peers.rolling_with_partners, recent, _PANDAS_SIGNALS).best
    theirs *= plant.signals / _PANDAS_SIGNALS
    peer = "pandas at 21 lags", f"{duration(theirs)}, extrapolated", f"{ratio(theirs / ours.best)} as fast"
    yield "`scan`", duration(ours.best), size(ours.peak), *peer, "at least 10×"


def growth(bench):
    yield "Call", "Size", "Time", "Peak", "Ten times", "Time", "Peak", "Ratio", "Target"

    def scan(plant):
        return entries.scan, bench.parquet(plant.later), bench.model(plant), True

    def critical(plant):
        return entries.critical_by_log, bench.parquet(plant), bench.log(plant), True

    longer, wider = [data.plant for data in bench.sizes[1:]], [_wide_plant(bench, 500), _wide_plant(bench)]
    tables = [Disturbances(bench.scaled(rows), 20) for rows in (100_000, 1_000_000)]
    for name, case, pair, target in (
        ("learn", lambda plant: (entries.learn, bench.parquet(plant), True), longer, "at most 12×"),
        ("scan", scan, longer, "at most 12×"),
        ("scan", scan, wider, "at most 12×"),
        ("find_critical(failures=)", critical, longer, "at most 12×"),
        ("ReliefF.fit", lambda table: (entries.fit, "ReliefF", table.arrays), tables, ""),
    ):
        found = {data: bench.calls(*case(data)) for data in pair}
        cells = (
            cell for data, calls in found.items() for cell in (data, duration(calls.best), size(calls.peak))
        )
        yield f"`{name}`", *cells, ratio(found[pair[1]].best / found[pair[0]].best), target


def _select(path, decoupled):
    """Learn from the first half and select in the second: the pairs, and the time of each side."""
    values = entries.values_of(path).astype(float)
    normal, run = values[: len(values) // 2], values[len(values) // 2 :]
    if decoupled:
        run[:, 0] = np.resize(normal[:, 0], len(run))
    selector = tagsift.CorrelationChangeSelector(5).fit(normal)
    links, overlap = selector.relations_.links, selector.relations_.overlap
    pairs = list(zip(links.first, links.second, links.radius, overlap[links.first], strict=True))
    return (
        len(pairs),
        time_calls(lambda: partial(selector.select, run)).best,
        timed(peers.rolling(run, pairs)),
    )


def selection(bench):
    yield "Data", "Pairs", "tagsift", "pandas", "Speed-up"
    rows, signals = bench.scaled(10_000), bench.scaled(1000)
    long, broad = bench.parquet(Plant(2 * rows, 100)), bench.parquet(Plant(4000, signals))
    public = sorted(bench.public.glob("healthy/*.parquet")) if bench.public else []
    for name, path, decoupled in (
        (f"Generated, {rows:,} × 100", long, False),
        ("The same, one signal decoupled", long, True),
        (f"Generated, 2,000 × {signals:,}", broad, False),
        *((f"`{path.name}`", path, False) for path in public),
    ):
        pairs, ours, theirs = bench.function(_select, path, decoupled)
        yield name, f"{pairs:,}", duration(ours), duration(theirs), ratio(theirs / ours)


def _updates(path, model, count):
    next_row = entries.update(path, model)
    return np.quantile([timed(next_row) for _ in range(count)][1:], [0.5, 0.99])


def updates(bench):
    yield "Signals", "Rows", "Median", "99th percentile"
    for plant, count in ((Plant(2000, 50), 2000), (_wide_plant(bench), 200)):
        quantiles = bench.function(_updates, bench.parquet(plant.later), bench.model(plant), count)
        yield f"{plant.signals:,}", f"{count:,}", *map(duration, quantiles)
