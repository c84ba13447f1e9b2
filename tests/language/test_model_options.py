"""Bars in formulas, absorbed terms, yes-or-no responses, whole terms and functions of coefficients."""

import numpy as np
import pytest

from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.spec import ModelText
from regdiag.errors import UserError
from tests.design.loading import loaded


@pytest.mark.parametrize(
    ("formula", "offers"),
    [
        ("y ~ x + w | w + z", ['absorb="w + z"', "'y ~ x + w' with instrument=\"x ~ z\""]),
        ("y ~ w | x | z", ["'y ~ w + x' with instrument=\"x ~ z\""]),
        ("y ~ w | firm | x ~ z", ['\'y ~ w + x\' with absorb="firm" and instrument="x ~ z"']),
    ],
)
def test_a_bar_is_refused_with_its_readings(formula, offers):
    with pytest.raises(UserError) as caught:
        ParsedFormula(ModelText(formula))
    assert [offer for offer in offers if offer not in str(caught.value)] == []


def test_a_bar_inside_a_call_or_a_name_is_no_fault():
    assert ParsedFormula(ModelText("y ~ I(a > 0 | b > 0) + `c|d`")).required_names == ["y", "a", "b", "c|d"]


def test_the_dot_leaves_out_units_effects_and_instruments():
    parsed = ParsedFormula(ModelText("y ~ .", unit="u", absorb="firm + state:year", instrument="x ~ z"))
    dot = parsed.dot(["y", "x", "w", "u", "firm", "state", "year", "z"], lambda name: name)
    assert dot == ("x", "w")
    assert [[field.name for field in term] for term in parsed.bind(dot, lambda _: True).absorbed] == [
        ["firm"],
        ["state", "year"],
    ]


@pytest.mark.parametrize("absorb", ["log(firm)", ".", "1"])
def test_only_columns_are_absorbed(absorb):
    with pytest.raises(UserError, match="takes columns"):
        ParsedFormula(ModelText("y ~ x", absorb=absorb))


@pytest.mark.parametrize(
    ("response", "cells"),
    [("y", ["yes", "no", "yes"]), ("y", [True, False, True]), ("y", [1, 0, 1]), ("factor(y)", [2, 1, 2])],
)
def test_the_second_label_is_the_event(table, response, cells):
    with loaded(table(y=cells), f"{response} ~ 1", family="logit") as sample:
        assert np.concatenate(list(sample.blocks.stream(sample.design.model.response, ""))).tolist() == [1, 0, 1]


def test_three_labels_are_no_yes_or_no(table):
    with pytest.raises(UserError, match="needs two labels"), loaded(table(y=list("abc")), "y ~ 1", family="probit"):
        pass


def test_a_term_in_a_hypothesis_is_all_its_coefficients(regdiag):
    def statistic(formula, *options):
        (record,) = regdiag.json("test", "wages.csv", formula, *options)["tests"]
        return [record["statistic"], *record["df"]]

    expected = statistic("wage ~ education", "--add", "occupation + poly(age, 2)")
    formula = "wage ~ education + occupation + poly(age, 2)"
    assert statistic(formula, "--hypothesis", "occupation = 0, poly(age,2)") == pytest.approx(expected)
    assert "whole term" in regdiag.error("test", "wages.csv", formula, "--hypothesis", "occupation = 1")


def test_a_linear_function_of_one_coefficient_is_that_coefficient(regdiag):
    options = ["--estimate", "gender[male]", "--cov", "cr2", "--cluster", "occupation"]
    report = regdiag.json("fit", "wages.csv", "wage ~ education + gender", *options)
    (derived,), coefficient = report["estimates"], report["coefficients"][2]
    assert derived.pop("name") == "gender[male]"
    assert derived == pytest.approx({field: coefficient[field] for field in derived})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = educaton / 2", "Did you mean 'education'"),
        ("a = I(age^3)", "no coefficient 'I(age^3)'"),
        ("a = log(-education)", "undefined or infinite"),
        ("a = 3", "must involve a coefficient"),
        ("a = age > 0", "needs arithmetic"),
        ("a = I(2 * age) + age", "aliased"),
        ("a = ", "not complete"),
    ],
)
def test_bad_functions(regdiag, text, message):
    formula = "wage ~ education + age + I(2 * age)"
    assert message in regdiag.error("fit", "wages.csv", formula, "--estimate", text)


def test_a_baseline_may_be_negative(regdiag, table):
    since, y = np.resize([-2, -1, 0], 12), np.arange(12.0)
    report = regdiag.json("fit", table(y=y, since=since), "y ~ factor(since, ref=-1)")
    assert [row["estimate"] for row in report["coefficients"]] == pytest.approx([5.5, -1, 1])
