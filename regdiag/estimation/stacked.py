"""The R factors and sums of thousands of small regressions at once, as arrays whose first axis is the model.

Rows are held as `z`, with one line for each column: the constant, the other regressors and the response, less an origin
and times √weight.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.estimation.covariance import CovarianceChoice, is_one_pass
from regdiag.numerics.arrays import Bools, Floats, Ints, cross
from regdiag.numerics.closed_forms import cooks_distance, default_lags, leverage_corrected, newey_west_meat

KINDS = ("classical", "hc0", "hc1", "hc2", "hc3", "hac", "cluster")

_LEAST_EIGENVALUE = 1e-4
_WELL_CONDITIONED = 1e3
_LEAST_SCALE = 1e-140  # squares must not underflow
_CELLS_AT_ONCE = 1 << 18
_LONG_RUN = 2_000
_WHOLE_LEVERAGE = 1 - 1e-6
_EVERY_LINE = slice(None)
_HC3 = CovarianceChoice("hc3")


class RunFactors(NamedTuple):
    """All that the fits need of their rows."""

    n: Ints
    origin: Floats
    r: Floats
    """The R factor of `z`."""
    meats: Floats
    """The robust covariance of the sum of the scores, in the orthonormal basis, and after cr1's also cr3's.

    NaN if a row or a cluster has leverage 1.
    """
    clusters: Ints
    has_meat: Bools
    log_weight_sum: Floats
    residual_checks: Floats
    """A column for each field of `ResidualChecks`. NaN where the rows were not looked at."""
    is_binary: Bools
    """Whether the response is 0 or 1 throughout."""


class ResidualChecks(NamedTuple):
    """What a fit's warnings go by. Residuals are divided by their root mean square."""

    products: Floats
    """Of neighbouring residuals, summed."""
    squared_products: Floats
    cooks_distance: Floats
    """The largest."""
    place: Floats
    """Of that row in its run."""
    squared_standardized: Floats
    """That row's residual."""


def columns_of(design: Design, block: Block) -> Floats:
    """One line each: √weight, the regressors after the constant, and the response."""
    model, weights = design.model, design.spec.weights
    columns = np.empty((model.layout.width + 1, len(block)))
    model.layout.fill(columns[:-1].T, block)
    columns[-1] = model.response(block)
    if weights:
        columns[0] = np.sqrt(block.values(weights))
    return columns


@np.errstate(all="ignore")  # what overflows or is undefined is marked unsound later
def factor_runs(
    columns: Floats, starts: Ints, sizes: Ints, choice: CovarianceChoice, *, wants_hc3: bool = True
) -> RunFactors:
    """Of windows, which overlap. Beside classical errors the meat is HC3's, and for a meat they must be of one size."""
    origin = np.median(columns, axis=1)  # a spike is in only a few runs
    origin[0] = 0
    z = columns - origin[:, None]
    z[1:] *= z[0]
    r, running = _invertible(_r_factors(z, starts, sizes)), np.concatenate([[0], np.cumsum(2 * np.log(z[0]))])
    count, k, has_meat = len(r), len(z) - 1, choice.is_robust or wants_hc3
    meats, checks = np.full((count, 1, k, k), np.nan), np.full((count, len(ResidualChecks._fields)), np.nan)
    if has_meat:
        step = int(starts[1] - starts[0]) if count > 1 else 1
        runs = sliding_window_view(z, int(sizes[0]), axis=1)[:, starts[0] :: step].transpose(1, 0, 2)
        meats, checks = _from_residuals(runs[:count], sizes, r, choice)
    is_binary = np.full(count, columns[-1, 0] in (0, 1) and np.isin(columns[-1], (0, 1)).all())
    origins = np.broadcast_to(origin, (count, k + 1))
    log_weight_sums, clusters = running[starts + sizes] - running[starts], np.zeros_like(sizes)
    return RunFactors(sizes, origins, r, meats, clusters, np.full(count, has_meat), log_weight_sums, checks, is_binary)


def alike_in_size(sizes: Sequence[int], width: int, choice: CovarianceChoice) -> Iterator[list[int]]:
    """The places of groups that `factor_groups` can take together. Newey and West's lags go by the exact size."""
    slack = 1 if choice.kind == "hac" else 1.25
    alike: list[int] = []
    for place in sorted(range(len(sizes)), key=sizes.__getitem__):
        if alike and (sizes[place] > slack * sizes[alike[0]] or len(alike) * sizes[place] * width > _CELLS_AT_ONCE):
            yield alike
            alike = []
        alike.append(place)
    if alike:
        yield alike


