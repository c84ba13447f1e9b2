"""How strong an omitted cause would have to be (Cinelli and Hazlett 2020). Matches sensemakr."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regdiag.design.layout import INTERCEPT
from regdiag.numerics.arrays import Floats, lengths
from regdiag.numerics.distributions import t_critical
from regdiag.numerics.ols import orthonormal
from regdiag.robustness.focus import Focus
from regdiag.traits import Trait


@dataclass(frozen=True)
class Benchmark:
    """A confounder as strong as one control. Its figures are NaN where it would explain more than is left."""

    term: str
    r2_focus: float
    r2_response: float
    estimate: float


@dataclass(frozen=True)
class Omitted:
    partial_r_squared: float
    robustness_value: float
    """The share of what is left of both the regressor and the response that would bring the estimate to zero."""
    robustness_value_alpha: float
    """The share that would make it insignificant."""
    benchmarks: Sequence[Benchmark]


def omitted_causes(focus: Focus, alpha: float) -> list[Omitted | None]:
    """One for each effect. The algebra is that of least squares with classical errors."""
    fit = focus.fit
    if not focus.case.has(Trait.ORDINARY) or fit.is_exact or fit.df_residual < 2:
        return [None] * len(focus.values)
    layout, bread, spans = fit.model.layout, fit.bread, {}
    for place, (term, columns) in enumerate(zip(layout.terms, layout.slices, strict=True)):
        if place not in focus.kept and bread[columns].any():
            # In the basis, a term's rows of the bread span what it adds to all the other terms.
            spans[term.label] = orthonormal(bread[columns].T, lengths(bread[columns].T))
    critical = t_critical(1 - alpha, fit.df_residual - 1) / math.sqrt(fit.df_residual - 1)

    def of(estimate: float, contrast: Floats) -> Omitted:
        reach = float(np.linalg.norm(contrast)) * math.sqrt(fit.rss)
        f = abs(estimate) / reach
        benchmarks = []
        for term, span in spans.items():
            shared = float(((contrast @ span) ** 2).sum() / (contrast @ contrast))
            r2_focus, r2_response = _as_strong_as(shared, float(((fit.solution.effects @ span) ** 2).sum() / fit.rss))
            bias = reach * math.sqrt(r2_response * r2_focus / (1 - r2_focus))
            benchmarks.append(Benchmark(term, r2_focus, r2_response, estimate - math.copysign(bias, estimate)))
        return Omitted(f * f / (1 + f * f), _robustness_value(f, 0), _robustness_value(f, critical), benchmarks)

    return [
        of(float(estimate), contrast) if np.isfinite(estimate) and name != INTERCEPT else None
        for name, estimate, contrast in zip(focus.case.question.names, focus.values, focus.contrasts, strict=True)
    ]


def _robustness_value(f: float, critical: float) -> float:
    """Both are Cohen's partial f: t over the root of its degrees of freedom."""
    if f <= critical:
        return 0.0
    if f * critical > 1:  # the worst confounder then explains less of the response than of the regressor
        return (f * f - critical * critical) / (1 + f * f)
    return 2 / (1 + math.sqrt(1 + 4 / (f - critical) ** 2))


def _as_strong_as(r2_focus: float, f2_response: float) -> tuple[float, float]:
    """A confounder's partial R² with the regressor and the response, from a control's R² and f² with them."""
    if r2_focus >= 0.5:
        return math.nan, math.nan
    with_focus = r2_focus / (1 - r2_focus)
    # Given the regressor, the two are correlated, by as much as `with_focus`.
    with_response = f2_response * (1 + with_focus) / (1 - with_focus)
    return with_focus, with_response if with_response <= 1 else math.nan
