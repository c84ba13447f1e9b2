"""Staggered starts, trends that are not parallel, and few treated units."""

import shlex

import numpy as np
import pandas as pd
import pytest

from regdiag.verdicts import subsample

TWO_WAYS = "--absorb", "town + year", "--cluster", "town"
GIVEN = "y ~ ban", *TWO_WAYS, "--focus", "ban"


def panel(starts, towns=40, growth=0.0, drift=0.0):
    """The first towns start in these years, and the others never."""
    random = np.random.default_rng(2)
    town, year = np.divmod(np.arange(towns * 12), 12)
    since = year - np.r_[starts, [np.inf] * (towns - len(starts))][town]
    y = (since >= 0) * (1 + growth * since.clip(0)) + drift * year * np.isfinite(since)
    y += random.normal(size=towns)[town] + random.normal(size=12)[year] + random.normal(0, 0.5, len(y))
    return pd.DataFrame({"town": [f"t{j:02}" for j in town], "year": year + 2000, "ban": 1 * (since >= 0), "y": y})


STAGGERED = [3, 6, 9] * 12


def dummies(rows):
    return pd.get_dummies(rows[["town", "year"]].astype(str)).to_numpy(float)


def imputed(rows):
    columns, untreated = dummies(rows), (rows.ban == 0).to_numpy()
    return (rows.y - columns @ np.linalg.lstsq(columns[untreated], rows.y[untreated])[0])[~untreated].mean()


@pytest.mark.parametrize("chunks", [[], ["--chunk-rows", 37]], ids=["whole", "chunked"])
def test_a_growing_effect_is_cured_by_imputation(regdiag, judged, chunks):
    rows = panel(STAGGERED, growth=1)
    found = judged(rows, *GIVEN, *chunks)
    assert (found.violated, found.effect["status"]) == ({"form"}, "moves")
    assert found.effect["checked"]["estimate"] == pytest.approx(imputed(rows))
    weights = rows.ban - dummies(rows) @ np.linalg.lstsq(dummies(rows), rows.ban)[0]
    assert f"{(weights[rows.ban == 1] < -1e-9).mean():.0%} of its rows have a negative" in found.findings["form"]
    cured = regdiag.json(*shlex.split(found.next_steps[0])[1:], "--fail-on", "violated")
    assert cured["effects"][0]["given"] == pytest.approx(found.effect["checked"])


def test_a_large_panel_is_judged_on_all_its_rows(judged, monkeypatch):
    rows = panel(STAGGERED, growth=1)
    whole = judged(rows, *GIVEN)
    monkeypatch.setattr(subsample, "MOST_ROWS", 100)
    assert judged(rows, *GIVEN).findings["form"] == whole.findings["form"]


def test_the_cure_may_leave_out_the_years_in_which_all_are_treated(judged):
    rows = panel([2, 4, 6, 8] * 10, growth=1)
    found = judged(rows, *GIVEN)
    assert "--did ban" in found.next_steps[0]
    assert found.effect["checked"]["estimate"] == pytest.approx(imputed(rows[rows.year < 2008]))


def test_several_rows_in_a_town_and_year_are_imputed_too(judged):
    rows = pd.concat([panel(STAGGERED, growth=1)] * 3, ignore_index=True)
    rows["y"] += np.random.default_rng(1).normal(size=len(rows))
    found = judged(rows, *GIVEN)
    assert (found.violated, found.effect["status"]) == ({"form"}, "moves")
    assert found.effect["checked"]["estimate"] == pytest.approx(imputed(rows))


@pytest.mark.parametrize("starts", [STAGGERED, [6] * 20], ids=["staggered", "at once"])
def test_a_steady_effect_holds(judged, starts):
    found = judged(panel(starts), *GIVEN)
    assert (found.violated, found.effect["status"], found.statuses["parallel-trends"]) == (set(), "holds", "ok")


@pytest.mark.parametrize("spelling", ["{}", "{}Q1"])
def test_a_drift_leaves_the_effect_unknown_and_gives_that_with_unit_trends(judged, spelling):
    rows = panel([6] * 20, drift=0.3)
    found = judged(rows.assign(year=rows.year.map(spelling.format)), *GIVEN)
    assert (found.violated, found.effect["status"], found.next_steps) == ({"parallel-trends"}, "unknown", [])
    trends = pd.get_dummies(rows.town).mul(rows.year - 2000, axis=0)
    expected = np.linalg.lstsq(np.column_stack([rows.ban, dummies(rows), trends]), rows.y)[0][0]
    assert found.effect["checked"]["estimate"] == pytest.approx(expected)


def test_a_dip_just_before_the_policy_is_caught(judged):
    rows = panel([6] * 20)
    rows["y"] -= 1.5 * ((rows.year == 2005) & (rows.town < "t20"))
    assert judged(rows, *GIVEN).statuses["parallel-trends"] == "violated"


