"""The spans and the running condition of `learn`, from what the user typed."""

import re
from datetime import timedelta

from tagsift.errors import InputError, listed, unknown_column
from tagsift.monitoring.profile import FEWEST_ROWS
from tagsift.monitoring.regimes import COMPARISONS, Condition
from tagsift.plant.durations import MICROSECOND, parse_duration
from tagsift.plant.table import Table

Span = str | timedelta | int

_DEFAULT_BUDGET_ROWS, _DEFAULT_BUDGET = 2000, timedelta(days=1)


def in_rows(span: Span | None, what: str, table: Table) -> int | None:
    if span is None:
        return None
    if rows := re.fullmatch(r"(\d{1,9})\s*(rows?)?", str(span).strip()):
        return int(rows[1])
    duration = parse_duration(span if isinstance(span, timedelta) else str(span), what, allow_zero=True)
    if table.period is None:
        raise InputError(f"{table.source} has no regular times. Give {what.lower()} in rows, like 500rows.")
    return -(-min(duration, timedelta(days=36_500)) // table.period)


def budget_in_rows(budget: Span | None, table: Table) -> int:
    rows = in_rows(budget, "The budget", table)
    if rows is None:
        rows = max(_DEFAULT_BUDGET_ROWS, _DEFAULT_BUDGET // (table.period or _DEFAULT_BUDGET))
    if rows < FEWEST_ROWS or rows * (table.period or MICROSECOND).total_seconds() > 4e9:
        raise InputError(
            f"The budget {str(budget)!r} is the running time for each false incident, and must be from "
            f"{FEWEST_ROWS} rows to 100 years. Write it like 7d."
        )
    return rows


def parse_condition(text: str, table: Table) -> Condition:
    """A signal alone means that it is not 0."""
    signs = "|".join(["==", *COMPARISONS])
    found = (
        None if text.strip() in table.names else re.fullmatch(rf"(.+?)\s*({signs})\s*([^<>=]+)", text.strip())
    )
    name, sign, value = (part.strip("\"'") for part in found.groups()) if found else (text.strip(), "!=", "0")
    if name not in table.names:
        raise unknown_column(name, table.names, table.source)
    signal, sign = table.names.index(name), sign.replace("==", "=")
    if name in table.states:
        states = [state.casefold() for state in table.states[name]]
        if value.casefold() in states and sign in ("=", "!="):
            return Condition(signal, sign, float(states.index(value.casefold())))
        raise InputError(
            f"The running condition {text!r} must be {name} = one of {listed(table.states[name])}."
        )
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", value):
        raise InputError(f"The running condition {text!r} must compare with a number, like '{name} > 10'.")
    return Condition(signal, sign, float(value))
