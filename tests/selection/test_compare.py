import numpy as np
import pytest

from tests.selection.refitting import awkward_data, score


@pytest.mark.parametrize("criterion", ["aic", "cp", "adj-r2", "cv", "loo"])
def test_candidates_are_scored_as_subsets_of_their_union(regdiag, table, criterion):
    data = awkward_data(6)
    data.terms = ["a", "b", "g", "a:b"]
    options = ["--method", "compare", "--weights", "w", "--criterion", criterion]
    options += ["--fold-column", "fold"] * (criterion == "cv")
    report = regdiag.json("select", table(**data.columns), "y ~ a*b", "--candidate", "y ~ g + b", *options)
    expected = {"y ~ a*b": score(data, ["a", "b", "a:b"], criterion), "y ~ g + b": score(data, ["b", "g"], criterion)}
    assert {model["formula"]: model["score"] for model in report["models"]} == pytest.approx(expected)


@pytest.mark.parametrize("logged", ["log(y)", "log10(y)"])
def test_a_logged_response_is_scored_by_the_lognormal_density(regdiag, table, logged):
    data = awkward_data(6)
    path = table(**{**data.columns, "y": np.exp(data.columns["y"])})
    options = ["--method", "compare", "--weights", "w", "--candidate", f"{logged} ~ a"]
    selected = regdiag.json("select", path, "y ~ a", *options)["selected"]
    assert selected["formula"] == f"{logged} ~ a"
    assert selected["score"] == pytest.approx(score(data, ["a"], "bic") + 2 * data.columns["y"].sum())


@pytest.mark.parametrize(
    ("candidate", "criterion", "words"),
    [("log(wage) ~ age", "cv", "--criterion cv"), ("sqrt(wage) ~ age", "aic", "cannot be compared")],
)
def test_scores_on_different_scales_are_refused(regdiag, candidate, criterion, words):
    options = ["--method", "compare", "--candidate", candidate, "--criterion", criterion]
    assert words in regdiag.error("select", "wages.csv", "wage ~ age", *options)
