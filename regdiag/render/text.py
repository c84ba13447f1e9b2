"""Making text from the user's data harmless to show."""

import re

INVISIBLE = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufffe\uffff"
"""Controls other than tabs and line ends, marks that reorder text, and what XML forbids, as a character class."""

_SURROGATES = "\ud800-\udfff"  # how Python holds the bytes of an argument that is not UTF-8
_UNPRINTABLE = re.compile(f"[\t\n\r{INVISIBLE}{_SURROGATES}]")
_INVISIBLE = re.compile(f"[{INVISIBLE}{_SURROGATES}]")


def printable(text: str) -> str:
    r"""`text` on one line, with whatever could command a terminal spelt out: `\n`, `\x1b`, `\u202e`."""
    return _UNPRINTABLE.sub(_python_escape, text)


def printable_lines(text: str) -> str:
    """As `printable`, but with tabs and line ends kept."""
    return _INVISIBLE.sub(_python_escape, text)


def printable_json(document: str) -> str:
    """The same JSON value, with the escapes that JSON allows but does not demand."""
    return document if document.isascii() else _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", document)


def shortened(text: str, limit: int) -> str:
    """Printable and of at most `limit` characters. The middle goes, because long names differ at either end."""
    text = printable(text)
    kept = (limit - 1) // 2
    return text if len(text) <= limit else f"{text[: limit - 1 - kept]}…{text[len(text) - kept :]}"


def _python_escape(found: re.Match[str]) -> str:
    return found[0].encode("unicode_escape").decode()
