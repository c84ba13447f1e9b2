import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regdiag.language.equations import linear_equations
from regdiag.language.parser import parse_expression, spell_name

NAMES = ["Intercept", "x", "I(x^2)", "g[a, b]", "x:g[a, b]", "poly(z, 2)[1]", "`my col`", "e1", "g[1-2]"]


@pytest.mark.parametrize(
    ("text", "equations"),
    [
        ("x", [({"x": 1}, 0)]),
        ("X == 1e1", [({"x": 1}, 10)]),
        ("x = e1 = 2", [({"x": 1, "e1": -1}, 0), ({"e1": 1}, 2)]),
        ("-(x - 3)/2 = 2^2*e1 + log(1)", [({"x": -0.5, "e1": -4}, -1.5)]),
        ("I( x ^ 2 ) = pi", [({"I(x^2)": 1}, np.pi)]),
        ("x:g[a, b] + g[a, b] = 1, g[1-2]", [({"x:g[a, b]": 1, "g[a, b]": 1}, 1), ({"g[1-2]": 1}, 0)]),
        ("poly(z,2)[1] = `my col`*3", [({"poly(z, 2)[1]": 1, "`my col`": -3}, 0)]),
    ],
)
def test_coefficients_are_named_as_they_are_printed(text, equations):
    multipliers, values = linear_equations(text, NAMES, "--restrict")
    assert multipliers.tolist() == [[row.get(name, 0) for name in NAMES] for row, _ in equations]
    assert values.tolist() == [value for _, value in equations]


@given(st.text(min_size=1) | st.sampled_from([".", "TRUE", "a.b", ".5", "1a", "a`b", "größe", "价格", "a−b"]))
def test_any_column_can_be_spelt(name):
    assert parse_expression(spell_name(name), "It").name == name
