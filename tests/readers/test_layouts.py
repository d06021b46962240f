from datetime import timedelta

import pytest
from readers.exports import at, noted, timed, values

from tagsift.readers.table import read_table


def long(heading, row, steps=4):
    return [
        heading,
        *(row(at(step), tag, step + 10 * place) for step in range(steps) for place, tag in enumerate("ab")),
    ]


WANTED = {"a": [0, 1, 2, 3], "b": [10, 11, 12, 13]}


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("Tag,Timestamp,Value", lambda time, tag, value: f"{tag},{time},{value}"),
        ("VALUE,TAGNAME,DATETIME,Description", lambda time, tag, value: f"{value}, {tag} ,{time},Drum"),
        (
            "sensor,state,changed",
            lambda time, tag, value: f"{tag},{value},{time + timedelta(seconds=value // 10)}",
        ),
        ("Quand,Capteur,Mesure", lambda time, tag, value: f"{time},{tag},{value}"),
        ("_time,_value,_field,_measurement", lambda time, tag, value: f"{time},{value},{tag},plant"),
        ("Date,Time,Tagname,Value", lambda time, tag, value: f"{time:%d.%m.%Y,%H:%M},{tag},{value}"),
    ],
)
def test_long_files(read, heading, row):
    table = read(long(heading, row))
    assert (values(table), table.period) == (WANTED, timedelta(minutes=1))


def test_long_columns_by_option(read, refusal):
    lines = long("time,who,x,z", lambda time, tag, value: f"{time},{tag},{value},1.5")
    assert values(read(lines, tag_column="who", value_column="x")) == WANTED
    assert "--value-column" in refusal(lines, layout="long")
    assert read(timed("name,value", ["x,1", "y,2", "x,3"]), layout="wide").names == ["name", "value"]


def test_wincc(read):
    rows = [
        f'"T_1";"{at(step):%d.%m.%Y %H:%M:%S}";{step},5;{int(step != 1)};45365958333,33' for step in range(4)
    ]
    stop = f'"$RT_OFF$";"{at(9):%d.%m.%Y %H:%M:%S}";0;2;45365958333,33'
    table = read(['"VarName";"TimeString";"VarValue";"Validity";"Time_ms"', *rows, stop, '"$RT_COUNT$";6;;;'])
    assert values(table) == {"T_1": [0.5, None, 2.5, 3.5]}
    assert table.rejected == {"T_1": {"bad quality": 1}}


def test_ignition(read):
    lines = ["tagid,intvalue,floatvalue,stringvalue,datevalue,dataintegrity,t_stamp"]
    for step in range(4):
        stamp, quality = 1710457200_000 + 10_000 * step + 7 * (step % 3), 500 if step == 2 else 192
        lines += [f"7,NULL,{step}.5,NULL,NULL,{quality},{stamp}", f"8,{step},NULL,NULL,NULL,192,{stamp + 3}"]
        lines += [f"9,NULL,NULL,{'Auto' if step else 'Manual'},NULL,192,{stamp}"]
    table = read(lines)
    assert values(table) == {"7": [0.5, 1.5, None, 3.5], "8": [0, 1, 2, 3], "9": [1, 0, 0, 0]}
    assert (table.period, table.time[0].isoformat()) == (timedelta(seconds=10), "2024-03-14T23:00:00+00:00")


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("Quality", "Good", "Bad_Stale"),
        ("Quality", "192", "0"),
        ("Quality", "0x80", "0x4c"),
        ("Status", "", "Comm Fail"),
        ("Questionable", "False", "True"),
        ("IsGood", "TRUE", "FALSE"),
    ],
)
def test_quality_conventions_hold_even_if_most_readings_are_bad(read, heading, good, bad):
    lines = timed(f"tag,value,{heading}", [f"a,1,{good}", f"a,0,{bad}", f"a,0,{bad}"])
    assert values(read(lines)) == {"a": [1, None, None]}
    assert values(read(lines, quality_column="none")) == {"a": [1, 0, 0]}


def test_unknown_quality_codes(read):
    lines = timed("tag,value,status", ["a,1,0", "a,2,2147483648", "a,3,0"])
    assert values(read(lines)) == {"a": [1, None, 3]}
    assert values(read(lines, good_quality=2147483648)) == {"a": [None, 2, None]}


def test_each_tag_has_its_own_unit_and_kind(read, refusal):
    cells = {"a": ("1.5,bar", "Bad,bar", "2.5,bar"), "007": ("Running,", "Stopped,", "Running,")}
    lines = [
        "time,tag,value,unit",
        *(f"{at(step)},{tag},{cells[tag][step]}" for tag in cells for step in range(3)),
    ]
    table = read(lines)
    assert (values(table), table.units) == ({"a": [1.5, None, 2.5], "007": [1, 0, 1]}, {"a": "bar"})
    assert "several units" in refusal([*lines, f"{at(3)},a,30,psi"])


def test_a_tag_as_the_label(read):
    table = read(long("time,tag,value", lambda time, tag, value: f"{time},{tag},{value}"), keep=["B"])
    assert (table.names, table.kept["B"].to_list()) == (["a"], WANTED["b"])


