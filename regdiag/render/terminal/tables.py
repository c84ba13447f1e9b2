"""A fitted block as lines of text. rich's tables would cut numbers to make room, and are slow for each cell."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from regdiag.render.blocks import GAP, Block, FittedColumn


def table_lines(block: Block) -> Iterator[str]:
    """The headings, a rule and the rows."""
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
