"""A Report as GitHub's Markdown."""

import re
from collections.abc import Iterator, Sequence

from regdiag.render.cells import STATUS_WORDS, spell_columns
from regdiag.render.text import printable
from regdiag.report import Finding, Findings, Paragraph, Report, Section, Snippet, Table

_TOKEN = re.compile(r"(?P<word>[\w:+./@#-]+)|[\\`*\[\]|$&]|<(?! )|(?<! )~|~(?! )")
# GitHub finds emoji, mentions and links after it has read the backslashes, so only a code span stops them.
_LIVE_WORD = re.compile(r":[\w+-]+:|@\w|#\d|://|www\.")
_MARKUP_IN_WORD = re.compile(r"#|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+>]))")


def markdown(report: Report, digits: int) -> str:
    parts = [f"## {_escape(report.title)}", _paragraph(" · ".join(report.facts))]
    for section in report.sections:
        parts += _section(section, digits)
    parts += [f"> **Warning:** {_escape(notice.message)}" for notice in report.warnings]
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(section: Section, digits: int) -> Iterator[str]:
    match section:
        case Findings(items):
            yield "\n".join(map(_finding, items))
        case Paragraph(text):
            yield _paragraph(text)
        case Snippet(label, code):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
            yield _paragraph(label.removesuffix(":") + ":")
            yield f"{fence}\n{printable(code)}\n{fence}"
        case Table():
            if section.title:
                yield f"### {_escape(section.title)}"
            yield _table(section, digits)
            yield from map(_paragraph, section.notes)


def _finding(finding: Finding) -> str:
    topic = f"{_escape(finding.topic)}: " if finding.topic else ""
    return f"- **{STATUS_WORDS[finding.status]}** {topic}{_escape(finding.text)}"


def _table(table: Table, digits: int) -> str:
    columns = [
        _padded([_escape(cell) for cell in (column.heading, *cells)], is_text=column.kind == "text")
        for column, cells in zip(table.columns, spell_columns(table, digits), strict=True)
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def _padded(cells: Sequence[str], *, is_text: bool) -> list[str]:
    """A column with its rule, of one width so that the source reads as a table too."""
    width = max(3, *map(len, cells))
    heading, *body = (cell.ljust(width) if is_text else cell.rjust(width) for cell in cells)
    return [heading, "-" * width if is_text else "-" * (width - 1) + ":", *body]


def _paragraph(text: str) -> str:
    return _BLOCK_MARKER.sub(r"\1\\", _escape(text.strip(" ")))


def _escape(text: str) -> str:
    return _TOKEN.sub(_escape_token, printable(text))


def _escape_token(token: re.Match[str]) -> str:
    word = token["word"]
    if word is None:
        return "\\" + token[0]
    return f"`{word}`" if _LIVE_WORD.search(word) else _MARKUP_IN_WORD.sub(r"\\\g<0>", word)