def test_only_the_policy_in_focus_is_judged(judged):
    rows = panel([6] * 20, drift=0.3).assign(rain=np.random.default_rng(1).normal(size=480))
    assert "parallel-trends" not in judged(rows, "y ~ ban + rain", *TWO_WAYS, "--focus", "rain").statuses


@pytest.mark.parametrize(("growth", "status"), [(0, "holds"), (0.15, "unknown")])
def test_counts_are_judged_by_whether_the_effect_grows(judged, growth, status):
    rows = panel(STAGGERED)
    means = 20 * np.exp(0.2 * rows.ban + growth * rows.groupby("town").ban.cumsum())
    found = judged(rows.assign(y=np.random.default_rng(1).poisson(means)), *GIVEN, "--family", "poisson")
    assert (found.effect["status"], found.statuses["parallel-trends"]) == (status, "not_checked")


@pytest.mark.parametrize("more", [["y ~ ban + town + factor(year)"], ["y ~ ban + factor(year)", "--absorb", "town"]])
def test_effects_may_be_written_as_dummies(judged, more):
    rows = panel(STAGGERED, growth=1)
    found = judged(rows, *more, "--cluster", "town", "--focus", "ban")
    assert ("--did ban" in found.next_steps[0], "factor" in found.next_steps[0]) == (True, False)
    assert found.effect["checked"]["estimate"] == pytest.approx(imputed(rows))
    assert judged(panel(STAGGERED), *more, "--cluster", "town", "--focus", "ban").effect["status"] == "holds"


def test_imputation_with_unequal_clusters_gets_a_wider_interval(judged):
    effect = judged(
        panel([3, 6, 9] * 4, towns=13), "y ~ ban", "--did", "ban", "--unit", "town", "--time", "year"
    ).effect
    assert effect["status"] != "unknown"
    assert effect["checked"]["conf_low"] < effect["given"]["conf_low"]


@pytest.mark.parametrize(
    "model", [TWO_WAYS, TWO_WAYS[:2], ("--did", "ban", "--unit", "town", "--time", "year")], ids=["cr1", "plain", "did"]
)
def test_two_treated_towns_are_named_and_get_placebos(regdiag, judged, table, model):
    rows = panel([6, 6])
    found = judged(rows, "y ~ ban", *model, "--focus", "ban")
    assert found.violated == {"independence"}
    assert "t00 and t01" in found.findings["independence"]
    (placebo,) = regdiag.json("fit", table(**rows), "y ~ ban", *TWO_WAYS, "--cov", "placebo")["coefficients"]
    cured = regdiag.json(*shlex.split(found.next_steps[0])[1:], "--fail-on", "violated")
    assert cured["effects"][0]["given"]["conf_low"] == pytest.approx(placebo["conf_low"])


