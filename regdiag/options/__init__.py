"""What each command is asked. An option that the chosen method would ignore is refused here, for every client.

It imports nothing heavy, as the command line's help reads it. None stands for an option that was not given.
"""

from regdiag.options.fit import FitOptions
from regdiag.options.model import ModelOptions, comma_list
from regdiag.options.outliers import OutliersOptions
from regdiag.options.predict import PredictOptions
from regdiag.options.select import SelectOptions
from regdiag.options.shared import ManyOptions
from regdiag.options.test import TestOptions

__all__ = [
    "FitOptions",
    "ManyOptions",
    "ModelOptions",
    "OutliersOptions",
    "PredictOptions",
    "SelectOptions",
    "TestOptions",
    "comma_list",
]
