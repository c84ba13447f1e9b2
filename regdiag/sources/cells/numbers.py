"""Numbers as people write them."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.numerics.arrays import Bools, Floats
from regdiag.numerics.arrow import Texts, blank_out, from_numpy, matches, positions, text, to_bools, to_floats
from regdiag.sources.cells.profile import FEW, Cells, ColumnProfile, ExampleKind, Trait
from regdiag.sources.frame import LAST_DIGITS, LONG_WHOLE
from regdiag.sources.options import USUAL_GAPS

_SPACES = " \u00a0\u2007\u2008\u2009\u200a\u202f"
_SIGNS = "$¢£¤¥฿＄￡￥" + "".join(map(chr, range(0x20A0, 0x20C1)))
_CURRENCY = f"(?:(?:US|CA|AU|NZ|HK|[ACRS])?[{_SIGNS}]|USD|EUR|GBP|CHF|JPY|kr|zł|Kč)"
_ORNAMENTS = _SPACES + _SIGNS + "+-()%" + "ABCDEFGHJKNPRSUYZkrzłč"
_GAP = f"[{_SPACES}]*"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_PROBE = 64
_WORD = re.compile(r"(?i)(?!inf|nan)[a-z]")

_SHOWN_BY = {".": (Trait.DECIMAL_POINT, Trait.POINT_OR_THOUSAND), ",": (Trait.DECIMAL_COMMA, Trait.COMMA_OR_THOUSAND)}


def _number_pattern(mark: str) -> str:
    other = "," if mark == "." else r"\."
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+" for group in (other, f"[{_SPACES}]", "['’]"))
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
    plain = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)"
    digits = rf"(?:{plain}|(?:{grouped}{lakhs})(?:[{mark}]\d*)?)"
    amount = f"(?:{plain}{_EXPONENT}|{digits}|{_CURRENCY}{_GAP}{digits}|{digits}{_GAP}(?:{_CURRENCY}|%))"
    negative = rf"(?:-{_GAP}{digits}|\({_GAP}{digits}{_GAP}\))"
    forms = [
        f"(?:[-+]{_GAP})?{amount}",
        rf"\({_GAP}{amount}{_GAP}\)",
        f"{_CURRENCY}{_GAP}{negative}",
        f"{negative}{_GAP}(?:{_CURRENCY}|%)",
        f"{digits}-",
    ]
    return f"^(?:{'|'.join(forms)})$"


_NUMBER = {mark: _number_pattern(mark) for mark in ".,"}
_INFINITY = r"(?i)^[-+]?inf(?:inity)?$"
_ORDINAL = r"^\d+(?:st|nd|rd|th)$"
_QUANTITY = rf"^[-+]?{_CURRENCY}?\d[\d.,{_SPACES}]*"
_MEASUREMENT = rf"{_QUANTITY}(?:[{_SPACES}]\pL|[\p{{Ll}}°\"']|[KM]$)[\pL°/²³.]*[23]?$"


def plain_numbers(cells: Cells, mark: str, profile: ColumnProfile) -> Floats | None:
    """The quick reading, which fails unless every cell is null or bare digits with this decimal mark."""
    written = cells.values
    if (mark == "," and _may_hold(written, ".")) or starts_with_word(written):
        return None
    try:
        # A cast is slow to fail when many cells are bad, so the first few go ahead.
        _cast(written[:_PROBE], mark)
        values = _cast(written, mark)
    except pa.ArrowInvalid:
        return None
    decimal, either = _SHOWN_BY[mark]
    if _may_hold(written, mark):
        _note_marks(cells, mark, profile)
        if decimal in profile.first:
            return values
    is_small = np.abs(values) < 1000
    if either in profile.first:
        is_small &= ~matches(written, f"[{mark}]")
    profile.note(Trait.SMALL_INTEGER, cells, is_small)
    return values


def are_plain(columns: Sequence[Texts]) -> Bools:
    """For each of some equally long columns, whether it has nothing but bare numbers and the usual gaps."""
    bare = rf"^(?:[-+]?(?:\d+\.?\d*|\.\d+){_EXPONENT}|{'|'.join(USUAL_GAPS)})$"
    return np.asarray(matches(pa.concat_arrays(columns), bare).reshape(len(columns), -1).all(axis=1))


def starts_with_word(cells: Texts) -> bool:
    """Whether the first cell shows that they are not all plain numbers."""
    return bool(len(cells) and _WORD.match(cells[0].as_py() or ""))


def _note_marks(cells: Cells, mark: str, profile: ColumnProfile) -> None:
    """Whether some cell shows the mark to be decimal, as one of the first few mostly does."""
    decimal, either = _SHOWN_BY[mark]
    like_thousands = rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"
    for index, cell in enumerate(cells.values[:_PROBE]):
        if mark in (written := cell.as_py() or "") and not re.match(like_thousands, written):
            profile.first.setdefault(decimal, cells.occurrence(index))
            return
    unsure = matches(cells.values, like_thousands)
    profile.note(decimal, cells, matches(cells.values, f"[{mark}]") & ~unsure)
    if decimal not in profile.first:
        profile.note(either, cells, unsure)


def _may_hold(cells: Texts, character: str) -> bool:
    data = cells.buffers()[2]
    return data is not None and any(character.encode() in part.to_pybytes() for part in (data[:_PROBE], data))


def may_match(cells: Texts, pattern: bytes) -> bool:
    """Whether the pattern occurs in the cells' bytes. Arrow would compile it anew on every call."""
    data = cells.buffers()[2]
    return data is not None and re.search(pattern, data) is not None


