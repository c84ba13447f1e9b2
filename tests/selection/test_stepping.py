import math

import numpy as np
import pytest
from scipy import stats

from tests.selection.refitting import Data, awkward_data, independent, plain_data, refit, score


def neighbours(data, terms):
    flipped = {term: [each for each in data.terms if (each in terms) != (each == term)] for term in data.terms}
    return {term: others for term, others in flipped.items() if data.is_hierarchical(others)}


def greedy_steps(data, method, criterion):
    terms, steps = [] if method == "forward" else data.terms, []
    while True:
        moves = neighbours(data, terms)
        allowed = [term for term in moves if method == "stepwise" or (term in terms) == (method == "backward")]
        scores = {term: score(data, moves[term], criterion) for term in allowed}
        best = min(scores, key=scores.get, default=None)
        now = score(data, terms, criterion)
        # An aliased term changes the score only by rounding.
        if best is None or scores[best] >= now or math.isclose(scores[best], now, rel_tol=1e-12):
            return steps
        steps.append(("drop" if best in terms else "add", best, pytest.approx(scores[best])))
        terms = moves[best]


@pytest.mark.parametrize("method", ["forward", "backward", "stepwise"])
@pytest.mark.parametrize("criterion", ["aic", "cv", "loo"])
def test_greedy_searches_take_the_best_move(select, method, criterion):
    awkward, plain = awkward_data(12), plain_data(4, 7, n=len(awkward_data(12).y))
    data = Data({**plain.columns, **awkward.columns}, [*plain.terms, *awkward.terms])
    report = select(data, method=method, criterion=criterion)
    steps = [(step["action"], step["term"], step["score"]) for step in report["steps"]]
    assert steps == greedy_steps(data, method, criterion)
    assert not report["search"]["exact"]


@pytest.mark.parametrize("method", ["backward", "gts"])
def test_an_aliased_term_goes_first(select, method):
    step = select(awkward_data(1), method=method)["steps"][0]
    assert (step["action"], step["term"], step["p_value"]) == ("drop", "c", None)


def test_backward_search_gets_past_models_without_a_score(select):
    report = select(awkward_data(4), method="backward", criterion="loo")
    assert "g" not in report["selected"]["terms"]
    assert math.isfinite(report["selected"]["score"])


def wald_p(data, terms, without, covariance):
    short = data.matrix(without)
    x = np.hstack([short, data.matrix(terms)])
    x = x[:, independent(x)]
    tested, fit, df = slice(len(independent(short)), None), refit(x, data.y), data.n - x.shape[1]
    variances = (fit.residuals / (1 - fit.leverages)) ** 2 if covariance == "hc3" else fit.rss / df
    inverse, beta = np.linalg.pinv(x)[tested], fit.beta[tested]
    return stats.f.sf(beta @ np.linalg.solve(inverse * variances @ inverse.T, beta) / len(beta), len(beta), df)


@pytest.mark.parametrize("covariance", ["classical", "hc3"])
@pytest.mark.parametrize("seed", [0, 5, 6])
def test_general_to_specific_drops_the_largest_p(select, seed, covariance):
    data = awkward_data(seed)
    data.terms.remove("d")
    terms, expected = data.terms, []
    while terms:
        drops = {term: rest for term, rest in neighbours(data, terms).items() if term in terms}
        p_values = {term: wald_p(data, terms, rest, covariance) for term, rest in drops.items()}
        worst = max(p_values, key=p_values.get)
        if p_values[worst] < 0.01:
            break
        expected.append((worst, pytest.approx(p_values[worst])))
        terms = drops[worst]
    report = select(data, method="gts", cov=covariance)
    assert [(step["term"], step["p_value"]) for step in report["steps"]] == expected
    assert report["selected"]["terms"] == terms


@pytest.mark.parametrize("options", [["--cluster", "occupation"], ["--cov", "hac"]])
def test_general_to_specific_tests_as_fit_does(regdiag, options):
    arguments = ["wages.csv", "log(wage) ~ education + married + region", *options]
    step = regdiag.json("select", *arguments, "--method", "gts", "--alpha", "1e-9")["steps"][0]
    assert step["p_value"] == pytest.approx(
        max(each["p_value"] for each in regdiag.json("fit", *arguments)["coefficients"])
    )


def test_a_term_that_cannot_be_tested_stays(regdiag):
    report = regdiag.json("select", "wages.csv", "wage ~ occupation", "--method", "gts", "--cluster", "ethnicity")
    assert report["selected"]["terms"] == ["occupation"]
    assert "term-untestable" in [warning["code"] for warning in report["warnings"]]


@pytest.mark.parametrize(
    ("right_side", "order"),
    [("a*b + c", ["a", "b", "a:b", "c"]), ("(a + b + c)^2 - b:c", ["a", "b", "c", "a:b", "a:c"])],
)
def test_ordered_models_follow_the_formula(regdiag, table, right_side, order):
    report = regdiag.json("select", table(**awkward_data(0).columns), f"y ~ {right_side}", "--method", "ordered")
    found = sorted((set(model["terms"]) for model in report["models"]), key=len)
    assert found == [set(order[:j]) for j in range(len(order) + 1)]


@pytest.mark.parametrize("criterion", ["bic", "cv"])
def test_screening_many_moves_allows_for_aliased_terms(select, criterion):
    data = plain_data(6, 16)
    data.columns["x16"] = data.columns["x1"] + data.columns["x4"]
    report = select(data, method="forward", criterion=criterion)
    expected = [score for _, _, score in greedy_steps(data, "forward", criterion)]
    assert [step["score"] for step in report["steps"]] == expected


@pytest.mark.parametrize("method", ["backward", "stepwise"])
@pytest.mark.parametrize("closeness", [1, 1e-4, 1e-7])
def test_updated_fits_keep_their_digits_as_nearly_collinear_terms_go(select, method, closeness):
    data = plain_data(7, 14)
    for copy, original in [("x2", "x1"), ("x6", "x5"), ("x14", "x5")]:
        data.columns[copy] = data.columns[original] + closeness * data.columns[copy]
    report = select(data, method=method, top=12)
    assert [step["score"] for step in report["steps"]] == [each[2] for each in greedy_steps(data, method, "bic")]
    for model in report["models"]:
        assert model["score"] == pytest.approx(score(data, model["terms"], "bic"), rel=1e-10)


def test_backward_search_among_many_terms_ends_at_the_smallest_exact_fit(select):
    data = plain_data(8, 30)
    data.columns["y"] = 1e6 + data.columns["x3"] - data.columns["x20"] / 3
    report = select(data, method="backward")
    assert (report["selected"]["terms"], report["selected"]["score"]) == (["x3", "x20"], None)
    assert report["search"]["models_evaluated"] == 1 + sum(range(2, 31))
