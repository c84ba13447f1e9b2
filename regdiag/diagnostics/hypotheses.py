"""Wald tests that the user states: linear equations in the coefficients, and further terms."""

import numpy as np

from regdiag.design.layout import Layout
from regdiag.diagnostics.added_columns import AugmentedFit, add_columns, wald_test
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.engine.columns import extent
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.estimation.restrictions import read_restrictions
from regdiag.mentions import option
from regdiag.numerics.arrays import lengths
from regdiag.numerics.rank import INPUT_NOISE, span_of
from regdiag.records import replace
from regdiag.traits import Trait


def hypothesis(model: FittedModel) -> Plan[TestResult]:
    """Matches car::linearHypothesis in R."""
    assert model.hypothesis is not None
    fit = model.fit
    equations = read_restrictions(model.hypothesis, fit, option("hypothesis"), whole_terms=True)
    whole = lengths((equations.multipliers @ fit.solution.basis.to_coefficients).T)
    free = span_of((equations.multipliers @ fit.bread).T, 1e-10 * whole)
    if model.estimation.has(Trait.RESTRICTED) and not free.kept.all():
        raise Undefined(f"{option('restrict')} already settles some of it")
    estimates = yield from model.estimates()
    result = TestResult.wald(estimates.test(equations.multipliers, equations.values), hypothesis=model.hypothesis)
    if not estimates.notes(model.level):
        return result
    if len(equations.values) > 1:
        return replace(result, note=f"{model.covariance.kind} tests one equation at a time, so this p is cr1's.")
    distances = equations.multipliers @ fit.mean.coefficients - equations.values
    found = estimates.inference(distances, equations.multipliers @ fit.bread, model.level)
    return replace(result, p_value=float(found["p_value"][0]))


def added(model: FittedModel) -> Plan[TestResult]:
    result = yield from wald_test((yield from with_added_terms(model)), model.covariance)
    return result.with_details(terms=model.design.spec.model_text.added)


def fresh_columns(model: FittedModel) -> tuple[Layout, list[int]]:
    """The layout with the added terms, and the places in it of the columns that the model lacks."""
    layout, present = model.design.enlarged, set(model.fit.model.layout.names)
    assert layout is not None
    fresh = [j for j, name in enumerate(layout.names) if j >= layout.intercept and name not in present]
    if not fresh:
        raise Undefined("the model already has those terms")
    return layout, fresh


def with_added_terms(model: FittedModel) -> Plan[AugmentedFit]:
    fit, (layout, fresh) = model.fit, fresh_columns(model)
    spread = yield from extent(lambda block: layout.matrix(block)[:, fresh])
    centre = spread.mean * model.can_centre
    size = np.maximum(spread.high - centre, centre - spread.low)
    size[size == 0] = 1
    return (
        yield from add_columns(
            fit,
            fit.weighted_columns(lambda block: (layout.matrix(block)[:, fresh] - centre) / size),
            "the added terms",
            noise=4 * INPUT_NOISE * np.abs(centre) / size,
        )
    )
