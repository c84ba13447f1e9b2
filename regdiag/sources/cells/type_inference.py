"""From the profiles of the columns to their types."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from regdiag.sources.cells.conversion import ColumnRequest, ParseSettings
from regdiag.sources.cells.numbers import has_colliding_spellings
from regdiag.sources.cells.profile import FEW, ColumnProfile, ExampleKind, Occurrence, Trait
from regdiag.sources.frame import NUMBER_ROLES, TIME_ROLES, Field, Kind, Role
from regdiag.sources.options import ReadOptions

CELLS_OF = {
    Kind.NUMBER: (Trait.NUMBER,),
    Kind.BOOLEAN: (Trait.BOOLEAN,),
    Kind.DATE: (Trait.TYPED_DATE, Trait.WRITTEN_DATE),
    Kind.TEXT: (Trait.WORD,),
}
_ONLY_NUMBERS = {Trait.NUMBER, Trait.TYPED_NUMBER, Trait.SMALL_INTEGER}
MARKS = {".": Trait.DECIMAL_POINT, ",": Trait.DECIMAL_COMMA}
ORDERS = {"dmy": Trait.DAY_FIRST, "mdy": Trait.MONTH_FIRST}


def kind_in_role(role: Role, profile: ColumnProfile) -> Kind:
    """The type that a column with this profile has when it is used so."""
    if role in (Role.LABEL, Role.GROUP):
        return Kind.TEXT
    if role in NUMBER_ROLES and profile.counts.keys() <= _ONLY_NUMBERS:
        return Kind.NUMBER
    cells = {kind: sum(profile.counts.get(trait, 0) for trait in traits) for kind, traits in CELLS_OF.items()}
    numbers, everything = cells[Kind.NUMBER], sum(cells.values())
    if profile.counts[Trait.PERIOD]:
        return {Role.DATE: Kind.DATE, Role.CATEGORY: Kind.TEXT}.get(role, Kind.NUMBER)
    if role is Role.DATE and numbers_are_dates(profile):
        return Kind.DATE
    if role in TIME_ROLES:
        return Kind.NUMBER if numbers > cells[Kind.DATE] or not everything else Kind.DATE
    if role is Role.NUMBER:
        return Kind.BOOLEAN if cells[Kind.BOOLEAN] > numbers else Kind.NUMBER
    if profile.counts[Trait.CATEGORY]:
        return Kind.TEXT
    if cells[Kind.BOOLEAN] == everything > 0:
        return Kind.BOOLEAN
    if role is Role.CATEGORY:
        needs_labels = profile.counts[Trait.BETTER_AS_LABEL] or has_colliding_spellings(profile.spellings)
        return Kind.NUMBER if numbers == everything and not needs_labels else Kind.TEXT
    if 2 * profile.counts[Trait.TYPED_DATE] > everything:
        return Kind.DATE
    return Kind.NUMBER if _is_meant_as_numbers(profile, everything) else Kind.TEXT


def numbers_are_dates(profile: ColumnProfile) -> bool:
    """Whether the column has numbers, and each is a period or is written like 192607 or 19260701."""
    return Trait.NUMBER in profile.first and Trait.NOT_A_DATE_CODE not in profile.first


def _is_meant_as_numbers(profile: ColumnProfile, cells: int) -> bool:
    distinct = {sort: len(profile.examples[sort]) for sort in ExampleKind}
    # '12 kg' and '15 kg' share a unit, while '1 low' and '2 high' are labels.
    share_units = distinct[ExampleKind.UNITS] < distinct[ExampleKind.WORDS] or distinct[ExampleKind.WORDS] > FEW
    numeric = profile.counts[Trait.NUMBER] + (profile.counts[Trait.MEASUREMENT] if share_units else 0)
    words_fill_gaps = distinct[ExampleKind.NUMBERS] > 3 * distinct[ExampleKind.WORDS] + 1
    return 2 * numeric >= cells or words_fill_gaps or Trait.TYPED_NUMBER in profile.first


class TypeInference(Struct, frozen=True, dict=True):
    requests: Sequence[ColumnRequest]
    profiles: Sequence[ColumnProfile]
    options: ReadOptions
    expected: Mapping[Field, Kind]
    separator: str

    @cached_property
    def kinds(self) -> dict[Field, Kind]:
        return {
            field: self.expected.get(field) or kind_in_role(field.role, profile)
            for request, profile in zip(self.requests, self.profiles, strict=True)
            for field in request.fields
        }

    @cached_property
    def settings(self) -> ParseSettings:
        """The likeliest settings, even where the checks will refuse them."""
        mark = self.options.decimal or self.first_shown(MARKS, self.columns_of(Kind.NUMBER)) or "."
        orders = [
            self.options.dates or self.first_shown(ORDERS, [column]) or "dmy"
            for column in zip(self.requests, self.profiles, strict=True)
        ]
        numbered = {
            field
            for request, profile in zip(self.requests, self.profiles, strict=True)
            for field in request.fields
            if field.role is Role.GROUP and Trait.WORD_AMONG_GROUPS not in profile.first
        }
        return ParseSettings(self.kinds, mark, orders, numbered)

    def columns_of(self, kind: Kind) -> list[tuple[ColumnRequest, ColumnProfile]]:
        return self._by_kind.get(kind, [])

    @cached_property
    def _by_kind(self) -> dict[Kind, list[tuple[ColumnRequest, ColumnProfile]]]:
        found: dict[Kind, list[tuple[ColumnRequest, ColumnProfile]]] = {}
        for request, profile in zip(self.requests, self.profiles, strict=True):
            for kind in {self.kinds[field] for field in request.fields}:
                found.setdefault(kind, []).append((request, profile))
        return found

    @staticmethod
    def first_with(
        trait: Trait, columns: Sequence[tuple[ColumnRequest, ColumnProfile]]
    ) -> tuple[Occurrence, str] | None:
        return min(
            ((profile.first[trait], request.name) for request, profile in columns if trait in profile.first),
            default=None,
        )

    def first_shown(
        self, choices: Mapping[str, Trait], columns: Sequence[tuple[ColumnRequest, ColumnProfile]]
    ) -> str | None:
        shown = [(found, choice) for choice, trait in choices.items() if (found := self.first_with(trait, columns))]
        return min(shown)[1] if shown else None
