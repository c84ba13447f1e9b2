"""Tests of a logit, probit or Poisson model: its link, added terms, and the variance of counts."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.added_columns import add_columns, robust_lm_test
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.hypotheses import fresh_columns
from regdiag.diagnostics.result import TestResult
from regdiag.engine.columns import factor, moments
from regdiag.engine.plans import Plan, attempt, together
from regdiag.errors import Undefined
from regdiag.estimation.basis import Values
from regdiag.estimation.glm.fitting import GlmFit, with_columns
from regdiag.estimation.glm.newton import NoMaximum
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.distributions import two_sided_t_p


def link_reset(model: FittedModel) -> Plan[TestResult]:
    """Pregibon's (1980) link test, with further powers: a Wald test in the refitted model."""
    fit, count = _glm(model), model.power - 1
    found = yield from moments(fit.linear_predictor)
    mean, deviation = found.mean, found.deviation
    if deviation <= 1e-10 * (1 + abs(mean)):
        raise Undefined("the fitted values do not vary")
    # Where the model spans the constant and η, centring η changes no span, and keeps the digits.
    centre = 0 if fit.is_centred and not fit.model.equation.terms.offsets else mean / deviation

    def powers(block: Block) -> Floats:
        u = (fit.linear_predictor(block) - mean) / deviation
        columns = [((u + centre) / (1 + abs(centre))) ** 2]
        for _ in range(1, count):
            columns.append(columns[-1] * u)
        return side_by_side(*columns)

    return (yield from _test_columns(model, powers, count, "the powers of the linear predictor"))


def added_to_link(model: FittedModel) -> Plan[TestResult]:
    """Matches lmtest::waldtest on two glm fits in R."""
    layout, fresh = fresh_columns(model)
    result = yield from _test_columns(
        model, lambda block: layout.matrix(block)[:, fresh], len(fresh), "the added terms"
    )
    return result.with_details(terms=model.design.spec.model_text.added)


def dispersion(model: FittedModel) -> Plan[TestResult]:
    """Cameron and Trivedi's (1990) test against a variance of μ + αμ². Matches AER::dispersiontest(trafo=2) in R."""
    fit = _glm(model)

    def columns(block: Block) -> Floats:
        y, mean = fit.model.response(block), np.maximum(fit.fitted(block), 1e-100)
        return side_by_side(fit.likelihood.weighted(mean, block), fit.residuals(block) ** 2 - y / mean)

    (length, along), (_, rest) = yield from factor(columns)
    if not abs(rest) > 1e-12 * abs(along):
        raise Undefined("every row has the same excess variance")
    df = fit.n - 1
    statistic = float(np.sign(length) * along / abs(rest) * np.sqrt(df))
    tail = float(two_sided_t_p(statistic, df)) / 2
    details = {"alpha": float(along / length), "dispersion": fit.dispersion}
    return TestResult(statistic, "t", (df,), tail if statistic > 0 else 1 - tail, details)


def _glm(model: FittedModel) -> GlmFit:
    assert isinstance(model.fit, GlmFit), "the catalogue asks for a family"
    return model.fit


def _test_columns(model: FittedModel, columns: Values, count: int, what: str) -> Plan[TestResult]:
    fit, choice = _glm(model), model.covariance
    try:
        wider = yield from with_columns(fit, columns, count)
    except NoMaximum:
        raise Undefined(f"with {what} the response is separated") from None
    if wider.k <= fit.k:
        raise Undefined(f"the regressors already explain {what} exactly")
    estimates, score = yield from together(wider.estimates(choice), attempt(_score_test(model, columns, what)))
    tested = np.eye(len(wider.names))[-count:][wider.basis.kept[-count:]]
    gain = fit.deviance - wider.deviance + 2 * (wider.likelihood.saturated - fit.likelihood.saturated)
    explained = gain / fit.deviance if fit.deviance > 0 else 0.0
    return TestResult.wald(estimates.test(tested, np.zeros(len(tested))), explained=explained).with_robust_form(score)


def _score_test(model: FittedModel, columns: Values, what: str) -> Plan[TestResult]:
    """It keeps its size better than Wald's."""
    if model.covariance.allows_dependence:
        raise Undefined("it takes the rows to be independent")
    fit = model.fit
    return (yield from robust_lm_test((yield from add_columns(fit, fit.weighted_columns(columns), what))))
