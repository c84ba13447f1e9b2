import datetime
import math

import pytest

from regdiag.errors import UserError
from regdiag.sources.cells.times import parse_time
from regdiag.sources.opening import typed_source
from regdiag.sources.options import ReadOptions


def day(*parts):
    return (datetime.datetime(*parts) - datetime.datetime(1970, 1, 1)) / datetime.timedelta(days=1)


NUMBERS = {
    " 12 ": 12,
    "+1.5e3": 1500,
    "1,234.5": 1234.5,
    "1,234,567": 1234567,
    "12,34,567": 1234567,
    "1.234,5": 1234.5,
    "0,125": 0.125,
    "1,5E-2": 0.015,
    "1 234": 1234,
    "1\u202f234,567": 1234.567,
    "1'234.5": 1234.5,
    "$1,234.50": 1234.5,
    "-$5": -5,
    "$-5": -5,
    "($5.25)": -5.25,
    "$ (5.25)": -5.25,
    "5,25\u00a0€": 5.25,
    "12 EUR": 12,
    "\u22123": -3,
    "3-": -3,
    "37.8%": 0.378,
    "-1,5 %": -0.015,
    "-Inf": -math.inf,
}


@pytest.mark.parametrize(("cell", "value"), NUMBERS.items())
def test_numbers(read, cell, value):
    result = read("y,x,z\n" + f'1,"{cell}",a\n2,7,b\n')
    assert result["x"] == [value, 7]
    assert ("%" in result.warnings.get("percent", "")) == ("%" in cell)


@pytest.mark.parametrize("cell", ["1,23,4", "1.2.3", "12 34", "(5", "--5", "$5%", "<5", "0x10", "1e", "n.d."])
def test_a_stray_is_named_with_its_line(read, cell):
    message = read.refusal(f'y,x\n1,1\n2,"{cell}"\n3,3\n')
    assert f"line 3: 'x' holds {cell!r}" in message
    assert "na=" in message


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("y;x\n0,5;1.234\n", [1234]),
        ("y;x\n0.5;1.234\n", [1.234]),
        ("y\tx\n0,5\t1,234\n", [1.234]),
        ('y,x\n0.5,"1,234"\n', [1234]),
        ("y,x\n1,1.234\n2,5\n", [1.234, 5]),
        ("y\tx\n1\t1.234\n2\t5.678\n", [1.234, 5.678]),
    ],
)
def test_any_used_column_settles_the_mark(read, content, values):
    assert read(content)["x"] == values


@pytest.mark.parametrize("content", ['y,x\n1,"1,234"\n', "y;x;z\n1;1.234;0,5\n", "y\tx\n1\t1.234\n2\t567\n"])
def test_an_unsettled_mark_asks_for_the_option(read, content):
    assert "decimal=" in read.refusal(content)
    assert {read(content, decimal=mark)["x"][0] for mark in ".,"} == {1.234, 1234}


def test_a_file_has_one_decimal_mark(read):
    assert "line 3" in read.refusal("y;x\n1.5;1\n2;2,5\n")
    assert 'decimal=","' in read.refusal("y;x\n1.5;1\n", decimal=",")


def test_a_column_has_one_currency(read):
    assert "$ and €" in read.refusal("y,x\n1,$5\n2,€6\n")


def test_missing_numbers(read):
    tokens = ["", "NA", "N/A", "#N/A", "NaN", "NULL", ".", "-", " ? "]
    assert read.column([*tokens, "1"])["x"] == [None] * len(tokens) + [1]


def test_missing_tokens_add_to_the_defaults_and_compare_as_numbers(read):
    assert read.column(["-99.0", "", "n.d.", "1"], na=("-99", "n.d."))["x"] == [None, None, None, 1]
    assert read.column(["1", "NA", "-99", "3"], na=("-99",))["x"] == [1, None, None, 3]
    assert read.column(["1", "NA", "3"], na=("",))["x"] == [1, None, 3]
    labels = read.column(["EU", "NA", "none"], na=("none",))
    assert labels["x"] == ["EU", None, None]
    assert "'none'" not in labels.warnings["missing-label"]
    assert read.column(["EU", "NA", "none"], na=("none", ""))["x"] == ["EU", "NA", None]


