"""--resistant, against R's lmrob and against what an MM-estimate must do."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from regdiag.estimation.mm import pilot
from tests.conftest import ROOT

REFERENCE = json.loads((Path(__file__).parent / "reference.json").read_text())
STARS = ("stars.csv", "log_light ~ log_temperature", "--resistant")


def field(report, key):
    return np.array([each[key] for each in report["coefficients"]], dtype=float)


def contaminated(n, bad, seed=0):
    """The true coefficients are 1, 2 and -1. The first rows lie far out in x, and off the plane."""
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, n))
    y = 1 + 2 * x - z + random.normal(size=n)
    x[:bad] += 20
    y[:bad] -= 100
    return {"y": y, "x": x, "z": z}


@pytest.mark.parametrize("case", REFERENCE.values(), ids=REFERENCE)
def test_it_agrees_with_lmrob(regdiag, case):
    weights = ["--weights", case["weights"]] if case["weights"] else []
    report = regdiag.json("fit", ROOT / case["file"], case["formula"], "--resistant", *weights)
    assert report["model"]["method"] == "mm"
    assert field(report, "estimate") == pytest.approx(case["estimate"], rel=1e-6)
    # For hbk the paper's covariance is not positive definite, and R mends it in another way.
    is_mended = case is REFERENCE["hbk"]
    assert field(report, "std_error") == pytest.approx(case["std_error"], rel=5e-3 if is_mended else 1e-5)
    assert report["resistant"]["scale"] == pytest.approx(case["scale"], rel=1e-6)
    assert report["resistant"]["rows_rejected"] == case["rejected"]
    assert report["summary"]["log_likelihood"] is None
    if not weights:
        assert report["summary"]["r_squared"] == pytest.approx(case["r_squared"], rel=1e-5)


def test_clustered_errors_follow_the_estimates_response_to_each_cluster(regdiag, table):
    data, groups = contaminated(120, 12), np.arange(120) % 15
    x, y = np.column_stack([np.ones(120), data["x"], data["z"]]), data["y"]
    report = regdiag.json("fit", table(**data, g=groups), "y ~ x + z", "--resistant", "--cluster", "g")

    def equations(unknowns, weights):
        s_fit, m_fit, scale = unknowns[:3], unknowns[3:6], unknowns[6]
        s, m = (np.clip((y - x @ b) / (c * scale), -1, 1) for b, c in ((s_fit, 1.54764), (m_fit, 4.685061)))
        rho = 1 - (1 - s**2) ** 3
        return [*(weights * s * (1 - s**2) ** 2) @ x, *(weights * m * (1 - m**2) ** 2) @ x, weights @ (rho - 117 / 240)]

    def solved(weights, start):
        return optimize.fsolve(equations, start, weights, xtol=1e-12)

    centre = solved(np.ones(120), [*field(report, "estimate")] * 2 + [report["resistant"]["scale"]])
    assert centre[3:6] == pytest.approx(field(report, "estimate"))
    moves = np.array([(solved(1 + 1e-5 * (groups == g), centre) - centre)[3:6] / 1e-5 for g in range(15)])
    expected = np.sqrt((moves**2).sum(axis=0) * 15 / 14 * 119 / 117)
    assert field(report, "std_error") == pytest.approx(expected, rel=1e-3)


def test_hac_without_lags_is_clustering_by_row(regdiag, table):
    model = table(**contaminated(60, 6), t=np.arange(60)), "y ~ x + z", "--resistant"
    hac = regdiag.json("fit", *model, "--time", "t", "--cov", "hac", "--hac-lags", 0)
    assert field(hac, "std_error") == pytest.approx(field(regdiag.json("fit", *model, "--cluster", "t"), "std_error"))


@pytest.mark.parametrize(("n", "bad"), [(60, 24), (6000, 2500)])
def test_nearly_half_of_the_rows_cannot_move_it(regdiag, table, n, bad):
    report = regdiag.json("fit", table(**contaminated(n, bad)), "y ~ x + z", "--resistant")
    assert field(report, "estimate") == pytest.approx([1, 2, -1], abs=4 / np.sqrt(n - bad))
    assert report["resistant"]["rejected"] == bad
    assert report["resistant"]["rows_rejected"] == list(range(1, min(bad, 1000) + 1))


@pytest.mark.parametrize("column", ["y", "x"])
def test_the_size_of_a_wild_value_does_not_matter(regdiag, table, column):
    reports = []
    for size in (1e3, 1e36):
        data = contaminated(50, 0)
        data[column][:3] = size
        reports.append(regdiag.json("fit", table(**data), "y ~ x + z", "--resistant"))
    for key in ("estimate", "std_error"):
        assert field(reports[1], key) == pytest.approx(field(reports[0], key), rel=1e-7)


def test_units_and_offsets_do_not_matter(regdiag, table):
    data = contaminated(80, 10)
    plain = regdiag.json("fit", table(**data), "y ~ x + z", "--resistant")
    moved = table(y=1e-9 * (data["y"] + 1e6), x=1e12 * data["x"], z=data["z"] + 1e7)
    other = regdiag.json("fit", moved, "y ~ x + z", "--resistant")
    for key in ("estimate", "std_error"):
        assert field(other, key)[1:] * [1e21, 1e9] == pytest.approx(field(plain, key)[1:], rel=1e-6)


def test_a_sample_keeps_rare_categories_and_any_blocks_give_one_answer(regdiag, table, monkeypatch):
    data, groups = contaminated(900, 90), np.full(900, "usual")
    groups[-10:] = ["a"] * 5 + ["b"] * 5
    data["y"][-10:] += [50, 50, 50, 50, 500, -50, -50, -50, -500, -50]
    model = "fit", table(**data, g=groups), "y ~ x + z + g", "--resistant"
    whole = regdiag.json(*model)
    monkeypatch.setattr(pilot, "PILOT_ROWS", 100)
    for options in ([], ["--chunk-rows", 97, "--threads", 2, "--seed", 3]):
        sampled = regdiag.json(*model, *options)
        assert field(sampled, "estimate") == pytest.approx(field(whole, "estimate"), rel=1e-8)
        assert sampled["resistant"]["rows_rejected"] == [*range(1, 91), 895, 899]


@pytest.mark.parametrize("n", [40, 5000])
def test_over_half_of_the_rows_on_a_line_make_an_exact_fit(regdiag, table, n):
    data = contaminated(n, 0)
    off = n * 2 // 5
    data["y"][off:] = 0.1 + 0.3 * data["x"][off:]
    report = regdiag.json("fit", table(**data), "y ~ x", "--resistant")
    assert field(report, "estimate") == pytest.approx([0.1, 0.3], rel=1e-12)
    assert (report["resistant"]["scale"], report["resistant"]["rejected"]) == (0, off)
    assert np.isnan(field(report, "std_error")).all()
    assert "over half of the rows lie exactly on the fit" in report["warnings"][0]["message"]


def test_aliased_terms_and_offsets_are_as_in_least_squares(regdiag, table):
    data = table(**contaminated(60, 6))
    plain = field(regdiag.json("fit", data, "y ~ x + z", "--resistant"), "estimate")
    report = regdiag.json("fit", data, "y ~ x + I(2 * x) + z + offset(z)", "--resistant")
    assert field(report, "estimate") == pytest.approx([*plain[:2], np.nan, plain[2] - 1], nan_ok=True)


def test_a_saved_fit_predicts_with_the_resistant_line_and_scale(regdiag, tmp_path):
    saved, case = tmp_path / "model.json", REFERENCE["stars"]
    assert regdiag("fit", *STARS, "-o", saved).status == 0
    (row,) = regdiag.json("predict", saved, "--at", "log_temperature=0")["predictions"]
    assert (row["prediction"], row["std_error"]) == pytest.approx((case["estimate"][0], case["std_error"][0]), rel=1e-5)
    assert row["forecast_std_error"] == pytest.approx(np.hypot(case["std_error"][0], case["scale"]), rel=1e-5)
    assert regdiag.json("predict", *STARS, "--at", "log_temperature=0")["predictions"] == [row]


def test_outliers_measures_rows_against_the_resistant_fit(regdiag):
    stars, case = pd.read_csv("stars.csv"), REFERENCE["stars"]
    expected = (stars["log_light"] - np.polyval(case["estimate"][::-1], stars["log_temperature"])) / case["scale"]
    report = regdiag.json("outliers", *STARS, "--top", 5)
    assert [row["row"] for row in report["rows"]] == list(expected.abs().nlargest(5).index + 1)
    assert [row["standardized"] for row in report["rows"]] == pytest.approx(list(expected.abs().nlargest(5)), rel=1e-5)
    assert sorted(row["row"] for row in report["rows"] if "rejected" in row["flags"]) == case["rejected"]
    assert report["masked"] is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--cov hc3", "--cov hc3 corrects for the leverages of least squares"),
        ("--cov cr2 --cluster log_temperature", "Use --cov cr1"),
        ("--cov classical", "has no classical errors"),
        ("--where log_light>5.8", "3 rows for 2 coefficients"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(regdiag, options, words):
    assert words in " ".join(regdiag.error("fit", *STARS, *options.split()).split())
