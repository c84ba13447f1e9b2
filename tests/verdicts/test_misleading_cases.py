"""Cases in which the usual wording, or the usual allowance, would be wrong."""

import re

import numpy as np
import pandas as pd
import pytest

import regdiag as library


@pytest.fixture
def series(table):
    random = np.random.default_rng(5)
    x, shocks, other = random.normal(size=(3, 400))
    errors, y = np.zeros((2, 400))
    for t in range(1, 400):
        errors[t] = 0.6 * errors[t - 1] + shocks[t]
        y[t] = 0.5 * y[t - 1] + x[t] + errors[t]
    return table(t=range(400), x=x, ar=x + errors, y=y, walk=shocks.cumsum(), other=other.cumsum(), exact=1 + 2 * x)


def independence(report):
    return next(each for each in report["assumptions"] if each["name"] == "independence")


@pytest.mark.parametrize(
    ("formula", "lags", "status"),
    [("ar ~ x", 5, "caution"), ("ar ~ x", 0, "violated"), ("y ~ lag(y) + x", 5, "violated")],
)
def test_hac_passes_only_what_it_allows_for(regdiag, series, formula, lags, status):
    report = regdiag.json("test", series, formula, "--time", "t", "--cov", "hac", "--hac-lags", lags)
    assert independence(report)["status"] == status


def test_two_random_walks_are_called_spurious(regdiag, series):
    report = regdiag.json("test", series, "walk ~ other", "--time", "t", "--cov", "hac")
    assert independence(report)["explained_by"] == "stationarity"
    assert "diff(walk) ~ diff(other)" in report["next_steps"][0]


def test_unchecked_independence_is_stated_as_an_assumption(regdiag):
    assert "rows to be independent" in regdiag.json("test", "cement.csv", "heat ~ .")["conclusion"]


@pytest.mark.parametrize(("formula", "more"), [("exact ~ x", []), ("ar ~ x", ["--hypothesis", "x = 0"])])
def test_a_gate_says_what_it_cannot_see(regdiag, series, formula, more):
    report = regdiag.json("test", series, formula, "--fail-on", "violated", *more)
    assert "gate-incomplete" in [each["code"] for each in report["warnings"]]


def test_one_row_of_a_firm_is_not_called_the_firm(regdiag):
    assert (
        "Without General Motors (row 20)"
        in regdiag("outliers", "grunfeld.parquet", "invest ~ value + capital", "--id", "firm").text
    )


def in_counties(table, *, state_errors, crossed=False):
    random = np.random.default_rng(0)
    county = random.integers(400, size=4_000)
    state = random.integers(40, size=4_000) if crossed else county % 40
    x, errors = random.normal(size=(2, 4_000)) + random.normal(size=(2, 400))[:, county]
    usual, level = random.normal(size=(2, 40))[:, state]
    labels = {"county": np.char.add("c", county.astype(str)), "state": np.char.add("s", state.astype(str))}
    return table(x=x + usual, y=x + usual + errors + state_errors * level, **labels)


@pytest.mark.parametrize(("crossed", "clusters"), [(False, ["state"]), (True, ["county", "state"])])
@pytest.mark.parametrize("options", [[], ["--cluster", "county"]])
def test_clusters_end_at_the_widest_groups(regdiag, table, crossed, clusters, options):
    report = regdiag.json("test", in_counties(table, state_errors=0.6, crossed=crossed), "y ~ x", *options)
    assert independence(report)["status"] == "violated"
    assert sorted(re.findall(r"--cluster (\w+)", report["next_steps"][0])) == clusters


def test_wider_groups_that_share_nothing_are_no_fault(regdiag, table):
    report = regdiag.json("test", in_counties(table, state_errors=0), "y ~ x", "--cluster", "county")
    assert independence(report)["status"] == "caution"


@pytest.mark.parametrize(
    ("term", "shape", "is_count"),
    [("sqrt(z)", np.sqrt, False), ("I(1/z)", np.reciprocal, False), ("log1p(z)", np.log1p, True)],
)
def test_a_skewed_amount_gets_a_curve_that_flattens(regdiag, table, term, shape, is_count):
    x, other, errors = np.random.default_rng(0).normal(size=(3, 5_000))
    z = np.floor(np.exp(x / 2 + other)) if is_count else np.exp(x / 2 + other)
    report = regdiag.json("test", table(x=x, z=z, y=x + 2 * shape(z) + errors), "y ~ x + z", "--cure", "--na", "")
    assert report["model"]["formula"] == f"y ~ x + z + {term}"
    assert report["coefficients"][1]["estimate"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("mean", "ending"),
    [(lambda x, z: np.exp(x / 2 + z / 2 - 1), "--family poisson"), (lambda x, z: x + z**2, "I(z^2)' --cov hc3")],
)
def test_counts_get_the_mean_that_fits(regdiag, table, mean, ending):
    random = np.random.default_rng(0)
    x, z = random.uniform(0, 3, (2, 2_000))
    report = regdiag.json("test", table(x=x, z=z, y=random.poisson(mean(x, z))), "y ~ x + z")
    assert report["next_steps"][0].endswith(ending)


