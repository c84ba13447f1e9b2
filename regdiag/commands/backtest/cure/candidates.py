"""The changes that may make a model predict better: other models to start from, and terms to add to each."""

from collections.abc import Iterator, Sequence

import numpy as np

from regdiag.language.syntax import bare_text
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, as_matrix
from regdiag.numerics.autoregression import Autoregression
from regdiag.numerics.forward import Gram
from regdiag.numerics.ols import Ols
from regdiag.traits import Trait
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.checks.dynamics import missing_lags, missing_seasons, next_lag
from regdiag.verdicts.shapes import Shape, change_of, shapes_of
from regdiag.verdicts.subsample import Subsample
from regdiag.verdicts.variables import Variable, is_amount

MOST_TERMS = 12
_SKEWED = 0.5
_SHORT_MEMORY = 0.25  # an autocorrelation
_FEW_VALUES = 8
_MOST_LEVERAGE = 0.5  # that a term may add to one row

Term = Shape | Change


def starting_points(case: Case, *, takes_logs: bool) -> list[list[Change]]:
    """The model as it is comes first.

    The response keeps its scale. In logs, one large house beyond the fitted range can double the RMSE.
    """
    spec, found = case.spec, [list[Change]()]
    if spec.equation.mean or not case.rows.fit.is_centred:
        return found
    straight = [v for v in case.variables if v.is_straight and v.is_continuous and (v.node,) not in spec.endogenous]
    if terms := {variable.text: [term] for variable in straight if (term := _drawn_in(variable, takes_logs))}:
        found.append([Change("logs and roots", replaced=terms)])
    if spec.time and spec.unit and not case.has(Trait.LINK):  # a single series' lags are among its terms
        lag = next_lag(case, spec.equation.response)
        found.append([Change(lag, [lag])])
    if case.has(Trait.ORDINARY) and np.isin(case.rows.response, (0, 1)).all():
        found.append([Change(option("family", "logit"), options={"family": "logit"})])
    return found


def _drawn_in(variable: Variable, takes_logs: bool) -> str | None:
    """For an amount with a long tail: its log if it stays clear of zero, or else its root."""
    x, inner = np.sort(variable.values), bare_text(variable.node)
    is_skewed = np.mean(variable.scaled**3) > _SKEWED * variable.scaled.std() ** 3
    if not (is_skewed and is_amount(variable.node, x)) or variable.is_trend or variable.distinct <= _FEW_VALUES:
        return None
    # The rows to come may lie as far below the least as the least lies below the next few, or one step below it.
    is_clear = x[0] > max(x[min(9, len(x) // 20)] - x[0], np.diff(np.unique(x)).min())
    return f"log({inner})" if takes_logs and is_clear else f"sqrt({inner})"


def terms_in_order(case: Case) -> list[Term]:
    """By forward selection on BIC, without those that do not lower the leave-one-out error too."""
    rows, offered = case.rows, list(_offered(case))
    if not offered or case.estimates.fit.is_exact:
        return []
    columns = [rows.weighted_within(columns) for _, columns in offered]
    rivals = [term.variables if isinstance(term, Shape) else term.label for term, _ in offered]
    fit, chosen = rows.ols, []
    for j in Gram.of(fit, columns).select(rivals, range(len(offered)), 2 * MOST_TERMS):
        directions, term = fit.new_directions(columns[j]), offered[j][0]
        is_product = isinstance(term, Shape) and len(term.variables) > 1
        # A product with an empty cell could not score that cell's rows.
        if directions.shape[1] >= (columns[j].shape[1] if is_product else 1) and _helps(fit, directions):
            fit = fit.plus(directions)
            chosen.append(term)
    return chosen[:MOST_TERMS]


def _offered(case: Case) -> Iterator[tuple[Term, Floats]]:
    """Only terms that go on straight beyond the fitted range, and are defined there."""
    if case.spec.equation.mean:
        return
    for shape in shapes_of(case):
        is_too_fine = "df=8" in shape.term and shape.variables[0].distinct < 3 * _FEW_VALUES
        # A bend near the end of a trend would set the slope of all the forecasts.
        bends_trend = case.rows.is_series and any(variable.is_trend for variable in shape.variables)
        if not (shape.is_log or shape.term.endswith("^2)") or is_too_fine or bends_trend):
            yield shape, shape.columns
    if case.rows.is_series:
        lags = () if case.has(Trait.LINK) else missing_lags(case)
        for _, terms, columns in (*missing_seasons(case), *lags):
            yield Change(" + ".join(terms), terms), as_matrix(columns)
        if _keeps_to_a_line(case.rows):
            yield Change("trend()", ["trend()"]), as_matrix(case.rows.trend)


def _keeps_to_a_line(rows: Subsample) -> bool:
    """Whether the residuals soon return to their trend. One that they wander about may not last, and a lag is safer."""
    detrended = rows.ols.plus(rows.ols.new_directions(rows.weighted_within(rows.trend)))
    return Autoregression.of(detrended, rows.block.positions).ar1.rho < _SHORT_MEMORY


def _helps(fit: Ols, directions: Floats) -> bool:
    """Whether the leave-one-out error falls by more than its standard error."""
    wider = fit.plus(directions)
    if (wider.leverages - fit.leverages).max() > _MOST_LEVERAGE:
        return False
    before, after = ((model.residuals / np.maximum(1 - model.leverages, 0.01)) ** 2 for model in (fit, wider))
    return bool((before - after).mean() > (before - after).std() / np.sqrt(fit.n))


def changes_of(terms: Sequence[Term]) -> list[Change]:
    shapes = [term for term in terms if isinstance(term, Shape)]
    return [*[change_of(shapes)] * bool(shapes), *(term for term in terms if isinstance(term, Change))]
