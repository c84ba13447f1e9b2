"""The ways in which a command can stop short."""

import difflib
from collections.abc import Iterable

from regdiag.mentions import Keywords, Option, mentioned, spell


class UserError(ValueError):
    """Bad usage, data or model. The message says what is wrong, where, and what to try."""

    @property
    def message(self) -> str:
        """With its mentions unspelt, for use inside another message."""
        return str(self.args[0])

    @property
    def options(self) -> list[str]:
        """The names of the options that the message speaks of."""
        return [subject.name for subject in mentioned(self.message) if isinstance(subject, Option)]

    def __str__(self) -> str:
        return spell(self.message, Keywords())


class LimitError(UserError):
    """Input beyond a stated limit."""


class Undefined(Exception):
    """A statistic that these data do not define. The message is the reason, as a clause."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the closest choice or else lists a few."""
    by_lower_case = {choice.lower(): choice for choice in choices if choice}
    if close := difflib.get_close_matches(word.lower()[:100], by_lower_case, n=1):
        return f" Did you mean {by_lower_case[close[0]]!r}?"
    names = [name[:30] for name in by_lower_case.values()]
    return f" Choose from: {', '.join(names[:12])}{', …' if len(names) > 12 else '.'}" if names else ""
