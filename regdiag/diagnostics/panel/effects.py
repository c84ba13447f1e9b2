"""Do the units of a panel have effects of their own, and do those move with the regressors?"""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.added_columns import add_columns, wald_test
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.panel.units import units_of
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.estimation.absorb.absorption import absorption_of
from regdiag.estimation.absorb.demeaning import demean
from regdiag.estimation.covariance import Wald
from regdiag.estimation.least_squares import solve
from regdiag.estimation.solution import LinearPredictor
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, lengths
from regdiag.traits import Trait

_ABSORBED = "the model already has an effect for each unit"


def unit_effects(model: FittedModel) -> Plan[TestResult]:
    """The classical F for unit dummies added to the model. Matches plm::pFtest in R."""
    fit = model.fit
    _require_pooled(model)
    if model.estimation.has(Trait.MODELS_AUTOCORRELATION):
        raise Undefined(f"it needs the rows as they are, and {option('ar1', True)} transforms them")
    if type(fit.mean) is not LinearPredictor:
        raise Undefined("it needs a linear model without restrictions")
    units = yield from units_of(model)
    within = yield from absorption_of([*(fit.within.terms if fit.within else ()), units], fit.weighting)
    apart = yield from solve(fit.model.layout, fit.model.target, fit.weighting, intercept=False, within=within)
    added, df = apart.rank - fit.k, fit.n - apart.rank
    if added <= 0:
        raise Undefined(_ABSORBED)
    if df <= 0:
        raise Undefined("there are too few rows for each unit to add unit effects")
    if apart.rss <= apart.rounding**2:
        raise Undefined("with unit effects the model fits exactly")
    f = max(0.0, fit.rss - apart.rss) / added / (apart.rss / df)
    # Between the errors of two rows of one unit, as the analysis of variance estimates it.
    correlation = max(0.0, f - 1) / (max(0.0, f - 1) + fit.n / units.count)
    return TestResult.wald(Wald(f * added, added, df), units=units.count, correlation=correlation)


def mundlak(model: FittedModel) -> Plan[TestResult]:
    """Mundlak's (1978) F for the unit means of the regressors. Under a random intercept, its levels are the units."""
    fit, can_centre = model.fit, model.can_centre
    _require_pooled(model)
    if not fit.is_linear:
        raise Undefined("it needs a linear model")
    units = yield from absorption_of([(yield from units_of(model, model.design.spec.random))], fit.weighting)
    x = yield from demean(units, fit.model.layout.matrix)
    varying = np.flatnonzero(fit.solution.basis.kept & (np.sqrt(np.diag(x.gram)) > x.noise))
    if not len(varying):
        raise Undefined("no regressor varies within units")
    effects, root = x.explained.effects, np.sqrt(units.weight_sum)
    # Means that hardly differ must keep some length, or their rounding would pass for a column.
    spreads = x.centred_lengths[varying] / root
    levels = np.ones(len(varying)) if can_centre else effects.shift[varying] / spreads
    sizes = np.hypot(
        lengths(effects.tables[0][:, varying] * np.sqrt(units.weights[0])[:, None]), levels * spreads * root
    )
    is_nonzero = sizes > x.noise[varying]
    varying, spreads, levels, sizes = (values[is_nonzero] for values in (varying, spreads, levels, sizes))
    if not len(varying):
        raise Undefined("the unit means of the regressors are all zero")

    def means(block: Block) -> Floats:
        return np.asarray(effects.summed(block)[:, varying] / spreads + levels)

    augmented = yield from add_columns(fit, fit.weighted_columns(means), "their unit means", x.noise[varying] / sizes)
    terms = [fit.names[column] for column in varying[augmented.span.kept]]
    return (yield from wald_test(augmented, model.covariance)).with_details(means_of=terms)


def _require_pooled(model: FittedModel) -> None:
    spec = model.design.spec
    if any(spec.unit in term for term in spec.absorbed):
        raise Undefined(_ABSORBED)
