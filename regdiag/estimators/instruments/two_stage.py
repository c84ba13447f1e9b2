"""Two-stage least squares, as a few calls of least squares.

The first stages leave residuals V. The second regresses y on X − V, which gives β. Regressing y − Vβ on the same
columns gives β again, and now its residuals are y − Xβ, so every covariance holds as it stands.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from regdiag.design.blocks import Block
from regdiag.design.design import Model
from regdiag.design.layout import CodedTerm, Layout
from regdiag.engine.plans import Plan, all_of
from regdiag.errors import UserError
from regdiag.estimation.basis import Basis, Values, Weighting
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.solution import LinearPredictor
from regdiag.formatting import count, listing
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.records import replace


class _Explaining(Model, frozen=True, eq=False, kw_only=True):
    """A model's columns, set to explain something other than its response."""

    values: Values

    def target(self, block: Block) -> Floats:
        return self.values(block)


class _ProjectedTerm(CodedTerm, frozen=True, eq=False):
    residuals: Sequence[Values]
    """Of the first stage of each column."""

    @property
    def is_categorical(self) -> bool:
        return False

    def fill(self, columns: Floats, block: Block) -> None:
        super().fill(columns, block)
        for column, residuals in zip(columns.T, self.residuals, strict=True):
            column -= residuals(block)


class InstrumentedFit(RegressionFit, frozen=True, eq=False, kw_only=True):
    """Its scores and leverages are those of the projected regressors."""

    structural: Basis
    """The basis on the regressors themselves."""

    @property
    def basis_for_new_rows(self) -> Basis:
        return self.structural

    def summary(self, of_least_squares: dict[str, float]) -> dict[str, float]:
        """It maximises no likelihood."""
        return super().summary(of_least_squares) | dict.fromkeys(("log_likelihood", "aic", "bic"), np.nan)


class TwoStageFit(Struct, frozen=True, eq=False):
    fit: RegressionFit
    least_squares: RegressionFit
    """The same model without instruments."""
    first_stages: Sequence[RegressionFit]
    """One for each endogenous column that is not aliased. The outside instruments are their last columns."""
    columns: Sequence[int]
    """Where those stand among the regressors."""
    outside_rank: int
    """How many instruments the outside ones add to the exogenous regressors."""

    @property
    def names(self) -> list[str]:
        """Of the endogenous columns."""
        return [self.fit.names[column] for column in self.columns]

    @property
    def slopes(self) -> Floats:
        """Of the endogenous columns."""
        return self.fit.mean.coefficients[self.columns]

    def endogenous(self, block: Block) -> Floats:
        """The endogenous columns."""
        return side_by_side(*(stage.model.target(block) for stage in self.first_stages))

    def unexplained(self, block: Block) -> Floats:
        """V, unweighted."""
        return side_by_side(*(stage.raw_residuals(block) for stage in self.first_stages))

    def unprojected(self, block: Block) -> Floats:
        """The weighted regressors themselves, in the coordinates in which their projections are the fit's q."""
        fit = self.fit
        return fit.q(block) + fit.weighted(self.unexplained(block), block) @ fit.bread[self.columns]

    def on_instruments(self, target: Values) -> Plan[RegressionFit]:
        """The regression of anything on all the instruments."""
        stage = self.first_stages[0]
        return fit_linear(_explaining(stage.model, stage.model.layout, target), stage.weighting)


