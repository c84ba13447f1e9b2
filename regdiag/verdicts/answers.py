"""What a model says of the effects, in the user's own units, and whether another model says something else."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.codebook import Level
from regdiag.design.counterfactual import DataColumn, column_of, source_of, with_column
from regdiag.design.design import Design
from regdiag.design.layout import INTERCEPT, Layout
from regdiag.engine.plans import Plan
from regdiag.estimation.basis import Weighting
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.marginal import Margin, MarginalEffects, Margins
from regdiag.estimation.marginal_errors import infer_marginal
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import column_weights
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Call, ColumnRef, Node, fields_in
from regdiag.numerics.arrays import Bools, Floats
from regdiag.sources.frame import Field, Role
from regdiag.verdicts.change import Change
from regdiag.verdicts.question import Effect, Question
from regdiag.verdicts.variables import columns_in, entering, key_of, respelt, with_fields

_HALF_AN_ERROR = 0.5  # a bias of this size takes a 95% interval down to 92%
_OF_THE_ESTIMATE = 0.05  # on many rows, a smaller move changes nothing that anyone would say
WIDER = 1.15
"""An interval that should be this much wider holds the truth 91% of the time, and not 95%."""


class Answers(Struct, frozen=True, eq=False):
    """One entry for each effect, and NaN where there is none."""

    values: Floats
    errors: Floats
    low: Floats
    high: Floats

    @property
    def margins(self) -> Floats:
        return (self.high - self.low) / 2

    @property
    def tolerances(self) -> Floats:
        """How far each estimate may move and still be the same answer."""
        return np.asarray(np.fmax(_HALF_AN_ERROR * self.errors, _OF_THE_ESTIMATE * np.abs(self.values)))

    def shift_to(self, other: Self) -> Bools:
        return np.abs(other.values - self.values) > self.tolerances

    def move_to(self, other: Self) -> Bools:
        """Whether the estimate moves, or its interval widens, by enough to matter."""
        return self.shift_to(other) | (other.margins > WIDER * self.margins)

    def where(self, keeps: Bools, other: Self) -> Self:
        return type(self)(*(np.where(keeps, own, others) for own, others in zip(self._all, other._all, strict=True)))

    def times(self, scales: Floats) -> Self:
        low, high = np.sort([scales * self.low, scales * self.high], axis=0)
        return type(self)(scales * self.values, np.abs(scales) * self.errors, low, high)

    def widened(self, factors: Floats) -> Self:
        low, high = (self.values + factors * (limit - self.values) for limit in (self.low, self.high))
        return type(self)(self.values, factors * self.errors, low, high)

    def centred_on(self, values: Floats) -> Self:
        return type(self)(values, self.errors, self.low + values - self.values, self.high + values - self.values)

    def allowing_for(self, other: Self) -> Self:
        """With intervals that take in the other model's, and so hold whichever of the two is right."""
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        with np.errstate(invalid="ignore", divide="ignore"):
            errors = np.where(high - low > 2 * self.margins, other.errors * (high - low) / (2 * other.margins), np.nan)
        is_known = np.isfinite(self.margins)
        return type(self)(self.values, np.fmax(self.errors, errors), low, high).where(is_known, self)

    def record(self, place: int) -> dict[str, float]:
        return dict(
            zip(("estimate", "std_error", "conf_low", "conf_high"), (float(v[place]) for v in self._all), strict=True)
        )

    @property
    def _all(self) -> tuple[Floats, ...]:
        return self.values, self.errors, self.low, self.high


class Measure(Struct, frozen=True, eq=False):
    """The effects in one fit, before their errors."""

    coefficients: Sequence[int | None]
    """For each effect, the place of the coefficient that it is."""
    averages: MarginalEffects
    """The others, but for any that the model has lost."""
    names: Sequence[str]

    def contrasts(self, fit: RegressionFit) -> Floats:
        """A row for each effect: its gradient in the fit's basis."""
        averaged, bread = dict(zip(self.averages.names, self.averages.contrasts, strict=True)), fit.bread
        lost = np.zeros(bread.shape[1])
        rows = [averaged.get(name, lost) if j is None else bread[j] for name, j in self._effects]
        return np.nan_to_num(np.reshape(rows, (len(rows), len(lost))))

    def answers(self, estimates: Estimates, choice: CovarianceChoice, level: float) -> Plan[Answers]:
        found = np.full((len(self.names), 4), np.nan)
        listed = np.column_stack([estimates.fit.coefficients, estimates.std_errors, *estimates.intervals(level)])
        averaged = {}
        if self.averages.names:
            inference = yield from infer_marginal(estimates.fit, self.averages, estimates, choice, level)
            columns = np.column_stack([inference[key] for key in ("estimate", "std_error", "conf_low", "conf_high")])
            averaged = dict(zip(self.averages.names, columns, strict=True))
        for row, (name, j) in zip(found, self._effects, strict=True):
            row[:] = averaged.get(name, np.nan) if j is None else listed[j]
        return Answers(*found.T)

    @property
    def _effects(self) -> list[tuple[str, int | None]]:
        return list(zip(self.names, self.coefficients, strict=True))


