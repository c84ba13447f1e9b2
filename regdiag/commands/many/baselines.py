"""The baselines of a set's categories. Models whose baselines differ have coefficients that do not compare."""

from collections.abc import Iterator

from msgspec import Struct

from regdiag.design.codebook import Level, level_name
from regdiag.design.layout import Layout
from regdiag.formatting import listing, quoted
from regdiag.language.syntax import fields_in
from regdiag.report import Notice


class _Category(Struct):
    columns: set[str]
    common: list[Level]
    """The levels that every model has."""
    baselines: dict[Level, None]


class Baselines:
    def __init__(self) -> None:
        self._categories: dict[str, _Category] = {}

    def note(self, layout: Layout) -> None:
        """Take in one model."""
        for factor in (factor for term in layout.terms for factor in term.factors):
            if len(factor.suffixes) < len(factor.levels):
                columns = {column.name for column in fields_in(factor.variable)}
                self._add(factor.variable.text, _Category(columns, list(factor.levels), {factor.levels[0]: None}))

    def update(self, other: "Baselines") -> None:
        """Take in the models that another has."""
        for name, category in other._categories.items():
            self._add(name, category)

    def _add(self, name: str, seen: _Category) -> None:
        category, levels = self._categories.setdefault(name, seen), set(seen.common)
        category.common = [level for level in category.common if level in levels]
        category.baselines |= seen.baselines

    def common(self) -> dict[str, Level]:
        """For each column whose baselines differ, the first level that every model has, if there is one."""
        differing = [category for category in self._differing.values() if category.common]
        return {column: category.common[0] for category in differing for column in category.columns}

    def notices(self, before: "Baselines") -> Iterator[Notice]:
        """`before` is what they were until the `common` levels were put first."""
        for name in before._differing:
            first, *others = (quoted(level_name(level)) for level in self._categories[name].baselines)
            if others:
                yield Notice(
                    "baseline-differs",
                    f"The baseline of {name} is {listing([first, *others], conjunction='or')}, depending on the model, "
                    "so its coefficients and the intercept do not compare across the models.",
                )
            else:
                yield Notice(
                    "baseline-moved", f"The baseline of {name} is {first}, the first level that every model has."
                )

    @property
    def _differing(self) -> dict[str, _Category]:
        return {name: category for name, category in self._categories.items() if len(category.baselines) > 1}
