"""Every covariance, from a fit's scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from regdiag.design.blocks import Block
from regdiag.engine.columns import gram
from regdiag.engine.groups import group_sums
from regdiag.engine.plans import Plan, all_of, together, total
from regdiag.engine.windows import windows
from regdiag.errors import Undefined, UserError
from regdiag.estimation.basis import Values
from regdiag.estimation.fit import ProjectionFit
from regdiag.estimation.regression import RegressionFit
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, ratio
from regdiag.numerics.arrow import Texts, text
from regdiag.numerics.distributions import f_p
from regdiag.numerics.rank import inverse_form
from regdiag.phrasing import count
from regdiag.sources.frame import Field

_NEGLIGIBLE = 1e-13


@dataclass(frozen=True)
class CovarianceChoice:
    kind: str = "classical"
    """classical, hc0 to hc3, hac, ewc, cluster (which is cr1), cr2 or cr3."""
    lags: int | None = None
    clusters: tuple[Field, ...] = ()
    period: Field | None = None
    """In a panel, the time. Then hac is Driscoll and Kraay's."""

    @property
    def is_robust(self) -> bool:
        return self.kind != "classical"

    @property
    def allows_dependence(self) -> bool:
        """Whether the errors of different rows may be correlated."""
        return self.kind in ("hac", "ewc") or bool(self.clusters)


@dataclass(frozen=True)
class Wald:
    f: float
    restrictions: int
    df: int

    @property
    def p_value(self) -> float:
        return f_p(self.f, self.restrictions, self.df)


@dataclass(frozen=True)
class Covariance:
    """Of the estimates in the basis."""

    kind: str
    matrix: Floats
    df: int
    variance: float
    """s², the size that `matrix` would have on its diagonal if the errors were well behaved."""
    undefined: str = ""
    """Why the matrix is all NaN, if it is."""
    unit_leverage: Floats | None = None
    """Projects on the directions that rest on rows of leverage 1, whose errors no residual shows."""
    clusters: tuple[int, ...] = ()
    lags: int | None = None
    was_repaired: bool = False

    def variances(self, contrasts: Floats) -> Floats:
        """Of each row's combination of the estimates; NaN where the data do not define it."""
        sizes = np.einsum("ij,ij->i", contrasts, contrasts)
        variances = np.einsum("ij,ij->i", contrasts @ self.matrix, contrasts)
        unknown = variances < _NEGLIGIBLE * self.variance * sizes
        if self.unit_leverage is not None:
            unknown |= np.einsum("ij,ij->i", contrasts @ self.unit_leverage, contrasts) > _NEGLIGIBLE * sizes
        return np.where(unknown, np.nan, variances)

    def wald(self, contrasts: Floats, values: Floats) -> Wald:
        """That `values`, the estimates of these independent contrasts, are truly zero."""
        if self.undefined:
            raise Undefined(self.undefined)
        if not len(values):
            raise Undefined("there is nothing to test")
        if self.clusters and len(values) > self.df:
            clusters = count(self.df + 1, "cluster")
            raise Undefined(f"{clusters} can test at most {count(self.df, 'restriction')}, and this has {len(values)}")
        directions, scales = np.linalg.qr(contrasts.T)
        if self.unit_leverage is not None and np.trace(
            directions.T @ self.unit_leverage @ directions
        ) > _NEGLIGIBLE * len(values):
            raise Undefined(f"it rests on a row of leverage 1, whose variance {self.kind} cannot estimate")
        covariance = directions.T @ self.matrix @ directions
        statistic = inverse_form(covariance, np.linalg.solve(scales.T, values), floor=_NEGLIGIBLE * self.variance)
        if statistic is None:
            raise Undefined(f"the {self.kind} covariance of what is tested is singular")
        return Wald(statistic / len(values), len(values), self.df)


def default_lags(n: int) -> int:
    return min(n - 1, int(4 * (n / 100) ** (2 / 9) + 1e-12))


