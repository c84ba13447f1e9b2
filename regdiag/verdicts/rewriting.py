"""A user's formula, with a cure written into it."""

from collections.abc import Callable, Collection, Sequence

from regdiag.design.spec import Equation, ModelSpec
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Node, fields_in
from regdiag.language.terms import label


def with_terms(equation: Equation, terms: Sequence[str]) -> str:
    return " + ".join([equation.text, *terms])


def fresh(equation: Equation, terms: Sequence[str]) -> list[str]:
    """Those that the formula lacks."""
    present = {"".join(label(term).split()) for term in equation.terms.terms}
    return [term for term in terms if "".join(term.split()) not in present]


def with_intercept(equation: Equation) -> str:
    return _written(equation, equation.response.text, lambda variable: variable.text, intercept=True)


def with_logs(equation: Equation, logged: Collection[Node]) -> str:
    def spelt(variable: Node) -> str:
        return f"log({variable.text})" if variable in logged else variable.text

    return _written(equation, spelt(equation.response), spelt, intercept=equation.terms.intercept)


def in_differences(equation: Equation, categories: Collection[str], trends: Collection[str]) -> str | None:
    """Categories stay, and a linear trend becomes the intercept. None for a formula that has no such form."""
    if equation.mean or equation.terms.offsets or uses(equation.response, "diff"):
        return None
    terms = []
    for term in equation.terms.as_typed:
        numeric = [each for each in term if each.text not in categories]
        if len(numeric) > 1:
            product = " * ".join(each.text for each in numeric)
            terms.append(":".join([f"diff({product})", *(each.text for each in term if each not in numeric)]))
        elif label(term) not in trends:
            terms.append(":".join(f"diff({each.text})" if each in numeric else each.text for each in term))
    return f"diff({equation.response.text}) ~ {' + '.join(terms) or '1'}"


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
