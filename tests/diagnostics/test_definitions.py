"""Every test against its definition, in the kinds of model for which R has no answer."""

import numpy as np
import pytest
from scipy import special, stats

from regdiag.diagnostics.form import zheng
from regdiag.diagnostics.stability import breaks
from regdiag.numerics.limit_distributions import negative_form_p, sup_wald_critical, sup_wald_p
from tests.diagnostics.definitions import Model, columns, lagged, residuals

pytestmark = pytest.mark.usefixtures("without_cures")

DATA = columns()
X, Z, ONE, ZERO = DATA["x"], DATA["z"], np.ones(120), np.zeros(120)
A, B, C = (1.0 * (DATA["g"] == level) for level in "abc")


def model(*regressors, weights=ONE, offset=ZERO, **more):
    return Model(np.column_stack(regressors), DATA["y"], weights, offset, **more)


def fgls_weights():
    target, x = np.log(model(ONE, X, Z).e ** 2), np.column_stack([ONE, X, Z])
    return np.exp(residuals(target, x) - target)


MODELS = {
    "y ~ x + z + g": model(ONE, X, Z, B, C),
    "y ~ x + z + g --weights w": model(ONE, X, Z, B, C, weights=DATA["w"]),
    "y ~ x + z --weights w --cov hc3": model(ONE, X, Z, weights=DATA["w"], kind="hc3"),
    "y ~ x + z - 1": model(X, Z),
    "y ~ x + z - 1 --weights w --cov hc1": model(X, Z, weights=DATA["w"], kind="hc1"),
    "y ~ 0 + g + x": model(A, B, C, X),
    "y ~ x + z + offset(o)": model(ONE, X, Z, offset=DATA["o"]),
    "y ~ x + I(2*x - 1) + z + I(x + z)": model(ONE, X, Z),
    "y ~ x + I(x^2) + z": model(ONE, X, X**2, Z),
    "y ~ x + z --fgls log": model(ONE, X, Z, weights=fgls_weights(), kind="hc3"),
    "y ~ x + z --restrict x+z=2": model(ONE, X, Z, offset=2 * Z, free=np.column_stack([ONE, X - Z])),
}


def split(typed):
    formula, dashes, options = typed.partition(" --")
    return [formula, *(dashes + options).split()]


def by_name(report):
    return {test["name"]: test for test in report["tests"]}


@pytest.mark.parametrize("chunks", [(), ("--chunk-rows", 17)], ids=["whole", "chunked"])
@pytest.mark.parametrize("typed", MODELS)
def test_every_test_follows_its_definition(regdiag, table, typed, chunks):
    naive, common = MODELS[typed], ["test", table(**DATA), *split(typed), *chunks]
    options = ["--time", "t", "--test", "all", "--lags", 3, "--break-after", 49, "--on", "tied"]
    found = by_name(regdiag.json(*common, *options)) | by_name(regdiag.json(*common, "--add", "v"))
    for name, expected in naive.tests(3, 50, DATA["tied"], DATA["v"]).items():
        for key, value in zip(("statistic", "df", "p_value"), expected, strict=False):
            assert found[name][key] == pytest.approx(value, rel=1e-7, abs=0), (name, key)
    cut = naive.sup_f()[1]
    assert found["sup-f"]["details"]["break_after"] == (cut if 19 < cut < 101 else None)
    robust = {"squares": naive.squares * naive.root, "chow": naive.after(50), "breusch-godfrey": lagged(naive.e, 3)}
    for name, added in robust.items():
        assert found[name]["details"]["robust_p_value"] == pytest.approx(naive.robust_lm(added)[2], rel=1e-7, abs=0)


def test_a_nonlinear_fit_is_tested_on_its_jacobian(regdiag, table):
    report = regdiag.json("test", table(**DATA), "y ~ x + z", "--model", "exp-link", "--test", "all,breusch-godfrey")
    x = np.column_stack([ONE, X, Z])
    mean = np.exp(x @ [each["estimate"] for each in report["coefficients"]])
    expected = Model(x * mean[:, None], DATA["y"], ONE, mean).tests(4, 50, X, X**3)
    for name in ("reset", "reset-robust", "breusch-pagan", "white-reduced", "breusch-godfrey", "jarque-bera"):
        assert by_name(report)[name]["statistic"] == pytest.approx(expected[name][0], rel=1e-6), name


def test_a_links_vifs_come_from_the_correlations_of_its_slopes(regdiag, table):
    arguments = table(**DATA), "y ~ I(x + 50) + z", "--model", "exp-link"
    slopes = np.array(regdiag.json("fit", *arguments)["vcov"])[1:, 1:]
    expected = np.diag(slopes) * np.diag(np.linalg.inv(slopes))
    assert [each["vif"] for each in regdiag.json("test", *arguments)["collinearity"]["terms"]] == pytest.approx(
        expected
    )


def test_the_moments_may_be_named(regdiag, table):
    (test,) = regdiag.json("test", table(**DATA), "y ~ x", "--test", "conditional-moment", "--add", "z + g")["tests"]
    assert test["statistic"] == pytest.approx(model(ONE, X).robust_lm(np.column_stack([Z, B, C]))[0])


