"""Overlap, missing rows, piles at a bound, and instruments."""

import numpy as np
import pandas as pd
import pytest


def people(n=1000, seed=0):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(n, 4)), columns=["age", "skill", "luck", "noise"])
    return rows.assign(coin=random.integers(2, size=n), chance=random.random(n))


def trained(rows, is_trained):
    return rows.assign(trained=1 * is_trained, y=is_trained + rows.age + rows.skill + rows.noise)


COMPARED = "y ~ trained + age + skill", "--cov", "hc3", "--focus", "trained"


def test_unlike_groups_leave_the_effect_unknown(judged):
    rows = trained(rows := people(2000), rows.age + 0.3 * rows.luck > 1.4)
    found = judged(rows, *COMPARED)
    assert (found.violated, found.effect["status"]) == ({"overlap"}, "unknown")
    columns, inside = np.column_stack([np.ones(2000), rows.age, rows.skill]), rows.trained == 1
    weights = (rows.trained - columns @ np.linalg.lstsq(columns, rows.trained)[0])[~inside]
    assert f"{weights.sum() ** 2 / (weights @ weights):.0f} of {len(weights):,} with" in found.findings["overlap"]
    assert f"age averages {rows.age[inside].mean():.2f}" in found.findings["overlap"]


@pytest.mark.parametrize(("low", "high"), [(1, 2), (-1, 1), (0, 100)])
def test_unlike_groups_are_found_however_they_are_coded(judged, low, high):
    rows = trained(rows := people(2000), rows.age + 0.3 * rows.luck > 1.4)
    plain, coded = (judged(data, *COMPARED) for data in (rows, rows.assign(trained=low + (high - low) * rows.trained)))
    assert (coded.violated, coded.effect["status"]) == ({"overlap"}, "unknown")
    assert f"rows with trained {high}, and" in coded.findings["overlap"]
    assert coded.effect["checked"]["estimate"] == pytest.approx(plain.effect["checked"]["estimate"] / (high - low))


def test_the_estimate_where_they_overlap_needs_no_straight_line(judged):
    rows = trained(rows := people(4000), rows.age + 0.3 * rows.luck > 1.4)
    rows = rows.assign(y=rows.y + 3 * rows.age.clip(lower=0), trained=rows.trained.map({0: "no", 1: "yes"}))
    effect = judged(rows, *COMPARED).effect
    assert effect["checked"]["conf_low"] < 1 < effect["checked"]["conf_high"] < effect["given"]["conf_low"]


def test_the_estimate_where_they_overlap_has_the_errors_of_groups_that_were_found(judged):
    rows = trained(rows := people(2000), rows.age + 0.3 * rows.luck > 1.4).sort_values("age")
    rows["village"] = np.arange(2000) // 25
    rows["y"] += np.random.default_rng(1).normal(size=80)[rows.village]
    found, declared = judged(rows, *COMPARED), judged(rows, *COMPARED[:1], *COMPARED[3:], "--cluster", "village")
    assert {"overlap", "independence"} <= found.violated
    assert found.effect["checked"]["std_error"] == pytest.approx(declared.effect["checked"]["std_error"], rel=0.2)


def test_an_experiment_overlaps_even_with_many_controls(judged):
    rows = trained(rows := people(40), rows.coin == 1)
    rows[[f"z{j}" for j in range(20)]] = np.random.default_rng(1).normal(size=(40, 20))
    assert judged(rows.drop(columns=["coin", "noise"]), "y ~ .", "--focus", "trained").statuses["overlap"] == "ok"


def test_a_discontinuity_is_a_caution(judged):
    found = judged(trained(rows := people(), rows.age > 1), *COMPARED)
    assert (found.statuses["overlap"], "age at 1," in found.findings["overlap"]) == ("caution", True)


def test_a_difference_in_differences_is_not_judged_by_overlap(judged):
    rows = people().assign(after=lambda rows: 1 * (rows.chance > 0.5))
    rows = trained(rows, (rows.coin & rows.after) == 1)
    assert "overlap" not in judged(rows, "y ~ trained + coin + after + age", "--focus", "trained").statuses


@pytest.mark.parametrize("chunks", [[], ["--chunk-rows", 37]], ids=["whole", "chunked"])
def test_dropped_rows_that_differ_in_the_response_are_named_with_both_rates(judged, chunks):
    rows = people().assign(default=lambda rows: np.where(rows.noise > 0.5, "yes", "no"))
    lost, defaults = rows.chance < 0.1 + 0.3 * (rows.noise > 0.5), rows.noise > 0.5
    found = judged(rows.assign(income=rows.skill.mask(lost)), "default ~ income", "--family", "logit", *chunks)
    assert found.statuses["missing"] == "caution"
    rates = f"{defaults[lost].mean():.3f} against {defaults[~lost].mean():.3f}"
    assert f"the {lost.sum()} rows without income, default averages {rates}" in found.findings["missing"]


