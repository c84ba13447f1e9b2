"""What each command is asked. An option that the chosen method would ignore is refused here, for every client.

It imports nothing heavy, as the command line's help reads it. None stands for an option that was not given.
"""

from regdiag.options.commands import FitOptions, ManyOptions, OutliersOptions, PredictOptions, TestOptions, options_of
from regdiag.options.model import WHICH_ROBUST, ModelOptions, comma_list
from regdiag.options.select import SelectOptions

__all__ = [
    "WHICH_ROBUST",
    "FitOptions",
    "ManyOptions",
    "ModelOptions",
    "OutliersOptions",
    "PredictOptions",
    "SelectOptions",
    "TestOptions",
    "comma_list",
    "options_of",
]
