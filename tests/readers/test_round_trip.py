"""A table written in any supported dialect reads back the same."""

import csv
import gzip
import io
from datetime import datetime, timedelta

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from readers.exports import as_if_large, values

from tagsift.readers.table import read_table

NAMES = [
    "FI-101.PV",
    "Température",
    "Wind speed, max",
    'Pipe 6"',
    "T;1",
    "温度",
    "a|b",
    "x 1",
    "Line/Pump/Speed",
]
PATTERNS = [
    ["%Y-%m-%d %H:%M:%S"],
    ["%Y-%m-%dT%H:%M:%S.%f"],
    ["%d.%m.%Y %H:%M:%S"],
    ["%d/%m/%Y %H:%M:%S"],
    ["%m/%d/%Y %I:%M:%S %p"],
    ["%d-%b-%y %H:%M:%S"],
    ["%d/%m/%Y", "%H:%M:%S"],
    ["%Y-%m-%d", "%I:%M:%S %p"],
]
# Quarters with two decimals prove the decimal mark, and are never sentinels.
READINGS = st.integers(-800, 4_000_000).map(lambda number: number / 2 + 0.25)


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True))
    period = timedelta(seconds=draw(st.sampled_from([1, 30, 600, 3600])))
    # From the 13th on, the day order is never in doubt.
    start = datetime(
        draw(st.integers(1995, 2035)), draw(st.integers(1, 12)), draw(st.integers(13, 28)), 23, 58
    )
    times = [start + period * row for row in range(draw(st.integers(3, 12)))]
    cells = st.lists(
        st.one_of(READINGS, READINGS, st.none()), min_size=len(times) - 1, max_size=len(times) - 1
    )
    return times, period, {name: [draw(READINGS), *draw(cells)] for name in names}


@st.composite
def layouts(draw, times, columns, number, stamps):
    """The rows of a wide or long export, with clutter."""
    status = draw(st.sampled_from(["Bad", "I/O Timeout", "NaN", "#N/A"]))
    clock = ["Date", "Time"][-len(stamps(times[0])) :]

    def cell(value):
        return status if value is None else number(value)

    if draw(st.booleans()):
        top = [[*clock, *columns]] + [[""] * len(clock) + ["kW"] * len(columns)] * draw(st.booleans())
        rows = [[*stamps(time), *map(cell, row)] for time, *row in zip(times, *columns.values(), strict=True)]
    else:
        top = [["Tag", *clock, "Value", "Quality"]]
        rows = [
            [name, *stamps(time), number(value or 0), "Bad" if value is None else "Good"]
            for name, column in columns.items()
            for time, value in zip(times, column, strict=True)
        ]
    rows = list(draw(st.permutations(rows)))
    middle = draw(st.integers(1, len(rows)))
    rows[middle:middle] = draw(st.sampled_from([[], [[]], top]))
    return (
        draw(st.sampled_from([[], [["Plant export"], []], [["Site", "North"], ["Rows", "12"], []]]))
        + top
        + rows
    )


def check(path, times, period, columns):
    table = read_table(path)
    assert (values(table), table.time.to_list(), table.period) == (columns, times, period)


@settings(max_examples=100)
@given(tables(), st.data())
def test_text(tmp_path_factory, table, data):
    times, _, columns = table
    pick = lambda *choices: data.draw(st.sampled_from(choices))  # noqa: E731
    marks, patterns = pick(("", "."), ("", ","), (",", "."), (".", ","), ("\u00a0", ",")), pick(*PATTERNS)

    def number(value):
        return f"{value:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})

    rows = data.draw(layouts(times, columns, number, lambda time: [f"{time:{part}}" for part in patterns]))
    text = io.StringIO()
    dialect = {"delimiter": pick(*",;\t|"), "lineterminator": pick("\n", "\r\n", "\r")}
    csv.writer(text, quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), **dialect).writerows(rows)
    content = text.getvalue().encode(
        pick("utf-8", "utf-8-sig", "utf-16", *["cp1252"] * ("温度" not in columns))
    )
    path = tmp_path_factory.getbasetemp() / "round_trip.txt"
    path.write_bytes(pick(bytes, gzip.compress)(content))
    with pytest.MonkeyPatch.context() as monkeypatch:
        if pick(False, True):
            as_if_large(monkeypatch)
        check(path, *table)


@settings(max_examples=25)
@given(tables(), st.data())
def test_workbook(tmp_path_factory, table, data):
    times, _, columns = table
    number = data.draw(st.sampled_from([float, str, lambda value: str(value).replace(".", ",")]))
    stamps = data.draw(st.sampled_from([lambda time: [time], lambda time: [time.date(), time.time()]]))
    path = tmp_path_factory.getbasetemp() / "round_trip.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm:ss", "in_memory": True}) as book:
        sheet = book.add_worksheet()
        for place, row in enumerate(data.draw(layouts(times, columns, number, stamps))):
            sheet.write_row(place, 0, row)
    check(path, *table)
