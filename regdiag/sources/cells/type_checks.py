"""The errors and warnings that remain once the columns have their types."""

from collections.abc import Callable, Iterator

from regdiag.errors import UserError
from regdiag.formatting import count, listing, quoted
from regdiag.mentions import option
from regdiag.report import Notice
from regdiag.sources.cells.conversion import ColumnRequest
from regdiag.sources.cells.profile import ColumnProfile, ExampleKind, Occurrence, Trait
from regdiag.sources.cells.times import ASK_FOR_ORDER
from regdiag.sources.cells.type_inference import CELLS_OF, MARKS, ORDERS, TypeInference, numbers_are_dates
from regdiag.sources.frame import Field, Kind, Role
from regdiag.sources.options import MISSING_LABELS

Place = Callable[[int], str]

_NOUNS = {Kind.NUMBER: "a number", Kind.BOOLEAN: "TRUE or FALSE", Kind.DATE: "a date"}


def check_types(inference: TypeInference, place: Place) -> None:
    """Refuse the first cell that does not fit its column's type, or that can be read in two ways."""
    for request, profile in zip(inference.requests, inference.profiles, strict=True):
        if cell := profile.first.get(Trait.UNREADABLE_TYPE):
            raise UserError(f"{place(cell.row)}: {quoted(request.name)} is of type {cell.text}, which cannot be used.")
        for field in request.fields:
            _check_cells(inference, field, request, profile, place)
    _check_mark(inference, place)
    for request, profile in inference.columns_of(Kind.DATE):
        _check_order(inference, request, profile, place)
        if cell := profile.first.get(Trait.YEAR_OF_EITHER_CENTURY):
            raise UserError(
                f"{_holds(place, cell, request.name)}, which may be in either century. Save four-digit years."
            )
    for request, profile in inference.columns_of(Kind.NUMBER):
        if len(signs := sorted(profile.examples[ExampleKind.CURRENCIES])) > 1:
            owner = place(profile.first[Trait.NUMBER].row)
            raise UserError(f"{owner} and below: {quoted(request.name)} mixes {listing(signs)}. Use one currency.")


def type_warnings(inference: TypeInference) -> Iterator[Notice]:
    """What was read in a way that the user may not expect."""
    for request, profile in inference.columns_of(Kind.NUMBER):
        if cell := profile.first.get(Trait.PERCENT):
            message = f"{quoted(request.name)} holds percentages such as {quoted(cell.text)}. 1% is read as 0.01."
            yield Notice("percent", message)
    for request, profile in inference.columns_of(Kind.DATE):
        if cell := profile.first.get(Trait.SHORT_YEAR):
            message = f"{quoted(request.name)} has two-digit years, as in {quoted(cell.text)}, read as 1969 to 2039."
            yield Notice("short-years", message)
        if not inference.expected and any(_is(inference, field, Kind.DATE, Role.VALUE) for field in request.fields):
            yield Notice("dates-as-days", f"{quoted(request.name)} holds dates, which count in days since 1970-01-01.")
    for request, profile in inference.columns_of(Kind.TEXT):
        unasked = sorted(set(MISSING_LABELS) - set(inference.options.missing_tokens))
        tokens = {token: cells for token in unasked if (cells := profile.missing_labels[token])}
        if tokens and any(
            _is(inference, field, Kind.TEXT, Role.VALUE, Role.CATEGORY, Role.GROUP)
            and field not in inference.settings.numbered
            for field in request.fields
        ):
            yield Notice(
                "missing-label",
                f"In {quoted(request.name)}, {listing([quoted(token) for token in tokens])} "
                f"({count(sum(tokens.values()), 'row')}) is read as missing. "
                f"To keep it as a label, add {option('na', '')}.",
            )


def _is(inference: TypeInference, field: Field, kind: Kind, *roles: Role) -> bool:
    return inference.kinds[field] is kind and field.role in roles


