"""Coefficients that change along a series."""

from collections.abc import Iterator, Sequence

import numpy as np

from regdiag.design.codebook import level_name
from regdiag.formatting import agree, listing, number
from regdiag.language.parser import spell_name
from regdiag.numerics.ar1_likelihood import quasi_difference
from regdiag.numerics.arrays import Floats, Ints, ratio, side_by_side
from regdiag.numerics.limit_distributions import sup_wald_p
from regdiag.numerics.ols import Ols
from regdiag.records import replace
from regdiag.sources.frame import Field, Kind, Role
from regdiag.verdicts.additions import Addition, proven, strongest
from regdiag.verdicts.break_dates import Break, with_rows_at_breaks
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change, lacking
from regdiag.verdicts.check import Check, Finding, Stage, no_fault, not_checked
from regdiag.verdicts.variables import Variable, columns_in

_TRIM, _LEAST_ROWS = 0.05, 5  # at each end of the series
_MOST_SLOPES = 8
_MOST_CELLS = 2_000_000


class Breaks(Check):
    """At each date in the middle 90% of a series, a shift is tried alone, with one slope and with all, at Andrews'
    p-value. So is a shift that is later undone."""

    assumption, stage, share_of_alpha = "stability", Stage.MEAN, 0.2

    def find(self, case: Case, alpha: float) -> Finding | None:
        rows = case.rows
        if not rows.is_series:
            return None
        if rows.n < 3 * _LEAST_ROWS or rows.ols.df < 2 * _LEAST_ROWS:
            return not_checked("there are too few rows to look for a break")
        breaks, additions = _candidates(case)
        if rows.is_sampled and (found := proven(case, additions, alpha)):
            finer = case.residuals.sample.run(with_rows_at_breaks(rows, [breaks[j] for j in found]), "Dating a break")
            case = replace(case, residuals=replace(case.residuals, rows=finer, findings={}))
            additions = _candidates(case)[1]
        if not (finding := strongest(case, additions, alpha)):
            return no_fault() if case.question.has_focus else _if_errors_were_independent(case, additions, alpha)
        return replace(finding, gain=finding.gain - np.log(rows.n))  # the date is one more parameter


def _if_errors_were_independent(case: Case, additions: Sequence[Addition], alpha: float) -> Finding:
    """The textbook's test finds such a break, and its reader should hear why it was passed over."""
    fit, wandering = case.rows.ols, case.residuals.wandering
    if not (wandering and wandering.is_spurious and additions):
        return no_fault()
    p_value, text = min(
        (shift.corrected(fit.jackknife_p(fit.new_directions(shift.columns))), shift.text) for shift in additions
    )
    return Finding(f"{text}, but errors that wander could do that alone.", "caution") if p_value < alpha else no_fault()


def _candidates(case: Case) -> tuple[list[Break], list[Addition]]:
    rows = case.rows
    margin = max(_LEAST_ROWS, int(_TRIM * rows.n))
    slopes = [v for v in case.variables if v.is_continuous and v.text in rows.fit.names][:_MOST_SLOPES]
    distinct = {(found.rows_before, *found.slopes): found for found in _likeliest(case, slopes, margin)}
    breaks = [*distinct.values(), *_likeliest_spell(case, margin)]
    return breaks, [addition_for(case, found, len(slopes), margin / rows.n) for found in breaks]


