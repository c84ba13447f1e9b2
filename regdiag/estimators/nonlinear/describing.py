"""The sentences that go under a nonlinear fit's table."""

import numpy as np

from regdiag.design.slices import numeric_columns, slice_through
from regdiag.estimation.plots import Shown, scale_of
from regdiag.estimation.regression import RegressionFit
from regdiag.estimators.nonlinear.curves import Bend, Curve
from regdiag.figures import Layer, Line, Plot, Points
from regdiag.formatting import count, p_clause
from regdiag.language.syntax import ColumnRef, fields_in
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


def curve_plots(shown: Shown, fit: RegressionFit) -> list[Plot]:
    spec, rows = shown.design.spec, shown.rows
    inputs = [*filter(None, [spec.on]), *spec.equation.predictors]
    columns = list(numeric_columns(shown.design, inputs).values())[: 1 if spec.on else 2]
    response, fitted = spec.equation.response.text, fit.fitted(rows)
    typical = int(np.argsort(fitted)[len(fitted) // 2])
    has_others = len({field.name for field in fields_in(*inputs)}) > 1
    plots = []
    for column in columns:
        x = rows.values(column)
        grid, along = slice_through(rows, typical, column, x)
        with np.errstate(all="ignore"):
            curve = fit.fitted(along)
        y = np.interp(x, grid, curve) + fit.raw_residuals(rows) if has_others else fit.model.response(rows)
        label = f"{response}, others as in a middle row" if has_others else response
        plots.append(
            Plot("Fitted curve", column.text, label, [Points(x, y), Line(grid, curve)], scale_of(column, shown.design))
        )
    both: list[Layer] = [
        Line([fitted.min(), fitted.max()], [fitted.min(), fitted.max()]),
        *shown.scatter(fitted, fit.model.response(rows), notable=np.abs(fit.residuals(rows))),
    ]
    return [*plots, Plot("Observed against fitted", "fitted values", response, both)]
