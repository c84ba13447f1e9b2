"""The model's main effects in a subsample, as the raw material of cures."""

import re
from dataclasses import dataclass

import numpy as np

from regdiag.design.layout import CodedTerm, Layout
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import ColumnRef, Node, Number, Operation, fields_in
from regdiag.numerics.arrays import Floats
from regdiag.verdicts.subsample import Subsample

_MOST_EFFECTS = 40
_MOST_DUMMIES = 12
_NAMED_AS_A_LOG = re.compile(r"(?i:^(log|ln|l)\d*[_. ]|[_. ](log|ln)\d*$)|^([Ll]og|[Ll]n)[A-Z]")


@dataclass(frozen=True, eq=False)
class MainEffect:
    term: CodedTerm
    names: list[str]
    related: list[str]
    """The coefficients of every term that is built on the same columns."""
    values: Floats
    """A column for each coefficient."""
    scaled: Floats
    """At a size of about 1, and centred where the model has a constant."""
    is_continuous: bool

    @property
    def variable(self) -> Node:
        return self.term.variables[0]

    @property
    def is_trend(self) -> bool:
        """Whether it rises by even steps along the rows, but for gaps and the lengths of months."""
        low, high = np.quantile(np.diff(self.values[:, 0]), [0.1, 0.9])
        return bool(low > 0 and high < 1.15 * low)

    @property
    def text(self) -> str:
        return self.term.label


def main_effects(rows: Subsample) -> list[MainEffect]:
    """The exogenous ones that vary, without categories of many levels; of very many, the most significant."""
    fit, layout = rows.fit, rows.fit.model.layout
    matrix, plain = layout.matrix(rows.block), []
    for term, columns in zip(layout.terms, layout.slices, strict=True):
        is_plain = len(term.variables) == 1 and term.width <= (_MOST_DUMMIES if term.is_categorical else 1)
        if is_plain and term.variables not in rows.spec.endogenous and np.ptp(matrix[:, columns]) > 0:
            plain.append((term, columns))
    strengths = [abs(fit.mean.coefficients[columns.start]) * matrix[:, columns.start].std() for _, columns in plain]
    effects = []
    for j in np.sort(np.argsort(np.negative(strengths), kind="stable")[:_MOST_EFFECTS]):
        term, values = plain[j][0], matrix[:, plain[j][1]]
        centred = values - values.mean(axis=0) if fit.is_centred else values
        is_continuous = bool(((values > values.min()) & (values < values.max())).any())
        scaled = centred / (np.abs(centred).max() or 1)
        effects.append(MainEffect(term, term.names, _related(term, layout), values, scaled, is_continuous))
    return effects


def _related(term: CodedTerm, layout: Layout) -> list[str]:
    own = {field.name for field in fields_in(*term.variables)}
    others = [each for each in layout.terms if any(field.name in own for field in fields_in(*each.variables))]
    return [name for each in others for name in each.names]


def is_wide(values: Floats) -> bool:
    """Over a narrower range a log is all but straight."""
    return bool(values.max() > 2 * values.min())


def is_amount(variable: Node, values: Floats) -> bool:
    """A plain column that is never negative, and not a log already."""
    return isinstance(variable, ColumnRef) and values.min() >= 0 and can_take_log(variable, values + 1)


def can_take_log(variable: Node, values: Floats) -> bool:
    """A positive column that is not a log already, as far as its name and shape tell, or a ratio of such columns."""
    if values.min() <= 0:
        return False
    if isinstance(inner := unwrapped(variable), Operation) and set(inner.operators) <= {"*", "/"}:
        return all(isinstance(each, ColumnRef | Number) for each in inner.operands)
    if not isinstance(variable, ColumnRef):
        return False
    name = variable.field.name
    # Datasets often call the log of wage lwage or logwage. Unlike a length or logins, it is small and has fractions.
    is_small = name[:1] in "lL" and values.max() < 30 and bool((values % 1).any())
    is_symmetric = values.mean() - np.median(values) < 0.2 * values.std()
    return not (_NAMED_AS_A_LOG.search(name) or (is_small and (is_symmetric or name.lower().startswith(("log", "ln")))))
