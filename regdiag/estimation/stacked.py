"""Thousands of small least-squares fits at once, as arrays whose first axis is the model.

Rows are held as `z`, with one line for each column: the constant, the other regressors and the response, less an origin
and times √weight. A model that is not plainly well posed is marked, and left to the ordinary estimator.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.estimation.covariance import CovarianceChoice, default_lags
from regdiag.numerics.arrays import Bools, Floats, Ints

KINDS = ("classical", "hc0", "hc1", "hc2", "hc3", "hac")

_LEAST_NEW_SHARE = 1e-5  # of a column's spread, that the earlier columns must leave unexplained
_LEAST_EIGENVALUE = 1e-4
_CELLS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class StackedFits:
    n: Ints
    coefficients: Floats
    vcov: Floats
    hc3_errors: Floats
    """Beside classical errors, where the rows were looked at. Otherwise NaN."""
    rss: Floats
    tss: Floats
    f: Floats
    log_weight_sum: Floats
    is_sound: Bools

    @classmethod
    def joined(cls, stacks: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(each, field.name) for each in stacks]) for field in fields(cls)))

    def inference(self, level: float, alpha: float) -> dict[str, Floats]:
        """What a report says of each coefficient."""
        df = (self.n - self.coefficients.shape[1])[:, None]
        errors = np.sqrt(np.einsum("mjj->mj", self.vcov))
        p, robust_p = (2 * special.stdtr(df, -np.abs(self.coefficients / each)) for each in (errors, self.hc3_errors))
        dfs, places = np.unique(df, return_inverse=True)
        margins = -special.stdtrit(dfs, (1 - level) / 2)[places].reshape(df.shape) * errors
        return {
            "estimate": self.coefficients,
            "std_error": errors,
            "statistic": self.coefficients / errors,
            "p_value": p,
            "conf_low": self.coefficients - margins,
            "conf_high": self.coefficients + margins,
            "robust_std_error": self.hc3_errors,
            "significance_depends": ((p < alpha) != (robust_p < alpha)) & ~np.isnan(robust_p),
        }

    def summary(self) -> dict[str, Floats]:
        n, k = self.n, self.coefficients.shape[1]
        likelihood = (self.log_weight_sum - n * (np.log(2 * np.pi * self.rss / n) + 1)) / 2
        return {
            "r_squared": 1 - self.rss / self.tss,
            "adj_r_squared": 1 - self.rss / self.tss * (n - 1) / (n - k),
            "sigma": np.sqrt(self.rss / (n - k)),
            "rss": self.rss,
            "f_statistic": self.f,
            "f_p_value": special.fdtrc(k - 1, n - k, self.f),
            "log_likelihood": likelihood,
            "aic": -2 * likelihood + 2 * k,
            "bic": -2 * likelihood + k * np.log(n),
        }


def columns_of(design: Design, block: Block) -> Floats:
    """One line each: √weight, the regressors after the constant, and the response."""
    model, weights = design.model, design.statement.weights
    columns = np.vstack([model.layout.matrix(block).T, model.response(block)])
    if weights:
        columns[0] = np.sqrt(block.values(weights))
    return np.ascontiguousarray(columns)


@np.errstate(all="ignore")  # what overflows or is undefined is marked unsound
def fit_runs(
    columns: Floats, size: int, step: int, choice: CovarianceChoice, precision: float, *, wants_hc3: bool = True
) -> StackedFits:
    """Fit each run of `size` rows that starts at a multiple of `step`. `precision` is that of the data, relatively."""
    origin = columns.mean(axis=1) if columns.shape[1] == size else np.median(columns, axis=1)  # a spike is in few runs
    origin[0] = 0
    z = (columns - origin[:, None]) * columns[0]
    z[0] = columns[0]
    runs = sliding_window_view(z, size, axis=1)[:, ::step].transpose(1, 0, 2)
    r = _r_factors(z, runs, step)
    count, k = len(r), len(z) - 1

    pivots, spreads = np.abs(np.einsum("mjj->mj", r)), np.linalg.norm(r[:, 1:], axis=1)
    sizes = spreads + np.abs(r[:, 0] + r[:, 0, :1] * origin)
    is_sound = (pivots > np.maximum(_LEAST_NEW_SHARE * spreads, 1e3 * precision * sizes)).all(axis=1)
    is_sound &= (pivots > _LEAST_NEW_SHARE * np.abs(r[:, 0])).all(axis=1)  # or the origin lies far from this run
    r[~is_sound] = np.eye(k + 1)
    to_basis, projection, rss = np.linalg.inv(r[:, :k, :k]), r[:, :k, k], r[:, k, k] ** 2
    bread = to_basis.copy()
    bread[:, 0] -= origin[1:k] @ to_basis[:, 1:]
    coefficients = np.einsum("mij,mj->mi", bread, projection)
    coefficients[:, 0] += origin[k]

    variance = (rss / (size - k))[:, None, None]
    meat, hc3_errors = np.eye(k) * variance, np.full((count, k), np.nan)
    if choice.is_robust or wants_hc3:
        robust = _meats(runs, to_basis, projection, choice if choice.is_robust else CovarianceChoice("hc3"))
        is_sound &= np.isfinite(robust / variance).all(axis=(1, 2))
        robust[~is_sound] = variance[~is_sound] * np.eye(k)
        is_sound &= np.linalg.eigvalsh(np.nan_to_num(robust / variance))[:, 0] > _LEAST_EIGENVALUE**2
        if choice.is_robust:
            meat = robust
        else:
            hc3_errors = np.sqrt(np.einsum("mij,mij->mi", bread @ robust, bread))
    meat[~is_sound] = np.eye(k)
    slopes = projection[:, 1:]
    f = (slopes * np.linalg.solve(meat[:, 1:, 1:], slopes[:, :, None])[:, :, 0]).sum(axis=1) / (k - 1)
    vcov = bread @ meat @ bread.mT
    is_sound &= np.isfinite(vcov).all(axis=(1, 2)) & (np.einsum("mjj->mj", vcov) > 0).all(axis=1)
    log_weights = np.concatenate([[0], np.cumsum(2 * np.log(columns[0]))])
    return StackedFits(
        np.full(count, size),
        coefficients,
        (vcov + vcov.mT) / 2,
        hc3_errors,
        rss,
        spreads[:, k] ** 2,
        f,
        (log_weights[size:] - log_weights[: len(log_weights) - size])[::step],
        is_sound,
    )


def _r_factors(z: Floats, runs: Floats, step: int) -> Floats:
    """Of each run, from running sums of cross-products.

    The sums are of orthonormal columns, so neither offsets nor collinearity cost digits. A run that holds too little of
    some direction is factored from its own rows.
    """
    count, width, size = runs.shape
    if count == 1:
        return np.linalg.qr(runs.mT, mode="r")
    q, whole = np.linalg.qr(z.T)
    starts = np.arange(count) * step
    grams = np.empty((count, width, width))
    for column in range(width):
        running = np.vstack([np.zeros(width), np.cumsum(q * q[:, [column]], axis=0)])
        grams[:, column] = running[starts + size] - running[starts]
    is_weak = ~(np.linalg.eigvalsh(np.nan_to_num(grams))[:, 0] > _LEAST_EIGENVALUE)
    grams[is_weak] = np.eye(width)
    r: Floats = np.linalg.cholesky(grams).mT @ whole
    for weak in np.flatnonzero(is_weak):
        r[weak] = np.linalg.qr(runs[weak].T, mode="r")
    return r


def _meats(runs: Floats, to_basis: Floats, projection: Floats, choice: CovarianceChoice) -> Floats:
    """The covariance of the sum of the scores, in each run's orthonormal basis. NaN if a row has leverage 1."""
    count, width, size = runs.shape
    k, at_once = width - 1, max(1, _CELLS_AT_ONCE // (width * size))
    meats = np.empty((count, k, k))
    for first in range(0, count, at_once):
        some = slice(first, first + at_once)
        q = to_basis[some].mT @ runs[some, :k]
        residuals = runs[some, k] - (projection[some, None] @ q)[:, 0]
        room = 1 - np.einsum("mjn,mjn->mn", q, q)
        if choice.kind in ("hc2", "hc3"):
            residuals /= room if choice.kind == "hc3" else np.sqrt(room)
        q *= residuals[:, None]
        meat = q @ q.mT
        lags = hac_lags(choice, size) or 0
        for lag in range(1, min(lags, size - 1) + 1):
            cross = q[:, :, lag:] @ q[:, :, :-lag].mT
            meat += (1 - lag / (lags + 1)) * (cross + cross.mT)
        meat[(room.min(axis=1) < 1e-6) | (lags >= size)] = np.nan
        meats[some] = meat
    return meats * size / (size - k) if choice.kind in ("hc1", "hac") else meats


def hac_lags(choice: CovarianceChoice, n: int) -> int | None:
    """None unless the errors are Newey and West's."""
    if choice.kind != "hac":
        return None
    return default_lags(n) if choice.lags is None else choice.lags
