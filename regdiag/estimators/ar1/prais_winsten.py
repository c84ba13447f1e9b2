"""Errors that follow an AR(1), by iterated Prais-Winsten. Matches Stata's prais on a series without gaps.

Across a gap of d periods the errors' correlation is ρ^d, as in R's nlme::corAR1. The first row follows an endless gap.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from regdiag.design.blocks import Block
from regdiag.design.previous import periods_since_previous, previous
from regdiag.engine.plans import Plan, scan, together
from regdiag.errors import UserError
from regdiag.estimation.basis import Values
from regdiag.estimation.linear import beside_constant
from regdiag.estimation.regression import RegressionFit, leverages_of
from regdiag.estimation.solution import solution_from_r_factor
from regdiag.formatting import number
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.r_factors import merge_r_factors, r_factor
from regdiag.records import replace

_SETTLED = 1e-10
_MOST_ITERATIONS = 10_000


class Ar1Fit(RegressionFit, frozen=True, eq=False):
    """Its q, residuals and leverages are those of the transformed rows. Its mean and raw residuals are not.

    It has no weights, so `weighted` changes nothing. Further columns are transformed by `weighted_columns`.
    """

    rho: float = 0.0

    def weighted_columns(self, columns: Values) -> Values:
        def transformed(block: Block) -> Floats:
            carried, scale = block.remember(
                (self, "factors"), lambda: _factors(self.rho, periods_since_previous(block))
            )
            return ((columns(block).T - columns(previous(block)).T * carried) * scale).T

        return transformed

    def residuals(self, block: Block) -> Floats:
        return block.remember((self, "residuals"), lambda: self.weighted_columns(self.raw_residuals)(block))

    def q(self, block: Block) -> Floats:
        return block.remember((self, "q"), lambda: self.weighted_columns(self.basis.coordinates)(block))

    def leverages(self, block: Block) -> Floats:
        return block.remember((self, "leverages"), lambda: leverages_of(self.q(block), self.basis.noise))


class Pairs(Struct, frozen=True, eq=False):
    """All that any ρ needs of the rows: for each length of step, the R factor of their changes and previous values.

    The columns are the plain fit's centred ones, its target, and the constant if it has no intercept.
    """

    plain: RegressionFit
    r_factors: dict[float, Floats]
    counts: dict[float, int]
    last: Floats
    """The last row's columns."""

    @property
    def gaps(self) -> int:
        return sum(count for step, count in self.counts.items() if 1 < step < np.inf)

    def autocorrelation(self, start: RegressionFit) -> tuple[float, int]:
        """ρ and the iterations that it took. `start` is the plain fit, under any restrictions."""
        if start.is_exact:
            raise UserError(f"The model fits exactly, so {option('ar1')} has no errors to model.")
        if self.counts.get(1.0, 0) < 2 or start.df_residual < 2:
            raise UserError(f"There are too few consecutive rows to estimate the ρ of {option('ar1')}. Drop it.")
        free = np.pad(start.basis.whitener, [(0, len(self.last) - len(start.names)), (0, 0)])
        to_residuals = first = self._to_residuals(start)
        changes, earlier = np.hsplit(self.r_factors[1.0], 2)
        rho = 0.0
        for iteration in range(1, _MOST_ITERATIONS + 1):
            lagged = earlier @ to_residuals
            rho, before = 1 + float(lagged @ (changes @ to_residuals) / (lagged @ lagged)), rho
            if not abs(rho) < 1:
                raise UserError(
                    f"{option('ar1')} needs errors that return to their mean, and these do not: ρ is {number(rho)}. "
                    f"Model the changes instead, as in diff({start.model.equation.response.text}) ~ diff(x)."
                )
            if abs(rho - before) <= _SETTLED:
                return rho, iteration
            rows = self._transformed(rho)
            to_residuals = first - free @ np.linalg.lstsq(rows @ free, rows @ first)[0]
        raise UserError(
            f"The ρ of {option('ar1')} did not settle in {_MOST_ITERATIONS:,} iterations. "
            f"Model the changes with diff, or use {option('cov', 'ewc')}."
        )

    def fit_at(self, rho: float) -> Ar1Fit:
        """Least squares on the rows as this ρ transforms them."""
        plain, line = self.plain, self.plain.solution.line
        log_jacobian = sum(2 * count * np.log(_factors(rho, np.array(step))[1]) for step, count in self.counts.items())
        solution = solution_from_r_factor(
            r_factor(self._transformed(rho)),
            replace(line.columns, levels=None),
            line.level,
            plain.spread,
            plain.model.layout.intercept,
            float(log_jacobian),
            plain.solution.column_noise * (1 - abs(rho)),
        )
        is_centred = solution.constant is not None
        return replace(
            Ar1Fit(**asdict(plain), rho=rho),
            mean=solution.line,
            basis=solution.basis,
            solution=solution,
            k=solution.basis.rank,
            rss=solution.rss,
            tss=solution.centred_tss if is_centred else solution.raw_tss,
            is_centred=is_centred,
            rounding=solution.rounding,
            overall_contrasts=beside_constant(solution.effects, solution.constant),
            aliased=[name for name, kept in zip(plain.names, solution.basis.kept, strict=True) if not kept],
        )

    def last_residual(self, fit: RegressionFit) -> float:
        return float(self.last @ self._to_residuals(fit))

    def _to_residuals(self, fit: RegressionFit) -> Floats:
        """The combination of the columns that makes the untransformed residuals."""
        slopes = fit.mean.slopes  # type: ignore[attr-defined]  # it is a LinearPredictor
        return np.pad(np.append(-slopes, 1), (0, len(self.last) - len(slopes) - 1))

    def _transformed(self, rho: float) -> Floats:
        """A short matrix with the Gram product of the transformed rows."""
        parts = []
        for step, factored in self.r_factors.items():
            carried, scale = _factors(rho, np.array(step))
            changes, earlier = np.hsplit(factored, 2)
            parts.append(scale * (changes + (1 - carried) * earlier))
        return np.vstack(parts)


