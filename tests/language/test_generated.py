"""Whatever is typed gives a result or exit 2. A numpy warning would be exit 70, as tests turn those into errors."""

import random

import pytest

from tests.design.loading import simulated

SEEDS = range(2)
RUNS = 50

COLUMNS = ["x", "x", "z", "w", "t", "g", "day", "flag", "zero", "gaps", "`odd name`"]
CONSTANTS = ["0", "1", "2", "0.5", "1e300", "1e-300", "1e999", "pi", "TRUE", '"a"', '"2020-01-09"', '"1"', '""', "."]
CALLS = [
    *(f"{name}(#)" for name in ["log", "exp", "sqrt", "I", "I", "factor", "scale", "center", "lag", "diff", "offset"]),
    *("poly(#, 2)", "poly(#, 3, raw=TRUE)", "bs(#, df=5)", "ns(#, df=3)", "lag(#, 99)", "log(#, #)", "C(#, ref=#)"),
    *("ifelse(#, #, #)", "pmax(#, #, #)", "-#", "(!#)", "(#)"),
]
ARITHMETIC = ["# + #", "# - #", "# * #", "# / #", "#^#", "(# > #)", "(# == #)", "(# != #)", "(# & #)", "(# | #)"]
ALGEBRA = ["# + #", "# + #", "# + #", "#:#", "# * #", "#/#", "(# + #)^2", "# - #", "# - 1"]
ESTIMATORS = [
    *([], ["--weights", "w"], ["--cov", "hc3"], ["--cov", "hac"], ["--cluster", "g"]),
    *(["--cluster", "g", "--cluster", "flag"], ["--fgls", "log"], ["--fgls", "linear"], ["--where", "t < 5"]),
]


class Writer(random.Random):
    def fill(self, template, part):
        first, *rest = template.split("#")
        return first + "".join(part() + piece for piece in rest)

    def expression(self, depth=2):
        if depth == 0 or self.random() < 0.25:
            return self.choice(COLUMNS if self.random() < 0.8 else CONSTANTS)
        return self.fill(self.choice(CALLS + ARITHMETIC), lambda: self.expression(depth - 1))

    def variable(self):
        return (
            self.choice(COLUMNS) if self.random() < 0.6 else self.fill(self.choice(CALLS), lambda: self.expression(1))
        )

    def terms(self, depth=2):
        return self.fill(self.choice(ALGEBRA), lambda: self.terms(self.randrange(depth))) if depth else self.variable()

    def mangled(self, text):
        if self.random() < 0.8:
            return text
        place = self.randint(0, len(text))
        return text[:place] + self.choice(["", *"()`\"'~^=,.:[]\\%\n\0é−\udcff"]) + text[place + self.randrange(3) :]


@pytest.fixture
def path(table):
    data = simulated(24)
    odd = {"flag": data.x > 0, "zero": 0, "gaps": data.z.where(data.t % 5 > 0), "odd name": data.t % 2}
    return table(**data, **odd)


@pytest.fixture(params=SEEDS)
def writer(request):
    return Writer(request.param)


def check(regdiag, commands):
    outcomes = [(command, regdiag(*command)) for command in commands]
    assert [(command, outcome.err[-600:]) for command, outcome in outcomes if outcome.status not in (0, 2)] == []
    assert {outcome.status for _, outcome in outcomes} == {0, 2}
    assert [command for command, outcome in outcomes if {"nan", "nan%", "inf"} & set(outcome.out.split())] == []


def test_formulas(regdiag, path, writer):
    def command():
        response = writer.choice(["y", "y", "y", "log(w)", writer.expression(1)])
        formula = writer.mangled(f"{response} ~ {writer.terms()}")
        verb, *more = writer.choice([["fit"], ["fit", "--json"], ["predict", "--new", path]])
        return [verb, path, formula, "--time", "day", *writer.choice(ESTIMATORS), *more]

    check(regdiag, [command() for _ in range(RUNS)])


def test_filters(regdiag, path, writer):
    conditions = [writer.fill(writer.choice(ARITHMETIC[5:]), writer.expression) for _ in range(RUNS)]
    check(regdiag, [["fit", path, "y ~ x", "--time", "t", "--where", writer.mangled(each)] for each in conditions])


def test_restrictions(regdiag, path, writer):
    names = ["Intercept", "x", "g[b]", "g[c]", "x:g[b]", "I(z^2)", "`odd name`"]

    def part():
        return writer.choice(names if writer.random() < 0.8 else [*CONSTANTS, "zero"])

    def equation():
        return writer.fill(writer.choice(["#", "# = #", "# = 1", "2*# - # = 0.5", "# = # = #", "#/# = #"]), part)

    def command():
        text = writer.mangled(", ".join(equation() for _ in range(writer.randint(1, 3))))
        method = ["--restrict-method", writer.choice(["rls", "emd"]), *writer.choice(ESTIMATORS)]
        return ["fit", path, "y ~ x*g + I(z^2) + `odd name` + zero", "--restrict", text, *method]

    check(regdiag, [command() for _ in range(RUNS)])


def test_omissions(regdiag, path, writer):
    def command():
        kept, omitted = writer.terms(1), writer.variable()
        return ["fit", path, f"y ~ {kept} + {omitted}", "--omit", omitted, "--time", "day", *writer.choice(ESTIMATORS)]

    check(regdiag, [command() for _ in range(RUNS // 2)])


def test_typed_rows(regdiag, path, writer, tmp_path):
    saved = tmp_path / "fit.json"
    formula = "log(w) ~ ns(x, df=2) + g + flag + lag(z) + day"
    assert regdiag("fit", path, formula, "--time", "day", "--fgls", "log", "-o", saved).status == 0
    usual = {"x": "1", "g": "a", "flag": "TRUE", "lag(z)": "0", "day": "2020-03-01"}
    odd = ["", "NA", "1e308", "-1e150", "Inf", "12%", "1,5", "$3", "(4)", '"b"', "a=b", "é", "2020Q1", "1/2/2020", "0"]

    def row():
        return writer.mangled(
            ",".join(f"{k}={v if writer.random() < 0.8 else writer.choice(odd)}" for k, v in usual.items())
        )

    check(regdiag, [["predict", saved, "--at", row(), "--at", row()] for _ in range(RUNS)])
