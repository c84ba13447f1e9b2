"""Forecasts that continue the fitted rows, against the textbook recursions written out with numpy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regdiag
from regdiag.sources.text import delimited

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")

RANDOM = np.random.default_rng(7)
N = 80
X = RANDOM.normal(size=N + 8)
Y = np.zeros(N + 8)
for t in range(2, N + 8):
    Y[t] = 20 + 0.5 * Y[t - 1] + 0.2 * Y[t - 2] + X[t] + RANDOM.normal()
ALL = pd.DataFrame({"month": pd.date_range("2000-01-01", periods=N + 8, freq="MS"), "y": Y + 50, "x": X})
DATA, LATER = ALL[:N], ALL[N:]


def ols(y, *columns):
    x = np.column_stack([np.ones(len(y)), *columns])
    b, rss = np.linalg.lstsq(x, np.asarray(y))[:2]
    s2 = rss[0] / (len(y) - x.shape[1])
    return b, s2, s2 * np.linalg.inv(x.T @ x)


def linearised(path, b, s2, v, steps):
    """`path(b, shocks)` simulates the future. Gives its forecast, and the variances from b and from the shocks."""
    calm = np.zeros(steps)
    g = np.array([path(b + 1e-6 * each, calm) - path(b - 1e-6 * each, calm) for each in np.eye(len(b))]).T / 2e-6
    psi = np.array([path(b, 1e-6 * each) - path(b, -1e-6 * each) for each in np.eye(steps)]).T / 2e-6
    return path(b, calm), np.einsum("ij,jk,ik->i", g, v, g), s2 * (psi**2).sum(axis=1)


@pytest.mark.parametrize("known", [[], [0, 1], [3], list(range(8))])
@pytest.mark.parametrize("saved", [False, True])
def test_missing_responses_are_forecast_in_turn(known, saved, table, monkeypatch):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 100)
    y = DATA.y.to_numpy()

    def path(b, shocks):
        past, forecasts = list(y), []
        for step, shock in enumerate(shocks):
            forecasts.append(b @ [1, past[-1], past[-2], X[N + step]] + shock)
            past.append(LATER.y.iloc[step] if step in known else forecasts[-1])
        return np.array(forecasts)

    centre, of_estimates, of_shocks = linearised(path, *ols(y[2:], y[1:-1], y[:-2], X[2:N]), 8)
    new = table(**LATER.assign(y=LATER.y.where(np.isin(range(8), known))))
    model = (DATA, "y ~ lag(y, 1:2) + x")
    found = predictions(model, saved, new=new)
    assert list(found.prediction) == pytest.approx(centre)
    assert list(found.std_error) == pytest.approx(np.sqrt(of_estimates), rel=1e-5)
    assert list(found.forecast_std_error) == pytest.approx(np.sqrt(of_estimates + of_shocks), rel=1e-5)


def predictions(model, saved=False, time="month", **options):
    data = regdiag.fit(*model, time=time) if saved else None
    report = regdiag.predict(data, **options) if saved else regdiag.predict(*model, time=time, **options)
    return pd.DataFrame(report.to_dict()["predictions"])


@pytest.mark.parametrize(
    ("response", "forward", "back", "scale", "lag"),
    [
        ("diff(y)", np.positive, np.positive, 1, 1),
        ("diff(log(y))", np.log, np.exp, 1, 1),
        ("I(100 * diff(log(y), 3))", np.log, np.exp, 100, 3),
    ],
)
def test_differences_go_back_to_levels(response, forward, back, scale, lag):
    y = DATA.y.to_numpy()
    z = forward(y)
    b, s2, v = ols(scale * (z[lag:] - z[:-lag]), y[lag - 1 : -1])

    def path(b, shocks):
        past = list(z)
        for shock in shocks:
            past.append(past[-lag] + (b @ [1, back(past[-1])] + shock) / scale)
        return np.array(past[N:])

    centre, of_estimates, of_shocks = linearised(path, b, s2, v, 6)
    margin = stats.t.ppf(0.9, N - lag - 2) * np.sqrt(of_estimates + of_shocks)
    found = predictions((DATA, f"{response} ~ lag(y)"), ahead=6, level=0.8)
    for key, expected in {"median": centre, "low": centre - margin, "high": centre + margin}.items():
        assert list(found[f"original_{key}"]) == pytest.approx(back(expected), rel=1e-6)


def on_the(day, last_month):
    months = pd.period_range(end=last_month, periods=N, freq="M")
    return [f"{month}-{min(day, month.days_in_month)}" for month in months]


def hours(last):
    return pd.date_range(end=last, periods=N, freq="h").tz_convert("Europe/Paris")


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (np.arange(1921, 2001), ["2001", "2002"]),
        (np.arange(N) / 4, ["20", "20.25"]),
        (pd.date_range(end="2019-12-31", periods=N, freq="ME"), ["2020-01-31", "2020-02-29"]),
        (pd.date_range(end="2019-11-01", periods=N, freq="MS").strftime("%Y%m").astype(int), ["201912", "202001"]),
        (pd.date_range(end="2019-12-30", periods=N).strftime("%Y%m%d").astype(int), ["20191231", "20200101"]),
        (pd.date_range(end="2019-12-01", periods=N, freq="MS").strftime("%Y-%m"), ["2020-01", "2020-02"]),
        (pd.period_range(end="2019Q3", periods=N, freq="Q"), ["2019Q4", "2020Q1"]),
        (pd.bdate_range(end="2020-01-02", periods=N), ["2020-01-03", "2020-01-06"]),
        (pd.date_range(end="2020-01-05", periods=N, freq="W"), ["2020-01-12", "2020-01-19"]),
        (pd.date_range(end="2020-01-01 22:00", periods=N, freq="h"), ["2020-01-01 23:00:00", "2020-01-02 00:00:00"]),
        (pd.date_range(end="2020-03-28", periods=N, tz="Europe/Paris"), ["2020-03-29", "2020-03-30"]),
        (pd.period_range(end="2002Q3", periods=N, freq="Q-MAR"), ["2002Q4", "2003Q1"]),
        (pd.period_range(end="2002", periods=N, freq="Y-JUN"), ["2003", "2004"]),
        (pd.period_range(end="2002Q3", periods=N, freq="Q").strftime("Q%q %Y"), ["Q4 2002", "Q1 2003"]),
        (pd.period_range(end="2002Q3", periods=N, freq="Q").strftime("%Y%q").astype(int), ["20024", "20031"]),
        (pd.period_range(end="2002Q3", periods=N, freq="Q").strftime("%Y.%q").astype(float), ["2002.4", "2003.1"]),
        (pd.period_range(end="2002-11", periods=N, freq="M").strftime("%Y.%m").astype(float), ["2002.12", "2003.01"]),
        (on_the(30, "2019-06"), ["2019-07-30", "2019-08-30"]),
        (on_the(30, "2019-02"), ["2019-03-30", "2019-04-30"]),
        (on_the(29, "2019-01"), ["2019-02-28", "2019-03-29"]),
        (hours("2020-03-29 00:00Z"), ["2020-03-29 03:00:00", "2020-03-29 04:00:00"]),
        (hours("2020-10-25 00:00Z"), ["2020-10-25 02:00:00+0100", "2020-10-25 03:00:00"]),
        (hours("2020-03-29 00:00Z").astype(str), ["2020-03-29 02:00:00+01:00", "2020-03-29 03:00:00+01:00"]),
        (
            pd.date_range(end="2020-03-28 02:30", periods=N, tz="Europe/Paris"),
            ["2020-03-29 03:30:00", "2020-03-30 02:30:00"],
        ),
    ],
)
def test_the_times_ahead_keep_the_calendar(times, expected):
    found = predictions((DATA.assign(month=times), "y ~ trend()"), saved=True, ahead=2)
    b = ols(DATA.y, np.arange(1, N + 1))[0]
    assert (list(found.time), list(found.prediction)) == (expected, pytest.approx(b[0] + b[1] * np.array([81, 82])))


@pytest.mark.parametrize(
    ("times", "typed"),
    [
        (pd.period_range(end="2002Q1", periods=N, freq="Q-MAR"), "2002Q3"),
        (hours("2020-03-29 00:00Z"), "2020-03-29 04:00"),
    ],
)
def test_a_typed_time_is_of_the_fitted_calendar_and_zone(times, typed):
    found = predictions((DATA.assign(month=times), "y ~ trend()"), saved=True, at=f"month={typed}")
    assert found.prediction[0] == pytest.approx(ols(DATA.y, np.arange(1, N + 1))[0] @ [1, N + 2])


@pytest.mark.parametrize("last", ["2020-03-29 00:00Z", "2020-10-24 23:00Z"])
def test_lags_go_on_across_a_change_of_the_clocks(last):
    plain = predictions((DATA, "y ~ lag(y)"), ahead=4).prediction
    assert list(predictions((DATA.assign(month=hours(last)), "y ~ lag(y)"), ahead=4).prediction) == pytest.approx(plain)


@pytest.mark.parametrize("code", ["%Y%q", "%Y.%q"])
def test_a_new_year_of_coded_quarters_is_no_gap(code):
    quarters = pd.period_range("2000Q1", periods=N, freq="Q").strftime(code).astype(float)
    coded, counted = (
        regdiag.fit(DATA.assign(month=times), "y ~ x", time="month", ar1=True, chunk_rows=3).to_dict()
        for times in (quarters, range(N))
    )
    assert (coded["ar1"], coded["warnings"]) == (pytest.approx(counted["ar1"]), counted["warnings"])


def test_rows_ahead_are_named_by_their_time_or_unit_alone():
    assert list(predictions((PANEL, "y ~ lag(y)"), time="year", unit="firm", id="firm", ahead=1).id) == list("abcd")
    with pytest.raises(regdiag.Error, match="cannot go with ahead"):
        predictions((DATA, "y ~ lag(y)"), id="x", ahead=1)


@pytest.mark.parametrize("is_panel", [False, True])
def test_each_scenario_is_a_path_of_its_own(is_panel):
    old, later = (PANEL[PANEL.year < 2018], PANEL[PANEL.year >= 2018]) if is_panel else (DATA, LATER)
    fit = regdiag.fit(
        old, "y ~ lag(y) + diff(x)", **{"time": "year", "unit": "firm"} if is_panel else {"time": "month"}
    )
    paths = {
        case: later.drop(columns="y").assign(x=later.x * size, case=case) for case, size in [("base", 1), ("bad", 3)]
    }
    both = pd.concat(paths.values(), ignore_index=True)
    found = fit.predict(both.sample(frac=1, random_state=0), by="case").sort_index()
    assert list(found.group) == list(both.case)
    for key in ("prediction", "forecast_high"):
        assert list(found[key]) == pytest.approx(np.concatenate([fit.predict(path)[key] for path in paths.values()]))
    if not is_panel:
        legend = regdiag.predict(fit, new=both, by="case").plot().axes[0].get_legend().get_texts()
        assert {"base", "bad"} <= {text.get_text() for text in legend}


@pytest.mark.parametrize("route", ["holdout", "new"])
@pytest.mark.parametrize(
    ("formula", "options"), [("y ~ lag(y, 1:2) + x", {}), ("diff(y) ~ lag(y) + x", {}), ("y ~ x", {"ar1": True})]
)
def test_a_dynamic_backtest_checks_the_path_that_predict_gives(formula, options, route):
    fit = regdiag.fit(DATA, formula, time="month", **options)
    path = fit.predict(LATER.drop(columns="y"), level=0.5)
    observed = (ALL.y.diff() if "diff" in formula else ALL.y)[N:]
    if route == "new":
        report = regdiag.test(fit, new=ALL, dynamic=True, level=0.5)
    else:
        report = regdiag.test(ALL, formula, time="month", holdout=8, dynamic=True, level=0.5, chunk_rows=3, **options)
    expected = [8, np.abs(observed - path.prediction).mean(), (observed > path.forecast_high).sum()]
    assert [report.backtest[key] for key in ("n", "mae", "above")] == pytest.approx(expected)
    assert report.tests.skipped.str.contains("not independent").all()


def test_a_path_that_strays_is_a_caution_though_no_single_step_shows_it(regdiag):
    recession = "test", "us-macro.csv", "unemp ~ lag(unemp) + diff(log(realgdp))", "--time", "quarter", "--holdout", 9
    statuses = [regdiag.json(*recession, *more)["assumptions"][0]["status"] for more in ([], ["--dynamic"])]
    assert statuses == ["ok", "caution"]


def test_a_dynamic_backtest_needs_rows_that_follow():
    with pytest.raises(regdiag.Error, match="whose times follow"):
        regdiag.test(regdiag.fit(DATA, "y ~ x"), new=LATER, dynamic=True)
    with pytest.raises(regdiag.Error, match="into its own lags"):
        regdiag.test(ALL, "y ~ lag(y)", time="month", family="poisson", holdout=8, dynamic=True)


def test_a_trend_follows_the_calendar_in_any_new_row():
    b = ols(DATA.y, np.arange(1, N + 1))[0]
    found = predictions((DATA, "y ~ trend()"), at=["month=2010-01-01", "month=2000-03-01"])
    assert list(found.prediction) == pytest.approx(b[0] + b[1] * np.array([121, 3]))


def test_uneven_times_are_continued_by_row_but_not_across_a_long_gap():
    days = pd.bdate_range("2020-01-01", periods=N + 9).delete(40)
    data, b = DATA.assign(month=days[:N]), ols(DATA.y[1:], DATA.y[:-1])[0]
    found = predictions((data, "y ~ lag(y)"), new=LATER.assign(month=days[N:]))
    assert list(found.prediction) == pytest.approx(b[0] + b[1] * ALL.y[N - 1 : -1].to_numpy())
    found = predictions((data, "y ~ lag(y)"), new=LATER.assign(month=days[N:] + pd.Timedelta(weeks=20)))
    assert found.reason[0] == "lag(y, 1) is missing"


def test_a_forecast_starts_where_the_rows_used_end():
    found = predictions((ALL, "y ~ lag(y)"), where=f"trend() <= {N}", ahead=1)
    b = ols(DATA.y[1:], DATA.y[:-1])[0]
    assert (found.time[0], found.prediction[0]) == ("2006-09-01", pytest.approx(b @ [1, DATA.y.iloc[-1]]))


def test_ahead_names_what_it_lacks():
    with pytest.raises(regdiag.Error, match=r"future values of x\..*ahead=2"):
        predictions((DATA, "y ~ lag(y) + lag(x, 2)"), ahead=3)


def test_ar1_errors_fade():
    fit = regdiag.fit(DATA, "y ~ x", time="month", ar1=True)
    report = fit.to_dict()
    b, rho, steps = fit.coefficients.estimate.to_numpy(), report["ar1"]["rho"], np.arange(1, 9)
    found = pd.DataFrame(regdiag.predict(fit, new=LATER[["month", "x"]]).to_dict()["predictions"])
    last = DATA.y.iloc[-1] - b @ [1, X[N - 1]]
    assert list(found.prediction) == pytest.approx(b[0] + b[1] * X[N:] + rho**steps * last)
    own = report["summary"]["sigma"] ** 2 * (1 - rho ** (2 * steps)) / (1 - rho**2)
    assert list(found.forecast_std_error**2 - found.std_error**2) == pytest.approx(own)
    gradients = np.column_stack([1 - rho**steps, X[N:] - rho**steps * X[N - 1]])
    assert list(found.std_error**2) == pytest.approx(np.diag(gradients @ np.array(report["vcov"]) @ gradients.T))


PANEL = pd.DataFrame(
    {"firm": np.repeat(list("abcd"), 22), "year": np.tile(np.arange(2000, 2022), 4), "y": Y[::-1] % 7, "x": X}
)


@pytest.mark.parametrize("absorb", [None, "firm"])
def test_each_unit_continues_its_own_rows(absorb):
    data, new = PANEL[PANEL.year < 2020], PANEL[PANEL.year >= 2020].sample(frac=1, random_state=1)
    used = data.assign(before=data.groupby("firm").y.shift()).dropna()
    dummies = [used.firm == firm for firm in "bcd"] if absorb else []
    b, s2, v = ols(used.y, used.before, used.x, *dummies)
    fit = regdiag.fit(data, "y ~ lag(y) + x", time="year", unit="firm", absorb=absorb, cov="classical")
    found = pd.DataFrame(regdiag.predict(fit, new=new.drop(columns="y")).to_dict()["predictions"])
    assert list(found.unit) == list(new.firm)
    for firm, rows in found.sort_values("time").groupby("unit"):
        own, effects = PANEL[PANEL.firm == firm], [firm == each for each in "bcd"] if absorb else []
        first = np.array([1, own.y.iloc[-3], own.x.iloc[-2], *effects])
        assert list(rows.prediction) == pytest.approx([b @ first, b @ [1, b @ first, own.x.iloc[-1], *effects]])
        assert rows.forecast_std_error.iloc[0] == pytest.approx(np.sqrt(s2 + first @ v @ first))


def test_a_panel_is_forecast_ahead_unit_by_unit():
    found = predictions((PANEL, "y ~ lag(y)"), time="year", unit="firm", ahead=2)
    assert list(zip(found.unit, found.time, strict=True)) == [(f, t) for f in "abcd" for t in ("2022", "2023")]
    assert found.forecast_std_error.notna().all()


def test_the_fan_chart_opens_from_the_last_observation(regdiag, table):
    assert (
        "Forecast of y"
        in regdiag("predict", table(**DATA), "diff(y) ~ 1", "--time", "month", "--ahead", "3", "--plot").text
    )


@pytest.mark.parametrize(
    ("formula", "keywords"),
    [
        ("y ~ trend()", {"absorb": "firm"}),
        ("y ~ lag(y) + firm", {}),
        ("y ~ lag(y)", {"absorb": "firm"}),
    ],
)
def test_a_panel_goes_ahead_for_the_units_that_were_fitted(formula, keywords):
    data = DATA.assign(firm=np.repeat(list("abcd"), 20), t=np.tile(np.arange(20), 4))
    found = regdiag.predict(data, formula, time="t", unit="firm", where="firm != 'd'", ahead=1, **keywords).predictions
    y = data.y.to_numpy().reshape(4, 20)[:3]
    x, later = (y[:, :-1], y[:, -1]) if "lag" in formula else (np.tile(np.arange(20.0), (3, 1)), np.full(3, 20))
    y = y[:, -x.shape[1] :]
    b = np.linalg.lstsq(np.column_stack([x.ravel(), np.repeat(np.eye(3), x.shape[1], axis=0)]), y.ravel())[0]
    assert dict(zip(found.unit, found.prediction, strict=True)) == pytest.approx(
        dict(zip("abc", b[0] * later + b[1:], strict=True))
    )


def test_absorbed_periods_cannot_go_ahead():
    data = DATA.assign(firm=np.repeat(list("abcd"), 20), t=np.tile(np.arange(20), 4))
    with pytest.raises(regdiag.Error, match="absorbed effects of t"):
        regdiag.predict(data, "y ~ lag(y)", time="t", unit="firm", absorb="firm + t", ahead=1)
