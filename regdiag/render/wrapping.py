"""Breaking prose and commands into lines, by their width on the screen."""

import re
from collections.abc import Iterable

from rich.cells import cell_len, chop_cells

from regdiag.render.text import printable

# A comparison such as 'p < 0.001' reads badly across two lines, so it counts as one word.
_WORD = re.compile(r"[^ ]+(?:(?<=[0-9],) [0-9]+\)[^ ]*)?(?: [=<>≤≥] [-−]?[0-9][^ ]*)?")
_SHELL_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^ ])+""")
_NAME_PART = re.compile(r"[^:\[_]+[:_]*|.[^:\[_]*[:_]*")


def pack(pieces: Iterable[str], width: int, gap: str = " ") -> list[str]:
    """As many pieces to a line as fit. A piece is never broken."""
    lines: list[str] = []
    for piece in pieces:
        if lines and cell_len(lines[-1] + gap + piece) <= width:
            lines[-1] += gap + piece
        else:
            lines.append(piece)
    return lines


def wrap(text: str, width: int) -> list[str]:
    words = _WORD.findall(printable(text))
    return pack((piece for word in words for piece in _fold(word, width)), width)


def fitted_lines(text: str, width: int, *, most: int) -> list[str]:
    """Wrapped, and cut short with an ellipsis if it needs more lines than there is room for."""
    lines = wrap(text, width)
    return lines if len(lines) <= most else [*lines[: most - 1], lines[most - 1][: width - 2] + " …"]


def wrap_command(command: str, width: int, indent: int) -> list[str]:
    """Lines that a shell reads as `command`. An option stays with its value where the two fit on a line."""
    if indent + cell_len(command) <= width:
        return [command]
    usable_width = width - indent - len(" \\")
    pieces: list[str] = []
    for word in _SHELL_WORD.findall(command):
        follows_option = pieces and re.fullmatch(r"--?[a-z-]+", pieces[-1]) and not word.startswith("--")
        pieces += pack([pieces.pop(), word], usable_width) if follows_option else [word]
    *continued, last = pack(pieces, usable_width)
    return [*(line + " \\" for line in continued), last]


def _fold(word: str, width: int) -> list[str]:
    """Break a word that is longer than a line, for choice at the joints of a name such as `age:region[south]`."""
    if cell_len(word) <= width:
        return [word]
    if " " in word:
        return [piece for part in word.split(" ") for piece in _fold(part, width)]
    return pack((piece for part in _NAME_PART.findall(word) for piece in chop_cells(part, width)), width, gap="")
