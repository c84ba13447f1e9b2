import csv
import io
import pickle
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from regdiag.engine.runner import Job
from regdiag.engine.threads import Threads
from regdiag.errors import UserError
from regdiag.sources.text import delimited

ROWS = 250_000
LARGE = "y,x,g,remark\n" + "".join(f"{row},{row % 7},g{row % 3},nothing to say\n" for row in range(ROWS))

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


@pytest.mark.parametrize(
    ("last", "field", "value"),
    [("1,2.5,g0,", "x", 2.5), ('1,"2,5",g0,', "x", 2.5), ("1,NA,g0,", "x", None), ("1,2,new,", "g", "new")],
)
def test_the_last_row_of_a_large_file_counts(read, last, field, value):
    result = read(LARGE + last, "y x g")
    assert len(result.loaded.frames.parts) > 1
    assert (result[field][-1], result.frame.rows[-1]) == (value, ROWS + 1)


def test_a_late_stray_has_its_line(read):
    assert f"line {ROWS + 2}:" in read.refusal(LARGE + "1,oops,g0,\n")


def test_a_late_cell_changes_how_the_first_is_read(read):
    rows = "1;1.234;01.02.2020;1\n" * 2000 + "1;0,5;01.13.2020;01\n"
    result = read("y;x;t;k\n" + rows, "y x t:time k:category")
    assert (result["x"][0], result["t:time"][0], result["k:category"][0]) == (1234, 18263, "1")


def test_preview_comes_before_the_rest_is_read(read):
    def refuse(frame):
        raise UserError(f"saw row {frame.rows[0]}")

    assert read.refusal(LARGE + "ragged,1\n1,1,a,\n", "y g", preview=refuse) == "saw row 1"


def test_a_large_row_group_comes_in_several_frames(read, tmp_path):
    pq.write_table(pa.table({"x": range(ROWS)}), path := tmp_path / "large.parquet")
    result = read(path, "x")
    assert len(result.loaded.frames.parts) > 1
    assert result["x"] == (result.frame.rows - 1).tolist()


def test_jobs_pickle(read, tmp_path):
    keep = Threads.keep

    def keep_copies(self, jobs, label):
        return keep(self, [Job(pickle.loads(pickle.dumps(job.call))) for job in jobs], label)

    pq.write_table(pa.table({"y": [1], "x": ["a"]}), path := tmp_path / "one.parquet")
    with mock.patch.object(Threads, "keep", keep_copies):
        assert read("y,x\n1,a\n")["x"] == read(path)["x"] == ["a"]


def outcome(read, content, fields, piece_bytes):
    with mock.patch.object(delimited, "PIECE_BYTES", piece_bytes):
        try:
            result = read(content, fields)
        except UserError as error:
            return str(error)
    return [result[field] for field in fields.split()], result.frame.rows.tolist(), result.warnings


@pytest.mark.parametrize(
    ("late", "expected"),
    [
        (" 2.5 ,1.5", [2.5]),
        ('"1e3",1.5', [1000]),
        ("NA,1.5", [None]),
        ("-,1.5", [None]),
        ('"$1,200.5",1.5', [1200.5]),
        ("5%,1.5", [0.05]),
        (",", []),
    ],
)
def test_late_cells_of_a_plain_column_are_read_like_early_ones(read, late, expected):
    plain = "".join(f"{row}.25,{row}.5\n" for row in range(600))
    with mock.patch.object(delimited, "PIECE_BYTES", 1_000):
        result = read(f"y,x\n{plain}{late}\n7.5,1.5\n", "y x")
    assert result["y"][599:] == [599.25, *expected, 7.5]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("block_bytes", [5, 41, 64])  # a line is longer than the first
def test_a_long_piece_is_read_in_parts(read, ending, block_bytes):
    lines = ["y,g", *(f"{row}.25,g{row}" for row in range(600)), ""]
    with mock.patch.multiple(delimited, PIECE_BYTES=1_000, _BLOCK_BYTES=block_bytes):
        result = read(ending.join(lines), "y g")
    assert (result["y"], result["g"]) == ([row + 0.25 for row in range(600)], [f"g{row}" for row in range(600)])


@pytest.mark.parametrize("lines", [1, 30, 400])
@pytest.mark.parametrize("before", [200, 1_000, 1_990])
def test_a_late_cell_of_many_lines_is_one_cell_wherever_the_pieces_end(read, lines, before):
    notes = ["a"] * 2_000
    notes[before] = "b" + "\n7.5,c" * lines  # each line looks like a row
    content = "y,note\n" + "".join(f'{row}.5,"{note}"\n' for row, note in enumerate(notes))
    with mock.patch.object(delimited, "PIECE_BYTES", 500):
        result = read(content, "y note:label")
    assert (result["y"], result["note:label"]) == ([row + 0.5 for row in range(2_000)], notes)


@pytest.mark.parametrize("before", [200, 1_000, 1_900, 1_999])
def test_a_quote_left_open_is_refused_wherever_the_pieces_end(read, before):
    content = "y,note\n" + "".join(f"{row}.5,{chr(34) * (row == before)}a\n" for row in range(2_000))
    with mock.patch.object(delimited, "PIECE_BYTES", 500):
        assert f"line {before + 2}: a quote opens" in read.refusal(content, "y note:label")


def test_a_plain_column_of_many_pieces_keeps_its_checks(read):
    plain = "".join(f"r,{row}.25,{row}.5\n" for row in range(600))
    with mock.patch.object(delimited, "PIECE_BYTES", 1_000):
        assert len(read(f"n,y,x\n{plain}Total,179850,180000\n", "y x")["y"]) == 600
        with pytest.raises(UserError, match="line 602"):
            read(f"n,y,x\n{plain}r,oops,1\nr,1,1\n", "y x")


@seeded
@given(
    rows=st.lists(st.tuples(st.floats(allow_nan=False), st.text('ab,;" \r\né', max_size=6)), min_size=1, max_size=4),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    piece_bytes=st.integers(1, 60),
)
def test_written_tables_are_read_back(read, rows, separator, ending, piece_bytes):
    written = io.StringIO()
    writer = csv.writer(written, delimiter=separator, lineterminator=ending, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([("y", "x"), *rows])
    with mock.patch.object(delimited, "PIECE_BYTES", piece_bytes):
        result = read(written.getvalue(), "y x:label", decimal=".")
    assert result["y"] == [number for number, _ in rows]
    assert result["x:label"] == [label.strip() or None for _, label in rows]


SCRAPS = [
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b" ",
    b".",
    b"%",
    b"NA",
    b"A",
    b"\xe9",
    b"\0",
    b"Total",
    b"1",
    b"-",
    b"/",
    b"",
]


@settings(seeded, max_examples=200)
@given(
    edits=st.lists(st.tuples(st.integers(0, 110), st.integers(0, 4), st.sampled_from(SCRAPS)), min_size=1, max_size=4),
    fields=st.sampled_from(["y x g", "y:number t:time t:label", "x:category g:group", "g"]),
    piece_bytes=st.integers(1, 60),
)
def test_mangled_tables_give_one_outcome_at_any_piece_size(read, edits, fields, piece_bytes):
    content = b'y,x,g,t\n1.5,2,a,2020-01-31\n2.5,"1,200",b,2020-02-29\n4,NA,"a",31.03.2020\n\n7,$5,"c\nd",2020-04-30\n'
    for start, length, scrap in edits:
        content = content[:start] + scrap + content[start + length :]
    assert outcome(read, content, fields, piece_bytes) == outcome(read, content, fields, 1 << 20)
