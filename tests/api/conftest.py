from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def command(regdiag):
    """The command line, under a name that does not hide the package."""
    return regdiag


@pytest.fixture
def wages():
    return pd.read_csv(Path(__file__).parents[2] / "sample_data" / "wages.csv")
