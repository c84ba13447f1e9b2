import numpy as np
import pandas as pd
import pytest

import regdiag
from regdiag.estimators.tobit.family import TobitFamily

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")


def latent(n=200, noise=1.0):
    rng = np.random.default_rng(3)
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": x + noise * rng.normal(size=n), "g": rng.choice(list("abc"), n)})


def fit(rows, formula="y ~ x", **limits):
    return regdiag.fit(rows, formula, family="tobit", **limits).to_dict()


@pytest.mark.parametrize(("lower", "upper"), [(0, np.inf), (-np.inf, 1), (-1, 2)])
@pytest.mark.parametrize("eta", [-7, -1, 0.5, 6])
def test_the_moments_are_those_of_a_fine_grid(lower, upper, eta):
    family, z = TobitFamily(lower, upper, 1.5), np.linspace(-12, 12, 400_001)
    chances, y, etas = np.exp(-z * z / 2), np.clip(eta + 1.5 * z, lower, upper), np.full(len(z), float(eta))
    mean = np.average(y, weights=chances)
    scores, information = family.derivatives(y, etas, expected=True)
    assert family.mean(etas[:1]) == pytest.approx(mean, rel=1e-6)
    assert family.variance(etas[:1]) == pytest.approx(np.average((y - mean) ** 2, weights=chances), rel=1e-5)
    assert information[0] == pytest.approx(np.average(scores**2, weights=chances), rel=1e-3)


@pytest.mark.parametrize(("scale", "offset", "noise"), [(1e-20, 0, 1), (1e30, 0, 1), (1, 1e8, 1), (1, 0, 1e-5)])
def test_units_origin_and_a_close_fit(scale, offset, noise):
    rows = latent(noise=noise)
    plain, moved = fit(rows, lower=0), fit(rows.assign(y=scale * rows.y + offset), lower=offset)
    assert plain["summary"]["sigma"] == pytest.approx(noise, rel=0.2)
    assert moved["summary"]["sigma"] == pytest.approx(scale * plain["summary"]["sigma"], rel=1e-6)
    assert moved["coefficients"][1]["statistic"] == pytest.approx(plain["coefficients"][1]["statistic"], rel=1e-6)


def test_with_nothing_censored_it_is_least_squares():
    report, ordinary = fit(latent(), lower=-50), regdiag.fit(latent(), "y ~ x").to_dict()
    assert report["summary"]["log_likelihood"] == pytest.approx(ordinary["summary"]["log_likelihood"])
    assert [warning["code"] for warning in report["warnings"]] == ["limit-not-reached"]


def test_a_pile_that_was_not_named():
    rows = latent()
    assert "--upper 1.5" in fit(rows.assign(y=rows.y.clip(0, 1.5)))["warnings"][0]["message"]
    with pytest.raises(regdiag.Error, match=r"piled at the greatest.*upper=0"):
        fit(rows.assign(y=rows.y.clip(-2, 0)))
    with pytest.raises(regdiag.Error, match="Only one row has the least"):
        fit(rows)


@pytest.mark.parametrize(
    ("change", "formula", "limits", "message"),
    [
        ("y", "y ~ x", {"lower": 1, "upper": 1}, "must be below"),
        ("y", "y ~ x", {"lower": 50}, "censored in every row"),
        ("1.0 * (y > 0)", "y ~ x", {"lower": 0, "upper": 1}, "probit"),
        ("0 * y", "y ~ x", {}, "censored in every row"),
        ("y - 99 * (g == 'b')", "y ~ x + g", {"lower": 0}, r"Separation: y is always censored in g\[b\]"),
        ("y + 99 * (g == 'c')", "y ~ x + g", {"lower": 0, "upper": 2}, r"always censored in g\[c\]"),
        ("2 * x", "y ~ x", {"lower": 0}, "did not converge"),
    ],
)
def test_bad_input(change, formula, limits, message):
    with pytest.raises(regdiag.Error, match=message):
        fit(latent().eval(f"y = {change}"), formula, **limits)


def test_a_backtest_censors_its_outcomes_and_limits():
    rows, options = latent(6000), {"family": "tobit", "lower": 0, "upper": 2}
    report = regdiag.test(rows, "y ~ x", holdout=0.5, **options).to_dict()
    assert report["assumptions"][0]["status"] == "ok"
    assert next(test for test in report["tests"] if test["name"] == "kupiec")["p_value"] > 0.01
    low, high = regdiag.predict(rows, "y ~ x", new={"x": [-1.0, 3.0]}, **options).to_dict()["predictions"]
    assert (low["forecast_low"], high["forecast_high"]) == (0, 2)
    assert [low["forecast_high"], high["forecast_low"]] == pytest.approx([0.96, 1.04], abs=0.1)


def p_values(rows, **limits):
    names = ["censored-variance", "censored-normality"]
    tests = regdiag.test(rows, "y ~ x", family="tobit", test=names, **limits).to_dict()["tests"]
    return [test["p_value"] for test in tests]


def test_without_censoring_the_score_tests_are_the_textbook_ones():
    tests = regdiag.test(latent(), "y ~ x", test=["breusch-pagan-1979", "jarque-bera"]).to_dict()["tests"]
    assert p_values(latent(), lower=-50) == pytest.approx([test["p_value"] for test in tests], rel=1e-6)


def test_the_score_tests_tell_censoring_from_faults():
    rows, limits = latent(20_000), {"lower": 0.2, "upper": 1.5}
    errors = rows.y - rows.x
    assert min(p_values(rows, **limits)) > 0.01
    assert p_values(rows.assign(y=rows.x + errors * np.exp(rows.x / 5)), **limits)[0] < 1e-6
    assert p_values(rows.assign(y=rows.x + np.expm1(errors / 2) * 2), **limits)[1] < 1e-6
