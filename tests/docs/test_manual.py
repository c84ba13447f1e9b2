import json
import re
import shlex
import shutil
import subprocess
from importlib.resources import files

import pytest

from docs.examples import COMMAND, PAGES, ROOT, in_shell, with_fresh_output
from docs.generated import generated
from docs.python_examples import with_fresh_python_output

STALE = "run `make docs`"


def read(name):
    return (ROOT / "docs" / name).read_text("utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text("utf-8")], ids=lambda p: p.name
)
def test_shown_output_is_real(page):
    text = page.read_text("utf-8")
    if "| jq" in text and not shutil.which("jq"):
        pytest.skip("jq is not installed")
    assert with_fresh_output(text) == text, STALE
    shown = "".join(re.findall(r"```console.*?```", text, re.DOTALL))
    assert not re.search(r"^Error:.*\n(?!status 2)", shown, re.MULTILINE), "an error that is meant shows its status"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```pycon" in page.read_text("utf-8")], ids=lambda p: p.name
)
def test_shown_python_output_is_real(page):
    text = page.read_text("utf-8")
    assert with_fresh_python_output(text) == text, STALE


@pytest.mark.parametrize("name", [page.name for page in PAGES if "```sh\nregdiag " in page.read_text("utf-8")])
def test_commands_shown_without_output_run(regdiag, name):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", read(name), re.DOTALL)).replace("\\\n", "")
    commands = [shlex.split(line, comments=True) for line in blocks.splitlines() if line.startswith("regdiag ")]
    assert commands
    assert [command for command in commands if regdiag(*command[1:]).status] == []


def test_generated_files_are_fresh():
    texts = generated()
    assert {path: path.read_text("utf-8") for path in {*texts, *(ROOT / "man").iterdir()}} == texts, STALE


@pytest.mark.skipif(not shutil.which("mandoc"), reason="mandoc is not installed")
def test_man_pages_are_clean():
    done = subprocess.run(["mandoc", "-Tlint", "-Wwarning", *(ROOT / "man").iterdir()], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_makefile_recipe_keeps_failing_after_a_tripped_gate(tmp_path):
    (tmp_path / "Makefile").write_text(re.search(r"```make\n(.*?)```", read("recipes.md"), re.DOTALL)[1])
    shutil.copy(ROOT / "sample_data" / "wages.csv", tmp_path)
    for _ in range(2):
        assert re.search(r"Failed: \w+: violated", in_shell("make", tmp_path).stdout)
    assert {path.name for path in tmp_path.iterdir()} == {"Makefile", "wages.csv", "checks.html"}
    assert in_shell("make MODEL=\"'log(wage) ~ married + education + ns(experience, df=3)'\"", tmp_path).returncode == 0
    assert (tmp_path / "model.json").exists()


def test_every_json_field_is_documented():
    def fields(part):
        inner = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
        own = part.get("properties", {}) if isinstance(part, dict) else {}
        return {*own, *(name for each in inner for name in fields(each))}

    schema = json.loads((files("regdiag") / "report.schema.json").read_text())
    assert fields(schema) - set(re.findall(r"`(\w+)(?:\[\])?`", read("output.md"))) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(file, anchor):
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", page.read_text("utf-8")))
    assert [link for link in links if not leads_somewhere(*link)] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page_and_shows_what_make_demo_runs():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    assert COMMAND.search(readme)[1] in (ROOT / "Makefile").read_text("utf-8")
