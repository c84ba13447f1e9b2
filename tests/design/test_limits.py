import numpy as np
import pytest

from regdiag.sources.source import Source
from tests.design.loading import loaded


@pytest.fixture
def wide(tmp_path):
    def write(columns):
        path = tmp_path / "wide.csv"
        path.write_text("y," + ",".join(f"x{j}" for j in range(columns)) + "\n" + "1," * columns + "1\n")
        return path

    return write


@pytest.mark.parametrize(("columns", "right"), [(3000, "."), (100, ".^2"), (40, ".^40"), (14, "(.^14):(.^14)")])
def test_too_many_terms_are_refused_before_the_data_are_loaded(regdiag, wide, monkeypatch, columns, right):
    monkeypatch.setattr(Source, "load", lambda *_, **__: pytest.fail("loaded"))
    assert "2,000 design columns" in regdiag.error("fit", wide(columns), f"y ~ {right}")


def test_two_thousand_columns_pass_and_one_more_does_not(regdiag, table):
    path = table(y=np.arange(2000.0), x=np.arange(2000.0), name=[f"n{row}" for row in range(2000)])
    with loaded(path, "y ~ name") as sample:
        assert sample.design.model.layout.width == 2000
    assert "2,001 design columns, and the limit is 2,000" in regdiag.error("fit", path, "y ~ name + x")


def test_a_column_of_ids_is_named(regdiag, table):
    message = regdiag.error("fit", table(y=np.arange(2500.0), name=[f"n{row}" for row in range(2500)]), "y ~ name")
    assert "name has more levels than the limit of 2,000" in message
    assert "--id" in message


def test_a_wide_interaction_is_named(regdiag):
    message = regdiag.error("fit", "wages.csv", "wage ~ gender + factor(age):factor(experience)")
    assert "The widest term is factor(age):factor(experience)" in message


def test_the_length_of_a_formula(regdiag):
    formula = ("heat ~ ferrite" + " + ferrite" * 9000).ljust(100_000)
    assert regdiag.json("fit", "cement.csv", formula)["model"]["rank"] == 2
    assert "limit is 100,000" in regdiag.error("fit", "cement.csv", formula + " ")


@pytest.mark.parametrize(("opening", "closing"), [("(", ")"), ("abs(", ")"), ("I(1 + 1*", ")"), ("+", "")])
def test_nesting(regdiag, opening, closing):
    def nested(depth):
        return f"heat ~ {opening * depth}ferrite{closing * depth}"

    assert regdiag.json("fit", "cement.csv", nested(100))["model"]["rank"] == 2
    for depth in (101, 10_000):
        assert "limit is 100 levels" in regdiag.error("fit", "cement.csv", nested(depth))