def pair_rows(plain: RegressionFit) -> Plan[Pairs]:
    """One pass, after which the iteration reads no rows."""
    line = plain.solution.line

    def columns(block: Block) -> Floats:
        both = side_by_side(line.columns(block), plain.model.target(block) - line.level)
        return both if plain.model.layout.intercept else side_by_side(both, np.ones(len(block)))

    def by_step(block: Block) -> dict[float, tuple[int, Floats]]:
        steps, earlier = periods_since_previous(block), columns(previous(block))
        rows = side_by_side(columns(block) - earlier, earlier)
        return {float(step): (int((steps == step).sum()), r_factor(rows[steps == step])) for step in np.unique(steps)}

    def last_row(block: Block) -> Floats:
        return np.array(columns(block)[-1])

    found, last = yield from together(scan(by_step, _merged), scan(last_row, lambda _, later: later))
    steps = sorted(found)
    return Pairs(plain, {step: found[step][1] for step in steps}, {step: found[step][0] for step in steps}, last)


def _merged(
    earlier: dict[float, tuple[int, Floats]], later: dict[float, tuple[int, Floats]]
) -> dict[float, tuple[int, Floats]]:
    for step, (count, factored) in later.items():
        if step in earlier:
            earlier[step] = earlier[step][0] + count, merge_r_factors(earlier[step][1], factored)
        else:
            earlier[step] = count, factored
    return earlier


def _factors(rho: float, steps: Floats) -> tuple[Floats, Floats]:
    """How much of the previous row to take off, and the scale that then gives the innovations' variance."""
    carried = np.where(steps == 1, rho, 0.0)
    if (is_gap := (steps > 1) & np.isfinite(steps)).any():
        carried[is_gap] = rho ** steps[is_gap]
    return carried, np.sqrt((1 - rho**2) / (1 - carried**2))
