"""The model in logs, as a rival to the model in levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from regdiag.language.syntax import Node, fields_in
from regdiag.numerics.arrays import Floats
from regdiag.numerics.ols import Ols
from regdiag.verdicts.assessment import Remedy
from regdiag.verdicts.regressors import MainEffect, can_take_log, is_wide
from regdiag.verdicts.rewriting import is_calendar, log_of, with_logs
from regdiag.verdicts.subsample import Subsample

_POISSON_STEPS = 8
_FEW_VALUES = 8  # such as a number of bedrooms, which no one would read in logs


@dataclass(frozen=True, eq=False)
class InLogs:
    logged: Sequence[Node]
    remedy: Remedy
    gain: float
    """The fall in BIC. Both models have as many coefficients, but a tie goes to the one with fewer logs."""
    fitted: Floats
    """In levels. If the mean is linear, these add nothing to it (MacKinnon, White and Davidson 1983)."""

    @property
    def labels(self) -> list[str]:
        return list(map(log_of, self.logged))

    def as_column(self, rows: Subsample) -> Floats:
        """Its fitted values, to add to the model in levels."""
        return rows.weighted_within(self.fitted / np.abs(self.fitted).max())


def models_in_logs(rows: Subsample, effects: Sequence[MainEffect]) -> Iterator[InLogs]:
    """With the log of each regressor in turn, and of the response: alone, and with all the regressors."""
    fit, equation = rows.fit, rows.spec.equation
    if not fit.is_centred or equation.terms.offsets:
        return
    y, matrix = fit.model.response(rows.block), fit.model.layout.matrix(rows.block)
    positive = [each for each in effects if each.is_continuous and _stands_alone(each, rows)]
    positive = [
        each
        for each in positive
        if can_take_log(each.variable, each.values) and len(np.unique(each.values)) > _FEW_VALUES
    ]
    wide = [each for each in positive if is_wide(each.values)]

    def fitted_with(chosen: Sequence[MainEffect], *, logs_response: bool) -> InLogs:
        columns, logged = matrix.copy(), [each.variable for each in chosen]
        for each in chosen:
            columns[:, fit.names.index(each.names[0])] = np.log(each.values[:, 0])
        columns[:, fit.model.layout.intercept :] -= columns[:, fit.model.layout.intercept :].mean(axis=0)
        scale = np.exp(np.log(y).mean()) if logs_response else 1.0
        target = np.log(y / scale) if logs_response else y - y.mean()
        rival = Ols.of(rows.weighted_within(columns), rows.weighted_within(target)[:, 0])
        fitted = rival.q @ (rows.weighted_within(target)[:, 0] @ rival.q) / rows.sqrt_weights
        gain = rows.n * np.log(rows.ols.rss / max(rival.rss * scale**2, 1e-300)) - 2 * max(0, len(chosen) - 1)
        logged = [equation.response, *logged] if logs_response else logged
        return InLogs(logged, Remedy(with_logs(equation, logged)), gain, np.exp(fitted) if logs_response else fitted)

    yield from (fitted_with([each], logs_response=False) for each in wide[:10])
    if (
        is_wide(y)
        and can_take_log(equation.response, y)
        and not any(
            field.name == each.name
            for field in fields_in(*equation.predictors)
            for each in fields_in(equation.response)
        )
    ):
        choices = {len(chosen): chosen for chosen in ([], wide, positive)}
        yield from (fitted_with(chosen, logs_response=True) for chosen in choices.values())


@np.errstate(all="ignore")
def exponential_gain(rows: Subsample) -> float:
    """The fall in BIC when the mean is the exponential of the same terms, as fitted by Poisson regression."""
    if rows.absorbed_codes or not rows.fit.is_centred or rows.spec.equation.terms.offsets:
        return -np.inf
    y, weights = rows.fit.model.response(rows.block), rows.sqrt_weights**2
    x, y_scaled = rows.ols.q / rows.sqrt_weights[:, None], y / y.mean()
    index = np.log((y_scaled + 1) / 2)
    for _ in range(_POISSON_STEPS):
        mean = np.exp(index)
        weighted = x.T * weights * mean
        index = (x @ np.linalg.lstsq(weighted @ x, weighted @ (index + y_scaled / mean - 1))[0]).clip(-30, 30)
    return float(rows.n * np.log(rows.ols.rss / (weights @ (y - y.mean() * np.exp(index)) ** 2)))


def _stands_alone(effect: MainEffect, rows: Subsample) -> bool:
    """Whether no other term is built on the same column, such as its square, and it is not the time."""
    names = {field.name for field in fields_in(effect.variable)}
    others = [each for each in rows.spec.equation.terms.variables if each != effect.variable]
    return not is_calendar(effect.variable, rows.spec) and all(f.name not in names for f in fields_in(*others))
