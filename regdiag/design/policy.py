"""Policies: regressors of two values that switch for good in some units, where the unit and the period are absorbed."""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Design, Model
from regdiag.design.effects import EffectLevels
from regdiag.design.layout import CodedTerm, Layout
from regdiag.design.spec import PanelNames
from regdiag.engine.gather import gather
from regdiag.engine.groups import code_maxima, code_sums, is_fixed_within
from regdiag.engine.plans import Plan, all_of, known, together, total
from regdiag.numerics.arrays import Bools, Floats, Ints, as_matrix, side_by_side
from regdiag.numerics.arrow import from_numpy
from regdiag.numerics.labels import SEPARATOR
from regdiag.records import replace
from regdiag.sources.frame import PERIOD, Field

FEW_UNITS = 5
"""With no more treated units than this, clustered errors are far too small."""

_NAMED_AS_TIME = re.compile(r"(?i)year|quarter|month|week|day|date|time|period|wave|^(t|yr|qtr)$")
_LEADS_WITH_YEAR = re.compile(r"\d{4}\D.*|\D*\d{1,4}")  # 2010-04 and 2010Q2 sort by their numbers, and so does wave 3


class Coding(Struct, frozen=True):
    """The column's values before and after the switch. Labels such as 'ban' and 'none' sort the other way round."""

    off: float = 0.0
    on: float = 1.0
    origins: tuple[float, ...] = ()
    """Of a product of codes such as 1 and 2: what is first taken from each part, which leaves its coefficient."""

    @property
    def step(self) -> float:
        return self.on - self.off


class _Indicator(CodedTerm, frozen=True, eq=False):
    """A policy's term, as 0 before the switch and 1 after it."""

    timing: "Timing"

    def fill(self, columns: Floats, block: Block) -> None:
        columns[:, 0] = self.timing.treated(block)


class Timing(Struct, frozen=True, eq=False):
    """Who is treated when. It holds no labels, so scans may take it along. Periods are whole numbers from 0."""

    layout: Layout
    column: int
    unit_field: Field
    period_field: Field
    period_of_level: Ints
    first_treated: Floats
    """For each unit, the period of its first treated row, or infinity."""
    coding: Coding = Coding()
    controls: Bools | None = None
    """Units that are never treated, whatever their value."""

    @property
    def term(self) -> CodedTerm:
        return self.layout.terms[[place.start for place in self.layout.slices].index(self.column)]

    def treated(self, block: Block) -> Bools:
        if origins := self.coding.origins:
            is_on = (_parts(self.term, block) - origins).prod(axis=1) == self.coding.on
        else:
            is_on = _column(self.layout, self.column, block) == self.coding.on
        return np.asarray(is_on if self.controls is None else is_on & ~self.controls[self.units(block)])

    def as_zero_and_one(self) -> "Timing":
        """In a layout whose column is so coded. Its coefficient is `coding.step` times this one's."""
        if self.coding == Coding():
            return self
        own = self.term
        terms = [_Indicator(own.variables, own.factors, self) if term is own else term for term in self.layout.terms]
        return replace(self, layout=replace(self.layout, terms=terms), coding=Coding(), controls=None)

    def units(self, block: Block) -> Ints:
        return np.asarray(block.frame.columns[self.unit_field])

    def periods(self, block: Block) -> Ints:
        return np.asarray(self.period_of_level.take(block.frame.columns[self.period_field]))

    def since(self, block: Block) -> Floats:
        """0 in a unit's first treated period, and -infinity in a unit that is never treated."""
        return block.remember(self, lambda: self.periods(block) - self.first_treated.take(self.units(block)))


class Policy(Struct, frozen=True, eq=False):
    name: str
    """Of its coefficient."""
    unit: EffectLevels
    period: EffectLevels
    """The absorbed term that has the period. Under a declared time it may be finer, as state:year is."""
    timing: Timing
    last_untreated: Floats
    """For each unit, the period of its last untreated row, or -infinity."""
    period_rows: Floats
    """For each period, its untreated rows and its treated ones."""
    is_ordered: bool
    """If not, the periods' labels show no order, and all that is known is which come after each switch."""

    @property
    def term(self) -> CodedTerm:
        return self.timing.term

    @property
    def is_treated(self) -> Bools:
        """For each unit, whether it ever is."""
        return np.isfinite(self.timing.first_treated)

    @property
    def is_always_treated(self) -> Bools:
        return self.is_treated & np.isinf(self.last_untreated)

    @property
    def switches(self) -> Bools:
        """The units that have rows both ways."""
        return self.is_treated & ~self.is_always_treated

    @property
    def switches_off(self) -> Bools:
        """The units that have an untreated row in or after their first treated period."""
        return self.last_untreated >= self.timing.first_treated

    @property
    def is_staggered(self) -> bool:
        """Whether some treated rows serve as controls for a later switch."""
        first = self.timing.first_treated
        return bool(self.switches.any() and first.min() <= self.last_untreated[self.switches].max())

    @property
    def fewer_side(self) -> Bools:
        """The units that switch, or else the controls if those are fewer. The scarcer kind decides the errors."""
        is_scarce = not self.is_staggered and (~self.switches).sum() < self.switches.sum()
        return ~self.switches if is_scarce else self.switches

    @property
    def is_sound(self) -> bool:
        """Whether it is a policy at all: some unit switches on, none off, and some period has rows both ways."""
        return bool(self.switches.any() and not self.switches_off.any() and (self.period_rows > 0).all(axis=1).any())

    def names_of(self, units: Bools) -> list[str]:
        return [label.replace(SEPARATOR, ":") for label in self.unit.labels.filter(from_numpy(units)).to_pylist()]


