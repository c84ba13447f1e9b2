"""The row mask, filters, time order and lags."""

import shlex

import numpy as np
import pandas as pd
import pytest

from regdiag.engine.gather import gather
from tests.design.loading import codes, column, least_squares, loaded, simulated, terms

DATA = simulated()


def test_dropped_rows_are_counted_once_by_their_first_cause(regdiag, table):
    data = DATA.copy()
    data.loc[[0, 10, 11], "x"] = data.loc[[11, 12], "w"] = np.nan
    data.loc[13, "g"], data.loc[20, "z"] = None, np.nan
    data.loc[[1, 10, 14], "w"] = 0
    report = regdiag.json("fit", table(**data), "y ~ x", "--where", "t >= 2", "--weights", "w", "--cluster", "g")
    assert report["data"]["dropped"] == {"filtered": 2, "missing": 4, "zero_weight": 1}
    assert report["data"]["missing_by_column"] == {"x": 2, "w": 2, "g": 1}
    clean = table("clean.csv", **data.drop([0, 1, 10, 11, 12, 13, 14]))
    assert (
        report["coefficients"]
        == regdiag.json("fit", clean, "y ~ x", "--weights", "w", "--cluster", "g")["coefficients"]
    )


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ("x > 0 | z > 0 & t < 9", (DATA.x > 0) | (DATA.z > 0) & (DATA.t < 9)),
        ("!x > 0 && g != 'a'", (DATA.x <= 0) & (DATA.g != "a")),
        ("x > z", DATA.x > DATA.z),
        ("day < due", DATA.t < 24),
        ("-t^2 >= -100", DATA.t <= 10),
        ('t == "3" | t == 4', DATA.t.isin([3, 4])),
        ('day >= "2020-02-01" & day != "2020-02-03"', (DATA.t >= 31) & (DATA.t != 33)),
        ('"31.01.2020" > day', DATA.t < 30),
        ('day < "2020-02"', DATA.t < 31),
        ("ifelse(x > 0, g, 'b') == 'b'", (DATA.x <= 0) | (DATA.g == "b")),
    ],
)
def test_where(table, where, wanted):
    with loaded(table(**DATA, due=DATA.day[::-1].to_numpy()), "y ~ 1", where=where) as sample:
        assert list(sample.run(gather(lambda block: block.frame.rows))) == list(DATA.t[wanted] + 1)


@pytest.mark.parametrize(
    ("where", "used"), [("u > 0", 2), ("!(u > 0)", 1), ("u > 0 | y > 0", 5), ("!(u > 0 & y < 0)", 5)]
)
def test_a_missing_value_in_a_condition_follows_three_valued_logic(regdiag, table, where, used):
    report = regdiag.json("fit", table(y=[1, 2, 4, 8, 9], u=[1, 2, -1, None, None]), "y ~ 1", "--where", where)
    assert (report["model"]["n"], "where-missing" in codes(report)) == (used, used < 5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--where", "day > 2020", "--time", "day"], "day holds dates"),
        (["--where", 'day > "2020"'], "day holds dates"),
        (["--where", "day > 2020-01-20", "--time", "day"], 'write "2020-01-20" in quotes'),
        (["--where", 't < "1970-01-20"'], "t holds numbers"),
        (["--where", "day > t"], "day holds dates"),
    ],
)
def test_dates_are_not_compared_with_numbers(regdiag, table, options, cause):
    assert cause in regdiag.error("fit", table(**DATA), "y ~ x", *options)


def test_a_label_that_never_occurs_is_named(regdiag, table):
    path = table(**DATA)
    assert "label-not-found" in codes(regdiag.json("fit", path, "y ~ x", "--where", 'g != "A"'))
    assert 'no row has g == "A"' in regdiag.error("fit", path, "y ~ x", "--where", 'g == "A"')


@pytest.mark.parametrize(
    "term", ["log(t)", "I(log(t, 2)^2)", "sqrt(x)", "I(1/t)", "poly(log(t), 2)", "I(x/(g == 'a'))"]
)
def test_the_filter_offered_for_an_undefined_value_works(regdiag, table, term):
    path = table(**DATA)
    message = regdiag.error("fit", path, f"y ~ {term}")
    assert "row " in message
    offered = shlex.split(message.strip().removesuffix(".").partition(", add ")[2])
    assert regdiag.json("fit", path, f"y ~ {term}", *offered)["data"]["dropped"]["filtered"] > 0


def test_levels_and_constants_come_from_the_rows_left(regdiag, table):
    data = DATA.assign(y=DATA.y.where(DATA.g != "a"))
    report, left = regdiag.json("fit", table(**data), "y ~ scale(x) + center(z) + g"), data.dropna()
    assert terms(report) == ["Intercept", "scale(x)", "center(z)", "g[c]"]
    x = (left.x - left.x.mean()) / left.x.std()
    assert column(report) == pytest.approx(least_squares(left.y, x, left.z - left.z.mean(), left.g == "c"))


def test_the_order_of_levels(regdiag, table, tmp_path):
    data = DATA.assign(k=[10, 9, 2.5] * 16, h=["é", "b", "Z"] * 16, c=pd.Categorical(DATA.g, ["c", "none", "a", "b"]))
    data.to_parquet(path := tmp_path / "data.parquet")
    found = terms(regdiag.json("fit", path, "y ~ C(k) + h + c"))
    assert found == ["Intercept", "C(k)[9]", "C(k)[10]", "h[b]", "h[é]", "c[a]", "c[b]"]


def test_the_dot_leaves_out_columns_with_a_role(regdiag, table):
    report = regdiag.json(
        "fit", table(**DATA), "I(y - z) ~ .", "--weights", "w", "--cluster", "g", "--time", "t", "--id", "day"
    )
    assert terms(report) == ["Intercept", "x"]


def test_lags_are_taken_in_time_order_before_the_mask(regdiag, table):
    data = DATA.assign(z=DATA.z.where(DATA.t != 20))
    formula = "y ~ lag(z, 2) + diff(diff(x)) + lag(g)"
    report = regdiag.json(
        "fit", table(**data.sample(frac=1, random_state=0)), formula, "--time", "day", "--where", "t != 9"
    )
    used = data.assign(z=data.z.shift(2), x=data.x.diff().diff(), g=data.g.shift()).drop(9).dropna()
    assert report["data"]["dropped"] == {"filtered": 1, "missing": 3, "zero_weight": 0}
    assert column(report) == pytest.approx(least_squares(used.y, used.z, used.x, used.g == "b", used.g == "c"))


def test_a_transform_and_its_lag_are_on_one_scale(regdiag, table):
    report = regdiag.json("fit", table(**DATA), "y ~ diff(scale(x))", "--time", "t")
    assert column(report) == pytest.approx(least_squares(DATA.y[1:], DATA.x.diff()[1:] / DATA.x[1:].std()))


def test_a_repeated_time_names_both_rows(regdiag, table):
    path = table(**DATA.assign(t=DATA.t.replace(40, 3)))
    assert "Rows 4 and 41 have the same t, 3" in regdiag.error("fit", path, "y ~ x", "--time", "t")


def test_gaps_in_time_are_noticed_but_months_are_even(regdiag, table):
    months = DATA.assign(day=pd.date_range("2020-01-01", periods=48, freq="MS"))
    assert codes(regdiag.json("fit", table(**months), "y ~ x", "--time", "day")) == []
    assert codes(regdiag.json("fit", table(**months.drop(7)), "y ~ x", "--time", "day")) == ["uneven-time"]
