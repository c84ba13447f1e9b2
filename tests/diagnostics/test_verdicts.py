"""From p-values to verdicts, gates and words."""

import numpy as np
import pytest
from scipy import special

from regdiag.diagnostics.battery import TestOutcome
from regdiag.diagnostics.catalogue import CATALOGUE
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.rulings import rule
from regdiag.estimation.covariance import CovarianceChoice
from tests.diagnostics.definitions import columns

CRIME = ("test", "state-crime.csv", "murder ~ poverty + single", "--id", "state")
WAGES = ("test", "wages.csv", "wage ~ education + experience")
OKUN = ("test", "us-macro.csv", "diff(unemp) ~ diff(log(realgdp))", "--time", "quarter")


def ran(name, p, adjusted=None, **details):
    return TestOutcome(CATALOGUE[name], TestResult(1.0, "chi2", (1,), p, details), None, adjusted or p)


def verdicts(report):
    return {each["name"]: each for each in report["assumptions"]}


def calm(n=200):
    """A correct model whose errors are exactly normal quantiles."""
    random = np.random.default_rng(1)
    x = random.normal(size=n)
    return {"x": x, "y": x + random.permutation(special.ndtri((np.arange(n) + 0.5) / n)), "t": np.arange(n)}


UNEQUAL = ran("white", 0.04, 0.2)  # its plain p is what casts doubt on the others


@pytest.mark.parametrize(
    ("assumption", "outcomes", "covariance", "status"),
    [
        ("form", [ran("reset", 0.01)], "classical", "violated"),
        ("form", [ran("reset", 0.01, 0.06)], "classical", "ok"),
        ("form", [ran("reset", 0.01), ran("reset-robust", 0.5), ran("white", 0.06)], "classical", "violated"),
        ("form", [ran("reset", 0.01), ran("reset-robust", 0.5), UNEQUAL], "classical", "caution"),
        ("form", [ran("reset", 0.5), ran("reset-robust", 0.01), UNEQUAL], "classical", "violated"),
        ("form", [ran("squares", 0.01, robust_p_value=0.2), UNEQUAL], "classical", "caution"),
        ("form", [ran("squares", 0.01, robust_p_value=0.02), UNEQUAL], "classical", "violated"),
        ("form", [ran("box-cox", 0.01), UNEQUAL], "classical", "caution"),
        ("form", [ran("box-cox", 0.01)], "classical", "violated"),
        ("form", [ran("zheng", 0.01), UNEQUAL], "hc3", "violated"),
        ("form", [TestOutcome(CATALOGUE["reset"], None, "why")], "classical", "not_checked"),
        ("form", [UNEQUAL], "classical", "not_checked"),
        ("variance", [ran("white", 0.01)], "classical", "violated"),
        *[("variance", [ran("white", 0.01)], kind, "caution") for kind in ("hc0", "hc3", "hac", "cluster")],
        ("independence", [ran("ljung-box", 0.01, robust_p_value=0.2)], "hc3", "violated"),
        ("independence", [ran("ljung-box", 0.01, robust_p_value=0.01)], "hac", "caution"),
        ("independence", [ran("ljung-box", 0.01, robust_p_value=0.2), UNEQUAL], "classical", "caution"),
        ("independence", [ran("ljung-box", 0.01, robust_p_value=0.02), UNEQUAL], "classical", "violated"),
        ("stability", [ran("sup-f", 0.01, robust_p_value=None), UNEQUAL], "classical", "caution"),
        ("stability", [ran("sup-f", 0.01, robust_p_value=0.02), UNEQUAL], "hac", "violated"),
        ("normality", [ran("jarque-bera", 1e-30)], "classical", "caution"),
    ],
)
def test_each_rule(assumption, outcomes, covariance, status):
    assert rule(assumption, outcomes, CovarianceChoice(covariance), 0.05).status == status


def test_holms_family_is_the_first_four_assumptions(regdiag):
    tests = regdiag.json(*OKUN, "--test", "all", "--hypothesis", "Intercept = 0.2")["tests"]
    tests = [test for test in tests if not test["skipped"]]
    family = sorted((t for t in tests if t["assumption"] not in (None, "normality")), key=lambda t: t["p_value"])
    steps = np.maximum.accumulate([test["p_value"] * (len(family) - j) for j, test in enumerate(family)])
    assert [test["p_adjusted"] for test in family] == pytest.approx(np.minimum(1, steps), rel=1e-12, abs=0)
    assert all(test["p_adjusted"] == test["p_value"] for test in tests if test not in family)
    assert all(test["reject"] == (test["p_value"] < 0.05) for test in tests)


def test_which_tests_run(regdiag):
    def names(*arguments):
        return [test["name"] for test in regdiag.json(*arguments)["tests"]]

    battery = ["reset", "reset-robust", "breusch-pagan", "white", "white-reduced", "jarque-bera"]
    assert names(*WAGES) == battery
    assert set(names(*OKUN)) == {*battery, "arch", "breusch-godfrey", "sup-f"}
    assert set(names(*OKUN, "--test", "all")) == set(CATALOGUE) - {"goldfeld-quandt", "chow", "hypothesis", "added"}
    assert names(*WAGES, "--hypothesis", "education = 1") == ["hypothesis"]
    assert names(*WAGES, "--add", "union") == ["added"]
    assert names(*WAGES, "--test", "Koenker,durbin-watson") == ["breusch-pagan", "durbin-watson"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--test whyte", "'white'"),
        ("--fail-on violatd", "'violated'"),
        ("--test chow", "--break-after"),
        ("--test goldfeld-quandt", "--on"),
        ("--lags 2", "--lags would do nothing"),
        ("--test white --power 4", "--power would do nothing"),
        ("--test white --skedastic age", "--skedastic would do nothing"),
        ("--test chow --break-after 534", "no rows after"),
        ("--hypothesis educaton=0", "'education'"),
    ],
)
def test_slips_are_refused_by_name(regdiag, options, said):
    assert said in regdiag.error(*WAGES, *options.split())


