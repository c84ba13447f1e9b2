"""cr2, cr3, ewc, Driscoll-Kraay and Prais-Winsten."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regdiag.engine import group_factors
from regdiag.estimation.covariance import clustered
from regdiag.numerics.closed_forms import cosine_count
from regdiag.numerics.cosines import CosineSums
from tests.design.loading import column

CASES = json.loads((Path(__file__).parent / "small_samples.json").read_text())


def codes(report):
    return [warning["code"] for warning in report["warnings"]]


def autoregressive(rng, n, rho):
    errors = rng.normal(size=n)
    for t in range(1, n):
        errors[t] += rho * errors[t - 1]
    return errors


@pytest.mark.parametrize("chunking", [[], ["--chunk-rows", 37]], ids=["whole", "chunked"])
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "coefficients" in case])
def test_against_r(regdiag, name, chunking):
    case = CASES[name]
    report = regdiag.json("fit", *case["arguments"], *chunking)
    for field, expected in case["coefficients"].items():
        assert column(report, field) == pytest.approx(expected, rel=1e-6, abs=0), field
    if "overall" in case:
        overall = {"statistic": report["summary"]["f_statistic"], "p_value": report["summary"]["f_p_value"]}
        assert overall == pytest.approx(case["overall"], rel=1e-7, abs=0)
    if "rho" in case:
        assert report["ar1"]["rho"] == pytest.approx(case["rho"], abs=1e-8)
        assert report["summary"]["log_likelihood"] == pytest.approx(case["log_likelihood"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--absorb", "person"], [0.01449251, 0.05051308]),
        (["--weights", "education"], [0.07469153, 0.0243263, 0.03702722]),
    ],
)
def test_driscoll_kraay_matches_fixest(regdiag, options, expected):
    """se(feols(log_wage ~ union + married | person, panel, vcov = DK(2) ~ year)), and with weights = ~education."""
    panel = "wage-panel.csv", "log_wage ~ union + married", "--unit", "person", "--time", "year", "--cov", "hac"
    assert column(regdiag.json("fit", *panel, *options), "std_error") == pytest.approx(expected, rel=1e-6)


def test_cr2_serves_added_columns(regdiag):
    case = CASES["added cr2"]
    (result,) = regdiag.json("test", *case["arguments"])["tests"]
    assert {key: result[key] for key in case["test"]} == pytest.approx(case["test"], rel=1e-7)


def test_cr3_stands_beside_cr1(regdiag):
    report = regdiag.json("fit", *CASES["wls cr3"]["arguments"][:-2])
    assert column(report, "robust_std_error") == pytest.approx(CASES["wls cr3"]["coefficients"]["std_error"])


def test_clusters_taken_in_turns_give_the_same(regdiag, monkeypatch):
    monkeypatch.setattr(group_factors, "MOST_CELLS", 50)
    monkeypatch.setattr(group_factors, "_SMALLEST_BACKLOG", 20)
    report = regdiag.json("fit", *CASES["ols cr2"]["arguments"], "--chunk-rows", 40)
    assert column(report, "p_value") == pytest.approx(CASES["ols cr2"]["coefficients"]["p_value"], rel=1e-7, abs=0)


def test_pooling_the_light_clusters_hardly_moves_the_degrees_of_freedom(regdiag, monkeypatch):
    arguments = ("fit", "wage-panel.csv", "log_wage ~ union + married", "--unit", "person", "--cov", "cr2")
    exact = column(regdiag.json(*arguments), "df")
    monkeypatch.setattr(clustered, "MOST_CELLS", 3000)
    pooled = column(regdiag.json(*arguments), "df")
    assert not np.array_equal(pooled, exact)
    assert pooled == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize(("kind", "by_row"), [("cr2", "hc2"), ("cr3", "hc3")])
def test_clusters_of_one_row(regdiag, kind, by_row):
    model = ("fit", "state-crime.csv", "violent ~ poverty + urban")
    factor = np.sqrt(50 / 51) if kind == "cr3" else 1
    expected = column(regdiag.json(*model, "--cov", by_row), "std_error") * factor
    assert column(regdiag.json(*model, "--cluster", "state", "--cov", kind), "std_error") == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["cr2", "cr3"])
def test_a_coefficient_that_rests_on_one_cluster_has_no_error(regdiag, kind):
    formula = "wage ~ education + I(occupation == 'sales')"
    report = regdiag.json("fit", "wages.csv", formula, "--cluster", "occupation", "--cov", kind)
    assert list(np.isnan(column(report, "std_error"))) == [False, False, True]
    assert "rests on one cluster" in report["warnings"][0]["message"]


def test_the_number_of_cosines_is_exact():
    assert [cosine_count(n) for n in (3, 4, 124, 125, 1000, 10**6 - 1, 10**6)] == [0, 1, 9, 10, 40, 3999, 4000]


@pytest.mark.parametrize(("n", "count"), [(4, 1), (131, 10), (3001, 83)])
def test_cosine_sums_match_their_definition(n, count):
    rows = np.random.default_rng(n).normal(size=(n, 2))
    sums = CosineSums(rows[: n // 3], 0, n, count).merge(CosineSums(rows[n // 3 :], n // 3, n, count))
    cosines = np.cos(np.pi * np.outer(np.arange(1, count + 1), np.arange(n) + 0.5) / n)
    assert sums.finish() == pytest.approx(cosines @ rows, abs=1e-11)


@pytest.mark.parametrize("periods", [1, 2, 3, 4])
@pytest.mark.parametrize("kind", ["hac", "ewc"])
def test_a_short_panel_bears_the_default_lags(regdiag, kind, periods):
    where = ("--where", f"year < {1980 + periods} & person < 2000")
    panel = ("--unit", "person", "--time", "year", "--cov", kind)
    report = regdiag.json("fit", "wage-panel.csv", "log_wage ~ union + married", *panel, *where)
    has_errors = periods >= (2 if kind == "hac" else 4)
    assert np.isfinite(column(report, "std_error")).all() == has_errors
    assert ("errors-undefined" in codes(report)) != has_errors


@pytest.mark.parametrize(
    ("times", "gaps"),
    [
        (pd.bdate_range("2020-01-01", periods=61).delete(20), 0),
        (pd.bdate_range("2020-01-01", periods=70).delete(range(20, 30)), 1),
        (pd.date_range("2020-01-01", periods=61).delete(20), 1),
        (pd.date_range("2020-01-01", periods=60, freq="ME"), 0),
        (pd.date_range("2020-01-01", periods=61, freq="ME").delete(20).strftime("%Y%m"), 1),
    ],
    ids=["holiday", "closure", "missing day", "months", "coded months"],
)
def test_gaps_follow_the_calendar(regdiag, table, times, gaps):
    rng = np.random.default_rng(1)
    path = table(t=times, x=rng.normal(size=60), y=autoregressive(rng, 60, 0.5))
    assert regdiag.json("fit", path, "y ~ x", "--time", "t", "--ar1")["ar1"]["gaps"] == gaps


def test_ar1_is_free_of_offsets_and_takes_restrictions(regdiag):
    def fit(formula, *more):
        return regdiag.json("fit", "us-macro.csv", formula, "--time", "quarter", "--ar1", *more)

    plain, moved = fit("tbilrate ~ unemp"), fit("I(tbilrate + 1e6) ~ I(1e6 + unemp)")
    restricted = fit("tbilrate ~ unemp + m1", "--restrict", "m1 = 0")
    for other in (moved, restricted):
        assert other["ar1"]["rho"] == pytest.approx(plain["ar1"]["rho"])
        assert column(other, "std_error")[1] == pytest.approx(column(plain, "std_error")[1])


def test_ar1_transforms_added_columns(regdiag):
    """The F of the longer model, at the shorter one's ρ."""
    report = regdiag.json("test", "us-macro.csv", "tbilrate ~ unemp", "--time", "quarter", "--ar1", "--add", "cpi")
    rho, data = report["ar1"]["rho"], pd.read_csv("us-macro.csv")
    rows = np.column_stack([np.ones(len(data)), data.unemp, data.cpi, data.tbilrate])
    rows = np.vstack([rows[0] * np.sqrt(1 - rho**2), rows[1:] - rho * rows[:-1]])
    short, long = (np.linalg.lstsq(rows[:, :k], rows[:, -1])[1][0] for k in (2, 3))
    assert report["tests"][0]["statistic"] == pytest.approx((short / long - 1) * (len(rows) - 3))


