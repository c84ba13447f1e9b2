"""The files that follow from declarations: the man pages, the keywords that type checkers read, and the JSON Schema."""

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
    return pages | {ROOT / "regdiag/api/keywords.py": keywords(), ROOT / "regdiag/report.schema.json": schema()}


def write_generated():
    for path, text in generated().items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    write_generated()
