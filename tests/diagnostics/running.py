"""Runs tests through the Python interface."""

import warnings
from pathlib import Path

import pandas as pd
import pytest

import regdiag

MACRO = pd.read_csv(Path(__file__).parents[2] / "sample_data" / "us-macro.csv")
CHUNKS = pytest.mark.parametrize("chunk_rows", [None, 13], ids=["whole", "chunked"])


def report(data, formula, tests=None, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return regdiag.test(data, formula, test=tests, **options)


def run(data, formula, tests=None, **options):
    """The tests' records, by name."""
    return {test["name"]: test for test in report(data, formula, tests, **options).to_dict()["tests"]}
