"""Time in formulas, against columns made by pandas."""

import numpy as np
import pandas as pd
import pytest

from tests.design.loading import column, least_squares, terms


@pytest.fixture
def days():
    y, x = np.random.default_rng(2).normal(size=(2, 120))
    return pd.DataFrame({"day": pd.date_range("1968-11-20", periods=120, freq="9D"), "y": y, "x": x})


@pytest.fixture
def fit(regdiag, table, days):
    path = table(**days.sample(frac=1, random_state=0))
    return lambda formula, *options: regdiag.json("fit", path, formula, "--time", "day", *options)


@pytest.mark.parametrize(("function", "part"), [("month", "month"), ("quarter", "quarter"), ("weekday", "day_of_week")])
def test_seasons_are_categories_numbered_from_one(fit, days, function, part):
    season = getattr(days.day.dt, part) + (function == "weekday")
    report, others = fit(f"y ~ {function}(day)"), sorted(set(season))[1:]
    assert terms(report)[1:] == [f"{function}(day)[{level}]" for level in others]
    assert column(report) == pytest.approx(least_squares(days.y, *(season == level for level in others)))


@pytest.mark.parametrize(("start", "zone"), [("1969-12-29", None), ("2024-03-08", "America/New_York")])
def test_hours_are_those_of_the_clock(regdiag, table, days, start, zone):
    times = pd.date_range(start, periods=120, freq="40min", tz=zone)
    report = regdiag.json("fit", table(y=days.y, t=times.astype(str)), "y ~ hour(t)")
    assert terms(report)[1:] == [f"hour(t)[{hour}]" for hour in range(1, 24)]
    assert column(report) == pytest.approx(least_squares(days.y, *(times.hour == hour for hour in range(1, 24))))


def test_a_season_counts_along_the_trend(fit, days):
    kept, season = days.x > 0, np.arange(120) % 3
    report = fit("y ~ season(3)", "--where", "x > 0")
    assert terms(report)[1:] == ["season(3)[2]", "season(3)[3]"]
    assert column(report) == pytest.approx(least_squares(days.y[kept], *(season[kept] == j for j in (1, 2))))


def test_calendar_parts_are_numbers_in_arithmetic(fit, days):
    report = fit('y ~ year(day) + sin(2 * pi * month(day) / 12) + I(day > "1970-03")')
    columns = days.day.dt.year, np.sin(2 * np.pi * days.day.dt.month / 12), days.day > "1970-03-01"
    assert column(report) == pytest.approx(least_squares(days.y, *columns))


def test_months_written_as_numbers(regdiag, table, days):
    months = pd.period_range("1999-05", periods=120, freq="M")
    path = table(y=days.y, t=months.year * 100 + months.month)
    report = regdiag.json("fit", path, "y ~ year(t) + I(month(t) == 12)", "--where", 't >= "2000-01"')
    assert column(report) == pytest.approx(least_squares(days.y[8:], months.year[8:], months.month[8:] == 12))


def test_the_trend_is_counted_before_the_filter(fit, days):
    kept = days.x > 0
    expected = least_squares(days.y[kept], np.arange(1, 121)[kept])
    assert column(fit("y ~ trend()", "--where", "x > 0")) == pytest.approx(expected)
    assert column(fit("y ~ a + b * trend()", "--where", "x > 0", "--start", "a=0,b=0")) == pytest.approx(expected)


def test_a_free_form_mean_may_hold_lags_of_the_response(regdiag, table, fit, days):
    report = fit("y ~ a + b * exp(lag(y))", "--start", "a=0,b=0")
    assert column(report) == pytest.approx(least_squares(days.y[1:], np.exp(days.y.shift()[1:])))
    refusal = regdiag.error("fit", table(**days), "y ~ b * diff(y)", "--time", "day", "--start", "b=0")
    assert "also among the regressors" in refusal


def test_a_range_of_lags(fit, days):
    report = fit("y ~ lag(x, 0:3) - lag(x, 2)")
    assert terms(report) == ["Intercept", "x", "lag(x, 1)", "lag(x, 3)"]
    assert column(report) == pytest.approx(least_squares(days.y[3:], *(days.x.shift(k)[3:] for k in (0, 1, 3))))


def test_lags_and_differences_of_any_expression(fit, days):
    report = fit("diff(y, 4) ~ lag(lag(x)) + diff(I(x^2)) + lag(exp(x), 3)")
    columns = days.y.diff(4), days.x.shift(2), (days.x**2).diff(), np.exp(days.x).shift(3)
    assert column(report) == pytest.approx(least_squares(*(each[4:] for each in columns)))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ month(x)", "needs a column of dates"),
        ("y ~ log(lag(x, 1:2))", "cannot be part of an expression"),
        ("y ~ lag(x, 1:2.5)", "two whole numbers"),
        ("y ~ lag(y, 0:1)", "also among the regressors"),
        ("y ~ diff(x, 0)", "whole number from 1"),
        ("y ~ trend(day)", "Write trend()"),
        ('y ~ I(year(day) > "1970-01")', "compares unlike things"),
    ],
)
def test_refusals(regdiag, table, days, formula, message):
    assert message in regdiag.error("fit", table(**days), formula, "--time", "day")
