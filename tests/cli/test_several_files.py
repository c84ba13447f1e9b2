import json
import os

import pytest

MODEL = ("wages.csv", "wage ~ education")


def test_every_output_is_what_it_would_be_alone(regdiag, tmp_path):
    command = ("predict", *MODEL, "--new", "wages.csv")
    names = ["a.json", "a.csv", "a.md"]
    together = regdiag(*command, *(word for name in names for word in ("-o", tmp_path / name)), "-o", "-")
    assert together == regdiag(*command)
    for name, format in zip(names, ["json", "csv", "markdown"], strict=True):
        assert (tmp_path / name).read_text() == regdiag(*command, "--format", format).out


def test_a_fit_is_saved_whichever_output_comes_last(regdiag, tmp_path):
    assert regdiag("fit", *MODEL, "-o", tmp_path / "a.json", "-o", tmp_path / "a.txt").status == 0
    assert "predictor" in json.loads((tmp_path / "a.json").read_text())


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_no_file_is_replaced_when_a_later_output_fails(regdiag, tmp_path):
    old = {tmp_path / "rows.csv": "old", tmp_path / "a.json": "old"}
    for path, text in old.items():
        path.write_text(text)
    outputs = ("--rows", tmp_path / "rows.csv", "-o", tmp_path / "a.json", "-o", "/dev/full")
    assert "/dev/full" in regdiag.error("outliers", *MODEL, *outputs)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == old
