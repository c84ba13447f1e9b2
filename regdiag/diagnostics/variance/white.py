"""White's (1980) test that the error variance does not move with the regressors' squares and cross-products."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.sample import rows_at
from regdiag.diagnostics.added_columns import score_test
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.regressors import Regressors, regressors
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.variance.variance_regression import VarianceRegression, regress_squares, spanned
from regdiag.engine.columns import gram
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.language.terms import MAX_COLUMNS
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.r_factors import r_factor

_BATTERY_COLUMNS = 300
_PROBE_ROWS = 1_000


def white(model: FittedModel) -> Plan[TestResult]:
    """nR² of e² on the regressors, their squares and their cross-products. Matches het_white in statsmodels."""
    return (yield from _on_products(model, "white")).n_r_squared()


def white_original(model: FittedModel) -> Plan[TestResult]:
    """As White stated it, with a covariance that does not assume constant kurtosis."""
    regression = yield from _on_products(model, "white-original")
    meat = yield from gram(lambda block: regression.q(block) * regression.target(block)[:, None])
    return score_test(regression.coefficients, meat, regression.variance)


def white_squares(model: FittedModel) -> Plan[TestResult]:
    """Without the cross-products."""
    x = yield from regressors(model)

    def columns(block: Block) -> Floats:
        return side_by_side(x.linear(block), x.scaled(block, x.dense, centred=True) ** 2)

    return (yield from regress_squares(model.fit, columns, len(x.partners) + len(x.dense), x.noise)).n_r_squared()


def white_reduced(model: FittedModel) -> Plan[TestResult]:
    """On ŷ and ŷ² alone, which keeps two degrees of freedom however many regressors there are."""
    fitted = yield from model.fitted()

    def columns(block: Block) -> Floats:
        return side_by_side(fitted.standardised(block), fitted.standardised(block) ** 2)

    return (yield from regress_squares(model.fit, columns, 2, 4 * model.fit.span_noise)).n_r_squared()


def require_few_columns(x: Regressors, is_named: bool, *, by_rows: bool = True) -> Plan[None]:
    """The rank in a few rows is a lower bound, and settles most hopeless cases without a costly pass."""
    columns, n = len(x.partners) + x.product_count, x.solution.n
    if columns > MAX_COLUMNS:
        raise Undefined(f"the squares and cross-products make {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
    if not is_named and columns > _BATTERY_COLUMNS:
        rows = yield from rows_at(np.unique(np.linspace(0, n - 1, _PROBE_ROWS).astype(np.int64)))
        linear, ones = x.linear(rows), np.ones(len(rows))
        products = x.fill_products(np.empty((len(rows), x.product_count), order="F"), linear)
        _require_rank(
            spanned(r_factor(side_by_side(ones, linear, products, ones)), x.noise).rank - 1, n if by_rows else None
        )


def _require_rank(rank: int, n: int | None) -> None:
    if rank > _BATTERY_COLUMNS:
        raise Undefined(
            f"it has more than {_BATTERY_COLUMNS} distinct columns; name it in {option('test')} to run it anyway"
        )
    if n is not None and rank > n / 2:
        raise Undefined(f"its distinct columns number more than half of the {n:,} rows, so it has little power")


def _on_products(model: FittedModel, name: str) -> Plan[VarianceRegression]:
    x = yield from regressors(model)
    is_named = name in model.named
    yield from require_few_columns(x, is_named)
    regression = yield from model.shared(
        "white", lambda: regress_squares(model.fit, x.linear, len(x.partners), x.noise, products=x)
    )
    if not is_named:
        _require_rank(regression.k - 1, regression.n)
    return regression
