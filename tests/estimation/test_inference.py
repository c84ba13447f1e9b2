"""The wild bootstrap, placebos, surveys and weak instruments."""

import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regdiag.estimation.covariance import wild
from regdiag.numerics.weak_instruments import coverage, weakness
from tests.conftest import ROOT
from tests.design.loading import codes, column

R = json.loads((Path(__file__).parent / "inference.json").read_text())
PANEL = pd.read_csv(ROOT / "sample_data/wage-panel.csv")
WILD = "--cluster", "person", "--cov", "wild"
PLACEBO = "--absorb", "person + year", "--unit", "person", "--cov", "placebo"
CHUNKS = pytest.mark.parametrize("chunks", [[], ["--chunk-rows", 37]], ids=["whole", "chunked"])


def people(count):
    return PANEL[PANEL.person.isin(np.unique(PANEL.person)[:count])]


def inference(record):
    return [record[key] for key in ("p_value", "conf_low", "conf_high")]


@CHUNKS
def test_the_bootstrap_matches_refits_in_r(regdiag, table, chunks):
    given = "fit", table(**people(10)), "log_wage ~ union + married", *chunks
    report = regdiag.json(*given, *WILD, "--estimate", "union - 0.1")
    assert [column(report, "p_value")[1], report["estimates"][0]["p_value"]] == [
        R["wild"]["pooled"],
        R["wild"]["at_a_tenth"],
    ]
    assert column(report, "std_error") == pytest.approx(column(regdiag.json(*given, *WILD[:2]), "std_error"))
    absorbed = regdiag.json(*given, *WILD, "--absorb", "person + year", "--weights", "education")
    assert column(absorbed, "p_value")[0] == R["wild"]["absorbed"]


def test_a_hypothesis_of_one_equation_is_bootstrapped(regdiag, table):
    given = "test", table(**people(10)), "log_wage ~ union + married", *WILD, "--hypothesis", "union = 0.1"
    assert regdiag.json(*given)["tests"][0]["p_value"] == R["wild"]["at_a_tenth"]


def test_a_group_of_a_survey_keeps_the_clusters_that_it_lacks(regdiag, table):
    given = (
        "fit",
        table(**SURVEY.assign(g=SURVEY.psu > 1)),
        "log_wage ~ union",
        "--strata",
        "stratum",
        "--cluster",
        "psu",
    )
    grouped, filtered = regdiag.json(*given, "--by", "g")["reports"][1], regdiag.json(*given, "--where", "g")
    assert column(grouped, "conf_low") == pytest.approx(column(filtered, "conf_low"))


def test_the_bootstraps_limits_are_where_its_p_crosses_the_level(regdiag, table):
    given = "fit", table(**people(20)), "log_wage ~ union + married", *WILD
    _, low, high = inference(regdiag.json(*given, "--level", 0.9)["coefficients"][1])
    nulls = [f"--estimate=union - ({null})" for null in (low - 1e-6, low + 1e-6, high - 1e-6, high + 1e-6)]
    assert [row["p_value"] >= 0.1 for row in regdiag.json(*given, *nulls)["estimates"]] == [False, True, True, False]


@pytest.mark.parametrize("scale", [1, 3e-7, 7e9])
def test_a_bootstrap_p_counts_the_draws_that_tie(regdiag, table, scale):
    """All plus and all minus give back the data, so even a certain effect has two draws in 1,024."""
    data = people(10).assign(y=lambda data: scale * (data.log_wage + 50 * data.year))
    assert column(regdiag.json("fit", table(**data), "y ~ year", *WILD), "p_value")[1] == 2 / 1024


@pytest.mark.parametrize(("count", "words"), [(7, "Webb"), (12, "all 4,096"), (30, "9,999 draws of signs")])
def test_the_draws_depend_on_the_seed_and_not_on_the_rows_order(regdiag, table, count, words):
    def p_values(data, *options):
        return column(
            regdiag.json("fit", table(**data), "log_wage ~ union + married", *WILD, *options), "p_value"
        ).tolist()

    data = people(count)
    assert p_values(data) == p_values(data.sample(frac=1, random_state=0), "--chunk-rows", 20)
    assert (p_values(data) == p_values(data, "--seed", 1)) == (count == 12)
    assert words in regdiag("fit", table(**data), "log_wage ~ union", *WILD).text


def test_too_many_clusters_keep_cr1_and_say_so(regdiag, monkeypatch):
    monkeypatch.setattr(wild, "_MOST_CLUSTERS", 100)
    given = "fit", "wage-panel.csv", "log_wage ~ union"
    report = regdiag.json(*given, *WILD)
    assert codes(report) == ["not-resampled"]
    assert column(report, "conf_low") == pytest.approx(column(regdiag.json(*given, *WILD[:2]), "conf_low"))


def with_law(data, starts):
    return data.assign(law=1 * (data.year >= data.person.map(starts)))


@CHUNKS
def test_placebos_for_one_unit_match_r(regdiag, table, chunks):
    report = regdiag.json("fit", table(**with_law(people(45), {13: 1984})), "log_wage ~ law", *PLACEBO, *chunks)
    assert inference(report["coefficients"][0]) == pytest.approx([R["placebo"]["p_value"], *R["placebo"]["limits"]])


def test_placebos_for_several_units_are_the_permutation_test(regdiag, table):
    data = with_law(people(9), {13: 1983, 18: 1985})

    def estimate(first, second):
        law = with_law(data, {first: 1983, second: 1985}).law.to_numpy().reshape(9, 8)
        within = law - law.mean(axis=0) - law.mean(axis=1, keepdims=True) + law.mean()
        return within.ravel() @ data.log_wage / (within**2).sum()

    draws, own = np.array([estimate(*pair) for pair in permutations(data.person.unique(), 2)]), estimate(13, 18)
    expected = 2 * min(np.mean(draws >= own), np.mean(draws <= own))
    assert column(regdiag.json("fit", table(**data), "log_wage ~ law", *PLACEBO), "p_value") == pytest.approx(
        [expected]
    )


