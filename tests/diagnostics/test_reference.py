"""Against R, whose answers reference.R has written down."""

import json
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("without_cures")

REFERENCE = json.loads((Path(__file__).parent / "reference.json").read_text())
CHUNKS = pytest.mark.parametrize("chunks", [(), ("--chunk-rows", 47)], ids=["whole", "chunked"])


@CHUNKS
@pytest.mark.parametrize("name", REFERENCE["tests"])
def test_tests_match_r(regdiag, name, chunks):
    case = REFERENCE["tests"][name]
    found = {test["name"]: test for test in regdiag.json(*case["arguments"], *chunks)["tests"]}
    for test, expected in case["expected"].items():
        for key, value in expected.items():
            assert found[test][key] == pytest.approx(value, rel=1e-6, abs=0), (test, key)


@CHUNKS
def test_box_cox_matches_mass(regdiag, chunks):
    expected, formula = REFERENCE["box_cox"], "wage ~ education + experience + gender"
    (test,) = regdiag.json("test", "wages.csv", formula, "--test", "box-cox", *chunks)["tests"]
    assert test["statistic"] == pytest.approx(expected["statistic"], rel=1e-7)
    for key in ("lambda", "lambda_low", "lambda_high"):
        assert test["details"][key] == pytest.approx(expected[key], abs=2e-4)
    assert test["details"]["log_would_do"] == (expected["lambda_low"] < 0 < expected["lambda_high"])


def test_sup_f_has_strucchanges_date_and_nearly_its_p(regdiag):
    """strucchange approximates the limit distribution from simulations on a grid, which miss part of each peak."""
    expected, formula = REFERENCE["andrews"], "diff(unemp) ~ diff(log(realgdp))"
    (test,) = regdiag.json("test", "us-macro.csv", formula, "--time", "quarter", "--test", "sup-f")["tests"]
    assert test["details"]["break_after"] == expected["break_after"]
    assert test["p_value"] == pytest.approx(expected["p_value"], rel=0.25)


@CHUNKS
def test_durbin_watson_is_normal_beyond_a_thousand_rows(regdiag, table, chunks):
    i, expected = np.arange(1, 1201), REFERENCE["normal_durbin_watson"]
    path = table(x=np.sin(i / 50), y=i**2 % 1009 / 1009)
    (test,) = regdiag.json("test", path, "y ~ x", "--test", "durbin-watson", *chunks)["tests"]
    assert test["details"]["exact"] is False
    assert [test["statistic"], test["p_value"]] == pytest.approx(
        [expected["statistic"], expected["p_value"]], rel=1e-8, abs=0
    )


@CHUNKS
@pytest.mark.parametrize("name", REFERENCE["collinearity"])
def test_collinearity_matches_car(regdiag, name, chunks):
    case = REFERENCE["collinearity"][name]
    found = regdiag.json(*case["arguments"], *chunks)["collinearity"]
    assert [term["vif"] for term in found["terms"]] == pytest.approx(case["vif"], rel=1e-9)
    assert found["condition_number"] == pytest.approx(case["condition_number"], rel=1e-9)
