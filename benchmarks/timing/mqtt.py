"""CPU per message and delay per row of `watch --state`, beside a subscriber that only parses the JSON."""

import json
import math
import multiprocessing
import time

import numpy as np
import polars as pl

import tagsift
from timing.broker import broker, packets
from timing.generators import Plant
from timing.tables import duration, ratio

WARM_ROWS, PATIENCE = 6, 100
# For each number of tags and layout, the stages: rows a second, and rows.
LOADS = {
    (50, "tag"): [(1, 15), (25, 300), (math.inf, 1000)],
    (50, "row"): [(1, 15), (25, 300), (math.inf, 20_000)],
    (5000, "tag"): [(1, 60), (math.inf, 12)],
    (5000, "row"): [(1, 15), (10, 150), (math.inf, 300)],
}


def bare(port, _model, _state, marks, pipe):
    """Like `watching`, it sends its CPU seconds when it has taken each of the `marks` in messages."""
    from paho.mqtt import client as paho

    count, marks = 0, set(marks["messages"])

    def on_message(_client, _data, message):
        nonlocal count
        json.loads(message.payload)
        count += 1
        if count in marks:
            pipe.send((time.process_time(), None))

    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.on_message, client.on_subscribe = on_message, lambda *_: pipe.send(None)
    client.connect("127.0.0.1", port)
    client.subscribe("plant/#", 1)
    client.loop_forever()


def watching(port, model, state, marks, pipe):
    """Also sends when each row had been judged and its events told."""
    # Nothing public tells when a row without an event has been judged.
    from tagsift.live.health import LIVE
    from tagsift.live.runner import Watcher

    judged, marks = [], list(marks["rows"])

    class Timed(Watcher):
        def _announce(self, events):
            super()._announce(events)
            judged.extend([time.monotonic()] * (self.health.rows - len(judged)))
            if marks and len(judged) >= marks[0]:
                assert not self.health.skipped and len(judged) == marks.pop(0)
                pipe.send((time.process_time(), judged))

    def tell(news):
        if getattr(news, "status", None) == LIVE:
            pipe.send(None)

    watcher = Timed(f"mqtt://127.0.0.1:{port}/plant/#", tagsift.load(model), tell, state)
    watcher.warm_up()
    watcher.run()


def answers(pipes):
    assert all(pipe.poll(PATIENCE) for pipe in pipes), "a subscriber did not finish"
    return [pipe.recv() for pipe in pipes]


def measure(bench, tags, layout, loads):
    stages, history, folder = [(math.inf, WARM_ROWS), *loads], Plant(3000, tags), bench.scratch
    ends, per_row = np.cumsum([count for _, count in stages]).tolist(), tags if layout == "tag" else 1
    feed = Plant(ends[-1], tags, history.rows).frame()
    feed = feed.with_columns(pl.col(pl.Float32).cast(pl.Float64).round(4))
    rows, context = packets(feed, layout), multiprocessing.get_context("spawn")
    marks, pipes, processes = {"rows": ends, "messages": [end * per_row for end in ends]}, [], []
    model, used, sent = bench.model(history), [], []
    with broker(folder) as (port, sender):
        try:
            for target in (bare, watching):
                ours, theirs = context.Pipe()
                arguments = port, model, folder / f"{tags}-{layout}.state", marks, theirs
                processes.append(context.Process(target=target, args=arguments, daemon=True))
                processes[-1].start()
                pipes.append(ours)
            answers(pipes)
            for (rate, count), end in zip(stages, ends, strict=True):
                began = time.monotonic()
                for number, row in enumerate(rows[end - count : end], 1):
                    if (early := began + number / rate - time.monotonic()) > 0:
                        time.sleep(early)
                    sent.append(time.monotonic())
                    sender.sendall(row)
                (theirs, _), (ours, judged) = answers(pipes)
                used.append((theirs, ours))
        finally:
            for process in processes:
                process.kill()
    delays = np.array(judged) - sent
    for (rate, count), end, seconds in zip(loads, ends[1:], np.diff(used, axis=0), strict=True):
        theirs, ours = 1e6 * seconds / count / per_row
        costs = f"{count:,}", f"{theirs:,.0f}", f"{ours:,.0f}", ratio(ours / theirs)
        if rate < math.inf:
            yield rate, *costs, *map(duration, np.percentile(delays[end - count : end], [50, 99]))
        else:
            yield "backlog", *costs, "", ""


def mqtt(bench):
    costs = "Rows", "Bare, µs", "`watch`, µs", "Ratio"
    yield "Tags", "A message per", "Rows a second", *costs, "Delay: median", "99th percentile"
    for (tags, layout), loads in LOADS.items():
        tags, loads = max(bench.scaled(tags), 50), [(rate, bench.scaled(rows)) for rate, rows in loads]
        for row in measure(bench, tags, layout, loads):
            yield f"{tags:,}", layout, *row