def _check_cells(
    inference: TypeInference, field: Field, request: ColumnRequest, profile: ColumnProfile, place: Place
) -> None:
    if (kind := inference.kinds[field]) is Kind.TEXT:
        return
    if field.role is Role.DATE and numbers_are_dates(profile):
        kind = Kind.NUMBER
    foreign = [trait for other, traits in CELLS_OF.items() if other is not kind for trait in traits]
    if not (strays := [(profile.first[trait], trait) for trait in foreign if trait in profile.first]):
        return
    cell, trait = min(strays, key=lambda stray: stray[0])
    is_typable = cell.text.isprintable() and len(cell.text) <= 60
    remedy = option("na", cell.text) if is_typable else option("na", placeholder=quoted(cell.text))
    advice = f"To treat it as missing, add {remedy}."
    if profile.first.get(Trait.MEASUREMENT) == cell and profile.counts[Trait.MEASUREMENT] > 1:
        advice = "Remove the units."
    elif kind is Kind.DATE and not any(profile.counts[trait] for trait in CELLS_OF[kind]):
        advice = "Write times as numbers, or like 2020-12-31, 31 Dec 2020, 2020-12 or 2020Q4."
    elif kind is Kind.NUMBER and not profile.counts[Trait.NUMBER] and not inference.expected:
        advice = "The whole column is text, and this use of it needs numbers."
        if cell.text.lower() in ("yes", "no", "y", "n"):
            advice += f" For a yes-or-no response, add {option('family', 'logit')}."
    elif trait is not Trait.WORD and profile.counts[trait] > profile.counts[CELLS_OF[kind][0]]:
        advice = ""
    if field.role is Role.VALUE and not inference.expected:
        name = field.name if field.name.replace(".", "_").isidentifier() else f"`{field.name}`"
        advice += f" For categories, write factor({name})."
    raise UserError(f"{_holds(place, cell, request.name)}, which is not {_NOUNS[kind]}. {advice.strip()}".strip())


def _check_mark(inference: TypeInference, place: Place) -> None:
    columns, mark = inference.columns_of(Kind.NUMBER), inference.settings.mark
    settled = inference.first_with(MARKS[mark], columns)
    if contrary := inference.first_with(MARKS["," if mark == "." else "."], columns):
        source = option("decimal", mark)
        if settled and not inference.options.decimal:
            source = f"{quoted(settled[0].text)} in {quoted(settled[1])}"
        raise UserError(
            f"{_holds(place, *contrary)}, whose decimal mark is not that of {source}. A file has one decimal mark."
        )
    if settled or inference.options.decimal:
        return
    # Programs write 1.234 for a fraction all the time, so it is doubted only where something suggests a thousand.
    doubted = [
        (request, profile)
        for request, profile in columns
        if inference.separator == ";" or (inference.separator != "," and Trait.SMALL_INTEGER in profile.first)
    ]
    groups = [
        (request, profile)
        for request, profile in inference.columns_of(Kind.TEXT)
        if inference.separator != "," and profile.counts[Trait.WHOLE_GROUP]
    ]
    if unsure := (
        inference.first_with(Trait.COMMA_OR_THOUSAND, columns)
        or inference.first_with(Trait.POINT_OR_THOUSAND, doubted)
        or inference.first_with(Trait.GROUP_OR_THOUSAND, groups)
    ):
        raise UserError(
            f"{_holds(place, *unsure)}, and no value shows whether that mark groups thousands or starts decimals. "
            f"Name the decimal mark with {option('decimal', '.')} or {option('decimal', ',')}"
        )


def _check_order(inference: TypeInference, request: ColumnRequest, profile: ColumnProfile, place: Place) -> None:
    order = inference.options.dates or inference.first_shown(ORDERS, [(request, profile)])
    if order is None:
        if cell := profile.first.get(Trait.DAY_OR_MONTH):
            raise UserError(
                f"{_holds(place, cell, request.name)}, and no date there tells day from month. {ASK_FOR_ORDER}"
            )
    elif cell := profile.first.get(ORDERS["mdy" if order == "dmy" else "dmy"]):
        source = option("dates", order) if inference.options.dates else quoted(profile.first[ORDERS[order]].text)
        raise UserError(f"{_holds(place, cell, request.name)}, whose day and month are not in the order of {source}.")


def _holds(place: Place, cell: Occurrence, column: str) -> str:
    return f"{place(cell.row)}: {quoted(column)} holds {quoted(cell.text)}"
