"""Errors of a series that depend on their own past."""

from collections.abc import Iterator

import numpy as np

from regdiag.formatting import p_clause, percent
from regdiag.mentions import option
from regdiag.numerics.ar1_likelihood import whitened
from regdiag.numerics.arrays import side_by_side
from regdiag.numerics.distributions import chi_squared_p
from regdiag.numerics.ols import Ols
from regdiag.traits import Trait
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change, with_covariance
from regdiag.verdicts.check import SPOILS, Check, Finding, Stage, no_fault
from regdiag.verdicts.checks.dynamics import next_lag
from regdiag.verdicts.checks.unit_roots import differences
from regdiag.verdicts.coverage import allows_autocorrelation, serial_coverage
from regdiag.verdicts.variables import is_call
from regdiag.verdicts.wandering import is_calendar

_FIRST_ORDER = 0.8  # its part of the chance of a false alarm
_MOST_LAGS = 12
_TOLERATED = 0.06  # the shortfall in coverage of errors that are meant for a series; half as much for others


class Autocorrelation(Check):
    """Autocorrelation. The restricted likelihood ratio against ρ = 0, and a test of up to 12 lags. An effect holds if
    the coverage that this ρ implies for its errors is within 3 points of `--level`, or within 6 under `hac`, `ewc` and
    clusters that are runs of rows. The cure is `ewc` if its intervals would hold, and else `--ar1`."""

    assumption, stage, share_of_alpha = "independence", Stage.ERRORS, 0.25

    def find(self, case: Case, alpha: float) -> Finding | None:
        rows, covariance = case.rows, case.estimates.covariance
        if not rows.is_series:
            return None
        is_modelled = case.has(Trait.MODELS_AUTOCORRELATION)
        fit = whitened(rows.ols, case.estimation.fields["ar1"]["rho"], rows.starts) if is_modelled else rows.ols
        lags = range(np.clip(rows.n // 10, 1, _MOST_LAGS))
        earlier = side_by_side(*(rows.lagged(fit.residuals, lag + 1) for lag in lags))
        correlations = fit.residuals @ earlier / fit.rss
        first, directions = _first_order_p(case, fit) / _FIRST_ORDER, fit.new_directions(earlier)
        higher = fit.classical_p(fit.share(directions), directions.shape[1]) / (1 - _FIRST_ORDER)
        if higher < alpha:
            higher = max(higher, fit.jackknife_p(directions) / (1 - _FIRST_ORDER))
        if min(first, higher) >= alpha:
            return no_fault()
        rho = float(correlations[0]) if is_modelled else rows.ar1.rho
        if higher < first:  # the sum of the coefficients is the AR(1) that has the same long-run effect
            rho = max(rho, float(np.linalg.lstsq(earlier, fit.residuals)[0].sum()))
        lag = 0 if first < alpha else int(np.abs(correlations).argmax())
        which = f"Residuals {lag + 1} periods apart" if lag else "Neighbouring residuals"
        text = f"{which} are correlated ({correlations[lag]:.2f}, {p_clause(min(first, higher))})."
        is_large = max(np.abs(correlations).max(), abs(rho)) ** 2 >= SPOILS
        if case.spec.equation.has_lagged_response and first < alpha and is_large:
            text = f"{text} Beside the response's own lag, that biases the estimates."
            return Finding(text, changes=list(_further_lags(case)), spoils=True, overturns=case.every_effect)
        is_meant = allows_autocorrelation(rows, covariance)
        coverages = serial_coverage(case, rho, covariance)
        if is_modelled:  # the regressors are filtered too, and keep little of their persistence
            coverages = np.maximum(coverages, serial_coverage(case, rho * abs(rho), covariance))
        overturns = coverages < case.level - _TOLERATED / (1 if is_meant else 2)
        spoils = is_large and not is_meant
        if overturns.any():
            text = f"{text} An interval would hold the truth {percent(coverages.min())} of the time."
        elif case.question.has_focus or not spoils:
            return Finding(f"{text} The errors are near enough.", "caution")
        return Finding(text, changes=list(_cures(case, rho)), spoils=spoils, overturns=overturns)


def _first_order_p(case: Case, fit: Ols) -> float:
    """By the restricted likelihood ratio where the regressors are exogenous, and else as Breusch and Godfrey do."""
    rows = case.rows
    if fit is not rows.ols or case.spec.equation.has_lagged_response:
        directions = fit.new_directions(rows.lagged(fit.residuals))
        return max(fit.classical_p(fit.share(directions), directions.shape[1]), fit.jackknife_p(directions))
    shocks, earlier = rows.whitened.residuals**2 / fit.rss, rows.lagged(fit.residuals) ** 2 / fit.rss
    arch_factor = np.mean(shocks * earlier) / (shocks.mean() * earlier.mean())  # by which ARCH inflates the ratio
    return chi_squared_p(rows.ar1.likelihood_ratio(0) / max(1.0, float(arch_factor)), 1)


def _further_lags(case: Case) -> Iterator[Change]:
    """One more of every series is what AR(1) errors amount to."""
    series = [
        v.node for v in case.variables if not (v.levels or is_call(v.node, "lag") or is_calendar(v.node, case.spec))
    ]
    terms = [next_lag(case, node) for node in (case.spec.equation.response, *series)][: max(0, case.terms_to_spare)]
    if terms:
        yield Change(" + ".join(terms), terms)


def _cures(case: Case, rho: float) -> Iterator[Change]:
    """One that leaves the estimates as they are comes first, if its intervals hold."""
    cosines = with_covariance("ewc", cluster=())
    if case.has(Trait.MODELS_AUTOCORRELATION) or serial_coverage(case, rho).min() >= case.level - _TOLERATED / 6:
        yield cosines
    yield with_covariance("hc3" if case.options.serial_cov else case.options.cov, option("ar1", True), ar1=True)
    yield from differences(case) if case.residuals.wandering else ()
    yield cosines
    yield from differences(case)
