"""A fit with its covariance: standard errors, tests of coefficients, and the summary figures."""

import math
from functools import cached_property

import numpy as np
from msgspec import Struct

from regdiag.engine.plans import Plan, attempt, known, together
from regdiag.errors import Undefined, UserError
from regdiag.estimation.covariance import (
    Covariance,
    CovarianceChoice,
    Wald,
    estimate_covariance,
    without_negative_variances,
)
from regdiag.estimation.covariance.choice import plan_at
from regdiag.estimation.covariance.resampling import Resampling
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, ratio
from regdiag.numerics.closed_forms import least_squares_summary
from regdiag.numerics.distributions import t_critical, two_sided_t_p


class Estimates(Struct, frozen=True, eq=False, dict=True):
    fit: RegressionFit
    covariance: Covariance
    resampling: Resampling | Undefined | None = None
    """Where the covariance's kind finds its own p-values and limits: the means, or why there are none."""

    @cached_property
    def std_errors(self) -> Floats:
        """Zero for a coefficient that a restriction fixes, and NaN for one that has no error."""
        errors = np.sqrt(self.covariance.variances(self.fit.bread))
        return np.where(self.fit.basis.kept, errors, np.nan)

    @property
    def statistics(self) -> Floats:
        return ratio(self.fit.coefficients, self.std_errors)

    @cached_property
    def dfs(self) -> Floats:
        """Of each coefficient's t."""
        return self.covariance.dfs(self.fit.bread)

    @cached_property
    def p_values(self) -> Floats:
        return self._p_values(self.fit.coefficients, self.fit.bread, self.std_errors, self.dfs)

    def p_value(self, column: int) -> float:
        """Of one coefficient, where those of all would take long."""
        own, contrast = [column], self.fit.bread[[column]]
        dfs = self.covariance.dfs(contrast)
        return float(self._p_values(self.fit.coefficients[own], contrast, self.std_errors[own], dfs)[0])

    @property
    def vcov(self) -> Floats:
        mapping = self.fit.bread
        matrix = mapping @ self.covariance.matrix @ mapping.T
        unknown = np.isnan(self.std_errors)
        return np.where(unknown | unknown[:, None], np.nan, (matrix + matrix.T) / 2)

    def intervals(self, level: float) -> tuple[Floats, Floats]:
        low, high = self._limits(self.fit.coefficients, self.fit.bread, self.std_errors, self.dfs, level)
        for name, limits in self.fit.intervals.items():
            low[self.fit.names.index(name)], high[self.fit.names.index(name)] = limits
        return low, high

    def ratios(self, level: float) -> tuple[Floats, ...]:
        """The exponentials of the coefficients and of their limits."""
        with np.errstate(over="ignore"):
            return tuple(np.exp(logs) for logs in (self.fit.coefficients, *self.intervals(level)))

    def inference(self, values: Floats, contrasts: Floats, level: float) -> dict[str, Floats]:
        """For functions of the estimates, from their values and their gradients in the basis: the delta method."""
        errors, dfs = np.sqrt(self.covariance.variances(contrasts)), self.covariance.dfs(contrasts)
        low, high = self._limits(values, contrasts, errors, dfs, level)
        return {
            "estimate": values,
            "std_error": errors,
            "statistic": ratio(values, errors),
            "p_value": self._p_values(values, contrasts, errors, dfs),
            "conf_low": low,
            "conf_high": high,
        }

    def notes(self, level: float) -> list[str]:
        """Where the p-values and limits come from, if not from t."""
        if not self._resampled or self.covariance.undefined:
            return []
        return [f"{self._resampled.describe(level)} Everything else is from cr1."]

    @property
    def _resampled(self) -> Resampling | None:
        return None if isinstance(self.resampling, Undefined) else self.resampling

    def _p_values(self, values: Floats, contrasts: Floats, errors: Floats, dfs: Floats) -> Floats:
        p_values, has_error = two_sided_t_p(ratio(values, errors), dfs), errors > 0
        if self._resampled:
            own = self._resampled.p_values(values[has_error], contrasts[has_error])
            p_values[has_error] = np.where(np.isnan(own), p_values[has_error], own)
        return p_values

    def _limits(self, values: Floats, contrasts: Floats, errors: Floats, dfs: Floats, level: float) -> Floats:
        """The lower ones, and the upper."""
        margins, has_error = _margins(level, dfs, errors), errors > 0
        limits = np.column_stack([values - margins, values + margins])
        if self._resampled:
            own = self._resampled.limits(values[has_error], contrasts[has_error], level)
            limits[has_error] = np.where(np.isnan(own), limits[has_error], own)
        return limits.T

    @cached_property
    def overall_f(self) -> Wald:
        if self.fit.overall_contrasts is None:
            raise Undefined("the model without regressors is not a special case of this one")
        return self.covariance.wald(*self.fit.overall_contrasts)

    def test(self, multipliers: Floats, values: Floats) -> Wald:
        """That `multipliers` @ β = `values`, where the rows are independent."""
        distances = multipliers @ self.fit.mean.coefficients - values
        return self.covariance.wald(multipliers @ self.fit.bread, distances)

    def summary(self) -> dict[str, float]:
        return dict(self._summary)

    @cached_property
    def _summary(self) -> dict[str, float]:
        fit = self.fit
        rss = 0.0 if fit.is_exact else fit.rss
        unexplained = rss / fit.tss if fit.tss > fit.rounding**2 else math.nan
        try:
            overall = self.overall_f
            f_statistic, f_p_value = overall.f, overall.p_value
        except Undefined:
            f_statistic = f_p_value = math.nan
        figures = least_squares_summary(
            rss,
            unexplained,
            (f_statistic, f_p_value),
            fit.n,
            fit.k,
            fit.df_residual,
            fit.solution.log_weight_sum,
            centred=fit.is_centred,
        )
        return fit.summary({name: float(value) for name, value in figures.items()} | {"sigma": math.sqrt(fit.variance)})


def _margins(level: float, dfs: Floats, errors: Floats) -> Floats:
    """What a restriction fixes has no degrees of freedom under cr2, and needs none."""
    return np.asarray([t_critical(level, df) for df in np.where(np.isnan(dfs), 1, dfs)] * errors)


def infer(fit: RegressionFit, choice: CovarianceChoice) -> Plan[Estimates]:
    method = choice.declared.resampling
    covariance, resampling = yield from together(
        estimate_covariance(choice, fit), attempt(plan_at(method)(fit, choice)) if method else known(None)
    )
    return Estimates(fit, without_negative_variances(covariance, fit.bread), resampling)


def require_estimated(fit: RegressionFit, multipliers: Floats, option: str) -> None:
    """Refuse equations that involve a coefficient with no estimate or no error."""
    for name, involved, kept in zip(fit.names, np.count_nonzero(multipliers, axis=0), fit.basis.kept, strict=True):
        if involved and not kept:
            why = "has no standard error" if name in fit.intervals else "is aliased: other terms explain it exactly"
            raise UserError(f"{option} cannot involve {name}, which {why}.")
