"""Are the coefficients the same throughout? At each date, a shift is tried alone, with one slope and with all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regdiag.design.codebook import level_name
from regdiag.language.parser import spell_name
from regdiag.numerics.ar1_likelihood import quasi_difference
from regdiag.numerics.arrays import Bools, Floats, Ints, ratio, side_by_side
from regdiag.numerics.limit_distributions import sup_wald_p
from regdiag.numerics.ols import Ols
from regdiag.sources.frame import Field, Kind, Role
from regdiag.verdicts.assessment import Assessment, Cure, Evidence, Remedy, Stage, not_checked, nothing_found
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.regressors import MainEffect
from regdiag.verdicts.rewriting import fresh, is_calendar, uses, with_terms
from regdiag.verdicts.screening import Addition, Improvement, screen
from regdiag.verdicts.stationarity import has_unit_root
from regdiag.verdicts.subsample import Subsample

_TRIM = 0.05
_LEAST_ROWS = 5
_MOST_SLOPES = 8
_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class ParameterChange(Evidence):
    after: str
    """The last time before it."""
    slopes: Sequence[str]
    """Those that change with the level."""
    shift: float
    p_value: float
    until: str | None = None


@dataclass(frozen=True, eq=False)
class Change:
    rows_before: int
    slopes: Sequence[MainEffect]
    rows_until: int | None = None
    """Of a shift that is later undone."""

    def applies(self, n: int) -> Bools:
        return (np.arange(n) >= self.rows_before) & (np.arange(n) < (self.rows_until or n))


def check_stability(model: ModelUnderTest) -> Assessment:
    if not _has_room(model.subsample):
        return not_checked("stability", "there are too few rows to look for a break")
    if not (found := found_changes(model)):
        return nothing_found("stability")
    cures = [_cure(model, change, each.gain, each.p_value) for change, each in found.items()]
    cures.sort(key=lambda cure: -cure.gain)
    if not any(each.matters for each in found.values()):
        return Assessment("stability", "caution", cures[0].evidence)
    return Assessment("stability", "violated", cures[0].evidence, () if model.spec.equation.mean else cures)


def found_changes(model: ModelUnderTest) -> dict[Change, Improvement]:
    """The likeliest of each kind, if it passes its test."""
    rows = model.subsample
    if not _has_room(rows):
        return {}
    margin = max(_LEAST_ROWS, int(_TRIM * rows.n))
    slopes = [each for each in model.regressors if each.is_continuous and not uses(each.variable, "I")][:_MOST_SLOPES]
    changes = list(
        {(each.rows_before, *each.slopes): each for each in _likeliest_changes(model, slopes, margin)}.values()
    )
    changes += _likeliest_spell(model, margin)
    additions = [_addition(model, each, len(slopes), margin / rows.n) for each in changes]
    found = screen(rows, additions, model.alpha_per_check, has_unit_root=has_unit_root(model))
    return {changes[j]: each for j, each in found.items()}


def _has_room(rows: Subsample) -> bool:
    return rows.n >= 3 * _LEAST_ROWS and rows.ols.df >= 2 * _LEAST_ROWS


def change_after(model: ModelUnderTest, rows_before: int) -> list[Cure]:
    """The cure for a break that the user has dated, if the time of that row is at hand."""
    if not (model.subsample.is_series and model.subsample.n == model.subsample.fit.n) or model.spec.equation.mean:
        return []
    slopes = [each for each in model.regressors if each.is_trend or not is_calendar(each.variable, model.spec)]
    # The test that found it takes no account of wandering or outlying rows, so their cures come first.
    return [replace(_cure(model, Change(rows_before, slopes), 0, np.nan), stage=Stage.DEPENDENCE)]


def _likeliest_changes(model: ModelUnderTest, slopes: Sequence[MainEffect], margin: int) -> Iterator[Change]:
    """The best date for each kind of change, with and without allowing for autocorrelation."""
    rows = model.subsample
    most = max(50, _MOST_CELLS // ((len(slopes) + 1) * (rows.ols.q.shape[1] + len(slopes) + 2)))
    dates = np.unique(np.linspace(margin, rows.n - margin, min(most, rows.n)).round().astype(np.int64))
    # Not within the absorbed effects, which would wipe out the constant before it is cut.
    raw = side_by_side(np.ones(rows.n), *(each.scaled for each in slopes)) * rows.sqrt_weights[:, None]
    kinds = [[0], *([0, j + 1] for j in range(len(slopes)))]
    if 1 < len(slopes) < margin / 2:
        kinds.append(list(range(len(slopes) + 1)))
    for fit, columns in ((rows.ols, raw), (rows.whitened, quasi_difference(raw, rows.ar1.rho, rows.starts))):
        fit = fit.plus(fit.new_directions(columns)) if rows.absorbed_codes else fit
        sums, grams = _running_sums(fit, columns, dates)
        best: dict[int, tuple[float, Change]] = {}
        for kind in kinds:
            own = sums[:, kind]
            gains = (own * np.linalg.solve(grams[:, kind][:, :, kind], own[..., None])[..., 0]).sum(axis=1)
            if gains.max() > best.get(len(kind), (-1,))[0]:
                best[len(kind)] = gains.max(), Change(int(dates[gains.argmax()]), [slopes[j - 1] for j in kind[1:]])
        yield from (change for _, change in best.values())


def _likeliest_spell(model: ModelUnderTest, margin: int) -> list[Change]:
    """A shift that is later undone hides from any one date, but the running sum of the residuals turns at its ends."""
    running = np.cumsum(model.subsample.ols.residuals)
    first, last = sorted([int(running.argmin()) + 1, int(running.argmax()) + 1])
    return [Change(first, [], last)] if min(first, (last - first) / 2, len(running) - last) >= margin else []


def _running_sums(fit: Ols, columns: Floats, dates: Ints) -> tuple[Floats, Floats]:
    """For the columns cut off at each date: products with the residuals, and the Gram matrix beside the model."""
    count, everything = columns.shape[1], side_by_side(columns, fit.residuals, fit.q)
    segments = [np.add.reduceat(everything * column[:, None], np.append(0, dates))[:-1] for column in columns.T]
    running = np.cumsum(np.stack(segments, axis=1), axis=0)
    grams, explained = running[:, :, :count], running[:, :, count + 1 :]
    ridge = 1e-9 * np.eye(count) * (grams[-1].diagonal() + 1e-300)  # for a change that the model has already
    return running[:, :, count], grams - explained @ explained.mT + ridge


def _addition(model: ModelUnderTest, change: Change, slope_count: int, trim: float) -> Addition:
    rows, df = model.subsample, 1 + len(change.slopes)
    tried = 2 if df == 1 else 3 * slope_count if df == 2 else 6

    def over_all_dates(p: float) -> float:
        from scipy import special  # slow to load

        if p < 1e-100:
            return p
        wald = float(special.chdtri(df, p))
        if change.rows_until:  # Siegmund's (1988) tail for the best pair of dates, with its part of the false alarms
            return min(1.0, 8 * 3 * max(1.0, wald) ** 2 * p)
        return min(1.0, tried * sup_wald_p(wald, df, trim))

    corrected: Callable[[float], float] = over_all_dates
    names = [name for each in change.slopes for name in each.related]
    return Addition(rows.weighted_within(_columns(rows.n, change)), corrected, names)


def _columns(n: int, change: Change) -> Floats:
    return np.asarray(side_by_side(np.ones(n), *(each.scaled for each in change.slopes)) * change.applies(n)[:, None])


def _cure(model: ModelUnderTest, change: Change, gain: float, p_value: float) -> Cure:
    rows, equation, time = model.subsample, model.spec.equation, model.spec.time
    assert time is not None
    name, (label, moment) = spell_name(time.name), _time_of(model, change.rows_before - 1)
    later, until, when = f"I({name} > {moment})", None, f"after {label}"
    if change.rows_until:
        until, end = _time_of(model, change.rows_until - 1)
        later, when = f"I({name} > {moment} & {name} <= {end})", "in that spell"
    terms = fresh(equation, [later, *(f"{each.text}:{later}" for each in change.slopes)])
    step = rows.ols.partial_out(rows.weighted_within(_columns(rows.n, replace(change, slopes=[]))))[:, 0]
    shift = float(ratio(step @ rows.ols.residuals, step @ step))
    return Cure(
        "stability",
        ParameterChange(label, [each.text for each in change.slopes], shift, p_value, until),
        Remedy(with_terms(equation, terms)),
        Stage.MEAN,
        f"a {'change' if change.slopes else 'shift'} {when}",
        gain - (2 if until else 1) * np.log(rows.n),  # each date is one more parameter
        redefines=[name for each in change.slopes for name in each.related],
    )


def _time_of(model: ModelUnderTest, place: int) -> tuple[str, str]:
    """A row's time as a reader knows it, and as a formula needs it."""
    time, columns = model.spec.time, model.subsample.block.frame.columns
    assert time is not None
    if model.design.codebook.types[time].kind is Kind.DATE:
        return (label := _iso(model.subsample.local_times, place)), f'"{label}"'
    return columns[Field(time.name, Role.LABEL)][place].as_py(), level_name(float(columns[time][place]))


def _iso(days: Floats, place: int) -> str:
    """As briefly as all the times allow."""
    moments = np.round(days * 86_400e6).astype(np.int64).astype("datetime64[us]")
    unit = next((unit for unit in ("M", "D", "s") if (moments.astype(f"datetime64[{unit}]") == moments).all()), "us")
    return str(moments[place].astype(f"datetime64[{unit}]"))
