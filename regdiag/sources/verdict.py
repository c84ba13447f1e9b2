"""From the surveys of the columns to a reading of them, and to the objections that remain."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from regdiag.errors import UserError
from regdiag.phrasing import count, listing, quoted
from regdiag.report import Notice
from regdiag.sources.conversion import Reading, Use
from regdiag.sources.frame import Field, Kind, Role
from regdiag.sources.numbers import has_colliding_spellings
from regdiag.sources.options import ReadOptions
from regdiag.sources.survey import FEW, Clue, Spot, Survey, Variety
from regdiag.sources.times import ASK_FOR_ORDER

Place = Callable[[int], str]

_CELLS_OF = {
    Kind.NUMBER: (Clue.NUMBER,),
    Kind.BOOLEAN: (Clue.BOOLEAN,),
    Kind.DATE: (Clue.TYPED_DATE, Clue.WRITTEN_DATE),
    Kind.TEXT: (Clue.WORD,),
}
_NOUNS = {Kind.NUMBER: "a number", Kind.BOOLEAN: "TRUE or FALSE", Kind.DATE: "a date"}
_MARKS = {".": Clue.DECIMAL_POINT, ",": Clue.DECIMAL_COMMA}
_ORDERS = {"dmy": Clue.DAY_FIRST, "mdy": Clue.MONTH_FIRST}


def _kind(role: Role, survey: Survey) -> Kind:
    if role in (Role.LABEL, Role.GROUP):
        return Kind.TEXT
    cells = {kind: sum(survey.counts[clue] for clue in clues) for kind, clues in _CELLS_OF.items()}
    numbers, everything = cells[Kind.NUMBER], sum(cells.values())
    if role is Role.TIME:
        return Kind.NUMBER if numbers > cells[Kind.DATE] or not everything else Kind.DATE
    if role is Role.NUMBER:
        return Kind.BOOLEAN if cells[Kind.BOOLEAN] > numbers else Kind.NUMBER
    if survey.counts[Clue.CATEGORY]:
        return Kind.TEXT
    if cells[Kind.BOOLEAN] == everything > 0:
        return Kind.BOOLEAN
    if role is Role.CATEGORY:
        return Kind.NUMBER if numbers == everything and not has_colliding_spellings(survey.spellings) else Kind.TEXT
    if 2 * survey.counts[Clue.TYPED_DATE] > everything:
        return Kind.DATE
    return Kind.NUMBER if _is_meant_as_numbers(survey, everything) else Kind.TEXT


def _is_meant_as_numbers(survey: Survey, cells: int) -> bool:
    variety = {each: len(examples) for each, examples in survey.examples.items()}
    # '12 kg' and '15 kg' share a unit, while '1 low' and '2 high' are labels.
    share_units = variety[Variety.UNITS] < variety[Variety.WORDS] or variety[Variety.WORDS] > FEW
    numeric = survey.counts[Clue.NUMBER] + share_units * survey.counts[Clue.MEASUREMENT]
    words_fill_gaps = variety[Variety.NUMBERS] > 3 * variety[Variety.WORDS] + 1
    return 2 * numeric >= cells or words_fill_gaps or Clue.TYPED_NUMBER in survey.first


@dataclass(frozen=True)
class Verdict:
    uses: Sequence[Use]
    surveys: Sequence[Survey]
    options: ReadOptions
    expected: Mapping[Field, Kind]
    separator: str

    @cached_property
    def kinds(self) -> dict[Field, Kind]:
        return {
            field: self.expected.get(field) or _kind(field.role, survey)
            for use, survey in zip(self.uses, self.surveys, strict=True)
            for field in use.fields
        }

    @cached_property
    def reading(self) -> Reading:
        """The likeliest reading, even where `check` will object to it."""
        mark = self.options.decimal or self._first_shown(_MARKS, self._columns(Kind.NUMBER)) or "."
        orders = [
            self.options.dates or self._first_shown(_ORDERS, [column]) or "dmy"
            for column in zip(self.uses, self.surveys, strict=True)
        ]
        return Reading(self.kinds, mark, orders)

    def check(self, place: Place) -> None:
        for use, survey in zip(self.uses, self.surveys, strict=True):
            if spot := survey.first.get(Clue.UNREADABLE_TYPE):
                raise UserError(f"{place(spot.row)}: {quoted(use.name)} is of type {spot.text}, which cannot be used.")
            for field in use.fields:
                self._check_cells(field, use, survey, place)
        self._check_mark(place)
        for use, survey in self._columns(Kind.DATE):
            self._check_order(use, survey, place)
            if spot := survey.first.get(Clue.YEAR_OF_EITHER_CENTURY):
                raise UserError(
                    f"{_cell(place, spot, use.name)}, which may be in either century. Save four-digit years."
                )
        for use, survey in self._columns(Kind.NUMBER):
            if len(signs := sorted(survey.examples[Variety.CURRENCIES])) > 1:
                owner = place(survey.first[Clue.NUMBER].row)
                raise UserError(f"{owner} and below: {quoted(use.name)} mixes {listing(signs)}. Use one currency.")

    def warnings(self) -> Iterator[Notice]:
        for use, survey in self._columns(Kind.NUMBER):
            if spot := survey.first.get(Clue.PERCENT):
                message = f"{quoted(use.name)} holds percentages such as {quoted(spot.text)}. 1% is read as 0.01."
                yield Notice("percent", message)
        for use, survey in self._columns(Kind.DATE):
            if spot := survey.first.get(Clue.SHORT_YEAR):
                message = f"{quoted(use.name)} has two-digit years, as in {quoted(spot.text)}, read as 1969 to 2039."
                yield Notice("short-years", message)
            if not self.expected and any(self._is(field, Kind.DATE, Role.VALUE) for field in use.fields):
                yield Notice("dates-as-days", f"{quoted(use.name)} holds dates, which count in days since 1970-01-01.")
        for use, survey in self._columns(Kind.TEXT) if self.options.na is None else ():
            tokens = {token: cells for token, cells in sorted(survey.missing_labels.items()) if token}
            if tokens and any(
                self._is(field, Kind.TEXT, Role.VALUE, Role.CATEGORY, Role.GROUP) for field in use.fields
            ):
                yield Notice(
                    "missing-label",
                    f"In {quoted(use.name)}, {listing([quoted(token) for token in tokens])} "
                    f"({count(sum(tokens.values()), 'row')}) is read as missing. To keep it as a label, add --na ''.",
                )

    def _is(self, field: Field, kind: Kind, *roles: Role) -> bool:
        return self.kinds[field] is kind and field.role in roles

    def _columns(self, kind: Kind) -> list[tuple[Use, Survey]]:
        pairs = zip(self.uses, self.surveys, strict=True)
        return [(use, survey) for use, survey in pairs if any(self.kinds[field] is kind for field in use.fields)]

    @staticmethod
    def _first(clue: Clue, columns: Sequence[tuple[Use, Survey]]) -> tuple[Spot, str] | None:
        return min(((survey.first[clue], use.name) for use, survey in columns if clue in survey.first), default=None)

    def _first_shown(self, choices: Mapping[str, Clue], columns: Sequence[tuple[Use, Survey]]) -> str | None:
        shown = [(found, choice) for choice, clue in choices.items() if (found := self._first(clue, columns))]
        return min(shown)[1] if shown else None

    def _check_cells(self, field: Field, use: Use, survey: Survey, place: Place) -> None:
        if (kind := self.kinds[field]) is Kind.TEXT:
            return
        foreign = [clue for other, clues in _CELLS_OF.items() if other is not kind for clue in clues]
        if not (strays := [(survey.first[clue], clue) for clue in foreign if clue in survey.first]):
            return
        spot, clue = min(strays, key=lambda stray: stray[0])
        advice = f"To treat it as missing, add --na {_for_shell(spot.text)}."
        if survey.first.get(Clue.MEASUREMENT) == spot and survey.counts[Clue.MEASUREMENT] > 1:
            advice = "Remove the units."
        elif kind is Kind.DATE and not any(survey.counts[clue] for clue in _CELLS_OF[kind]):
            advice = "Write times as numbers, or like 2020-12-31, 31 Dec 2020, 2020-12 or 2020Q4."
        elif kind is Kind.NUMBER and not survey.counts[Clue.NUMBER] and not self.expected:
            advice = "The whole column is text, and this use of it needs numbers."
        elif clue is not Clue.WORD and survey.counts[clue] > survey.counts[_CELLS_OF[kind][0]]:
            advice = ""
        if field.role is Role.VALUE and not self.expected:
            name = field.name if field.name.replace(".", "_").isidentifier() else f"`{field.name}`"
            advice += f" For categories, write factor({name})."
        raise UserError(f"{_cell(place, spot, use.name)}, which is not {_NOUNS[kind]}. {advice.strip()}".strip())

    def _check_mark(self, place: Place) -> None:
        columns, mark = self._columns(Kind.NUMBER), self.reading.mark
        settled = self._first(_MARKS[mark], columns)
        if contrary := self._first(_MARKS["," if mark == "." else "."], columns):
            source = f"--decimal {mark}"
            if settled and not self.options.decimal:
                source = f"{quoted(settled[0].text)} in {quoted(settled[1])}"
            raise UserError(
                f"{_cell(place, *contrary)}, whose decimal mark is not that of {source}. A file has one decimal mark."
            )
        if settled or self.options.decimal:
            return
        # Programs write 1.234 for a fraction all the time, so it is doubted only where something suggests a thousand.
        doubted = [
            (use, survey)
            for use, survey in columns
            if self.separator == ";" or (self.separator != "," and Clue.SMALL_INTEGER in survey.first)
        ]
        if unsure := self._first(Clue.COMMA_OR_THOUSAND, columns) or self._first(Clue.POINT_OR_THOUSAND, doubted):
            raise UserError(
                f"{_cell(place, *unsure)}, and no value shows whether that mark groups thousands or starts decimals. "
                "Name the decimal mark with --decimal . or --decimal ,"
            )

    def _check_order(self, use: Use, survey: Survey, place: Place) -> None:
        order = self.options.dates or self._first_shown(_ORDERS, [(use, survey)])
        if order is None:
            if spot := survey.first.get(Clue.DAY_OR_MONTH):
                raise UserError(
                    f"{_cell(place, spot, use.name)}, and no date there tells day from month. {ASK_FOR_ORDER}"
                )
        elif spot := survey.first.get(_ORDERS["mdy" if order == "dmy" else "dmy"]):
            source = f"--dates {order}" if self.options.dates else quoted(survey.first[_ORDERS[order]].text)
            raise UserError(f"{_cell(place, spot, use.name)}, whose day and month are not in the order of {source}.")


def _cell(place: Place, spot: Spot, column: str) -> str:
    return f"{place(spot.row)}: {quoted(column)} holds {quoted(spot.text)}"


def _for_shell(word: str) -> str:
    return shlex.quote(word) if word.isprintable() and len(word) <= 60 else quoted(word)
