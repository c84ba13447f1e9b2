"""What a set of models says as a whole: baselines, stars, CSV, stated tests and the joint test of the intercepts."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regdiag
from regdiag.commands.many import batch

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")

RETURNS = ("industry-returns.csv", "cbind(energy, utilities, technology) ~ market + value")


@pytest.fixture
def command(regdiag):
    return regdiag


def shops(*kinds):
    """One town for each string of kinds. A kind's effect is its place in the alphabet."""
    rows = pd.DataFrame([(town, kind) for town, own in enumerate(kinds) for kind in own * 4], columns=["town", "kind"])
    rows["code"] = rows.kind.map(ord) - ord("a")
    return rows.assign(t=range(len(rows)), y=rows.code + np.random.default_rng(0).normal(0, 1e-3, len(rows)))


@pytest.mark.parametrize("least_models", [1, 1000])
@pytest.mark.parametrize("keywords", [{"by": "town"}, {"time": "t", "window": 12, "step": 12}])
@pytest.mark.parametrize(("term", "shown"), [("kind", "kind[c]"), ("factor(code)", "factor(code)[2]")])
def test_the_models_share_a_baseline_that_all_have(monkeypatch, least_models, keywords, term, shown):
    monkeypatch.setattr(batch, "LEAST_MODELS", least_models)
    fits = regdiag.fit(shops("abc", "bcb"), f"y ~ {term}", **keywords)
    assert fits.coefficients.xs(shown, level="term").estimate.tolist() == pytest.approx([1, 1], abs=0.01)
    assert list(fits.warnings.index) == ["baseline-moved"]


@pytest.mark.parametrize(
    ("kinds", "formula", "codes"),
    [
        (("ab", "bc", "cd"), "y ~ kind", ["baseline-differs"]),
        (("abc", "bc"), "y ~ factor(code + 1)", ["baseline-differs"]),
        (("abc", "ab"), "y ~ kind", []),
        (("abc", "bc"), "y ~ 0 + kind", []),
        (("abc", "bc"), "y ~ factor(kind, ref='c')", []),
    ],
)
def test_only_baselines_that_differ_are_warned_of(kinds, formula, codes):
    assert list(regdiag.fit(shops(*kinds), formula, by="town").warnings.index) == codes


def test_a_hypothesis_means_the_same_in_each_group():
    checked = regdiag.test(shops("abc", "bcb"), "y ~ kind", by="town", hypothesis="kind[c] = 1")
    assert checked.tests.xs("hypothesis", level="test").p_value.min() > 0.001