@pytest.mark.parametrize(
    ("arguments", "gate", "status"),
    [
        (CRIME, "violated", 1),
        (WAGES, "violated", 0),
        (WAGES, "caution", 1),
        ((*CRIME, "--test", "jarque-bera"), "caution", 1),  # on the violated influence
        (WAGES, "breusch-pagan", 1),  # by its plain p, though the verdict is ok
        (WAGES, "reset,white", 0),
        ((*WAGES, "--alpha", 0.1), "white", 1),
        (WAGES, "squares", 1),  # which the battery would not have run
    ],
)
def test_gates(regdiag, arguments, gate, status):
    outcome = regdiag(*arguments, "--fail-on", gate)
    assert (outcome.status, "Failed" in outcome.err) == (status, bool(status))
    assert "Holm p" in outcome.out


def test_nothing_trips_on_not_checked_but_naming_a_skipped_test_is_an_error(regdiag, table):
    path = table(x=range(9), y=range(1, 10))
    statuses = verdicts(regdiag.json("test", path, "y ~ x", "--fail-on", "caution"))
    assert {each["status"] for name, each in statuses.items() if name != "collinearity"} == {"not_checked"}
    assert "fits exactly" in regdiag.error("test", path, "y ~ x", "--fail-on", "reset")


@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        (lambda x, e, t: x + e, "", "OLS is best unbiased"),
        (lambda x, e, t: x + e**3, "", "OLS is BLUE"),
        (lambda x, e, t: x + e * np.exp(x / 2), "", "not BLUE, and its classical errors are wrong"),
        (lambda x, e, t: x + e * np.exp(x / 2), "--cov hc3", "not BLUE, and its hc3 errors are valid"),
        (lambda x, e, t: x + x**2 + e, "", "OLS is biased"),
        (lambda x, e, t: x + e + (t > 99), "--time t", "describes neither period"),
        (lambda x, e, t: x + e + np.sin(t / 30), "--time t", "Autocorrelation alone can look like a break"),
        (lambda x, e, t: x + e, "--restrict x=1", "takes the restrictions to be true"),
        (lambda x, e, t: x + e, "--cluster t", "OLS is unbiased, and its errors are valid in large samples"),
        (lambda x, e, t: x + e, "--where t<20", "With so few rows"),
    ],
)
def test_the_screen_says_what_follows(regdiag, table, change, options, said):
    x, y, t = calm().values()
    assert said in regdiag("test", table(x=x, y=change(x, y - x, t), t=t), "y ~ x", *options.split()).text


def test_the_screen_puts_the_worst_first_within_eighty_columns(regdiag):
    outcome = regdiag(*CRIME)
    assert max(map(len, outcome.out.splitlines())) <= 80
    assert outcome.out.index("VIOLATED") < outcome.out.index("caution") < outcome.out.index("\nok")
    assert (
        "District of Columbia (row 9) has Cook's distance 4.45 (limit 1). Without it single moves from 0.614 to 0.414"
        in (outcome.text)
    )


def test_a_coefficient_that_robust_errors_overturn_is_named(regdiag):
    finding = verdicts(regdiag.json("test", "state-crime.csv", "violent ~ urban + white"))["variance"]["finding"]
    errors = regdiag.json("fit", "state-crime.csv", "violent ~ urban + white", "--cov", "hc3")["coefficients"]
    usual = regdiag.json("fit", "state-crime.csv", "violent ~ urban + white")["coefficients"]
    lost = [a["term"] for a, b in zip(usual, errors, strict=True) if a["p_value"] < 0.05 <= b["p_value"]]
    assert f"With robust errors {' and '.join(lost)} are no longer significant" in finding


def test_collinearity_is_a_caution_that_names_the_dependency(regdiag):
    report = regdiag.json("test", "cement.csv", "heat ~ .")
    assert verdicts(report)["collinearity"]["status"] == "caution"
    assert report["collinearity"]["f_without_t"]
    (dependency,) = report["collinearity"]["dependencies"]
    assert len(dependency["proportions"]) == 5
    assert dependency["condition_index"] == pytest.approx(249.578, abs=1e-3)


def test_a_variable_and_its_square_count_as_one(regdiag):
    report = regdiag.json("test", "wages.csv", "wage ~ age + I(age^2) + education")
    assert report["collinearity"]["terms"][0]["vif"] > 10
    assert verdicts(report)["collinearity"]["status"] == "ok"


@pytest.mark.parametrize(
    ("term", "status"),
    [("factor(t == 5)", "caution"), ("I(1 * (t == 5))", "caution"), ("pmax(t - 198.5, 0)", "violated")],
)
def test_leverage_one_is_violated_unless_the_row_is_alone_in_its_category(regdiag, table, term, status):
    arguments = table(**calm()), f"y ~ x + {term}"
    assert verdicts(regdiag.json("test", *arguments))["influence"]["status"] == status
    assert f"{status} leverage" in regdiag("outliers", *arguments).text.lower()


def test_the_battery_skips_a_wide_white_test_but_runs_it_by_name(regdiag, table):
    arguments = "test", table(**columns(26)), "y ~ x + z + v + o"
    (skipped,) = [test for test in regdiag.json(*arguments)["tests"] if test["skipped"]]
    assert (skipped["name"], "half" in skipped["skipped"]) == ("white", True)
    assert regdiag.json(*arguments, "--test", "white")["tests"][0]["df"] == [14]
