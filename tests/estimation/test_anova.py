"""The tests of whole terms, against R's car::Anova."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.design.loading import column

R = json.loads((Path(__file__).parent / "anova.json").read_text())
WAGES = "wages.csv", "log(wage) ~ education * occupation * gender + poly(experience, 2)"
CASES = {
    "classical": WAGES,
    "hc3": (*WAGES, "--cov", "hc3"),
    "logit": ("labour-force.csv", "works ~ education * city + age", "--family", "logit"),
}


@pytest.mark.parametrize("name", CASES)
def test_against_r(regdiag, name):
    report = regdiag.json("fit", *CASES[name], "--anova")
    assert [record["term"] for record in report["terms"]] == R[name]["term"]
    for key in ("df", "statistic", "p_value"):
        assert column(report, key, "terms") == pytest.approx(R[name][key], rel=1e-6)


@pytest.mark.parametrize(
    "more", [("--quantile", 0.4), ("--random", "person"), ("--absorb", "year"), ("--unit", "person", "--cov", "cr2")]
)
def test_a_term_of_one_column_has_its_coefficients_p(regdiag, more):
    report = regdiag.json("fit", "wage-panel.csv", "log_wage ~ education + experience + black", "--anova", *more)
    assert column(report, "p_value", "terms") == pytest.approx(column(report, "p_value")[-3:], rel=1e-6)


def test_a_term_that_cannot_be_tested_says_why(regdiag):
    given = "fit", "wages.csv", "wage ~ age + I(2 * age) + occupation", "--cluster", "sector", "--anova"
    assert np.isnan(column(regdiag.json(*given), "statistic", "terms")).tolist() == [False, True, True]
    assert "no test of occupation: 3 clusters can test at most 2" in regdiag(*given).text


def test_sets_and_tables_hold_the_terms(regdiag):
    given = "fit", "wages.csv", "wage ~ occupation", "--anova"
    assert "male occupation 5" in regdiag(*given, "--by", "gender").text
    assert "\noccupation," in regdiag(*given, "--format", "csv").out
    assert "free terms" in regdiag.error(*given, "--restrict", "occupation[office] = 0")
