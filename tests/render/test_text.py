import math

import pytest

from regdiag.render.cells import spell
from regdiag.render.text import printable, shortened
from regdiag.report import Column


def test_controls_are_spelt_out_and_letters_are_left():
    assert printable("é中χ²\x1b[0m\n\x9b\u202e\udcff") == r"é中χ²\x1b[0m\n\x9b\u202e\udcff"


def test_a_long_name_keeps_both_ends():
    assert shortened("region[south atlantic]", 12) == "region…ntic]"


@pytest.mark.parametrize(
    ("cell", "kind", "digits", "expected"),
    [
        (0.0004, "p", 4, "< 0.001"),
        (0.0341, "p", 4, "0.034"),
        (1.23456e-30, "p", 5, "1.2346e-30"),
        (0.0, "p", 8, "< 0.001"),
        (123456.7, "number", 4, "123457"),
        (-3.598, "statistic", 4, "-3.60"),
        (2.5e15, "statistic", 4, "2.500e+15"),
        (3, "number", 4, "3"),
        (3.0, "integer", 4, "3"),
        (math.nan, "integer", 4, "–"),
        (None, "text", 4, "–"),
    ],
)
def test_cells(cell, kind, digits, expected):
    assert spell(cell, Column("", kind), digits) == expected
