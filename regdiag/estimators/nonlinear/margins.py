"""The marginal effects of a nonlinear mean, from the mean and its Jacobian at changed rows."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.counterfactual import DataColumn, Setting, column_of, uses
from regdiag.design.design import Design
from regdiag.design.layout import Factor
from regdiag.engine.columns import Extent, extent
from regdiag.engine.plans import Plan, all_of, ignoring_float_errors
from regdiag.estimation.marginal import Margin, MarginalEffects, Margins
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import column_weights
from regdiag.estimators.nonlinear.curves import Kink, on_values
from regdiag.language.syntax import ColumnRef, Node, fields_in
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.sources.frame import Kind

_STEP = 1e-6  # of the column's range, or of a smaller positive value
_SMOOTH = 1e-2


def curve_effects(fit: RegressionFit, design: Design) -> Plan[MarginalEffects]:
    """Of the formula's columns, and of the numbers that a free-form mean or a regime reads."""
    spec, types = design.spec, design.codebook.types
    numbers = [column for column in fields_in(*spec.expressions) if types[column._replace(lag=0)].kind is not Kind.TEXT]
    extents = yield from all_of([extent(lambda block, at=column: block.frame.columns[at]) for column in numbers])  # type: ignore[misc]
    spreads = dict(zip(map(column_of, numbers), extents, strict=True))
    margins = _CurveMargins(fit, fit.model.layout, column_weights(design), spreads=spreads)
    read = fields_in(*filter(None, [spec.equation.mean, spec.on]))
    further = [Factor(ColumnRef(column.name, column), (), [""]) for column in read if column in numbers]
    return (yield from ignoring_float_errors(margins.of_every_column(further)))


class _CurveMargins(Margins, frozen=True, eq=False, kw_only=True):
    spreads: Mapping[DataColumn, Extent]

    def contrasts(self, is_involved: Callable[[Node], object], settings: Sequence[Setting]) -> Margin:
        def sums(block: Block) -> Floats:
            found = np.array([self._weights(block) @ self._mean_and_gradient(setting(block)) for setting in settings])
            return np.asarray(found[1:] - found[0])

        return Margin(sums)

    def slope(self, column: DataColumn, is_involved: Callable[[Node], object] | None = None) -> Margin:
        """A central difference. A row on a step or a corner takes its flatter side, so that a step counts as flat."""
        low, high = self.spreads[column].low[0], self.spreads[column].high[0]

        def one_side(sign: int, block: Block) -> Floats:
            roles = [role for role in block.frame.columns if column_of(role) == column]
            roles = [role for role in roles if isinstance(block.frame.columns[role], np.ndarray)]
            x = block.frame.columns[roles[0]]
            scale = np.minimum(x, high - low or np.inf) if low > 0 else high - low or 1.0
            moved = x + sign * np.maximum(_STEP * scale, 16 * np.spacing(np.abs(x)))
            frame = block.frame.with_columns(dict.fromkeys(roles, moved))
            rise = self._mean_and_gradient(Block(frame, block.positions, block.learnt)) - self._mean_and_gradient(block)
            return np.asarray(rise / (moved - x)[:, None])

        def sums(block: Block) -> Floats:
            left, right = one_side(-1, block), one_side(1, block)
            is_broken = np.abs(right - left) > _SMOOTH * np.abs(right + left)
            slopes = np.where(is_broken, np.where(np.abs(left) < np.abs(right), left, right), (left + right) / 2)
            if isinstance(curve := self.fit.mean, Kink) and (on := curve.design.spec.on) and uses(column)(on):
                # Moving the kink takes rows from one slope to the other, as many as are near it.
                change, cut = curve.parameters[-2:]
                reach = min(cut - low, high - cut) * self.fit.n**-0.25 or high - low
                slopes[:, -1] = -change * (np.abs(on_values(curve.design, block) - cut) < reach) / (2 * reach)
            return np.asarray(self._weights(block) @ slopes)[None]

        return Margin(sums)

    def _mean_and_gradient(self, block: Block) -> Floats:
        mean = self.fit.mean.values(block) + self.fit.model.offset(block)
        return side_by_side(mean, self.fit.basis.columns(block))
