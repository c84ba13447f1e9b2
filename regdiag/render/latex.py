r"""A Report as a LaTeX fragment to \input, with booktabs tables."""

from collections.abc import Iterator, Sequence

from regdiag.records import replace
from regdiag.render.blocks import Block, FittedColumn, one_block, width_of
from regdiag.render.cells import STATUS_WORDS, fraction
from regdiag.render.latex_text import code, prose
from regdiag.report import Finding, Findings, Paragraph, Report, Section, Snippet, Table

_LINE_CHARACTERS = 76  # of \small digits across the article class's text
_SURELY_FITS = 56  # characters, even if many are capitals
_MOST_ROWS_UNBROKEN = 48
_AT_MOST_THE_LINE = r"\ifdim\width>\linewidth\linewidth\else\width\fi"
_PACKAGES = {r"\begin{longtable}": "longtable", r"\resizebox": "graphicx"}


def latex(report: Report, digits: int) -> str:
    """A fit is its table, with all else as notes under it. Commands to run next are left out."""
    sections = [
        section
        for section in report.sections
        if not (isinstance(section, Snippet) and section.label.startswith("Next"))
    ]
    if report.command == "fit":
        notes = [
            f"{report.title}: {', '.join(report.facts)}.",
            *(section.text for section in sections if isinstance(section, Paragraph)),
        ]
        shown = [section for section in sections if not isinstance(section, Paragraph)]
        if shown and isinstance(last := shown[-1], Table):
            shown[-1], notes = replace(last, notes=()), [*last.notes, *notes]
        parts = [part for section in shown for part in _section(section, digits)]
        parts += [_notes(notes), *(f"% Warning: {prose(notice.message)}" for notice in report.warnings)]
    else:
        parts = [_paragraph(_bold(report.title) + r"\\" + "\n" + r"\quad ".join(map(prose, report.facts)))]
        parts += [part for section in sections for part in _section(section, digits)]
        parts += [_paragraph(f"{_bold('Warning:')} {prose(notice.message)}") for notice in report.warnings]
    body = "\n\n".join(parts)
    packages = ["booktabs", *(package for command, package in _PACKAGES.items() if command in body)]
    return f"% Needs \\usepackage{{{','.join(packages)}}}\n\n{body}\n"


def _section(section: Section, digits: int) -> Iterator[str]:
    match section:
        case Findings(items) if items:
            yield _environment("description", list(map(_finding, items)))
        case Paragraph(text):
            yield _paragraph(prose(text))
        case Snippet():
            yield _paragraph(f"{_bold(section.label.removesuffix(':') + ':')} {code(section.code)}")
        case Table():
            yield _table(one_block(section, digits, _LINE_CHARACTERS), section.title, section.footer_rows)
            if section.notes:
                yield _notes(section.notes)


def _notes(notes: Sequence[str]) -> str:
    return _paragraph(r"\footnotesize " + "\\\\\n".join(map(prose, notes)))


def _finding(finding: Finding) -> str:
    topic = rf"\emph{{{prose(finding.topic)}}}: " if finding.topic else ""
    return rf"\item[{STATUS_WORDS[finding.status]}] {topic}{prose(finding.text)}"


def _table(block: Block, title: str, footer_rows: int) -> str:
    alignment = "{@{}" + "".join("l" if column.is_text else "r" for column in block) + "@{}}"
    head = [r"\toprule", _row([_heading(column, footer_rows > 0) for column in block]), r"\midrule"]
    body = [_row(list(map(_cell, row, block))) for row in zip(*(column.cells for column in block), strict=True)]
    if footer_rows:
        body.insert(-footer_rows, r"\midrule")
    if title:
        # With no width of its own, a long title does not stretch the last column.
        head.insert(0, _row([rf"\multicolumn{{{len(block)}}}{{@{{}}l}}{{\rlap{{{_bold(title)}}}}}"]))
    if len(body) <= _MOST_ROWS_UNBROKEN:
        tabular = _environment("tabular", [*head, *body, r"\bottomrule"], alignment)
        # Only TeX knows the width of letters, and of the code points that stand in for those it lacks.
        if width_of(block) > _SURELY_FITS or "(U+" in tabular:
            tabular = rf"\resizebox{{{_AT_MOST_THE_LINE}}}{{!}}{{{tabular}}}"
        return _paragraph(f"\\small\n{tabular}")
    lines = [*head, r"\endhead", r"\bottomrule", r"\endfoot", *body]
    size = r"\scriptsize" if width_of(block) > _SURELY_FITS else r"\small"  # a table that spans pages cannot be scaled
    return f"{{{size}\n" + _environment("longtable", lines, "[l]" + alignment) + "}"


def _heading(column: FittedColumn, is_of_models: bool) -> str:
    """A model's name stands over the middle of its column, whose numbers differ widely in length."""
    heading = _folded(column.heading, column, "b")
    return rf"\multicolumn{{1}}{{c}}{{{heading}}}" if is_of_models and not column.is_text else heading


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
