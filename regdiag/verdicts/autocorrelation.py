"""Do the errors of a series depend on their own past?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regdiag.mentions import option
from regdiag.numerics.ar1_likelihood import whitened
from regdiag.numerics.arrays import side_by_side
from regdiag.numerics.distributions import chi_squared_p
from regdiag.numerics.ols import Ols
from regdiag.traits import Trait
from regdiag.verdicts.assessment import Assessment, Cure, Evidence, Remedy, Stage, nothing_found, with_covariance
from regdiag.verdicts.coverage import TOLERATED, allows_autocorrelation, serial_coverage
from regdiag.verdicts.missing_terms import lags
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.rewriting import with_terms
from regdiag.verdicts.stationarity import differencing

_FIRST_ORDER = 0.8  # its part of the chance of a false alarm
_MOST_LAGS = 12
_SLIGHT = 0.1


@dataclass(frozen=True)
class Autocorrelation(Evidence):
    lag: int
    correlation: float
    p_value: float
    biases: bool
    """The response's own lag is a regressor."""
    coverage: float | None
    """That the chosen covariance would give, if it is one for such errors."""


def check_autocorrelation(model: ModelUnderTest) -> Assessment:
    rows, covariance, ar1 = (
        model.subsample,
        model.estimates.covariance,
        model.estimation.has(Trait.MODELS_AUTOCORRELATION),
    )
    fit = whitened(rows.ols, model.estimation.fields["ar1"]["rho"], rows.starts) if ar1 else rows.ols
    earlier = side_by_side(
        *(rows.lagged(fit.residuals, lag + 1) for lag in range(np.clip(rows.n // 10, 1, _MOST_LAGS)))
    )
    correlations = fit.residuals @ earlier / fit.rss
    first, directions = _first_order_p(model, fit) / _FIRST_ORDER, fit.new_directions(earlier)
    higher = fit.classical_p(fit.share(directions), directions.shape[1]) / (1 - _FIRST_ORDER)
    if higher < model.alpha_per_check:
        higher = max(higher, fit.jackknife_p(directions) / (1 - _FIRST_ORDER))
    if min(first, higher) >= model.alpha_per_check:
        return nothing_found("independence")
    rho = float(correlations[0]) if ar1 else rows.ar1.rho
    if higher < first:  # the sum of the coefficients is the AR(1) that has the same long-run effect
        rho = max(rho, float(np.linalg.lstsq(earlier, fit.residuals)[0].sum()))
    coverage = None
    if allows_autocorrelation(rows, covariance):
        coverage = serial_coverage(rows, rho, model.level, covariance)
    lag = 0 if first < model.alpha_per_check else int(np.abs(correlations).argmax())
    p_value = min(first, higher)
    evidence = Autocorrelation(
        lag + 1, float(correlations[lag]), p_value, model.spec.equation.has_lagged_response, coverage
    )
    if max(np.abs(correlations).max(), abs(rho)) < _SLIGHT:
        return Assessment("independence", "caution", evidence)
    copes = coverage is not None and coverage >= model.level - TOLERATED
    if copes and not (evidence.biases and first < model.alpha_per_check):
        return Assessment("independence", "caution", evidence, is_allowed_for=True)
    return Assessment("independence", "violated", evidence, list(_cures(model, evidence, rho)))


def _first_order_p(model: ModelUnderTest, fit: Ols) -> float:
    """By the restricted likelihood ratio where the regressors are exogenous, and else as Breusch and Godfrey do."""
    rows = model.subsample
    if model.estimation.has(Trait.MODELS_AUTOCORRELATION) or model.spec.equation.has_lagged_response:
        directions = fit.new_directions(rows.lagged(fit.residuals))
        return max(fit.classical_p(fit.share(directions), directions.shape[1]), fit.jackknife_p(directions))
    shocks, earlier = rows.whitened.residuals**2 / fit.rss, rows.lagged(fit.residuals) ** 2 / fit.rss
    arch_factor = np.mean(shocks * earlier) / (shocks.mean() * earlier.mean())  # by which ARCH inflates the ratio
    return chi_squared_p(rows.ar1.likelihood_ratio(0) / max(1.0, float(arch_factor)), 1)


def _cures(model: ModelUnderTest, evidence: Autocorrelation, rho: float) -> Iterator[Cure]:
    """In order of preference: one that leaves the estimates as they are comes first, if its intervals hold."""

    def cure(remedy: Remedy, label: str, must_clear: str = "independence") -> Cure:
        return Cure("independence", evidence, remedy, Stage.DEPENDENCE, label, must_clear=must_clear)

    cosines = cure(with_covariance("ewc"), option("cov", "ewc"))
    if evidence.biases:
        # A further lag of every series is what AR(1) errors amount to.
        terms = [term for each in lags(model.subsample, model.regressors) for term in each.terms]
        for added in (terms[-1:], terms):
            yield cure(Remedy(with_terms(model.spec.equation, added)), " + ".join(added))
        yield cosines
        return
    if serial_coverage(model.subsample, rho, model.level) >= model.level - TOLERATED / 6:
        yield cosines
    if not model.estimation.has(Trait.MODELS_AUTOCORRELATION):
        cov = "hc3" if model.options.serial_cov else model.options.cov
        yield cure(with_covariance(cov, ar1=True), option("ar1", True))
        yield cure(with_covariance("ewc", ar1=True), f"{option('ar1', True)} and {option('cov', 'ewc')}")
    yield cosines
    yield from differencing(model, evidence, "independence")
