"""The files that follow from declarations: man pages, keywords for type checkers, the JSON Schema and the checks."""

from docs.checks import with_fresh_checks
from docs.examples import ROOT
from docs.manpages import man_pages
from docs.schema import schema
from regdiag.options.commands import COMMANDS, taken_by

HEAD = '''"""Each function's keywords, for editors and type checkers. `python -m docs.generated` writes this file."""

import datetime
import os
from collections.abc import Iterable, Mapping
from typing import TypedDict

# ruff: noqa: E501
# fmt: off
'''


def keywords() -> str:
    hints = {command: {name: option.hint for name, option in taken_by(command).items()} for command in COMMANDS}
    shared = {name: hint for name, hint in hints["fit"].items() if all(own.get(name) == hint for own in hints.values())}
    text = HEAD + typed_dict("Shared", "TypedDict", shared)
    for command, own in hints.items():
        rest = {name: hint for name, hint in own.items() if name not in (*shared, "new")}
        text += typed_dict(command.title(), "SharedKeywords", rest)
    return text


def typed_dict(title: str, base: str, hints: dict[str, str]) -> str:
    lines = "".join(f"    {name}: {hint}\n" for name, hint in hints.items())
    return f"\n\nclass {title}Keywords({base}, total=False):\n{lines}"


def generated():
    """The text of each path."""
    pages = {ROOT / "man" / name: text for name, text in man_pages().items()}
    verdicts = ROOT / "docs/verdicts.md"
    pages[verdicts] = with_fresh_checks(verdicts.read_text("utf-8"))
    return pages | {ROOT / "regdiag/api/keywords.py": keywords(), ROOT / "regdiag/report.schema.json": schema()}


def write_generated():
    for path, text in generated().items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    write_generated()
