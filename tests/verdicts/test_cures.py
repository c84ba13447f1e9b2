"""Each cure means what the model meant, and its command runs."""

import shlex

import numpy as np
import pandas as pd
import pytest

import regdiag as library
from benchmarks.scenarios import ar1, cross_section, groups, near_cluster, wide_with_idle_groups
from tests.design.loading import least_squares
from tests.verdicts.test_advice import followed, verdict, violated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def cured(data, formula, **options):
    return library.test(pd.DataFrame(data), formula, cure=True, **options).to_dict()


def test_differences_take_in_categories_and_shifts_but_not_seasons():
    random, t = np.random.default_rng(0), np.arange(200)
    x, offer, season = ar1(random, 200, 1), random.choice(["none", "gift", "sale"], 200), np.resize(list("abcd"), 200)
    y = x + 2 * (offer == "sale") + 2 * (t < 90) + (season == "b") + ar1(random, 200, 1)
    data = {"t": t, "x": x, "y": y, "offer": offer, "season": season}
    report = cured(data, "y ~ offer + x + I(t < 90) + season", time="t")
    changes = [np.diff(1.0 * each) for each in (offer == "none", offer == "sale", x, t < 90)]
    expected = least_squares(np.diff(y), *changes, *(1.0 * (season[1:] == each) for each in "bcd"))
    assert [each["estimate"] for each in report["coefficients"]] == pytest.approx(expected)
    assert not violated(report)


def test_a_polynomial_is_differenced_as_its_powers():
    random = np.random.default_rng(0)
    x, z, errors = (ar1(random, 200, 1) for _ in range(3))
    data = {"t": range(200), "x": x, "z": z, "y": x + z**2 / 10 + errors}
    expected = least_squares(np.diff(data["y"]), np.diff(x), np.diff(z), np.diff(z**2))
    report = cured(data, "y ~ x + poly(z, 2)", time="t")
    assert [each["estimate"] for each in report["coefficients"]] == pytest.approx(expected)


def test_only_differencing_renames_a_coefficient():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    y = x + 5 * np.diff(x, prepend=0) + np.exp(x / 2) * random.normal(size=300)
    report = library.test(pd.DataFrame({"t": range(300), "x": x, "y": y}), "y ~ x + diff(x)", time="t").to_dict()
    assert violated(report) == {"variance"}
    assert "moves from" not in verdict(report, "variance")["finding"]


@pytest.mark.parametrize(
    "times", [2000 + np.arange(200) / 12, pd.date_range("2020-01-01", periods=200, tz="Asia/Tokyo")], ids=str
)
def test_a_shift_is_dated_to_the_row(times):
    random, later = np.random.default_rng(0), 1.0 * (np.arange(200) > 97)
    x, errors = random.normal(size=(2, 200))
    y = x + 9 * later + errors
    report = cured({"t": times, "x": x, "y": y}, "y ~ x", time="t")
    assert [each["estimate"] for each in report["coefficients"]] == pytest.approx(least_squares(y, x, later))


