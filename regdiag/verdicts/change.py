"""A change to a model that relaxes one of its assumptions, and the model that several of them make."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from msgspec import Struct

from regdiag.design.spec import Equation
from regdiag.language.syntax import bare_text
from regdiag.language.terms import label
from regdiag.mentions import option
from regdiag.options import ModelOptions
from regdiag.records import replace

Options = TypeVar("Options", bound=ModelOptions)

MOST_NEW_TERMS = 6
"""More would make a model that nobody would write."""


class Change(Struct, frozen=True):
    label: str
    """To follow 'With'."""
    added: Sequence[str] = ()
    replaced: Mapping[str, Sequence[str]] = {}
    """For a term's label, the terms that take its place."""
    response: str | None = None
    """A function to take of it."""
    adds_intercept: bool = False
    options: Mapping[str, Any] = {}
    renames: Mapping[str, str | None] = {}
    """Coefficients that keep their meaning under another name, or that lose it."""
    aliases: Sequence[str] = ()
    """Coefficients that it is meant to make inestimable."""

    @property
    def new_terms(self) -> list[str]:
        return list(dict.fromkeys([*self.added, *(term for terms in self.replaced.values() for term in terms)]))

    @property
    def changes_formula(self) -> bool:
        return bool(self.added or self.replaced or self.response or self.adds_intercept)

    def builds_on(self, earlier: "Change") -> bool:
        """Whether it curves or multiplies a term that the earlier one put in place of another."""
        return any(new in term for terms in earlier.replaced.values() for new in terms for term in self.new_terms)

    @property
    def changes_errors_only(self) -> bool:
        return not self.changes_formula and set(self.options) <= {"cov", "hac_lags", "cluster"}


def with_covariance(cov: str | None, label: str = "", **more: Any) -> Change:
    return Change(label or option("cov", cov), options={"cov": cov, "hac_lags": None, **more})


def changed(options: Options, equation: Equation, changes: Sequence[Change]) -> Options:
    """`options` and `equation` are the user's own. Any of the changes may be left out, and the rest still apply."""
    settings = {name: value for change in changes for name, value in change.options.items()}
    return replace(options, formula=_formula(equation, changes), **settings)


def _formula(equation: Equation, changes: Sequence[Change]) -> str:
    if not any(change.replaced or change.response or change.adds_intercept for change in changes):
        return " + ".join([equation.text, *(term for change in changes for term in change.added)])
    response, terms = equation.response.text, list(map(label, equation.terms.as_typed))
    inner = bare_text(equation.response)
    for change in changes:
        if change.response:
            response = inner = f"{change.response}({inner})"
        replacements = {_key(old): new for old, new in change.replaced.items()}
        terms = [*(new for old in terms for new in replacements.get(_key(old), [old])), *change.added]
    right = " + ".join([*dict.fromkeys(terms), *(offset.text for offset in equation.terms.offsets)]) or "1"
    has_intercept = equation.terms.intercept or any(change.adds_intercept for change in changes)
    return f"{response} ~ {right}{'' if has_intercept else ' - 1'}"


def lacking(equation: Equation, terms: Collection[str]) -> list[str]:
    """Those of the terms that the formula does not have."""
    present = {_key(label(term)) for term in equation.terms.terms}
    return [term for term in terms if _key(term) not in present]


def _key(term: str) -> frozenset[str]:
    return frozenset("".join(term.split()).split(":"))
