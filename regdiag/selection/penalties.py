"""Minimises β'Gβ/2 − c'β + Σ penalty(βⱼ), where G has a unit diagonal.

Each penalty is quadratic between knots. Coordinate descent finds which coefficients move, and Newton's steps within
the pieces finish the job, which on correlated columns would take coordinate descent thousands of sweeps.
"""

import math
from typing import Self

import numpy as np
from msgspec import Struct
from scipy.linalg import lapack

from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.numerics.arrays import EPSILON, Bools, Floats, Ints

_SCAD_A = 3.7
_MCP_GAMMA = 3.0
_TOLERANCE = 1e-11
_RIDGE = 1e-13  # lets aliased columns be factored; the next step undoes its bias
_MOST_ROUNDS = 2_000


class Penalty(Struct, frozen=True):
    """Between knots i and i + 1, its derivative at t = |β| is slopes[i] − bends[i]·t."""

    knots: Floats
    slopes: Floats
    bends: Floats

    @classmethod
    def named(cls, name: str, lambda_: float) -> Self:
        a, gamma = _SCAD_A, _MCP_GAMMA
        pieces = {
            "lasso": [(0, 1, 0)],
            "scad": [(0, 1, 0), (1, a / (a - 1), 1 / (a - 1)), (a, 0, 0)],
            "mcp": [(0, 1, 1 / gamma), (gamma, 0, 0)],
        }
        starts, slopes, bends = np.array(pieces[name], dtype=float).T
        return cls(np.append(starts * lambda_, np.inf), slopes * lambda_, bends)

    def pieces(self, coefficients: Floats) -> Ints:
        return np.searchsorted(self.knots, np.abs(coefficients), side="right") - 1

    def threshold(self, value: float) -> float:
        """The b that minimises (b − value)²/2 + penalty(b)."""
        for end, slope, bend in zip(self.knots[1:], self.slopes, self.bends, strict=True):
            size = (abs(value) - slope) / (1 - bend)
            if size <= end:
                break
        return math.copysign(max(size, 0), value)


class PenalisedSquares(Struct, frozen=True):
    gram: Floats
    moments: Floats
    is_penalised: Bools

    def minimise(self, penalty: Penalty, start: Floats) -> Floats:
        """A local minimum reached from `start`. Under a convex objective it is the global one."""
        beta = start.copy()
        for _ in range(_MOST_ROUNDS):
            self._descend_within_pieces(penalty, beta)
            tolerance = _TOLERANCE * np.abs(self.moments).max(initial=0) + 64 * EPSILON * np.abs(beta).sum()
            unsettled = np.flatnonzero(self._violations(penalty, beta) > tolerance)
            if not len(unsettled):
                return beta
            for j in unsettled:
                value = beta[j] + self.moments[j] - self.gram[j] @ beta
                moved = penalty.threshold(value) if self.is_penalised[j] else value
                if abs(moved - beta[j]) > tolerance / 2:
                    beta[j] = moved
        raise UserError(
            f"The penalised fit did not converge at λ = {penalty.slopes[0]:.4g}. "
            f"Try a larger {option('lambda')}, or take out terms that are nearly collinear."
        )

    def _pull(self, penalty: Penalty, beta: Floats, pieces: Ints) -> Floats:
        """Minus the objective's gradient, taking the penalty's as zero at zero."""
        shrinkage = np.sign(beta) * penalty.slopes[pieces] - penalty.bends[pieces] * beta
        return np.asarray(self.moments - self.gram @ beta - self.is_penalised * shrinkage)

    def _violations(self, penalty: Penalty, beta: Floats) -> Floats:
        slack = penalty.slopes[0] * (self.is_penalised & (beta == 0))
        return np.asarray(np.abs(self._pull(penalty, beta, penalty.pieces(beta))) - slack)

    def _descend_within_pieces(self, penalty: Penalty, beta: Floats) -> None:
        """Move the nonzero coefficients in place, stopping at each knot to take up the next piece."""
        pieces = penalty.pieces(beta)
        for _ in range(2 * len(beta) + 2):
            active = np.flatnonzero((beta != 0) | ~self.is_penalised)
            if not len(active):
                return
            is_penalised, own = self.is_penalised[active], pieces[active]
            hessian = self.gram[active][:, active] + np.diag(_RIDGE - penalty.bends[own] * is_penalised)
            step, is_newton = _downhill(hessian, self._pull(penalty, beta, pieces)[active])
            signs = np.sign(beta[active])
            growth = step * signs * is_penalised
            knots = penalty.knots[own + (growth > 0)]
            to_knots = np.divide(knots - np.abs(beta[active]), growth, out=np.full(len(own), np.inf), where=growth != 0)
            first = int(np.argmin(to_knots))
            if is_newton and to_knots[first] >= 1:
                beta[active] += step
                return
            if not 0 < to_knots[first] < np.inf:
                return
            beta[active] += to_knots[first] * step
            beta[active[first]] = signs[first] * knots[first]
            pieces[active[first]] = max(0, own[first] + int(np.sign(growth[first])))


def _downhill(hessian: Floats, pull: Floats) -> tuple[Floats, bool]:
    """Newton's step if the objective is convex here, and otherwise the direction in which it curves down most."""
    _, step, failed = lapack.dposv(hessian, pull)
    if not failed:
        return step, True
    direction = np.linalg.eigh(hessian)[1][:, 0]
    return direction * np.copysign(1, direction @ pull), False
