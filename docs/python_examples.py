"""Runs the statements in the manual's `pycon` blocks, and puts their real output under them."""

import contextlib
import doctest
import io
import re
import shutil
import tempfile
import warnings

from docs.examples import ROOT

BLOCK = re.compile(r"(?<=^```pycon\n).*?(?=^```$)", re.MULTILINE | re.DOTALL)


def with_fresh_python_output(page: str) -> str:
    """A page's statements run in order, in a copy of sample_data/."""
    names: dict[str, object] = {}

    def shown(example: doctest.Example) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(example.source, "<manual>", "single"), names)
        typed = ">>> " + example.source.rstrip("\n").replace("\n", "\n... ")
        return "".join(f"{line.rstrip()}\n" for line in [typed, *output.getvalue().splitlines()])

    def refreshed(block: re.Match[str]) -> str:
        return "".join(map(shown, doctest.DocTestParser().get_examples(block[0])))

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), warnings.catch_warnings(action="ignore"):
        shutil.copytree(ROOT / "sample_data", folder, dirs_exist_ok=True)
        return BLOCK.sub(refreshed, page)
