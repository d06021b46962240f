"""The Python entry points at three sizes, and the first run of everything on a machine."""

from dataclasses import replace

from timing import commands, entries
from timing.bench import SIZE_NAMES
from timing.tables import duration, size
from timing.timers import run_function, run_process, time_calls


def cases(bench, data):
    """For each name, the function of `entries` and its arguments."""
    plant, table = data
    history, recent, model = bench.parquet(plant), bench.parquet(plant.later), bench.model(plant)
    selected = replace(table, signals=10)
    return {
        "inspect": (entries.inspect, history),
        "find_critical(label=)": (entries.critical_by_label, table, "robust"),
        'find_critical(label=, method="paper")': (entries.critical_by_label, table, "paper"),
        "find_critical(failures=)": (entries.critical_by_log, history, bench.log(plant)),
        "learn": (entries.learn, history),
        "load().save": (entries.load_and_save, model),
        "scan": (entries.scan, recent, model),
        "Monitor.update": (entries.update, recent, model),
        "ReliefF.fit": (entries.fit, "ReliefF", table.arrays),
        "CostSensitiveSVC.fit": (entries.fit, "CostSensitiveSVC", selected.arrays),
        "ReliefSVMSelector(max_features=10).fit": (
            entries.fit,
            "ReliefSVMSelector",
            table.arrays,
            {"max_features": 10},
        ),
        "MCFS.fit": (entries.fit, "MCFS", table.arrays),
        "CorrelationChangeSelector.fit().select": (entries.fit_and_select, history, recent),
        "CorrelationChangeClassifier.fit": (entries.fit_classifier, history, max(plant.rows // 10, 2000)),
    }


def warm(bench):
    yield "Call", "Small, first call", *(heading for name in SIZE_NAMES for heading in (name, "Peak"))
    by_size = [cases(bench, data) for data in bench.sizes]
    for name in by_size[0]:
        found = [bench.calls(*each[name]) for each in by_size]
        cells = (cell for calls in found for cell in (duration(calls.best), size(calls.peak)))
        yield f"`{name}`", duration(found[0].first), *cells


def cold(bench):
    yield "Command or call", "Cold", "Peak memory"
    small = bench.sizes[0]
    for name, (command, stdin) in (
        {"demo": (commands.demo(bench), None)} | commands.cases(bench, small)
    ).items():
        run = run_process(command, bench.empty_cache(), stdin)
        yield f"`tagsift {name}`", duration(run.seconds), size(run.peak)
    for name, case in cases(bench, small).items():
        calls = run_function(time_calls, case, bench.empty_cache(), bench.scratch)
        yield f"`{name}`", duration(calls.first), size(calls.peak)