@pytest.mark.parametrize(
    ("rates", "status"), [((0.1, 0.3), "caution"), ((0.5, 0.8), "violated"), ((0.7, 0.7), "ok")], ids=str
)
def test_a_response_that_is_missing_by_the_focus(judged, rates, status):
    rows = trained(rows := people(), rows.coin == 1)
    lost = rows.chance < np.take(rates, rows.coin)
    found = judged(rows.assign(y=rows.y.mask(lost), trained=rows.trained.map({0: "no", 1: "yes"})), *COMPARED)
    assert (found.statuses["missing"], found.effect["status"] == "unknown") == (status, status == "violated")
    if status != "ok":
        assert f"{lost[rows.coin == 1].mean():.0%} of rows where trained is yes" in found.findings["missing"]


def test_whole_clusters_that_are_lost_by_chance_are_no_evidence(judged):
    rows = people().assign(school=np.arange(1000) // 50)
    rows = trained(rows, rows.school < 10)
    rows = rows.assign(
        y=rows.y.mask(rows.school.isin([0, 1, 2, 3, 10, 11])), school=rows.school.mask(rows.index == 999)
    )
    assert judged(rows, "y ~ trained", "--focus", "trained", "--cluster", "school").statuses["missing"] == "ok"


def test_lags_and_filters_lose_no_rows_to_blanks(judged):
    rows = people(200).assign(t=range(200))
    rows["skill"] = rows.skill.mask(rows.t > 150)
    options = "--time", "t", "--where", "t <= 150"
    assert "missing" not in judged(rows, "age ~ lag(age) + lag(skill, 3)", *options).statuses


def test_a_pile_spoils_predictions_but_not_an_average_effect(judged):
    rows = people().assign(hours=lambda rows: (rows.age + rows.noise).clip(lower=0))
    pile = f"at 0 in {(rows.hours == 0).sum()} of 1,000 rows"
    found = judged(rows, "hours ~ age", "--cov", "hc3")
    assert ("form" in found.violated, pile in found.findings["form"]) == (True, True)
    assert "--family tobit" in found.next_steps[0]
    found = judged(rows, "hours ~ age + coin", "--cov", "hc3", "--focus", "coin")
    assert (found.violated, pile in found.findings["form"]) == (set(), True)
    assert "piles" not in judged(rows, "hours ~ coin").findings["form"]


def test_a_ceiling_is_the_tobits_upper_limit_and_counts_are_poissons(judged):
    rows = people().assign(score=lambda rows: (rows.age + rows.noise).clip(upper=0.5))
    assert "--upper 0.5" in judged(rows, "score ~ age").next_steps[0]
    rows["visits"] = np.random.default_rng(1).poisson(np.exp(rows.age))
    assert "--family poisson" in judged(rows, "visits ~ age").next_steps[0]


def instrumented(strength):
    rows = people()
    rows["x"] = strength * rows.skill + rows.luck
    return rows.assign(y=rows.x + rows.luck + rows.noise)


INSTRUMENTED = "y ~ x", "--instrument", "x ~ skill", "--focus", "x"


def test_weak_instruments_get_robust_anderson_rubin_limits(judged):
    rows = instrumented(0.04)
    effect = judged(rows, *INSTRUMENTED, "--cov", "hc0").effect
    assert (effect["status"], effect["checked"]["estimate"]) == ("moves", effect["given"]["estimate"])
    z = rows.skill - rows.skill.mean()
    for limit in ("conf_low", "conf_high"):
        left = rows.y - effect["checked"][limit] * rows.x
        residuals = left - left.mean() - z * (z @ left) / (z @ z)
        assert abs(z @ left) / np.linalg.norm(z * residuals) == pytest.approx(1.962, abs=0.01)


def test_an_unbounded_set_gives_no_checked_answer(judged):
    effect = judged(instrumented(-0.04), *INSTRUMENTED).effect
    assert (effect["status"], effect["checked"]) == ("unknown", None)


def test_instruments_that_look_strong_only_without_their_clusters(judged):
    rows, (z, shared) = people(), np.random.default_rng(3).normal(size=(2, 25)).repeat(40, axis=1)
    rows = rows.assign(county=[f"c{j // 40}" for j in range(1000)], skill=z, x=0.3 * z + shared + rows.luck)
    rows["y"] = rows.x + shared + rows.noise
    assert judged(rows.drop(columns="county"), *INSTRUMENTED).statuses["instruments"] == "ok"
    assert judged(rows, *INSTRUMENTED).statuses["instruments"] == "violated"