@pytest.mark.parametrize("seed", range(6))
def test_robust_errors_do_not_hide_a_log(regdiag, table, seed):
    x, z, errors = np.random.default_rng(seed).normal(size=(3, 100))
    report = regdiag.json("test", table(x=x, z=z, y=np.exp(x + z / 2 + errors)), "y ~ x + z", "--cov", "hc3")
    assert "'log(y) ~ x + z'" in report["next_steps"][0]


@pytest.mark.parametrize(("options", "cause"), [((), "variance"), (("--cov", "hc3"), "influence")])
def test_errors_that_grow_with_a_straight_mean_get_weights(regdiag, table, options, cause):
    random = np.random.default_rng(0)
    x, z = random.lognormal(size=(2, 400))
    report = regdiag.json("test", table(x=x, z=z, y=(x + z) * random.gamma(4, 0.25, 400)), "y ~ x + z", *options)
    assert [each["name"] for each in report["assumptions"] if each["status"] == "violated"] == [cause]
    assert re.search(r"'y ~ x \+ z' --fgls log --skedastic '\w+\(x\) \+ \w+\(z\)' --cov hc3$", report["next_steps"][0])


def test_the_noisiest_rows_seldom_pass_for_a_curve():
    """Without weights, the test of each term fails one such model in eight."""
    random, blamed = np.random.default_rng(0), 0
    for _ in range(100):
        x, z = random.lognormal(size=(2, 400))
        data = pd.DataFrame({"x": x, "z": z, "y": (2 + x + z) * random.lognormal(0, 0.4, 400)})
        blamed += library.test(data, "y ~ x + z", cov="hc3").assumptions.loc["form", "status"] == "violated"
    assert blamed <= 8


def test_a_curve_that_the_noisiest_rows_hide_is_still_named(regdiag, table):
    random = np.random.default_rng(0)
    x = random.lognormal(size=300)
    report = regdiag.json(
        "test", table(x=x, y=x + 3 * np.sqrt(x) - 5 + x * random.normal(size=300)), "y ~ x", "--cov", "hc3"
    )
    assert "form" in [each["name"] for each in report["assumptions"] if each["status"] == "violated"]
    assert "sqrt(x)' --fgls log" in report["next_steps"][0]


def test_dates_beside_such_errors_do_not_bring_the_logs_back(regdiag, table):
    random = np.random.default_rng(0)
    x, z = random.lognormal(size=(2, 400))
    path = table(t=range(400), x=x, z=z, y=(x + z) * random.gamma(4, 0.25, 400))
    assert "'y ~ x + z' --time t --fgls log" in regdiag.json("test", path, "y ~ x + z", "--time", "t")["next_steps"][0]


def test_a_year_that_only_predicts_the_response_is_no_fault(regdiag, table):
    random = np.random.default_rng(0)
    (x, errors), wave = random.normal(size=(2, 1_000)), random.integers(15, size=1_000)
    regdiag.json("test", table(year=2001 + wave, x=x, y=x + wave / 4 + errors), "y ~ x", "--fail-on", "violated")


def test_a_column_that_restates_the_response_makes_no_groups(regdiag, table):
    x, errors = np.random.default_rng(0).normal(size=(2, 500))
    y = np.round(3 * (x + errors))
    path = table(grade=[f"g{each:.0f}" for each in y + 0.0], x=x, y=y)
    assert independence(regdiag.json("test", path, "y ~ x"))["status"] == "not_checked"


@pytest.mark.parametrize(
    ("name", "options", "advice"),
    [
        ("year", (), "--absorb year"),
        ("year", ("--resistant",), "'y ~ x + factor(year)'"),
        ("commute_time", (), "regdiag fit"),
    ],
)
def test_only_a_period_has_levels_that_a_regressor_can_share(regdiag, table, name, options, advice):
    random = np.random.default_rng(0)
    (x, errors), wave = random.normal(size=(2, 1_000)), random.integers(15, size=1_000)
    path = table(**{name: 20 + wave}, x=x + wave / 8, y=x + wave / 4 + errors)
    assert advice in regdiag.json("test", path, "y ~ x", *options)["next_steps"][0]


def test_the_cells_of_a_cross_table_are_not_repeated_rows(regdiag, table):
    x, errors = np.random.default_rng(0).integers(5, size=(2, 600))
    path = table(cell=[f"{each}/{error}" for each, error in zip(x, errors, strict=True)], x=x, y=x + errors)
    assert independence(regdiag.json("test", path, "y ~ x"))["status"] == "not_checked"


def test_weights_that_would_overflow_are_refused(regdiag, table):
    """The far row is fitted exactly, so the model of the variance is extrapolated to it."""
    random = np.random.default_rng(0)
    x = np.append(random.uniform(0, 5, 60), 5_000)
    path = table(x=x, far=1 * (x > 5), y=x + np.exp(np.minimum(x, 5)) * random.normal(size=61))
    assert "times the weight of others" in regdiag.error(
        "fit", path, "y ~ x + far", "--fgls", "log", "--skedastic", "x"
    )
