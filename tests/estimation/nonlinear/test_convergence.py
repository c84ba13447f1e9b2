"""Hard starts converge, and what has no minimum is an error."""

import numpy as np
import pytest

RANDOM = np.random.default_rng(5)
T, X, NOISE = np.linspace(1, 10, 90), RANDOM.normal(size=90), RANDOM.normal(size=90)
GROUP = np.tile(["a", "b", "c"], 30)


@pytest.mark.parametrize(
    ("mean", "start", "truth"),
    [
        ("a*exp(b*t)", "a=0,b=0", [3, -0.3]),
        ("a*exp(b*t)", "a=1,b=5", [3, -0.3]),
        ("a*exp(b*t)", "a=1,b=-50", [3, -0.3]),
        ("a*exp(b*t*1e9)", "a=1,b=-1e-9", [3, -0.3e-9]),
        ("a*exp(b*(t + 500))", "a=1,b=0", [3 * np.exp(150), -0.3]),
        ("exp(a + b*(t + 1.7e6))", "a=0,b=0", [np.log(3) + 0.3 * 1.7e6, -0.3]),
    ],
)
def test_poor_starts_and_scales(regdiag, table, numbers, mean, start, truth):
    report = regdiag.json("fit", table(y=3 * np.exp(-0.3 * T), t=T), f"y ~ {mean}", "--start", start)
    assert numbers(report) == pytest.approx(truth, rel=1e-7, abs=0)


def test_mirror_image_nearest_the_start_is_chosen(regdiag, table, numbers):
    path = table(y=np.exp(-0.2 * T) + 4 * np.exp(-T), t=T)
    report = regdiag.json("fit", path, "y ~ a*exp(-b*t) + c*exp(-d*t)", "--start", "a=3,b=2,c=2,d=0.1")
    assert numbers(report) == pytest.approx([4, 1, 1, 0.2])


@pytest.mark.parametrize(
    ("y", "mean", "start", "words"),
    [
        (T + NOISE, "a*b*t", "a=1,b=1", "do not determine b"),
        (5 - T / 100, "a*(1 - exp(-b*t))", "a=1,b=1", "did not converge"),
        (T + T**2 / 50, "a*t/(b + t)^2*b", "a=1,b=1", "did not converge"),
        (-T + NOISE, "a + b^2*t", "a=1,b=1", "did not converge"),
        ((T > 5) + NOISE / 9, "a + b*(t > c)", "a=0,b=1,c=4", "--model threshold"),
        (T, "a*log(b - t)", "a=1,b=9.85", "row 89: the mean is undefined"),
        (T, "a + sqrt(t - b)", "a=1,b=1", "row 1: the mean's derivative in b is undefined"),
    ],
    ids=["product", "plateau", "asymptote", "boundary", "step", "undefined", "no slope"],
)
def test_free_form_without_a_minimum(regdiag, table, y, mean, start, words):
    assert words in regdiag.error("fit", table(y=y, t=T), f"y ~ {mean}", "--start", start)


@pytest.mark.parametrize(
    ("kind", "level", "value"),
    [("exp-link", "b", 0), ("logistic-link", "a", 1), ("logistic-link", "c", 0), ("probit-link", "b", 1)],
)
def test_category_that_separates(regdiag, table, kind, level, value):
    path = table(y=np.where(level == GROUP, value, X + NOISE > 0), x=X, g=GROUP)
    assert "separation" in regdiag.error("fit", path, "y ~ x + g", "--model", kind)


@pytest.mark.parametrize("kind", ["logistic-link", "probit-link"])
def test_complete_separation_is_not_an_exact_fit(regdiag, table, kind):
    assert "separation" in regdiag.error("fit", table(y=(X > 0) * 1, x=X), "y ~ x", "--model", kind)


def test_response_beyond_the_links_range(regdiag, table):
    assert "between 0 and 1" in regdiag.error("fit", table(y=50 + X, t=T), "y ~ t", "--model", "logistic-link")


@pytest.mark.parametrize(
    ("kind", "y", "q", "formula", "words"),
    [
        ("power", T, T - 1, "y ~ q", "row 1: q is 0, but --model power needs it positive"),
        ("box-cox", T, T, "y ~ x + log(q)", "needs q as a numeric term of its own"),
        ("kink", NOISE, T, "y ~ x", "needs q as a numeric term of its own"),
        ("power", np.log(T), T, "y ~ q", "Use log(q)"),
        ("exp-regressor", 2 * T, T, "y ~ q", "Use q in a linear model"),
        ("exp-regressor", (T == 10) * 1, T, "y ~ q", "most extreme rows"),
        ("exp-regressor", NOISE, (T > 5) * 1, "y ~ q", "at least 3 distinct values of q, which has 2"),
        ("threshold", NOISE, (T > 9.5) * 1, "y ~ x", "no cut leaves 15% of the rows"),
        ("kink", 2 * T, T, "y ~ q", "The linear model fits exactly"),
        ("kink", NOISE, T.round(), "y ~ q + factor(q)", "already allow any kink"),
        ("smooth-transition", (T > 5) * 1, T, "y ~ 1", "try --model threshold"),
        ("smooth-transition", np.exp(T / 5), T, "y ~ 1", "No transition begins and ends"),
        ("threshold", NOISE[:5], T[:5], "y ~ q", "5 rows to use, too few for the 5 coefficients"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_built_in_kind_that_the_data_do_not_suit(regdiag, table, kind, y, q, formula, words):
    path = table(y=y, q=q, x=X[: len(y)])
    assert words in regdiag.error("fit", path, formula, "--model", kind, "--on", "q")
