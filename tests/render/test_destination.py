import os

import pytest

from regdiag.errors import UserError
from regdiag.render.destination import destination_of
from regdiag.render.files import refuse_overwriting


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def choose(path=None, command="outliers", **options):
    return destination_of(command, {"output": [path] if path else [], **options})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "table"),
        ({"path": "a.txt"}, "table"),
        ({"path": "a.JSON"}, "json"),
        ({"path": "a.md"}, "markdown"),
        ({"path": "a.tex", "format": "latex"}, "latex"),
        ({"path": "a.out", "format": "csv"}, "csv"),
        ({"path": "a.parquet", "command": "predict"}, "parquet"),
        ({"path": os.devnull}, "table"),
    ],
)
def test_format_follows_the_option_or_the_extension(options, expected):
    assert choose(**options).formats == {expected}


def test_a_dash_is_standard_output():
    assert choose(path="-").paths == []


def test_figures_are_wanted_only_where_they_are_shown():
    assert not choose(format="json").wants_figures
    assert all(choose(**options).wants_figures for options in ({"plot": True}, {"save_plot": ["a.svg"]}))
    assert choose(path="a.html").wants_figures


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "a.xlsx"}, "add format="),
        ({"path": "a.csv", "format": "json"}, "contradicts"),
        ({"path": "a.parquet"}, "cannot be written as Parquet"),
        ({"path": "nowhere/a.csv"}, "no folder"),
        ({"path": ".", "format": "csv"}, "names a folder"),
        ({"path": "a.csv", "rows": "./a.csv"}, "Two outputs"),
        ({"plot": True, "format": "json"}, "save_plot="),
        ({"save_plot": ["a.jpg"]}, ".png, .svg or .pdf"),
        ({"rows": "a.json"}, ".csv or .parquet"),
    ],
)
def test_an_output_that_cannot_be_delivered_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        choose(**options)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_an_unwritable_folder_is_refused(tmp_path):
    (tmp_path / "locked").mkdir(mode=0o555)
    with pytest.raises(UserError, match="not writable"):
        choose(path="locked/a.csv")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_protected_through_links(tmp_path, link):
    (tmp_path / "data.csv").write_text("y,x\n")
    link("data.csv", "alias.csv")
    refuse_overwriting(["new.csv", "-"], ["data.csv", "-"])
    with pytest.raises(UserError, match="would overwrite the input"):
        refuse_overwriting(["alias.csv"], ["data.csv"])


def test_a_named_format_is_for_the_outputs_whose_names_tell_none():
    chosen = choose(format="markdown", output=["a.json", "-", "a.out"])
    assert chosen.reports == {"a.json": "json", "-": "markdown", "a.out": "markdown"}
    with pytest.raises(UserError, match="Two outputs"):
        choose(output=["a.json", "a.json"])
