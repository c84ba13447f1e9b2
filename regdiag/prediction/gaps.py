"""Why a new row has no prediction, or no interval."""

from collections import Counter

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.codebook import level_name
from regdiag.design.layout import Layout
from regdiag.design.mask import field_name
from regdiag.formatting import listing
from regdiag.language import missing
from regdiag.language.syntax import Cut, Node
from regdiag.numerics.arrays import Bools, Ints, as_matrix
from regdiag.sources.frame import Role


class Gaps:
    """The first reason, for each row, why something is undefined."""

    def __init__(self, size: int) -> None:
        self.reasons: list[str] = []
        self.codes: Ints = np.full(size, -1)

    def add(self, rows: Bools, reason: str) -> None:
        if rows.any() and (fresh := rows & (self.codes < 0)).any():
            self.codes[fresh] = len(self.reasons)
            self.reasons.append(reason)

    def counts(self, rows: Bools | slice = slice(None)) -> Counter[str]:
        """How many of these rows have each reason."""
        counts = np.bincount(self.codes[rows] + 1, minlength=len(self.reasons) + 1)[1:].tolist()
        return sum((Counter({reason: n}) for reason, n in zip(self.reasons, counts, strict=True)), Counter())


def find_gaps(gaps: Gaps, block: Block, inputs: list[Node], layout: Layout, prefix: str) -> None:
    """Note the rows that lack an input, or whose level or value the model has no column for."""
    for cause, rows in missing.gaps(inputs, block.frame).items():
        if isinstance(cause, Cut):
            gaps.add(rows, f"{prefix}{cause.arguments[0].text} is outside the breaks of {cause.text}")
        elif cause.role is Role.PERIOD:
            gaps.add(rows, f"{prefix}{field_name(cause)} is unknown, as the time does not continue the fitted ones")
        else:
            gaps.add(rows, f"{prefix}{field_name(cause)} is missing")
    for factor in {factor.variable.text: factor for term in layout.terms for factor in term.factors}.values():
        name = factor.variable.text
        if factor.levels:
            known = listing([level_name(level) for level in factor.levels[:6]], limit=6, conjunction="or")
            known = f" (not {known})" if len(factor.levels) <= 6 else ""
            gaps.add(factor.codes(block) < 0, f"{prefix}{name} has a level that no fitted row has{known}")
        else:
            is_finite = np.all(np.isfinite(as_matrix(block.values(factor.variable))), axis=1)
            gaps.add(~is_finite, f"{prefix}{name} is infinite or undefined")
