"""What predictions need to know of the fitted rows, in a size that does not grow with them."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.gather import gather, order_statistics
from regdiag.engine.plans import Plan, known, scan, summary, together, total
from regdiag.errors import UserError
from regdiag.estimation.regression import RegressionFit
from regdiag.language.functions import LOG_OF_BASE
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Call, Node, Number
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.hashing import uniform_at
from regdiag.numerics.quadrature import GaussRule

_MOST_ROWS = 250_000
_LEVELS = [percent / 100 for percent in range(1, 95)] + [mille / 1000 for mille in range(950, 1000)] + [0.9995, 0.9999]


@dataclass(frozen=True)
class Tails:
    """Order statistics j and n + 1 − j of the studentized residuals, for some j."""

    n: int
    ranks: Ints
    lower: Floats
    upper: Floats

    def at(self, level: float) -> tuple[float, float]:
        j = _rank(self.n, level)
        if j < 1:
            raise UserError(
                f"An empirical {100 * level:g}% interval needs {math.ceil(2 / (1 - Fraction(str(level)))) - 1:,} "
                f"studentized residuals, and the fit has {self.n:,}. "
                f"Lower {option('level')}, or use {option('interval', 'normal')}."
            )
        return float(np.interp(j, self.ranks, self.lower)), float(np.interp(j, self.ranks, self.upper))


@dataclass(frozen=True)
class ResidualSummary:
    reach: float
    """The largest x'(X'WX)⁻¹x of a fitted row."""
    tails: Tails
    smearing: GaussRule | None
    """For a log response: stands in for the weighted residuals, as natural logs."""


def log_scale(response: Node) -> float | None:
    """What turns the response into a natural log, if it is a log."""
    call = unwrapped(response)
    if not isinstance(call, Call):
        return None
    if base := call.argument("base"):
        return math.log(base.value) if isinstance(base, Number) and base.value > 1 else None
    return LOG_OF_BASE.get(call.function)


def summarise_residuals(
    fit: RegressionFit, level: float | None = None, *, also_at: float = 0.95
) -> Plan[ResidualSummary]:
    """The tails are exact at `level`. Without one they cover a grid of levels and `also_at`, from a sample
    if the rows are many."""

    def reach(block: Block) -> float:
        return float(fit.basis_for_new_rows.squared_lengths(block).max())

    scale = log_scale(fit.model.equation.response)
    tails = _tails_on_a_grid(fit, also_at) if level is None else _tails_at(fit, level)
    return ResidualSummary(
        *(yield from together(scan(reach, max), tails, _smearing(fit, scale) if scale else known(None)))
    )


def _rank(n: int, level: float) -> int:
    """In exact arithmetic, since (n + 1)(1 − level)/2 is often a whole number."""
    numerator, denominator = _tail(level)
    return (n + 1) * numerator // denominator


@cache
def _tail(level: float) -> tuple[int, int]:
    return ((1 - Fraction(str(level))) / 2).as_integer_ratio()


def _defined(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def _tails_on_a_grid(fit: RegressionFit, also_at: float) -> Plan[Tails]:
    def sampled(block: Block) -> Floats:
        return _defined(fit.studentized(block)[uniform_at(block.positions, seed=0) * fit.n < _MOST_ROWS])

    ordered = np.sort((yield from gather(sampled)))
    n = len(ordered)
    ranks = np.array(sorted({max(1, _rank(n, level)) for level in (*_LEVELS, also_at, 1, 0)}))[:n]
    return Tails(n, ranks, ordered[ranks - 1], ordered[n - ranks])


def _tails_at(fit: RegressionFit, level: float) -> Plan[Tails]:
    def studentized(block: Block) -> Floats:
        return _defined(fit.studentized(block))

    n = yield from total(lambda block: len(studentized(block)))
    j = _rank(n, level)
    ends = (yield from order_statistics(studentized, [j - 1, n - j], n)) if j else np.full(2, np.nan)
    return Tails(n, np.array([j]), ends[:1], ends[1:])


def _smearing(fit: RegressionFit, scale: float) -> Plan[GaussRule]:
    def rule(block: Block) -> GaussRule:
        residuals = scale * fit.kept_residuals(block)
        return GaussRule.of(residuals, np.ones(len(residuals)))

    def log_sum(block: Block) -> float:
        return float(np.logaddexp.reduce(scale * fit.kept_residuals(block), initial=-np.inf))

    if fit.prior_weighting:
        return (yield from summary(rule))
    # Every new row has the same variance, so one point can hold the whole answer.
    whole, n = yield from together(scan(log_sum, np.logaddexp), total(lambda block: len(fit.kept_residuals(block))))
    return GaussRule(np.array([whole - math.log(n)]), np.ones(1))
