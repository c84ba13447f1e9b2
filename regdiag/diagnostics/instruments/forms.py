"""The forms that tests of the mean and of the variance take in a model with instruments."""

from collections.abc import Sequence

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.layout import CodedTerm, Layout
from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.diagnostics.instruments.validity import stages_of
from regdiag.diagnostics.result import TestResult
from regdiag.engine.columns import extent, factor, moments
from regdiag.engine.plans import Plan, together, total
from regdiag.errors import Undefined, UserError
from regdiag.estimation.basis import Values
from regdiag.estimation.estimates import infer
from regdiag.estimators.instruments.two_stage import fit_two_stage
from regdiag.numerics.arrays import Floats, lengths, side_by_side
from regdiag.numerics.rank import INPUT_NOISE, inverse_form, span_of
from regdiag.records import replace


class _ComputedTerm(CodedTerm, frozen=True, eq=False):
    name: str
    values: Values

    @property
    def is_categorical(self) -> bool:
        return False

    @property
    def names(self) -> list[str]:
        return [self.name]

    def fill(self, columns: Floats, block: Block) -> None:
        columns[:, 0] = self.values(block)


def pesaran_taylor(model: FittedModel) -> Plan[TestResult]:
    """Pesaran and Taylor's (1999) RESET: powers of the forecast X̂β join the exogenous terms."""
    forecast, centre = yield from _forecast(model)
    if model.can_centre:
        centre = 0.0  # so that the test does not depend on the origin of y
    powers = [
        _ComputedTerm((), (), f"the forecast to the power {power}", _power(forecast, centre, power))
        for power in range(2, model.power + 1)
    ]
    return (yield from _test_exogenous(model, powers, "the powers of the forecasts"))


def added_exogenous(model: FittedModel) -> Plan[TestResult]:
    """The added terms are taken to be exogenous."""
    enlarged, present = model.design.enlarged, {term.variables for term in model.fit.model.layout.terms}
    assert enlarged is not None
    fresh = [term for term in enlarged.terms if term.variables not in present]
    result = yield from _test_exogenous(model, fresh, "the added terms")
    return result.with_details(terms=model.design.spec.model_text.added)


def pagan_hall(model: FittedModel) -> Plan[TestResult]:
    """Pagan and Hall's (1983) general test that the variance does not move with the instruments."""
    layout = model.design.skedastic or stages_of(model.estimation).first_stages[0].model.layout
    return (yield from _pagan_hall(model, Layout(False, layout.terms).matrix))


def pagan_hall_fitted(model: FittedModel) -> Plan[TestResult]:
    """The same test, on X̂β and its square."""
    forecast, _ = yield from _forecast(model)
    return (yield from _pagan_hall(model, lambda block: side_by_side(forecast(block), forecast(block) ** 2)))


def _forecast(model: FittedModel) -> Plan[tuple[Values, float]]:
    """X̂β standardised, and its mean in those units."""
    stages, fit = stages_of(model.estimation), model.fit
    scale = np.sqrt(max(fit.tss, fit.rss) / fit.weight_sum)

    def less(centre: float, block: Block) -> Floats:
        return np.asarray(fit.fitted_less(centre, block) - stages.unexplained(block) @ stages.slopes)

    found = yield from moments(lambda block: less(0.0, block) / scale)
    if found.deviation * scale <= fit.rounding / np.sqrt(fit.weight_sum):
        raise Undefined("the forecasts do not vary")
    mean, deviation = found.mean * scale, found.deviation * scale
    return (lambda block: block.remember(less, lambda: less(mean, block) / deviation)), mean / deviation


def _power(forecast: Values, centre: float, power: int) -> Values:
    return lambda block: ((forecast(block) + centre) / (1 + abs(centre))) ** 2 * forecast(block) ** (power - 2)


def _test_exogenous(model: FittedModel, terms: Sequence[CodedTerm], what: str) -> Plan[TestResult]:
    base = model.fit.model
    layout = replace(base.layout, terms=[*base.layout.terms, *terms])
    try:
        fit = (yield from fit_two_stage(replace(base, layout=layout), model.fit.weighting)).fit
    except UserError:
        raise Undefined(f"with {what} among its exogenous terms the model is not identified") from None
    tested = np.eye(len(fit.names))[len(model.fit.names) :][fit.basis.kept[len(model.fit.names) :]]
    if not len(tested):
        raise Undefined(f"the regressors already explain {what} exactly")
    estimates = yield from infer(fit, model.covariance)
    explained = max(0.0, 1 - fit.rss / model.fit.rss)
    return TestResult.wald(estimates.test(tested, np.zeros(len(tested))), explained=explained)


def _pagan_hall(model: FittedModel, indicators: Values) -> Plan[TestResult]:
    """Unlike Koenker's statistic, it allows for the error in β̂, which moves e² because X and e are correlated."""
    stages, fit, unit = stages_of(model.estimation), model.fit, unit_residuals(model.fit)
    spread = yield from extent(indicators)
    sizes = np.maximum(spread.high - spread.low, np.finfo(float).tiny)
    varies = spread.high > spread.low

    def centred(block: Block) -> Floats:
        return np.asarray(((indicators(block) - spread.mean) / sizes)[:, varies])

    if not varies.any():
        raise Undefined("no instrument varies")
    factored = yield from factor(lambda block: np.asfortranarray(centred(block)))
    offsets = (np.abs(spread.mean) / sizes)[varies] * np.sqrt(fit.n)
    whitener = span_of(factored, 64 * INPUT_NOISE * (lengths(factored) + offsets)).whitener
    if fit.n <= whitener.shape[1] + 1:
        raise Undefined(f"its regression has as many columns as there are rows, {fit.n}")

    def products(block: Block) -> Floats:
        e, q = unit(block)[:, None], fit.q(block)
        return np.asarray((centred(block) @ whitener).T @ side_by_side(e**2 - 1, q, stages.unprojected(block) * e))

    sums, (third, fourth) = yield from together(
        total(products), total(lambda block: np.array([(unit(block) ** power).sum() / fit.n for power in (3, 4)]))
    )
    overlap, slopes = np.split(sums[:, 1:], 2, axis=1)
    crossed = overlap @ slopes.T
    variance = (fourth - 1) * np.eye(len(sums)) - 2 * third * (crossed + crossed.T) + 4 * slopes @ slopes.T
    statistic = inverse_form(variance, sums[:, 0], floor=1e-12)
    if statistic is None:
        raise Undefined("the residuals are too few, or too alike in size, to estimate its variance")
    return TestResult.chi_squared(
        statistic, len(sums), r_squared=float(sums[:, 0] @ sums[:, 0] / (fit.n * (fourth - 1)))
    )
