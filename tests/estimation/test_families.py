"""Logit, probit and Poisson regression."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import regdiag as api
from regdiag.estimation.glm import pilot
from regdiag.numerics import probabilities
from tests.design.loading import column

CASES = json.loads((Path(__file__).parent / "families.json").read_text())
FITS = [name for name, case in CASES.items() if "coefficients" in case]


@pytest.mark.parametrize("chunking", [[], ["--chunk-rows", 300]], ids=["whole", "chunked"])
@pytest.mark.parametrize("name", FITS)
def test_against_r(regdiag, name, chunking):
    case = CASES[name]
    report = regdiag.json("fit", *case["arguments"], *chunking)
    for field, expected in case["coefficients"].items():
        assert column(report, field) == pytest.approx(expected, rel=1e-5 if field == "p_value" else 1e-6, abs=0), field
    assert {key: report["summary"][key] for key in case["summary"]} == pytest.approx(case["summary"], rel=1e-9)
    effects = {each["term"]: [each["estimate"], each["std_error"]] for each in report["marginal_effects"]}
    for term in case["effects"]:
        assert effects[term] == pytest.approx(case["effects"][term], rel=1e-5), term


@pytest.mark.parametrize("name", [name for name in FITS if "reset" in CASES[name]])
def test_reset(regdiag, name):
    (result,) = regdiag.json("test", *CASES[name]["arguments"], "--test", "reset")["tests"]
    assert result["statistic"] == pytest.approx(CASES[name]["reset"], rel=1e-5)


@pytest.mark.parametrize("name", ["added", "dispersion"])
def test_other_tests(regdiag, name):
    (result,) = regdiag.json("test", *CASES[name]["arguments"])["tests"]
    assert result["statistic"] == pytest.approx(CASES[name]["statistic"], rel=1e-6)


def test_influence(regdiag):
    case = CASES["influence"]
    first = regdiag.json("outliers", *case["arguments"])["rows"][0]
    assert {key: first[key] for key in case["row"]} == pytest.approx(case["row"], rel=1e-6)


def test_a_large_table_starts_from_a_part_and_bins_its_ranks(regdiag, monkeypatch):
    case = CASES["logit, offset, clusters"]
    monkeypatch.setattr(pilot, "_PILOT_CELLS", 1500)
    monkeypatch.setattr(probabilities, "_MOST_SORTED", 100)
    report = regdiag.json("fit", *case["arguments"])
    assert column(report) == pytest.approx(case["coefficients"]["estimate"], rel=1e-7)
    assert report["summary"]["auc"] == pytest.approx(case["summary"]["auc"], abs=1e-5)


@pytest.mark.parametrize("family", ["logit", "probit", "poisson"])
def test_a_pilot_that_misses_a_level_changes_nothing(regdiag, table, monkeypatch, family):
    rng = np.random.default_rng(4)
    x, y = rng.normal(size=4000), rng.integers(0, 2, 4000)
    y[1:5] = 1, 1, 1, 0
    path = table(x=x, y=y, rare=1 * np.isin(np.arange(4000), [1, 2, 3, 4]))
    plain = [regdiag.json("fit", path, formula, "--family", family) for formula in ("y ~ x", "y ~ x + rare")]
    monkeypatch.setattr(pilot, "_PILOT_CELLS", 1500)
    for expected in plain:
        report = regdiag.json("fit", path, expected["model"]["formula"], "--family", family)
        for field in ("estimate", "std_error"):
            assert column(report, field) == pytest.approx(column(expected, field), rel=1e-6)


def is_separated(x, y, family):
    """By linear programming: is there a direction that improves some rows and harms none?"""
    signs = np.where(y > 0, 1, -1)[:, None]
    free, held = (x * signs, None) if family != "poisson" else (-x[y == 0], x[y > 0])
    zeros = None if held is None else np.zeros(len(held))
    return linprog(-free.sum(axis=0), -free, np.zeros(len(free)), held, zeros, bounds=(-1, 1)).fun < -1e-7


@pytest.mark.filterwarnings("ignore:Row")
@pytest.mark.parametrize("family", ["logit", "probit", "poisson"])
def test_separation_is_refused_exactly_where_a_linear_programme_finds_it(family):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(16):
        x = rng.integers(0, 3, size=(14, 3)).astype(float)
        y = 1.0 * (x @ [1, -1, 1] + rng.logistic(size=14) > (3 if family == "poisson" else 1))
        if not 0 < y.mean() < 1:
            continue
        data = pd.DataFrame({"y": y, "a": x[:, 0] * 1e-6, "b": x[:, 1] + 1e6, "c": x[:, 2]})
        outcomes.add(expected := is_separated(np.column_stack([np.ones(14), x]), y, family))
        if expected:
            with pytest.raises(api.Error, match="Separation"):
                api.fit(data, "y ~ a + b + c", family=family)
        else:
            report = api.fit(data, "y ~ a + b + c", family=family, cov="classical").to_dict()
            assert report["data"]["rows_used"] == 14
            assert abs(column(report)[3]) < 20
    assert outcomes == {False, True}


@pytest.mark.parametrize("family", ["logit", "probit"])
@pytest.mark.parametrize("far", [1e4, 1e10])
def test_a_far_row_that_is_predicted_well_changes_nothing(regdiag, table, family, far):
    rng = np.random.default_rng(1)
    x = rng.normal(size=80)
    y = 1 * (x + rng.normal(size=80) > 0)
    plain = regdiag.json("fit", table(x=x, y=y), "y ~ x", "--family", family)
    report = regdiag.json("fit", table(x=[*x, far], y=[*y, 1]), "y ~ x", "--family", family)
    for field in ("estimate", "std_error"):
        assert column(report, field) == pytest.approx(column(plain, field), rel=1e-6)


def test_separation_names_its_cause(regdiag, table):
    rng = np.random.default_rng(2)
    a, b, noise = rng.normal(size=(3, 60))
    group = np.repeat(["first", "second", "third"], 20)
    counts = rng.poisson(3, 60) * (group != "first")
    path = table(a=a, b=b, noise=noise, g=group, d=1 * (group == "first"), n=counts, y=1 * (a + b > 0), z=1 * (a > 0))

    def error(formula, family):
        return " ".join(regdiag.error("fit", path, formula, "--family", family).split())

    assert "n is always zero in g[first] (20 rows)" in error("n ~ a + g", "poisson")
    assert "n is always zero where d is above 0" in error("n ~ a + d", "poisson")
    assert "a and b together predict y" in error("y ~ a + b", "logit")
    assert "a alone" in error("z ~ a + b + noise", "probit")


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("education ~ age", "logit", "I(education > 5)"),
        ("I(age - 40) ~ education", "poisson", "from 0 up"),
        ("I(age > 0) ~ education", "probit", "same in every row"),
        ("I(0 * age) ~ education", "poisson", "same in every row"),
    ],
)
def test_a_response_out_of_range(regdiag, formula, family, words):
    assert words in " ".join(regdiag.error("fit", "labour-force.csv", formula, "--family", family).split())


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_poisson_is_free_of_the_unit_of_the_response(regdiag, unit):
    plain, scaled = (
        regdiag.json("fit", "doctor-visits.csv", f"I(visits * {each}) ~ diseases + health", "--family", "poisson")
        for each in (1, unit)
    )
    for field in ("estimate", "std_error"):
        assert column(scaled, field)[1:] == pytest.approx(column(plain, field)[1:], rel=1e-7)


def test_marginal_effects_of_steps_and_aliased_columns(regdiag, table):
    data = pd.read_csv("labour-force.csv")
    path = table(**data, old=1 * (data.age > 45), twice=2 * data.education)

    def effects(right_side):
        report = regdiag.json("fit", path, f"works ~ {right_side}", "--family", "logit")
        return {each["term"]: each["estimate"] for each in report["marginal_effects"]}

    expected = effects("old + education")
    assert effects("I(age > 45) + education + twice") == {
        "I(age > 45)[TRUE]": pytest.approx(expected["old"]),
        "education": None,
        "twice": None,
    }


def test_the_screen(regdiag):
    formula = "works ~ education + city"
    text = regdiag("fit", "labour-force.csv", formula, "--family", "logit", "--plot").text
    for words in ("Odds ratios", "the probability that works is yes", "Binned residuals", "Calibration"):
        assert words in text
    assert "ratio" not in regdiag("fit", "labour-force.csv", formula, "--family", "probit").text.replace(
        "Calibration", ""
    )
    assert "--family logit" in regdiag("fit", "wage-panel.csv", "union ~ married").err


def test_separation_within_absorbed_effects(regdiag, table):
    rng = np.random.default_rng(3)
    x, flag = rng.normal(size=60), 1 * (np.arange(60) < 4)
    path = table(x=x, flag=flag, n=(1 + rng.poisson(2, 60)) * (1 - flag), a=np.arange(60) % 5, b=np.arange(60) % 3)
    assert "where flag is above 0" in regdiag.error(
        "fit", path, "n ~ x + flag", "--family", "poisson", "--absorb", "a + b"
    )
    # Every level has counts, but only zero counts tie the two levels of an effect together.
    a, b = np.repeat([0, 1, 0], 20), np.repeat([0, 1, 1], 20)
    path = table(x=x, n=(1 + rng.poisson(2, 60)) * (a == b), a=a, b=b)
    report = regdiag.json("fit", path, "n ~ x", "--family", "poisson", "--absorb", "a + b")
    assert report["data"]["dropped"]["separated"] == 20


def test_classical_errors_on_overdispersed_counts_get_a_warning(regdiag, table):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    path = table(x=x, plain=rng.poisson(np.exp(1 + x)), wild=rng.poisson(np.exp(1 + x + rng.normal(size=300))))
    assert "--cov hc1" in regdiag("fit", path, "wild ~ x", "--family", "poisson", "--cov", "classical").err
    assert "variance" not in regdiag("fit", path, "wild ~ x", "--family", "poisson").err
    assert not regdiag("fit", path, "plain ~ x", "--family", "poisson", "--cov", "classical").err


@pytest.mark.parametrize("family", ["logit", "poisson"])
def test_a_wild_row_does_not_raise_the_limit_that_would_flag_it(regdiag, table, family):
    rng = np.random.default_rng(0)
    x = np.append(-4, rng.normal(size=999))
    y = 1 * (rng.logistic(size=1000) < 3 * x) if family == "logit" else rng.poisson(np.exp(x))
    y[0] = 1 if family == "logit" else 30
    rows = regdiag.json("outliers", table(y=y, x=x), "y ~ x", "--family", family)["rows"]
    assert [row["row"] for row in rows if "outlier" in row["flags"]] == [1]
