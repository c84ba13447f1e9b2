"""Stata, SPSS and SAS files."""

import datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from regdiag.mentions import Keywords, spell
from tests.design.loading import column, least_squares, terms

DAY = datetime.date(2014, 11, 1)
DAYS_SINCE_1970 = (DAY - datetime.date(1970, 1, 1)).days


@pytest.fixture
def stata(tmp_path):
    def write(labels=None, formats=None, **columns):
        path = tmp_path / "data.dta"
        pyreadstat.write_dta(pd.DataFrame(columns), path, variable_value_labels=labels, variable_format=formats)
        return path

    return write


def test_a_fully_labelled_column_is_a_category_with_codes(read, stata):
    path = stata({"x": {30: "head", 10: "trainee", 20: "other", 40: "other"}}, x=[40, 30, np.nan, 10, 20])
    result = read(path, "x x:number")
    assert result["x"] == ["other", "head", None, "trainee", "other"]
    assert result.order("x") == ("trainee", "other", "head")
    assert result["x:number"] == [40, 30, None, 10, 20]
    for token in ("30", "head"):
        result = read(path, "x x:number", na=(token,))
        assert (result["x"][1], result["x:number"][1]) == (None, None)


def test_a_partly_labelled_column_is_a_number(read, stata):
    assert read(stata({"x": {0: "none"}}, x=[0] * 600 + [4]), "x")["x"][-2:] == [0, 4]


@pytest.mark.parametrize(
    ("display", "count", "label", "start"),
    [
        ("%ty", 1995, "1995", "1995-01-01"),
        ("%th", 71, "1995H2", "1995-07-01"),
        ("%-tq", -1, "1959Q4", "1959-10-01"),
        ("%tmCCYY-NN", 421, "1995-02", "1995-02-01"),
        ("%tw", 103, "1961w52", "1961-12-24"),
    ],
)
def test_stata_periods_count_in_their_own_unit(read, stata, display, count, label, start):
    result = read(stata(formats={"t": display}, t=[count, np.nan]), "t t:time t:label t:date t:category")
    assert result["t"] == result["t:time"] == [count, None]
    assert result["t:label"] == result["t:category"] == [label, None]
    assert result["t:date"] == [np.datetime64(start).astype(int), None]


@pytest.mark.parametrize(("display", "stored"), [("%-td", 20028), ("%d", 20028), ("%tc", 20028 * 864e5)])
def test_stata_dates(read, stata, display, stored):
    result = read(stata(formats={"t": display}, t=[stored, np.nan]), "t")
    assert (result.kind("t"), result["t"]) == ("date", [DAYS_SINCE_1970, None])


@pytest.mark.parametrize(
    ("clock", "leap_seconds"),
    [("1972-06-30 23:59:59", 0), ("1972-07-01", 1), ("2010-01-20 09:15:22", 24), ("2017-01-01", 27)],
)
def test_stata_times_with_leap_seconds(read, stata, clock, leap_seconds):
    """The counts are the IERS's TAI - UTC, less the 10 seconds that it began with."""
    seconds = (datetime.datetime.fromisoformat(clock) - datetime.datetime(1960, 1, 1)).total_seconds() + leap_seconds
    result = read(stata(formats={"t": "%tC"}, t=[1000 * seconds, np.nan]), "t t:label")
    assert (result.kind("t"), result["t:label"]) == ("date", [clock, None])


def test_a_trend_is_per_quarter_and_a_filter_takes_dates(regdiag, stata):
    quarter, y = np.arange(196.0, 216), np.random.default_rng(0).normal(size=20)
    path = stata(formats={"quarter": "%tq"}, y=y, quarter=quarter)
    for time in ([], ["--time", "quarter"]):
        for condition in ('quarter >= "2010Q1"', "quarter >= 200"):
            report = regdiag.json("fit", path, "y ~ quarter", "--where", condition, *time)
            assert column(report) == pytest.approx(least_squares(y[4:], quarter[4:]))


def test_codes_in_formulas(regdiag, stata):
    grade, y = np.resize([10, 20, 35], 12), np.random.default_rng(0).normal(size=12)
    path = stata({"grade": {10: "c", 20: "b", 35: "a"}}, y=y, grade=grade)
    assert terms(regdiag.json("fit", path, "y ~ grade")) == ["Intercept", "grade[b]", "grade[a]"]
    report = regdiag.json("fit", path, "y ~ log(grade)", "--where", 'grade > 10 | grade == "c"')
    assert column(report) == pytest.approx(least_squares(y, np.log(grade)))


def test_only_old_stata_text_follows_the_encoding(read, tmp_path):
    as_bytes = "село".encode("cp1251").decode("latin-1")
    frame = pd.DataFrame({"x": [as_bytes], "g": pd.Categorical([as_bytes])})
    frame.to_stata(path := tmp_path / "old.dta", version=114)
    result = read(path, "x g", encoding="cp1251")
    assert result["x"] == result["g"] == ["село"]
    assert "encoding=NAME" in read.refusal(path, "x g", encoding="utf-8")
    assert '"klingon" is unknown' in read.refusal(path, "x", encoding="klingon")
    pd.DataFrame({"x": ["село"]}).to_stata(path, version=118)
    assert read(path, "x", encoding="cp1251")["x"] == ["село"]


