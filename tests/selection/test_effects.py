"""Absorbed effects give the searches of the model that keeps their dummies."""

import numpy as np
import pyarrow as pa
import pytest

import regdiag
from tests.selection.refitting import Data, plain_data, score

TERMS = "a + b + c + g + size"


def panel(signal=1.0):
    """Unbalanced and weighted. `size` does not vary within a firm."""
    random = np.random.default_rng(1)
    firm, year = np.divmod(np.arange(240), 8)
    kept = random.random(240) < 0.9
    a, b, c, noise = random.normal(size=(4, 240)) + np.sin(firm)
    y = signal * (0.6 * a + 0.15 * b) + np.cos(firm) + year / 5 + noise
    columns = {"y": y, "a": a, "b": b, "c": c, "g": random.choice(list("pqr"), 240), "size": np.sqrt(firm)}
    columns |= {"firm": firm, "year": year, "w": random.uniform(0.5, 2, 240)}
    return {name: column[kept] for name, column in columns.items()}


def demeaned(columns):
    firm, w = columns["firm"], columns["w"]
    means = {name: np.bincount(firm, w * columns[name]) / np.bincount(firm, w) for name in "yabc"}
    return {**{name: columns[name] - means[name][firm] for name in means}, "w": w, "fold": firm}


def run(formula, columns=None, command=regdiag.select, **options):
    return command(pa.table(columns or panel()), formula, weights="w", quiet=True, **options).to_dict()


def column(records, name):
    return np.array([record[name] for record in records], dtype=float)


@pytest.mark.parametrize(
    "options",
    [
        *({"criterion": name} for name in ("aicc", "cp", "adj-r2", "loo")),
        {"criterion": "fic", "focus": "a"},
        {"method": "stepwise", "criterion": "aic"},
        {"method": "gts"},
        {"method": "gts", "cov": "hc3"},
        {"method": "gts", "cov": "cr2", "cluster": "firm"},
        {"method": "gts", "cov": "hac", "unit": "firm", "time": "year"},
        *({"method": "average", "criterion": name} for name in ("aic", "cp", "loo")),
    ],
    ids=str,
)
def test_a_search_equals_that_with_dummies(options):
    dummies = "factor(firm) + factor(year)"
    absorbed = run(f"y ~ {TERMS}", absorb="firm + year", **options)
    expected = run(f"y ~ {dummies} + {TERMS}", keep=dummies, **options)
    assert [model["terms"] for model in absorbed["models"]] == [model["terms"][2:] for model in expected["models"]]
    for records, name in [("models", "score"), ("models", "k"), ("steps", "p_value")]:
        assert column(absorbed[records], name) == pytest.approx(column(expected[records], name), nan_ok=True)
    listed, beside_dummies = absorbed["coefficients"], expected["coefficients"][-len(absorbed["coefficients"]) :]
    for name in ("estimate", "std_error"):
        assert column(listed, name) == pytest.approx(column(beside_dummies, name), nan_ok=True)


@pytest.mark.parametrize("cov", ["cr1", "cr2", "cr3", "ewc"])
def test_general_to_specific_tests_as_fit_does_in_a_panel(cov):
    options = {"absorb": "firm + year", "unit": "firm", "time": "year", "cov": cov}
    step = run("y ~ a + b + c", method="gts", alpha=1e-9, **options)["steps"][0]
    fit = run("y ~ a + b + c", command=regdiag.fit, **options)
    assert step["p_value"] == pytest.approx(column(fit["coefficients"], "p_value").max())


def test_updated_fits_count_the_effects(select):
    data = plain_data(0, 13)
    for model in select(data, method="backward", absorb="fold")["models"]:
        assert model["score"] == pytest.approx(score(data, ["fold", *model["terms"]], "bic"))


@pytest.mark.parametrize("options", [{}, {"method": "gts"}, {"method": "backward", "criterion": "cv"}], ids=str)
def test_the_effects_alone_may_win(options):
    report = run("y ~ c + size", panel(signal=0), absorb="firm", **options)
    assert (report["selected"]["terms"], report["coefficients"]) == ([], [])
    assert report["selected"]["k"] == report["model"]["rank"] == 30


@pytest.mark.parametrize("options", [{}, {"unit": "firm"}, {"time": "row"}], ids=str)
def test_cross_validation_holds_out_whole_firms_and_predicts_within_them(options):
    columns = panel()
    columns["row"] = np.arange(len(columns["y"]))
    report = run("y ~ a", columns, absorb="firm", criterion="cv", folds=30, **options)
    for model in report["models"]:
        assert model["score"] == pytest.approx(score(Data(demeaned(columns), ["a"]), model["terms"], "cv"))


def test_the_lasso_is_that_of_the_demeaned_columns():
    options = {"method": "lasso", "lambda_": 0.05, "folds": 2}
    report = run("y ~ a + b + c", absorb="firm", **options)
    expected = run("y ~ a + b + c", demeaned(panel()), **options)
    assert column(report["coefficients"], "estimate") == pytest.approx(column(expected["coefficients"], "estimate")[1:])


def test_candidates_are_compared_within_the_effects():
    for model in run("y ~ a", method="compare", candidate=["y ~ a + g"], absorb="firm")["models"]:
        fit = run(model["formula"], command=regdiag.fit, absorb="firm")
        assert (model["k"], model["score"]) == (fit["model"]["rank"], pytest.approx(fit["summary"]["bic"]))


def test_folds_that_cut_through_small_levels_are_refused():
    with pytest.raises(regdiag.Error, match="cut through 30 levels of firm"):
        run("y ~ a + b", absorb="firm", criterion="cv", fold_column="year")
