"""Completion in a shell: click's, taught the form --option=value."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import ExitStack

import click
from click.shell_completion import (
    BashComplete,
    CompletionItem,
    FishComplete,
    ShellComplete,
    ZshComplete,
    add_completion_class,
    shell_complete,
)

VARIABLE = "_REGDIAG_COMPLETE"


class _SplitAtEquals(BashComplete):
    """bash makes a word of each '='."""

    def get_completion_args(self) -> tuple[list[str], str]:
        words, incomplete = super().get_completion_args()
        joined: list[str] = []
        for previous, word in zip(["", *words], words, strict=False):
            if joined and "=" in (previous, word):
                joined[-1] += word
            else:
                joined.append(word)
        if joined and joined[-1].startswith("--"):
            joined[-1] = joined[-1].removesuffix("=")
        return joined, incomplete


class _WholeWord(ShellComplete):
    """zsh and fish replace the whole word, so the option must come back with its value."""

    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        items = super().get_completions(args, incomplete)
        if option := re.match(r"--[\w-]+=", incomplete):
            if any(item.type == "file" for item in items):  # the shells would look for a file of the whole word
                paths = sorted(glob.glob(glob.escape(incomplete.removeprefix(option[0])) + "*"))
                items = [CompletionItem(path + os.sep if os.path.isdir(path) else path) for path in paths]
            return [CompletionItem(option[0] + item.value, item.type, item.help) for item in items]
        return items


class _Zsh(_WholeWord, ZshComplete):
    pass


class _Fish(_WholeWord, FishComplete):
    # click's script would cut an item at its own first comma, as in 'form,variance'.
    source_template = FishComplete.source_template.replace('string split ","', 'string split --max 1 ","')


def answer_shell(command: click.Command) -> int:
    """Print the script or the completions that VARIABLE asks for, and return the exit status."""
    for shell in (_SplitAtEquals, _Zsh, _Fish):
        add_completion_class(shell)
    return shell_complete(command, {}, "regdiag", VARIABLE, os.environ[VARIABLE])


def complete_list(choices: Iterable[str], incomplete: str) -> list[str]:
    """Complete the last item of a comma list."""
    done, comma, last = incomplete.rpartition(",")
    return [done + comma + choice for choice in choices if choice.startswith(last)]


def complete_column(context: click.Context, _: click.Parameter, incomplete: str) -> list[str]:
    return [column for column in _columns(context) if column.startswith(incomplete)]


def complete_terms(context: click.Context, _: click.Parameter, incomplete: str) -> list[str]:
    """Complete the last name of a formula."""
    from regdiag.language.parser import spell_name

    last = re.split(r"[^\w.]", incomplete)[-1]
    names = map(spell_name, _columns(context))
    return [incomplete.removesuffix(last) + name for name in names if name.startswith(last)]


def _columns(context: click.Context) -> list[str]:
    from regdiag.errors import UserError
    from regdiag.sources.opening import open_source
    from regdiag.sources.options import ReadOptions

    # While an option still lacks its value, click leaves the arguments unparsed.
    location = os.path.expanduser(context.params.get("data") or next(iter(context.args), ""))
    if not (os.path.isfile(location) or os.path.isdir(location)):
        return []
    reading = ReadOptions(**{name: context.params.get(name) for name in ("sep", "encoding", "sheet")})
    try:
        with ExitStack() as cleanup:
            return open_source(location, [], reading, cleanup).columns
    except UserError:
        return []
