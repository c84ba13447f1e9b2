"""Predictions carried to the scale of the data: through a link, or with a log or differences undone."""

from typing import TYPE_CHECKING

import numpy as np

from regdiag.design.blocks import Block
from regdiag.language.syntax import Node
from regdiag.numerics.arrays import Floats
from regdiag.numerics.quadrature import GaussRule
from regdiag.prediction.residuals import log_scale
from regdiag.prediction.responses import is_logged, slope_of_column, solved
from regdiag.sources.frame import Field, Role

if TYPE_CHECKING:
    from regdiag.estimation.glm.families import Family

# Columns that a dynamic forecast adds to its rows, and that are NaN in the others.
MEAN_VARIANCE = Field(" mean variance", Role.NUMBER)
ERROR_VARIANCE = Field(" error variance", Role.NUMBER)
LEVEL_VARIANCE = Field(" level variance", Role.NUMBER)


def as_levels(
    response: Node, column: Field, numbers: dict[str, Floats], multipliers: tuple[float, float], block: Block
) -> dict[str, Floats]:
    """The forecast of the column of which the response is a difference."""
    prediction, error = numbers["prediction"], numbers["forecast_std_error"]
    median = solved(response, column, prediction, block)
    slopes = slope_of_column(response, column, prediction, error, block)
    spread = np.where(np.isnan(error), np.nan, np.sqrt(dynamic_or(LEVEL_VARIANCE, block, (slopes * error) ** 2)))
    low, high = (
        median * np.exp(each * spread / median) if is_logged(response, column) else median + each * spread
        for each in multipliers
    )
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


def through_link(family: "Family", linear: Floats, error: Floats, margin: Floats) -> dict[str, Floats]:
    """On the response's scale, with the limits carried over. Such a model has no forecast interval."""
    return {
        "prediction": family.mean(linear),
        "std_error": family.slope(linear) * error,
        "conf_low": family.mean(linear - margin),
        "conf_high": family.mean(linear + margin),
        **dict.fromkeys(["forecast_std_error", "forecast_low", "forecast_high"], np.full(len(linear), np.nan)),
    }


def dynamic_or(field: Field, block: Block, static: Floats) -> Floats:
    """A dynamic forecast's variance in the rows that have one."""
    dynamic = block.frame.columns.get(field)
    return static if dynamic is None else np.where(np.isnan(dynamic), static, dynamic)
