"""Quantile regression, against R's quantreg and against SciPy's linear programme."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.stats import binom

import regdiag as api
from regdiag.errors import Undefined, UserError
from regdiag.estimators.quantile import reduction
from tests.design.loading import codes, column

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")

R = json.loads((Path(__file__).parent / "quantile.json").read_text())
RETURNS = "industry-returns.csv", "energy ~ market + value"
CASES = {
    "tail": (*RETURNS, "--quantile", 0.05),
    "median": (*RETURNS, "--quantile", 0.5, "--chunk-rows", 37),
    "weighted": ("state-crime.csv", "violent ~ poverty + single", "--quantile", 0.7, "--weights", "urban"),
    "no_intercept": ("industry-returns.csv", "energy ~ 0 + market + size", "--quantile", 0.8),
}


@pytest.mark.parametrize("name", CASES)
def test_against_r(regdiag, name):
    report = regdiag.json("fit", *CASES[name])
    for key in ("estimate", "std_error", "p_value"):
        assert column(report, key) == pytest.approx(R[name][key], rel=1e-8, abs=1e-14)
    assert report["quantile"]["objective"] == pytest.approx(R[name]["objective"], rel=1e-11)
    assert report["model"]["covariance"] == "kernel"
    assert "not-unique" not in codes(report)


def test_the_pseudo_r_squared(regdiag):
    assert regdiag.json("fit", *CASES["tail"])["summary"]["pseudo_r_squared"] == pytest.approx(R["pseudo_r_squared"])
    weighted = regdiag.json("fit", *CASES["weighted"])["summary"]["pseudo_r_squared"]
    assert weighted == pytest.approx(1 - R["weighted"]["objective"] / R["weighted_null"])


def test_a_fit_that_is_not_unique_warns_and_ignores_the_order_of_the_rows(regdiag, table):
    report = regdiag.json("fit", "wages.csv", "wage ~ gender + union + occupation", "--quantile", 0.5)
    assert report["quantile"]["objective"] == pytest.approx(R["tied"], rel=1e-11)
    assert "not-unique" in codes(report)
    turned = table(**pd.read_csv("wages.csv")[::-1])
    again = regdiag.json("fit", turned, "wage ~ gender + union + occupation", "--quantile", 0.5)
    assert column(again, "estimate") == pytest.approx(column(report, "estimate"), abs=1e-10)


@pytest.mark.parametrize(("y", "nearest"), [([1, 2, 3, 4], 2.5), ([1, 2, 3, 10], 3), ([-9, 2, 3, 4], 2)])
def test_of_equal_medians_it_gives_the_nearest_to_the_mean(y, nearest):
    assert column(api.fit({"y": y}, "y ~ 1", quantile=0.5).to_dict(), "estimate") == pytest.approx([nearest])


def drawn(kind, n, seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n)) if kind != "discrete" else rng.integers(3, size=(2, n))
    rare, errors = 1.0 * (np.arange(n) % (n // 3) == 0), rng.standard_t(2, n) * np.exp(x / 2)
    y = {"smooth": x + errors, "discrete": np.round(x + errors), "zeros": np.maximum(x + errors - 3, 0)}[kind]
    return pd.DataFrame({"y": y, "x": x, "z": z, "rare": rare, "w": np.exp(rng.normal(size=n)) if seed % 2 else 1.0})


def least_loss(rows, tau):
    x = np.column_stack([np.ones(len(rows)), rows.x, rows.z, rows.rare]) * rows.w.to_numpy()[:, None]
    return -linprog(-rows.y * rows.w, A_eq=x.T, b_eq=np.zeros(4), bounds=(tau - 1, tau)).fun


@pytest.mark.parametrize("kind", ["smooth", "discrete", "zeros"])
@pytest.mark.parametrize(("seed", "tau"), [(0, 0.5), (1, 0.25), (2, 0.02), (3, 0.9)])
def test_holding_few_rows_gives_the_exact_solution(monkeypatch, kind, seed, tau):
    rows, options = drawn(kind, 3000, seed), {"quantile": tau, "weights": "w"}
    whole = api.fit(rows, "y ~ x + z + rare", **options).to_dict()
    assert whole["quantile"]["objective"] == pytest.approx(least_loss(rows, tau), rel=1e-9)
    for name, value in {"ALL_HELD": 0, "_MOST_CELLS": 0, "_LEAST_ROWS": 25}.items():
        monkeypatch.setattr(reduction, name, value)
    streamed = api.fit(rows, "y ~ x + z + rare", chunk_rows=700, **options).to_dict()
    assert column(streamed, "estimate") == pytest.approx(column(whole, "estimate"), abs=1e-8)


def test_a_wild_response_moves_nothing():
    rows = drawn("smooth", 200, 0)
    top = rows.y.idxmax()
    plain, wild = (
        api.fit(table, "y ~ x + z", quantile=0.5).to_dict() for table in (rows, rows.replace(rows.y[top], 1e15))
    )
    assert column(wild, "estimate") == pytest.approx(column(plain, "estimate"), rel=1e-9)
    assert np.isfinite(column(wild, "std_error")).all()


def test_ties_warn_or_leave_no_errors():
    assert "tied-response" in codes(api.fit(drawn("discrete", 500, 0), "y ~ x", quantile=0.5).to_dict())
    report = api.fit(drawn("zeros", 500, 0), "y ~ x", quantile=0.5).to_dict()
    assert not column(report, "estimate").any()
    assert np.isnan(column(report, "std_error")).all()
    assert "errors-undefined" in codes(report)


def test_no_iterate_passes_for_an_answer(monkeypatch):
    def failing(*arguments):
        raise Undefined("it did not settle")

    monkeypatch.setattr(reduction, "solve", failing)
    with pytest.raises(UserError, match="found no exact solution: it did not settle"):
        api.fit(drawn("smooth", 50, 0), "y ~ x", quantile=0.5)


def test_clusters_of_copies_have_the_errors_of_one_copy():
    rows = drawn("smooth", 2000, 0).assign(g=np.arange(2000))
    one = api.fit(rows, "y ~ x + z", quantile=0.3).to_dict()
    copies = api.fit(pd.concat([rows] * 3), "y ~ x + z", quantile=0.3, cluster="g").to_dict()
    assert column(copies, "std_error") == pytest.approx(column(one, "std_error"), rel=0.1)


def test_several_quantiles_are_a_set(regdiag):
    reports = regdiag.json("fit", *RETURNS, "--quantile", "0.5,0.05")["reports"]
    assert [report["name"] for report in reports] == ["quantile 0.05", "quantile 0.5"]
    for report, name in zip(reports, ["tail", "median"], strict=True):
        assert column(report, "estimate") == pytest.approx(R[name]["estimate"])
    assert "market estimate" in regdiag("fit", *RETURNS, "--quantile", "0.5,0.05", "--plot").text
    assert len(api.fit(*RETURNS, quantile=[0.05, 0.5]).to_dict()["reports"]) == 2


def test_quantiles_that_cross_warn(regdiag):
    rows = pd.read_csv(RETURNS[0])
    low, high = (api.fit(rows, RETURNS[1], quantile=tau).fitted for tau in (0.5, 0.52))
    crossed = int((np.asarray(low) > np.asarray(high) + 1e-9).sum())
    assert f"cross in {crossed} rows" in regdiag("fit", *RETURNS, "--quantile", "0.5,0.52").err
    assert "quantiles-cross" not in codes(regdiag.json("fit", *RETURNS, "--quantile", "0.1,0.9"))


def test_a_prediction_is_the_quantile_and_has_no_forecast_limits(regdiag):
    given = "state-crime.csv", "log(violent) ~ poverty", "--quantile", 0.9
    record = regdiag.json("predict", *given, "--new", "state-crime.csv")["predictions"][0]
    assert record["original_quantile"] == pytest.approx(np.exp(record["prediction"]))
    assert record["forecast_low"] is None
    assert "original_mean" not in record


def test_a_quantile_does_not_build_on_itself(regdiag):
    given = "industry-returns.csv", "energy ~ lag(energy)", "--time", "month", "--quantile", 0.1
    first, second = regdiag.json("predict", *given, "--ahead", 2)["predictions"]
    assert first["prediction"] < 0
    assert second["prediction"] is None
    assert "cannot stand in" in second["reason"]


@pytest.mark.parametrize(("spread", "status"), [(1, "ok"), (2, "violated")])
def test_a_backtest_counts_the_outcomes_below(spread, status):
    rng = np.random.default_rng(1)
    old, new = (
        pd.DataFrame({"x": (x := rng.normal(size=900)), "y": x + s * rng.normal(size=900)}) for s in (1, spread)
    )
    report = api.test(old, "y ~ x", quantile=0.05, new=new).to_dict()
    intercept, slope = column(report, "estimate")
    errors = new.y - intercept - slope * new.x
    below = int((errors < 0).sum())
    assert (report["backtest"]["below"], report["assumptions"][0]["status"]) == (below, status)
    assert report["backtest"]["check_loss"] == pytest.approx(np.mean(errors * (0.05 - (errors < 0))))
    kupiec = next(test for test in report["tests"] if test["name"] == "kupiec")
    ratio = binom.logpmf(below, 900, below / 900) - binom.logpmf(below, 900, 0.05)
    assert kupiec["statistic"] == pytest.approx(2 * ratio)


@pytest.mark.parametrize(
    ("command", "more", "words"),
    [
        ("fit", ["50"], "above 0 and below 1, not 50"),
        ("fit", ["0.5,"], "above 0 and below 1"),
        ("fit", ["0.5,0.50"], "each once"),
        ("fit", ["0.5", "--cov", "classical"], "no classical errors"),
        ("fit", ["0.5", "--cov", "hc3"], "made for least squares"),
        ("fit", ["0.5", "--absorb", "month"], "factor(COLUMN)"),
        ("outliers", ["0.1,0.9"], "Give outliers one"),
        ("predict", ["0.1,0.9", "--new", RETURNS[0]], "Give predict one"),
        ("predict", ["0.1", "--new", RETURNS[0], "--interval", "empirical"], "itself such a limit"),
    ],
)
def test_refusals(regdiag, command, more, words):
    assert words in " ".join(regdiag.error(command, *RETURNS, "--quantile", *more).split())
