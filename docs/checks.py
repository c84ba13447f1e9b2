"""The list of checks in verdicts.md, from their docstrings."""

import inspect
import textwrap

from regdiag.verdicts.checks import CHECKS
from regdiag.verdicts.verdict import ASSUMPTIONS

MARK = "<!-- `make docs` writes the rest from the checks' docstrings. -->\n"


def with_fresh_checks(page: str) -> str:
    text = page[: page.index(MARK) + len(MARK)]
    for assumption in ASSUMPTIONS:
        own = [check for check in CHECKS if check.assumption == assumption]
        text += f"\n### `{assumption}`\n\n" * bool(own)
        for check in own:
            text += textwrap.fill(f"- {' '.join(inspect.getdoc(check).split())}", 120, subsequent_indent="  ") + "\n"
    return text
