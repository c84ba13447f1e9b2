"""The page as a record, one table in LaTeX, and fonts."""

import hashlib
import re
from pathlib import Path

from regdiag.render.pictures.fonts import families_for

MODEL = ("us-macro.csv", "unemp ~ tbilrate", "--time", "quarter", "--where", 'quarter >= "1980Q1"')


def test_the_page_lists_what_a_committee_asks_for(regdiag, tmp_path):
    done = regdiag("test", *MODEL, "--fail-on", "violated", "-o", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    particulars = dict(re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", page))
    assert particulars["SHA-256"] == hashlib.sha256(Path("us-macro.csv").read_bytes()).hexdigest()
    assert particulars["Period"] == "1980Q1 to 2009Q3"
    assert particulars["Filter"] == "quarter &gt;= &#34;1980Q1&#34;"
    assert (done.status, particulars["Gate"][:6]) == (1, "FAILED")
    assert "<h2>Coefficients</h2>" in page


def test_a_fit_that_is_saved_beside_a_page_still_opens(regdiag, tmp_path):
    regdiag("fit", *MODEL, "-o", tmp_path / "a.html", "-o", tmp_path / "a.json")
    assert len(regdiag.json("predict", tmp_path / "a.json", "--at", "tbilrate=1")["data"]["sha256"]) == 64


def test_a_wide_table_is_not_split_in_latex_and_keeps_its_intervals_on_the_screen(regdiag):
    model = ("fit", "wages.csv", "log(wage) ~ education * occupation + I(experience^2)")
    latex = regdiag(*model, "--format", "latex", "--digits", 8).out
    assert (latex.count(r"\toprule"), "Next" in latex, "graphicx" in latex) == (2, False, True)  # and the effects
    assert re.search(r"term +estimate .* 95% low +high\n", regdiag(*model).out)


def test_a_letter_that_the_default_font_lacks_comes_from_another():
    assert families_for("é λ") == ["DejaVu Sans"]
    assert len(families_for("\N{MATHEMATICAL BOLD FRAKTUR CAPITAL A}")) == 2  # matplotlib's own STIX has it


def test_the_page_of_a_backtest_tells_the_fitted_file_from_the_grown_one(regdiag, tmp_path):
    lines, data = Path("us-macro.csv").read_bytes().splitlines(keepends=True), tmp_path / "macro.csv"
    data.write_bytes(b"".join(lines[:-8]))
    then = hashlib.sha256(data.read_bytes()).hexdigest()
    regdiag("fit", data, *MODEL[1:], "-o", tmp_path / "a.html", "-o", tmp_path / "a.json")
    data.write_bytes(b"".join(lines))
    regdiag("test", tmp_path / "a.json", "--new", data, "-o", tmp_path / "b.html")
    particulars = dict(re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", (tmp_path / "b.html").read_text()))
    assert (particulars["SHA-256"], particulars["Period"]) == (then, "1980Q1 to 2007Q3")
    assert particulars[f"SHA-256 of {data}"] == hashlib.sha256(data.read_bytes()).hexdigest()
    assert particulars["Their period"] == "2007Q4 to 2009Q3"