def _cast(cells: Texts, mark: str) -> Floats:
    return to_floats((cells if mark == "." else pc.replace_substring(cells, mark, ".")).cast(pa.float64()))


def written_numbers(cells: Cells, mark: str, profile: ColumnProfile) -> Floats:
    """NaN where a trimmed cell is no number. `mark` decides only the cells that could be read either way."""
    if not may_match(cells.values, rb"(?i)\d|inf"):
        return np.full(len(cells.values), np.nan)
    written = pc.replace_substring(cells.values, "\u2212", "-")
    values = np.full(len(written), np.nan)
    is_infinite = matches(written, _INFINITY)
    values[is_infinite] = _cast(_only(written, is_infinite), ".")
    # Arrow compiles a pattern on every call, and these two spare most labels the long ones.
    if not (matches(written, r"^[^\d]{0,12}\d") & ~matches(written, "[A-Za-z]{4}")).any():
        return values
    fits = {sign: matches(written, _NUMBER[sign]) for sign in ".,"}
    either = fits["."] & fits[","]
    for sign, (decimal, unsure) in _SHOWN_BY.items():
        profile.note(decimal, cells, fits[sign] & ~either)
        profile.note(unsure, cells, either & matches(written, f"[{sign}]"))
        chosen = fits[sign] if sign == mark else fits[sign] & ~either
        values[chosen] = _values(_only(written, chosen), sign)
    is_number = fits["."] | fits[","]
    profile.note(Trait.SMALL_INTEGER, cells, is_number & matches(written, r"^\D*\d{1,3}\D*$"))
    profile.note(Trait.PERCENT, cells, is_number & matches(written, "%"))
    amounts = _only(written, is_number & matches(written, _CURRENCY))
    profile.keep(ExampleKind.CURRENCIES, _distinct(amounts, f"(?P<part>{_CURRENCY})"))
    return values


def numbers_in(cells: Texts, mark: str) -> Floats:
    """NaN where a cell is no number."""
    if (values := plain_numbers(Cells(cells), mark, ColumnProfile())) is not None:
        return values
    return written_numbers(Cells(pc.utf8_trim_whitespace(cells)), mark, ColumnProfile())