@pytest.mark.parametrize(("formula", "models"), [("y ~ x", 110), ("y ~ lag(x)", 100)])
def test_too_many_windows_are_refused_before_any_group_is_loaded(monkeypatch, formula, models):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["x", "y"])
    rows = rows.assign(g=np.arange(200) // 20, t=np.arange(200) % 20)
    monkeypatch.setattr("regdiag.commands.many.formulas.MOST_MODELS", models)
    assert len(list(regdiag.fit(rows, formula, by="g", time="t", window=10))) == models
    monkeypatch.setattr("regdiag.commands.many.formulas.MOST_MODELS", models - 1)
    monkeypatch.setattr("regdiag.commands.many.groups.Groups.loaded", None)
    with pytest.raises(regdiag.Error, match=f"at least {models} models"):
        regdiag.fit(rows, formula, by="g", time="t", window=10)


@pytest.mark.parametrize("many", [[], ["--by", "gender"]])
def test_csv_has_the_functions_and_the_omission(command, many):
    asked = ["--estimate", "twice = 2 * education", "--omit", "age", "--format", "csv"]
    table = pd.read_csv(io.StringIO(command("fit", "wages.csv", "wage ~ education + age", *asked, *many).out))
    education, twice = table[table.term == "education"], table[table.kind == "function"]
    assert list(twice.term) == ["twice"] * len(education)
    np.testing.assert_allclose(twice[["estimate", "std_error"]], 2 * education[["estimate", "std_error"]])
    np.testing.assert_allclose(education["omitted.long"], education.estimate)


def test_python_keeps_the_functions_out_of_the_coefficients(command):
    fits = regdiag.fit("wages.csv", "wage ~ age", by="gender", estimate="twice = 2 * age")
    assert set(fits.coefficients.index.get_level_values("term")) == {"Intercept", "age"}


def test_the_screen_shows_each_models_hypothesis(command):
    shown = command("test", *RETURNS, "--hypothesis", "market = 1").text
    for name in ("energy", "utilities", "technology"):
        tests = command.json("test", RETURNS[0], f"{name} ~ market + value", "--hypothesis", "market = 1")["tests"]
        statistic = next(test["statistic"] for test in tests if test["name"] == "hypothesis")
        assert f"{name} hypothesis {statistic:.2f}" in shown


def test_absorbing_the_column_of_groups_gives_no_numerical_warning(command):
    panel = ["--absorb", "firm", "--by", "firm", "--unit", "firm", "--time", "year"]
    assert command("test", "grunfeld.parquet", "invest ~ value", *panel).status == 0  # which such a warning would end


@pytest.mark.parametrize("format", ["table", "markdown", "latex", "html"])
@pytest.mark.parametrize("formulas", [["wage ~ education"], ["wage ~ education", "wage ~ age"]])
def test_stars_are_shown_on_request(command, format, formulas):
    starred, plain = (
        command("fit", "wages.csv", *formulas, "--format", format, *more).out for more in (["--stars"], [])
    )
    assert "7505***" in re.sub(r"[{}\\]", "", starred)
    assert "7505*" not in re.sub(r"[{}\\]", "", plain)


def test_stars_go_by_the_p_value_and_a_row_counts_the_clusters(command):
    fits = regdiag.fit(
        "wage-panel.csv", "log_wage ~ union + married", by="year", where="year < 1986", cluster="person", stars=True
    )
    lines = {line.split()[0]: line.split()[1:] for line in str(fits).splitlines() if line.strip()}
    for term in ("union", "married"):
        p = fits.coefficients.xs(term, level="term").p_value
        assert [cell.count("*") for cell in lines[term]] == list(3 - np.digitize(p, [0.01, 0.05, 0.1]))
    assert lines["clusters"] == ["545"] * 6


def test_grs_is_the_papers_formula_on_the_rows_that_have_every_response(command):
    returns = pd.read_csv(RETURNS[0])
    returns.loc[3, "energy"] = np.nan
    (test,) = regdiag.test(returns, RETURNS[1], test="grs", chunk_rows=4).to_dict()["tests"]
    y, factors = (
        returns.dropna()[names].to_numpy() for names in (["energy", "utilities", "technology"], ["market", "value"])
    )
    n, x = len(y), np.column_stack([np.ones(len(y)), factors])
    coefficients = np.linalg.lstsq(x, y)[0]
    alphas, means = coefficients[0], factors.mean(axis=0)
    f = (n - 5) / 3 * alphas @ np.linalg.solve(np.cov((y - x @ coefficients).T, bias=True), alphas)
    f /= 1 + means @ np.linalg.solve(np.cov(factors.T, bias=True), means)
    assert (test["statistic"], test["p_value"], *test["df"]) == pytest.approx((f, stats.f.sf(f, 3, n - 5), 3, n - 5))


def test_grs_can_trip_the_gate(command):
    shifted = command("test", RETURNS[0], "cbind(I(energy + 5), utilities) ~ market", "--fail-on", "grs")
    assert (shifted.status, "grs" in shifted.err, "Gibbons-Ross-Shanken rejects" in shifted.text) == (1, True, True)
    assert command("test", *RETURNS, "--fail-on", "grs", "--alpha", "0.001").status == 0


@pytest.mark.parametrize(
    ("formula", "more", "words"),
    [
        ("energy ~ market", [], "several responses"),
        ("cbind(energy, utilities) ~ 0 + market", [], "has none"),
        ("cbind(energy, I(2 * energy)) ~ market", [], "exact combination"),
        ("cbind(energy, utilities) ~ market", ["--resistant"], "--resistant cannot go"),
        ("cbind(energy, utilities) ~ market", ["--holdout", "9"], "--holdout cannot go"),
    ],
)
def test_grs_is_refused_where_it_does_not_hold(command, formula, more, words):
    assert words in command.error("test", RETURNS[0], formula, "--test", "grs", *more)
