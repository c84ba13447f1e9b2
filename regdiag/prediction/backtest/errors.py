"""Forecast errors on rows that the fit has not seen, and a tally of the rows that have none."""

from collections import Counter
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.codebook import level_name
from regdiag.design.lags import AGE
from regdiag.design.trials import check_trials
from regdiag.errors import UserError
from regdiag.formatting import listing, quoted
from regdiag.language.syntax import fields_in
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats, Ints, ratio
from regdiag.numerics.labels import keys_of
from regdiag.prediction.history import clock_of
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.recursion import OBSERVED
from regdiag.records import replace
from regdiag.sources.frame import Field, Role, is_missing
from regdiag.traits import Trait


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
    trials: Floats
    """Of which that is the share; otherwise 1."""
    forecasts: Floats
    error_variances: Floats
    """Of the row's own error, as the fit has it."""
    spreads: Floats
    """The factor by which adaptive intervals have scaled that error."""
    mean_variances: Floats
    limits: Floats
    """A column for the lower forecast limit, and one for the upper."""
    miss_chances: Floats
    gradients: Floats
    """Of the forecast, in the basis."""
    regressors: Floats
    extrapolated: Bools

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: Any) -> Self:
        return type(self)(*(getattr(self, column.name)[places] for column in fields(self)))

    @classmethod
    def joined(cls, pieces: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(piece, column.name) for piece in pieces]) for column in fields(cls)))

    @property
    def errors(self) -> Floats:
        return self.observed - self.forecasts

    def as_hits(self, tau: float) -> Self:
        """For a quantile, whose outcome is whether a row lies above its forecast. A tie shows nothing."""
        variance = tau * (1 - tau)
        densities = np.nan_to_num(np.sqrt(ratio(variance, self.error_variances)))
        return replace(
            self,
            observed=np.where(np.abs(self.errors) <= 1e-12 * np.abs(self.observed), 1 - tau, self.errors > 0),
            forecasts=np.full(len(self), 1 - tau),
            error_variances=np.full(len(self), variance),
            mean_variances=self.mean_variances * densities**2,
            gradients=self.gradients * densities[:, None],
        )

    @property
    def std_errors(self) -> Floats:
        return np.sqrt(self.error_variances + self.mean_variances)

    @property
    def margins(self) -> Floats:
        """The errors at which an outcome reaches its lower limit, and its upper."""
        return np.asarray(self.limits.T - self.forecasts)

    @property
    def follows(self) -> Bools:
        """For each row but the first, whether the row before is of its series."""
        return np.asarray((self.units[1:] == self.units[:-1]) & (self.times[1:] > self.times[:-1]))


@dataclass
class RowTally:
    """What became of the new rows. The counters go by reason."""

    rows: int = 0
    without_outcome: int = 0
    early: Counter[str] = field(default_factory=Counter)
    """They have an outcome, but come too early in their series to have their lags."""
    unscored: Counter[str] = field(default_factory=Counter)
    """The others that have an outcome and no forecast."""
    awaited: Counter[str] = field(default_factory=Counter)
    """They have neither, and are not early."""
    bins: dict[str, Ints] = field(default_factory=dict)
    """The rows in each bin of the fit's population."""
    ends: list[tuple[float, str]] = field(default_factory=list)
    """The first and last time of the rows scored, each with its label."""

    def merge(self, later: Self) -> Self:
        bins = {term: self.bins.get(term, 0) + counts for term, counts in later.bins.items()}
        ends = sorted(self.ends + later.ends)
        sums = (getattr(self, column.name) + getattr(later, column.name) for column in fields(self)[:-2])
        return type(self)(*sums, bins=bins, ends=ends[:1] + ends[-1:])  # type: ignore[misc]


