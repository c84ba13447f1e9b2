"""Sheets written out by hand, after OpenDocument 1.3, part 3, section 9.1."""

import zipfile

import pytest

COVERED = "<table:covered-table-cell/>"


def cell(shown, more="", value=None):
    kind = "string" if isinstance(shown, str) else "float"
    value = value or f'office:value-type="{kind}"' + ("" if kind == "string" else f' office:value="{shown}"')
    return f"<table:table-cell {value} {more}><text:p>{shown}</text:p></table:table-cell>"


def row(*cells, times=1):
    return f'<table:table-row table:number-rows-repeated="{times}">{"".join(cells)}</table:table-row>'


@pytest.fixture
def book(tmp_path):
    def write(**sheets):
        spaces = (
            f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "table", "text")
        )
        tables = (f'<table:table table:name="{name}">{"".join(rows)}</table:table>' for name, rows in sheets.items())
        body = f"<office:body><office:spreadsheet>{''.join(tables)}</office:spreadsheet></office:body>"
        with zipfile.ZipFile(path := tmp_path / "book.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest/>")
            archive.writestr(
                "content.xml", f"<office:document-content {' '.join(spaces)}>{body}</office:document-content>"
            )
        return path

    return write


def test_a_merged_label_belongs_to_every_row_that_it_spans(read, book):
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    data = [
        row(margin, times=3),
        f"<table:table-header-rows>{row(margin, cell('x'), cell('y'))}</table:table-header-rows>",
        row(margin, cell("coast", 'table:number-rows-spanned="3"'), cell(1)),
        row(margin, COVERED, cell(2), times=2),
        row(margin, "<table:table-cell/>", cell(4)),
        row(margin, cell("hills", 'table:number-rows-spanned="2"'), cell(5)),
        row(margin, COVERED, cell(6)),
        row(margin, times=1_048_000),
    ]
    result = read(book(About=[row(margin, cell("Notes", 'table:number-rows-spanned="9"'))], Data=data))
    assert result["x"] == ["coast", "coast", "coast", None, "hills", "hills"]
    assert result["y"] == [1, 2, 2, 4, 5, 6]


def test_a_span_ends_at_the_next_visible_value(read, book):
    """pandas writes the number of a span's last row as its height. LibreOffice can keep a value under a merged cell."""
    hidden = cell("old").replace("table:table-cell", "table:covered-table-cell")
    labels = [cell("a", 'table:number-rows-spanned="5"'), hidden, "<table:table-cell/>", cell("b"), cell("c")]
    rows = [row(label, cell(1)) for label in labels]
    assert read(book(Data=[row(cell("x"), cell("y")), *rows]))["x"] == ["a", "a", "a", "b", "c"]


@pytest.mark.parametrize("shown", ["#DIV/0!", "#N/A", "#NAME?", "Err:502"])
@pytest.mark.parametrize("value", ['"float" office:value="0"', '"string" office:string-value=""'])
def test_error_cells_are_missing(read, book, shown, value):
    error = cell(shown, 'table:formula="of:=1/0"', f"office:value-type={value}")
    zero = cell(0, 'table:formula="of:=1-1"')
    assert read(book(Data=[row(cell("y"), cell("x")), row(cell(1), error), row(cell(2), zero)]))["x"] == [None, 0]


def test_durations_count_in_days(read, book):
    days = {"PT36H00M00S": 1.5, "-PT06H00M00S": -0.25, "PT12H00M00S": 0.5, "PT2400H00M43.2S": 100.0005}
    twice = 'table:number-columns-repeated="2"'
    rows = [row(cell("", twice, f'office:value-type="time" office:time-value="{each}"')) for each in days]
    result = read(book(Data=[row(cell("y"), cell("x")), *rows]))
    assert result["y"] == result["x"] == list(days.values())
