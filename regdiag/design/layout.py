"""The columns that a list of terms makes, coded as R codes them."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise, product

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.codebook import Codebook, Level, level_name
from regdiag.errors import LimitError, UserError, did_you_mean
from regdiag.language.kinds import unwrapped
from regdiag.language.parser import parse_expression
from regdiag.language.syntax import Node, fields_in
from regdiag.language.terms import MAX_COLUMNS, Term, Terms, expand, label
from regdiag.language.transforms import is_transform, width_of
from regdiag.numerics.arrays import Floats, Ints, as_matrix
from regdiag.numerics.arrow import Texts, number_positions, positions, texts
from regdiag.sources.frame import Field

INTERCEPT = "Intercept"


class Factor(Struct, frozen=True, dict=True):
    """One variable as one term codes it."""

    variable: Node
    levels: Sequence[Level]
    """Empty for a numeric variable."""
    suffixes: Sequence[str]
    """One for each column. A categorical variable without a column for its baseline has one fewer than levels."""

    def codes(self, block: Block) -> Ints:
        """Each row's place among the levels, or -1."""
        find = partial(block.keep_codes, self._coding, lambda: self._codes(block.values(self.variable)))
        return block.remember(("codes", self.variable.text), find)

    @cached_property
    def _coding(self) -> Hashable:
        return self.variable, *self.levels

    @cached_property
    def _labels(self) -> Texts:
        return texts(map(str, self.levels))

    @cached_property
    def _numbers(self) -> Floats:
        return np.array(self.levels, dtype=float)

    def _codes(self, values: Floats | Texts) -> Ints:
        if isinstance(values, np.ndarray):
            return number_positions(values, self._numbers)
        return positions(values, self._labels)

    def fill(self, columns: Floats, block: Block) -> None:
        if not self.levels:
            columns[:] = as_matrix(block.values(self.variable))
            return
        places = self.codes(block) - (len(self.levels) - len(self.suffixes))
        rows = np.flatnonzero(places >= 0)
        columns[:] = 0
        columns[rows, places[rows]] = 1


class CodedTerm(Struct, frozen=True):
    variables: Term
    factors: Sequence[Factor]

    @property
    def label(self) -> str:
        return label(self.variables)

    @property
    def width(self) -> int:
        return math.prod(len(factor.suffixes) for factor in self.factors)

    @property
    def is_categorical(self) -> bool:
        """Whether its columns are indicators, of which each row has at most one."""
        return all(factor.levels for factor in self.factors)

    @property
    def names(self) -> list[str]:
        """The first variable's columns change fastest."""
        parts = [[factor.variable.text + suffix for suffix in factor.suffixes] for factor in self.factors]
        return [":".join(reversed(names)) for names in product(*reversed(parts))]

    def fill(self, columns: Floats, block: Block) -> None:
        filled = len(self.factors[0].suffixes)
        self.factors[0].fill(columns[:, :filled], block)
        for factor in self.factors[1:]:
            multipliers = np.empty((len(block), len(factor.suffixes)), order="F")
            factor.fill(multipliers, block)
            for j in reversed(range(len(factor.suffixes))):
                with np.errstate(over="ignore", invalid="ignore"):
                    columns[:, j * filled : (j + 1) * filled] = columns[:, :filled] * multipliers[:, [j]]
            filled *= len(factor.suffixes)


class Layout(Struct, frozen=True, eq=False, dict=True):
    intercept: bool
    terms: Sequence[CodedTerm]
    single_precision: Sequence[Field] = ()
    """The inputs that were rounded to 32 bits."""

    @cached_property
    def slices(self) -> list[slice]:
        """Each term's columns."""
        edges = accumulate((term.width for term in self.terms), initial=int(self.intercept))
        return [slice(*pair) for pair in pairwise(edges)]

    @property
    def width(self) -> int:
        return self.slices[-1].stop if self.terms else int(self.intercept)

    @property
    def fields(self) -> list[Field]:
        """The data columns that it reads."""
        return fields_in(*(variable for term in self.terms for variable in term.variables))

    @cached_property
    def names(self) -> list[str]:
        names = [name for term in self.terms for name in term.names]
        return [INTERCEPT, *names] if self.intercept else names

    def matrix(self, block: Block) -> Floats:
        """Stored by column, and shared with the other scans of this pass."""
        return block.keep(self, lambda: self.fill(np.empty((len(block), self.width), order="F"), block))

    def fill(self, matrix: Floats, block: Block) -> Floats:
        matrix[:, : int(self.intercept)] = 1
        for term, columns in zip(self.terms, self.slices, strict=True):
            term.fill(matrix[:, columns], block)
        return matrix


def lay_out(terms: Terms, codebook: Codebook) -> Layout:
    """A categorical variable leaves out its baseline where the term without it is already in the model."""
    coded: list[CodedTerm] = []
    earlier: list[set[Node]] = []
    has_constant = terms.intercept
    for term in terms.terms:
        factors = []
        for variable in term:
            levels = codebook.levels.get(variable.text, ())
            if levels:
                others = set(term) - {variable}
                is_covered = has_constant and (not others or any(others <= before for before in earlier))
                has_constant = True
                suffixes = [f"[{level_name(level)}]" for level in levels[is_covered:]]
            else:
                suffixes = _numeric_suffixes(variable, codebook)
            factors.append(Factor(variable, levels, suffixes))
        coded.append(CodedTerm(term, factors))
        earlier.append(set(term))
    require_width({term.label: term.width for term in coded}, terms.intercept)
    inputs = fields_in(*(variable for term in terms.terms for variable in term))
    return Layout(
        terms.intercept, coded, [field for field in inputs if codebook.types[field._replace(lag=0)].single_precision]
    )


def named_terms(text: str, layout: Layout, source: str) -> list[CodedTerm]:
    """The model's terms that TERMS names, in the model's order. Neither spaces nor the order within a:b matter."""

    def key(texts: Sequence[str]) -> frozenset[str]:
        return frozenset("".join(text.replace("`", "").split()) for text in texts)

    known = {key([variable.text for variable in term.variables]): term for term in layout.terms}
    wanted = {key([variable.text for variable in term]): term for term in expand(parse_expression(text, source)).terms}
    if not wanted:
        raise UserError(f"{source} '{text}' names no term.")
    if absent := [label(term) for name, term in wanted.items() if name not in known]:
        labels = [term.label for term in layout.terms]
        raise UserError(f"{source}: {absent[0]} is not a term of the formula.{did_you_mean(absent[0], labels)}")
    return [term for name, term in known.items() if name in wanted]


def require_width(widths: Mapping[str, int], intercept: bool) -> None:
    if (columns := intercept + sum(widths.values())) > MAX_COLUMNS:
        widest = max(widths, key=widths.__getitem__)
        raise LimitError(
            f"The model has at least {columns:,} design columns, and the limit is {MAX_COLUMNS:,}. "
            f"The widest term is {widest}, with {widths[widest]:,}."
        )


def _numeric_suffixes(variable: Node, codebook: Codebook) -> list[str]:
    inner = unwrapped(variable)
    if not is_transform(inner) or inner.function in ("scale", "center"):
        return [""]
    return [f"[{j + 1}]" for j in range(width_of(inner, codebook.learnt))]