class _Exponential:
    """Carries a model in logs back to the response as it was typed."""

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def slope(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def curvature(self, eta: Floats) -> Floats:
        return np.exp(eta)


def measure(question: Question, fit: RegressionFit, design: Design, changes: Sequence[Change]) -> Plan[Measure]:
    """`changes` led from the user's model to this one."""
    is_logged = any(change.response == "log" for change in changes)
    layout = respelt(fit.model.layout, question.derived)
    places: list[int | None] = []
    averaged = []
    for effect in question.effects:
        name = _renamed(effect.name, changes)
        terms = [
            term for term in layout.terms if effect.variable and any(map(entering(effect.variable), term.variables))
        ]
        # Without an intercept a category has a coefficient for its baseline too, and none is a contrast.
        is_straight = len(terms) == 1 and name in terms[0].names and len(terms[0].factors) == 1
        is_straight = is_straight and len(terms[0].factors[0].levels) != terms[0].width
        is_straight = is_straight or (effect.at is not None and effect.at[1] == 0)
        is_coefficient = not is_logged and (effect.variable is None or (is_straight and not fit.link))
        places.append(fit.names.index(name) if is_coefficient and name in fit.names else None)
        # A change may have dropped the column from which the effect's own is derived.
        is_computable = effect.variable and columns_in(effect.variable) <= set(map(column_of, layout.fields))
        if terms and name and is_computable and not is_coefficient:
            averaged.append(effect)
    averages = yield from _averages(averaged, fit, layout, column_weights(design), is_logged=is_logged)
    return Measure(places, averages, question.names)


def _renamed(name: str, changes: Sequence[Change]) -> str | None:
    renamed: str | None = name
    for change in changes:
        moves_origin = change.changes_formula or "absorb" in change.options
        renamed = (
            None if renamed is None or (name == INTERCEPT and moves_origin) else change.renames.get(renamed, renamed)
        )
    return renamed


def _averages(
    effects: Sequence[Effect], fit: RegressionFit, layout: Layout, weighting: Weighting, *, is_logged: bool
) -> Plan[MarginalEffects]:
    """A variable that is an expression, such as log(x), becomes a column of its own, which can be moved or set."""
    variables: dict[Node, list[Effect]] = {}
    for effect in effects:
        assert effect.variable
        variables.setdefault(effect.variable, []).append(effect)
    nodes = [*variables, *(effect.at[0] for effect in effects if effect.at)]
    stand_ins = {node: Field(f"\0{node.text}", Role.NUMBER) for node in nodes if not source_of(node)}
    layout = respelt(layout, {key_of(node): ColumnRef("", field) for node, field in stand_ins.items()})
    logs = partial(_values, _log_in(fit.model.equation.response)) if is_logged else None
    margins = Margins(fit, layout, weighting, _Exponential() if is_logged else fit.link, logs)
    extended = partial(_with_stand_ins, layout, stand_ins)

    def column_for(node: Node) -> DataColumn:
        return source_of(node) or column_of(stand_ins[node])

    def margin_of(node: Node, own: Sequence[Effect]) -> Margin:
        column = column_for(node)
        if own[0].levels is None:
            margin = margins.slope(column)
        else:
            levels = [own[0].levels[0], *(effect.levels[1] for effect in own if effect.levels)]
            held = {column_for(own[0].at[0]): own[0].at[1]} if own[0].at else {}
            settings = [partial(_with_columns, {column: level, **held}) for level in levels]
            margin = margins.contrasts(lambda part: not columns_in(part).isdisjoint([column, *held]), settings)
        return Margin(lambda block: margin.sums(extended(block)), lambda block: margin.relative(extended(block)))

    names = [effect.name for own in variables.values() for effect in own]
    return margins.averages(names, [margin_of(node, own) for node, own in variables.items()])


def _with_columns(levels: Mapping[DataColumn, Level], block: Block) -> Block:
    for column, level in levels.items():
        block = with_column(column, level, block)
    return block


def _with_stand_ins(layout: Layout, stand_ins: Mapping[Node, Field], block: Block) -> Block:
    def extended() -> Block:
        values = {field: with_fields(fields_in(node), block).values(node) for node, field in stand_ins.items()}
        return with_fields(layout.fields, Block(block.frame.with_columns(values), block.positions, block.learnt))

    return block.remember((layout, "stand-ins"), extended) if stand_ins else with_fields(layout.fields, block)


def _values(node: Node, block: Block) -> Floats:
    return np.asarray(block.values(node))


def _log_in(response: Node) -> Node:
    """The logged response, which a later change may have differenced."""
    inner = unwrapped(response)
    return inner if isinstance(inner, Call) else _log_in(inner.children[0])
