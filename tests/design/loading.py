from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.sample import prepare
from regdiag.design.spec import ModelText
from regdiag.engine.threads import Threads
from regdiag.estimators import named
from regdiag.sources.opening import open_source
from regdiag.sources.options import ReadOptions

SAMPLE_DATA = Path(__file__).parents[2] / "sample_data"


@contextmanager
def loaded(path, formula, *, chunk_rows=None, family=None, **options):
    """The Sample that a command would work on."""
    parsed = ParsedFormula(ModelText(formula, traits=named([family or "ols"]).traits, **options))
    with ExitStack() as cleanup, Threads(1, 1 << 30) as runner:
        source = open_source(str(path), parsed.required_names, ReadOptions(), cleanup)
        yield prepare(parsed, source, runner, chunk_rows)


def column(report, field="estimate", of="coefficients"):
    """One field of every record in a report, with NaN for null."""
    return np.array([record[field] for record in report[of]], dtype=float)


def terms(report):
    return [record["term"] for record in report["coefficients"]]


def codes(report):
    return [warning["code"] for warning in report["warnings"]]


def least_squares(y, *columns):
    """Coefficients on a constant and the columns."""
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), *columns]), np.asarray(y, dtype=float))[0]


def simulated(n=48):
    """y on x and z with unequal variance, and columns to serve as weights, categories and times."""
    random = np.random.default_rng(1)
    x, z, e = random.normal(size=(3, n))
    roles = {"w": random.uniform(0.5, 3, n), "g": np.resize(list("abc"), n), "t": np.arange(n)}
    days = (np.datetime64("2020-01-01") + np.arange(n)).astype(str)
    return pd.DataFrame({"y": 1 + x - z + e * np.exp(x / 2), "x": x, "z": z, **roles, "day": days})