@pytest.mark.parametrize(("rows_in_one", "status"), [(1, "violated"), (20, "caution")])
def test_clusters_allow_for_autocorrelation_only_if_they_are_runs(rows_in_one, status):
    random, t = np.random.default_rng(0), np.arange(1000)
    x = ar1(random, 1000, 0.5)
    data = pd.DataFrame({"t": t, "run": t // rows_in_one, "x": x, "y": x + ar1(random, 1000, 0.5)})
    assert verdict(library.test(data, "y ~ x", time="t", cluster="run").to_dict(), "independence")["status"] == status


def test_the_next_step_drops_the_options_of_a_gate(regdiag):
    report = regdiag.json("test", "wages.csv", "wage ~ education + age", "--fail-on", "chow", "--break-after", 100)
    assert "tests" in regdiag.json(*shlex.split(report["next_steps"][0])[1:])


def test_a_hypothesis_is_not_carried_to_another_scale():
    data = cross_section(300)(np.random.default_rng(0))
    data = pd.DataFrame(data | {"sales": np.exp(data["sales"] / 2)})
    options = {"hypothesis": "price = 1", "test": "reset"}
    report = library.test(data, "sales ~ price + income", **options).to_dict()
    assert ("log(sales)" in report["next_steps"][0], "price = 1" in report["next_steps"][0]) == (True, False)
    assert "hypothesis-left-out" in [each["code"] for each in report["warnings"]]
    with pytest.raises(library.Error, match="change their names or meanings"):
        library.test(data, "sales ~ price + income", cure=True, **options)


def test_terms_that_a_named_test_finds_missing_are_the_cure(regdiag, table):
    random = np.random.default_rng(0)
    data = cross_section(300)(random) | {"size": (size := random.normal(size=300))}
    path = table(**data | {"sales": data["sales"] + size})
    *_, last = followed(regdiag, path, "sales ~ price + income", "--test", "conditional-moment", "--add", "size")
    assert (last["model"]["formula"], violated(last)) == ("sales ~ price + income + size", set())


def test_a_method_without_a_p_value_passes_nothing(regdiag, table):
    path = table(**cross_section(100)(np.random.default_rng(0)))
    assert (
        verdict(regdiag.json("test", path, "sales ~ price", "--test", "bai-perron"), "stability")["status"]
        == "not_checked"
    )


def test_an_estimator_that_cannot_absorb_gets_dummies():
    random = np.random.default_rng(0)
    data = groups([200] * 30, price_follows=2, years=True)(random)
    report = cured(
        data | {"sales": 1 * (data["sales"] > random.normal(0, 1, 6000))},
        "sales ~ price + income",
        family="probit",
        cluster="shop",
    )
    assert "factor(shop)" in report["model"]["formula"]


def test_a_measure_in_whole_numbers_is_no_grouping():
    random = np.random.default_rng(0)
    weight, gearing = random.normal(size=(2, 200))
    highway = (30 - 5 * weight + gearing).round()
    city = np.exp(highway / 10) + np.sin(highway) + random.normal(0, 0.3, 200)
    report = cured({"city": city, "highway": highway, "weight": weight}, "city ~ weight")
    assert "highway" not in str(report["cure"])


@pytest.mark.parametrize(("name", "is_logged"), [("logins", True), ("logGDP", False), ("ln_pay", False)])
def test_a_log_is_told_by_its_name(name, is_logged):
    data = cross_section(300)(np.random.default_rng(0))
    report = cured(data | {name: 100 * np.exp(data["sales"] / 2)}, f"{name} ~ price + income")
    assert report["model"]["formula"].startswith("log(") == is_logged


def test_unequal_variance_that_a_sample_misses_is_measured_on_all_rows():
    x, errors = np.random.default_rng(0).normal(size=(2, 200_000))
    x[:200], errors[:200] = 30 * x[:200], 1.5 * errors[:200]
    assert violated(library.test(pd.DataFrame({"x": x, "y": x + errors}), "y ~ x").to_dict()) == {"variance"}


def test_far_rows_that_a_sample_misses_are_all_found():
    x, errors = np.random.default_rng(0).normal(size=(2, 200_000))
    x[:5] = [60, 61, 62, 63, 64]
    (effect,) = library.test(pd.DataFrame({"x": x, "y": np.minimum(x, 9) + errors}), "y ~ x").to_dict()["effects"]
    assert effect["checked"]["estimate"] == pytest.approx(1, abs=0.01)


def test_instruments_are_differenced_with_the_model():
    random = np.random.default_rng(0)
    tax, shock, other = (ar1(random, 200, 1) for _ in range(3))
    data = {"t": range(200), "tax": tax, "price": tax + shock, "sales": tax + 2 * shock + other}
    report = cured(data, "sales ~ price", instrument="price ~ tax", time="t")
    moments = np.cov([np.diff(data[name]) for name in ("tax", "price", "sales")])[0]
    assert report["coefficients"][1]["estimate"] == pytest.approx(moments[2] / moments[1])


def test_masked_rows_are_found_beside_absorbed_effects():
    data = groups([30] * 10)(np.random.default_rng(0))
    data["price"][::15], data["sales"][::15] = 12 + data["price"][::15] / 9, data["sales"][::15] / 9 - 5
    report = cured(data, "sales ~ price + income", absorb="shop")
    assert report["cure"][0]["assumption"] == "influence"
    assert report["effects"][0]["checked"]["estimate"] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("pattern", "term"),
    [(lambda t: 2.0 * (t % 4 == 1), "season(4)"), (lambda t: 6.0 * ((t > 60) & (t <= 130)), "I(t > 60 & t <= 130)")],
)
def test_patterns_in_a_time_that_is_a_number(pattern, term):
    t, (x, errors) = np.arange(200), np.random.default_rng(0).normal(size=(2, 200))
    assert (
        cured({"t": t, "x": x, "y": x + pattern(t) + errors}, "y ~ x", time="t")["model"]["formula"]
        == f"y ~ x + {term}"
    )


@pytest.mark.parametrize(
    ("pattern", "terms"),
    [
        (lambda t, x, g: ((t - 100) / 50) ** 2, "trend() + I(trend()^2)"),
        (lambda t, x, g: 6.0 * (t > 187), "I(t > 187)"),
        (lambda t, x, g: np.roll(x, 2), "lag(x) + lag(x, 2)"),
        (lambda t, x, g: x * (g - 4) / 2, "x:factor(g)"),
    ],
)
def test_the_planted_terms_are_the_cure(pattern, terms):
    random, t = np.random.default_rng(0), np.arange(200)
    (x, errors), g = random.normal(size=(2, 200)), random.integers(0, 9, 200)
    report = cured({"t": t, "x": x, "g": g, "y": x + pattern(t, x, g) + errors}, "y ~ x + factor(g)", time="t")
    assert report["model"]["formula"] == f"y ~ x + factor(g) + {terms}"


def test_levels_that_the_slope_has_taken_up_are_found():
    random, shop = np.random.default_rng(0), np.repeat(np.arange(100), 4)
    level, (x, errors) = random.normal(size=100)[shop], random.normal(size=(2, 400))
    data = {"shop": [f"s{each}" for each in shop], "x": x + 2 * level, "y": x + 3.2 * level + errors}
    data["year"] = 2001 + np.arange(400) % 4
    within = least_squares(data["y"], data["x"], *(shop == each for each in range(1, 100)))[1]
    assert cured(data, "y ~ x")["coefficients"][0]["estimate"] == pytest.approx(within)


def test_a_hypothesis_on_an_intercept_that_is_absorbed_is_left_out(regdiag):
    first, *_ = followed(
        regdiag, "wage-panel.csv", "log_wage ~ union", "--test", "all", "--hypothesis", "Intercept = 0"
    )
    assert ("--absorb" in first["next_steps"][0], "--hypothesis" in first["next_steps"][0]) == (True, False)


def test_a_dated_break_is_cured_once(regdiag):
    arguments = "us-macro.csv", "realcons ~ realdpi", "--time", "quarter", "--test", "chow", "--break-after", "1980Q1"
    assert followed(regdiag, *arguments)[-1]["model"]["aliased"] == []


def test_the_page_of_a_cured_model_does_not_list_its_old_faults_as_verdicts(regdiag):
    page = regdiag("test", "stars.csv", "log_light ~ log_temperature", "--cure", "--format", "html").out
    assert ("Cured: influence." in page, 'class="verdict violated"' in page) == (True, False)


def test_a_far_cluster_that_captures_the_resistant_fit_gets_a_level_of_its_own():
    data = near_cluster(np.random.default_rng(2))
    first = library.test(pd.DataFrame(data), "sales ~ price + income").to_dict()
    assert violated(first) == {"influence"}
    assert "10% of rows with price > " in verdict(first, "influence")["finding"]
    report = cured(data, "sales ~ price + income")
    expected = least_squares(data["sales"], data["price"], data["income"], 1.0 * (np.arange(600) < 60))
    assert [each["estimate"] for each in report["coefficients"]] == pytest.approx(expected)


def test_a_far_cluster_on_a_true_curve_gets_the_square():
    data = near_cluster(random := np.random.default_rng(1))
    data["sales"] = data["price"] - 0.3 * data["price"] ** 2 - data["income"] + random.normal(size=600)
    assert cured(data, "sales ~ price + income")["model"]["formula"] == "sales ~ price + income + I(price^2)"


@pytest.mark.parametrize("seed", range(3))
def test_idle_groups_are_no_fault_of_a_wide_model(seed):
    data = pd.DataFrame(wide_with_idle_groups(np.random.default_rng(seed)))
    assert "till" not in library.test(data, "sales ~ price + income + shelf").next_steps[0]
