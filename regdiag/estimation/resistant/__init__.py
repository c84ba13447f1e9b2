"""The MM-estimate: a linear fit that up to half of the rows cannot move."""

from regdiag.estimation.resistant.fit import ResistantFit
from regdiag.estimation.resistant.fitting import fit_resistant, kept_rows, rejected_by

__all__ = ["ResistantFit", "fit_resistant", "kept_rows", "rejected_by"]
