import json
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CASES = json.loads((HERE / "reference.json").read_text())


def check(report, case):
    for field, expected in case["predictions"].items():
        assert [row[field] for row in report["predictions"]] == pytest.approx(expected, rel=1e-8, abs=0), field


@pytest.mark.parametrize("chunking", [[], ["--chunk-rows", 7]], ids=["whole", "chunked"])
@pytest.mark.parametrize("name", CASES)
def test_from_data(regdiag, name, chunking):
    case = CASES[name]
    check(regdiag.json("predict", *case["fit"], "--new", HERE / "new.csv", *case["options"], *chunking), case)


@pytest.mark.parametrize("name", CASES)
def test_from_a_saved_fit(regdiag, tmp_path, name):
    case = CASES[name]
    assert regdiag("fit", *case["fit"], "-o", tmp_path / "fit.json").status == 0
    check(regdiag.json("predict", tmp_path / "fit.json", "--new", HERE / "new.csv", *case["options"]), case)
