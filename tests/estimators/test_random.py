"""Random intercepts, against R's lme4 and against the mixed model's own matrices."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regdiag as api
from regdiag.errors import UserError
from tests.conftest import ROOT
from tests.design.loading import codes, column

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")

R = json.loads((Path(__file__).parent / "random.json").read_text())
PANEL = pd.read_csv(ROOT / "sample_data/wage-panel.csv")
UNEVEN = PANEL[PANEL.year - 1980 <= PANEL.person % 8].assign(w=PANEL.experience + 1)
FORMULA = "log_wage ~ education + experience + union"
CASES = {
    "uneven": (FORMULA, {"chunk_rows": 101}),
    "weighted": ("log_wage ~ union", {"weights": "w"}),
    "no_intercept": ("log_wage ~ 0 + education + union", {}),
}


def drawn(levels=6, size=5, spread=1.0, seed=0):
    rng, g = np.random.default_rng(seed), np.arange(levels).repeat(size)
    x, between = rng.normal(size=len(g)), rng.normal(size=levels)[g]
    y = x + spread * rng.normal(size=levels)[g] + rng.normal(size=len(g))
    return pd.DataFrame({"g": g, "x": x - pd.Series(x).groupby(g).transform("mean"), "between": between, "y": y})


@pytest.mark.parametrize("name", CASES)
def test_against_r(name):
    fit = api.fit(UNEVEN, CASES[name][0], random="person", **CASES[name][1])
    report, expected = fit.to_dict(), R[name]
    for key in ("estimate", "std_error"):
        assert column(report, key) == pytest.approx(expected[key], rel=1e-6)
    for key in ("std_dev", "residual_std_dev"):
        assert report["random"][key] == pytest.approx(expected[key], rel=1e-6)
    assert np.asarray(fit.fitted)[:12] == pytest.approx(expected["fitted"], rel=1e-6)


def test_the_sandwich_and_the_tests_are_those_of_the_quasi_demeaned_rows():
    report = api.test(UNEVEN, FORMULA, random="person", cluster="person", test="mundlak").to_dict()
    assert column(report, "std_error") == pytest.approx(R["clustered"], rel=1e-6)
    assert report["tests"][0]["statistic"] == pytest.approx(R["mundlak"], rel=1e-6)
    added = api.test(UNEVEN, FORMULA, random="person", add="married").to_dict()
    assert added["tests"][0]["statistic"] == pytest.approx(R["married"], rel=1e-6)


def test_balanced_levels_have_the_degrees_of_freedom_of_the_analysis_of_variance():
    rows = drawn()
    report = api.fit(rows, "y ~ x + between", random="g").to_dict()
    assert column(report, "df") == pytest.approx([6 - 2, 30 - 6 - 1, 6 - 2])
    of_means = api.fit(rows.groupby("g").mean(), "y ~ between").to_dict()
    assert column(report, "p_value")[2] == pytest.approx(column(of_means, "p_value")[1])


def test_a_huge_variance_gives_the_fixed_effects():
    rows = drawn(spread=1e5).assign(x=lambda rows: rows.x + rows.between)
    random, fixed = (api.fit(rows, "y ~ x", **{name: "g"}).to_dict() for name in ("random", "absorb"))
    assert column(random)[1] == pytest.approx(column(fixed)[0], rel=1e-4)


def test_predictions_solve_hendersons_equations(tmp_path):
    rows, new = drawn()[3:], pd.DataFrame({"g": [0, 4, 99], "x": [0.5, -1, 2]})
    report = api.fit(rows, "y ~ x", random="g").to_dict()
    (path := tmp_path / "fit.json").write_text(json.dumps(report))
    found = api.predict(path, new=new).to_dict()
    spread, sigma = report["random"]["std_dev"], report["random"]["residual_std_dev"]
    old, wanted = (np.column_stack([t.x * 0 + 1, t.x, *(t.g == g for g in [*range(6), 99])]) for t in (rows, new))
    errors = np.linalg.inv(old.T @ old / sigma**2 + np.diag([0, 0, *[spread**-2] * 7]))
    variances = np.diag(wanted @ errors @ wanted.T)
    assert column(found, "prediction", "predictions") == pytest.approx(wanted @ errors @ old.T @ rows.y / sigma**2)
    assert column(found, "std_error", "predictions") == pytest.approx(np.sqrt(variances))
    assert column(found, "forecast_std_error", "predictions") == pytest.approx(np.sqrt(variances + sigma**2))
    assert [record["new_level"] for record in found["predictions"]] == [False, False, True]


@pytest.mark.parametrize("first_level", [0, 1000])
def test_a_backtest_holds_on_known_and_on_new_levels(first_level):
    rows = drawn(levels=400, size=6)
    is_old = (rows.index % 6 < 3) if not first_level else rows.g < 200
    report = api.test(rows[is_old], "y ~ x", random="g", new=rows[~is_old]).to_dict()
    assert report["backtest"]["coverage"] == pytest.approx(0.95, abs=0.025)
    assert report["assumptions"][0]["status"] == "ok"


def test_a_variance_at_zero_warns_and_is_least_squares():
    rows = drawn().assign(y=lambda rows: rows.y - rows.y.groupby(rows.g).transform("mean"))
    report, plain = api.fit(rows, "y ~ x", random="g").to_dict(), api.fit(rows, "y ~ x").to_dict()
    assert (report["random"]["std_dev"], codes(report)) == (0, ["variance-at-zero"])
    assert column(report, "std_error") == pytest.approx(column(plain, "std_error"))


@pytest.mark.parametrize(
    ("rows", "formula", "words"),
    [
        (drawn(levels=1), "y ~ x", "needs several levels"),
        (drawn(size=1), "y ~ between", "Each row has a g of its own"),
        (drawn(), "y ~ x + factor(g)", "already gives each g a level"),
        (drawn(), "between ~ x", "Within each g the model fits exactly"),
        (drawn(), "I(2 * x) ~ x", "Within each g the model fits exactly"),
    ],
)
def test_refusals(rows, formula, words):
    with pytest.raises(UserError, match=words):
        api.fit(rows, formula, random="g")


@pytest.mark.parametrize(
    ("typed", "rest"),
    [
        ("union + (1|person)", "union"),
        ("( 1 | person ) + union", "union"),
        ("(1|person)", "1"),
        ("union + (1 + year || person) + black", "union + black"),
        ("union + (1|person/year)", "union"),
    ],
)
def test_lme4s_term_shows_both_commands(regdiag, typed, rest):
    message = " ".join(regdiag.error("fit", "wage-panel.csv", f"log_wage ~ {typed}").replace("\\", "").split())
    for name in ("random", "cluster"):
        assert f"regdiag fit wage-panel.csv 'log_wage ~ {rest}' --{name} person" in message


def test_a_bar_that_means_or_is_left_alone(regdiag):
    assert regdiag("fit", "wage-panel.csv", "log_wage ~ I(union == 1 | black == 1)").status == 0
