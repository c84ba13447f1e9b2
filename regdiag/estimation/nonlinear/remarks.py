"""The sentences that go under a nonlinear fit's table."""

import numpy as np

from regdiag.estimation.nonlinear.curves import Bend, Curve
from regdiag.language.syntax import ColumnRef
from regdiag.phrasing import count, p_clause
from regdiag.sources.frame import Kind

_MEANS = {
    "exp-link": "The mean is exp(x'θ), so a coefficient is about the relative change that one unit of its term makes.",
    "logistic-link": "The mean is 1/(1 + exp(−x'θ)), so the coefficients are on the scale of log odds.",
    "probit-link": "The mean is Φ(x'θ), where Φ is the normal distribution function.",
    "power": "{q} enters as {rebased}^power.",
    "box-cox": "{q} enters as ({rebased}^lambda − 1)/lambda: a line if lambda is 1, and a logarithm if it is 0.",
    "exp-regressor": "{q} enters as exp(rate × {rebased}).",
    "kink": "Where {q} is above {cut}, its slope is its coefficient plus slope_change.",
    "smooth-transition": (
        "As {q} rises, each coefficient moves by its change. It is half way at {cut}, and makes 76% of the move "
        "within twice the scale of that."
    ),
    "threshold": (
        "Where {q} is above {cut}, each coefficient moves by its change. The threshold has Hansen's interval, and "
        "the other errors take it as known."
    ),
}


def describe_mean(curve: Curve) -> list[str]:
    if curve.kind not in _MEANS:
        return []
    q = rebased = curve.design.spec.model_text.on
    notes = []
    if isinstance(curve, Bend) and curve.origin:
        is_shift = curve.kind == "exp-regressor"
        rebased = f"({q} − {curve.origin:.15g})" if is_shift else f"({q}/{np.exp(curve.origin):.13g})"
        notes.append("It is rebased because a float could not otherwise hold its coefficient.")
    return [" ".join([_MEANS[curve.kind].format(q=q, rebased=rebased, cut=_cut(curve)), *notes])]


def search_remarks(thinning: str, is_at_edge: bool) -> list[str]:
    """What limited the search for a cut."""
    remarks = []
    if thinning:
        remarks.append(f"The rows are too many to try every threshold. It was tried {thinning}.")
    if is_at_edge:
        remarks.append(
            "The threshold is at the edge of the search, which leaves 15% of the rows on either side. "
            "It may lie beyond."
        )
    return remarks


def describe_linearity(p_value: float, draws: int, rows: int, n: int, *, is_dependent: bool) -> str:
    sampled = f", on a sample of {rows:,} rows" if rows < n else ""
    caveat = " The test takes the rows to be independent." if is_dependent else ""
    return (
        f"Test of one linear model against two regimes: {p_clause(p_value)} "
        f"({count(draws, 'bootstrap draw')}, robust to unequal variance{sampled}).{caveat}"
    )


def _cut(curve: Curve) -> str:
    on = curve.design.spec.on
    if curve.kind not in ("kink", "smooth-transition", "threshold") or not isinstance(on, ColumnRef):
        return ""
    cut = curve.parameters[-2 if curve.kind == "smooth-transition" else -1]
    if curve.design.codebook.types[on.field].kind is Kind.DATE:
        return f"{np.datetime64(int(np.floor(cut)), 'D')} (the threshold counts days from 1970-01-01)"
    return "the threshold"
