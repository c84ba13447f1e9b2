"""From cbind and several formulas to one formula for each model."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.spec import ModelText
from regdiag.errors import LimitError, UserError
from regdiag.formatting import quoted
from regdiag.language.bars import refuse_bars
from regdiag.language.parser import parse_formula, spell_name
from regdiag.language.syntax import Call, names_in
from regdiag.mentions import Option, option
from regdiag.sources.combinations import parts_of
from regdiag.sources.source import Source

MOST_MODELS = 100_000

_QUOTED_OR_DOT = re.compile(r"""(`[^`]*`|"[^"]*"|'[^']*')|(?<![\w.])\.(?![\w.])""")


class NamedFormula(NamedTuple):
    name: tuple[str, ...]
    """The response and the formula as typed, each only if there are several."""
    text: str
    place: int = 0
    """Of its response within cbind."""
    bound_with: Sequence[str] = ()
    """The columns of all the responses in its cbind."""
    variant: Option | None = None
    """Its own value of an option that has several. That ends its name."""


def named_formulas(formulas: Sequence[str]) -> list[NamedFormula]:
    """By response, and then by formula."""
    found = []
    for formula in formulas:
        refuse_bars(formula)
        left, right = parse_formula(formula)
        own_name = (formula,) if len(formulas) > 1 else ()
        if not (isinstance(left, Call) and left.function == "cbind"):
            found.append(NamedFormula(own_name, formula))
            continue
        if not left.arguments or any(left.keywords):
            raise UserError(f"{left.text} must list responses, as in cbind(a, log(b)) ~ x.")
        columns = names_in(left)
        for place, response in enumerate(left.arguments):
            found.append(NamedFormula((response.text, *own_name), f"{response.text} ~ {right.text}", place, columns))
    if repeated := [name for name, times in Counter(model.name for model in found).items() if times > 1]:
        raise UserError(f"{quoted(repeated[0][0])} is given twice. Give each model once.")
    return sorted(found, key=lambda model: model.place)


def with_variants(formulas: Sequence[NamedFormula], variants: Sequence[Option]) -> list[NamedFormula]:
    """Each formula under each."""
    return [
        formula._replace(name=(*formula.name, f"{variant.name} {variant.value}"), variant=variant)
        for formula in formulas
        for variant in variants
    ] or list(formulas)


def with_dot_spelt(formula: NamedFormula, model_text: ModelText, source: Source, by: str | None) -> NamedFormula:
    """'.' leaves out the other responses and the column of groups, which a single command could not know."""
    grouping = [] if by is None else [by, *([] if source.resolve(by) in source.columns else parts_of(by))]
    left_out = {source.resolve(name) for name in (*formula.bound_with, *grouping)}
    if not left_out or all(found[1] for found in _QUOTED_OR_DOT.finditer(formula.text)):
        return formula
    columns = [
        name
        for name in ParsedFormula(model_text).dot(source.columns, source.resolve)
        if source.resolve(name) not in left_out
    ]
    if not columns:
        raise UserError("No columns are left for '.'. Name the regressors.")
    terms = f"({' + '.join(map(spell_name, columns))})"
    return formula._replace(text=_QUOTED_OR_DOT.sub(lambda found: found[1] or terms, formula.text))


def is_too_many(models: int) -> bool:
    return models > MOST_MODELS


def refuse_too_many(models: int) -> None:
    """Raise LimitError above MOST_MODELS."""
    if is_too_many(models):
        raise LimitError(
            f"That is at least {models:,} models, and the limit is {MOST_MODELS:,}. "
            f"Choose fewer groups with {option('where')}, or fewer windows with {option('step')}."
        )
