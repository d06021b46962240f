"""A result as a page, and as a folder of files."""

import json
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from tagsift.analysis.showing import as_text
from tagsift.errors import counted
from tagsift.plant.durations import format_duration, format_moment
from tagsift.report import axes
from tagsift.report.folder import REPORT, RESULT, TABLES, check_folder, mark, replacing
from tagsift.report.tables import write_csv

# Each job has a module with `facts` and `tables`, and a template. By name, so that a scan's report does
# not import what the criticality job needs.
_JOBS = {"Criticality": "critical", "Model": "learn", "Replay": "scan"}


def render(result: Any, whole_page: bool = True) -> str:
    job = _JOBS[type(result).__name__]
    facts = import_module(f"tagsift.report.{job}").facts(result)
    page = _templates().get_template(f"{job}.html")
    return page.render(
        facts, result=result, whole_page=whole_page, mark=mark(job), version=version("tagsift")
    )


def write(result: Any, folder: Path) -> Path:
    """A table is a frame, or a function that writes it. Tables come first and in order, as a scan needs."""
    job = _JOBS[type(result).__name__]
    check_folder(folder, job)
    tables = {
        f"{name}.csv": table for name, table in import_module(f"tagsift.report.{job}").tables(result).items()
    }
    stale = {f"{name}.csv" for name in TABLES[job]} - tables.keys()
    with replacing(folder, [REPORT, RESULT, *tables], stale) as drafts:
        for name, table in tables.items():
            (table if callable(table) else partial(write_csv, table))(drafts[name])
        drafts[REPORT].write_text(render(result), "utf-8", "replace")
        with drafts[RESULT].open("w", encoding="utf-8") as file:
            json.dump(result.to_dict(), file, indent=2, allow_nan=False)
    return folder / REPORT


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tagsift.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "as_text": as_text,
        "counted": counted,
        "duration": format_duration,
        "number": axes.number,
        "moment": format_moment,
    }
    return environment