def test_stata_floats_are_read_as_they_print(read, tmp_path):
    pd.DataFrame({"x": np.float32([0.1, -99.9])}).to_stata(path := tmp_path / "floats.dta")
    assert read(path, "x", na=("-99.9",))["x"] == [0.1, None]


def test_spss(read, tmp_path):
    frame = pd.DataFrame({"x": [2, 8, 1], "s": ["m", "", "f"], "day": DAY, "spent": [129_600.0, 0, np.nan]})
    labels = {"x": {1: "village", 2: "town"}, "s": {"f": "woman", "m": "man"}}
    path = tmp_path / "poll.sav"
    pyreadstat.write_sav(
        frame, path, variable_value_labels=labels, missing_ranges={"x": [8]}, variable_format={"spent": "TIME8"}
    )
    result = read(path, "x s day spent")
    assert (result["x"], result.order("x")) == (["town", None, "village"], ("village", "town"))
    assert (result["s"], result.order("s")) == (["man", None, "woman"], ("woman", "man"))
    assert (result["day"], result["spent"]) == ([DAYS_SINCE_1970] * 3, [1.5, 0, None])


def test_sas_transport(read, tmp_path):
    frame = pd.DataFrame({"x": [0, np.nan], "day": 20028.0, "at": 20028.5 * 86_400, "spent": 21_600.0})
    formats = {"day": "MMDDYY10.", "at": "DATETIME20.", "spent": "TIME8."}
    pyreadstat.write_xport(frame, path := tmp_path / "exam.xpt", variable_format=formats)
    result = read(path, "x day at spent")
    assert result["x"] == [0, None]
    assert (result["day"][0], result["at"][0], result["spent"][0]) == (DAYS_SINCE_1970, DAYS_SINCE_1970 + 0.5, 0.25)


@pytest.mark.parametrize(
    ("displays", "stored", "kind", "value"),
    [
        ("TIMEPT. DATEGRP. YEARS. BEST12.", 3, "number", 3),
        ("YEAR4. MONNAME. yymmddn8. EURDFDD10. E8601DA.", 20028, "date", DAYS_SINCE_1970),
        ("DTMONYY7. E8601DT19.3", 20028 * 86_400, "date", DAYS_SINCE_1970),
        ("TOD8. E8601TM8. HOUR5.2 TIMEAMPM.", 21_600, "number", 0.25),
    ],
)
def test_only_the_built_in_formats_of_sas_mark_times(read, tmp_path, displays, stored, kind, value):
    formats = {f"x{at}": display for at, display in enumerate(displays.split())}
    frame = pd.DataFrame({name: [float(stored)] for name in formats})
    pyreadstat.write_xport(frame, path := tmp_path / "visits.xpt", variable_format=formats)
    result = read(path, " ".join(formats))
    assert [(result.kind(name), result[name]) for name in formats] == [(kind, [value])] * len(formats)


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_must_be_one_whole_data_set(read, tmp_path, version):
    """It is made of 80-byte records: three for the library, and then those of each data set."""
    frame = pd.DataFrame({"y": np.arange(20.0), "x": 3.0})
    pyreadstat.write_xport(frame, path := tmp_path / "exam.xpt", file_format_version=version)
    whole = path.read_bytes()
    assert read(whole).loaded.rows == 20
    assert "several SAS data sets" in read.refusal(whole + whole[240:])
    assert "cut short" in read.refusal(whole[:-100])


def test_the_calendar_of_sas_lacks_two_leap_days(read, tmp_path):
    """SAS's 31DEC9999 is day 2,936,547."""
    days = np.array([2_936_547.0, 0])
    formats = {"day": "DATE9.", "at": "DATETIME20."}
    frame = pd.DataFrame({"day": days, "at": days * 86_400})
    pyreadstat.write_xport(frame, path := tmp_path / "a.xpt", variable_format=formats)
    result = read(path, "day:label at:label")
    assert result["day:label"] == result["at:label"] == ["9999-12-31", "1960-01-01"]


@pytest.mark.parametrize("width", [3, 9, 255, 256, 505, 1000])
def test_the_weight_that_spss_declares_is_named(read, tmp_path, width):
    pyreadstat.write_sav(pd.DataFrame({"s": ["a" * width], "y": 1.0, "wt": 2.0, "x": 3.0}), path := tmp_path / "a.sav")
    assert read(path).warnings == {}
    whole = path.read_bytes()
    place = (whole.index(b"WT      ") - 176) // 32 + 1  # a record of 32 bytes for each slot follows the header
    path.write_bytes(whole[:76] + place.to_bytes(4, "little") + whole[80:])
    assert 'weights="wt"' in spell(read(path).warnings["weight-declared"], Keywords())
    assert read(path, "y wt:number").warnings == {}


def test_a_latin_1_byte_in_stata_14_matters_only_where_it_is_used(read, tmp_path):
    frame = pd.DataFrame({"größe": [1.0], "town": "Köln", "s": "cafXs", "g": pd.Categorical(["cafXs"])})
    frame.to_stata(path := tmp_path / "a.dta", version=118, variable_labels={"größe": "cafXs"})
    path.write_bytes(path.read_bytes().replace(b"cafXs", b"caf\xe9s"))
    result = read(path, "town größe")
    assert (result["größe"], result["town"]) == ([1], ["Köln"])
    for name in "sg":
        assert "not UTF-8" in read.refusal(path, name)
        assert read(path, name, encoding="cp1252")[name] == ["cafés"]
