"""What no test can find, against naive refits in statsmodels."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import regdiag as rd
from regdiag.commands.test import effect_figures
from regdiag.figures import Band, Line
from regdiag.robustness import controls


@pytest.fixture(scope="module")
def data():
    random, n = np.random.default_rng(3), 240
    a, b, c, e = random.standard_normal((4, n))
    firm, kind = np.arange(n) % 12, random.choice(list("pqr"), n)
    x = 0.4 * a - 0.3 * b + 0.3 * (kind == "q") + np.sin(firm) + random.standard_normal(n)
    y = 0.3 * x + 0.5 * a + 0.3 * a * b + 0.4 * (kind == "r") + np.cos(firm) + e
    columns = {"y": y, "x": x, "a": a, "b": b, "c": c, "kind": kind, "firm": [f"f{j}" for j in firm]}
    return pd.DataFrame({**columns, "year": np.arange(n) // 48, "w": random.uniform(1, 3, n), "yes": 1 * (y > 0)})


@pytest.fixture
def robustness(regdiag, table):
    def of(data, formula, *options, focus="x"):
        return regdiag.json("test", table(**data), formula, "--focus", focus, *options)["effects"][0]["robustness"]

    return of


def subsets(terms):
    every = (list(chosen) for size in range(len(terms) + 1) for chosen in combinations(terms, size))
    return [chosen for chosen in every if "a:b" not in chosen or {"a", "b"} <= set(chosen)]


def summary(estimates):
    return pytest.approx(
        {"models": len(estimates), "low": min(estimates), "high": max(estimates), "median": np.median(estimates)}
    )


def part(record, *keys):
    return {key: record[key] for key in keys or ("models", "low", "high", "median")}


def confounder(data, r2_focus, r2_response):
    """A column that is unrelated to the controls, with these partial R², which biases x's estimate upwards."""

    def unit(formula):
        residuals = smf.ols(formula, data).fit().resid
        return residuals / np.linalg.norm(residuals)

    of_x, of_y, noise = unit("x ~ a + kind"), unit("y ~ x + a + kind"), unit("c ~ y + x + a + kind")
    beside = np.sqrt(r2_response) * of_y + np.sqrt(1 - r2_response) * noise
    return data.assign(z=np.sqrt(r2_focus) * of_x + np.sqrt(1 - r2_focus) * beside)


def test_confounders_of_the_stated_strengths_do_what_is_claimed(robustness, data):
    omitted = robustness(data, "y ~ x + a + kind")["omitted"]

    def with_one(*strengths):
        return smf.ols("y ~ x + a + kind + z", confounder(data, *strengths)).fit()

    short, long = (smf.ols(formula, data).fit().ssr for formula in ("y ~ a + kind", "y ~ x + a + kind"))
    assert omitted["partial_r_squared"] == pytest.approx(1 - long / short)
    assert with_one(*[omitted["robustness_value"]] * 2).params["x"] == pytest.approx(0, abs=1e-10)
    assert with_one(*[omitted["robustness_value_alpha"]] * 2).pvalues["x"] == pytest.approx(0.05)
    assert [benchmark["term"] for benchmark in omitted["benchmarks"]] == ["a", "kind"]
    for benchmark in omitted["benchmarks"]:
        assert with_one(benchmark["r2_focus"], benchmark["r2_response"]).params["x"] == pytest.approx(
            benchmark["estimate"]
        )
    explained = 1 - smf.ols("x ~ a + kind", data).fit().ssr / smf.ols("x ~ a", data).fit().ssr
    assert omitted["benchmarks"][1]["r2_focus"] == pytest.approx(explained / (1 - explained))


def test_no_confounder_can_be_as_strong_as_a_control_that_explains_most(robustness, data):
    (benchmark,) = robustness(data.assign(x=data.x + 3 * data.a), "y ~ x + a")["omitted"]["benchmarks"]
    assert benchmark == {"term": "a", "r2_focus": None, "r2_response": None, "estimate": None}


def test_absorbed_effects_count_as_their_dummies(robustness, data):
    absorbed = robustness(data, "y ~ x + a", "--absorb", "firm", "--weights", "w")["omitted"]
    listed = robustness(data, "y ~ x + a + firm", "--weights", "w")["omitted"]
    assert absorbed["robustness_value_alpha"] == pytest.approx(listed["robustness_value_alpha"])
    assert absorbed["benchmarks"][0] == pytest.approx(listed["benchmarks"][0])


@pytest.mark.parametrize(("start", "options"), [("x", []), ("0 + x", []), ("x + firm", ["--absorb", "firm"])])
def test_controls_are_every_subset_with_its_parts(robustness, data, start, options):
    terms = ["a", "b", "kind", "a:b"]
    found = robustness(data, " + ".join([f"y ~ {start.removesuffix(' + firm')}", *terms]), "--weights", "w", *options)
    fits = (smf.wls(" + ".join([f"y ~ {start}", *chosen]), data, weights=data.w).fit() for chosen in subsets(terms))
    assert part(found["controls"]) == summary([fit.params["x"] for fit in fits])
    assert found["controls"]["exact"]


def test_an_average_slope_keeps_all_its_terms(robustness, data):
    found = robustness(data, "y ~ x*b + I(x^2) + a + kind")["controls"]
    fits = [smf.ols(" + ".join(["y ~ x*b + I(x**2)", *chosen]), data).fit().params for chosen in subsets(["a", "kind"])]
    slopes = [fit["x"] + fit["x:b"] * data.b.mean() + 2 * fit["I(x ** 2)"] * data.x.mean() for fit in fits]
    assert part(found) == summary(slopes)


