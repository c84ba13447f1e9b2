import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import regdiag
from regdiag.estimation.glm import pilot

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")


def counts(seed, n, theta, level):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": rng.poisson(level * np.exp(x / 2) * rng.gamma(theta, 1 / theta, n))})


def fit(rows, formula="y ~ x", family="negbin"):
    return regdiag.fit(rows, formula, family=family)


@pytest.mark.parametrize(("theta", "level"), [(0.02, 3), (0.5, 0.2), (3, 1e9), (40, 2), (1e4, 1e5)])
@pytest.mark.parametrize("seed", range(3))
def test_no_search_finds_a_higher_likelihood(seed, theta, level):
    rows = counts(seed, 120, theta, level)
    report = fit(rows).to_dict()

    def loss(point):
        mean, size = np.exp(point[0] + point[1] * rows.x), np.exp(min(point[2], 14))
        return -stats.nbinom.logpmf(rows.y, size, size / (size + mean)).sum()

    found = [*(record["estimate"] for record in report["coefficients"]), np.log(report["summary"]["theta"] or 1e6)]
    assert -loss(found) == pytest.approx(report["summary"]["log_likelihood"], abs=2e-3)
    assert loss(found) < optimize.minimize(loss, [np.log(level), 0.5, np.log(theta)]).fun + 2e-3


def test_counts_without_overdispersion_get_the_poisson_fit(tmp_path):
    rows = counts(0, 200, 1e9, 3).assign(y=lambda rows: np.random.default_rng(0).binomial(9, 0.4 + rows.x / 20))
    report, poisson = fit(rows).to_dict(), fit(rows, family="poisson").to_dict()
    assert report["summary"]["theta"] is None
    assert [warning["code"] for warning in report["warnings"]] == ["no-overdispersion"]
    for record, expected in zip(report["coefficients"], poisson["coefficients"], strict=True):
        assert record["std_error"] == pytest.approx(expected["std_error"])
    assert report["summary"]["zeros"] == pytest.approx(poisson["summary"]["zeros"])
    (path := tmp_path / "fit.json").write_text(json.dumps(report))
    first = regdiag.predict(path, new=rows).to_dict()["predictions"][0]
    assert first["forecast_high"] == stats.poisson.ppf(0.975, first["prediction"])


def test_poisson_counts_always_converge_and_a_pilot_changes_nothing(monkeypatch):
    tables = [counts(seed, 1000, 1e12, 2) for seed in range(12)]
    summaries = [fit(rows).to_dict()["summary"] for rows in tables]
    assert {summary["theta"] is None for summary in summaries} == {True, False}
    monkeypatch.setattr(pilot, "_PILOT_CELLS", 450)
    for rows, summary in zip(tables, summaries, strict=True):
        assert (fit(rows).to_dict()["summary"]["theta"] or 0) == pytest.approx(summary["theta"] or 0, rel=1e-4)


def test_one_huge_count_that_is_fitted_exactly_does_not_hide_the_dispersion():
    rows = counts(1, 200, 1, 3).assign(alone=0)
    rows.loc[0, ["y", "alone"]] = 10**7, 1
    theta = fit(rows, "y ~ x + alone").to_dict()["summary"]["theta"]
    assert theta == pytest.approx(fit(rows[1:]).to_dict()["summary"]["theta"], rel=0.05)


def test_bad_input():
    rows = counts(0, 50, 2, 3).astype(float)
    with pytest.raises(regdiag.Error, match=r"whole counts, and in row 4 y is 2\.5"):
        fit(rows.assign(y=rows.y.mask(rows.index == 3, 2.5)))
    with pytest.raises(regdiag.Error, match="from 0 up"):
        fit(rows.assign(y=rows.y - 1))
    with pytest.raises(regdiag.Error, match=r"Separation: y is always zero in g\[b\]"):
        fit(rows.assign(g=np.where(rows.y == 0, "b", "a")), "y ~ x + g")
    assert "zeros" not in fit(rows.assign(y=rows.y / 3), family="poisson").to_dict()["summary"]


def test_a_backtest_expects_the_misses_that_whole_limits_allow():
    report = regdiag.test(counts(2, 8000, 2, 0.5), "y ~ x", family="negbin", holdout=0.5).to_dict()
    assert report["backtest"]["coverage"] > 0.975
    assert next(test for test in report["tests"] if test["name"] == "kupiec")["p_value"] > 0.01
    assert report["assumptions"][0]["status"] == "ok"
