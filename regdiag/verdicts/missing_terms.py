"""The terms that a formula may be missing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Literal, TypeAlias

import numpy as np

from regdiag.language.calendar import calendar_part
from regdiag.language.syntax import Node
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.sources.frame import Kind
from regdiag.verdicts.regressors import MainEffect, is_amount
from regdiag.verdicts.rewriting import fresh, is_calendar, uses
from regdiag.verdicts.subsample import Subsample

Pattern: TypeAlias = Literal["curve", "flattening", "cubic", "interaction", "trend", "season", "lag"]

_MOST_INTERACTING = 12
_MOST_CELLS = 25
_SKEWED = 3.0


@dataclass(frozen=True, eq=False)
class MissingTerms:
    pattern: Pattern
    subject: Sequence[str]
    """The variables that the pattern is in."""
    terms: Sequence[str]
    columns: Floats
    redefines: Sequence[str] = ()


def curves(rows: Subsample, effects: Sequence[MainEffect]) -> Iterator[MissingTerms]:
    """The next power; and the next two, for a curve that bends both ways. They stop at the fourth."""
    for each in effects:
        if each.is_continuous and not _bends_another(each, effects):
            powers = {degree: f"I({each.text}^{degree})" for degree in (2, 3, 4)}
            lacking = [degree for degree, term in powers.items() if fresh(rows.spec.equation, [term])]
            for degrees in (lacking[: count + 1] for count in range(min(2, len(lacking)))):
                pattern: Pattern = "curve" if degrees == [2] else "cubic"
                terms = [powers[degree] for degree in degrees]
                columns = np.vander(each.scaled[:, 0], 5, increasing=True)[:, degrees]  # ** is slow on negative numbers
                yield MissingTerms(pattern, [each.text], terms, columns, each.related)


def flattening_curves(rows: Subsample, effects: Sequence[MainEffect]) -> Iterator[MissingTerms]:
    """Of a skewed amount, whose powers would fit little but its largest values. One such curve is enough."""
    for each in effects:
        values = each.values
        if each.is_continuous and is_amount(each.variable, values) and _is_skewed(values):
            shapes = {f"sqrt({each.text})": np.sqrt(values)}
            if values.min() > 0:
                shapes[f"I(1/{each.text})"] = 1 / values
            elif values[values > 0].min() == 1 and not (values % 1).any():  # only a count has a natural unit to add
                shapes[f"log1p({each.text})"] = np.log1p(values)
            if len(fresh(rows.spec.equation, list(shapes))) < len(shapes):
                continue
            for term, shape in shapes.items():
                column = shape - shape.mean() if rows.fit.is_centred else shape
                yield MissingTerms("flattening", [each.text], [term], column / np.abs(column).max(), each.related)


def _is_skewed(values: Floats) -> bool:
    """Not merely by a few rows."""
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98])
    return bool(high - middle > _SKEWED * (middle - low))


def _bends_another(effect: MainEffect, effects: Sequence[MainEffect]) -> bool:
    """Whether it is such a curve as a cure adds, whose own powers and products nobody would read."""
    spellings = (f"{function}({each.text})" for each in effects for function in ("sqrt", "log1p"))
    return uses(effect.variable, "I") or effect.text in spellings


def interactions(rows: Subsample, effects: Sequence[MainEffect]) -> Iterator[MissingTerms]:
    present = [set(term) for term in rows.spec.equation.terms.terms]
    plain = [each for each in effects if not (each.is_continuous and _bends_another(each, effects))]
    for first, second in combinations(plain[:_MOST_INTERACTING], 2):
        if {first.variable, second.variable} not in present and len(first.names) * len(second.names) <= _MOST_CELLS:
            columns = (first.scaled[:, :, None] * second.scaled[:, None, :]).reshape(rows.n, -1)
            subject = [first.text, second.text]
            yield MissingTerms("interaction", subject, [":".join(subject)], columns, [*first.related, *second.related])


def trends(rows: Subsample) -> Iterator[MissingTerms]:
    """A line, and a parabola. Once the line is in the model, its square is a curve like any other."""
    if fresh(rows.spec.equation, ["trend()"]):
        time = rows.trend
        yield MissingTerms("trend", [], ["trend()"], time)
        if not _has_line(rows, time):
            yield MissingTerms("trend", [], ["trend()", "I(trend()^2)"], side_by_side(time, time**2))


def _has_line(rows: Subsample, time: Floats) -> bool:
    return not rows.ols.new_directions(rows.weighted_within(time)).size


def seasons(rows: Subsample, kind: Kind, name: str) -> Iterator[MissingTerms]:
    """Those that the dates go through at least twice. `name` is the time's, as a formula spells it."""
    if kind is not Kind.DATE:
        yield from _cycles(rows)
        return
    step, span = np.median(np.diff(rows.local_times)), np.ptp(np.floor(rows.local_times))
    is_seen = {
        "hour": step < 0.6 and span > 2,
        "weekday": step < 4 and span > 14,
        "month": step < 40 and span > 690,
        "quarter": 40 <= step < 200 and span > 630,
    }
    for function in filter(is_seen.get, is_seen):
        if (levels := np.unique(codes := calendar_part(function, rows.local_times))).size > 1:
            yield MissingTerms("season", [function], [f"{function}({name})"], 1.0 * (codes[:, None] == levels[1:]))


def _cycles(rows: Subsample) -> Iterator[MissingTerms]:
    """A time that is only a number may count quarters, days or months."""
    assert rows.spec.time
    times = rows.block.frame.columns[rows.spec.time]
    periods = np.round((times - times[0]) / np.median(np.diff(times)))
    for length in (4, 5, 7, 12):
        if rows.n >= 3 * length and (terms := fresh(rows.spec.equation, [f"season({length})"])):
            dummies = 1.0 * (periods[:, None] % length == np.arange(1, length))
            yield MissingTerms("season", [f"same cycle every {length} periods"], terms, dummies)


def lags(
    rows: Subsample, effects: Sequence[MainEffect], count: int = 1, *, of_response: bool = True
) -> Iterator[MissingTerms]:
    """The next `count` lags of each regressor, and of the response."""
    spec = rows.spec
    series = {each.variable: each.values[:, 0] for each in effects if not each.term.is_categorical}
    if of_response:
        series[spec.equation.response] = rows.fit.model.response(rows.block)
    for variable, values in series.items():
        if not (uses(variable, "lag") or is_calendar(variable, spec)):
            wanted, centred = dict(islice(_lacking_lags(rows, variable), count)), values - values.mean()
            # The first rows have no past, and the next row stands in for it without bringing their own error.
            earlier = [
                rows.lagged(centred, lag) + np.roll(centred, -1) * (rows.lagged(np.ones(rows.n), lag) == 0)
                for lag in wanted
            ]
            yield MissingTerms("lag", [variable.text], list(wanted.values()), side_by_side(*earlier))


def _lacking_lags(rows: Subsample, variable: Node) -> Iterator[tuple[int, str]]:
    for lag in range(1, rows.n):
        spellings = [f"lag({variable.text})"] if lag == 1 else []
        spellings.append(f"lag({variable.text}, {lag})")
        if fresh(rows.spec.equation, spellings) == spellings:
            yield lag, spellings[0]
