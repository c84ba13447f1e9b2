import io
import json

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from regdiag.render.json_output import on_one_line, write_json


def written(report):
    sink = io.BytesIO()
    write_json(report, sink)
    return sink.getvalue().decode()


def test_the_document_stands_between_the_header_and_the_warnings(make_report):
    document = json.loads(written(make_report()))
    assert list(document) == ["schema_version", "regdiag_version", "command", "coefficients", "warnings"]
    assert document["coefficients"] == [{"term": "SMB", "estimate": -0.1 - 0.2}]
    assert document["warnings"] == [{"code": "rows-dropped", "message": "4 rows have missing values."}]


def test_numpy_values_are_converted_and_the_undefined_is_null(make_report):
    fields = {
        "vcov": np.array([[0.5, np.nan], [-np.inf, 2.5]], order="F"),
        "mixed": (np.int64(3), np.bool_(True), np.float64("inf"), None),
        "empty": [{}, [], np.empty((0, 2)), np.empty(0)],
    }
    text = written(make_report(document=fields))
    assert "\n    [0.5, null],\n    [null, 2.5]\n" in text
    assert json.loads(text)["mixed"] == [3, True, None, None]
    assert json.loads(text)["empty"] == [{}, [], [], []]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_arrays_keep_every_bit(values):
    assert json.loads(on_one_line(np.array(values))) == values


def test_rows_are_streamed_as_objects(make_report, make_rows):
    first = pa.record_batch({"id": ["a", None], "x": [0.1, None], "far": [True, None], "flags": [["big"], []]})
    second = pa.record_batch({"id": ['"\\\n\x1b\u202e'], "x": [1e300], "far": [False], "flags": [["a", "b"]]})
    text = written(make_report(export=make_rows(first.slice(0, 0), first, second)))
    assert json.loads(text)["predictions"] == first.to_pylist() + second.to_pylist()
    assert text.isascii()


def test_a_name_that_is_not_utf_8_survives(make_report):
    fields = {"source": "caf\udce9.csv", "files": ["caf\udce9.csv", 1.5]}
    assert json.loads(written(make_report(document=fields))).items() >= fields.items()


def test_no_rows_are_an_empty_list(make_report, make_rows):
    assert json.loads(written(make_report(export=make_rows({"x": []}))))["predictions"] == []
