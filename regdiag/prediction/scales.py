"""Predictions carried to the scale of the data: through a link, or with a log or differences undone."""

import math

import numpy as np

from regdiag.design.blocks import Block
from regdiag.estimation.regression import Link
from regdiag.language.functions import LOG_OF_BASE
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Call, Node, Number
from regdiag.numerics.arrays import Floats
from regdiag.numerics.quadrature import GaussRule
from regdiag.prediction.responses import is_logged, slope_of_column, solved
from regdiag.sources.frame import Field, Role

# Columns that a dynamic forecast adds to its rows, and that are NaN in the others.
MEAN_VARIANCE = Field(" mean variance", Role.NUMBER)
ERROR_VARIANCE = Field(" error variance", Role.NUMBER)
LEVEL_VARIANCE = Field(" level variance", Role.NUMBER)


def log_scale(response: Node) -> float | None:
    """What turns the response into a natural log, if it is a log."""
    call = unwrapped(response)
    if not isinstance(call, Call):
        return None
    if base := call.argument("base"):
        return math.log(base.value) if isinstance(base, Number) and base.value > 1 else None
    return LOG_OF_BASE.get(call.function)


def as_levels(
    response: Node,
    column: Field,
    numbers: dict[str, Floats],
    multipliers: Floats,
    spreads: Floats,
    block: Block,
) -> dict[str, Floats]:
    """The forecast of the column of which the response is a difference."""
    prediction, error = numbers["prediction"], numbers["forecast_std_error"]
    median = solved(response, column, prediction, block)
    slopes = slope_of_column(response, column, prediction, error, block)
    variances = spreads**2 * dynamic_or(LEVEL_VARIANCE, block, (slopes * error / spreads) ** 2)
    margins = multipliers * np.where(np.isnan(error), np.nan, np.sqrt(variances))
    low, high = median * np.exp(margins / median) if is_logged(response, column) else median + margins
    return {"original_median": median, "original_low": low, "original_high": high}


def with_log_undone(
    response: Node, rule: GaussRule | None, numbers: dict[str, Floats], weights: Floats
) -> dict[str, Floats]:
    """Nothing unless the response is a log. The rule stands in for the residuals in Duan's smearing."""
    scale = log_scale(response)
    if not (scale and rule):
        return {}
    median = np.exp(scale * numbers["prediction"])
    smearing = np.exp(np.outer(1 / np.sqrt(weights), rule.nodes)) @ (rule.weights / rule.weights.sum())
    return {
        "original_median": median,
        "original_mean": median * smearing,
        "original_low": np.exp(scale * numbers["forecast_low"]),
        "original_high": np.exp(scale * numbers["forecast_high"]),
    }


def through_link(link: Link, linear: Floats, error: Floats, margin: Floats) -> dict[str, Floats]:
    """On the response's scale, with the limits carried over."""
    return {
        "prediction": link.mean(linear),
        "std_error": link.slope(linear) * error,
        "conf_low": link.mean(linear - margin),
        "conf_high": link.mean(linear + margin),
    }


def dynamic_or(field: Field, block: Block, static: Floats) -> Floats:
    """A dynamic forecast's variance in the rows that have one."""
    dynamic = block.frame.columns.get(field)
    return static if dynamic is None else np.where(np.isnan(dynamic), static, dynamic)