def test_a_family_is_refitted_for_each_subset(robustness, data):
    found = robustness(data, "yes ~ x + a + kind", "--family", "logit")
    fits = (smf.logit(" + ".join(["yes ~ x", *chosen]), data).fit(disp=0) for chosen in subsets(["a", "kind"]))
    effects = [fit.params["x"] * np.mean(fit.predict() * (1 - fit.predict())) for fit in fits]
    assert part(found["controls"]) == summary(effects)
    assert found["omitted"] is None


def test_many_controls_give_a_seeded_sample_of_the_subsets(robustness, data, monkeypatch):
    formula = "y ~ x + a + b + c + kind + w + year + firm + a:b"
    every = robustness(data, formula)["controls"]
    monkeypatch.setattr(controls, "_MOST_TERMS_EXACT", 3)
    monkeypatch.setattr(controls, "_SAMPLED", (30, 30))
    first, again, other = (robustness(data, formula, "--seed", seed)["controls"] for seed in (1, 1, 2))
    assert first == again != other
    assert (every["exact"], first["exact"]) == (True, False)
    assert first["models"] <= 30
    assert every["low"] - 1e-12 <= first["low"] < first["high"] <= every["high"] + 1e-12


@pytest.mark.parametrize(
    ("formula", "options", "estimate"),
    [
        ("y ~ x + a", [], lambda rows: smf.ols("y ~ x + a", rows).fit().params["x"]),
        (
            "y ~ x + a",
            ["--absorb", "firm + year", "--weights", "w"],
            lambda rows: smf.wls("y ~ x + a + firm + C(year)", rows, weights=rows.w).fit().params["x"],
        ),
        (
            "yes ~ x + a",
            ["--family", "logit"],
            lambda rows: smf.logit("yes ~ x + a", rows).fit(disp=0).get_margeff().margeff[0],
        ),
    ],
)
def test_clusters_are_left_out_in_turn(robustness, data, formula, options, estimate):
    found = robustness(data, formula, "--cluster", "firm", "--chunk-rows", 70, *options)["clusters"]
    without = pd.Series({firm: estimate(data[data.firm != firm]) for firm in data.firm.unique()})
    worst = (without - estimate(data)).abs().idxmax()
    expected = {"low": without.min(), "high": without.max(), "cluster": worst, "estimate": without[worst]}
    assert part(found, *expected) == pytest.approx(expected)


def test_an_effect_that_rests_on_one_cluster_names_it(regdiag, table, data):
    path = table(**data.assign(treated=1 * ((data.firm == "f7") & (data.year > 2))))
    screen = regdiag("test", path, "y ~ treated + a", "--cluster", "firm", "--focus", "treated").text
    assert "It cannot be estimated without firm = f7." in screen


def test_rows_are_those_of_outliers_and_do_overturn_it(robustness, regdiag, table, data):
    rows = robustness(data, "y ~ x + a")["rows"]
    assert {"term": "x", **rows} == regdiag.json("outliers", table(**data), "y ~ x + a", "--sensitivity", "x")[
        "sensitivity"
    ]
    assert smf.ols("y ~ x + a", data.drop(np.array(rows["significance"]["rows"]) - 1)).fit().pvalues["x"] >= 0.05


def test_rows_overturn_an_average_slope_and_not_its_coefficient(robustness, data):
    shifted = data.assign(x=data.x + 5)
    removal = robustness(shifted, "y ~ x + I(x^2) + a")["rows"]["significance"]
    rest = shifted.drop(np.array(removal["rows"]) - 1)
    slope = smf.ols("y ~ x + I(x**2) + a", rest).fit().t_test([0, 1, 2 * rest.x.mean(), 0])
    assert (removal["estimate"], removal["p_value"]) == pytest.approx((slope.effect[0], float(slope.pvalue)))
    assert removal["p_value"] >= 0.05


def test_only_effects_in_focus_have_it(data):
    assert "robustness" not in rd.test(data, "y ~ x + a").to_dict()["effects"][0]


def test_the_effect_plot_is_the_regression_on_a_spline(regdiag, table, data, monkeypatch):
    drawn, draw = [], effect_figures.effect_figures
    monkeypatch.setattr(effect_figures, "effect_figures", lambda *given: drawn.extend(draw(*given)) or drawn)
    screen = regdiag("test", table(**data), "y ~ x + a + kind", "--focus", "x", "--plot").text
    assert all(title in screen for title in ("Effect of x", "x under an omitted cause", "x under each set of controls"))
    straight, flexible = (layer for layer in drawn[0].layers if isinstance(layer, Line))
    assert np.polyfit(straight.x, straight.y, 1)[0] == pytest.approx(
        smf.ols("y ~ x + a + kind", data).fit().params["x"]
    )
    knots = np.quantile(data.x, [0.25, 0.5, 0.75]).tolist()
    spline = smf.ols(f"y ~ cr(x, knots={knots}, constraints='center') + a + kind", data).fit(cov_type="HC3")
    grid = pd.DataFrame({"x": flexible.x, "a": 0.0, "kind": "p"})
    assert np.diff(flexible.y) == pytest.approx(np.diff(spline.predict(grid)))
    (band,) = (layer for layer in drawn[0].layers if isinstance(layer, Band))
    own = spline.model.exog[data.x.argmax()] * ["cr(" in name for name in spline.params.index]
    assert (band.high - band.low)[-1] / 2 == pytest.approx(1.97 * np.sqrt(own @ spline.cov_params() @ own), rel=1e-3)
