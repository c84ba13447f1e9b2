import math
from itertools import combinations

import numpy as np
import pytest

from regdiag.selection import agreement, tree
from tests.selection.refitting import awkward_data, loss, plain_data, refit, score

CRITERIA = ["bic", "aic", "aicc", "hq", "cp", "adj-r2", "cv", "loo", "fic"]
# Criteria that rest on the RSS share one search, so they take the kinds of data by turns.
CASES = [(kind, name) for name in ("bic", "cv", "loo", "fic") for kind in range(6)]
CASES += [(kind, name) for i, name in enumerate(CRITERIA[1:6]) for kind in (i, (i + 3) % 6)]


def assert_matches_refitting(select, data, criterion, top):
    focus = data.terms[:1] if criterion == "fic" else []
    report = select(data, criterion=criterion, top=top, focus=next(iter(focus), None))
    losses = sorted(filter(math.isfinite, (loss(data, terms, criterion) for terms in data.subsets(focus))))
    found = report["models"]
    sign = -1 if criterion == "adj-r2" else 1
    assert [sign * model["score"] for model in found] == pytest.approx(losses[:top], rel=1e-6)
    assert len({model["formula"] for model in found}) == len(found)
    for model in found:
        assert data.is_hierarchical(model["terms"])
        assert model["score"] == pytest.approx(score(data, model["terms"], criterion), rel=1e-6)
        assert model["k"] == refit(data.matrix(model["terms"]), data.y).k
    assert report["search"]["exact"]


@pytest.mark.parametrize(("kind", "criterion"), CASES)
def test_search_equals_brute_force(select, kind, criterion):
    assert_matches_refitting(select, awkward_data(kind + 6 * CRITERIA.index(criterion)), criterion, top=7)


@pytest.mark.parametrize("criterion", ["aic", "cv", "loo", "fic"])
def test_search_needs_neither_a_good_start_nor_large_batches(select, monkeypatch, criterion):
    monkeypatch.setattr(tree, "_SAMPLE_CELLS", 1)
    monkeypatch.setattr(tree, "_BATCH_CELLS", 300)
    monkeypatch.setattr(tree, "_SHORT_WALK", 1000)
    assert_matches_refitting(select, plain_data(1, 7), criterion, top=5)


@pytest.mark.parametrize(("seed", "n"), [(0, 14), (1, 40), (2, 600)])
def test_the_leave_one_out_bound_loses_no_model_under_heavy_tails(select, monkeypatch, seed, n):
    monkeypatch.setattr(tree, "_SAMPLE_CELLS", 1)
    data = plain_data(seed, 7, n=n, effect=0.1)
    spread = np.exp(np.random.default_rng(seed).normal(size=n))
    for name in ("y", "x2", "x5"):
        data.columns[name] *= spread
    assert_matches_refitting(select, data, "loo", top=3)


def test_leave_one_out_rules_out_nearly_all_subsets_of_twenty_useless_terms(select):
    report = select(plain_data(0, 20, n=1500, effect=0), criterion="loo")
    assert report["search"]["models_evaluated"] < 2**20 / 20


def test_a_pair_that_matters_only_together_is_found_among_forty_terms(select, monkeypatch):
    monkeypatch.setattr(agreement, "_MOST_COLUMNS", 0)
    data = plain_data(2, 40, n=400, effect=0)
    columns = data.columns
    columns["x40"] = columns["x39"] + 1e-3 * columns["x40"]
    columns["y"] += 1e3 * (columns["x40"] - columns["x39"])
    report = select(data)
    assert {"x39", "x40"} <= set(report["selected"]["terms"])
    assert report["selected"]["score"] <= score(data, ["x39", "x40"], "bic") + 1e-6


def test_keeping_an_interaction_keeps_its_parts(select):
    data = awkward_data(0)
    report = select(data, keep="h:g")
    assert report["search"]["kept"] == ["g", "h", "g:h"]
    assert report["selected"]["terms"] == min(data.subsets(["g:h"]), key=lambda terms: score(data, terms, "bic"))