class _Roles(NamedTuple):
    unit: EffectLevels
    period: EffectLevels
    is_declared: bool


def find_policies(design: Design) -> Plan[list[Policy]]:
    """In the formula's order. A model without two absorbed terms takes no pass."""
    return policies_in(design.model, _names(design))


def policies_in(model: Model, names: PanelNames) -> Plan[list[Policy]]:
    layout, roles = model.layout, list(_possible_roles(model, names))
    terms = {place.start: term for term, place in zip(layout.terms, layout.slices, strict=True) if term.width == 1}
    if not (roles and terms):
        return []
    codings = yield from all_of([_codings(model, column, term) for column, term in terms.items()])
    found = yield from all_of(
        [
            all_of([_read(layout, column, role, coding) for role in roles for coding in own])
            for column, own in zip(terms, codings, strict=True)
        ]
    )
    sound = [[policy for policy in readings if policy.is_sound] for readings in found]
    return [max(readings, key=lambda policy: _likelihood(policy, names)) for readings in sound if readings]


def _codings(model: Model, column: int, term: CodedTerm) -> Plan[list[Coding]]:
    """The ways to read the column as a switch."""
    (whole,), parts = yield from together(
        _two_values(partial(_column, model.layout, column)),
        _two_values(partial(_parts, term)) if len(term.factors) == 2 else known([]),
    )
    pairs = list(filter(None, parts))
    # Moving one part's origin adds a multiple of the other part, which the model must hold.
    added = [place for place, (other_low, _) in enumerate(reversed(pairs)) if other_low] if pairs[1:] else []
    if added and all((yield from all_of([_holds_part(model, term, place) for place in added]))):
        origins, both = tuple(low for low, _ in pairs), math.prod(high - low for low, high in pairs)
        return [Coding(0.0, both, origins), Coding(both, 0.0, origins)]
    return [Coding(off, on) for off, on in permutations(whole)] if whole else []


def _column(layout: Layout, column: int, block: Block) -> Floats:
    return layout.matrix(block)[:, column]


def _parts(term: CodedTerm, block: Block) -> Floats:
    """Of a product that has one column."""
    parts = np.empty((len(block), len(term.factors)), order="F")
    for place, factor in enumerate(term.factors):
        factor.fill(parts[:, place : place + 1], block)
    return parts


def _holds_part(model: Model, term: CodedTerm, place: int) -> Plan[bool]:
    """As a term of its own, or because it is fixed within the levels of an absorbed one."""

    def is_absorbed_by(levels: EffectLevels) -> Plan[bool]:
        field = levels.field
        return is_fixed_within(
            lambda block: block.frame.columns[field], lambda block: _parts(term, block)[:, place], levels.count
        )

    if any(other.variables == (term.variables[place],) for other in model.layout.terms):
        return True
    return any((yield from all_of([is_absorbed_by(levels) for levels in model.effects])))


def _two_values(columns: Callable[[Block], Floats]) -> Plan[list[list[float] | None]]:
    """For each of the columns, unless it has fewer or more."""

    def ends(block: Block) -> Floats:
        """And then NaN, where there is a value between them."""
        values = as_matrix(columns(block))
        low, high = values.min(axis=0), values.max(axis=0)
        return np.stack([low, high, np.where(((values > low) & (values < high)).any(axis=0), np.nan, low)])

    distinct = map(np.unique, (yield from gather(ends)).T)
    return [found.tolist() if len(found) == 2 and np.isfinite(found).all() else None for found in distinct]


def declared_policy(design: Design, column: int) -> Plan[Policy | None]:
    """That column over the model's own unit and time, sound or not. None unless it is 0/1 and both are absorbed."""
    layout, roles = design.model.layout, next(_possible_roles(design.model, _names(design)), None)
    if not (roles and roles.is_declared):
        return None
    others, policy = yield from together(
        total(lambda block: int((~np.isin(layout.matrix(block)[:, column], (0, 1))).sum())),
        _read(layout, column, roles, Coding()),
    )
    return None if others else policy


