import re
import shlex

import pytest
from rich.cells import cell_len

from regdiag.figures import Plot, Points
from regdiag.render.cells import spell_columns
from regdiag.render.terminal.plots import ticks
from regdiag.render.terminal.screen import draw, screen
from regdiag.report import Column, Snippet, Table


def test_the_screen_at_eighty_columns(make_report):
    columns = [Column("term", "text"), Column("estimate"), Column("p", "p")]
    table = Table("Coefficients", columns, [["Intercept", 12.5, 1e-9], ["SMB", -0.16234, 0.12], ["HML", None, None]])
    findings, *_, snippet = make_report().sections
    assert draw(make_report(sections=[findings, table, snippet]), 4, width=80).splitlines() == [
        "Chems ~ MktRF + SMB + HML          327 rows   R² 0.661   classical errors",
        "",
        "VIOLATED     variance      White χ²(9) = 135, p < 0.001. With robust errors SMB",
        "                           is no longer significant (p 0.12, was < 0.001).",
        "caution      normality     Kurtosis 5.9. Estimates stand; forecast intervals do",
        "                           not.",
        "ok           form          No evidence of curvature: robust RESET p = 0.89.",
        "not checked  independence  The rows have no order. Add --time COLUMN.",
        "",
        "Coefficients",
        "term       estimate        p",
        "────────────────────────────",
        "Intercept   12.50    < 0.001",
        "SMB         -0.1623    0.120",
        "HML               –        –",
        "",
        "Next: regdiag fit returns.csv 'Chems ~ MktRF + SMB + HML' --cov hc3",
    ]


@pytest.mark.parametrize("width", [40, 60, 80, 160])
def test_everything_fits_with_no_trailing_space(make_report, figures, width):
    lines = draw(make_report(figures=figures), 4, width=width, plot=True).splitlines()
    assert max(map(cell_len, lines)) <= width
    assert not [line for line in lines if line.endswith(" ")]


@pytest.mark.parametrize("digits", [4, 15])
@pytest.mark.parametrize("width", [40, 60, 160])
def test_a_wide_table_keeps_every_number_whole(make_report, width, digits):
    columns = [Column("term", "text"), *(Column(f"coefficient {place}") for place in range(45))]
    rows = [[name, *((-1.7) ** (place - 20) for place in range(45))] for name in ("short", "地域[" + "南" * 40 + "]")]
    table = Table("Wide", columns, rows)
    text = draw(make_report(sections=[table]), digits, width=width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert {cell for column in spell_columns(table, digits)[1:] for cell in column} <= set(text.split())
    assert text.count("南") == 40 * text.count("short") > 40


def test_a_long_command_means_the_same_to_a_shell(make_report):
    words = ["regdiag", "fit", "my  data.csv", "y ~ " + " + ".join("abcdefghijklmnopqrst"), "--where", "g == 'a b'"]
    text = draw(make_report(sections=[Snippet("Next", shlex.join(words))]), 4, width=40)
    command = text.partition("Next:\n")[2]
    assert command.count("\\\n") == 2
    assert shlex.split(command.replace("\\\n", "")) == words


def test_a_long_formula_stays_on_one_line(make_report):
    formula = "y ~ " + " + ".join(f"x{place}" for place in range(40))
    assert formula in draw(make_report(sections=[Snippet("Selected", formula)]), 4, width=60)


@pytest.mark.parametrize("text", ["[red]a[/red]", "a:smile:b", "\x1b[31m"])
def test_names_stay_text(report_saying, text):
    shown = draw(report_saying(text), 4, width=80, plot=True)
    assert "\x1b" not in shown
    assert shown.count(text.replace("\x1b", r"\x1b")) == draw(report_saying("@"), 4, width=80, plot=True).count("@")


def test_colour_is_for_terminals_that_allow_it(make_report, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)
    plain, coloured = (screen(make_report(), 4, on_terminal=on_terminal) for on_terminal in (False, True))
    assert "\x1b[1;31mVIOLATED" in coloured
    assert re.sub(r"\x1b\[[0-9;]*m", "", coloured) == plain
    monkeypatch.setenv("NO_COLOR", "1")
    assert screen(make_report(), 4, on_terminal=True) == plain


def test_a_labelled_point_is_marked_where_it_lies_and_named_beneath(make_report):
    plot = Plot("Plot", "x", "y", [Points([0, 10], [0, 10]), Points([10], [10], ["Knock Hill"])])
    text = draw(make_report(sections=[], figures=[plot], figures_note="A sample."), 4, width=60, plot=True)
    assert re.search(r"^10 │ +A {1,3}│$", text, re.MULTILINE)
    assert text.endswith("A: Knock Hill\n\nA sample.\n")


def test_awkward_figures_are_drawn(make_report, awkward_figures):
    text = draw(make_report(figures=awkward_figures), 4, width=60, plot=True)
    assert {figure.title for figure in awkward_figures} <= set(text.splitlines())
    assert max(map(cell_len, text.splitlines())) <= 60


@pytest.mark.parametrize(
    ("scale", "limits", "expected"),
    [
        ("linear", (-1e-7, 5.1e-6), ["0", "2e-06", "4e-06"]),
        ("linear", (0.05, 0.35), ["0.1", "0.2", "0.3"]),
        ("integer", (0.9, 2.1), ["1", "2"]),
        ("log", (0.005, 2), ["0.01", "0.1", "1"]),
        ("days", (-200_000, -100_000), ["1500", "1600"]),
        ("days", (-1, 100), ["1970-01", "1970-02", "1970-03", "1970-04"]),
    ],
)
def test_ticks(scale, limits, expected):
    assert [label for _, label in ticks(scale, limits, most=4)] == expected
