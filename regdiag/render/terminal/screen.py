"""The report as it appears on the screen."""

import io
import os
import shutil
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.text import Text

from regdiag.figures import DotChart
from regdiag.render.blocks import GAP, Block, FittedColumn, blocks
from regdiag.render.cells import STATUS_WORDS
from regdiag.render.text import printable
from regdiag.render.wrapping import pack, wrap, wrap_command
from regdiag.report import Finding, Findings, Paragraph, Report, Section, Snippet, Status, Table

_PLAIN_WIDTH = 80
_WIDEST_PROSE = 100
_NARROWEST_PROSE = 30
_UNLIMITED = 1_000_000
_FACT_GAP = "   "

_STATUS_STYLES: dict[Status, str] = {"violated": "bold red", "caution": "yellow", "ok": "green", "not_checked": "dim"}


def screen(report: Report, digits: int, *, on_terminal: bool, plot: bool = False) -> str:
    is_measured = on_terminal or "COLUMNS" in os.environ
    width = max(shutil.get_terminal_size().columns, _NARROWEST_PROSE) if is_measured else _PLAIN_WIDTH
    colour = on_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return draw(report, digits, width=width, colour=colour, plot=plot)


def draw(report: Report, digits: int, *, width: int, colour: bool = False, plot: bool = False) -> str:
    prose_width = min(width, _WIDEST_PROSE)
    parts: list[RenderableType] = [*_heading(report, prose_width)]
    for previous, section in zip([None, *report.sections], report.sections, strict=False):
        if not (isinstance(previous, Snippet) and isinstance(section, Snippet)):
            parts.append(Text())
        parts += _section(section, digits, width)
    if plot:
        parts += _figures(report, digits, prose_width)

    # Every line is already fitted, so the console is made too wide to refit any.
    text = io.StringIO()
    console = Console(file=text, width=_UNLIMITED, height=_UNLIMITED, color_system="standard" if colour else None)
    for part in parts:
        console.print(part, crop=False)
    return "".join(line.rstrip(" ") + "\n" for line in text.getvalue().splitlines())


def _section(section: Section, digits: int, width: int) -> Iterator[RenderableType]:
    prose_width = min(width, _WIDEST_PROSE)
    match section:
        case Findings(items):
            yield from _findings(items, prose_width)
        case Paragraph(text):
            yield from map(Text, wrap(text, prose_width))
        case Snippet():
            yield from _snippet(section, width)
        case Table():
            yield from (Text(line, "bold") for line in wrap(section.title, prose_width))
            for position, block in enumerate(blocks(section, digits, width)):
                if position:
                    yield Text()
                yield Segments([Segment("".join(f"{line}\n" for line in table_lines(block)))])
            yield from (Text(line) for note in section.notes for line in wrap(note, prose_width))


def _heading(report: Report, width: int) -> list[Text]:
    title = [Text.assemble((line, "bold")) for line in wrap(report.title, width)]
    facts = pack((line for fact in report.facts for line in wrap(fact, width)), width, _FACT_GAP)
    if len(title) == len(facts) == 1:
        gap = min(width - title[0].cell_len - cell_len(facts[0]), 10)
        if gap >= len(_FACT_GAP):
            return [title[0].append(" " * gap + facts[0])]
    return [*title, *map(Text, facts)]


def _findings(findings: Sequence[Finding], width: int) -> Iterator[Text]:
    """A finding without a topic starts right after its status, and does not widen the others' columns."""
    topical = [finding for finding in findings if finding.topic]
    status_width = max((len(STATUS_WORDS[finding.status]) for finding in topical), default=0) + 2
    margin = status_width + max((cell_len(printable(finding.topic)) for finding in topical), default=0) + 2
    for finding in findings:
        word = STATUS_WORDS[finding.status]
        lead = Text.assemble((word, _STATUS_STYLES[finding.status]), " " * max(2, status_width - len(word)))
        lead.append(printable(finding.topic))
        own_margin = margin if finding.topic else lead.cell_len
        beside = width - own_margin >= _NARROWEST_PROSE
        indent = own_margin if beside else 2
        lines = wrap(finding.text, width - indent)
        if beside and lines:
            lead.append(" " * (own_margin - lead.cell_len) + lines.pop(0))
        yield lead
        yield from (Text(" " * indent + line) for line in lines)


def _snippet(snippet: Snippet, width: int) -> Iterator[Text]:
    label, code = printable(snippet.label).removesuffix(":") + ":", printable(snippet.code)
    if cell_len(f"{label} {code}") <= width:
        yield Text.assemble((label, "bold"), " ", (code, "cyan"))
        return
    yield from (Text(line, "bold") for line in wrap(label, width))
    first, *rest = wrap_command(code, width, indent=4) if code.startswith("regdiag ") else [code]
    yield Text.assemble("  ", (first, "cyan"))
    yield from (Text.assemble("    ", (line, "cyan")) for line in rest)


def _figures(report: Report, digits: int, width: int) -> Iterator[Text]:
    from regdiag.render.terminal.dot_charts import dot_chart_lines
    from regdiag.render.terminal.plots import plot_lines

    for figure in report.figures:
        yield Text()
        yield from (Text(line, "bold") for line in wrap(figure.title, width))
        yield from dot_chart_lines(figure, digits, width) if isinstance(figure, DotChart) else plot_lines(figure, width)
    if note := report.figures_note or ("" if report.figures else "This report has nothing to plot."):
        yield Text()
        yield from map(Text, wrap(note, width))


def table_lines(block: Block) -> Iterator[str]:
    """The headings, a rule and the rows. rich's tables would cut numbers to make room, and are slow for each cell."""
    headings = [[_justified(line, column) for line in column.lines(column.heading)] for column in block]
    height = max(map(len, headings))
    yield from _side_by_side([[""] * (height - len(lines)) + lines for lines in headings], block)
    yield "─" * (sum(column.width for column in block) + GAP * (len(block) - 1))
    for row in zip(*([_lines(cell, column) for cell in column.cells] for column in block), strict=True):
        line = (" " * GAP).join(row)
        yield from _side_by_side([cell.split("\n") for cell in row], block) if "\n" in line else [line]


def _lines(cell: str, column: FittedColumn) -> str:
    filler = " " * len(column.filler(cell))
    if cell.isascii() and len(cell) <= column.width:  # nearly all, and they need no measuring
        return cell.ljust(column.width) if column.is_text else (cell + filler).rjust(column.width)
    return "\n".join(_justified(line + filler, column) for line in column.lines(cell))


def _justified(line: str, column: FittedColumn) -> str:
    padding = " " * (column.width - cell_len(line))
    return line + padding if column.is_text else padding + line


def _side_by_side(cells: Sequence[list[str]], block: Block) -> Iterator[str]:
    for place in range(max(map(len, cells))):
        parts = [lines[place] if place < len(lines) else "" for lines in cells]
        yield (" " * GAP).join(part or " " * column.width for part, column in zip(parts, block, strict=True))