def test_too_few_placebos_say_what_they_cover_and_other_terms_keep_cr1(regdiag, table):
    given = "fit", table(**with_law(people(20), {13: 1984})), "log_wage ~ law + union"
    assert "19 untreated units. Those are too few for 95%: their extremes cover 90.0%" in regdiag(*given, *PLACEBO).text
    ours, usual = (regdiag.json(*given, *options)["coefficients"][1] for options in (PLACEBO, PLACEBO[:4]))
    assert inference(ours) == pytest.approx(inference(usual))


def test_a_policy_of_whole_clusters_is_given_to_whole_clusters(regdiag, table):
    data = people(60).assign(state=lambda data: data.groupby("person").ngroup() // 3)
    data["law"] = 1 * ((data.state == 4) & (data.year > 1983))
    options = "log_wage ~ law", "--cluster", "state", "--cov", "placebo", "--absorb"
    ours = regdiag.json("fit", table(**data), *options, "person + year")
    means = regdiag.json("fit", table(**data.groupby(["state", "year"]).mean().reset_index()), *options, "state + year")
    assert inference(ours["coefficients"][0]) == pytest.approx(inference(means["coefficients"][0]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (PLACEBO, "needs a policy"),
        ((*WILD, "--family", "poisson"), "cannot go with --family poisson"),
        ((*WILD, "--cluster", "year"), "takes one --cluster"),
        (WILD[2:], "needs the clusters"),
        (("--strata", "year", "--cov", "hc3"), "errors of its own"),
        (
            ("--strata", "person", "--cluster", "education", "--where", "person < 18"),
            "person 13 and 17 have only one education",
        ),
    ],
)
def test_what_a_method_cannot_do_is_refused(regdiag, options, words):
    assert words in regdiag.error("fit", "wage-panel.csv", "log_wage ~ union", *options)


SURVEY = PANEL.assign(stratum=PANEL.person % 5, psu=PANEL.person % 23 % 6, w=1 + PANEL.education / 7)


@CHUNKS
@pytest.mark.parametrize(
    ("name", "options", "df"),
    [
        ("rows", ["log_wage ~ union + married"], 4355),
        ("clusters", ["log_wage ~ union + married", "--cluster", "psu"], 25),
        ("logit", ["union ~ log_wage + married", "--cluster", "psu", "--family", "logit"], 25),
    ],
)
def test_strata_match_svyglm(regdiag, table, name, options, df, chunks):
    design = "--strata", "stratum", "--weights", "w", "--where", "psu != 2 | stratum > 2"
    report = regdiag.json("fit", table(**SURVEY), *options, *design, *chunks)
    assert column(report, "std_error") == pytest.approx(R["survey"][name], rel=1e-6)
    assert report["model"]["df_inference"] == df


def test_weights_under_a_family_are_counts_only_if_they_look_it(regdiag, table):
    path = table(**SURVEY.assign(people=SURVEY.education * 100))
    given = "fit", path, "union ~ married", "--family", "logit", "--weights"
    assert regdiag.json(*given, "w")["coefficients"] == regdiag.json(*given, "w", "--cov", "hc1")["coefficients"]
    assert f"counts, which makes {SURVEY.education.sum():,} rows" in regdiag(*given, "education").text
    assert all(words in regdiag.error(*given, "people") for words in ("--cov hc1", "--cov classical"))
    assert regdiag.json(*given, "people", "--cov", "classical")["model"]["covariance"] == "classical"


def test_first_stage_fs_allow_for_the_number_of_instruments(regdiag):
    given = "fit", "schooling.csv", "log(wage) ~ education + experience + black", "--instrument"
    given = *given, "education ~ near_college + near_junior_college"
    (plain,), (robust,) = (regdiag.json(*given, "--cov", cov)["first_stage"] for cov in ("classical", "hc1"))
    assert [plain["f_statistic"], plain["effective_f"]] == pytest.approx([R["first_stage_f"]] * 2)
    assert robust["effective_f"] == pytest.approx(R["effective_f"])


def test_the_coverage_of_weak_instruments_is_that_of_a_simulation():
    random = np.random.default_rng(0)
    v, own = random.normal(size=(2, 4000, 400))
    x = v + np.where(np.arange(400) < 10, 3.0, 0)  # the instruments pick out the first ten rows
    u = 0.7 * v + np.sqrt(0.51) * own
    explained = (x[:, :10] ** 2).sum(axis=1)
    error = (x * u)[:, :10].sum(axis=1) / explained
    t = error * np.sqrt(explained) / (u - error[:, None] * x)[:, 10:].std(axis=1)
    assert coverage(90, 10, 0.7) == pytest.approx(np.mean(np.abs(t) < 1.96), abs=0.015)


def test_more_instruments_need_a_larger_f():
    assert [weakness(20, count, 0.8).is_weak for count in (1, 3, 30)] == [False, False, True]
    assert [weakness(11, count, 0).is_weak for count in (1, 30)] == [False, True]


@pytest.mark.parametrize(("rows", "cov"), [(50, "hc3"), (300, "hc1")])
def test_fgls_has_hc3_errors_in_a_small_sample(regdiag, table, rows, cov):
    given = "fit", table(**PANEL[:rows]), "log_wage ~ year + union", "--fgls", "log"
    assert regdiag.json(*given)["coefficients"] == regdiag.json(*given, "--cov", cov)["coefficients"]
