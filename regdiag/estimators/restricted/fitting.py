"""Moves the unrestricted fit to the nearest point that meets the restrictions."""

from contextlib import suppress

import numpy as np

from regdiag.engine.plans import Plan, known
from regdiag.errors import Undefined, UserError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.linear import beside_constant
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.restrictions import Restrictions, error_scales, read_restrictions
from regdiag.estimation.result import Description, Estimation, Problem, Records
from regdiag.estimation.solution import LinearPredictor
from regdiag.estimators.least_squares.fitting import LeastSquaresEstimation
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats
from regdiag.numerics.rank import span_of
from regdiag.records import replace
from regdiag.report import Paragraph


class RestrictedEstimation(LeastSquaresEstimation, frozen=True, eq=False):
    free: RegressionFit
    restrictions: Restrictions

    @classmethod
    def from_fit(cls, estimator: Estimator, problem: Problem, fit: RegressionFit) -> Plan[Estimation]:
        restrictions = read_restrictions(estimator.options["restrict"], fit, option("restrict"))
        return known(cls(estimator, problem, restricted_least_squares(fit, restrictions), fit, restrictions))

    @property
    def unrestricted(self) -> RegressionFit:
        return self.free

    def describe(self, estimates: Estimates, records: Records) -> Plan[Description]:
        text = f"Restricted to {self.estimator.options['restrict']}."
        free = yield from infer(self.unrestricted, self.estimator.covariance)
        with suppress(Undefined):
            wald = free.test(self.restrictions.multipliers, self.restrictions.values)
            text += f" Against the unrestricted fit, {wald}. A false restriction biases the estimates."
        return Description({}, [Paragraph(text)])


class MinimumDistanceEstimation(RestrictedEstimation, frozen=True, eq=False):
    """The covariance decides the estimates, so another one gives other estimates."""

    own: Estimates

    @classmethod
    def from_fit(cls, estimator: Estimator, problem: Problem, fit: RegressionFit) -> Plan[Estimation]:
        restrictions = read_restrictions(estimator.options["restrict"], fit, option("restrict"))
        own = minimum_distance((yield from infer(fit, estimator.covariance)), restrictions)
        return cls(estimator, problem, own.fit, fit, restrictions, own)

    def estimates(self, choice: CovarianceChoice | None = None) -> Plan[Estimates]:
        if choice is None:
            return self.own
        return minimum_distance((yield from infer(self.unrestricted, choice)), self.restrictions)

    def estimates_with_check(self) -> Plan[tuple[Estimates, Estimates | None]]:
        return known((self.own, None))


class RestrictedPredictor(LinearPredictor, frozen=True, eq=False, kw_only=True):
    """It reports a coefficient that is fixed outright as exactly the value that was asked for."""

    is_fixed: Bools
    fixed_values: Floats

    @property
    def coefficients(self) -> Floats:
        return np.where(self.is_fixed, self.fixed_values, super().coefficients)


def restricted_least_squares(fit: RegressionFit, restrictions: Restrictions) -> RegressionFit:
    bound, _, gaps = _split_directions(fit, restrictions)
    return _moved(fit, restrictions, bound @ gaps)


def minimum_distance(unrestricted: Estimates, restrictions: Restrictions) -> Estimates:
    """The nearest point that meets the restrictions, in the metric of the unrestricted covariance."""
    fit, covariance = unrestricted.fit, unrestricted.covariance
    try:
        unrestricted.test(restrictions.multipliers, restrictions.values)
    except Undefined as reason:
        raise UserError(
            f"Minimum distance is undefined here: {reason}. Try {option('restrict_method', 'rls')}."
        ) from None
    bound, free, gaps = _split_directions(fit, restrictions)
    gain = np.linalg.solve(bound.T @ covariance.matrix @ bound, bound.T @ covariance.matrix).T
    restricted = _moved(fit, restrictions, gain @ gaps)
    left = free.T @ (np.eye(len(gain)) - gain @ bound.T)
    return Estimates(restricted, covariance.mapped(left, restricted.df_residual))


def _split_directions(fit: RegressionFit, restrictions: Restrictions) -> tuple[Floats, Floats, Floats]:
    """The directions of the basis that the restrictions bind, those left free, and how far to go along the first."""
    count = len(restrictions.values)
    directions, scales = np.linalg.qr((restrictions.multipliers @ fit.basis.to_coefficients).T, mode="complete")
    gaps = np.linalg.solve(scales[:count].T, restrictions.values - restrictions.multipliers @ fit.mean.coefficients)
    return directions[:, :count], directions[:, count:], gaps


def _moved(fit: RegressionFit, restrictions: Restrictions, step: Floats) -> RegressionFit:
    bound, free, _ = _split_directions(fit, restrictions)
    solution, scales = fit.solution, error_scales(fit)
    scaled = (restrictions.multipliers * scales).T
    implied = span_of(np.hstack([scaled, np.eye(len(scales))]), np.zeros(len(restrictions.values)))
    is_fixed = implied.residual_lengths < 1e-12
    fixed_values = np.array([float(f"{value:.15g}") for value in restrictions.values @ implied.coefficients * scales])
    line = solution.line
    mean = RestrictedPredictor(
        line.columns,
        line.level,
        line.slopes + fit.basis.whitener @ step,
        is_fixed=is_fixed,
        fixed_values=fixed_values,
        target_effects=line.target_effects,
    )
    constant = solution.constant
    keeps_constant = constant is None or np.linalg.norm(constant @ bound) < 1e-10 * np.linalg.norm(constant)
    slopes = None
    if keeps_constant and not restrictions.values.any() and free.size:
        slopes = beside_constant((solution.effects + step) @ free, None if constant is None else constant @ free)
    return replace(
        fit,
        mean=mean,
        basis=replace(fit.basis, whitener=fit.basis.whitener @ free),
        k=free.shape[1] + solution.rank - solution.basis.rank,
        rss=fit.rss + float(step @ step),
        overall_contrasts=slopes,
        fixed=[name for name, fixed in zip(fit.names, is_fixed, strict=True) if fixed],
    )
