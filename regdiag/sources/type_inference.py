"""From the profiles of the columns to a reading of them, and to the objections that remain."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from regdiag.errors import UserError
from regdiag.phrasing import count, listing, quoted
from regdiag.report import Notice
from regdiag.sources.conversion import ColumnRequest, ParseSettings
from regdiag.sources.frame import Field, Kind, Role
from regdiag.sources.numbers import has_colliding_spellings
from regdiag.sources.options import ReadOptions
from regdiag.sources.profile import FEW, ColumnProfile, ExampleKind, Occurrence, Trait
from regdiag.sources.times import ASK_FOR_ORDER

Place = Callable[[int], str]

_CELLS_OF = {
    Kind.NUMBER: (Trait.NUMBER,),
    Kind.BOOLEAN: (Trait.BOOLEAN,),
    Kind.DATE: (Trait.TYPED_DATE, Trait.WRITTEN_DATE),
    Kind.TEXT: (Trait.WORD,),
}
_NOUNS = {Kind.NUMBER: "a number", Kind.BOOLEAN: "TRUE or FALSE", Kind.DATE: "a date"}
_MARKS = {".": Trait.DECIMAL_POINT, ",": Trait.DECIMAL_COMMA}
_ORDERS = {"dmy": Trait.DAY_FIRST, "mdy": Trait.MONTH_FIRST}


def _kind(role: Role, profile: ColumnProfile) -> Kind:
    if role in (Role.LABEL, Role.GROUP):
        return Kind.TEXT
    cells = {kind: sum(profile.counts[trait] for trait in traits) for kind, traits in _CELLS_OF.items()}
    numbers, everything = cells[Kind.NUMBER], sum(cells.values())
    if role is Role.TIME:
        return Kind.NUMBER if numbers > cells[Kind.DATE] or not everything else Kind.DATE
    if role is Role.NUMBER:
        return Kind.BOOLEAN if cells[Kind.BOOLEAN] > numbers else Kind.NUMBER
    if profile.counts[Trait.CATEGORY]:
        return Kind.TEXT
    if cells[Kind.BOOLEAN] == everything > 0:
        return Kind.BOOLEAN
    if role is Role.CATEGORY:
        return Kind.NUMBER if numbers == everything and not has_colliding_spellings(profile.spellings) else Kind.TEXT
    if 2 * profile.counts[Trait.TYPED_DATE] > everything:
        return Kind.DATE
    return Kind.NUMBER if _is_meant_as_numbers(profile, everything) else Kind.TEXT


def _is_meant_as_numbers(profile: ColumnProfile, cells: int) -> bool:
    sort = {each: len(examples) for each, examples in profile.examples.items()}
    # '12 kg' and '15 kg' share a unit, while '1 low' and '2 high' are labels.
    share_units = sort[ExampleKind.UNITS] < sort[ExampleKind.WORDS] or sort[ExampleKind.WORDS] > FEW
    numeric = profile.counts[Trait.NUMBER] + share_units * profile.counts[Trait.MEASUREMENT]
    words_fill_gaps = sort[ExampleKind.NUMBERS] > 3 * sort[ExampleKind.WORDS] + 1
    return 2 * numeric >= cells or words_fill_gaps or Trait.TYPED_NUMBER in profile.first


@dataclass(frozen=True)
class TypeInference:
    requests: Sequence[ColumnRequest]
    profiles: Sequence[ColumnProfile]
    options: ReadOptions
    expected: Mapping[Field, Kind]
    separator: str

    @cached_property
    def kinds(self) -> dict[Field, Kind]:
        return {
            field: self.expected.get(field) or _kind(field.role, profile)
            for request, profile in zip(self.requests, self.profiles, strict=True)
            for field in request.fields
        }

    @cached_property
    def settings(self) -> ParseSettings:
        """The likeliest settings, even where `check` will object to it."""
        mark = self.options.decimal or self._first_shown(_MARKS, self._columns(Kind.NUMBER)) or "."
        orders = [
            self.options.dates or self._first_shown(_ORDERS, [column]) or "dmy"
            for column in zip(self.requests, self.profiles, strict=True)
        ]
        return ParseSettings(self.kinds, mark, orders)

    def check(self, place: Place) -> None:
        for request, profile in zip(self.requests, self.profiles, strict=True):
            if cell := profile.first.get(Trait.UNREADABLE_TYPE):
                raise UserError(
                    f"{place(cell.row)}: {quoted(request.name)} is of type {cell.text}, which cannot be used."
                )
            for field in request.fields:
                self._check_cells(field, request, profile, place)
        self._check_mark(place)
        for request, profile in self._columns(Kind.DATE):
            self._check_order(request, profile, place)
            if cell := profile.first.get(Trait.YEAR_OF_EITHER_CENTURY):
                raise UserError(
                    f"{_holds(place, cell, request.name)}, which may be in either century. Save four-digit years."
                )
        for request, profile in self._columns(Kind.NUMBER):
            if len(signs := sorted(profile.examples[ExampleKind.CURRENCIES])) > 1:
                owner = place(profile.first[Trait.NUMBER].row)
                raise UserError(f"{owner} and below: {quoted(request.name)} mixes {listing(signs)}. Use one currency.")

    def warnings(self) -> Iterator[Notice]:
        for request, profile in self._columns(Kind.NUMBER):
            if cell := profile.first.get(Trait.PERCENT):
                message = f"{quoted(request.name)} holds percentages such as {quoted(cell.text)}. 1% is read as 0.01."
                yield Notice("percent", message)
        for request, profile in self._columns(Kind.DATE):
            if cell := profile.first.get(Trait.SHORT_YEAR):
                message = (
                    f"{quoted(request.name)} has two-digit years, as in {quoted(cell.text)}, read as 1969 to 2039."
                )
                yield Notice("short-years", message)
            if not self.expected and any(self._is(field, Kind.DATE, Role.VALUE) for field in request.fields):
                yield Notice(
                    "dates-as-days", f"{quoted(request.name)} holds dates, which count in days since 1970-01-01."
                )
        for request, profile in self._columns(Kind.TEXT) if self.options.na is None else ():
            tokens = {token: cells for token, cells in sorted(profile.missing_labels.items()) if token}
            if tokens and any(
                self._is(field, Kind.TEXT, Role.VALUE, Role.CATEGORY, Role.GROUP) for field in request.fields
            ):
                yield Notice(
                    "missing-label",
                    f"In {quoted(request.name)}, {listing([quoted(token) for token in tokens])} "
                    f"({count(sum(tokens.values()), 'row')}) is read as missing. To keep it as a label, add --na ''.",
                )

    def _is(self, field: Field, kind: Kind, *roles: Role) -> bool:
        return self.kinds[field] is kind and field.role in roles

    def _columns(self, kind: Kind) -> list[tuple[ColumnRequest, ColumnProfile]]:
        pairs = zip(self.requests, self.profiles, strict=True)
        return [
            (request, profile)
            for request, profile in pairs
            if any(self.kinds[field] is kind for field in request.fields)
        ]

    @staticmethod
    def _first(trait: Trait, columns: Sequence[tuple[ColumnRequest, ColumnProfile]]) -> tuple[Occurrence, str] | None:
        return min(
            ((profile.first[trait], request.name) for request, profile in columns if trait in profile.first),
            default=None,
        )

    def _first_shown(
        self, choices: Mapping[str, Trait], columns: Sequence[tuple[ColumnRequest, ColumnProfile]]
    ) -> str | None:
        shown = [(found, choice) for choice, trait in choices.items() if (found := self._first(trait, columns))]
        return min(shown)[1] if shown else None

    def _check_cells(self, field: Field, request: ColumnRequest, profile: ColumnProfile, place: Place) -> None:
        if (kind := self.kinds[field]) is Kind.TEXT:
            return
        foreign = [trait for other, traits in _CELLS_OF.items() if other is not kind for trait in traits]
        if not (strays := [(profile.first[trait], trait) for trait in foreign if trait in profile.first]):
            return
        cell, trait = min(strays, key=lambda stray: stray[0])
        advice = f"To treat it as missing, add --na {_for_shell(cell.text)}."
        if profile.first.get(Trait.MEASUREMENT) == cell and profile.counts[Trait.MEASUREMENT] > 1:
            advice = "Remove the units."
        elif kind is Kind.DATE and not any(profile.counts[trait] for trait in _CELLS_OF[kind]):
            advice = "Write times as numbers, or like 2020-12-31, 31 Dec 2020, 2020-12 or 2020Q4."
        elif kind is Kind.NUMBER and not profile.counts[Trait.NUMBER] and not self.expected:
            advice = "The whole column is text, and this use of it needs numbers."
        elif trait is not Trait.WORD and profile.counts[trait] > profile.counts[_CELLS_OF[kind][0]]:
            advice = ""
        if field.role is Role.VALUE and not self.expected:
            name = field.name if field.name.replace(".", "_").isidentifier() else f"`{field.name}`"
            advice += f" For categories, write factor({name})."
        raise UserError(f"{_holds(place, cell, request.name)}, which is not {_NOUNS[kind]}. {advice.strip()}".strip())

    def _check_mark(self, place: Place) -> None:
        columns, mark = self._columns(Kind.NUMBER), self.settings.mark
        settled = self._first(_MARKS[mark], columns)
        if contrary := self._first(_MARKS["," if mark == "." else "."], columns):
            source = f"--decimal {mark}"
            if settled and not self.options.decimal:
                source = f"{quoted(settled[0].text)} in {quoted(settled[1])}"
            raise UserError(
                f"{_holds(place, *contrary)}, whose decimal mark is not that of {source}. A file has one decimal mark."
            )
        if settled or self.options.decimal:
            return
        # Programs write 1.234 for a fraction all the time, so it is doubted only where something suggests a thousand.
        doubted = [
            (request, profile)
            for request, profile in columns
            if self.separator == ";" or (self.separator != "," and Trait.SMALL_INTEGER in profile.first)
        ]
        if unsure := self._first(Trait.COMMA_OR_THOUSAND, columns) or self._first(Trait.POINT_OR_THOUSAND, doubted):
            raise UserError(
                f"{_holds(place, *unsure)}, and no value shows whether that mark groups thousands or starts decimals. "
                "Name the decimal mark with --decimal . or --decimal ,"
            )

    def _check_order(self, request: ColumnRequest, profile: ColumnProfile, place: Place) -> None:
        order = self.options.dates or self._first_shown(_ORDERS, [(request, profile)])
        if order is None:
            if cell := profile.first.get(Trait.DAY_OR_MONTH):
                raise UserError(
                    f"{_holds(place, cell, request.name)}, and no date there tells day from month. {ASK_FOR_ORDER}"
                )
        elif cell := profile.first.get(_ORDERS["mdy" if order == "dmy" else "dmy"]):
            source = f"--dates {order}" if self.options.dates else quoted(profile.first[_ORDERS[order]].text)
            raise UserError(
                f"{_holds(place, cell, request.name)}, whose day and month are not in the order of {source}."
            )


def _holds(place: Place, cell: Occurrence, column: str) -> str:
    return f"{place(cell.row)}: {quoted(column)} holds {quoted(cell.text)}"


def _for_shell(word: str) -> str:
    return shlex.quote(word) if word.isprintable() and len(word) <= 60 else quoted(word)
