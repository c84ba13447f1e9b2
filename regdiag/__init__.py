"""Fit a regression and learn whether to trust it.

`fit`, `test`, `select`, `outliers` and `predict` are the five commands, with each option as a keyword.

>>> import regdiag
>>> checked = regdiag.test("wages.csv", "wage ~ education + age")
>>> checked.assumptions.loc["normality", "status"]
'caution'
"""

from typing import TYPE_CHECKING

__version__ = "0.4.3"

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

if TYPE_CHECKING:
    from regdiag.api import (
        Error,
        FitResults,
        OutliersResults,
        PredictResults,
        RegdiagWarning,
        Results,
        SelectResults,
        TestResults,
        fit,
        load,
        outliers,
        predict,
        select,
        test,
    )
else:
    # The command line imports this file too, and must not wait for pandas.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'regdiag' has no attribute {name!r}")
        import regdiag.api

        return getattr(regdiag.api, name)

    def __dir__():
        return [*__all__, "__version__"]