def test_ties_go_to_fewer_terms_and_then_to_earlier_ones(regdiag, table):
    x, noise = np.random.default_rng(0).normal(size=(2, 50))
    path = table(y=x + 0.1 * noise, a=x / 3, b=x * 7)
    for rows in (3, 50):
        models = regdiag.json("select", path, "y ~ a + b", "--chunk-rows", rows)["models"]
        assert [model["terms"] for model in models] == [["a"], ["b"], ["a", "b"], []]


@pytest.mark.parametrize("criterion", ["bic", "cv", "loo"])
def test_units_and_offsets_change_nothing(select, criterion):
    data = plain_data(3, 5)
    data.columns["x1"] = np.round(data.columns["x1"] * 100)
    before = select(data, criterion=criterion)["models"]
    data.columns["x1"] += 1.7e9
    data.columns["x4"] *= 1e-17
    after = select(data, criterion=criterion)["models"]
    assert [model["terms"] for model in after] == [model["terms"] for model in before]
    assert [model["score"] for model in after] == pytest.approx([model["score"] for model in before], rel=1e-9)


@pytest.mark.parametrize(
    ("terms", "suffix"),
    [
        (["g", "h", "a"], " - 1"),
        (["g", "g:a", "b"], " + offset(c)"),
        (["a:b", "a:g", "c"], ""),
        (["h", "a", "a:g"], " + offset(b) - 1"),
    ],
)
def test_every_model_is_the_fit_of_its_formula(regdiag, table, terms, suffix):
    path = table(**awkward_data(6).columns)
    models = regdiag.json("select", path, "y ~ " + " + ".join(terms) + suffix, "--top", 99)["models"]
    subsets = [each for size in range("- 1" in suffix, 4) for each in combinations(terms, size)]
    allowed = [each for each in subsets if not any(term[0] in set(terms) - set(each) for term in each)]
    assert len(models) == len(allowed)
    for model in models:
        fit = regdiag.json("fit", path, model["formula"])
        assert model["formula"].endswith(suffix.removeprefix(" +"))
        assert (model["k"], model["score"]) == (fit["model"]["rank"], pytest.approx(fit["summary"]["bic"]))


def test_the_smallest_exact_fit_wins_without_a_score(regdiag, table):
    a, b, c = np.random.default_rng(0).normal(size=(3, 30))
    path = table(y=1 + a - 2 * c, a=a, b=b, c=c)
    for method in ("subsets", "forward", "stepwise"):
        selected = regdiag.json("select", path, "y ~ .", "--method", method)["selected"]
        assert (selected["terms"], selected["score"]) == (["a", "c"], None)
        assert "fits exactly" in selected["undefined"]
    selected = regdiag.json("select", path, "y ~ .", "--criterion", "cv")["selected"]
    assert (selected["terms"], selected["score"]) == (["a", "c"], 0)
    for options in (["--criterion", "cp"], ["--method", "gts"], ["--method", "average"]):
        assert "fits exactly" in regdiag.error("select", path, "y ~ .", *options)


@pytest.mark.parametrize("criterion", ["bic", "adj-r2"])
def test_a_constant_response_selects_nothing(regdiag, table, criterion):
    selected = regdiag.json("select", table(y=[0.1] * 9, x=range(9)), "y ~ x", "--criterion", criterion)["selected"]
    assert (selected["formula"], selected["score"]) == ("y ~ 1", None)


def test_a_model_with_as_many_coefficients_as_rows_never_wins(regdiag, table):
    y, a, b, c = np.random.default_rng(0).normal(size=(4, 4))
    report = regdiag.json("select", table(y=y, a=a, b=b, c=c), "y ~ .")
    assert max(model["k"] for model in report["models"]) == 3
    assert "models-unscored" in [warning["code"] for warning in report["warnings"]]


@pytest.mark.parametrize(("terms", "options"), [(50, ["--criterion", "cv"]), (101, []), (50, ["--method", "average"])])
def test_a_search_out_of_reach_is_refused(regdiag, table, terms, options):
    data = plain_data(0, terms, n=200, effect=0)
    message = regdiag.error("select", table(**data.columns), data.formula, *options)
    assert "out of reach" in message
    assert "--method stepwise" in message or "--criterion cp" in message
