"""adf, kpss and engle-granger: against statsmodels, R and their definitions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from regdiag.diagnostics.stationarity import dickey_fuller
from regdiag.numerics.limit_distributions import kpss_p
from regdiag.numerics.mackinnon import dickey_fuller_p
from tests.diagnostics.running import CHUNKS, MACRO, run

pytestmark = pytest.mark.usefixtures("without_cures")

STATSMODELS = json.loads((Path(__file__).parent / "unit_roots_reference.json").read_text())
R = json.loads((Path(__file__).parent / "series_reference.json").read_text())
TRENDS = ["n", "c", "ct", "ctt"]


def walks(n, seed=0):
    y, x, z = np.random.default_rng(seed).normal(size=(3, n)).cumsum(axis=1)
    return pd.DataFrame({"y": y, "x": x, "z": z, "t": np.arange(n), "dummy": np.arange(n) % 7 == 0}).astype(float)


@CHUNKS
@pytest.mark.parametrize("case", STATSMODELS["models"], ids=lambda case: case["formula"])
def test_dickey_fuller_tests_match_statsmodels(case, chunk_rows):
    found = run(MACRO[: case["rows"]], case["formula"], "adf,engle-granger", time="quarter", chunk_rows=chunk_rows)
    pd.testing.assert_frame_equal(
        pd.DataFrame(found["adf"]["details"]["series"]), pd.DataFrame(case["series"]), rtol=1e-7, atol=0
    )
    assert found["adf"]["statistic"] == pytest.approx(case["series"][0]["statistic"], rel=1e-7)
    assert [found["engle-granger"][key] for key in ("statistic", "p_value")] == pytest.approx(case["engle_granger"])


@CHUNKS
@pytest.mark.parametrize("case", R["kpss"], ids=lambda case: case["formula"])
def test_kpss_matches_urca(case, chunk_rows):
    found = run(MACRO, case["formula"], "kpss", time="quarter", chunk_rows=chunk_rows)
    assert found["kpss"]["statistic"] == pytest.approx(case["statistic"], rel=1e-9)


@pytest.mark.parametrize("trend", TRENDS)
def test_mackinnons_p_matches_statsmodels_and_reaches_his_later_tables(trend):
    for series, expected in enumerate(STATSMODELS["p"][trend], 1):
        found = [dickey_fuller_p(t, series, TRENDS.index(trend)) for t in (-30, -6, -2, 3)]
        assert found == pytest.approx(expected, rel=1e-9, abs=0)
    for series, limits in enumerate(STATSMODELS["critical"].get(trend, []), 1):
        found = [dickey_fuller_p(t, series, TRENDS.index(trend)) for t in limits]
        assert found == pytest.approx([0.01, 0.05, 0.1], rel=0.08)


@pytest.mark.parametrize(
    ("has_trend", "limits", "mean"), [(False, [0.347, 0.463, 0.739], 1 / 6), (True, [0.119, 0.146, 0.216], 1 / 15)]
)
def test_the_kpss_distribution_has_the_papers_limits_and_the_bridges_mean(has_trend, limits, mean):
    assert [kpss_p(each, has_trend=has_trend) for each in limits] == pytest.approx([0.1, 0.05, 0.01], rel=0.07)
    roots = (np.arange(100) + 0.5) * 0.02
    assert sum(kpss_p(root**2, has_trend=has_trend) * 2 * root * 0.02 for root in roots) == pytest.approx(
        mean, rel=1e-3
    )


def test_a_long_series_chooses_its_lags_early_and_is_tested_on_all_its_rows(monkeypatch):
    monkeypatch.setattr(dickey_fuller, "MOST_SEARCHED_ROWS", 300)
    data = walks(900)
    data["y"] = y = signal.lfilter([1], [1, -0.6], data["y"])
    test = run(data, "y ~ 1", "adf", time="t", chunk_rows=101)["adf"]
    assert test["details"]["series"][0]["lags"] == 1
    assert "300" in test["details"]["thinned"]
    changes = np.diff(y)
    x = np.column_stack([y[1:-1], np.ones(898), changes[:-1]])
    b, (rss,), *_ = np.linalg.lstsq(x, changes[1:])
    assert test["statistic"] == pytest.approx(b[0] / np.sqrt(rss / 895 * np.linalg.inv(x.T @ x)[0, 0]))


def test_dummies_functions_of_time_and_further_lags_are_not_series():
    formula = "y ~ lag(y) + x + lag(x, 1:2) + lag(z, 1:2) + dummy + I(t > 40) + sin(t) + trend()"
    found = run(walks(80), formula, "adf,engle-granger", time="t")
    assert [each["name"] for each in found["adf"]["details"]["series"]] == ["y", "x", "lag(z, 1)"]
    assert found["engle-granger"]["df"] == [3]
    assert found["adf"]["details"]["trend"] is True


@pytest.mark.parametrize("n", [11, 14, 20])
def test_a_short_series_keeps_degrees_of_freedom(n):
    lags = [run(walks(n, seed), "y ~ x", "adf", time="t")["adf"]["details"]["series"][0]["lags"] for seed in range(5)]
    assert n - 3 - 2 * max(lags) >= 8


@pytest.mark.parametrize(
    ("n", "formula", "name", "why"),
    [
        (10, "y ~ x", "adf", "at least 11 rows"),
        (9, "y ~ x", "kpss", "at least 10 rows"),
        (50, "I(3 * t + 1) ~ x", "adf", "exact pattern"),
        (50, "sin(t) ~ x", "adf", "exact pattern"),
        (50, "y ~ x + poly(t, 3)", "engle-granger", "linear or quadratic"),
        (50, "y ~ trend()", "engle-granger", "no other series"),
    ],
)
def test_what_cannot_be_tested_is_skipped_with_the_reason(n, formula, name, why):
    assert why in run(walks(n), formula, name, time="t")[name]["skipped"]


def test_an_ar1_fit_is_tested_before_its_transformation():
    data = walks(100)
    data["y"] = data["x"] + signal.lfilter([1], [1, -0.8], np.diff(data["z"], prepend=0))
    plain, transformed = (run(data, "y ~ x", "adf,engle-granger", time="t", ar1=ar1) for ar1 in (False, True))
    for name in plain:
        assert transformed[name]["statistic"] == pytest.approx(plain[name]["statistic"])


@pytest.mark.parametrize("terms", STATSMODELS["tables"])
def test_engle_granger_takes_the_table_of_the_models_own_trend(terms):
    found = run(MACRO, f"tbilrate ~ {terms} + unemp", "engle-granger", time="quarter")["engle-granger"]
    assert [found["statistic"], found["p_value"]] == pytest.approx(STATSMODELS["tables"][terms])
