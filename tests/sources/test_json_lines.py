import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regdiag.sources.text import json_lines


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_keys_come_in_any_order_and_may_be_absent(read):
    written = lines({"y": 1, "x": "a\nb", "tags": [1]}, {"x": None, "y": 2.5, "tags": {}}, {"y": float("nan")}, {})
    for content in (written, "\ufeff" + written.replace("\n", "\r\n\r\n").strip(), gzip.compress(written.encode())):
        result = read(content)
        assert (result["y"], result["x"]) == ([1, 2.5, None, None], ["a\nb", None, None, None])
    assert read(written.encode("utf-16"), encoding="utf-16")["y"][:2] == [1, 2.5]


NUMBERS = st.none() | st.integers(-(10**6), 10**6) | st.floats(-1e6, 1e6)


@given(st.lists(st.tuples(NUMBERS, st.booleans()), min_size=1, max_size=30), st.integers(1, 100))
def test_types_may_change_from_piece_to_piece(read, monkeypatch, cells, size):
    monkeypatch.setattr(json_lines, "PIECE_BYTES", size)
    monkeypatch.setattr(json_lines, "SAMPLE_ROWS", 2)
    rows = [{"x": str(number) if is_quoted and number is not None else number} for number, is_quoted in cells]
    assert read(lines(*rows), "x")["x"] == [number for number, _ in cells]
    assert read(lines(*rows), "").loaded.rows == len(rows)


def test_long_ids_booleans_and_dates(read):
    rows = [{"id": 2**60 + k, "huge": 2**70 + k, "on": k == 1, "day": f"1970-01-0{k + 2}"} for k in range(2)]
    result = read(lines(*rows), "id:group huge:group on day:time")
    assert result["id:group"] + result["huge:group"] == [str(2**power + k) for power in (60, 70) for k in range(2)]
    assert (result.kind("on"), result["on"], result["day:time"]) == ("boolean", [0, 1], [1, 2])


def test_a_key_that_first_occurs_late(read):
    assert read(lines(*[{"y": 1}] * 1500, {"y": 2, "größe": 7}), "größe")["größe"][-2:] == [None, 7]


def test_a_folder(read, tmp_path):
    for part in (1, 2):
        (tmp_path / f"{part}.jsonl").write_text(lines({"y": part, "x": 0}))
    assert read(tmp_path)["y"] == [1, 2]


@pytest.mark.parametrize("before", [1, 1500])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"y": 1, "x": ', "line {} is not a whole JSON object"),
        (b"[1, 2]", "line {} is not a whole JSON object"),
        (b'{"y": 1, "x": "oops"}', "line {}: 'x' holds 'oops'"),
        (b'{"y": 1, "x": "caf\xe9"}', "not UTF-8"),
    ],
)
def test_a_bad_line_is_named(read, before, line, cause):
    content = lines(*({"y": 1, "x": k} for k in range(before))).encode() + b"\n" + line
    assert cause.format(before + 2) in read.refusal(content)


def test_other_json_is_refused_by_name(read, tmp_path):
    (path := tmp_path / "a.jsonl").write_text("// exported\n" + lines({"y": 1, "x": 2}))
    assert "line 1 is not a whole JSON object" in read.refusal(path)
    path.write_text(lines({"y": 1, "x": 2}), "utf-16")
    assert "not UTF-8" in read.refusal(path)
    assert "Save it as JSON Lines" in read.refusal('[{"y": 1, "x": 2}]')
    assert "one on each line" in read.refusal('{\n "y": [1], "x": [2]\n}')
    assert "'x' is of type struct" in read.refusal(lines({"y": 1, "x": {"a": 1}}))
    assert "Did you mean 'price'" in read.refusal(lines({"price": 1}), "prize")
