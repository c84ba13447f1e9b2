"""Times written as numbers, times that are very close, and one series of a long file."""

import numpy as np
import pandas as pd
import pytest

from regdiag.design.lookup import positions_of, rows_through
from regdiag.sources.text import delimited
from tests.design.loading import codes, column, least_squares, loaded, simulated

DATA = simulated()


def lag_fit(data):
    return pytest.approx(least_squares(data.y[1:], data.x[:-1]))


@pytest.mark.parametrize(("step", "pattern", "gap"), [("MS", "%Y%m", "2 months"), ("D", "%Y%m%d", "2 days")])
def test_numbers_that_spell_dates_step_by_the_calendar(regdiag, table, step, pattern, gap):
    data = DATA.assign(t=pd.date_range("1927-12-20", periods=48, freq=step).strftime(pattern))
    report = regdiag.json("fit", table(**data[::-1]), "y ~ lag(x)", "--time", "t")
    assert (column(report), codes(report)) == (lag_fit(data), [])
    (warning,) = regdiag.json("fit", table(**data.drop(30)), "y ~ x", "--time", "t")["warnings"]
    assert f"from 1 to {gap}; the longest follows {data.t[29]}" in warning["message"]
    assert codes(regdiag.json("fit", table(**data), "y ~ t", "--time", "t")) == ["coded-time"]


def test_other_six_digit_times_are_plain_numbers(regdiag, table):
    assert codes(regdiag.json("fit", table(**DATA.assign(t=DATA.t + 192601)), "y ~ t", "--time", "t")) == []


@pytest.mark.parametrize("form", ["timestamps", "text", "integers"])
def test_times_100_ns_apart_are_distinct(regdiag, tmp_path, form):
    times = pd.Series(pd.date_range("2024-03-01 23:59:59.999998", periods=48, freq="100ns"))
    data = DATA.assign(t={"timestamps": times, "text": times.astype(str), "integers": times.astype("int64")}[form])
    data.sample(frac=1, random_state=0).to_parquet(path := tmp_path / "ticks.parquet", index=False)
    report = regdiag.json("fit", path, "y ~ lag(x)", "--time", "t")
    assert (column(report), codes(report)) == (lag_fit(data), [])
    pd.concat([data, data[7:8]]).to_parquet(path, index=False)
    assert "Rows 8 and 49 have the same t" in regdiag.error("fit", path, "y ~ x", "--time", "t")


@pytest.mark.parametrize("where", ["g == 'b'", "g != 'a' & g != 'c'", "lag(x) < 100 & g == 'b'"])
@pytest.mark.parametrize("piece_bytes", [150, 1 << 20])
def test_lags_are_taken_within_the_series_picked(regdiag, table, monkeypatch, where, piece_bytes):
    monkeypatch.setattr(delimited, "PIECE_BYTES", piece_bytes)
    data = DATA.assign(t=DATA.t // 3, h=np.where(DATA.z > 0, "up", "down"))
    report = regdiag.json("fit", table(**data), "y ~ lag(x, 2) + lag(h)", "--time", "t", "--where", where)
    series = data[data.g == "b"]
    assert column(report) == pytest.approx(least_squares(series.y[2:], series.x[:-2], series.h[1:-1] == "up"))
    assert sum(report["data"]["dropped"].values()) == 34
    assert not {"uneven-time", "label-not-found"} & set(codes(report))


def test_two_series_are_still_refused(regdiag, table):
    path = table(**DATA.assign(t=DATA.t // 3))
    assert "same t, 0" in regdiag.error("fit", path, "y ~ lag(x)", "--time", "t", "--where", "g != 'b'")


@pytest.mark.parametrize(
    ("times", "typed"),
    [
        (pd.period_range("2010Q1", periods=48, freq="Q"), "2012-07-01"),
        (pd.date_range("2020-01-01", periods=48, tz="Asia/Tokyo"), "11 Jan 2020"),
        (pd.date_range("2020-01-01", periods=48, tz="Asia/Tokyo"), "2020-01-10T15:00:00Z"),
    ],
)
def test_a_typed_date_finds_its_row_on_the_columns_own_calendar(tmp_path, times, typed):
    DATA.assign(t=times).to_parquet(path := tmp_path / "data.parquet")
    with loaded(path, "y ~ x", time="t") as sample:
        assert (list(positions_of(sample, [typed], "")), rows_through(sample, typed, "")) == ([10], 11)