def estimate_covariance(choice: CovarianceChoice, fit: ProjectionFit) -> Plan[Covariance]:
    """Of the sum of the scores."""
    n, df, variance = fit.n, fit.df_residual, fit.variance
    classical = Covariance(choice.kind, np.eye(fit.bread.shape[1]) * variance, df, variance)
    if not variance > 0:
        return _undefined(classical, "the model fits exactly, so its residuals are rounding noise")
    if choice.kind == "classical":
        return classical
    if choice.kind in ("hc0", "hc1"):
        return replace(
            classical,
            matrix=(yield from _meat(fit, fit.residuals)) * (n / df if choice.kind == "hc1" else 1),
        )
    if choice.kind in ("hc2", "hc3"):
        return (yield from _leverage_corrected(classical, fit))
    if choice.kind == "hac":
        lags = default_lags(n) if choice.lags is None else choice.lags
        return replace(classical, matrix=(yield from _newey_west(fit.scores, lags, n)) * n / df, lags=lags)
    return (yield from _clustered(classical, fit.scores, choice.clusters, n))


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


def _undefined(covariance: Covariance, reason: str) -> Covariance:
    return replace(covariance, matrix=np.full_like(covariance.matrix, np.nan), undefined=reason)


def _meat(fit: ProjectionFit, multipliers: Values) -> Plan[Floats]:
    """The Gram product of the rows of q, each times its multiplier."""
    if isinstance(fit, RegressionFit) and (by_level := fit.basis.by_level):
        return by_level.gram(lambda block: fit.weigh(multipliers(block), block))
    return gram(lambda block: fit.q(block) * multipliers(block)[:, None])


def _leverage_corrected(classical: Covariance, fit: ProjectionFit) -> Plan[Covariance]:
    def inflated(block: Block) -> Floats:
        room = 1 - fit.leverages(block)
        residuals = ratio(fit.residuals(block), room if classical.kind == "hc3" else np.sqrt(room))
        return np.where(room > 0, residuals, 0)

    def is_fitted_alone(block: Block) -> Floats:
        return np.where(fit.leverages(block) == 1, 1.0, 0.0)

    matrix, alone = yield from together(_meat(fit, inflated), total(lambda block: is_fitted_alone(block).sum()))
    return replace(classical, matrix=matrix, unit_leverage=(yield from _meat(fit, is_fitted_alone)) if alone else None)


def _newey_west(scores: Callable[[Block], Floats], lags: int, n: int) -> Plan[Floats]:
    """Bartlett's weights are the overlaps of moving sums, so the cost does not grow with the lags."""
    if lags >= n:
        raise UserError(f"{option('hac_lags')} must be less than the {count(n, 'row')} used.")

    def moving_sums_gram(rows: Floats) -> Floats:
        running = np.cumsum(rows, axis=0)
        sums = running[lags:].copy(order="K")
        sums[1:] -= running[: len(rows) - lags - 1]
        return np.asarray(sums.T @ sums)

    return (yield from windows(scores, lags, moving_sums_gram, zeros_before=True, zeros_after=True)) / (lags + 1)


def _clustered(
    classical: Covariance, scores: Callable[[Block], Floats], fields: tuple[Field, ...], n: int
) -> Plan[Covariance]:
    def part(*by: Field) -> Plan[tuple[int, Floats]]:
        def labels(block: Block) -> Texts:
            columns = [block.frame.columns[field] for field in by]
            return columns[0] if len(by) == 1 else pc.binary_join_element_wise(*columns, text("\0"))

        _, sums = yield from group_sums(labels, scores)
        groups = len(sums)
        return groups, sums.T @ sums * (groups / max(1, groups - 1) * (n - 1) / classical.df)

    parts = yield from all_of([*map(part, fields), *([part(*fields)] if len(fields) == 2 else [])])
    counts = tuple(groups for groups, _ in parts[: len(fields)])
    matrix = parts[0][1] if len(fields) == 1 else parts[0][1] + parts[1][1] - parts[2][1]
    clustered = replace(classical, matrix=matrix, df=min(counts) - 1, clusters=counts)
    return clustered if min(counts) > 1 else _undefined(clustered, "all the rows are in one cluster")
