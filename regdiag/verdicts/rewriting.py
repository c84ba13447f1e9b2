"""A user's formula, with a cure written into it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, product

from regdiag.design.codebook import Level, level_name
from regdiag.design.design import Model
from regdiag.design.layout import CodedTerm, Factor
from regdiag.design.spec import Equation, ModelSpec
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Call, Node, fields_in
from regdiag.language.terms import label
from regdiag.verdicts.assessment import Remedy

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


def in_differences(
    model: Model, kept: Collection[str], trends: Collection[str]
) -> tuple[Remedy, dict[str, str]] | None:
    """The model with each design column differenced, and the coefficients' new names. None if it has no such form.

    The `kept` terms stay as they are, and a linear trend becomes the intercept.
    """
    equation, coded = model.equation, {term.label: term for term in model.layout.terms}
    outside = model.outside.terms if model.outside else ()
    changes = {term.label: _changes(term) for term in (*model.layout.terms, *outside) if term.label not in kept}
    if equation.mean or equation.terms.offsets or uses(equation.response, "diff") or not all(changes.values()):
        return None

    def side(labels: Iterable[str]) -> str:
        return " + ".join(term for each in labels if each not in trends for term in changes.get(each, [each])) or "1"

    formula = f"diff({equation.response.text}) ~ {side(map(label, equation.terms.as_typed))}"
    instrument = f"{side(map(label, model.endogenous))} ~ {side(term.label for term in outside)}" if outside else None
    renamed = [zip(term.names, changes[name], strict=True) for name, term in coded.items() if name in changes]
    return Remedy(formula, {"ar1": False, "instrument": instrument}), dict(chain(*renamed))


def _changes(term: CodedTerm) -> list[str]:
    """A term for the difference of each of its columns; none where they are too many, or have no spelling."""
    columns = [" * ".join(reversed(parts)) for parts in product(*map(_as_numbers, reversed(term.factors)))]
    return [f"diff({each})" for each in columns] if len(columns) == term.width <= _MOST_INDICATORS else []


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
