"""Policies: regressors of two values that switch for good in some units, where the unit and the period are absorbed."""

import re
from collections.abc import Iterator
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
from regdiag.engine.groups import code_maxima, code_sums
from regdiag.engine.plans import Plan, all_of, together, total
from regdiag.numerics.arrays import Bools, Floats, Ints, side_by_side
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

    @property
    def step(self) -> float:
        return self.on - self.off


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

    def treated(self, block: Block) -> Bools:
        is_on = self.layout.matrix(block)[:, self.column] == self.coding.on
        return np.asarray(is_on if self.controls is None else is_on & ~self.controls[self.units(block)])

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
        layout = self.timing.layout
        return layout.terms[[place.start for place in layout.slices].index(self.timing.column)]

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
    columns = [place.start for term, place in zip(layout.terms, layout.slices, strict=True) if term.width == 1]
    if not (roles and columns):
        return []
    values = yield from _two_values(layout, columns)
    found = yield from all_of(
        [
            all_of([_read(layout, column, role, Coding(*pair)) for role in roles for pair in permutations(two)])
            for column, two in values.items()
        ]
    )
    sound = [[policy for policy in readings if policy.is_sound] for readings in found]
    return [max(readings, key=lambda policy: _likelihood(policy, names)) for readings in sound if readings]


def _two_values(layout: Layout, columns: list[int]) -> Plan[dict[int, list[float]]]:
    """For each of the columns that has just two."""

    def ends(block: Block) -> Floats:
        """And then NaN, where there is a value between them."""
        values = layout.matrix(block)[:, columns]
        low, high = values.min(axis=0), values.max(axis=0)
        return np.stack([low, high, np.where(((values > low) & (values < high)).any(axis=0), np.nan, low)])

    distinct = map(np.unique, (yield from gather(ends)).T)
    pairs = zip(columns, distinct, strict=True)
    return {column: found.tolist() for column, found in pairs if len(found) == 2 and np.isfinite(found).all()}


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