@pytest.mark.parametrize(
    "heading", ["a Time;a ValueY;b Time;b ValueY", "Time;a;Time;b", "a;Value;b;Value", "a;;b;"]
)
def test_a_time_column_beside_each_signal(read, heading):
    rows = [f"{at(step)};{step};" + (f"{at(step + 1)};{step + 10}" if step < 3 else ";") for step in range(4)]
    assert values(read([heading, *rows])) == {"a": [0, 1, 2, 3], "b": [None, 10, 11, 12]}


def test_files_that_continue_each_other_in_any_order_and_dialect(read):
    early = timed("Flow,Mode", ["1.5,Manual", "2.5,Manual", "3.5,Manual"])
    late = [
        "MODE;Zeit;FLOW;New",
        *(
            f"{mode};{at(20 + 10 * row):%d.%m.%Y %H:%M};{3 + row},5;7"
            for row, mode in enumerate(["Manual", "Auto"])
        ),
    ]
    table = read(late, early)
    assert values(table) == {"MODE": [1, 1, 1, 0], "FLOW": [1.5, 2.5, 3.5, 4.5], "New": [None, None, 7, 7]}


def test_files_with_different_tags_and_rates(read):
    table = read(timed("a", range(9), step=1), timed("b", [5, 6, 7], step=4))
    assert values(table) == {"a": list(range(9)), "b": [5, 5, 5, 5, 6, 6, 6, 6, 7]}


def test_files_of_different_tags_may_share_a_heading(read):
    table = read(
        timed("Record,Site,a,b", ["1,x,5,5", "2,x,6,6"]), timed("Record,Site,c,d", ["71,x,7,7", "72,x,8,8"])
    )
    assert table.names == ["export1 Record", "Site", "a", "b", "export2 Record", "c", "d"]
    assert values(table)["export2 Record"] == [71, 72]


def test_an_interval_is_no_second_signal(read):
    table = read(["From,a,To,b", *(f"{at(row)},1,{at(row + 1)},2" for row in range(3))])
    assert values(table) == {"a": [1] * 3, "b": [2] * 3}


def test_one_file_per_tag(save):
    paths = [
        save(timed("Value", [number, number + 1]), f"{name}.csv")
        for number, name in enumerate(["FI1", "TI2"])
    ]
    assert values(read_table(paths)) == {"FI1": [0, 1], "TI2": [1, 2]}


def test_files_that_do_not_belong_together(refusal):
    assert "same tags" in refusal(timed("a,b", ["1,2", "3,4"]), timed("a,b", ["5,6", "7,8"]))
    assert "in one unit" in refusal(timed("a [bar]", [1, 2]), timed("a [psi]", [1, 2]))
    assert "no time column" in refusal(timed("a", [1, 2]), ["a", "1", "2"])
    assert "differ in the columns" in refusal(["a", "1"], ["b", "1"])


@pytest.mark.parametrize(("column", "names"), [("Turbine", ["21", "22"]), ("Rig", ["North", "South"])])
def test_several_assets_are_named_and_one_is_picked(read, refusal, column, names):
    rows = [
        f"{at(step)},{name},{step + 10 * place},1.5" for place, name in enumerate(names) for step in range(4)
    ]
    lines = [f"time,{column},a,b", *rows]
    assert all(part in refusal(lines) for part in (column, *names, "--asset"))
    assert values(read(lines, asset=names[1].lower())) == {"a": WANTED["b"], "b": [1.5] * 4}
    assert noted(read(lines, keep=["b"]), "--asset")


def test_assets_in_a_long_file_and_in_a_file_of_one_signal(read, refusal):
    lines = long("time,machine,tag,value", lambda time, asset, value: f"{time},{asset},rpm,{value}")
    assert "'machine'" in refusal(lines)
    assert values(read(lines, asset="b")) == {"rpm": WANTED["b"]}
    assert "Its assets are 'a', 'b'" in refusal(lines, asset="c")
    assert "'machine'" in refusal(long("time,machine,rpm", lambda *cells: ",".join(map(str, cells))))


@pytest.mark.parametrize("units", [[" bar", " °C", " t/h"], [" bar", "", ""]])
@pytest.mark.parametrize("mark", ".,")
def test_each_tag_of_a_long_file_keeps_the_unit_in_its_cells(read, units, mark):
    own = dict(zip("PTF", units, strict=True))
    rows = [f"{at(row)};{tag};{row}{mark}5{unit}" for row in range(30) for tag, unit in own.items()]
    table = read(["time;tag;value", *rows, f"{at(30)};P;Bad"])
    assert table.units == {tag: unit.strip() for tag, unit in own.items() if unit}
    assert values(table) == {tag: [*(row + 0.5 for row in range(30)), None] for tag in own}
    assert table.rejected == {"P": {"Bad": 1}}


def test_a_table_with_the_headings_of_a_long_file_keeps_its_unit(read):
    table = read(["tag,value", *(f"P,{row}.5 bar" for row in range(9))])
    assert table.units == {"value": "bar"} and values(table)["value"] == [row + 0.5 for row in range(9)]
