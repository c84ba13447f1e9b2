"""Bad rows that hide one another. None has a large Cook's distance, but a resistant fit parts from least squares."""

import math
from functools import partial

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Model
from regdiag.engine.gather import gather
from regdiag.engine.plans import Plan, attempt
from regdiag.errors import Undefined
from regdiag.estimation.absorb.written_out import first_listed, with_dummies
from regdiag.estimation.basis import Values
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.mm.iteration import mm_estimate
from regdiag.estimation.mm.pilot import pilot_rows
from regdiag.estimation.mm.problem import MMEstimate, centred_problem
from regdiag.estimation.mm.search import QUICK, THOROUGH
from regdiag.estimation.regression import RegressionFit
from regdiag.influence.separation import log_chance
from regdiag.numerics.arrays import Floats, Ints, lengths, ratio
from regdiag.numerics.distributions import chi_squared_p
from regdiag.records import replace

MOST_COLUMNS = 100
"""The search takes time in proportion to their square."""

_ROUGHLY = 0.05  # standard errors, to which the first look settles
_SIZEABLE = 1.5  # standard errors of a slope
_ROWS_FOR_A_LEVEL = 10  # with fewer, the resistant fit can follow a level's minority
_OVERWHELMING = 8.0  # robust standard errors
_FEW = 0.15  # of the rows
_ALLOWANCE = 10  # for the many groups that are tried


class Masking(Struct, frozen=True):
    """Where the resistant fit disagrees with least squares."""

    positions: Ints
    """Of all the rows of weight zero."""
    coefficients: Floats
    """The resistant ones; NaN where aliased."""
    is_sampled: bool
    """Whether the two were compared on a sample. The rows and coefficients are still those of all the data."""
    is_beyond_chance: bool
    """Otherwise a slope differs by a sizeable amount, which heavy tails or unequal variance could also cause."""
    fitted: Values
    """By the resistant fit."""

    def most_moved(self, fit: RegressionFit) -> int:
        """The coefficient that differs by the most standard errors: a slope, unless they all differ by under one."""
        shifts = np.nan_to_num(ratio(np.abs(self.coefficients - fit.coefficients), _errors(fit)))
        skipped = int(fit.model.layout.intercept and (shifts[1:] > 1).any())
        return skipped + int(shifts[skipped:].argmax())


def why_unchecked(fit: RegressionFit, most_columns: int = MOST_COLUMNS) -> str:
    """Why this fit cannot be compared with a resistant one, as a clause, or nothing if it can."""
    # Subclasses transform or reweight their rows, which spreads one bad value over many residuals.
    if type(fit) is not RegressionFit or fit.mean is not fit.solution.line:
        return "this estimator has no resistant form"
    if fit.within and sum(fit.within.levels) > MOST_COLUMNS:
        return f"the absorbed effects have over {MOST_COLUMNS} levels"
    if fit.within and fit.n < _ROWS_FOR_A_LEVEL * fit.k:
        return "the absorbed effects have too few rows for each level"
    if fit.k > most_columns:
        return f"the model has over {most_columns:,} coefficients"
    if fit.n < 2 * fit.k + 4:
        return "there are too few rows for each coefficient"
    return "the model fits exactly" if fit.is_exact else ""


def find_masking(
    fit: RegressionFit, seed: int, alpha: float = 0.01, most_columns: int = MOST_COLUMNS
) -> Plan[Masking | None]:
    """None if the fits agree, or cannot be compared. `alpha` roughly bounds the chance of a false alarm."""
    if why_unchecked(fit, most_columns):
        return None
    if not fit.within:
        return (yield from _compare(fit, seed, alpha))
    wide = yield from fit_linear(with_dummies(fit.model, fit.within), fit.weighting)
    found = None if why_unchecked(wide, most_columns) else (yield from _compare(wide, seed, alpha))
    if not (found and found.is_beyond_chance):  # among many effects, some would differ by a sizeable amount
        return None
    return replace(found, coefficients=found.coefficients[first_listed(wide.model.layout) :])


