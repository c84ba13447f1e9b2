r"""A Report as a LaTeX fragment to \input, with booktabs tables."""

from collections.abc import Iterator, Sequence

from regdiag.render.blocks import Block, FittedColumn, blocks
from regdiag.render.cells import STATUS_WORDS, fraction
from regdiag.render.latex_text import code, prose
from regdiag.report import Finding, Findings, Paragraph, Report, Section, Snippet, Table

_LINE_CHARACTERS = 76  # of \small digits across the article class's text
_MOST_ROWS_UNBROKEN = 25


def latex(report: Report, digits: int) -> str:
    parts = [_paragraph(_bold(report.title) + r"\\" + "\n" + r"\quad ".join(map(prose, report.facts)))]
    for section in report.sections:
        parts += _section(section, digits)
    parts += [_paragraph(f"{_bold('Warning:')} {prose(notice.message)}") for notice in report.warnings]
    body = "\n\n".join(parts)
    packages = "booktabs,longtable" if r"\begin{longtable}" in body else "booktabs"
    return f"% Needs \\usepackage{{{packages}}}\n\n{body}\n"


def _section(section: Section, digits: int) -> Iterator[str]:
    match section:
        case Findings(items) if items:
            yield _environment("description", list(map(_finding, items)))
        case Paragraph(text):
            yield _paragraph(prose(text))
        case Snippet():
            yield _paragraph(f"{_bold(section.label.removesuffix(':') + ':')} {code(section.code)}")
        case Table():
            for position, block in enumerate(blocks(section, digits, _LINE_CHARACTERS)):
                yield _table(block, f"{section.title} (continued)" if position and section.title else section.title)
            yield from (_paragraph(rf"\small {prose(note)}") for note in section.notes)


def _finding(finding: Finding) -> str:
    return rf"\item[{STATUS_WORDS[finding.status]}] \emph{{{prose(finding.topic)}}}: {prose(finding.text)}"


def _table(block: Block, title: str) -> str:
    alignment = "{@{}" + "".join("l" if column.is_text else "r" for column in block) + "@{}}"
    head = [r"\toprule", _row([_folded(column.heading, column, "b") for column in block]), r"\midrule"]
    body = [_row(list(map(_cell, row, block))) for row in zip(*(column.cells for column in block), strict=True)]
    if title:
        # With no width of its own, a long title does not stretch the last column.
        head.insert(0, _row([rf"\multicolumn{{{len(block)}}}{{@{{}}l}}{{\rlap{{{_bold(title)}}}}}"]))
    if len(body) <= _MOST_ROWS_UNBROKEN:
        return _paragraph(r"\small" + "\n" + _environment("tabular", [*head, *body, r"\bottomrule"], alignment))
    lines = [*head, r"\endhead", r"\bottomrule", r"\endfoot", *body]
    return "{\\small\n" + _environment("longtable", lines, "[l]" + alignment) + "}"


def _cell(cell: str, column: FittedColumn) -> str:
    if column.is_text or fraction(cell) is None:
        return _folded(cell, column, "t")
    filler = column.filler(cell)
    return _numeral(cell) + (rf"\phantom{{{_numeral(filler)}}}" if filler else "")


def _numeral(digits: str) -> str:
    return prose(digits.replace("-", "−"))


def _folded(content: str, column: FittedColumn, baseline: str) -> str:
    lines = list(map(prose, column.lines(content)))
    if len(lines) <= 1:
        return "".join(lines)
    side = "l" if column.is_text else "r"
    return rf"\begin{{tabular}}[{baseline}]{{@{{}}{side}@{{}}}}" + r"\\ ".join(lines) + r"\end{tabular}"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _bold(text: str) -> str:
    return rf"\textbf{{{prose(text)}}}"


def _paragraph(content: str) -> str:
    return _environment("flushleft", [content])


def _environment(name: str, lines: Sequence[str], arguments: str = "") -> str:
    return "\n".join([rf"\begin{{{name}}}{arguments}", *lines, rf"\end{{{name}}}"])
