import base64
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from regdiag.render.latex import latex
from regdiag.render.latex_text import code, prose
from regdiag.render.markdown import markdown
from regdiag.render.page import page
from regdiag.render.text import printable
from regdiag.report import Column, Table

HOSTILE = ["<script>", "=1+1", "$a_b$", "[red](x)", "a|b", "a\\|b", "a:smile:b", "\x1b[31m", "_a_ *b* `c` ~~d~~ &lt;"]


def rendered_markdown(report):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown(report, 4))
    return ElementTree.fromstring(f"<body>{html}</body>")


@pytest.mark.parametrize("text", [*HOSTILE, "# a", "1. a", "- a", "> a", "---", "```"])
def test_markdown_reads_back_as_the_same_text(report_saying, text):
    plain, hostile = rendered_markdown(report_saying("§")), rendered_markdown(report_saying(text))
    assert "".join(hostile.itertext()) == "".join(plain.itertext()).replace("§", printable(text))
    tags = [[element.tag for element in body.iter() if element.tag != "code"] for body in (plain, hostile)]
    assert tags[0] == tags[1]


def test_markdown_guards_against_what_only_github_reads(make_report):
    assert markdown(make_report(title="a:x:b @you $5"), 4).startswith("## `a:x:b` `@you` \\$5\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("χ² ≥ −1", r"$\chi$$^{2}$ $\geq$ $-$1"),
        ("ŷ é β̂", r"\^{y} \'{e} $\hat{\beta}$"),
        ("$a_b$ 5% #1 &", r"\$a\_b\$ 5\% \#1 \&"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("--cov [a]", "-{}-cov {[}a{]}"),
        ("中", r"\ifdefined\Umathcode 中\else (U+4E2D)\fi{}"),
    ],
)
def test_latex_prose(text, expected):
    assert prose(text) == expected


def test_latex_code_can_be_copied():
    assert code("'y ~ x'") == r"\texttt{\textquotesingle{}y {\char126} x\textquotesingle{}}"


def test_latex_is_ascii_booktabs_and_breaks_only_long_tables(make_report):
    short = latex(make_report(), 4)
    assert short.isascii()
    assert short.startswith("% Needs \\usepackage{booktabs")
    assert "longtable" not in short
    assert r"\toprule" in short
    long = latex(make_report(sections=[Table("Long", [Column("row", "integer")], [[row] for row in range(99)])]), 4)
    assert long.startswith("% Needs \\usepackage{booktabs,longtable}\n")
    assert r"\endhead" in long


def test_the_page_puts_each_verdict_beside_its_figure_and_the_rest_in_order(make_report, figures):
    html = page(make_report(figures=figures[:2], figures_note="A sample."), 4)
    first_verdict = re.search("<article.*?</article>", html, re.DOTALL)[0]
    assert 'alt="Residuals' in first_verdict
    assert html.count("<img") == 2
    landmarks = ["VIOLATED", "Coefficients", "--cov hc3", 'alt="Forecast', "A sample.", "missing values", "returns.csv"]
    assert sorted(landmarks, key=html.rindex) == landmarks


def test_the_page_is_self_contained_and_names_stay_text(report_saying):
    text = '"><script>$a_b$\x1b'
    html = page(report_saying(text), 4)
    assert not re.search("<script|<link|href=|url\\(|https?:|\x1b", html)
    for source in re.findall('src="([^"]*)"', html):
        svg = ElementTree.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")))
        assert printable(text) in svg.itertext()