def fit_two_stage(model: Model, weighting: Weighting) -> Plan[TwoStageFit]:
    """Matches AER::ivreg in R."""
    layout, outside = model.layout, model.outside
    assert outside is not None
    exogenous = [term for term in layout.terms if term.variables not in model.endogenous]
    instruments = _joined(layout, exogenous, outside)
    places = [
        place
        for term, columns in zip(layout.terms, layout.slices, strict=True)
        if term.variables in model.endogenous
        for place in range(columns.start, columns.stop)
    ]
    firsts = [_explaining(model, instruments, partial(_column, layout, place)) for place in places]
    plain, *stages = yield from all_of([fit_linear(regression, weighting) for regression in (model, *firsts)])
    stage_of = dict(zip(places, stages, strict=True))
    kept = [place for place in places if layout.names[place] not in plain.aliased]
    outside_rank = int(stages[0].basis.kept[-outside.width :].sum())
    _require_identified({layout.names[place]: stage_of[place] for place in kept}, outside_rank)

    def projected(term: CodedTerm, columns: slice) -> CodedTerm:
        if term.variables not in model.endogenous:
            return term
        residuals = [stage_of[place].raw_residuals for place in range(columns.start, columns.stop)]
        return _ProjectedTerm(term.variables, term.factors, residuals)

    projections = replace(layout, terms=list(map(projected, layout.terms, layout.slices)))
    second = yield from fit_linear(_explaining(model, projections, model.target), weighting)
    if lost := [name for name in second.aliased if name not in plain.aliased]:
        endogenous = listing([layout.names[place] for place in kept])
        raise UserError(
            f"The instruments do not identify the model: what they predict of {endogenous} cannot be told from the "
            f"other regressors, so {lost[0]} has no estimate. Add an instrument to {option('instrument')}."
        )
    columns = [second.names.index(layout.names[place]) for place in kept]
    parts = [(stage_of[place], second.mean.coefficients[at]) for place, at in zip(kept, columns, strict=True)]

    def corrected(block: Block) -> Floats:
        return model.target(block) - sum(slope * stage.raw_residuals(block) for stage, slope in parts)

    final = yield from fit_linear(_explaining(model, projections, corrected), weighting)
    return TwoStageFit(_structural(final, plain), plain, [stage for stage, _ in parts], columns, outside_rank)


def _structural(projected: RegressionFit, plain: RegressionFit) -> RegressionFit:
    """The mean and the sums of squares of y are the model's own, and only the basis stays with the projections."""
    line = projected.mean
    assert isinstance(line, LinearPredictor)
    columns = replace(line.columns.of(plain.model.layout.matrix), levels=None)
    own: dict[str, Any] = {
        "model": plain.model,
        "mean": replace(line, columns=columns),
        "tss": plain.tss,
        "solution": replace(projected.solution, raw_tss=plain.solution.raw_tss, centred_tss=plain.solution.centred_tss),
    }
    return InstrumentedFit(**asdict(projected) | own, structural=replace(projected.basis, columns=columns))


def _explaining(model: Model, layout: Layout, values: Values) -> Model:
    return _Explaining(model.equation, layout, effects=model.effects, values=values)


def _joined(layout: Layout, exogenous: Sequence[CodedTerm], outside: Layout) -> Layout:
    rounded = dict.fromkeys([*layout.single_precision, *outside.single_precision])
    joined = Layout(layout.intercept, [*exogenous, *outside.terms])
    return replace(joined, single_precision=[column for column in rounded if column in joined.fields])


def _column(layout: Layout, place: int, block: Block) -> Floats:
    return np.asarray(layout.matrix(block)[:, place])


def _require_identified(stages: dict[str, RegressionFit], outside_rank: int) -> None:
    if not stages:
        raise UserError(f"The other regressors explain the endogenous terms exactly. Drop {option('instrument')}.")
    if outside_rank < len(stages):
        raise UserError(
            f"There are too few instruments: {outside_rank:,} for {count(len(stages), 'endogenous column')} "
            f"({listing(list(stages), limit=6)}). Each needs one that the exogenous regressors and the other "
            f"instruments do not explain. Add instruments to {option('instrument')}."
        )
    for name, stage in stages.items():
        if stage.df_residual <= 0:
            raise UserError(f"There are as many instruments as rows, {stage.n:,}. Use fewer instruments.")
        if stage.is_exact:
            raise UserError(
                f"The instruments explain {name} exactly, so they are as endogenous as it is. "
                f"Take the one that repeats it out of {option('instrument')}."
            )