def test_cusum_needs_the_constant_in_the_weighted_span(regdiag, table):
    def cusum(*arguments):
        return regdiag.json("test", table(**DATA), *arguments, "--test", "cusum")["tests"][0]

    e = model(A, B, C, X).e
    assert cusum("y ~ 0 + g + x")["statistic"] == pytest.approx(np.abs(e.cumsum()).max() / np.sqrt(e @ e / 116 * 120))
    assert "constant" in cusum("y ~ x - 1")["skipped"]
    assert "constant" in cusum("y ~ x", "--weights", "w")["skipped"]


def test_weighted_box_cox_maximises_the_weighted_likelihood(regdiag, table):
    (test,) = regdiag.json("test", table(**DATA), "y ~ x + z", "--weights", "w", "--test", "box-cox")["tests"]

    def deviance(power):
        y = special.boxcox(DATA["y"] / stats.gmean(DATA["y"]), power)
        return 120 * np.log((Model(np.column_stack([ONE, X, Z]), y, DATA["w"], ZERO).e ** 2).sum())

    best = test["details"]["lambda"]
    assert deviance(best) < min(deviance(best - 0.002), deviance(best + 0.002))
    assert test["statistic"] == pytest.approx(deviance(1) - deviance(best))


def test_the_robust_sup_f_is_the_largest_robust_chow(regdiag, table):
    naive = model(ONE, X, Z)
    (test,) = regdiag.json("test", table(**DATA), "y ~ x + z", "--test", "sup-f")["tests"]
    largest = max(naive.robust_lm(naive.after(cut))[0] for cut in range(18, 103))
    assert test["details"]["robust_p_value"] == pytest.approx(sup_wald_p(largest, 3, 0.15))


@pytest.mark.parametrize("seed", range(3))
def test_thinned_sup_f_finds_a_real_break_as_the_full_search_does(regdiag, table, monkeypatch, seed):
    data = columns(3_000, seed)
    path = table(x=data["x"], y=data["x"] + data["v"] + 2 * (data["t"] > 1_111))
    (full,) = regdiag.json("test", path, "y ~ x", "--test", "sup-f")["tests"]
    monkeypatch.setattr(breaks, "_MOST_CANDIDATES", 40)
    (thinned,) = regdiag.json("test", path, "y ~ x", "--test", "sup-f")["tests"]
    assert "thinned" in thinned["details"]
    assert "thinned" not in full["details"]
    assert thinned["details"]["break_after"] == full["details"]["break_after"]
    assert thinned["statistic"] == pytest.approx(full["statistic"])


def test_zheng_samples_large_data_by_the_seed_alone(regdiag, table, monkeypatch):
    monkeypatch.setattr(zheng, "_MOST_ROWS", 1_000)
    path = table(**columns(1_100))

    def run(*options):
        return regdiag.json("test", path, "y ~ x", "--test", "zheng", *options)["tests"][0]

    first = run()
    assert (first["details"]["rows"], first["p_value"]) == (1_000, 0.001)
    assert "thinned" in first["details"]
    assert run("--chunk-rows", 150)["statistic"] == pytest.approx(first["statistic"])
    assert run("--seed", 1)["statistic"] != pytest.approx(first["statistic"])


@pytest.mark.parametrize(("top", "bottom", "ratio"), [(1, 1, 2), (2, 7, 0.5), (5, 300, 3), (40, 900, 12)])
def test_the_quadratic_form_distribution_gives_the_f_distribution_far_into_its_tail(top, bottom, ratio):
    eigenvalues = np.append(np.full(top, -1 / top), np.full(bottom, ratio / bottom))
    assert negative_form_p(eigenvalues) == pytest.approx(stats.f.sf(ratio, top, bottom), rel=1e-7, abs=0)


@pytest.mark.parametrize("df", [1, 4])
def test_andrews_distribution_matches_a_simulated_bridge(df):
    random, steps = np.random.default_rng(df), 400
    duration, position = 2 * np.log(0.85 / 0.15), random.normal(size=(20_000, df))
    keep, peaks = np.exp(-duration / steps / 2), np.zeros(20_000)
    for _ in range(steps):
        position = keep * position + np.sqrt(1 - keep**2) * random.normal(size=position.shape)
        peaks = np.maximum(peaks, (position**2).sum(axis=1))
    peaks = (np.sqrt(peaks) + 0.5826 * np.sqrt(duration / steps)) ** 2  # Siegmund's allowance for the gaps
    for alpha in (0.2, 0.05, 0.01):
        share = np.mean(peaks > sup_wald_critical(alpha, df, 0.15))
        assert share == pytest.approx(alpha, abs=3.5 * np.sqrt(alpha / 20_000))


@pytest.mark.parametrize("df", [1, 5, 300])
def test_andrews_distribution_joins_its_tail_formula(df):
    seam = special.chdtri(df, 1e-9)
    assert sup_wald_p(seam - 1e-6, df, 0.15) == pytest.approx(sup_wald_p(seam + 1e-6, df, 0.15), rel=0.02, abs=0)