def test_treated_clusters_count_and_not_their_units(judged):
    rows = panel([6] * 8, towns=200).assign(state=lambda rows: "s" + (rows.index // 48).astype(str))
    found = judged(rows, "y ~ ban", *TWO_WAYS[:3], "state", "--focus", "ban")
    assert "state s0 and s1" in found.findings["independence"]
    assert "--cov placebo" in found.next_steps[0]


def test_three_towns_can_show_nothing(judged):
    found = judged(panel([6], towns=3), *GIVEN)
    assert (found.statuses["independence"], found.effect["status"]) == ("violated", "unknown")


def test_a_product_is_the_effect_where_its_parts_are_absorbed(judged):
    rows = panel([6] * 20)
    rows = rows.assign(treated=1 * (rows.town < "t20"), after=1 * (rows.year > 2005))
    for formula in ("y ~ treated:after", "y ~ treated*after"):
        assert [effect["term"] for effect in judged(rows, formula, *TWO_WAYS).effects] == ["treated:after"]


@pytest.mark.parametrize(
    ("terms", "focus", "truth"),
    [
        ("treated*after", "treated:after", 1),
        ("ban + treated + after", "ban", 1),
        ("factor(treated)*factor(after)", "factor(treated):factor(after)", 1),
        ("group*when", "group:when", -1),
        ("treated*when", "treated:when", -1),
        ("ban + group + when", "ban", 1),
    ],
)
@pytest.mark.parametrize(("drift", "violated"), [(0, set()), (0.2, {"parallel-trends"})])
def test_a_pooled_difference_in_differences_has_its_trends_tested(judged, terms, focus, truth, drift, violated):
    rows = panel([6] * 20, drift=drift)
    rows = rows.assign(treated=1 * (rows.town < "t20"), after=1 * (rows.year >= 2006))
    rows = rows.assign(group=np.where(rows.treated, "treated", "control"), when=np.where(rows.after, "after", "before"))
    found = judged(rows, f"y ~ {terms}", "--cluster", "town", "--focus", focus)
    assert found.violated == violated
    assert found.effect["checked"]["conf_low"] < truth < found.effect["checked"]["conf_high"]


CODINGS = [({0: 1, 1: 2}, 1), ({0: "none", 1: "ban"}, -1), ({0: 0, 1: 4}, 0.25)]


@pytest.mark.parametrize(("coding", "scale"), CODINGS)
@pytest.mark.parametrize(("starts", "drift"), [([6] * 20, 0), ([6] * 20, 0.2), ([6] * 2, 0)])
def test_the_verdict_does_not_depend_on_how_a_policy_is_coded(judged, coding, scale, starts, drift):
    rows = panel(starts, drift=drift)
    plain, coded = (judged(data, *GIVEN) for data in (rows, rows.assign(ban=rows.ban.map(coding))))
    assert (coded.violated, coded.effect["status"]) == (plain.violated, plain.effect["status"])
    limits = [[found.effect["checked"][end] for end in ("conf_low", "conf_high")] for found in (plain, coded)]
    assert limits[1] == pytest.approx(sorted(scale * end for end in limits[0]))


@pytest.mark.parametrize(("coding", "scale"), CODINGS)
def test_a_staggered_policy_in_other_codes_is_imputed_in_its_own_units(judged, coding, scale):
    steady, growing = (panel(STAGGERED, growth=growth) for growth in (0, 0.5))
    sound, faulty = (judged(rows.assign(ban=rows.ban.map(coding)), *GIVEN) for rows in (steady, growing))
    assert (sound.effect["status"], faulty.effect["status"]) == ("holds", "moves")
    checked = faulty.effect["checked"]
    assert checked["estimate"] == pytest.approx(scale * imputed(growing))
    assert checked["conf_low"] < checked["estimate"] < checked["conf_high"]


@pytest.mark.parametrize("model", [("y ~ group * after", "--cluster", "town"), ("y ~ group:after", *TWO_WAYS)])
@pytest.mark.parametrize("groups", [(1, 2), (2, 1), (-1, 1)])
@pytest.mark.parametrize("times", [(0, 1), (1, 2)])
@pytest.mark.parametrize(("drift", "violated"), [(0, set()), (0.2, {"parallel-trends"})])
def test_a_product_is_a_policy_however_its_parts_are_coded(judged, model, groups, times, drift, violated):
    rows = panel([6] * 20, drift=drift)
    rows = rows.assign(group=np.take(groups, rows.town < "t20"), after=np.take(times, rows.year >= 2006))
    found = judged(rows.drop(columns="ban"), *model, "--focus", "group:after")
    assert found.violated == violated
    truth = 1 / (np.diff(groups) * np.diff(times)).item()
    assert found.effect["checked"]["conf_low"] < truth < found.effect["checked"]["conf_high"]


def test_a_product_is_no_policy_where_moving_its_origin_would_change_the_model(judged):
    rows = panel([6] * 20, drift=0.2)
    rows = rows.assign(dose=1 + (rows.town < "t10") * (rows.year >= 2009))
    assert "parallel-trends" not in judged(rows, "y ~ ban:dose", *TWO_WAYS, "--focus", "ban:dose").findings


@pytest.mark.parametrize("model", [("--random", "town"), ("--cluster", "town")])
@pytest.mark.parametrize(("growth", "status"), [(0, "holds"), (0.5, "moves")])
def test_a_staggered_policy_is_judged_without_absorbed_effects_too(judged, model, growth, status):
    rows = panel(STAGGERED, growth=growth)
    found = judged(rows, "y ~ ban + factor(year)", *model, "--focus", "ban")
    assert found.effect["status"] == status
    assert found.effect["checked"]["conf_low"] < imputed(rows) < found.effect["checked"]["conf_high"]


def test_a_pooled_staggered_policy_is_no_comparison_of_unlike_groups(judged):
    rows = panel(STAGGERED, growth=0.5)
    found = judged(rows.assign(ever=1 * (rows.town < "t36")), "y ~ ban + ever + factor(year)", "--focus", "ban")
    assert found.violated == {"form"}
    assert found.effect["checked"]["estimate"] == pytest.approx(imputed(rows))


@pytest.mark.parametrize(("drift", "violated"), [(0, set()), (0.2, {"parallel-trends"})])
def test_a_repeal_is_compared_with_the_towns_that_never_had_the_rule(judged, drift, violated):
    rows = panel([6] * 20, drift=drift)
    found = judged(rows.assign(ban=(rows.town < "t20") - rows.ban), *GIVEN)
    assert found.violated == violated
    assert found.effect["checked"]["conf_low"] < -1 < found.effect["checked"]["conf_high"]


def test_one_control_is_as_few_as_one_treated_town(judged):
    rows = panel([6] * 39)
    found = judged(rows, *GIVEN)
    mirrored = judged(rows.assign(ban=(rows.year >= 2006) - rows.ban), *GIVEN).effect["checked"]
    assert "Only town t39 lacks ban" in found.findings["independence"]
    assert found.effect["checked"]["conf_low"] == pytest.approx(-mirrored["conf_high"], rel=0.05)