def test_explosive_errors_are_refused(regdiag, table):
    path = table(t=range(30), x=np.random.default_rng(0).normal(size=30), y=1.3 ** np.arange(30))
    assert "diff(y)" in regdiag.error("fit", path, "y ~ x", "--time", "t", "--ar1")


def test_the_variance_model_has_errors(regdiag):
    case = CASES["skedastic"]
    report = regdiag.json("fit", *case["arguments"])
    assert column(report["skedastic"], "std_error") == pytest.approx(case["std_error"])


def test_equal_weights_gain_nothing_under_classical_errors(regdiag):
    outcome = regdiag("fit", "wages.csv", "wage ~ education", "--fgls", "log", "--skedastic", "1", "--cov", "classical")
    assert "leave the median standard error as it was" in outcome.text


def test_fit_says_what_it_sees(regdiag, table):
    rng = np.random.default_rng(2)
    x, noise = rng.normal(size=(2, 120))
    x[:10] *= 6
    columns = {"t": range(120), "g": np.arange(120) // 10, "x": x, "drift": x + autoregressive(rng, 120, 0.7)}
    path = table(**columns, typo=x + noise + 40 * (x == x.max()), own_slope=x * (1 + (np.arange(120) < 10)) + noise)
    assert codes(regdiag.json("fit", path, "drift ~ x", "--time", "t")) == ["autocorrelated"]
    assert codes(regdiag.json("fit", path, "drift ~ x", "--time", "t", "--cov", "ewc")) == []
    (warning,) = regdiag.json("fit", path, "typo ~ x")["warnings"]
    assert f"Row {x.argmax() + 1} " in warning["message"]
    assert "dominant-cluster" in codes(regdiag.json("fit", path, "own_slope ~ x", "--cluster", "g"))


def test_fit_is_quiet_on_correct_models(regdiag, table):
    rng = np.random.default_rng(3)
    for n in [15, 30, 100] * 8:
        x = rng.lognormal(size=n)
        path = table(t=range(n), x=x, y=x + rng.normal(size=n))
        assert codes(regdiag.json("fit", path, "y ~ x", "--time", "t")) == []


@pytest.mark.parametrize("kind", ["cr2", "cr3"])
def test_absorbed_effects_count_as_their_dummies(regdiag, kind):
    options = ("--cluster", "person", "--cov", kind, "--where", "person < 700 & log_wage > 1", "--weights", "education")
    formula = "log_wage ~ union + married"
    absorbed = regdiag.json("fit", "wage-panel.csv", formula, "--absorb", "person + year", *options)
    assert absorbed["data"]["dropped"]["singleton"] == 0
    listed = regdiag.json("fit", "wage-panel.csv", f"{formula} + factor(person) + factor(year)", *options)
    for field in ("std_error", "p_value"):
        assert column(absorbed, field) == pytest.approx(column(listed, field)[1:3])


def test_ar1_beside_a_lagged_response_gets_a_warning(regdiag):
    options = ("--time", "quarter", "--ar1")
    assert "take ρ as known" in regdiag("fit", "us-macro.csv", "tbilrate ~ unemp + lag(tbilrate)", *options).err
    assert "take ρ as known" not in regdiag("fit", "us-macro.csv", "tbilrate ~ lag(unemp)", *options).err


def test_a_slope_that_rests_on_one_row_is_marked(regdiag, table):
    path = table(x=[8, 8, 8, 8, 19], y=[6.58, 5.76, 7.71, 8.84, 12.5])
    assert "x rest on a row of leverage 1" in regdiag("fit", path, "y ~ x").text
