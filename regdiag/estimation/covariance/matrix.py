"""An estimated covariance, and the tests that it gives."""

import math
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.errors import Undefined
from regdiag.estimation.covariance.satterthwaite import ClusterShares
from regdiag.estimation.covariance_kinds import KINDS
from regdiag.formatting import count, number, p_clause
from regdiag.numerics.arrays import Floats, times
from regdiag.numerics.distributions import f_p
from regdiag.numerics.rank import inverse_form
from regdiag.records import replace

_NEGLIGIBLE = 1e-13


class Wald(Struct, frozen=True):
    chi_squared: float
    restrictions: int
    df: float
    """Of the F's denominator. Where it is infinite, the test is the χ²."""
    shrinkage: float = 1.0
    """Hotelling's factor, for a covariance that has few degrees of freedom."""

    @property
    def f(self) -> float:
        return self.shrinkage * self.chi_squared / self.restrictions

    @property
    def p_value(self) -> float:
        return f_p(self.f, self.restrictions, self.df)

    def __str__(self) -> str:
        if math.isinf(self.df):
            return f"χ²({self.restrictions}) = {number(self.chi_squared)}, {p_clause(self.p_value)}"
        return f"F({self.restrictions}, {round(self.df, 1):.12g}) = {number(self.f)}, {p_clause(self.p_value)}"


class Covariance(Struct, frozen=True):
    """Of the estimates in the basis."""

    kind: str
    matrix: Floats
    df: float
    """Of t. It is infinite where tests are normal. Under cr2 each contrast has its own: see `dfs`."""
    variance: float
    """s², the size that `matrix` would have on its diagonal if the errors were well behaved."""
    undefined: str = ""
    """Why the matrix is all NaN, if it is."""
    unit_leverage: Floats | None = None
    """Projects on the directions that rest on one row or one cluster, whose errors no residual shows."""
    clusters: tuple[int, ...] = ()
    lags: int | None = None
    was_repaired: bool = False
    periods: int | None = None
    """Of a panel whose scores were summed by period."""
    shares: ClusterShares | None = None
    holds_effects_fixed: bool = False
    """Whether cr2 or cr3 had to leave absorbed effects that cross the clusters out of the leverages."""
    strata: int = 0

    @property
    def is_serial(self) -> bool:
        return KINDS[self.kind].over == "time"

    @property
    def allows_dependence(self) -> bool:
        """Whether the errors of different rows may be correlated."""
        return self.is_serial or bool(self.clusters)

    @property
    def has_own_dfs(self) -> bool:
        """Whether each contrast has its own degrees of freedom."""
        return self.kind == "cr2"

    @property
    def lone_support(self) -> str:
        """What the directions of `unit_leverage` rest on."""
        return "one cluster" if self.clusters else "a row of leverage 1"

    def variances(self, contrasts: Floats) -> Floats:
        """Of each row's combination of the estimates; NaN where the data do not define it."""
        sizes = np.einsum("ij,ij->i", contrasts, contrasts)
        variances = np.einsum("ij,ij->i", times(contrasts, self.matrix), contrasts)
        unknown = variances < _NEGLIGIBLE * self.variance * sizes
        if self.unit_leverage is not None:
            unknown |= np.einsum("ij,ij->i", contrasts @ self.unit_leverage, contrasts) > _NEGLIGIBLE * sizes
        return np.where(unknown, np.nan, variances)

    def dfs(self, contrasts: Floats) -> Floats:
        """The degrees of freedom of each row's t. Under cr2 they are NaN for a row that has no error."""
        if self.shares is None:
            return np.full(len(contrasts), float(self.df))
        dfs, has_error = np.full(len(contrasts), np.nan), self.variances(contrasts) > 0
        if has_error.any():
            dfs[has_error] = self.shares.dfs(contrasts[has_error])
        return dfs

    def wald(self, contrasts: Floats, values: Floats) -> Wald:
        """That `values`, the estimates of these independent contrasts, are truly zero."""
        restrictions = len(values)
        self._require_testable(restrictions)
        directions, scales = np.linalg.qr(contrasts.T)
        lone = 0 if self.unit_leverage is None else np.trace(directions.T @ self.unit_leverage @ directions)
        if lone > _NEGLIGIBLE * restrictions:
            raise Undefined(f"it rests on {self.lone_support}, whose variance {self.kind} cannot estimate")
        covariance = directions.T @ self.matrix @ directions
        statistic = inverse_form(covariance, np.linalg.solve(scales.T, values), floor=_NEGLIGIBLE * self.variance)
        if statistic is None:
            raise Undefined(f"the {self.kind} covariance of what is tested is singular")
        if self.kind != "ewc" and self.shares is None:
            return Wald(statistic, restrictions, self.df)
        df = self.shares.df(directions.T) if self.shares else self.df
        if (left := df - restrictions + 1) <= 0:
            raise Undefined(f"cr2 has too few degrees of freedom to test {count(restrictions, 'restriction')}")
        return Wald(statistic, restrictions, left, left / df)

    def undefined_because(self, reason: str) -> Self:
        """With no matrix."""
        return replace(self, matrix=np.full_like(self.matrix, np.nan), undefined=reason)

    def mapped(self, mapping: Floats, df_residual: int) -> Self:
        """Of `mapping` times the estimates, in a fit that has `df_residual`."""
        has_own_df = self.clusters or self.periods or self.strata or self.kind == "ewc"
        return replace(
            self,
            matrix=mapping @ self.matrix @ mapping.T,
            unit_leverage=None if self.unit_leverage is None else mapping @ self.unit_leverage @ mapping.T,
            df=self.df if has_own_df else df_residual,
            shares=replace(self.shares, to_span=mapping @ self.shares.to_span) if self.shares else None,
        )

    def _require_testable(self, restrictions: int) -> None:
        if self.undefined:
            raise Undefined(self.undefined)
        if not restrictions:
            raise Undefined("there is nothing to test")
        if self.kind == "ewc":
            pieces = count(int(self.df), "cosine")
        elif self.strata:
            pieces = f"{count(int(self.df), 'degree')} of freedom"
        elif self.clusters or self.periods:
            pieces = count(int(self.df) + 1, "cluster" if self.clusters else "period")
        else:
            return
        if restrictions > self.df:
            most = count(int(self.df), "restriction")
            raise Undefined(f"{pieces} can test at most {most}, and this has {restrictions}")


def without_negative_variances(covariance: Covariance, to_coefficients: Floats) -> Covariance:
    """Cameron, Gelbach and Miller's repair of a two-way covariance, which they define in the coefficients' units."""
    if len(covariance.clusters) < 2 or covariance.undefined or not covariance.matrix.size:
        return covariance
    if np.linalg.eigvalsh(covariance.matrix)[0] >= -_NEGLIGIBLE * covariance.variance:
        return covariance
    # Graded so that the small variances keep their digits beside the large ones.
    order = np.argsort(-np.einsum("ij,ij->i", to_coefficients, to_coefficients))
    scales = np.linalg.qr(to_coefficients[order])[1]
    values, vectors = np.linalg.eigh(scales @ covariance.matrix @ scales.T)
    excess = np.linalg.solve(scales, vectors * np.sqrt(np.maximum(-values, 0)))
    return replace(covariance, matrix=covariance.matrix + excess @ excess.T, was_repaired=True)
