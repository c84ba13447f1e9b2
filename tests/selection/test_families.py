"""Logit, probit and Poisson searches against a general-purpose optimiser."""

import math

import numpy as np
import pytest
from scipy import optimize, special

from tests.selection.refitting import plain_data


def responses(family, n=200):
    data, random = plain_data(0, 3, n=n), np.random.default_rng(1)
    data.terms.append("fold")
    index = 0.5 * data.columns["x1"] - 0.25 * data.columns["x2"]
    y = random.poisson(np.exp(index)) if family == "poisson" else 1.0 * (index + random.normal(size=n) > 0)
    data.columns["y"] = y
    return data


def aic(data, family, terms):
    x, y = data.matrix(terms), data.columns["y"]

    def deviance(beta):
        eta = x @ beta
        if family == "poisson":
            return -2 * np.sum(y * eta - np.exp(eta) - special.gammaln(y + 1))
        return -2 * (special.log_expit if family == "logit" else special.log_ndtr)((2 * y - 1) * eta).sum()

    return optimize.minimize(deviance, np.zeros(x.shape[1])).fun + 2 * x.shape[1]


@pytest.mark.parametrize(("family", "method"), [("logit", "stepwise"), ("probit", "forward"), ("poisson", "backward")])
def test_each_step_is_the_best_move(select, family, method):
    data = responses(family)
    report = select(data, family=family, method=method, criterion="aic")
    terms = set() if method == "forward" else set(data.terms)
    for step in [*report["steps"], None]:
        moves = [term for term in data.terms if method == "stepwise" or (term in terms) == (method == "backward")]
        scores = {term: aic(data, family, sorted(terms ^ {term})) for term in moves}
        if step:
            assert (step["term"], step["score"]) == (min(scores, key=scores.get), pytest.approx(min(scores.values())))
            terms ^= {step["term"]}
    assert report["steps"]
    assert report["selected"]["score"] < min(scores.values())
    assert report["model"]["method"] == family
    row = report["coefficients"][1]
    assert row["p_value"] == pytest.approx(2 * special.ndtr(-abs(row["statistic"])))


@pytest.mark.parametrize("options", [{"method": "ordered"}, {"method": "compare", "candidate": ["y ~ x1", "y ~ 1"]}])
def test_listed_models_have_their_scores(select, options):
    data = responses("logit")
    models = select(data, family="logit", criterion="aic", **options)["models"]
    assert [model["score"] for model in models] == pytest.approx(sorted(aic(data, "logit", m["terms"]) for m in models))


def test_poisson_effects_are_counted_as_dummies(select):
    data = responses("poisson")
    data.terms.remove("fold")
    for model in select(data, family="poisson", method="ordered", criterion="aic", absorb="fold")["models"]:
        assert model["score"] == pytest.approx(aic(data, "poisson", ["fold", *model["terms"]]))


@pytest.mark.parametrize("method", ["forward", "backward"])
def test_a_term_that_separates_is_passed_over_and_named(select, method):
    data = responses("logit")
    data.terms = ["x1", "fold"]
    data.columns["y"][data.columns["fold"] == "i"] = 1
    report = select(data, family="logit", method=method)
    assert report["selected"]["terms"] == ["x1"]
    assert math.isfinite(report["selected"]["score"])
    assert any("Models with fold have no BIC" in warning["message"] for warning in report["warnings"])


@pytest.mark.parametrize("multiple", [1, 5])
def test_overdispersed_counts_get_a_warning(select, multiple):
    data = responses("poisson")
    data.columns["y"] *= multiple
    codes = [warning["code"] for warning in select(data, family="poisson", method="ordered")["warnings"]]
    assert ("overdispersed" in codes) == (multiple > 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--family logit", "use --method stepwise"),
        ("--family logit --method forward --criterion cv", "--criterion cv is for least squares"),
        ("--family poisson --method compare --candidate age~1", "the same response"),
        ("--resistant", "--resistant"),
        ("--ar1 --time age", "--ar1"),
        ("--instrument education~age", "--instrument"),
    ],
)
def test_what_has_no_criterion_is_refused_by_name(regdiag, options, words):
    assert words in regdiag.error("select", "wages.csv", "wage ~ education", *options.split())
