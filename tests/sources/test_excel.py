import datetime
import struct
import zipfile

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900


@pytest.fixture
def book(tmp_path):
    def write(rows, merged=(), rewrite=(b"", b"")):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        for cells in merged:
            workbook.active.merge_cells(cells)
        workbook.save(tmp_path / "draft.xlsx")
        with zipfile.ZipFile(tmp_path / "draft.xlsx") as draft, zipfile.ZipFile(tmp_path / "book.xlsx", "w") as final:
            for name in draft.namelist():
                final.writestr(name, draft.read(name).replace(b"<v />", b"<v></v>").replace(*rewrite))
        return tmp_path / "book.xlsx"

    return write


@pytest.mark.parametrize("na", [None, ("",)])
def test_error_cells_are_missing(read, book, na):
    result = read(book([["y", "x"], [1, "a"], ["#REF!", "#VALUE!"], [3, "#N/A"], ["#DIV/0!", "b"]]), na=na)
    assert (result["y"], result["x"]) == ([1, None, 3, None], ["a", None, None, "b"])


def test_a_merged_label_belongs_to_every_row_that_it_spans(read, book):
    rows = [["x", "y"], [], ["coast", 1], [None, 2], [None, 3], [None, 4], ["hills", 5], [None, 6]]
    result = read(book(rows, ["A1:A2", "B1:B2", "A3:A5", "A7:A8"]))
    assert result["x"] == ["coast", "coast", "coast", None, "hills", "hills"]


def test_a_record_merged_over_two_rows_counts_once(read, book):
    path = book([["y", "x"], [1, 2], [], [3, 5], [], [4, 9]], ["A2:A3", "B2:B3", "A4:A5", "B4:B5"])
    assert read(path)["y"] == [1, 3, 4]


def test_a_header_of_two_rows_has_the_names_merged_down_into_it(read, book):
    result = read(book([["y", "Score"], [None, "x", "z"], [5, 1, 2], [6, 3, 4]], ["A1:A2", "B1:C1"]))
    assert (result["y"], result["x"], result.warnings) == ([5, 6], [1, 3], {})


def test_a_merged_name_stays_out_of_a_row_of_units(read, book):
    result = read(book([["x", "y"], [None, "kg"], ["a", 1], ["b", 3]], ["A1:A2"]))
    assert (result["x"], list(result.warnings)) == (["a", "b"], ["subheader-skipped"])


def test_durations_count_in_days(read, book):
    result = read(book([["y", "x"], [datetime.timedelta(hours=36), datetime.time(6)]]))
    assert (result["y"], result["x"]) == ([1.5], [0.25])


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_times_of_day_keep_their_sign_and_run_past_midnight(read, tmp_path, epoch):
    days, workbook = [-1.5, -0.25, 0, 0.75, 1, 1.25], openpyxl.Workbook()
    workbook.epoch = epoch
    for row, value in enumerate(["x", *days], 1):
        workbook.active.cell(row, 2, value).number_format = "h:mm"
    workbook.save(path := tmp_path / "book.xlsx")
    assert read(path, "x")["x"] == days


@pytest.mark.parametrize("stored", [b"<v></v>", b"", b"<v>0</v>"])
def test_a_formula_needs_a_saved_result(read, book, stored):
    path = book([["y", "x"], [1, 2], [2, "=A3*2"]], rewrite=(b"<v></v>", stored))
    assert "row 3: 'x' holds a formula with no saved result" in read.refusal(path)
    assert read(path, "y")["y"] == [1, 2]


def test_saved_results_are_read(read, book):
    rows = [["y", "x"], [1, 2], [2, "=A3*2"]]
    assert read(book(rows, rewrite=(b"<v></v>", b"<v>4</v>")))["x"] == [2, 4]
    assert read(book(rows, rewrite=(b'"B3"><f>', b'"B3" t="str"><f>')))["x"] == [2, None]


def test_a_password_is_named(read, tmp_path):
    """An encrypted workbook is a compound file with a stream called EncryptedPackage. See [MS-CFB]."""
    free, end = 0xFFFFFFFF, 0xFFFFFFFE

    def entry(name, kind, child):
        written = (name + "\0").encode("utf-16-le")
        return struct.pack("<64sHBB3I36xIQ", written, len(written), kind, 1, free, free, child, end, 0)

    signature = bytes.fromhex("d0cf11e0a1b11ae1")
    header = struct.pack("<8s16x5H6x10I", signature, 62, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0, 0)
    sectors = [header, struct.pack("<2I", 0xFFFFFFFD, end)]
    directory = (entry("Root Entry", 5, 1) + entry("EncryptedPackage", 2, free)).ljust(512, b"\0")
    (path := tmp_path / "book.xlsx").write_bytes(b"".join(each.ljust(512, b"\xff") for each in sectors) + directory)
    assert "protected by a password" in read.refusal(path)


def test_dates_are_dates_though_the_first_workbook_has_only_one(read, book, tmp_path):
    days = [datetime.date(1970, 1, day) for day in (2, 3, 5)]
    book([["y", "x"], [1, days[0]]]).rename(tmp_path / "part-1.xlsx")
    book([["x", "y"], [days[1], 2], [days[2], 3]]).rename(tmp_path / "part-2.xlsx")
    assert read(tmp_path / "part-*.xlsx")["x"] == [1, 2, 4]


def test_a_number_cell_is_never_taken_for_a_thousand(read, book):
    path = book([["y", "x"], [1.234, "0,5"], [2, "1,5"]])
    assert "one decimal mark" in read.refusal(path)
    assert read(path, decimal=",")["y"] == [1.234, 2]
    assert read(path, "y:label", decimal=".")["y:label"] == ["1.234", "2"]
