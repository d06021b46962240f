"""Markdown tables, on the screen and between a page's markers."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path


def duration(seconds):
    amount, unit = (seconds, "s") if seconds >= 0.9995 else (1000 * seconds, "ms")
    return f"{amount:,.{0 if amount >= 9.95 else 1 if amount >= 0.995 else 2}f} {unit}"


def size(count):
    return f"{count / 1e9:.2f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def ratio(value):
    return f"{value:,.{0 if value >= 20 else 1}f}×"


def machine(_):
    yield "Processor", "Cores", "Memory", "Software"
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = "numpy", "numba", "polars", "scikit-learn", "pandas", "fast-select"
    yield (
        model[1] if model else platform.machine(),
        len(os.sched_getaffinity(0)),
        f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 1e9:.0f} GB",
        ", ".join([f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in packages)]),
    )


def print_table(rows):
    """Print each row as soon as it is measured, and return the whole table."""
    lines = []
    for row in rows:
        lines.append(f"| {' | '.join(map(str, row))} |")
        if len(lines) == 1:
            lines[0] += "\n|---" + "|--:" * (len(row) - 1) + "|"
        print(lines[-1], flush=True)
    return "\n".join(lines)


def write_table(page, name, table):
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, rest = page.read_text(encoding="utf-8").split(opening)
    page.write_text(f"{before}{opening}\n\n{table}\n\n{rest[rest.index(closing) :]}", encoding="utf-8")
