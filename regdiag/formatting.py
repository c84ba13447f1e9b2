"""Numbers and lists as they appear in sentences and tables."""

import math
from collections.abc import Sequence


def number(value: float, digits: int = 3) -> str:
    """`value` to `digits` significant digits, but never rounding away a whole number's last digits."""
    if not math.isfinite(value):
        return "undefined"
    if value == 0:
        return "0"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    if -4 <= exponent < max(9, digits):
        return f"{value:.{max(0, digits - 1 - exponent)}f}"
    return scientific


def p_value(p: float, digits: int = 2) -> str:
    if not math.isfinite(p):
        return "undefined"
    return "< 0.001" if p < 0.001 else number(p, digits)


def p_clause(p: float) -> str:
    return f"p {p_value(p)}" if p < 0.001 else f"p = {p_value(p)}"


def distribution_symbol(distribution: str, df: Sequence[float]) -> str:
    """As in 'χ²(3)'."""
    name = "χ²" if distribution == "chi2" else distribution
    return f"{name}({', '.join(f'{round(degrees, 1):.12g}' for degrees in df)})" if df else name


def percent(share: float) -> str:
    return f"{100 * share:.0f}%" if abs(share) >= 0.0995 else f"{100 * share:.2g}%"


def count(n: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if n == 1 else f"{n:,} {plural or noun + 's'}"


def listing(items: Sequence[str], limit: int = 4, conjunction: str = "and") -> str:
    """'a, b and c', or 'a, b, c and 7 more'."""
    if len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1:,} more"]
    return "".join(items) if len(items) < 2 else f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def agree(n: int, singular: str, plural: str) -> str:
    return singular if n == 1 else plural


def quoted(text: str, limit: int = 60) -> str:
    """Users' text inside a message: in quotes, with control characters escaped, and not too long."""
    return repr(text if len(text) <= limit else text[: limit - 1] + "…")


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def size_change(ratio: float) -> str:
    """'12% smaller', '40% larger' or '3.1 times as large'."""
    if ratio >= 2:
        return f"{number(ratio, 2)} times as large"
    return f"{percent(abs(ratio - 1))} {'smaller' if ratio < 1 else 'larger'}"


def opening(name: str) -> str:
    """A row's name at the start of a sentence. Users' labels keep their case."""
    return "Row" + name[3:] if name.startswith(("row ", "rows ")) else name
