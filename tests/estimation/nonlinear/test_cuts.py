"""Kinks and thresholds against searches by brute force."""

import math

import numpy as np
import pytest
from scipy import optimize

from regdiag.estimators.nonlinear import cuts, linearity

KINK, THRESHOLD = (["--model", kind, "--on", "q"] for kind in ("kink", "threshold"))


def rss(y, *columns):
    x = np.column_stack(columns)
    return np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2)


def admissible(q):
    return [c for c in np.unique(q) if min((q <= c).sum(), (q > c).sum()) >= math.ceil(len(q) * 15 / 100)]


def rough_data(seed, decimals, n=50):
    """A weak signal, so that there are many local minima."""
    random = np.random.default_rng(seed)
    x, q = random.normal(size=n), random.uniform(0, 12, n).round(decimals)
    return {"y": x + 0.1 * np.abs(q - 6) + random.normal(size=n), "x": x, "q": q}


@pytest.mark.parametrize(("seed", "decimals", "intercept"), [(seed, seed % 2 * 4, seed < 5) for seed in range(8)])
def test_kink_is_the_global_minimum(regdiag, table, seed, decimals, intercept):
    data = rough_data(seed, decimals)
    y, x, q = data.values()

    def profile(c):
        return rss(y, np.full(len(y), intercept), x, q, np.maximum(q - c, 0))

    gaps = [(c, q[q > c].min()) for c in admissible(q)]
    least = min(min(*map(profile, gap), optimize.minimize_scalar(profile, bounds=gap).fun) for gap in gaps)
    report = regdiag.json("fit", table(**data), f"y ~ {int(intercept)} + x + q", *KINK, "--chunk-rows", 13)
    assert report["summary"]["rss"] == pytest.approx(least, rel=1e-9)


def test_kink_on_a_data_value_has_the_errors_of_a_one_sided_jacobian(regdiag, table, numbers):
    q = np.repeat(np.arange(11.0), 2)
    y = np.abs(q - 5) - (q == 5) + np.tile([0.1, -0.1], 11)
    report = regdiag.json("fit", table(y=y, q=q), "y ~ q", *KINK)
    *_, change, threshold = numbers(report)
    assert threshold == 5
    jacobian = np.column_stack([np.ones(22), q, np.maximum(q - 5, 0), -change * (q > 5)])
    variances = np.diag(np.linalg.inv(jacobian.T @ jacobian)) * report["summary"]["rss"] / 18
    assert numbers(report, "std_error") == pytest.approx(np.sqrt(variances))


@pytest.mark.parametrize(
    ("seed", "decimals", "level"), [(seed, seed % 2 * 4, 0.5 if seed < 4 else 0.95) for seed in range(8)]
)
def test_threshold_and_hansens_interval(regdiag, table, seed, decimals, level):
    data = rough_data(seed, decimals)
    y, x, q = data.values()
    rare = (np.arange(len(y)) < 2).astype(float)  # often wholly in one regime
    design = np.column_stack([np.ones(len(y)), x, rare])
    candidates = np.array(admissible(q))
    profile = np.array([rss(y, design, design * (q > c)[:, None]) for c in candidates])
    accepted = candidates[len(y) * (profile / profile.min() - 1) <= -2 * np.log(1 - np.sqrt(level))]
    arguments = [table(**data, rare=rare), "y ~ x + rare", *THRESHOLD, "--level", level, "--chunk-rows", 13]
    report = regdiag.json("fit", *arguments)
    threshold = report["coefficients"][-1]
    assert report["summary"]["rss"] == pytest.approx(profile.min(), rel=1e-10)
    assert profile[candidates == threshold["estimate"]] == pytest.approx([profile.min()], rel=1e-10)
    assert (threshold["std_error"], threshold["conf_low"], threshold["conf_high"]) == (None, accepted[0], accepted[-1])
    assert report["model"]["rank"] == 7 - len(report["model"]["aliased"])


def test_robust_interval_is_wider_where_the_variance_peaks_at_the_threshold(regdiag, table):
    random = np.random.default_rng(3)
    q = random.uniform(0, 10, 1000)
    path = table(y=(q > 5) + random.normal(size=1000) * np.where(np.abs(q - 5) < 1, 2, 0.2), q=q)
    classical, robust = (
        regdiag.json("fit", path, "y ~ 1", *THRESHOLD, "--cov", cov)["coefficients"][-1] for cov in ("classical", "hc1")
    )
    assert robust["conf_high"] - robust["conf_low"] > classical["conf_high"] - classical["conf_low"]
    assert robust["conf_low"] < 5 < robust["conf_high"]


@pytest.mark.parametrize("kind", ["kink", "threshold"])
@pytest.mark.parametrize(
    ("limit", "size"), [("_CELLS_TO_FETCH", 2_000), ("_CELLS_TO_FETCH", 40), ("_CELLS_AT_ONCE", 99)]
)
def test_bounded_memory_finds_the_same_cut(regdiag, table, numbers, simulated, monkeypatch, kind, limit, size):
    monkeypatch.setattr(linearity, "_MOST_ROWS", 30)
    model = simulated(kind)
    arguments = [table(**model.columns(n=2000)), model.formula, *model.options]
    expected = regdiag.json("fit", *arguments)
    monkeypatch.setattr(cuts, limit, size)
    assert numbers(regdiag.json("fit", *arguments)) == pytest.approx(numbers(expected), rel=1e-8)
    assert ("too many to try every threshold" in regdiag("fit", *arguments).text) == (limit == "_CELLS_TO_FETCH")


def test_linearity_statistic_is_the_largest_robust_score_test(regdiag, table):
    data = rough_data(1, 0)
    y, x, q = data.values()
    design = np.column_stack([np.ones(len(y)), x])
    annihilator = np.eye(len(y)) - design @ np.linalg.pinv(design)
    scores = [annihilator @ (design * (q > c)[:, None]) * (annihilator @ y)[:, None] for c in admissible(q)]
    expected = max(len(y) - rss(np.ones(len(y)), each) for each in scores)
    assert regdiag.json("fit", table(**data), "y ~ x", *THRESHOLD)["linearity"]["statistic"] == pytest.approx(expected)


def test_linearity_test_is_not_fooled_by_unequal_variance(simulated):
    def p_value(seed, jump):
        x, q, e = np.random.default_rng(seed).normal(size=(3, 100))
        data = {"y": x + jump * (q > 0) + e * np.exp(q), "x": x, "q": q}
        return simulated("threshold").fit(data, "y ~ x")["linearity"]["p_value"]

    assert sum(p_value(seed, 0) < 0.05 for seed in range(30)) <= 4
    assert p_value(0, 5) < 0.01


def test_bootstrap_follows_the_seed_and_owns_up_to_a_sample(regdiag, table, monkeypatch):
    monkeypatch.setattr(linearity, "_MOST_ROWS", 60)
    arguments = ["fit", table(**rough_data(0, 4, n=200)), "y ~ x", *THRESHOLD]
    first, again, other = (regdiag.json(*arguments, "--seed", seed)["linearity"] for seed in (1, 1, 2))
    assert first == again != other
    assert "on a sample of 60 rows" in regdiag(*arguments).text


def test_cut_at_the_edge_of_the_search_is_pointed_out(regdiag, table):
    q = np.arange(100.0)
    assert "edge of the search" in regdiag("fit", table(y=np.maximum(q - 95, 0), q=q), "y ~ q", *KINK).text
