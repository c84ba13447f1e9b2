"""Compressed files, zip archives, folders and temporary copies."""

import csv
import gzip
import io
import lzma
import os
import struct
import tarfile
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from regdiag.errors import UserError
from regdiag.sources.files import Spool, reading

TABLE = b"y,x\n1,4\n2,7\n"
FRAME = pd.DataFrame({"y": [1, 2], "x": [4, 7]})


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def saved(write, **options):
    write(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


PACKED = {
    "xz": lzma.compress(TABLE),
    "gzip with padding": gzip.compress(TABLE) + bytes(512),
    "gzip in two members": gzip.compress(TABLE[:8]) + gzip.compress(TABLE[8:]),
    "zstd after a skippable frame": struct.pack("<II4x", 0x184D2A53, 4) + pa.compress(TABLE, "zstd", asbytes=True),
    "zip from a Mac": zipped({"a/t.csv": TABLE, "__MACOSX/": "", "__MACOSX/a/._t.csv": TABLE}),
    "zip with metadata": zipped({"about.csv": "y,note\n1,a\n", "t.CSV": TABLE, "read me.txt": b"caf\xe9", "a.pdf": ""}),
    "zip of a file without extension": zipped({"table": TABLE}),
    "zip of a workbook": zipped({"t.xlsx": saved(FRAME.to_excel, index=False)}),
    "zip of Parquet": zipped({"t.parquet": saved(FRAME.to_parquet)}),
}


@pytest.mark.parametrize("content", PACKED.values(), ids=PACKED)
def test_packed_files_give_the_same_table(read, content):
    result = read(content)
    assert (result["y"], result["x"]) == ([1, 2], [4, 7])


@pytest.mark.parametrize("kind", ["xz", "gzip in two members", "zstd after a skippable frame", "zip from a Mac"])
def test_a_packed_file_that_is_cut_short_is_refused(read, kind):
    assert "cut short or damaged" in read.refusal(PACKED[kind][:-9])


def test_an_old_stata_file_is_known_by_the_name_inside_its_suffix(read, tmp_path):
    FRAME.to_stata(path := tmp_path / "t.dta.gz", version=114)
    assert read(path)["x"] == [4, 7]


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"a.csv": TABLE, "b.csv": TABLE, "c.csv": "z\n1\n"}, "these columns: 'a.csv' and 'b.csv'."),
        ({"a.csv": "y,xx\n1,2\n"}, "a.csv has no column 'x'"),
        ({"a.csv": "y,z\n1,2\n", "b.csv": "x,z\n1,2\n"}, "b.csv has no column 'y'"),
        ({"a.pdf": "", "b.png": ""}, "holds no table"),
        ({}, "holds no table"),
        ({"inner.zip": zipped({"a.csv": TABLE})}, "inside another"),
    ],
)
def test_a_zip_needs_one_table_with_the_columns(read, members, words):
    assert words in read.refusal(zipped(members))


def test_a_tar_archive_is_refused_as_such(read, tmp_path):
    (tmp_path / "t.csv").write_bytes(TABLE)
    with tarfile.open(path := tmp_path / "t.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "t.csv", "t.csv")
    assert "is a tar archive" in read.refusal(path)


@pytest.mark.parametrize("start", [b"", b"RDX3\n"], ids=["rds", "RData"])
def test_an_r_data_file_is_refused_as_such(read, start):
    """It begins with its format and three versions. See R Internals, 'Serialization Formats'."""
    assert "is an R data file" in read.refusal(gzip.compress(start + b"X\n" + struct.pack(">3i", 3, 0x40301, 0x30500)))


def test_a_zip_with_a_password(read):
    content = bytearray(zipped({"a.csv": TABLE}))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    assert "password" in read.refusal(bytes(content))


def test_a_member_is_never_written_under_its_own_name(read, tmp_path, monkeypatch):
    (inner := tmp_path / "work" / "temp").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(inner))
    monkeypatch.chdir(inner)
    assert read(zipped({"../up.csv": TABLE, f"{tmp_path}/absolute.csv": "z\n1\n"}))["x"] == [4, 7]
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["data.csv"]


def test_a_temporary_copy_can_be_reopened_until_it_is_removed():
    with ExitStack() as cleanup:
        spool = Spool("data", cleanup)
        spool.write(TABLE)
        assert Path(spool.path).read_bytes() == TABLE
    assert not os.path.exists(spool.path)


