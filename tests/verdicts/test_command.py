"""Which tests run, the gates, and the words."""

import numpy as np
import pytest
from scipy import special

from tests.diagnostics.definitions import columns

CRIME = ("test", "state-crime.csv", "murder ~ poverty + single", "--id", "state")
WAGES = ("test", "wages.csv", "wage ~ education + experience")
LOG_WAGES = ("test", "wages.csv", "log(wage) ~ education + experience + I(experience^2) + gender")
OKUN = ("test", "us-macro.csv", "diff(unemp) ~ diff(log(realgdp))", "--time", "quarter")


def verdicts(report):
    return {each["name"]: each for each in report["assumptions"]}


def calm(n=200):
    """A correct model whose errors are exactly normal quantiles."""
    random = np.random.default_rng(1)
    x = random.normal(size=n)
    return {"x": x, "y": x + random.permutation(special.ndtri((np.arange(n) + 0.5) / n)), "t": np.arange(n)}


def test_holms_family_is_the_first_four_assumptions(regdiag):
    tests = regdiag.json(*OKUN, "--test", "all", "--hypothesis", "Intercept = 0.2")["tests"]
    tests = [test for test in tests if test["p_value"] is not None]
    family = sorted(
        (t for t in tests if t["assumption"] not in (None, "normality", "stationarity")), key=lambda t: t["p_value"]
    )
    steps = np.maximum.accumulate([test["p_value"] * (len(family) - j) for j, test in enumerate(family)])
    assert [test["p_adjusted"] for test in family] == pytest.approx(np.minimum(1, steps), rel=1e-12, abs=0)
    assert all(test["p_adjusted"] == test["p_value"] for test in tests if test not in family)
    assert all(test["reject"] == (test["p_value"] < 0.05) for test in tests)


def test_which_tests_run(regdiag):
    def names(*arguments):
        return [test["name"] for test in regdiag.json(*arguments)["tests"]]

    battery = ["reset", "reset-robust", "breusch-pagan", "white", "white-reduced", "jarque-bera"]
    assert names(*WAGES) == battery
    assert set(names(*OKUN)) == {*battery, "arch", "breusch-godfrey", "sup-f", "adf", "engle-granger"}
    assert set(names(*OKUN, "--test", "all")) >= {*names(*OKUN), "zheng", "cusum", "kpss", "bai-perron"}
    assert not set(names(*OKUN, "--test", "all")) & {"goldfeld-quandt", "chow", "hypothesis", "mundlak", "sargan"}
    assert names(*WAGES, "--hypothesis", "education = 1") == ["hypothesis"]
    assert names(*WAGES, "--add", "union") == ["added"]
    assert names(*WAGES, "--test", "Koenker,durbin-watson") == ["breusch-pagan", "durbin-watson"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--test whyte", "'white'"),
        ("--fail-on violatd", "'violated'"),
        ("--fail-on stability", "could not be checked"),
        ("--fail-on instruments", "does not have it"),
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
        (CRIME, "variance", 1),
        (CRIME, "influence", 0),  # the checked errors allow for the one row's pull
        (LOG_WAGES, "violated", 0),
        (LOG_WAGES, "form,variance", 0),
        (LOG_WAGES, "caution", 1),
        (LOG_WAGES, "normality", 1),  # which is never more than a caution
        ((*CRIME, "--test", "jarque-bera"), "caution", 1),  # on the influence, which is always judged
        (WAGES, "breusch-pagan", 1),  # by its plain p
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
        (lambda x, e, t: x + e, "", "x holds. No check can detect an omitted cause"),
        (lambda x, e, t: x + e**3, "", "Normal forecast intervals do not hold"),
        (lambda x, e, t: x + e * np.exp(x), "", "x does not hold: see variance. Report the checked figures."),
        (lambda x, e, t: x + e * np.exp(x / 2), "--cov hc3", "The errors allow for it."),
        (lambda x, e, t: x + x**2 + e, "", "x does not hold: see form."),
        (lambda x, e, t: x + e + 3 * (t > 99), "--time t", "predictions or their intervals do not: see stability."),
        (lambda x, e, t: x + e + 3 * (t > 99), "", "The rows were judged in the order of t."),
        (lambda x, e, t: x + e, "--restrict x=2", "The data reject the restriction"),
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
    assert "District of Columbia (row 9) has Cook's distance 4.45" in outcome.text
    assert "Without it single moves from 0.614 to 0.414" in outcome.text


def test_a_coefficient_that_robust_errors_overturn_is_named(regdiag, table):
    x, y, _ = calm().values()
    errors = (y - x) * (0.2 + x**2)
    errors -= np.polyval(np.polyfit(x, errors, 3), x)
    arguments = table(x=x, y=0.3 * x + errors), "y ~ x"
    usual, robust = (regdiag.json("fit", *arguments, "--cov", cov)["coefficients"][1] for cov in ("classical", "hc3"))
    assert usual["p_value"] < 0.05 < robust["p_value"]
    finding = verdicts(regdiag.json("test", *arguments))["variance"]["finding"]
    wider = robust["std_error"] / usual["std_error"] - 1
    assert f"With --cov hc3, the interval of x is {wider:.0%} wider, and takes in zero." in finding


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


def test_a_hypothesis_under_a_resistant_fit_agrees_with_its_printed_errors(regdiag):
    report = regdiag.json("test", "wages.csv", "wage ~ education + age", "--resistant", "--hypothesis", "age = 0")
    assert report["tests"][0]["statistic"] == pytest.approx(report["coefficients"][2]["statistic"] ** 2)