def last_digits(cells: pa.Array, numbers: Floats, mark: str) -> Floats:
    """Of the cells that are whole numbers too long for a float, with their sign. NaN for the rest."""
    digits = np.full(len(numbers), np.nan)
    is_long = np.abs(numbers) >= LONG_WHOLE
    if is_long.any() and (pa.types.is_string(cells.type) or pa.types.is_integer(cells.type)):
        written = pc.utf8_trim(_only(cells, is_long).cast(pa.string()), _ORNAMENTS)
        written = pc.replace_substring_regex(written, f"[{mark}]0*$|[{',' if mark == '.' else '.'}{_SPACES}'’]", "")
        whole = blank_out(written, ~to_bools(pc.ascii_is_decimal(written)))
        digits[is_long] = _cast(pc.utf8_slice_codeunits(whole, -LAST_DIGITS), ".") * np.sign(numbers[is_long])
    return digits


def note_measurements(cells: Cells, is_word: Bools, profile: ColumnProfile) -> None:
    """Numbers with units, such as '12 kg', would otherwise pass for categories."""
    if not (may_match(cells.values, rb"\d") and matches(cells.values, r"^\D{0,4}\d").any()):
        return
    measured = is_word & matches(cells.values, _MEASUREMENT)
    if measured.any():
        measured &= ~matches(cells.values, _ORDINAL)
        profile.note(Trait.MEASUREMENT, cells, measured)
        profile.keep(ExampleKind.UNITS, _distinct(_only(cells.values, measured), f"{_QUANTITY}(?P<part>.*)"))


def without_codes(values: Floats, codes: Sequence[float]) -> Floats:
    """-999 given as missing also covers -999.0."""
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def numbered_groups(cells: Cells, labels: Texts, missing: Sequence[str], profile: ColumnProfile) -> Bools:
    """Which labels are missing if the groups are numbered. Notes any label which shows that they are not."""
    is_gap = (positions(labels, missing) >= 0) | matches(labels, "(?i)^[-+]?nan$")
    is_number = matches(labels, rf"^[-+]?(?:\d+[.,]?\d*|[.,]\d+){_EXPONENT}$")
    profile.note(Trait.WORD_AMONG_GROUPS, cells, to_bools(labels.is_valid()) & ~is_gap & ~is_number)
    return is_gap


def note_round_thousands(cells: Cells, labels: Texts, profile: ColumnProfile) -> None:
    """The group 1.000 is the group 1 only if its point is a decimal mark."""
    if to_bools(pc.ascii_is_decimal(labels)).any():
        profile.counts[Trait.WHOLE_GROUP] = 1
    if may_match(labels, rb"\.000"):
        profile.note(Trait.GROUP_OR_THOUSAND, cells, matches(labels, r"^[1-9]\d{0,2}\.000$"))


def has_colliding_spellings(spellings: dict[str, float]) -> bool:
    """Whether reading codes as numbers would merge two of them, as it would '01' and '1', though not '1.0' and '1'."""
    codes = {re.sub(r"[.,]0+$", "", code): value for code, value in spellings.items() if value == value}
    return len(set(codes.values())) < len(codes)


def _only(cells: Texts, chosen: Bools) -> Texts:
    return cells.filter(from_numpy(chosen))


def _distinct(cells: Texts, pattern: str) -> list[str]:
    return list(pc.extract_regex(cells, pattern).field("part").unique()[: FEW + 1].to_pylist()) if len(cells) else []


def _values(cells: Texts, mark: str) -> Floats:
    if not len(cells):
        return np.empty(0)
    digits = pc.utf8_trim(cells, _ORNAMENTS)
    digits = pc.replace_substring_regex(digits, f"[{',' if mark == '.' else '.'}{_SPACES}'’]", "")
    values = _cast(digits, mark)
    if (is_percent := matches(cells, "%")).any():
        # Dividing by 100 would round twice, and 37.8% would not equal 0.378.
        hundredths = pc.binary_join_element_wise(blank_out(digits, ~is_percent), text("e-2"), text(""))
        values = np.where(is_percent, _cast(hundredths, mark), values)
    return np.where(matches(cells, r"^\D*[-(]|-$"), -values, values)
