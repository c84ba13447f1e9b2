"""Any text as LaTeX that prints it, under pdflatex and with no packages."""

import re
import unicodedata

from regdiag.render.text import printable

_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_SIGN_NAMES = "times geq leq pm surd approx neq infty cdot rightarrow leftarrow bullet circ div in ell"
_MATHEMATICS = {
    **{sign: "\\" + name for sign, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK_NAMES.split(), strict=True)},
    **{sign: "\\" + name for sign, name in zip("×≥≤±√≈≠∞·→←•○÷∈ℓ", _SIGN_NAMES.split(), strict=True)},
    **{raised: f"^{{{sign}}}" for raised, sign in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ", "0123456789+-n", strict=True)},
    **{lowered: f"_{{{sign}}}" for lowered, sign in zip("₀₁₂₃₄₅₆₇₈₉ᵢⱼₜ", "0123456789ijt", strict=True)},
} | {"−": "-", "<": "<", ">": ">", "|": "|", "~": r"\sim", "µ": r"\mu", "●": r"\bullet", "°": r"^\circ", "′": "'"}
_COMMANDS = {
    "\\": "textbackslash",
    "^": "textasciicircum",
    "`": "textasciigrave",
    "…": "dots",
    "–": "textendash",
    "—": "textemdash",
    "‘": "textquoteleft",
    "’": "textquoteright",
    "“": "textquotedblleft",
    "”": "textquotedblright",
    "€": "texteuro",
    "£": "pounds",
    "¥": "textyen",
    "½": "textonehalf",
    "ß": "ss",
    "ø": "o",
    "Ø": "O",
    "æ": "ae",
    "Æ": "AE",
    "œ": "oe",
    "ł": "l",
    "Ł": "L",
    "ı": "i",
}
_PROSE = {
    **{sign: f"${code}$" for sign, code in _MATHEMATICS.items()},
    **{sign: f"\\{name}{{}}" for sign, name in _COMMANDS.items()},
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # or the \\ that ends the line before would take them as its own
    '"': r"\texttt{\char34}",
    "\N{NO-BREAK SPACE}": "~",
}
# A typewriter font has all of ASCII in place, so that a command can be copied from the page.
_CODE = _PROSE | {sign: f"{{\\char{ord(sign)}}}" for sign in '\\^~_{}<>|"'} | {"'": r"\textquotesingle{}"}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def prose(text: str) -> str:
    return _escape(text, _PROSE)


def code(text: str) -> str:
    return rf"\texttt{{{_escape(text, _CODE)}}}"


def _escape(text: str, spellings: dict[str, str]) -> str:
    letters = re.findall(".[\u0300-\u036f]*", printable(text))
    return re.sub("-(?=-)", "-{}", "".join(_letter(letter, spellings) for letter in letters))


def _letter(letter: str, spellings: dict[str, str]) -> str:
    """One character with any combining accents."""
    if letter in spellings or letter.isascii():
        return spellings.get(letter, letter)
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if len(accents) == 1 and accents[0] in _ACCENTS and base.isascii() and base.isalpha():
        return f"\\{_ACCENTS[accents[0]]}{{{base}}}"
    if accents == ["\N{COMBINING CIRCUMFLEX ACCENT}"] and base in _MATHEMATICS:
        return rf"$\hat{{{_MATHEMATICS[base]}}}$"
    if accents and (base in spellings or base.isascii()):
        return "".join(_letter(part, spellings) for part in (base, *accents))
    # pdflatex stops at a character that it has no font for, whereas XeTeX and LuaTeX take any.
    code_points = "".join(f"(U+{ord(part):04X})" for part in letter)
    return rf"\ifdefined\Umathcode {letter}\else {code_points}\fi{{}}"
