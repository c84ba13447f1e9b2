"""The term algebra, the coding of categories and the learnt transforms, against R's model.matrix."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.engine.gather import gather
from tests.design.loading import SAMPLE_DATA, loaded

CASES = json.loads((Path(__file__).parent / "reference.json").read_text())
LEARNT = [right for right, case in CASES.items() if "new" in case]
WAGES = SAMPLE_DATA / "wages.csv"


@pytest.mark.parametrize(("right", "chunk_rows"), [*((each, None) for each in CASES), *((each, 7) for each in LEARNT)])
def test_columns_are_those_of_r(right, chunk_rows):
    with loaded(WAGES, f"wage ~ {right}", chunk_rows=chunk_rows) as sample:
        layout = sample.design.model.layout
        matrix = sample.run(gather(layout.matrix))
    # R runs a variable and its level together, and gives a basis of one column no number.
    names = [re.sub(r"[\[\]]", "", name).replace("Intercept", "(Intercept)") for name in layout.names]
    assert [name.removesuffix("1") for name in names] == [name.removesuffix("1") for name in CASES[right]["names"]]
    assert np.sin(np.arange(1, 535)) @ matrix == pytest.approx(CASES[right]["fingerprint"], rel=1e-9, abs=1e-11)


@pytest.mark.parametrize("right", LEARNT)
def test_new_rows_beyond_the_range_use_the_saved_constants(right, table):
    with loaded(WAGES, f"wage ~ {right}") as sample:
        design = Design.from_json(json.loads(json.dumps(sample.design.to_json())))
    changed = {"education": [0, 12, 25], "experience": [-5, 17.5, 70], "age": [10, 40, 90]}
    wages = pd.read_csv(WAGES)
    with loaded(table(**pd.concat([wages[:3].assign(**changed), wages])), f"wage ~ {right}") as others:
        frame = next(others.unmasked.stream(lambda frame: frame[:3], ""))
    matrix = design.model.layout.matrix(Block(frame, np.arange(3), design.codebook.learnt))
    assert matrix == pytest.approx(np.array(CASES[right]["new"]), rel=1e-9, abs=1e-12)
