import errno
import json
import os
import stat
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regdiag.errors import UserError
from regdiag.render.delivery import deliver
from regdiag.render.destination import Destination
from regdiag.report import LazyTable


def to(format, path=None, *, plot_path=None, quiet=False):
    return Destination({str(path or "-"): format}, plot_paths=[str(plot_path)] if plot_path else [], quiet=quiet)


def rows_that_fail(error, *, after):
    def batches():
        yield from [pa.record_batch({"row": [1]})] * after
        raise error

    return LazyTable("predictions", batches)


def test_warnings_go_to_standard_error_unless_quiet(make_report, capsys):
    deliver(make_report(), to("table"))
    shown = capsys.readouterr()
    assert shown.err == "Warning: 4 rows have missing values.\n"
    assert shown.out.startswith("Chems ~")
    deliver(make_report(), to("table", quiet=True))
    assert capsys.readouterr() == (shown.out, "")


@pytest.mark.parametrize("format", ["json", "csv", "parquet"])
@pytest.mark.parametrize(
    ("error", "raised"),
    [(KeyboardInterrupt, KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left on device"), UserError)],
)
def test_a_failure_leaves_every_old_file_and_no_draft(make_report, make_rows, tmp_path, format, error, raised):
    old_files = [tmp_path / "attached.csv", tmp_path / f"out.{format}"]
    for file in old_files:
        file.write_text("old")
    attachments = {str(old_files[0]): make_rows({"row": [1]})}
    with pytest.raises(raised):
        deliver(make_report(export=rows_that_fail(error, after=2), attachments=attachments), to(format, old_files[1]))
    assert {file: file.read_text() for file in tmp_path.iterdir()} == dict.fromkeys(old_files, "old")


@pytest.mark.parametrize("format", ["json", "csv"])
def test_an_error_in_the_first_batch_leaves_standard_output_empty(make_report, capsys, format):
    with pytest.raises(UserError, match="bad row"):
        deliver(make_report(export=rows_that_fail(UserError("bad row"), after=0)), to(format))
    assert capsys.readouterr().out == ""


def test_a_write_error_names_the_file(make_report, tmp_path):
    with pytest.raises(UserError, match=r"Cannot write .*gone/out\.json: No such file"):
        deliver(make_report(), to("json", tmp_path / "gone" / "out.json"))


def test_a_link_is_followed_and_permissions_are_kept(make_report, tmp_path):
    target, link = tmp_path / "target.json", tmp_path / "link.json"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    deliver(make_report(), to("json", link))
    assert link.is_symlink()
    assert json.loads(target.read_text())["command"] == "test"
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_a_named_pipe_is_written_directly(make_report, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        deliver(make_report(), to("csv", pipe))
        assert reader.read().startswith(b"term,estimate\n")
    assert pipe.is_fifo()


def test_a_closed_pipe_is_left_to_the_caller(make_report):
    with pytest.raises(BrokenPipeError):
        deliver(make_report(export=rows_that_fail(BrokenPipeError, after=1)), to("csv"))


def test_parquet_holds_every_batch(make_report, make_rows, tmp_path):
    rows = make_rows({"id": ["=1", "b"], "x": [0.1, None]}, {"id": ["c"], "x": [2.0]})
    deliver(make_report(attachments={str(tmp_path / "rows.parquet"): rows}), to("table"))
    assert pq.read_table(tmp_path / "rows.parquet").to_pydict() == {"id": ["=1", "b", "c"], "x": [0.1, None, 2.0]}


def test_saving_no_figures_is_an_error(make_report, tmp_path, capsys):
    with pytest.raises(UserError, match="nothing to plot"):
        deliver(make_report(), to("table", plot_path=tmp_path / "plots.png"))
    assert capsys.readouterr().out == ""


def test_json_and_csv_load_no_heavy_library_and_write_utf8_in_any_locale():
    script = """
import sys
import numpy as np, pyarrow as pa
from regdiag.numerics import arrow
from regdiag.render.delivery import deliver
from regdiag.render.destination import Destination
from regdiag.report import LazyTable, Report

columns = [arrow.texts(["=\\u03bb", "\\x1b"]), arrow.from_numpy(np.array([1.5, np.nan]))]
rows = LazyTable("rows", lambda: iter([pa.RecordBatch.from_arrays(columns, ["id", "x"])]))
for format in ("json", "csv"):
    deliver(Report("fit", "", [], {"vcov": np.eye(2)}, [], rows), Destination({"-": format}))
sys.exit(", ".join({"rich", "jinja2", "matplotlib", "uniplot", "pandas"} & set(sys.modules)) or 0)
"""
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment, check=False)
    assert (run.returncode, run.stderr) == (0, b"")
    assert run.stdout.decode().count("=λ") == 2
