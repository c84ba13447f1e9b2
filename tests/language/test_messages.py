"""What is refused says why, in a line or two."""

import pytest

from tests.design.loading import codes


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("wage age", "has no '~'"),
        ("wage ~ age +", "something is missing at the end"),
        ("wage ~ log(age", "a ')' is missing"),
        ("wage ~ age ~ gender", "one '~'"),
        ("wage ~ age education", "unexpected 'education' after 'wage ~ age'"),
        ("wage ~ age − education", "unexpected '−'"),
        ("wage ~ `age", "A quote may be unclosed"),
        ("wage ~ eduction", "Did you mean 'education'?"),
        ("wage ~ lgo(age)", "Did you mean 'log'?"),
        ("wage ~ spline(age)", "For a spline, write ns(x, df=3)."),
        ("wage ~ __import__('os')", "no function '__import__'"),
        ("wage ~ age^2", "I(age^2)"),
        ("wage ~ age**2", "I(age**2)"),
        ("wage ~ age:age", "I(age*age)"),
        ("wage ~ 2*age", "2 is not a term"),
        ("wage ~ age > 30", "I(age > 30)"),
        ("wage ~ (age + education)^0.5", "whole number"),
        ("wage ~ age * wage", "The response, wage, is also among the regressors"),
        ("log(wage) ~ I(log( wage ))", "also among the regressors"),
        ("wage ~ 0", "no coefficient"),
        ("wage ~ log(.)", "'.' stands for the other columns only"),
        ("wage ~ I(age:education)", "write '*'"),
        ("wage ~ sqrt(age, 2)", "Write sqrt(x)"),
        ("wage ~ poly(age, 2.5)", "degree must be a whole number"),
        ("wage ~ poly(pmin(age, 20), 3)", "highest degree possible is 2"),
        ("wage ~ scale(0 * age)", "the same in every row"),
        ("wage ~ log(poly(age, 2))", "makes several columns"),
        ("poly(wage, 2) ~ age", "one column of numbers"),
        ("wage ~ factor(sector, ref='farm')", "The levels are construction, manufacturing and other"),
        ("wage ~ factor(sector, ref=other)", "'other'"),
        ("wage ~ lag(age)", "Add --time"),
        ("wage ~ age:offset(education)", "An offset cannot be part of an interaction"),
        ("wage ~ log(experience)", "row 41: log(experience) is infinite at experience = 0"),
        ("wage ~ I(log(experience)^2)", "--where 'experience > 0'"),
        ("wage ~ exp(9 * age)", "Rescale"),
    ],
)
def test_formula(regdiag, formula, cause):
    message = regdiag.error("fit", "wages.csv", formula)
    assert cause in message
    assert len(message.splitlines()) <= 2


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--where", "age = 30", "write '=='"),
        ("--where", "age > 30 and age < 40", "'&' for and"),
        ("--where", "not age > 30", "'!' for not"),
        ("--where", "30 < age < 40", "one comparison at a time"),
        ("--where", "age in (30, 31)", "x %in% c(1, 2)"),
        ("--where", "age", "not true or false"),
        ("--where", "age > 99", "534 rows left out by --where"),
        ("--where", "age > 'old'", "not a number or a date"),
        ("--where", "age == gender", "compares text with age"),
        ("--where", "scale(age) > 0", "learnt from the rows"),
        ("--where", "gender == 'male'", "gender is 'male' in every row used"),
        ("--restrict", "agee = 0", "Did you mean 'age'?"),
        ("--restrict", "gender = 0", "gender[male]"),
        ("--restrict", "gender[female] = 0", "no coefficient 'gender[female]'"),
        ("--restrict", "age * Intercept = 1", "linear"),
        ("--restrict", "age - age = 1", "must involve a coefficient"),
        ("--restrict", "age = 1/0", "infinite or undefined"),
        ("--restrict", "age = 1e200", "too far from the data"),
        ("--restrict", "1e200 * age = 1", "Rescale"),
        ("--restrict", "age = 1, 2*age = 3", "contradict"),
        ("--restrict", "Intercept = 1e9, age = 1, age = 1.5", "contradict"),
        ("--omit", "education", "education is not a term of the formula"),
        ("--omit", "1", "names no term"),
    ],
)
def test_option(regdiag, option, value, cause):
    assert cause in regdiag.error("fit", "wages.csv", "wage ~ age + gender", option, value)


def test_a_minus_that_removes_nothing_is_noticed(regdiag):
    assert codes(regdiag.json("fit", "wages.csv", "wage ~ age - education")) == ["nothing-removed"]