def _compare(fit: RegressionFit, seed: int, alpha: float) -> Plan[Masking | None]:
    """A quick search comes first, and only what it finds is put to the full one. On large data its single pass needs
    the leverages, so it is nearly free beside another plan that does."""
    pilot = yield from pilot_rows(fit, seed)
    is_sampled, problem = len(pilot) < fit.n, centred_problem(fit, pilot)
    mm = yield from attempt(mm_estimate(problem.on(pilot), pilot, QUICK, seed, _ROUGHLY))
    is_beyond_chance = not isinstance(mm, Undefined) and _is_beyond_chance(fit, mm, pilot, alpha)
    if is_beyond_chance:
        mm = yield from attempt(mm_estimate(problem, pilot, THOROUGH, seed))
        is_beyond_chance = not isinstance(mm, Undefined) and _is_beyond_chance(fit, mm, pilot, alpha)
    if isinstance(mm, Undefined):
        return None
    coefficients = mm.problem.coefficients(mm.coefficients)
    if not (is_beyond_chance or (not is_sampled and _is_sizeable(fit, mm, pilot, coefficients))):
        return None
    rejected = partial(_rejected, mm)
    positions = (yield from gather(rejected)) if is_sampled else rejected(pilot)
    return Masking(positions, coefficients, is_sampled, is_beyond_chance, partial(_fitted, fit.model, coefficients))


def _fitted(model: Model, coefficients: Floats, block: Block) -> Floats:
    return np.asarray(model.layout.matrix(block) @ np.nan_to_num(coefficients) + model.offset(block))


def _rejected(mm: MMEstimate, block: Block) -> Ints:
    return block.positions[np.flatnonzero(mm.root_weights(block) == 0)]


def _is_beyond_chance(fit: RegressionFit, mm: MMEstimate, rows: Block, alpha: float) -> bool:
    is_rejected, residuals = mm.root_weights(rows) == 0, mm.residuals(rows)
    if np.count_nonzero(is_rejected) < 2 or _is_tied(fit, mm, rows):
        return False
    residuals = residuals / (mm.scale or np.median(np.abs(residuals[is_rejected])) / 10)
    q = fit.q(rows) if len(rows) == fit.n else np.linalg.qr(fit.q(rows))[0]
    pulls = q @ (residuals @ q)
    if chi_squared_p(float(pulls @ pulls), fit.k) > alpha:
        return False
    plain = (residuals - pulls) / np.maximum(1 - np.einsum("ij,ij->i", q, q), 1e-6)
    if fit.is_centred:
        ones = fit.weighted(np.ones(len(rows)), rows)
        pulls -= ones * (ones @ pulls) / (ones @ ones)
    distance = float(pulls @ pulls / (np.linalg.norm(pulls * plain) or np.inf))
    # A few rows that hold the slopes far from where all the others put them need no gap to set them apart.
    if (
        distance > _OVERWHELMING
        and is_rejected.mean() < _FEW
        and pulls[is_rejected] @ pulls[is_rejected] > pulls @ pulls / 2
    ):
        return True
    return bool(log_chance(residuals, pulls, distance) < math.log(alpha / _ALLOWANCE))


def _is_sizeable(fit: RegressionFit, mm: MMEstimate, rows: Block, coefficients: Floats) -> bool:
    """Whether a slope differs, and the rejected rows account for much of that. Skew alone moves the intercept."""
    errors, is_kept = _errors(fit), mm.root_weights(rows) > 0
    differs = np.abs(coefficients - fit.coefficients) > _SIZEABLE * errors
    differs[: int(fit.model.layout.intercept)] = False
    if not differs.any() or is_kept.all() or _is_tied(fit, mm, rows):
        return False
    shifts = fit.bread @ np.linalg.lstsq(fit.q(rows)[is_kept], fit.residuals(rows)[is_kept])[0]
    return bool((np.abs(shifts) > errors)[differs].any())


def _errors(fit: RegressionFit) -> Floats:
    return lengths(fit.bread.T) * math.sqrt(fit.variance)


def _is_tied(fit: RegressionFit, mm: MMEstimate, rows: Block) -> bool:
    """Whether the resistant fit has merely found the response's commonest values, such as the zeros of a count."""
    counts = np.unique(fit.model.response(rows)[mm.root_weights(rows) > 0], return_counts=True)[1]
    return bool(counts.max() > counts.sum() / 2 or (not mm.scale and len(counts) <= fit.k))
