"""The smooth kinds against R's nls, as recorded by reference.R."""

import json
from pathlib import Path

import pytest

CASES = json.loads(Path(__file__).with_name("reference.json").read_text())


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def test_estimates_and_errors(regdiag, numbers, case):
    report = regdiag.json("fit", *case["arguments"])
    assert numbers(report) == pytest.approx(case["estimates"], rel=1e-5, abs=0)
    assert numbers(report, "std_error") == pytest.approx(case["errors"], rel=1e-5, abs=0)
    assert report["summary"]["rss"] == pytest.approx(case["rss"], rel=1e-10)
    assert report["summary"]["log_likelihood"] == pytest.approx(case["log_likelihood"], rel=1e-9)
    assert (report["model"]["method"], report["model"]["df_resid"]) == ("nlls", case["df"])
    assert report["convergence"]["converged"] is True


def test_sandwich_on_the_jacobian(regdiag, numbers, case):
    report = regdiag.json("fit", *case["arguments"], "--cov", "hc0", "--chunk-rows", 40)
    assert numbers(report, "std_error") == pytest.approx(case["hc0_errors"], rel=1e-5, abs=0)


def test_saved_fit_predicts_by_the_delta_method(regdiag, tmp_path, case):
    assert regdiag("fit", *case["arguments"], "-o", tmp_path / "fit.json").status == 0
    words = " ".join(case["arguments"])
    at = ",".join(pair for pair in case["at"].split(",") if f" {pair.split('=')[0]}" in words.replace("(", " "))
    (row,) = regdiag.json("predict", tmp_path / "fit.json", "--at", at)["predictions"]
    assert row["prediction"] == pytest.approx(case["prediction"], rel=1e-7)
    assert row["std_error"] == pytest.approx(case["prediction_error"], rel=1e-5)
