"""The negative binomial, the tobit and shares, against R."""

import json
from pathlib import Path

import pandas as pd
import pytest

from regdiag.estimation.glm import pilot
from tests.design.loading import column

CASES = json.loads((Path(__file__).parent / "likelihoods.json").read_text())


@pytest.fixture
def case(request, table):
    case = CASES[request.param]
    if case["arguments"][0] != "shares":
        return case
    rows = pd.read_csv(Path(__file__).parents[2] / "sample_data" / "labour-force.csv")
    years = (rows.age - 14).clip(lower=rows.experience)
    return case | {"arguments": [table(**rows, years=years, share=rows.experience / years), *case["arguments"][1:]]}


@pytest.mark.parametrize("pilot_cells", [500_000, 600], ids=["whole", "from a pilot"])
@pytest.mark.parametrize("case", CASES, indirect=True)
def test_the_fit(regdiag, monkeypatch, case, pilot_cells):
    monkeypatch.setattr(pilot, "_PILOT_CELLS", pilot_cells)
    monkeypatch.setattr(pilot, "_LEAST_ROWS_A_COLUMN", 10)
    report = regdiag.json("fit", *case["arguments"], "--chunk-rows", 300)
    for field in ("estimate", "std_error"):
        assert column(report, field) == pytest.approx(case[field], rel=1e-6), field
    for key, expected in case["summary"].items():
        assert report["summary"][key] == pytest.approx(expected, rel=1e-7), key
    effect = report["marginal_effects"][0]
    assert [effect["estimate"], effect["std_error"]] == pytest.approx(case["effect"], rel=1e-5)


@pytest.mark.parametrize("case", [name for name in CASES if "first_mean" in CASES[name]], indirect=True)
def test_predictions(regdiag, case):
    first = regdiag.json("predict", *case["arguments"], "--new", case["arguments"][0])["predictions"][0]
    assert [first["prediction"], first["std_error"]] == pytest.approx(case["first_mean"], rel=1e-5)
    if "first_limits" in case:
        assert [first["forecast_low"], first["forecast_high"]] == case["first_limits"]


@pytest.mark.parametrize("case", [name for name in CASES if "row" in CASES[name]], indirect=True)
def test_influence(regdiag, case):
    first = regdiag.json("outliers", *case["arguments"])["rows"][0]
    assert {key: first[key] for key in case["row"]} == pytest.approx(case["row"], rel=1e-6)