def _names(design: Design) -> PanelNames:
    text = design.spec.model_text
    return PanelNames(text.unit, text.time, text.clusters)


def _possible_roles(model: Model, names: PanelNames) -> Iterator[_Roles]:
    terms = sorted(model.effects, key=lambda term: len(term.columns))
    declared = [term for term in terms if _label(term) == names.unit]
    timed = [term for term in terms if any(column.name == names.time for column in term.columns)]
    for unit in declared or terms:
        if names.unit and timed:
            if unit not in timed:
                yield _Roles(unit, timed[0], is_declared=True)
            continue
        for period in terms:
            if len(period.columns) == 1 and period.columns[0] not in unit.columns:
                yield _Roles(unit, period, is_declared=False)


def _likelihood(policy: Policy, names: PanelNames) -> tuple[bool, ...]:
    """A block of treated cells reads as well with unit and period swapped, so other signs must decide."""
    is_clustered = _label(policy.unit) in names.clusters
    is_named = bool(_NAMED_AS_TIME.search(_label(policy.period)))
    rises = policy.timing.coding.step > 0
    return is_named, is_clustered, policy.is_ordered, rises, policy.unit.count >= policy.period.count


def _label(term: EffectLevels) -> str:
    return ":".join(column.name for column in term.columns)


def _read(layout: Layout, column: int, roles: _Roles, coding: Coding) -> Plan[Policy]:
    unit_field, period_field = roles.unit.field, roles.period.field
    draft = Timing(layout, column, unit_field, period_field, np.arange(roles.period.count), np.empty(0), coding)
    is_ordered = True
    if roles.is_declared:
        numbers = yield from code_maxima(draft.periods, lambda block: block.frame.columns[PERIOD], roles.period.count)
        order = (numbers[:, 0] - numbers[np.isfinite(numbers)].min()).clip(0).astype(np.int64)
    elif (by_label := _order_of_labels(roles.period.labels.to_pylist())) is not None:
        order = by_label
    else:
        order, is_ordered = (yield from _order_of_switches(draft, roles.unit.count)), False
    timing = replace(draft, period_of_level=order)
    policy = yield from _timed(timing, roles, is_ordered)
    # At a repeal, or in treated:before, units switch to the value that the controls have throughout.
    if coding.step < 0 and policy.is_treated.all() and policy.is_sound:
        return (yield from _timed(replace(timing, controls=policy.is_always_treated), roles, is_ordered))
    return policy


def _timed(timing: Timing, roles: _Roles, is_ordered: bool) -> Plan[Policy]:
    """`timing` lacks only each unit's first treated period."""

    def edges(block: Block) -> Floats:
        treated, periods = timing.treated(block), timing.periods(block)
        return side_by_side(np.where(treated, -periods, -np.inf), np.where(treated, -np.inf, periods))

    def both_ways(block: Block) -> Floats:
        return side_by_side(1.0 - timing.treated(block), 1.0 * timing.treated(block))

    ends, rows = yield from together(
        code_maxima(timing.units, edges, roles.unit.count),
        code_sums(timing.periods, both_ways, int(timing.period_of_level.max()) + 1),
    )
    found = replace(timing, first_treated=-ends[:, 0])
    return Policy(timing.layout.names[timing.column], roles.unit, roles.period, found, ends[:, 1], rows, is_ordered)


def _order_of_labels(labels: list[str]) -> Ints | None:
    """Each label's rank, if they are numbers, or all of one form that sorts by its numbers."""
    try:
        return np.argsort(np.argsort(np.array(labels, dtype=float)))
    except ValueError:
        forms = {re.sub(r"\d+", "0", label) for label in labels}
    if len(forms) > 1 or not _LEADS_WITH_YEAR.fullmatch(labels[0]):
        return None
    numbers = np.array([re.findall(r"\d+", label) for label in labels], dtype=float)
    return np.argsort(np.lexsort(numbers.T[::-1]))


def _order_of_switches(draft: Timing, units: int) -> Plan[Ints]:
    """Later periods have more of the treated units treated. Periods that tie are one, so that no order is made up."""
    ever = yield from code_maxima(draft.units, lambda block: 1.0 * draft.treated(block), units)
    counts = yield from code_sums(
        draft.periods,
        lambda block: side_by_side(1.0 * draft.treated(block), ever[draft.units(block), 0]),
        len(draft.period_of_level),
    )
    return np.unique(counts[:, 0] / np.maximum(counts[:, 1], 1), return_inverse=True)[1]
