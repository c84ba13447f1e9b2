import numpy as np
import pytest

from tests.selection.refitting import awkward_data, refit, score


def spread_out(data, terms, values):
    """With zeros for the columns of the absent terms."""
    present = [True, *(term in terms for term in data.terms for _ in data.block(term).T)]
    full = np.zeros(len(present))
    full[present] = values
    return full


@pytest.mark.parametrize(("seed", "criterion"), [(0, "bic"), (1, "aic"), (3, "bic"), (5, "aic"), (6, "aic")])
def test_smoothed_weights_average_every_subset(select, seed, criterion):
    data = awkward_data(seed)
    subsets = data.subsets()
    scores = np.array([score(data, terms, criterion) for terms in subsets])
    weights = np.exp((scores.min() - scores) / 2)
    weights /= weights.sum()
    fits = [(terms, refit(data.matrix(terms), data.y)) for terms in subsets]
    betas = np.array([spread_out(data, terms, fit.beta) for terms, fit in fits])
    variances = np.array([spread_out(data, terms, fit.spreads * fit.rss / (data.n - fit.k)) for terms, fit in fits])
    mean = weights @ betas

    report = select(data, method="average", criterion=criterion)
    assert [each["estimate"] for each in report["coefficients"]] == pytest.approx(mean)
    errors = np.sqrt(weights @ (variances + (betas - mean) ** 2))
    assert [each["std_error"] for each in report["coefficients"]] == pytest.approx(errors, abs=1e-8)
    inclusion = [weights @ [term in terms for terms in subsets] for term in data.terms]
    assert [each["probability"] for each in report["inclusion"]] == pytest.approx(inclusion)
    assert [model["weight"] for model in report["models"]] == pytest.approx(np.sort(weights)[::-1][:10])


@pytest.mark.parametrize("criterion", ["cp", "loo"])
@pytest.mark.parametrize("seed", [0, 1, 3, 5, 6, 7])
def test_nested_weights_minimise_their_criterion(select, seed, criterion):
    data = awkward_data(seed)
    report = select(data, method="average", criterion=criterion)
    models = sorted(report["models"], key=lambda model: len(model["terms"]))
    assert [model["terms"] for model in models] == [data.terms[:j] for j in range(len(data.terms) + 1)]
    weights = np.array([model["weight"] for model in models])
    fits = [refit(data.matrix(model["terms"]), data.y) for model in models]
    errors = np.array([fit.residuals / (1 - fit.leverages * (criterion == "loo")) for fit in fits])
    prices = np.array([fit.k for fit in fits]) * fits[-1].rss / (data.n - fits[-1].k) * (criterion == "cp")
    gradient = errors @ (weights @ errors) + prices
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert gradient[weights > 1e-9] == pytest.approx(gradient.min())
    betas = [spread_out(data, model["terms"], fit.beta) for model, fit in zip(models, fits, strict=True)]
    assert [each["estimate"] for each in report["coefficients"]] == pytest.approx(weights @ betas)
    assert {each["std_error"] for each in report["coefficients"]} == {None}


def test_coefficients_whose_meaning_varies_are_not_averaged(regdiag):
    message = regdiag.error("select", "wages.csv", "wage ~ 0 + gender + union", "--method", "average")
    assert "coding of union" in message
