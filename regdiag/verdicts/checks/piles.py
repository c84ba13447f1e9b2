"""A response that piles up at a bound."""

from collections.abc import Iterator

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.plans import total
from regdiag.formatting import listing, percent
from regdiag.mentions import option
from regdiag.numerics.arrays import Ints
from regdiag.traits import Trait
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import Check, Finding, Stage

_FEW_VALUES = _LEAST_ROWS = 10
_LEAST_SHARE = 0.05
_MOST_BEYOND = 0.025  # of the fitted values: as many as should fall outside one end of their interval


class Piles(Check):
    """Piles at a bound. A response of over ten values has ten or more rows, and over 5% of them, at its least or
    greatest. That is no fault of an average effect. It spoils predictions if over 2.5% of the fitted values lie beyond
    the bound. The cure is Poisson's mean for counts and skewed amounts that start at zero, and otherwise a tobit."""

    assumption, stage = "form", Stage.MEAN
    needs = frozenset({Trait.MEAN})

    def find(self, case: Case, alpha: float) -> Finding | None:
        rows = case.rows
        if case.has(Trait.LINK) or len(np.unique(rows.response)) <= _FEW_VALUES:
            return None
        if not (piles := _piles(case)) or _is_saturated(case):
            return None
        bounds = {side: bound for side, (bound, _) in piles.items()}
        heaps = listing([f"at {bound:.6g} in {held:,}" for bound, held in piles.values()])
        text = f"{case.spec.equation.response.text} piles up {heaps} of {rows.fit.n:,} rows."
        fitted = rows.response - rows.fit.raw_residuals(rows.block)
        beyond = float(np.mean((fitted < bounds.get("lower", -np.inf)) | (fitted > bounds.get("upper", np.inf))))
        if case.question.has_focus or beyond <= _MOST_BEYOND:
            return Finding(f"{text} An average effect needs no model of that.", "caution", is_always_told=True)
        text = f"{text} A straight line puts {percent(beyond)} of its predictions beyond that."
        return Finding(text, changes=list(_families(case, bounds)), gain=np.inf, spoils=True, is_always_told=True)


def _piles(case: Case) -> dict[str, tuple[float, int]]:
    """Each with its value and its rows, by the tobit's option for that end."""
    rows, model = case.rows, case.rows.fit.model
    ends = np.array([rows.response.min(), rows.response.max()])

    def held(block: Block) -> Ints:
        return np.asarray((model.response(block)[:, None] == ends).sum(axis=0))

    counts = held(rows.block)
    if rows.is_sampled and counts.max() > _LEAST_SHARE / 2 * rows.n:
        counts = case.residuals.sample.run(total(held))
    return {
        side: (float(end), int(count))
        for side, end, count in zip(("lower", "upper"), ends, counts, strict=True)
        if count >= _LEAST_ROWS and count > _LEAST_SHARE * rows.fit.n
    }


def _is_saturated(case: Case) -> bool:
    rows = case.rows
    cells = np.column_stack([rows.fit.model.layout.matrix(rows.block), *rows.absorbed_codes])
    return len(np.unique(cells, axis=0)) <= rows.fit.k


def _families(case: Case, bounds: dict[str, float]) -> Iterator[Change]:
    response = case.rows.response
    errors = {"cov": None} if case.options.cov == "classical" else {}
    poisson = [Change(option("family", "poisson"), options={"family": "poisson", **errors})] * (bounds == {"lower": 0})
    above = response[response > response.min()]
    is_count = not (response % 1).any() and np.mean(response == 1) > _LEAST_SHARE / 2
    if is_count or above.std() > above.mean():  # a normal's tail, however it is cut, spreads less than its mean
        yield from poisson
    limits = {} if set(bounds) == {"lower"} else bounds
    yield Change(option("family", "tobit"), options={"family": "tobit", **limits})
    # The tobit has no leverages, and so none of the errors that use them.
    if not case.options.cluster and not case.options.unit:
        yield Change(option("family", "tobit"), options={"family": "tobit", "cov": "hc1", **limits})
    yield from poisson
