"""Binned residuals and calibration, for a logit, probit or Poisson model."""

import math

import numpy as np

from regdiag.design.sample import Sample
from regdiag.engine.plans import together
from regdiag.estimation.glm.calibration import binned
from regdiag.estimation.glm.fitting import GlmFit
from regdiag.figures import Band, Figure, Layer, Line, Plot, Points, Rule

_MOST_BINS = 50
_CALIBRATION_BINS = 10


def family_figures(sample: Sample, fit: GlmFit) -> list[Figure]:
    """Of all the rows. A right model leaves about one bin in twenty outside the band."""
    count = min(_MOST_BINS, max(2, math.isqrt(fit.n)))
    fine, coarse = sample.run(together(binned(fit, count), binned(fit, min(count, _CALIBRATION_BINS))), "Plotting")
    is_binary = fit.likelihood.family.is_binary
    fitted = "fitted probability" if is_binary else "fitted mean"
    residuals: list[Layer] = [
        Band(fine.expected, -2 * fine.std_errors, 2 * fine.std_errors),
        Rule("y", 0),
        Points(fine.expected, fine.observed - fine.expected),
    ]
    ends, margins = np.array([coarse.expected[0], coarse.expected[-1]]), 2 * coarse.std_errors
    low, high = (
        np.maximum(coarse.expected - margins, 0),
        np.minimum(coarse.expected + margins, 1 if is_binary else np.inf),
    )
    calibration: list[Layer] = [
        Band(coarse.expected, low, high, "±2 standard errors"),
        Line(ends, ends, guide=True),
        Points(coarse.expected, coarse.observed),
    ]
    observed = "observed share" if is_binary else "observed mean"
    return [
        Plot("Binned residuals", fitted, "mean residual, with ±2 standard errors", residuals, topic="form"),
        Plot("Calibration", fitted, observed, calibration, topic="form"),
    ]