def test_numbered_groups_follow_the_rules_of_numbers(read):
    cells = ["3", "3.0", "NaN", ".", "01", "001", "-99.0", "30", "2.5"]
    result = read.column(cells, "group", na=("-99",))
    assert result["x:group"] == ["3", "3", None, None, "01", "001", None, "30", "2.5"]
    assert read.column(["3", "3.0", ".", "a"], "group")["x:group"] == ["3", "3.0", ".", "a"]
    late_word = read("y,x\n" + "1,3.0\n" * 600 + "1,a\n", "y x:group")
    assert late_word["x:group"][0] == "3.0"


def test_missing_labels(read):
    result = read.column(["EU", "NA", "-", ""])
    assert result["x"] == ["EU", None, "-", None]
    assert "'NA' (1 row)" in result.warnings["missing-label"]
    assert read.column(["EU", "NA", ""], na=("",))["x"] == ["EU", "NA", None]
    assert not read.column(["EU", "NA"], "label").warnings


@pytest.mark.parametrize(
    ("cells", "role", "kind"),
    [
        (["TRUE", "false", "NA"], "value", "boolean"),
        (["TRUE", "false"], "number", "boolean"),
        (["TRUE", "maybe"], "value", "text"),
        (["1st", "2nd", "3rd", "4th", "5th"], "value", "text"),
        (["1 low", "2 high"], "value", "text"),
        (["18-24", "25-34", "65+"], "value", "text"),
        (["red", "green", "7"], "value", "text"),
        (["2020-01-01", "2020-01-02"], "value", "text"),
        (["1", "2", "2.0"], "category", "number"),
        (["1", "2", "3+"], "category", "text"),
        (["1", "01"], "category", "text"),
        (["90000000000000000001", "90000000000000000002"], "category", "text"),
        (["1", "2"], "group", "text"),
        (["1999", "2000"], "time", "number"),
        (["", ""], "value", "number"),
    ],
)
def test_kinds(read, cells, role, kind):
    assert read.column(cells, role).kind(f"x:{role}") == kind


@pytest.mark.parametrize("cells", [["12 kg", "15 kg", "9kg"], ["none"] * 9 + list("123456")])
def test_numbers_never_become_categories(read, cells):
    with pytest.raises(UserError, match=f"line 2: 'x' holds '{cells[0]}'"):
        read.column(cells)


def test_a_category_of_repeated_numbers_keeps_each_row_and_its_line(read):
    assert read.column(["7", "7", " 7", "NA", "2.5", "7", "2.5"], "category")["x:category"] == [
        7,
        7,
        7,
        None,
        2.5,
        7,
        2.5,
    ]
    assert "line 5" in read.refusal("y;x\n1.5;1\n2;1\n4;1\n9;2,5\n", "y x:category")


def test_labels_are_tidied(read):
    assert read.column([" Cafe\u0301\u00a0", "Café", "01"], "group")["x:group"] == ["Café", "Café", "01"]


def test_labels_that_differ_in_case(read):
    cells = ["AYR", "Ayr", "Ayr", "elgin"]
    with pytest.raises(UserError, match=r"'Ayr'.*'AYR'.*case="):
        read.column(cells)
    assert read.column(cells, case="fold")["x"] == ["Ayr", "Ayr", "Ayr", "elgin"]
    assert read.column(cells, case="keep")["x"] == read.column(cells, "label")["x:label"] == cells
    assert read.column(["McRae", "ayr"])["x"] == ["McRae", "ayr"]


def test_a_no_break_space_makes_no_new_level(read):
    assert read.column(["new\xa0york", "new\xa0york", "new york", "ayr"])["x"] == [*["new york"] * 3, "ayr"]


