import json
import os
from dataclasses import dataclass
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the program itself, and before numpy loads
os.environ.pop("COLUMNS", None)

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from regdiag.cli.main import run

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def text(self):
        """Standard output without its line breaks and padding."""
        return " ".join(self.out.split())


class Regdiag:
    """Runs the command line in this process, in sample_data/."""

    def __init__(self, capture):
        self._capture = capture

    def __call__(self, *arguments):
        self._capture.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *self._capture.readouterr())

    def json(self, *arguments, status=0):
        outcome = self(*arguments, "--json")
        assert outcome.status == status, outcome.err
        return json.loads(outcome.out, parse_constant=pytest.fail)

    def error(self, *arguments):
        """The message of a run that must be refused."""
        outcome = self(*arguments)
        assert (outcome.status, outcome.out) == (2, ""), outcome.err
        return outcome.err


@pytest.fixture
def regdiag(capfd, monkeypatch):
    monkeypatch.chdir(ROOT / "sample_data")
    return Regdiag(capfd)


@pytest.fixture
def table(tmp_path):
    """Writes columns to a CSV file at full precision, and gives its path."""

    def write(name="table.csv", /, **columns):
        pd.DataFrame(columns).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write
