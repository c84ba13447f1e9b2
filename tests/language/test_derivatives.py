import numpy as np
import pytest

from regdiag.language.binding import Binder
from regdiag.language.derivatives import derivatives
from regdiag.language.evaluate import Scope, evaluate
from regdiag.language.functions import ELEMENTARY
from regdiag.language.parser import parse_expression
from regdiag.language.syntax import fields_in
from regdiag.sources.frame import Frame


def at(function, text, x, **parameters):
    node = Binder(lambda _: True, parameters=parameters).bind(parse_expression(text, "the mean"))
    frame = Frame(dict.fromkeys(fields_in(node), np.array(x, dtype=float)), np.arange(len(x)) + 1)
    return function(node, Scope(frame, parameters=parameters))


@pytest.mark.parametrize(
    "text",
    [
        *(f"{function}((a*x + b)/3)" for function in ELEMENTARY),
        "a - b + x - a*b/x/(a + x)",
        "-a^2 + +b",
        "x^a * b^x * (a*x)^(b/x)",
        "log(a*x, b + 1)",
        "I(a*x) + abs(b - x)",
        "pmin(a*x, b, 1) + pmax(x - a, b)",
        "ifelse(x > a, a*x, exp(b)) * (x < 2 | !(x > 0))",
        "coalesce(sqrt(x - a), b*x)",
        "a + 0*x",
    ],
)
def test_matches_central_differences(text):
    x, a, b, h = [0.3, 1.1, 2.9], 0.7, 0.6, 1e-6
    by_a = at(evaluate, text, x, a=a + h, b=b) - at(evaluate, text, x, a=a - h, b=b)
    by_b = at(evaluate, text, x, a=a, b=b + h) - at(evaluate, text, x, a=a, b=b - h)
    expected = np.column_stack([by_a, by_b]) / (2 * h)
    assert at(derivatives, text, x, a=a, b=b) == pytest.approx(expected, rel=1e-7, abs=1e-9)


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("x^b", 0, 0),
        ("(b*x)^0.5", 0, 0),
        ("sqrt(b*x)", 0, 0),
        ("exp(-b/x)", 0, 0),
        ("1/(1 + (3/x)^b)", 0, 0),
        ("1/(1 + exp(b*x))", 1000, 0),
        ("(x - b)^3", -1, -27),
        ("(x - b)^2", 2, 0),
        ("(x - b)^1", 2, -1),
        ("(x - b)^0", 2, 0),
        ("ifelse(x > 0, b*log(x), b)", -1, 1),
        ("b*x*1e-200", 3, 3e-200),
    ],
)
def test_awkward_points(text, x, expected):
    assert at(derivatives, text, [x], b=2.0)[0, 0] == pytest.approx(expected, rel=1e-15, abs=0)


@pytest.mark.parametrize(("text", "x"), [("x^b", -1), ("b*x", np.nan), ("pmax(b, x)", np.nan)])
def test_undefined_is_nan(text, x):
    assert np.isnan(at(derivatives, text, [x], b=2.0)).all()
