"""The Python interface: keywords in, results out. Its names are used as `regdiag.fit` and so on."""

from regdiag.api.command_results import OutliersResults, SelectResults, TestResults
from regdiag.api.fit_results import FitResults
from regdiag.api.functions import fit, load, outliers, predict, select, test
from regdiag.api.results import PredictResults, Results
from regdiag.api.running import RegdiagWarning
from regdiag.errors import UserError as Error

__all__ = [
    "Error",
    "FitResults",
    "OutliersResults",
    "PredictResults",
    "RegdiagWarning",
    "Results",
    "SelectResults",
    "TestResults",
    "fit",
    "load",
    "outliers",
    "predict",
    "select",
    "test",
]
