import json
from pathlib import Path

import numpy as np
import pytest

from tests.design.loading import column

CASES = json.loads((Path(__file__).parent / "reference.json").read_text())
OMISSIONS = [name for name, case in CASES.items() if "omitted" in case]

pytestmark = pytest.mark.parametrize("chunking", [[], ["--chunk-rows", 7]], ids=["whole", "chunked"])


def close_to(expected, tolerance=1e-8):
    return pytest.approx(np.array(expected, dtype=float), rel=tolerance, abs=0, nan_ok=True)


@pytest.mark.parametrize("name", [name for name in CASES if name not in OMISSIONS])
def test_fit(regdiag, name, chunking):
    case = CASES[name]
    tolerance = case.get("tolerance", 1e-8)
    report = regdiag.json("fit", *case["arguments"], *chunking)
    aliased = np.isnan(column(report))
    assert list(np.flatnonzero(aliased)) == case["aliased"]
    assert {key: report["model"][key] for key in case["model"]} == case["model"]
    for field, expected in case["coefficients"].items():
        assert column(report, field)[~aliased] == close_to(expected, tolerance), field
    assert np.array(report["vcov"], dtype=float)[~aliased][:, ~aliased] == close_to(case["vcov"], tolerance)
    for field, expected in case["summary"].items():
        wanted = expected and pytest.approx(expected, rel=tolerance, abs=0)
        assert report["summary"][field] == wanted, field
    if "skedastic" in case:
        assert column(report["skedastic"]) == close_to(case["skedastic"], tolerance)
        assert report["skedastic"]["rows_floored"] == case["rows_floored"]


@pytest.mark.parametrize("method", ["ols", "wls"])
def test_classical_errors_come_with_hc3(regdiag, method, chunking):
    report = regdiag.json("fit", *CASES[f"{method} classical"]["arguments"], *chunking)
    assert column(report, "robust_std_error") == close_to(CASES[f"{method} hc3"]["coefficients"]["std_error"])


@pytest.mark.parametrize("name", OMISSIONS)
def test_omit(regdiag, name, chunking):
    report = regdiag.json("fit", *CASES[name]["arguments"], *chunking)
    for field, expected in CASES[name]["omitted"].items():
        assert column(report, field, of="omitted") == close_to(expected), field
    for term, expected in CASES[name]["shares"].items():
        assert np.array([record["shares"][term] for record in report["omitted"]]) == close_to(expected)