@np.errstate(all="ignore")
def factor_groups(
    columns: Floats,
    starts: Ints,
    sizes: Ints,
    choice: CovarianceChoice,
    labels: Ints | None = None,
    lines: list[int] | slice = _EVERY_LINE,
) -> RunFactors:
    """Of these stretches of rows, whose clusters have `labels`. Rows of zeros, which change no sum, fill them up."""
    runs = np.zeros((len(sizes), len(columns[lines, 0]), sizes.max()))
    for run, start, size in zip(runs, starts.tolist(), sizes.tolist(), strict=True):
        run[:, :size] = columns[lines, start : start + size]
    roots, is_binary = runs[:, :1], ((runs[:, -1] == 0) | (runs[:, -1] == 1)).all(axis=1)
    origins = runs.sum(axis=2) / sizes[:, None]
    origins[:, 0] = 0
    runs -= origins[:, :, None]
    log_weight_sums = np.zeros(len(sizes))
    if np.count_nonzero(roots == 1) < sizes.sum():
        log_weight_sums = 2 * np.log(np.where(roots > 0, roots, 1)).sum(axis=(1, 2))
        runs[:, 1:] *= roots
    else:
        runs[:, 1:, sizes.min() :] *= roots[:, :, sizes.min() :]
    r = _invertible(_centred_r_factors(runs))
    codes = None if labels is None else _numbered(labels, starts, sizes)
    meats, checks = _from_residuals(runs, sizes, r, choice, codes)
    clusters = np.zeros_like(sizes) if codes is None else codes.max(axis=1) + 1
    return RunFactors(sizes, origins, r, meats, clusters, np.ones(len(sizes), bool), log_weight_sums, checks, is_binary)


def _numbered(labels: Ints, starts: Ints, sizes: Ints) -> Ints:
    """The cluster of each row of each run, from 0 within the run. The rows that fill a run up are in its last row's."""
    runs = labels[starts[:, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)]
    order = np.argsort(runs, axis=1)
    ordered, codes = np.take_along_axis(runs, order, axis=1), np.empty(runs.shape, np.int64)
    np.put_along_axis(codes, order, np.cumsum(np.diff(ordered, prepend=ordered[:, :1]) > 0, axis=1), axis=1)
    return codes


def _centred_r_factors(runs: Floats) -> Floats:
    """From the Gram products where those are well conditioned, as a single fit does, and else by QR."""
    grams = _grams(runs)
    scales = np.sqrt(np.einsum("mjj->mj", grams))
    scaled = np.nan_to_num(grams / scales[:, None] / scales[:, :, None], posinf=0, neginf=0)
    eigenvalues = np.linalg.eigvalsh(scaled)
    is_weak = ~(eigenvalues[:, 0] * _WELL_CONDITIONED > eigenvalues[:, -1]) | (scales < _LEAST_SCALE).any(axis=1)
    scaled[is_weak] = np.eye(runs.shape[1])
    r: Floats = np.linalg.cholesky(scaled).mT * scales[:, None]
    if is_weak.any():
        r[is_weak] = np.linalg.qr(runs[is_weak].mT, mode="r")
    return r


def _grams(runs: Floats) -> Floats:
    """Long runs go one by one, since `@` on a few would not let other threads run."""
    return np.stack([cross(run.T, run.T) for run in runs]) if runs.shape[2] > _LONG_RUN else runs @ runs.mT


def _invertible(r: Floats) -> Floats:
    """A singular factor becomes NaN, which inverts, to NaN."""
    r[~np.isfinite(r).all(axis=(1, 2)) | ~np.einsum("mjj->mj", r).all(axis=1)] = np.nan
    return r


def _r_factors(z: Floats, starts: Ints, sizes: Ints) -> Floats:
    """Of each run, from running sums of cross-products.

    The sums are of orthonormal columns, so neither offsets nor collinearity cost digits. A run that holds too little of
    some direction is factored from its own rows.
    """
    width, stops = len(z), starts + sizes
    q, whole = np.linalg.qr(z.T)
    grams = np.empty((len(starts), width, width))
    for column in range(width):
        running = np.vstack([np.zeros(width), np.cumsum(q * q[:, [column]], axis=0)])
        grams[:, column] = running[stops] - running[starts]
    is_weak = ~(np.linalg.eigvalsh(np.nan_to_num(grams))[:, 0] > _LEAST_EIGENVALUE)
    grams[is_weak] = np.eye(width)
    r: Floats = np.linalg.cholesky(grams).mT @ whole
    for weak in np.flatnonzero(is_weak):
        r[weak] = np.linalg.qr(z[:, starts[weak] : stops[weak]].T, mode="r")
    return r


