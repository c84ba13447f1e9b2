"""Installed fonts for the letters that matplotlib's own lacks."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from regdiag.figures import DotChart, Figure, Points

_DEFAULT = "DejaVu Sans"


def words_in(figure: Figure) -> Iterator[str]:
    """All its text."""
    yield from (figure.title, figure.x_label)
    if isinstance(figure, DotChart):
        yield from figure.names
        return
    yield figure.y_label
    for layer in figure.layers:
        yield from layer.labels if isinstance(layer, Points) else [getattr(layer, "name", "")]


def families_for(text: str) -> list[str]:
    """The default, and then as few others as it takes. matplotlib draws each letter from the first that has it."""
    families = [_DEFAULT]
    lacking = {ord(letter) for letter in text if letter.isprintable() and not letter.isascii()}
    if lacking:
        lacking -= _letters(font_manager.findfont(_DEFAULT))
    while lacking:
        family, file = max(_installed(), key=lambda font: len(lacking & _letters(font[1])))
        if not lacking & _letters(file):
            break
        families.append(family)
        lacking -= _letters(file)
    return families


def _installed() -> list[tuple[str, str]]:
    """One upright file of each family, in a fixed order. Last Resort has only a box for every letter."""
    _add_new_fonts()
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: (font.weight != 400, font.name, font.fname))
    files: dict[str, str] = {}
    for font in fonts:
        if font.style == "normal" and "lastresort" not in font.name.lower().replace(" ", ""):
            files.setdefault(font.name, font.fname)
    return list(files.items())


@cache
def _add_new_fonts() -> None:
    """matplotlib lists the fonts once and keeps the list on disk, so it misses one that the user then installs."""
    listed = {font.fname for font in font_manager.fontManager.ttflist}
    for file in set(font_manager.findSystemFonts()) - listed:
        with suppress(OSError, RuntimeError, ValueError):  # not every font file suits it
            font_manager.fontManager.addfont(file)


@cache
def _letters(file: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(file).get_charmap())
    except (OSError, RuntimeError):  # removed since matplotlib listed it
        return frozenset()
