"""A column that cannot be read is an error for that column alone."""

from contextlib import ExitStack

import openpyxl
import pandas as pd
import pytest

from regdiag.errors import UserError
from regdiag.sources.arrow.in_memory import memory_source
from regdiag.sources.opening import open_source
from regdiag.sources.options import ReadOptions

LISTS = pd.DataFrame({"bad": [[1], [2]], "x": [4, 7]})


def with_formula(path):
    book = openpyxl.Workbook()
    for row in [["bad", "x"], ["=B2", 4], ["=B3", 7]]:
        book.active.append(row)
    book.save(path)


WRITERS = {
    "cp1252": lambda path: path.write_bytes(b"bad,x\ncaf\xe9,4\ntea,7\n"),
    "twice": lambda path: path.write_text("bad,x,bad\n1,4,2\n3,7,5\n"),
    "formula": with_formula,
    "parquet": LISTS.to_parquet,
}


@pytest.mark.parametrize("fault", [*WRITERS, "frame"])
def test_the_other_columns_stay_usable(read, tmp_path, fault):
    with ExitStack() as cleanup:
        if fault == "frame":
            source = memory_source(LISTS, "data", ["x"], ReadOptions())
        else:
            WRITERS[fault](path := tmp_path / "table")
            source = open_source(str(path), ["x"], ReadOptions(), cleanup)
        for view in (lambda name: source, lambda name: source.head([name], 10)):
            with pytest.raises(UserError):
                read.load(view("bad"), "bad:group")
            assert read.load(view("x"), "x")["x"] == [4, 7]
        assert (source.count_rows(10), source.first_cells(["x"])["x"][0]) == (2, "4")


def test_an_unused_infinity_passes_quietly(regdiag, table):
    rows = range(60)
    path = table(y=[row**2 % 7 for row in rows], x=[row % 11 for row in rows], year=[*rows[1:], float("inf")])
    outcome = regdiag("test", path, "y ~ x")
    assert (outcome.status, outcome.err) == (0, "")
