"""Each effect, as given and as checked, is the user's own quantity, and a verdict goes by what happens to it."""

import shlex

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import regdiag as library
from benchmarks.scenarios import groups
from tests.verdicts.test_advice import verdict, violated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def columns(seed=0, n=600, *, confounding=0.0):
    """The control w enters y through its square, and so may it enter x."""
    w, noise, errors = np.random.default_rng(seed).normal(size=(3, n))
    x = noise + confounding * w**2
    return pd.DataFrame({"y": x + w**2 + errors, "x": x, "w": w})


def answer(data, formula, focus="x", **options):
    report = library.test(data, formula, focus=focus, **options).to_dict()
    return report, report["effects"][0]


def test_a_curve_that_the_focus_stood_in_for_moves_it():
    data = columns(confounding=0.5)
    report, effect = answer(data, "y ~ x + w")
    given, right = (smf.ols(formula, data).fit() for formula in ("y ~ x + w", "y ~ x + w + I(w**2)"))
    assert (effect["status"], violated(report)) == ("moves", {"form"})
    assert list(effect["given"].values()) == pytest.approx([given.params.x, given.bse.x, *given.conf_int().loc["x"]])
    assert effect["checked"]["estimate"] == pytest.approx(right.params.x)
    assert effect["checked"]["std_error"] >= right.bse.x * (1 - 1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_an_experiment_passes_whatever_its_controls_look_like(seed):
    data = columns(seed).assign(x=lambda data: 1.0 * (data.x > 0))
    report, effect = answer(data, "y ~ x + w", cov="hc3")
    assert (effect["status"], violated(report), verdict(report, "form")["status"]) == ("holds", set(), "caution")


def test_without_a_focus_the_same_curve_spoils_only_predictions():
    report = library.test(columns(), "y ~ x + w", cov="hc3").to_dict()
    assert (violated(report), report["effects"][0]["status"]) == ({"form"}, "holds")


def test_the_first_next_step_gives_the_checked_answer(regdiag, table):
    report = regdiag.json("test", table(**columns(confounding=0.5)), "y ~ x + w", "--focus", "x")
    (again,) = regdiag.json(*shlex.split(report["next_steps"][0])[1:])["effects"]
    assert again["status"] == "holds"
    assert again["given"]["estimate"] == pytest.approx(report["effects"][0]["checked"]["estimate"])


@pytest.mark.parametrize("square", ["I(w^2)", "wsq"])
def test_a_variable_in_several_terms_has_its_average_slope(square):
    data = columns().assign(w=lambda data: data.w + 2, wsq=lambda data: data.w**2)
    fit = smf.ols("y ~ x + w + wsq", data).fit()
    expected = fit.t_test([0, 0, 1, 2 * data.w.mean()])
    given = answer(data, f"y ~ x + w + {square}", "w")[1]["given"]
    assert (given["estimate"], given["std_error"]) == pytest.approx((expected.effect.item(), expected.sd.item()))


def test_an_effect_under_a_link_is_on_the_scale_of_the_response():
    data = columns().assign(y=lambda data: 1 * (data.y - data.w**2 > 0))
    expected = smf.logit("y ~ x + w", data).fit(disp=0).get_margeff()
    given = answer(data, "y ~ x + w", family="logit")[1]["given"]
    assert (given["estimate"], given["std_error"]) == pytest.approx((expected.margeff[0], expected.margeff_se[0]), 1e-5)


def test_a_cure_in_logs_is_carried_back_to_the_users_scale():
    x, errors = np.random.default_rng(0).normal(size=(2, 500))
    data = pd.DataFrame({"x": x, "y": np.exp(2 + x + errors / 3)})
    report, effect = answer(data, "y ~ x")
    assert "log(y)" in report["next_steps"][0]
    assert effect["checked"]["estimate"] == pytest.approx(data.y.mean(), rel=0.05)  # the slope of exp(x) is itself


def test_a_gentle_curve_in_the_focus_is_described_and_is_no_fault():
    random = np.random.default_rng(0)
    x = random.uniform(0, 4, 2_000)
    report, effect = answer(pd.DataFrame({"x": x, "y": x + x**2 / 8 + random.normal(0, 0.5, 2_000)}), "y ~ x")
    assert (effect["status"], verdict(report, "form")["status"]) == ("holds", "caution")
    assert "The slope of x goes from 1.2" in verdict(report, "form")["finding"]


def test_a_slope_that_changes_sign_is_a_fault():
    report, _ = answer(columns(), "y ~ x + w", "w")
    assert "changes sign" in verdict(report, "form")["finding"]
    assert "form" in violated(report)


def test_a_row_with_two_values_swapped_is_left_out():
    random = np.random.default_rng(0)
    height = random.normal(170, 9, 200)
    weight = height - 105 + random.normal(0, 8, 200)
    height[11], weight[11] = weight[11], height[11] + 0
    data = pd.DataFrame({"x": height, "y": weight})
    report, effect = answer(data, "y ~ x")
    clean = smf.ols("y ~ x", data.drop(11)).fit()
    assert (violated(report), "Row 12 " in verdict(report, "influence")["finding"]) == ({"influence"}, True)
    assert effect["checked"]["estimate"] == pytest.approx(clean.params.x, abs=clean.bse.x)


def test_a_skewed_outcome_is_not_told_to_resist():
    random = np.random.default_rng(0)
    x = random.normal(size=1_000)
    data = pd.DataFrame({"x": x, "y": x + random.lognormal(0, 1.3, 1_000)})
    assert "--resistant" not in str(answer(data, "y ~ x")[0]["next_steps"])


def test_a_near_miss_of_the_test_of_levels_widens_the_checked_interval():
    data = pd.DataFrame(groups([6] * 60, price_follows=1, years=True)(np.random.default_rng(1)))
    report, effect = answer(data, "sales ~ price + income", "price", cluster="shop")
    within = smf.ols("sales ~ price + income + shop", data).fit().params.price
    assert "may have a level of its own" in verdict(report, "form")["finding"]
    assert effect["checked"]["conf_low"] < within < effect["given"]["conf_low"]


@pytest.mark.parametrize("seed", range(3))
def test_answers_follow_the_units_and_ignore_the_order_of_the_rows(seed):
    data = columns(seed, confounding=0.5)
    moved = data.assign(x=data.x * 1e3 + 5, y=data.y / 1e3, w=data.w * 1e6).sample(frac=1, random_state=seed)
    before, after = (answer(rows, "y ~ x + w")[1]["checked"] for rows in (data, moved))
    assert [1e6 * figure for figure in after.values()] == pytest.approx(list(before.values()), rel=1e-6)


def test_an_unknown_focus_lists_the_terms(regdiag):
    assert "education and age" in regdiag.error("test", "wages.csv", "wage ~ education + age", "--focus", "union")


def test_the_screen_is_short_and_starts_with_the_answer(regdiag, table):
    lines = regdiag("test", table(**columns(confounding=0.5)), "y ~ x + w", "--focus", "x").out.splitlines()
    assert (lines[2].startswith("x does not hold."), len(lines) <= 26, max(map(len, lines[:-4])) <= 80) == (True,) * 3


def test_python_has_each_figure_in_a_column():
    results = library.test(columns(confounding=0.5), "y ~ x + w", focus="x")
    (record,), row = results.to_dict()["effects"], results.effects.loc["x"]
    assert (row.status, row.given, row.checked_conf_low) == (
        "moves",
        record["given"]["estimate"],
        record["checked"]["conf_low"],
    )


def test_an_interval_that_one_row_makes_far_too_narrow_does_not_hold(regdiag):
    report = regdiag.json("test", "state-crime.csv", "murder ~ poverty + single", "--focus", "single")
    assert (report["effects"][0]["status"], "--cov hc3" in report["next_steps"][0]) == ("moves", True)


def test_a_fixed_regressor_does_not_hide_what_absorbing_does_to_the_others(regdiag):
    report = regdiag.json("test", "wage-panel.csv", "log_wage ~ union + married + education", "--cluster", "person")
    within = regdiag.json("fit", "wage-panel.csv", "log_wage ~ union + married", "--absorb", "person")
    union, _, education = report["effects"]
    assert (union["status"], education["status"]) == ("moves", "holds")
    assert union["checked"]["estimate"] == pytest.approx(within["coefficients"][0]["estimate"])
    assert "--focus union" in verdict(report, "form")["finding"]


@pytest.mark.parametrize("running", ["z", "I(score - 50)"])
def test_at_a_discontinuity_the_effect_is_the_jump_and_no_spline_crosses_it(running):
    random = np.random.default_rng(0)
    z = random.uniform(-10, 30, 2_000)
    data = pd.DataFrame({"z": z, "score": z + 50, "x": 1 * (z > 0)})
    data["y"] = 2 * data.x + data.x * z / 5 + z**2 / 100 + random.normal(size=2_000)
    effect = answer(data, f"y ~ x * {running}")[1]
    given, right = (smf.ols(formula, data).fit().params.x for formula in ("y ~ x * z", "y ~ x * (z + I(z**2))"))
    assert (effect["given"]["estimate"], effect["checked"]["estimate"]) == pytest.approx((given, right))


@pytest.mark.parametrize("focus", ["x", "I(age > 65)"])
def test_a_running_variable_may_bend_either_way_from_its_cut(focus):
    random = np.random.default_rng(0)
    z = random.uniform(-10, 10, 2_000)
    data = pd.DataFrame({"age": z + 65, "x": 1 * (z > 0), "left": (z < 0) * z**2, "right": (z > 0) * z**2})
    data["y"] = data.x + (data.right - data.left) / 20 + random.normal(size=2_000)
    (effect,) = library.test(data[["y", "x", "age"]], f"y ~ {focus} + age", focus=focus).to_dict()["effects"]
    assert effect["status"] == "moves"
    right = smf.ols("y ~ x * I(age - 65) + left + right", data).fit()
    assert effect["checked"]["estimate"] == pytest.approx(right.params.x)


@pytest.mark.parametrize("curve", [lambda z: 3 * z**3, lambda z: np.tanh(4 * z), lambda z: np.sin(4 * z)])
def test_the_jump_is_found_where_no_square_fits_the_sides(curve):
    random = np.random.default_rng(1)
    z = random.uniform(-1, 1, 2_000)
    data = pd.DataFrame({"z": z, "x": 1 * (z > 0), "y": curve(z) + (z > 0) + random.normal(0, 0.4, 2_000)})
    (effect,) = library.test(data, "y ~ x * z", focus="x").to_dict()["effects"]
    assert effect["status"] == "moves"
    assert 0.6 < effect["checked"]["conf_low"] < 1 < effect["checked"]["conf_high"] < 1.4


@pytest.mark.parametrize("terms", ["x * I(score - 50)", "x * (z + I(z^2))"])
def test_the_splines_at_a_discontinuity_keep_the_jump_its_meaning(terms):
    random = np.random.default_rng(1)
    z = random.uniform(-1, 1, 2_000)
    data = pd.DataFrame({"z": z, "x": 1 * (z > 0), "y": np.tanh(4 * z) + (z > 0) + random.normal(0, 0.4, 2_000)})
    data["score"] = z + 50
    checked = library.test(data, f"y ~ {terms}", focus="x").to_dict()["effects"][0]["checked"]
    cured = library.test(data, f"y ~ {terms}", focus="x", cure=True).to_dict()["effects"][0]["given"]
    assert 0.6 < checked["conf_low"] < 1 < checked["conf_high"] < 1.4
    assert cured["estimate"] == pytest.approx(checked["estimate"])


@pytest.mark.parametrize("terms", ["x * age", "I(age >= 65) * age", "factor(x) * age", "I(x + 1) * age", "x + age"])
def test_the_jump_is_taken_at_the_cut_however_far_that_is_from_zero(terms):
    random = np.random.default_rng(0)
    z = random.integers(-20, 10, 20_000)
    data = pd.DataFrame({"age": z + 65, "x": 1 * (z >= 0), "y": (z >= 0) * (1 + z / 2) + random.normal(size=20_000)})
    (effect,) = library.test(data, f"y ~ {terms}", focus=terms[: -len(" * age")]).to_dict()["effects"]
    assert effect["checked"]["conf_low"] < 1 < effect["checked"]["conf_high"] < 1.3
    if "*" in terms:
        centred = smf.ols("y ~ x * I(age - 65)", data).fit()
        assert effect["status"] == "holds"
        assert (effect["given"]["estimate"], effect["given"]["std_error"]) == pytest.approx(
            (centred.params.x, centred.bse.x)
        )


@pytest.mark.parametrize("terms", ["x + score + x:I(score - 61)", "I(score >= 61) * score"])
def test_between_two_whole_scores_the_cut_is_the_one_that_was_typed(terms):
    random = np.random.default_rng(0)
    z = random.integers(-20, 10, 3_000)
    data = pd.DataFrame({"score": z + 61, "x": 1 * (z >= 0), "y": (z >= 0) * (1 + z / 2) + random.normal(size=3_000)})
    effect = answer(data, f"y ~ {terms}", "x" if terms[0] == "x" else "I(score >= 61)")[1]
    assert effect["given"]["estimate"] == pytest.approx(smf.ols("y ~ x * I(score - 61)", data).fit().params.x)


def test_a_running_variable_of_few_values_gets_only_the_terms_that_they_allow():
    random = np.random.default_rng(0)
    z = random.integers(1, 6, 500)
    data = pd.DataFrame({"z": z, "x": 1 * (z > 3), "y": (z - 2) ** 2 + random.normal(size=500)})
    report = library.test(data, "y ~ x + z", focus="x", cure=True).to_dict()
    assert (report["cured_effects"][0]["status"], report["model"]["aliased"]) == ("moves", [])


def test_a_logits_jump_is_in_the_probability_at_the_cut():
    random = np.random.default_rng(0)
    z = random.uniform(-2, 1, 4_000)
    data = pd.DataFrame({"z": z, "x": 1 * (z > 0), "y": 1 * (random.logistic(size=4_000) < z + (z > 0) * (1 + z))})
    below, above = smf.logit("y ~ x * z", data).fit(disp=False).predict(pd.DataFrame({"x": [0, 1], "z": 0.0}))
    (effect,) = library.test(data, "y ~ x * z", family="logit", focus="x").to_dict()["effects"]
    assert (effect["status"], effect["given"]["estimate"]) == ("holds", pytest.approx(above - below))


def test_a_focus_that_is_mostly_a_trend_is_checked_against_one():
    random, t = np.random.default_rng(3), np.arange(40)
    data = pd.DataFrame({"t": t, "x": t / 10 + random.normal(0, 0.4, 40), "y": t / 20 + random.normal(size=40)})
    report, effect = answer(data, "y ~ x", time="t")
    low, high = smf.ols("y ~ x + t", data).fit().conf_int().loc["x"]
    assert "mostly a trend" in verdict(report, "form")["finding"]
    assert effect["checked"]["conf_low"] <= low + 1e-9 < 0 < effect["given"]["conf_low"] < high


@pytest.mark.parametrize("rare_rows", [0, 3])
@pytest.mark.parametrize("controls", ["size + grade", "size*grade", "grade/size", "poly(size, 2)*grade"])
def test_a_control_that_curves_differently_in_each_level_is_allowed_for(controls, rare_rows):
    random, n = np.random.default_rng(0), 1500
    size, grade = random.uniform(0, 3, n), random.choice(list("abc"), n)
    grade[:rare_rows] = "d"
    curve = np.sin(2 * size) * (1 + (grade == "b")) + size * (grade == "c")
    x = curve + random.normal(size=n)
    data = pd.DataFrame({"y": x + 2 * curve + random.normal(size=n), "x": x, "size": size, "grade": grade})
    (effect,) = library.test(data, f"y ~ x + {controls}", focus="x").to_dict()["effects"]
    assert effect["status"] == "moves"
    assert effect["checked"]["conf_low"] < 1 < effect["checked"]["conf_high"] < 1.2


@pytest.mark.parametrize(
    "controls",
    ["size*a*b", "size + size:a", "size:a", "size:z", "(size + square)*a", "cut(size, c(0, 1.5, 3))", "I(size > 1.5)"],
)
def test_a_curved_control_is_found_however_it_was_typed(controls):
    random, n = np.random.default_rng(0), 1500
    size, z = random.uniform(0.2, 3, n), random.normal(size=n)
    x = np.sin(2.5 * size) + random.normal(size=n)
    data = pd.DataFrame({"y": x + 2 * np.sin(2.5 * size) + random.normal(size=n), "x": x, "size": size, "z": z})
    data = data.assign(square=size**2, a=random.choice(list("pqr"), n), b=random.choice(list("uv"), n))
    (effect,) = library.test(data, f"y ~ x + {controls}", focus="x").to_dict()["effects"]
    assert effect["status"] == "moves"
    assert effect["checked"]["estimate"] == pytest.approx(1, abs=0.07)


def test_a_focus_on_a_derived_column_is_measured_in_differences_too():
    y, logged = np.cumsum(np.random.default_rng(0).normal(size=(2, 300)), axis=1) / 10
    data = pd.DataFrame({"t": range(300), "y": y, "logged": logged, "size": np.exp(logged)})
    focus = f"I(logged > {np.median(logged):.2f})"
    report = library.test(data, f"y ~ {focus}*logged + size", time="t", focus=focus).to_dict()
    assert "stationarity" in violated(report)
    assert report["effects"][0]["checked"]["conf_low"] < 0 < report["effects"][0]["checked"]["conf_high"]
