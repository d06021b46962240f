"""Decide what 01/02/2024 means, from all the times at hand, or refuse."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from tagsift.errors import InputError
from tagsift.plant.cadence import DAY
from tagsift.readers.cells import as_text
from tagsift.readers.sheet import Request
from tagsift.readers.stamps import ORDERS, Stamps

Span = tuple[datetime, datetime]


def settle(every: Sequence[Stamps], request: Request, within: Span | None = None) -> list[pl.DataFrame]:
    """Each column's times."""
    orders = orders_of(every, request, within)
    return [stamps.by_order[order] for stamps, order in zip(every, orders, strict=True)]


def as_before(stamps: Stamps, order: str | None) -> Stamps:
    """A further part of a file, whose earlier parts were read in this order."""
    if not order or "" in stamps.by_order:
        return stamps
    if order not in stamps.by_order:
        raise InputError(
            f"{stamps.sheet.source}, column {stamps.columns[0]!r}: the dates of some tags seem to be "
            f"{ORDERS[order]}, but those of others are not. Choose with --day-order."
        )
    return replace(stamps, by_order={order: stamps.by_order[order]})


def orders_of(every: Sequence[Stamps], request: Request, within: Span | None = None) -> list[str]:
    """Each column's key in `by_order`. Files that cannot tell theirs follow the others, or decide together.

    `within` marks a log: its entries are not continuous, but should lie in that span.
    """
    own = [next(iter(stamps.by_order)) if len(stamps.by_order) == 1 else None for stamps in every]
    undecided = [stamps for stamps, order in zip(every, own, strict=True) if order is None]
    orders = [order for order in ORDERS if all(order in stamps.by_order for stamps in undecided)]
    orders = [order for order in orders if order in own] or orders
    common = _choose(undecided, orders, request, within) if undecided and len(orders) != 1 else orders[0]
    chosen = [common if order is None else order for order in own]
    for order in filter(None, chosen):
        request.account.understood("dates", ORDERS[order])
    return chosen


def _choose(undecided: Sequence[Stamps], orders: Sequence[str], request: Request, within: Span | None) -> str:
    first = undecided[0]
    readings = {
        order: pl.concat(stamps.by_order[order]["time"] for stamps in undecided).drop_nulls()
        for order in orders
    }
    if orders and all(times.equals(readings[orders[0]]) for times in readings.values()):
        return orders[0]
    one, other = (times["time"] for times in list(first.by_order.values())[:2])
    position = (one != other).arg_max() or 0
    example = as_text(first.cells[position : position + 1])[0]

    evidence: dict[str, dict[str, int]] = {}
    if within:
        evidence["only then do they fall within the data"] = {
            order: int(times.is_between(*within).sum()) for order, times in readings.items()
        }
    else:
        evidence["only then does one day follow another"] = {
            order: _following_days(times) for order, times in readings.items()
        }
    evidence["only then are the rows in order"] = {
        order: _in_sequence(first.by_order[order]["time"]) for order in orders
    }
    if re.match(r"\s*\d+\.", example):
        evidence["they are written with points"] = {order: int(order == "dmy") for order in orders}
    for reason, scores in evidence.items():
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        if ranked and scores[ranked[0]] >= max(1, 2 * scores[ranked[1]]):
            finding = f"Dates such as {example!r} are read {ORDERS[ranked[0]]}, because {reason}."
            request.account.note(f"{finding} --day-order overrides this.")
            return ranked[0]
    meanings = [
        f"{times['time'][position]:%d %B %Y} ({order})"
        for order, times in first.by_order.items()
        if times["time"][position]
    ]
    raise InputError(
        f"{first.sheet.source}, column {first.columns[0]!r}: {example!r} may mean {' or '.join(meanings)}, "
        "and no other row settles it. Choose with --day-order."
    )


def _following_days(times: pl.Series) -> int:
    """With one row a day, twelve days in a row look just like twelve months, so they prove nothing."""
    days = times.dt.epoch("us").unique().to_numpy() // DAY
    distinct = np.unique(days)
    return int(np.count_nonzero(np.diff(distinct) == 1)) if len(distinct) < len(days) else 0


def _in_sequence(times: pl.Series) -> int:
    turns = np.sign(np.diff(times.drop_nulls().dt.epoch("d").to_numpy()))
    return int(abs(turns.sum()) == np.count_nonzero(turns) >= 3)