def _likeliest(case: Case, slopes: Sequence[Variable], margin: int) -> Iterator[Break]:
    """The best date for each kind of change, with and without allowing for autocorrelation."""
    rows = case.rows
    most = max(50, _MOST_CELLS // ((len(slopes) + 1) * (rows.ols.q.shape[1] + len(slopes) + 2)))
    dates = np.unique(np.linspace(margin, rows.n - margin, min(most, rows.n)).round().astype(np.int64))
    # Not within the absorbed effects, which would wipe out the constant before it is cut.
    raw = side_by_side(np.ones(rows.n), *(slope.scaled for slope in slopes)) * rows.sqrt_weights[:, None]
    kinds = [[0], *([0, j + 1] for j in range(len(slopes)))]
    if 1 < len(slopes) < margin / 2:
        kinds.append(list(range(len(slopes) + 1)))
    for fit, columns in ((rows.ols, raw), (rows.whitened, quasi_difference(raw, rows.ar1.rho, rows.starts))):
        fit = fit.plus(fit.new_directions(columns)) if rows.absorbed_codes else fit
        sums, grams = _running_sums(fit, columns, dates)
        best: dict[int, tuple[float, Break]] = {}
        for kind in kinds:
            own = sums[:, kind]
            gains = (own * np.linalg.solve(grams[:, kind][:, :, kind], own[..., None])[..., 0]).sum(axis=1)
            if gains.max() > best.get(len(kind), (-1,))[0]:
                best[len(kind)] = gains.max(), Break(int(dates[gains.argmax()]), [slopes[j - 1] for j in kind[1:]])
        yield from (found for _, found in best.values())


def _likeliest_spell(case: Case, margin: int) -> list[Break]:
    """A shift that is later undone hides from any one date, but the running sum of the residuals turns at its ends."""
    running = np.cumsum(case.rows.ols.residuals)
    first, last = sorted([int(running.argmin()) + 1, int(running.argmax()) + 1])
    return [Break(first, [], last)] if min(first, (last - first) / 2, len(running) - last) >= margin else []


def _running_sums(fit: Ols, columns: Floats, dates: Ints) -> tuple[Floats, Floats]:
    """For the columns cut off at each date: products with the residuals, and the Gram matrix beside the model."""
    count, everything = columns.shape[1], side_by_side(columns, fit.residuals, fit.q)
    segments = [np.add.reduceat(everything * column[:, None], np.append(0, dates))[:-1] for column in columns.T]
    running = np.cumsum(np.stack(segments, axis=1), axis=0)
    grams, explained = running[:, :, :count], running[:, :, count + 1 :]
    ridge = 1e-9 * np.eye(count) * (grams[-1].diagonal() + 1e-300)  # for a change that the model has already
    return running[:, :, count], grams - explained @ explained.mT + ridge


def addition_for(case: Case, found: Break, slope_count: int = 1, trim: float = _TRIM) -> Addition:
    """`slope_count` slopes were tried, at all dates but the share `trim` at each end."""
    rows, time, df = case.rows, case.spec.time, 1 + len(found.slopes)
    assert time is not None
    tried = 2 if df == 1 else 3 * slope_count if df == 2 else 6

    def over_all_dates(p: float) -> float:
        from scipy import special  # slow to load

        if p < 1e-100:
            return p
        wald = float(special.chdtri(df, p))
        if found.rows_until:  # Siegmund's (1988) tail for the best pair of dates, with its part of the false alarms
            return min(1.0, 8 * 3 * max(1.0, wald) ** 2 * p)
        return min(1.0, tried * sup_wald_p(wald, df, trim))

    name, (label, moment) = spell_name(time.name), _time_of(case, found.rows_before - 1)
    later, when = f"I({name} > {moment})", f"after {label}"
    if found.rows_until:
        until, end = _time_of(case, found.rows_until - 1)
        later, when = f"I({name} > {moment} & {name} <= {end})", f"after {label}, until {until}"
    changing = side_by_side(np.ones(rows.n), *(slope.scaled for slope in found.slopes))
    columns, slopes = rows.weighted_within(changing * found.applies(rows.n)[:, None]), [v.text for v in found.slopes]
    step = rows.ols.partial_out(columns[:, 0])
    what = f"The level shifts by {number(float(ratio(step @ rows.ols.residuals, step @ step)), 2)}"
    if slopes:
        what = agree(len(slopes), f"The slope of {slopes[0]} changes", f"The slopes of {listing(slopes)} change")
    terms = lacking(case.spec.equation, [later, *(f"{slope}:{later}" for slope in slopes)])
    involves = frozenset().union(*(columns_in(slope.node) for slope in found.slopes))
    change = Change(f"a {'change' if slopes else 'shift'} there", terms)
    return Addition(f"{what} {when}", change, columns, over_all_dates, involves)


def _time_of(case: Case, place: int) -> tuple[str, str]:
    """A row's time as a reader knows it, and as a formula needs it."""
    time, columns = case.spec.time, case.rows.block.frame.columns
    assert time is not None
    if case.residuals.sample.design.codebook.types[time].kind is Kind.DATE:
        return (label := _iso(case.rows.local_times, place)), f'"{label}"'
    return columns[Field(time.name, Role.LABEL)][place].as_py(), level_name(float(columns[time][place]))


def _iso(days: Floats, place: int) -> str:
    """As briefly as all the times allow."""
    moments = np.round(days * 86_400e6).astype(np.int64).astype("datetime64[us]")
    unit = next((unit for unit in ("M", "D", "s") if (moments.astype(f"datetime64[{unit}]") == moments).all()), "us")
    return str(moments[place].astype(f"datetime64[{unit}]"))