def forecast_errors(predictor: Predictor, after: float | None, block: Block) -> tuple[ForecastErrors, RowTally]:
    """With `after`, a row whose time is no later is left out."""
    design, columns = predictor.design, block.frame.columns
    spec, clock = design.spec, clock_of(design, predictor.history)
    found = predictor.predict(block)
    with np.errstate(all="ignore"):
        observed = columns[OBSERVED] if OBSERVED in columns else design.model.response(block)
        gradients, regressors = predictor.gradients(block), predictor.basis.columns(block)
    times = columns[clock] if clock and clock in columns else np.full(len(block), np.nan)
    is_new = np.ones(len(block), bool) if after is None else ~(times <= after)
    outcomes = [column for column in fields_in(spec.equation.response) if not column.lag]
    has_outcome = np.isfinite(observed) | ~_lack_any(outcomes, block)
    if spec.trials:
        check_trials(spec.equation.response, block, "In new")
    elif predictor.has(Trait.SHARES):
        _refuse_other_shares(predictor, block, is_new & ((observed < 0) | (observed > 1)))
    elif predictor.has(Trait.BINARY):
        _refuse_other_outcomes(predictor, block, is_new & has_outcome & (observed != 0) & (observed != 1))
    if distribution := predictor.forecaster.distribution:
        observed = distribution.observed(observed)
    found.gaps.add(has_outcome & ~np.isfinite(observed), f"{spec.equation.response.text} is undefined")

    labelled = [column for column in (spec.unit, spec.random, *predictor.clusters) if column and column in columns]
    groups = [keys_of(columns[column]).view(np.int64) for column in labelled]
    units = groups[0] if spec.unit in columns else np.zeros(len(block), np.int64)
    groups += [columns[term.field] for term in design.effects]
    if spec.unit and clock in columns:
        groups.append(times.view(np.int64))
    every = ForecastErrors(
        block.frame.rows,
        times,
        units,
        np.array(groups, dtype=np.int64).reshape(len(groups), len(block)).T,
        observed,
        block.values(spec.trials) if spec.trials else np.ones(len(block)),
        found.numbers["prediction"],
        found.error_variances,
        found.spreads,
        found.numbers["std_error"] ** 2,
        np.column_stack([found.numbers["forecast_low"], found.numbers["forecast_high"]]),
        found.miss_chances,
        gradients,
        regressors,
        found.extrapolation,
    )
    kept, is_early = np.flatnonzero(is_new & has_outcome & (found.gaps.codes < 0)), _are_early(predictor, block)
    tally = RowTally(
        int(is_new.sum()),
        int((is_new & ~has_outcome).sum()),
        found.gaps.counts(is_new & has_outcome & is_early),
        found.gaps.counts(is_new & has_outcome & ~is_early),
        found.gaps.counts(is_new & ~has_outcome & ~is_early & np.isnan(every.forecasts)),
        {
            term: bins.count(found.values[term][is_new])
            for term, bins in (predictor.fitted_rows.population or {}).items()
        },
    )
    if clock and len(timed := kept[~np.isnan(times[kept])]):
        labels, ends = columns[Field(clock.name, Role.LABEL)], timed[[times[timed].argmin(), times[timed].argmax()]]
        tally.ends = [(times[row], labels[row].as_py()) for row in ends.tolist()]
    return every if len(kept) == len(block) else every[kept], tally


def _lack_any(wanted: list[Field], block: Block) -> Bools:
    return np.asarray(np.logical_or.reduce([is_missing(block.frame.columns[column]) for column in wanted]))


def _are_early(predictor: Predictor, block: Block) -> Bools:
    is_early, columns = np.zeros(len(block), bool), block.frame.columns
    for column in [*predictor.mean_fields, *predictor.level_fields] if AGE in columns else ():
        is_early |= (columns[AGE] < column.lag) & _lack_any([column], block)
    return is_early


def _refuse_other_shares(predictor: Predictor, block: Block, are_other: Bools) -> None:
    if are_other.any():
        model, place = predictor.design.model, int(are_other.argmax())
        raise UserError(
            f"In new row {block.frame.rows[place]:,}, {model.equation.response.text} is "
            f"{model.response(block)[place]:g}, and the fit is of a share, from 0 to 1."
        )


def _refuse_other_outcomes(predictor: Predictor, block: Block, are_other: Bools) -> None:
    """Leaving such rows out would check the model on one outcome alone."""
    if not are_other.any():
        return
    model, place = predictor.design.model, int(are_other.argmax())
    value = block.values(model.equation.response)[place]
    label = level_name(float(value)) if isinstance(value, float) else str(value.as_py())
    known = listing([quoted(level_name(level)) for level in (model.outcomes.levels if model.outcomes else (0, 1))])
    raise UserError(
        f"In new row {block.frame.rows[place]:,}, {model.equation.response.text} is {quoted(label)}, and the fit knows "
        f"only {known}. Spell the outcomes as they were fitted. If that means none yet, add {option('na', label)}."
    )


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
        moved = replace(
            rows,
            forecasts=rows.forecasts + carried * both.errors[:-1],
            error_variances=np.where(
                both.follows, predictor.covariance.variance * rows.spreads**2, rows.error_variances
            ),
            mean_variances=predictor.covariance.variances(gradients),
            gradients=gradients,
            regressors=rows.regressors - carried[:, None] * both.regressors[:-1],
        )
        return replace(moved, limits=(moved.forecasts + rows.margins * moved.std_errors / rows.std_errors).T)
