"""Absorbed effects and the panel tests, against R's lm with the dummies, sandwich, lmtest and plm."""

import json
from pathlib import Path

import pytest

from regdiag.estimation.absorb import equations, joint

JOBS = Path(__file__).with_name("jobs.csv")
R = json.loads(JOBS.with_name("reference.json").read_text())
MODEL = (JOBS, "pay ~ hours + load")


def column(records, key):
    return [record[key] for record in records]


def options(case):
    return ["--absorb", case["absorb"], *(["--weights", "w"] if case["weighted"] else [])]


def name(case):
    return " ".join(options(case))


@pytest.mark.parametrize("case", R["fits"], ids=name)
def test_fits(regdiag, case):
    report = regdiag.json("fit", *MODEL, *options(case))
    coefficients = report["coefficients"]
    assert column(coefficients, "term") == ["hours", "load"]
    assert report["model"]["rank"] == case["rank"]
    for key, expected in {"estimate": "estimates", "std_error": "classical", "robust_std_error": "hc3"}.items():
        assert column(coefficients, key) == pytest.approx(case[expected], rel=1e-9)
    for key in ("r_squared", "adj_r_squared", "within_r_squared", "sigma", "f_statistic"):
        assert report["summary"][key] == pytest.approx(case[key], rel=1e-9)


@pytest.mark.parametrize("case", R["fits"][1::2], ids=name)
def test_leverages_are_exact(regdiag, case):
    rows = regdiag.json("outliers", *MODEL, *options(case), "--top", 250)["rows"]
    rows = sorted(rows, key=lambda row: row["row"])[:12]
    assert column(rows, "leverage") == pytest.approx(case["leverages"], rel=1e-9)
    assert column(rows, "cooks_distance") == pytest.approx(case["cooks_distances"], rel=1e-8)


@pytest.mark.parametrize("route", ["cells", "bands", "passes"])
@pytest.mark.parametrize("case", R["fits"][3:6], ids=name)
def test_the_iterative_routes_agree(regdiag, monkeypatch, case, route):
    monkeypatch.setattr(equations, "_MOST_INVERTED", 0)
    if route == "bands":
        monkeypatch.setattr(equations, "_BAND_CELLS", 1)
        monkeypatch.setattr(equations, "_CELLS_FOR_A_LEVEL", 1)
    if route == "passes":
        monkeypatch.setattr(joint, "_FEW_CELLS", 0)
        monkeypatch.setattr(joint, "_BYTES_PER_CELL", 1 << 60)
    report = regdiag.json("fit", *MODEL, *options(case), "--cov", "hc1", "--chunk-rows", 90)
    assert report["model"]["rank"] == case["rank"]
    assert column(report["coefficients"], "estimate") == pytest.approx(case["estimates"], rel=1e-9)
    assert column(report["coefficients"], "std_error") == pytest.approx(case["hc1"], rel=1e-8)


def test_approximate_leverages_are_near_and_declared(regdiag, monkeypatch):
    monkeypatch.setattr(equations, "_MOST_INVERTED", 0)
    case = R["fits"][2]
    report = regdiag.json("fit", *MODEL, *options(case))
    assert column(report["coefficients"], "robust_std_error") == pytest.approx(case["hc3"], rel=0.02)
    assert "approximate" in regdiag("fit", *MODEL, *options(case)).text


@pytest.mark.parametrize("case", R["clusters"], ids=lambda case: f"{case['absorb']} by {case['cluster']}")
def test_nested_effects_do_not_count_in_the_cluster_factor(regdiag, case):
    report = regdiag.json("fit", *MODEL, "--absorb", case["absorb"], "--cluster", case["cluster"])
    assert column(report["coefficients"], "std_error") == pytest.approx(case["errors"], rel=1e-9)


def test_diagnostics(regdiag):
    tests = ("--test", ",".join(R["diagnostics"]), "--lags", 2)
    report = regdiag.json("test", *MODEL, "--absorb", "worker + plant", *tests, "--chunk-rows", 40)
    assert len(report["tests"]) == 3
    for test in report["tests"]:
        assert {key: test[key] for key in ("statistic", "p_value")} == pytest.approx(R["diagnostics"][test["name"]])


def test_vifs_are_within_the_effects(regdiag):
    report = regdiag.json("test", *MODEL, "--absorb", "worker + plant")
    assert column(report["collinearity"]["terms"], "vif") == pytest.approx([R["vif"]] * 2)


@pytest.mark.parametrize("absorb", R["panels"])
def test_panel_tests(regdiag, absorb):
    expected = R["panels"][absorb]
    effects = [] if absorb == "pooled" else ["--absorb", absorb]
    panel = ("--unit", "worker", "--time", "year", "--chunk-rows", 23)
    tests = regdiag.json("test", *MODEL, *panel, *effects, "--test", ",".join(expected))["tests"]
    assert {test["name"]: test["statistic"] for test in tests} == pytest.approx(expected)


def test_a_saved_fit_predicts_as_the_dummies_do(regdiag, tmp_path):
    saved, expected = tmp_path / "fit.json", R["predictions"]
    assert regdiag("fit", *MODEL, "--absorb", "worker + plant", "-o", saved).status == 0
    rows = [*expected["at"], {**expected["at"][0], "plant": 7}, {**expected["at"][0], "worker": 99}]
    typed = [each for row in rows for each in ("--at", ",".join(f"{key}={value}" for key, value in row.items()))]
    *known, apart, unseen = regdiag.json("predict", saved, *typed)["predictions"]
    assert column(known, "prediction") == pytest.approx(expected["prediction"])
    assert column(known, "std_error") == pytest.approx(expected["std_error"])
    assert (apart["prediction"], unseen["prediction"]) == (None, None)
    assert "connects" in apart["reason"]
    assert "no fitted row" in unseen["reason"]
