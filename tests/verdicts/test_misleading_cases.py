"""Cases in which the usual wording, or the usual allowance, would be wrong."""

import re

import numpy as np
import pandas as pd
import pytest

import regdiag as library
from tests.design.loading import least_squares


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
    assert next(v for v in report["assumptions"] if v["name"] == "stability")["explained_by"] == "stationarity"
    assert "diff(walk) ~ diff(other)" in report["next_steps"][0]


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


@pytest.mark.parametrize(
    ("crossed", "options", "clusters"),
    [
        (False, [], ["state"]),
        (False, ["--cluster", "county"], ["state"]),
        (True, ["--cluster", "county"], ["county", "state"]),
    ],
)
def test_clusters_end_at_the_widest_groups(regdiag, table, crossed, clusters, options):
    report = regdiag.json("test", in_counties(table, state_errors=0.6, crossed=crossed), "y ~ x", *options)
    assert independence(report)["status"] == "violated"
    assert sorted(re.findall(r"--cluster (\w+)", report["next_steps"][0])) == clusters


def test_wider_groups_that_share_nothing_are_no_fault(regdiag, table):
    report = regdiag.json("test", in_counties(table, state_errors=0), "y ~ x", "--cluster", "county")
    assert independence(report)["status"] == "ok"


@pytest.mark.parametrize(
    ("term", "shape", "is_count"),
    [("ns(z, df=4)", np.sqrt, False), ("log(z)", np.log, False), ("log1p(z)", np.log1p, True)],
)
def test_a_skewed_amount_gets_a_curve_that_flattens(regdiag, table, term, shape, is_count):
    x, other, errors = np.random.default_rng(0).normal(size=(3, 5_000))
    z = np.floor(np.exp(x / 2 + other)) if is_count else np.exp(x / 2 + other)
    report = regdiag.json("test", table(x=x, z=z, y=x + 2 * shape(z) + errors), "y ~ x + z", "--cure", "--na", "")
    assert report["model"]["formula"] == f"y ~ x + {term}"
    assert report["coefficients"][1]["estimate"] == pytest.approx(1, abs=0.05)


def test_counts_get_the_mean_that_fits(regdiag, table):
    random = np.random.default_rng(0)
    x, z = random.uniform(0, 3, (2, 2_000))
    report = regdiag.json("test", table(x=x, z=z, y=random.poisson(np.exp(x / 2 + z / 2 - 1))), "y ~ x + z")
    assert report["next_steps"][0].endswith("'y ~ x + z' --family poisson")


@pytest.mark.parametrize("seed", range(6))
def test_robust_errors_do_not_hide_a_log(regdiag, table, seed):
    x, z, errors = np.random.default_rng(seed).normal(size=(3, 100))
    outcome = regdiag("test", table(x=x, z=z, y=np.exp(x + z / 2 + errors)), "y ~ x + z", "--cov", "hc3")
    assert "with y in logs" in outcome.text


@pytest.mark.parametrize("options", [(), ("--time", "t")])
def test_errors_that_grow_with_a_straight_mean_keep_it(regdiag, table, options):
    random = np.random.default_rng(0)
    x, z = random.lognormal(size=(2, 400))
    report = regdiag.json(
        "test", table(t=range(400), x=x, z=z, y=(x + z) * random.gamma(4, 0.25, 400)), "y ~ x + z", *options
    )
    assert [verdict["name"] for verdict in report["assumptions"] if verdict["status"] == "violated"] == ["variance"]
    assert report["next_steps"][0].endswith("'y ~ x + z' --time t --cov hc3")


def test_the_noisiest_rows_seldom_pass_for_a_curve():
    """Without weights, the test of each term fails one such model in eight."""
    random, blamed = np.random.default_rng(0), 0
    for _ in range(60):
        x, z = random.lognormal(size=(2, 400))
        data = pd.DataFrame({"x": x, "z": z, "y": (2 + x + z) * random.lognormal(0, 0.4, 400)})
        blamed += library.test(data, "y ~ x + z", cov="hc3").assumptions.loc["form", "status"] == "violated"
    assert blamed <= 4


def test_a_curve_that_the_noisiest_rows_hide_is_still_named(regdiag, table):
    random = np.random.default_rng(0)
    x = random.lognormal(size=300)
    report = regdiag.json(
        "test", table(x=x, y=x + 3 * np.sqrt(x) - 5 + x * random.normal(size=300)), "y ~ x", "--cov", "hc3"
    )
    assert "form" in [each["name"] for each in report["assumptions"] if each["status"] == "violated"]


def test_a_year_that_only_predicts_the_response_is_no_fault(regdiag, table):
    random = np.random.default_rng(0)
    (x, errors), wave = random.normal(size=(2, 1_000)), random.integers(15, size=1_000)
    regdiag.json("test", table(year=2001 + wave, x=x, y=x + wave / 4 + errors), "y ~ x", "--fail-on", "violated")


def test_a_column_that_restates_the_response_makes_no_groups(regdiag, table):
    x, errors = np.random.default_rng(0).normal(size=(2, 500))
    y = np.round(3 * (x + errors))
    path = table(grade=[f"g{each:.0f}" for each in y + 0.0], x=x, y=y)
    assert independence(regdiag.json("test", path, "y ~ x"))["status"] == "not_checked"


def test_the_waves_of_a_survey_are_not_absorbed_unasked(regdiag, table):
    random = np.random.default_rng(0)
    (x, errors), wave = random.normal(size=(2, 1_000)), random.integers(15, size=1_000)
    report = regdiag.json("test", table(year=2000 + wave, x=x + wave / 8, y=x + wave / 4 + errors), "y ~ x")
    form = next(verdict for verdict in report["assumptions"] if verdict["name"] == "form")
    within = least_squares(x + wave / 4 + errors, x + wave / 8, *(wave == level for level in range(1, 15)))[1]
    assert (form["status"], f"to about {within:.3g}." in form["finding"]) == ("caution", True)
    assert "--absorb" not in report["next_steps"][0]


def test_copies_of_rows_are_found_even_if_their_ids_follow_a_regressor(regdiag, table):
    random = np.random.default_rng(0)
    x, shop = np.sort(random.normal(size=200)), np.repeat(np.arange(200), random.geometric(0.4, 200))
    path = table(shop=shop, x=x[shop], y=(x + random.normal(size=200))[shop])
    assert independence(regdiag.json("test", path, "y ~ x"))["status"] == "violated"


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
