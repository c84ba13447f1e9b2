"""A user's formula, with a cure written into it."""

from collections.abc import Callable, Collection, Sequence
from itertools import product

from regdiag.design.codebook import Level, level_name
from regdiag.design.design import Model
from regdiag.design.layout import Factor
from regdiag.design.spec import Equation, ModelSpec
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Call, Node, fields_in
from regdiag.language.terms import label

_MOST_INDICATORS = 12


def with_terms(equation: Equation, terms: Sequence[str]) -> str:
    return " + ".join([equation.text, *terms])


def fresh(equation: Equation, terms: Sequence[str]) -> list[str]:
    """Those that the formula lacks."""
    present = {"".join(label(term).split()) for term in equation.terms.terms}
    return [term for term in terms if "".join(term.split()) not in present]


def with_intercept(equation: Equation) -> str:
    return _written(equation, equation.response.text, lambda variable: variable.text, intercept=True)


def log_of(variable: Node) -> str:
    return f"log({unwrapped(variable).text})"


def with_logs(equation: Equation, logged: Collection[Node]) -> str:
    def spelt(variable: Node) -> str:
        return log_of(variable) if variable in logged else variable.text

    return _written(equation, spelt(equation.response), spelt, intercept=equation.terms.intercept)


def in_differences(model: Model, kept: Collection[str], trends: Collection[str]) -> tuple[str, dict[str, str]] | None:
    """The formula with each design column differenced, and the coefficients' new names. None if it has no such form.

    The `kept` terms stay as they are, and a linear trend becomes the intercept.
    """
    equation, coded = model.equation, {term.label: term for term in model.layout.terms}
    if equation.mean or equation.terms.offsets or uses(equation.response, "diff"):
        return None
    terms, renamed = [], dict[str, str]()
    for term in (coded[label(each)] for each in equation.terms.as_typed if label(each) not in trends):
        if term.label in kept:
            terms.append(term.label)
            continue
        columns = [" * ".join(reversed(parts)) for parts in product(*map(_as_numbers, reversed(term.factors)))]
        if len(columns) != term.width or term.width > _MOST_INDICATORS:
            return None
        renamed |= {name: f"diff({column})" for name, column in zip(term.names, columns, strict=True)}
        terms += [f"diff({column})" for column in columns]
    return f"diff({equation.response.text}) ~ {' + '.join(terms) or '1'}", renamed


def _as_numbers(factor: Factor) -> list[str]:
    """A number as it is written, and a category as an indicator for each level that has a coefficient."""
    inner = unwrapped(factor.variable)
    subject = (
        inner.arguments[0].text if isinstance(inner, Call) and inner.function == "factor" else factor.variable.text
    )

    def indicator(level: Level) -> str:
        if isinstance(level, bool):
            return subject if level else f"I(!{subject})"
        quote = "" if not isinstance(level, str) else "'" if '"' in level else '"'
        return f"I({subject} == {quote}{level_name(level)}{quote})"

    return [*map(indicator, factor.levels[-len(factor.suffixes) :])] or [factor.variable.text]


def uses(variable: Node, function: str) -> bool:
    """Whether it is written as a call of this function. Binding has turned a lag or a difference into arithmetic."""
    return variable.text.partition("(")[0].strip() == function and "(" in variable.text


def is_calendar(variable: Node, spec: ModelSpec) -> bool:
    """Whether it depends on the time alone."""
    time, fields = spec.time, fields_in(unwrapped(variable))
    return time is not None and all(field.name == time.name or field == spec.period for field in fields)


def _written(equation: Equation, response: str, spelt: Callable[[Node], str], *, intercept: bool) -> str:
    terms = [":".join(map(spelt, term)) for term in equation.terms.as_typed]
    terms += [offset.text for offset in equation.terms.offsets]
    return f"{response} ~ {' + '.join(terms) or '1'}{'' if intercept else ' - 1'}"
