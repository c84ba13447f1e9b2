"""Looking at part of a source, and loading it again."""

from contextlib import ExitStack

import pandas as pd
import pytest

from regdiag.engine.threads import Threads
from regdiag.sources.arrow.in_memory import memory_source
from regdiag.sources.frame import Field, Kind, Role
from regdiag.sources.loading import Loading
from regdiag.sources.opening import open_source
from regdiag.sources.options import ReadOptions


def test_the_first_rows_of_several_files(read, tmp_path):
    (tmp_path / "1.csv").write_text("y;x;z\n1;NA;a\n2;0,5;b\n")
    (tmp_path / "2.csv").write_text("z;x;y\nc;1,5;3\nd;2,5;4\n")
    with ExitStack() as cleanup:
        source = open_source(str(tmp_path), ["y"], ReadOptions(), cleanup)
        head = read.load(source.head(["z", "x"], 3), "x z")
        assert (head["x"], head["z"], head.frame.rows.tolist()) == ([None, 0.5, 1.5], ["a", "b", "c"], [1, 2, 3])
        assert source.first_cells(["x", "z"]) == {"x": [], "z": ["a"]}


def test_loaded_numbers_serve_either_role_but_codes_do_not(monkeypatch):
    source = memory_source(pd.DataFrame({"x": [1.5, 2], "g": pd.Categorical([3, 4])}), "data", [], ReadOptions())
    x, g = Field("x", Role.VALUE), Field("g", Role.VALUE)
    with Threads(1, 1 << 28) as runner:
        source.load([x._replace(role=Role.NUMBER), g._replace(role=Role.NUMBER)], runner)
        with monkeypatch.context() as patch:
            patch.setattr(Loading, "run", lambda *_: pytest.fail("read again"))
            (columns,) = source.load([x], runner).frames.stream(lambda frame: frame.columns, "")
        assert {field: values.tolist() for field, values in columns.items()} == {x: [1.5, 2]}
        assert source.load([g], runner).types[g].kind is Kind.TEXT
