"""Least squares on the model that a search ends with."""

from regdiag.design.design import Design
from regdiag.engine.plans import Plan
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.estimator import column_weights
from regdiag.estimation.linear import fit_linear
from regdiag.selection.results import SearchResult


def refit(design: Design, result: SearchResult, choice: CovarianceChoice) -> Plan[Estimates]:
    """The selected model. Under a penalty or an average it is the full one, with classical errors."""
    if result.has_own_coefficients:
        model, choice = design.model, CovarianceChoice()
    else:
        model = design.model_of(result.selected.space.equation_of(result.selected.terms))
    fit = yield from fit_linear(model, column_weights(design))
    return (yield from infer(fit, choice))