def _from_residuals(
    runs: Floats, sizes: Ints, r: Floats, choice: CovarianceChoice, clusters: Ints | None = None
) -> tuple[Floats, Floats]:
    """The meats of each run, and its `ResidualChecks`."""
    count, width, size = runs.shape
    choice = choice if choice.is_robust else _HC3
    k, at_once = width - 1, max(1, _CELLS_AT_ONCE // (width * size))
    to_basis, projection = np.linalg.inv(r[:, :k, :k]), r[:, :k, k]
    meats, checks = (
        np.empty((count, 1 if clusters is None else 2, k, k)),
        np.empty((count, len(ResidualChecks._fields))),
    )
    for first in range(0, count, at_once):
        some = slice(first, first + at_once)
        q = to_basis[some].mT @ runs[some, :k]
        residuals: Floats = runs[some, k] - (projection[some, None] @ q)[:, 0]
        leverages = np.einsum("mjn,mjn->mn", q, q)
        checks[some] = np.column_stack(_residual_checks(residuals, leverages, sizes[some], r[some, k, k] ** 2, k))
        if clusters is not None:
            meats[some] = _clustered(q, residuals, clusters[some], sizes[some])
            continue
        if choice.kind in ("hc2", "hc3"):
            residuals = leverage_corrected(residuals, leverages, choice.kind)
        q *= residuals[:, None]
        lags = hac_lags(choice, size) or 0
        meat = newey_west_meat(lags, q.mT) if 0 < lags < size else _grams(q)
        meat[(leverages.max(axis=1) > _WHOLE_LEVERAGE) | (lags >= size)] = np.nan
        meats[some, 0] = meat
    return meats * (sizes / (sizes - k))[:, None, None, None] if choice.kind in ("hc1", "hac") else meats, checks


def _clustered(q: Floats, residuals: Floats, codes: Ints, sizes: Ints) -> Floats:
    """The meats of cr1 and cr3. The jackknife's score of a cluster with rows Q is (I − Q'Q)⁻¹ times its own."""
    (count, k, _), clusters = q.shape, codes.max(axis=1) + 1
    most = int(clusters.max())
    if not is_one_pass(most * k, most, k):
        return np.full((count, 2, k, k), np.nan)
    cells = (np.arange(count * k).reshape(count, k, 1) * most + codes[:, None]).ravel()

    def by_cluster(values: Floats) -> Floats:
        sums = np.bincount(cells, (q * values[:, None]).ravel(), count * k * most)
        return np.asarray(sums, float).reshape(count, k, most).mT

    scores, hats = by_cluster(residuals), np.stack([by_cluster(q[:, column]) for column in range(k)], axis=-1)
    is_lone = ~(np.einsum("mgjj->mg", hats) < _WHOLE_LEVERAGE)  # the trace rules most out, and more quickly
    is_lone[is_lone] = np.linalg.eigvalsh(np.nan_to_num(hats[is_lone], nan=1))[:, -1] > _WHOLE_LEVERAGE
    hats[is_lone] = 0
    jackknifed = np.linalg.solve(np.eye(k) - hats, scores[..., None])[..., 0]
    factors = np.stack([clusters / (clusters - 1) * (sizes - 1) / (sizes - k), (clusters - 1) / clusters], axis=1)
    factors[is_lone.any(axis=1)] = np.nan
    return np.asarray(np.stack([scores.mT @ scores, jackknifed.mT @ jackknifed], axis=1) * factors[:, :, None, None])


def _residual_checks(residuals: Floats, leverages: Floats, size: Ints, rss: Floats, k: int) -> ResidualChecks:
    products, variances = residuals[:, 1:] * residuals[:, :-1], rss / (size - k)
    distances = cooks_distance(residuals, leverages, k, variances[:, None])
    worst = np.arange(len(residuals)), distances.argmax(axis=1)
    return ResidualChecks(
        products.sum(axis=1) * size / rss,
        np.einsum("mn,mn->m", products, products) * (size / rss) ** 2,
        distances[worst],
        worst[1],
        residuals[worst] ** 2 / (variances * (1 - leverages[worst])),
    )


def hac_lags(choice: CovarianceChoice, n: int) -> int | None:
    """None unless the errors are Newey and West's."""
    if choice.kind != "hac":
        return None
    return default_lags(n) if choice.lags is None else choice.lags