TIMES = {
    "2020-12-31": day(2020, 12, 31),
    "1600-01-01": day(1600, 1, 1),
    "2020-12-31T06:00:00": day(2020, 12, 31, 6),
    "2020-12-31 06:00:00+03:00": day(2020, 12, 31, 3),
    "2020/12/31": day(2020, 12, 31),
    "31.12.2020": day(2020, 12, 31),
    "12/31/2020": day(2020, 12, 31),
    "1/31/2020 6:00 PM": day(2020, 1, 31, 18),
    "12/31/70": day(1970, 12, 31),
    "31-Dec-20": day(2020, 12, 31),
    "31 Dec 2020": day(2020, 12, 31),
    "31dec2020": day(2020, 12, 31),
    "December 31, 2020": day(2020, 12, 31),
    "Dec 2020": day(2020, 12, 1),
    "2020-03": day(2020, 3, 1),
    "2020M3": day(2020, 3, 1),
    "2020Q2": day(2020, 4, 1),
    "Q2 2020": day(2020, 4, 1),
    "1999.5": 1999.5,
}


@pytest.mark.parametrize(("cell", "value"), TIMES.items())
def test_times(read, cell, value):
    assert read.column([cell, "NA", cell], "time")["x:time"] == [value, None, value]
    assert parse_time(cell, None) == value


@pytest.mark.parametrize("cell", ["March", "2020-13-01", "2021-02-30", "31.31.2020", "12:30", "today"])
def test_what_is_not_a_time(read, cell):
    assert parse_time(cell, None) is None
    with pytest.raises(UserError, match=r"line 3.*not a date"):
        read.column(["2020-01-01", cell], "time")


def test_day_against_month(read):
    assert read.column(["01/02/2020", "13/02/2020"], "time")["x:time"][0] == day(2020, 2, 1)
    assert read.column(["01/02/2020", "02/13/2020"], "time")["x:time"][0] == day(2020, 1, 2)
    assert read.column(["01/02/2020"], "time", dates="mdy")["x:time"] == [parse_time("1/2/2020", "mdy")]
    with pytest.raises(UserError, match="dates"):
        read.column(["01/02/2020"], "time")
    with pytest.raises(UserError, match="dates"):
        parse_time("01/02/2020", None)
    with pytest.raises(UserError, match=r"line 3.*order"):
        read.column(["13/02/2020", "02/13/2020"], "time")


def test_new_rows_take_the_expected_kinds(read):
    result = read("a,b,c\n01,,ayr\n2,,Ayr\n", "a b c", expected="text boolean text")
    assert (result["a"], result["b"], result["c"]) == (["01", "2"], [None, None], ["ayr", "Ayr"])
    assert "not a number" in read.refusal("a\nred\n", "a", expected="number")


def test_typed_rows(read):
    source = typed_source("--at", [{"x": "$1,200.50", "g": " a"}, {"g": "b"}], ReadOptions())
    result = read.load(source, "x g", "number text")
    assert (result["x"], result["g"]) == ([1200.5, None], ["a", "b"])
    assert read.load(source, "", "").loaded.rows == 2
    with pytest.raises(UserError, match=r"^--at: 'g' holds 'a'"):
        read.load(source, "g", "number")


@pytest.mark.parametrize("separator", ";\t")
def test_a_group_that_may_be_a_thousand_needs_the_decimal_mark(read, separator):
    content = "g;y\n1.000;1\n1;2\n2.000;3\n".replace(";", separator)
    assert "line 2: 'g' holds '1.000'" in read.refusal(content, "y g:group")
    assert read(content, "y g:group", decimal=".")["g:group"] == ["1", "1", "2"]
    assert read(content, "y g:group", decimal=",")["g:group"] == ["1.000", "1", "2.000"]
    assert read(content.replace("3", "3,5"), "y g:group")["g:group"] == ["1.000", "1", "2.000"]


def test_groups_that_cannot_merge_need_no_decimal_mark(read):
    assert read("g;y\n1.000;1\n2.000;3\n", "y g:group")["g:group"] == ["1", "2"]


def test_a_doubtful_group_is_seen_across_files(read, tmp_path):
    (tmp_path / "a.csv").write_text("g;y\n1;1\n")
    (tmp_path / "b.csv").write_text("g;y\n1.000;2\n")
    assert "b.csv, line 2" in read.refusal(tmp_path, "y g:group")
