"""Rows that are dropped for a missing value, and are not like the rest."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.mask import Mask
from regdiag.design.sample import Sample
from regdiag.formatting import count, listing, number, p_clause, percent
from regdiag.language.missing import gaps, missing_rows
from regdiag.language.syntax import Node
from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.numerics.arrow import to_ints
from regdiag.numerics.hashing import uniform_at
from regdiag.numerics.ols import Ols, ranks
from regdiag.sources.frame import Frame
from regdiag.verdicts.case import Case
from regdiag.verdicts.check import Check, Finding, Stage, no_fault
from regdiag.verdicts.subsample import MOST_ROWS, declared_groups
from regdiag.verdicts.variables import Variable, columns_in

_LEAST_GAP = 0.1  # in standard deviations: the usual bound on imbalance
_MOST_LEVELS = 20


class Missing(Check):
    """The dropped rows are compared with the others in their response, where they have one. Where they have none, they
    are compared in each regressor in focus. A difference beyond chance, and of over a tenth of a standard deviation,
    is a caution. It is a fault if over half of the rows are lost. Rows that lack only lags do not count."""

    assumption, stage, share_of_alpha = "missing", Stage.TESTS, 0.2
    needs_residuals = False

    def find(self, case: Case, alpha: float) -> Finding | None:
        counts = case.sample.row_counts
        if counts.missing <= counts.before_lags or not (rows := _drawn(case)).is_lost.any():
            return None
        found = sorted([*_in_the_response(case, rows), *_in_the_focus(case, rows)])
        share = float(np.average(rows.is_lost, weights=rows.stands_for))
        seen = [gap for gap in found if gap.p_value * len(found) < case.residuals.alpha and gap.size > _LEAST_GAP]
        if not seen or share < _LEAST_GAP**2:  # so few rows could not move a mean
            return no_fault()
        p_value = seen[0].p_value * len(found)
        text = f"{seen[0].text} ({p_clause(p_value)})."
        if share > 0.5 and p_value < alpha:
            text = f"{text} With {percent(share)} of the rows lost, the rest may not speak for them."
            return Finding(text, overturns=case.every_effect, is_unknown=True)
        return Finding(text, "caution")


class _Gap(NamedTuple):
    p_value: float
    size: float
    text: str


class _Rows(Struct, frozen=True, eq=False):
    """Some of those that pass the filter, whether or not they were dropped."""

    block: Block
    is_lost: Bools
    stands_for: Floats
    """How many of the file's rows each does."""

    def have(self, node: Node) -> Bools:
        return ~missing_rows(gaps([node], self.block.frame), self.block.frame)

    def only(self, chosen: Bools) -> "_Rows":
        block = Block(self.block.frame[np.flatnonzero(chosen)], np.flatnonzero(chosen), self.block.learnt)
        return _Rows(block, self.is_lost[chosen], self.stands_for[chosen])


def _drawn(case: Case) -> _Rows:
    """As many dropped rows as kept ones, where there are plenty of both."""
    sample: Sample = case.sample
    mask, counts = Mask(case.spec), sample.row_counts
    rates = np.minimum(1, MOST_ROWS / np.array([counts.used, counts.missing - counts.before_lags]))
    frame = Frame.joined(list(sample.history.stream(partial(_some, mask, rates), "Comparing the dropped rows")))
    is_lost = mask.lacking(frame)[1]
    return _Rows(Block(frame, np.arange(len(frame)), case.rows.block.learnt), is_lost, 1 / rates[1 * is_lost])


def _some(mask: Mask, rates: Floats, frame: Frame) -> Frame:
    is_wanted, is_lost = mask.lacking(frame)
    return frame[np.flatnonzero(is_wanted & (uniform_at(frame.rows, 0) < rates[1 * is_lost]))]


def _in_the_response(case: Case, rows: _Rows) -> Iterator[_Gap]:
    response = case.spec.equation.response
    if not (rows := rows.only(rows.have(response))).is_lost.any():
        return
    with np.errstate(all="ignore"):  # a dropped row's log may be undefined
        values = case.rows.fit.model.response(rows.block)
    rows, values = rows.only(np.isfinite(values)), values[np.isfinite(values)]
    if not rows.is_lost.any():
        return
    lost, kept = (number(float(values[chosen].mean())) for chosen in (rows.is_lost, ~rows.is_lost))
    columns = listing(Mask(case.spec).columns_lacking(rows.block.frame), 3, "or")
    number_lost = count(round(float(rows.stands_for[rows.is_lost].sum())), "row")
    text = f"In the {number_lost} without {columns}, {response.text} averages {lost} against {kept}"
    yield _Gap(*_difference(case, rows, ranks(values)[:, None], rows.is_lost), text)


def _in_the_focus(case: Case, rows: _Rows) -> Iterator[_Gap]:
    response = case.spec.equation.response
    column = listing(sorted({name for name, _ in columns_in(response)}), conjunction="or")
    for variable in case.variables:
        if not case.question.is_about(variable.node) or len(variable.levels) > _MOST_LEVELS:
            continue
        known = rows.only(rows.have(variable.node))
        if not (lacks := known.is_lost & ~known.have(response)).any():
            continue
        with np.errstate(all="ignore"):
            codes, names, columns = _grouped(variable, known.block)
        rates = np.bincount(codes, lacks * known.stands_for) / np.bincount(codes, known.stands_for)
        high, low = (f"{percent(rates[j])}{{}} where {names[j]}" for j in (rates.argmax(), rates.argmin()))
        text = f"{column} is missing in {high.replace('{}', ' of rows', 1)}, and {low.replace('{}', '', 1)}"
        yield _Gap(*_difference(case, known, columns, lacks), text)


def _grouped(variable: Variable, block: Block) -> tuple[Ints, list[str], Floats]:
    """Each row's group, the groups in words, and the columns to test: a category's levels, or a number's ranks."""
    values = block.values(variable.node)
    if not isinstance(values, np.ndarray):
        encoded = values.dictionary_encode()
        codes, labels = to_ints(encoded.indices), encoded.dictionary.to_pylist()
    elif variable.is_continuous:
        values = np.nan_to_num(values, nan=-np.inf)
        middle = min(np.quantile(values, 0.5, method="lower"), np.unique(values)[-2])
        names = [f"{variable.text} {sign} {middle:.4g}" for sign in ("≤", ">")]
        return 1 * (values > middle), names, ranks(values)[:, None]
    else:
        numbers, codes = np.unique(values, return_inverse=True)
        labels = [f"{value:g}" for value in numbers]
    dummies = 1.0 * (codes[:, None] == np.arange(1, min(len(labels), _MOST_LEVELS)))
    return codes, [f"{variable.text} is {label}" for label in labels], dummies


def _difference(case: Case, rows: _Rows, columns: Floats, is_lost: Bools) -> tuple[float, float]:
    """The p-value of the gap in these columns between the lost rows and the others, and its Mahalanobis size."""
    alone = Ols.of(np.ones((len(is_lost), 1)), 1.0 * is_lost)
    if not (directions := alone.new_directions(columns)).size or is_lost.all():
        return 1.0, 0.0
    share = alone.share(directions)
    p_value = alone.classical_p(share, directions.shape[1])
    for field in declared_groups(case.spec)[:1]:
        # A row may have been dropped for the lack of its cluster.
        labelled = rows.block.frame.columns[field].dictionary_encode(null_encoding="encode")
        p_value = max(p_value, alone.jackknife_p(directions, to_ints(labelled.indices)))
    return p_value, float(np.sqrt(share / is_lost.var()))
