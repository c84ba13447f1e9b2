import datetime
import decimal
import io
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack

import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from regdiag.sources.opening import open_source
from regdiag.sources.options import ReadOptions

CSV = b"y,x\n1,4\n2,7\n"
TABLE = pa.table({"y": [1, 2], "x": [4.0, 7.0]})


def write_compressed(path):
    with pa.output_stream(path) as stream:
        stream.write(CSV)


def write_stream(path):
    with pa.ipc.new_stream(path, TABLE.schema) as writer:
        writer.write(TABLE)


WRITERS = {
    "csv.gz": write_compressed,
    "csv.bz2": write_compressed,
    "csv.zst": write_compressed,
    "parquet": lambda path: pq.write_table(TABLE, path, row_group_size=1),
    "feather": lambda path: pyarrow.feather.write_feather(TABLE, path, chunksize=1),
    "arrows": write_stream,
    "dta": lambda path: TABLE.to_pandas().to_stata(path, version=118),
    "xlsx": lambda path: TABLE.to_pandas().to_excel(path),
}


@pytest.mark.parametrize("extension", WRITERS)
def test_formats_whole_and_cut_short(read, tmp_path, extension):
    WRITERS[extension](path := tmp_path / f"table.{extension}")
    result = read(path, "x y")
    assert (result["y"], result["x"]) == ([1, 2], [4, 7])
    assert read(path, "").loaded.rows == 2
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert path.name in read.refusal(path)


def test_parquet_types(read, tmp_path):
    columns = {
        "money": [decimal.Decimal("0.35"), None],
        "flag": [None, True],
        "day": [datetime.date(1970, 1, 3), None],
        "moment": [datetime.datetime(1970, 1, 2), datetime.datetime(1970, 1, 2, 12)],
        "size": pa.DictionaryArray.from_arrays([1, 0], ["9", "10"]),
        "whole": [3.0, 2.5],
        "id": [2**60, 2**60 + 1],
        "code": [-99, 5],
        "written": pa.array(["1,5", "2"], pa.large_string()),
        "nested": [[1], [2]],
        "nothing": [None, None],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "types.parquet")
    wanted = {
        "money": [0.35, None],
        "flag": [None, 1],
        "flag:label": [None, "TRUE"],
        "day": [2, None],
        "day:category": ["1970-01-03", None],
        "moment:time": [1, 1.5],
        "moment:label": ["1970-01-02", "1970-01-02 12:00:00"],
        "size": ["10", "9"],
        "size:number": [10, 9],
        "whole:label": ["3", "2.5"],
        "id:category": [str(2**60), str(2**60 + 1)],
        "code": [None, 5],
        "written": [1.5, 2],
        "nothing": [None, None],
    }
    result = read(path, " ".join(wanted), na=("-99",))
    assert {field: result[field] for field in wanted} == wanted
    assert (result.order("size"), result.kind("flag"), result.kind("day")) == (("9", "10"), "boolean", "date")
    assert list(result.warnings) == ["dates-as-days"]
    assert "'nested' is of type list" in read.refusal(path, "nested")
    assert "row 1: 'moment'" in read.refusal(path, "moment:number")


def test_workbook(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this book"])
    sheet = book.create_sheet("Sales")
    first, second = datetime.date(1970, 1, 2), datetime.date(1970, 1, 3)
    for row in [["Two\nlines"], [], ["y", "x", "day", "z"], [1.234, True, first, 1], [2, False, second, "#DIV/0!"]]:
        sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    result = read(path, "y x day day:label")
    assert (result["y"], result["x"], result["day"]) == ([1.234, 2], [1, 0], [1, 2])
    assert result["day:label"] == ["1970-01-02", "1970-01-03"]
    assert "'Sales'" in result.warnings["sheet-chosen"]
    assert read(path, sheet="2", decimal=",")["y"] == [1.234, 2]
    assert read(path, "y z", sheet="sales")["z"] == [1, None]
    assert "sheet 'Sales', row 4: 'day' holds '1970-01-02'" in read.refusal(path, "y day:number", sheet="sales")
    assert "Did you mean 'Sales'" in read.refusal(path, sheet="Sale")


def test_folders_and_patterns(read, tmp_path):
    (tmp_path / "part-10.csv").write_text("x;y\n9;3\n")
    (tmp_path / "part-2.csv").write_bytes(CSV)
    (tmp_path / "_log.csv").write_text("other\n")
    for location in (tmp_path, tmp_path / "part-*.csv"):
        result = read(location)
        assert (result["y"], result.frame.rows.tolist()) == ([1, 2, 3], [1, 2, 3])
    (tmp_path / "part-11.csv").write_text("y,x\n4,oops\n")
    assert "part-11.csv, line 2" in read.refusal(tmp_path)
    (tmp_path / "part-11.csv").write_text("y,x,z\n4,4,4\n")
    assert "part-11.csv" in read.refusal(tmp_path)
    assert "No file matches" in read.refusal(tmp_path / "*.tsv")
    assert "There is no file" in read.refusal(tmp_path / "absent.csv")


def test_files_whose_types_disagree(read, tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet")
    pq.write_table(pa.table({"y": [1, 2, 3], "x": list("abc")}), tmp_path / "b.parquet")
    assert "b.parquet, row 1" in read.refusal(tmp_path)


def test_piped_parquet_leaves_no_file_behind(read, tmp_path, monkeypatch):
    pq.write_table(TABLE, piped := io.BytesIO())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.getvalue())))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with ExitStack() as cleanup:
        source = open_source("-", ["x"], ReadOptions(), cleanup)
        assert (source.name, source.paths, read.load(source, "x")["x"]) == ("standard input", [], [4, 7])
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_process_substitution(read, tmp_path):
    outlet, inlet = os.pipe()
    with open(outlet, "rb"):
        with open(inlet, "wb") as pipe:
            pipe.write(CSV)
        assert read(tmp_path / f"/dev/fd/{outlet}")["x"] == [4, 7]


def test_clean_files_do_not_import_pandas(tmp_path):
    (tmp_path / "a.csv").write_text('y,g,t\n1.5,"é",2020-01-01\nNA,aB,2020-01-02\n')
    columns = {"y": [1.5, None], "g": pa.array(["é", "aB"]).dictionary_encode(), "t": [datetime.date.today()] * 2}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    script = """
import contextlib, sys
from regdiag.engine.threads import Threads
from regdiag.sources.frame import Field, Role
from regdiag.sources.opening import ReadOptions, open_source
fields = [Field("y", Role.CATEGORY), Field("g", Role.VALUE), Field("t", Role.TIME), Field("t", Role.LABEL)]
for path in sys.argv[1:]:
    open_source(path, ["y"], ReadOptions(), contextlib.ExitStack()).load(fields, Threads(1, 1 << 30))
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, *tmp_path.iterdir()], check=True)
