"""One-step forecast errors on rows that the fit has not seen."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from regdiag.design.blocks import Block
from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.numerics.labels import keys_of
from regdiag.prediction.history import clock_of
from regdiag.prediction.predictor import Predictor
from regdiag.sources.frame import Field, Role


@dataclass(frozen=True)
class ForecastErrors:
    """One entry for each new row that has both a response and a forecast."""

    rows: Ints
    times: Floats
    """NaN without a time."""
    units: Ints
    groups: Ints
    """A column for each way in which the rows may be clustered."""
    observed: Floats
    errors: Floats
    """Observed less predicted."""
    error_variances: Floats
    """Of the row's own error, as the fit has it."""
    mean_variances: Floats
    gradients: Floats
    """Of the forecast, in the basis."""
    regressors: Floats
    extrapolated: Bools

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: Any) -> Self:
        return type(self)(*(getattr(self, each.name)[places] for each in fields(self)))

    @classmethod
    def joined(cls, pieces: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(piece, each.name) for piece in pieces]) for each in fields(cls)))

    @property
    def std_errors(self) -> Floats:
        return np.sqrt(self.error_variances + self.mean_variances)

    @property
    def follows(self) -> Bools:
        """For each row but the first, whether the row before is of its series."""
        return np.asarray((self.units[1:] == self.units[:-1]) & (self.times[1:] > self.times[:-1]))


class BlockErrors(NamedTuple):
    errors: ForecastErrors
    left_out: dict[str, int]
    """The number of rows for each reason."""
    ends: list[tuple[float, str]]
    """The first and last time of the rows kept, each with its label."""


def forecast_errors(predictor: Predictor, level: float, after: float | None, block: Block) -> BlockErrors:
    """With `after`, a row whose time is no later is left out."""
    design, columns = predictor.design, block.frame.columns
    spec, clock = design.spec, clock_of(design, predictor.history)
    found = predictor.predict(block, level, (0, 0))
    with np.errstate(all="ignore"):
        observed, variances = design.model.response(block), predictor.error_variances(block)
        gradients, regressors = predictor.gradients(block), predictor.basis.columns(block)
    found.reasons.add(~np.isfinite(observed), f"{spec.equation.response.text} is missing or undefined")
    times = columns[clock] if clock in columns else np.full(len(block), np.nan)
    labelled = [field for field in (spec.unit, *predictor.clusters) if field in columns]
    groups = [keys_of(columns[field]).view(np.int64) for field in labelled]
    units = groups[0] if spec.unit in columns else np.zeros(len(block), np.int64)
    groups += [columns[each.field] for each in design.effects]
    if spec.unit and clock in columns:
        groups.append(times.view(np.int64))
    every = ForecastErrors(
        block.frame.rows,
        times,
        units,
        np.array(groups, dtype=np.int64).reshape(len(groups), len(block)).T,
        observed,
        observed - found.numbers["prediction"],
        variances,
        found.numbers["std_error"] ** 2,
        gradients,
        regressors,
        found.extrapolation,
    )
    is_new = np.ones(len(block), bool) if after is None else ~(times <= after)
    codes = found.reasons.codes
    left_out = {text: int((codes[is_new] == code).sum()) for code, text in enumerate(found.reasons.texts)}
    kept = np.flatnonzero(is_new & (codes < 0))
    ends = []
    if clock and len(timed := kept[~np.isnan(times[kept])]):
        labels = columns[Field(clock.name, Role.LABEL)]
        ends = [
            (times[row], labels[row].as_py()) for row in timed[[times[timed].argmin(), times[timed].argmax()]].tolist()
        ]
    return BlockErrors(every[kept], left_out, ends)


class OneStepAhead:
    """Under AR(1) errors, a forecast also uses the error of the row before. Give it the rows in order."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._last: ForecastErrors | None = None

    def __call__(self, rows: ForecastErrors) -> ForecastErrors:
        predictor = self._predictor
        if predictor.ar1 is None:
            return rows
        rho, both = predictor.ar1.rho, ForecastErrors.joined([self._last or rows[:1], rows])
        self._last, carried = rows[-1:], rho * both.follows
        # The forecasts hold ρʰ times the last fitted residual, which cancels in this difference.
        gradients = rows.gradients - carried[:, None] * both.gradients[:-1]
        return replace(
            rows,
            errors=rows.errors - carried * both.errors[:-1],
            error_variances=np.where(both.follows, predictor.covariance.variance, rows.error_variances),
            mean_variances=predictor.covariance.variances(gradients),
            gradients=gradients,
            regressors=rows.regressors - carried[:, None] * both.regressors[:-1],
        )
