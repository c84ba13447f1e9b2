import csv
import io

import numpy as np
import pytest

from regdiag.render.csv_output import write_records, write_rows


def read_back(write, table):
    sink = io.BytesIO()
    write(table, sink)
    return list(csv.reader(io.StringIO(sink.getvalue().decode(), newline="")))


def test_records_are_flattened_at_full_precision():
    records = [
        {"name": "white", "df": np.array([2, 9]), "details": {"r2": -0.1 - 0.2}, "reject": True},
        {"name": "reset", "df": [], "details": {"power": 3}, "reject": np.nan},
    ]
    assert read_back(write_records, records) == [
        ["name", "df", "details.r2", "reject", "details.power"],
        ["white", "2;9", "-0.30000000000000004", "true", ""],
        ["reset", "", "", "", "3"],
    ]


def test_rows_have_one_header_and_are_flattened(make_rows):
    batch = {"x": [-0.1, np.nan], "flags": [["a", "b"], []], "dfbetas": [{"SMB": 0.5}, {"SMB": None}]}
    body = [["-0.1", "a;b", "0.5"], ["", "", ""]]
    assert read_back(write_rows, make_rows(batch, batch)) == [["x", "flags", "dfbetas.SMB"], *body, *body]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((formula, "'" + formula) for formula in ("=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1")),
        *((harmless, harmless) for harmless in ("-5", "-1.5e-3", 'a,"b"\nc', "a=b")),
        ("\x1b[31m", "\\x1b[31m"),
    ],
)
def test_no_cell_or_heading_is_a_live_formula(make_rows, text, expected):
    table = [[expected], ["plain"], [expected]]
    assert read_back(write_records, [{text: "plain"}, {text: text}]) == table
    assert read_back(write_rows, make_rows({text: ["plain", text]})) == table