def test_a_refusal_is_not_taken_for_damage():
    with pytest.raises(UserError, match=r"^As it is\.$"), reading("data", "Stata data", ValueError):
        raise UserError("As it is.")


def test_long_cells_are_read_without_changing_the_csv_limit(read):
    before = csv.field_size_limit()
    assert read(f'y,x\n1,"{"a" * 200_000}"\n\n , \n2,b\n')["y"] == [1, 2]
    assert csv.field_size_limit() == before < 200_000


@pytest.mark.parametrize("location", ["lake/t", "lake", "lake/t/data", "lake/**/*.parquet", "lake/t/data/*"])
@pytest.mark.parametrize(("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")])
def test_tables_that_keep_deleted_rows_are_refused(read, tmp_path, location, log, kind):
    for name in (log, "data/part-0.parquet"):
        (path := tmp_path / "lake/t" / name).parent.mkdir(parents=True)
        FRAME.to_parquet(path)
    assert f"{kind} table" in read.refusal(tmp_path / location)
    assert read(path)["x"] == [4, 7]


@pytest.mark.parametrize("location", ["run=1", "run=1/*/*/t.csv", "run=1/**/*.csv"])
def test_folders_below_the_one_given_become_columns(read, tmp_path, location):
    for name in ("year=2020/shop=A%2FB", "year=2021/shop=__HIVE_DEFAULT_PARTITION__"):
        (folder := tmp_path / "run=1" / name).mkdir(parents=True)
        (folder / "t.csv").write_bytes(b"A title\n" + TABLE)
    result = read(tmp_path / location, "y year shop")
    assert (result["year"], result["shop"]) == ([2020, 2020, 2021, 2021], ["A/B", "A/B", None, None])
    assert "no column 'run'" in read.refusal(tmp_path / location, "y run")


def test_an_xz_file_with_padding_between_its_parts_is_not_cut_short(read):
    parts = lzma.compress(b"y,x\n1,2\n"), lzma.compress(b"3,5\n")
    assert read(b"".join(parts))["y"] == [1, 3]
    assert "unpack it with xz" in read.refusal(bytes(4).join(parts))


def test_a_file_is_not_read_beside_its_compressed_copy(read, tmp_path):
    (tmp_path / "a.csv").write_text("y,x\n1,4\n")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"y,x\n1,4\n"))
    for location in (tmp_path, tmp_path / "a.*"):
        assert "compressed copy" in read.refusal(location)
    assert read(tmp_path / "*.gz")["y"] == [1]


@pytest.mark.parametrize("other", ["b.csv.zip", "c.txt"])
def test_a_folder_does_not_pass_over_a_table_of_another_kind(read, tmp_path, other):
    (tmp_path / "a.csv").write_text("y,x\n1,4\n")
    (tmp_path / "README.txt").write_text("Measurements of y and x\n")
    assert read(tmp_path)["y"] == [1]
    if other.endswith(".zip"):
        with zipfile.ZipFile(tmp_path / other, "w") as archive:
            archive.writestr("b.csv", "y,x\n2,7\n")
    else:
        (tmp_path / other).write_text("y\tx\n2\t7\n")
    assert f"{other} has the same columns" in read.refusal(tmp_path)
    assert read(tmp_path / "[abc].*")["y"] == [1, 2]


@pytest.mark.parametrize("pattern", ["*", "**/*.csv", "**"])
def test_a_pattern_leaves_out_the_bookkeeping_of_spark(read, tmp_path, pattern):
    (tmp_path / "_temporary/0").mkdir(parents=True)
    (tmp_path / "_SUCCESS").touch()
    for name, y in {"_2020.csv": 1, "part-0.csv": 2, "_temporary/0/part-0.csv": 3}.items():
        (tmp_path / name).write_text(f"y,x\n{y},4\n")
    assert read(tmp_path / pattern)["y"] == [1, 2]
    assert read(tmp_path / "_temporary/*/*.csv")["y"] == [3]


@pytest.mark.parametrize("first", ["a.{}", "000000_0"])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_parts_need_no_extension(read, tmp_path, kind, first):
    (tmp_path / "README").write_text("Measurements\n")
    (tmp_path / "_SUCCESS").touch()
    for name in (f"k=01/{first.format(kind)}", "k=2/000001_0"):
        (path := tmp_path / name).parent.mkdir()
        getattr(FRAME, f"to_{kind}")(path, index=False)
    result = read(tmp_path, "x k:label")
    assert (result["x"], result["k:label"]) == ([4, 7, 4, 7], ["01", "01", "2", "2"])
