"""A '|' between the parts of a formula, which fixest reads as fixed effects and ivreg as instruments,
or inside one of its terms, which lme4 reads as random effects."""

import re

from regdiag.errors import UserError
from regdiag.formatting import quoted
from regdiag.language.parser import parse_expression
from regdiag.language.terms import expand, label
from regdiag.mentions import option

_PIECES = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|\|+|.""", re.DOTALL)
_NAME = r"(?:`[^`]*`|[\w.]+)"
_RANDOM = re.compile(
    rf"""`[^`]*`|"[^"]*"|'[^']*'|(?P<before>[~+])\s*\((?P<varying>(?:{_NAME}|[\s+*:-])+?)\|\|?"""
    rf"\s*(?P<group>{_NAME}(?:\s*[:/]\s*{_NAME})*)\s*\)(?=\s*(?:[+-]|$))"
)


def without_random_terms(formula: str) -> tuple[str, list[tuple[str, str]]]:
    """The rest of the formula, and for each term such as (1|g), what varies and over which column."""
    found = []

    def removed(match: re.Match[str]) -> str:
        if not match["group"]:
            return match[0]
        found.append((match["varying"].strip(), match["group"].replace("`", "")))
        return "~ 1" if match["before"] == "~" else ""

    rest = _RANDOM.sub(removed, formula) if "|" in formula else formula
    return re.sub(r" +(?= [+-])", "", rest.replace("~ 1 +", "~")).strip(), found


def refuse_bars(formula: str) -> None:
    """The error offers the formula rewritten for each meaning."""
    first, *others = _parts(formula)
    if not others or "~" not in first or not all(others):
        return
    if "~" in others[-1]:
        *effects, instrumented = others
        rewritten = quoted(f"{first} + {instrumented.partition('~')[0].strip()}", 200)
        options = [*(option("absorb", effect) for effect in effects[:1]), option("instrument", instrumented)]
        raise UserError(f"A formula has no '|'. Write {rewritten} with {' and '.join(options)}.")
    with_instruments, instrumented = _as_ivreg(first, others)
    raise UserError(
        f"A '|' in a formula can mean two things. For fixed effects, write {quoted(first, 200)} with "
        f"{option('absorb', ' + '.join(others))}. For instruments, write {quoted(with_instruments, 200)} with "
        f"{option('instrument', instrumented)}."
    )


def _parts(formula: str) -> list[str]:
    parts, depth = [""], 0
    for piece in _PIECES.findall(formula) if "|" in formula else [formula]:
        depth += {"(": 1, ")": -1}.get(piece, 0)
        if piece.startswith("|") and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts]


def _as_ivreg(first: str, others: list[str]) -> tuple[str, str]:
    """It takes 'y ~ regressors | all instruments', and 'y ~ exogenous | endogenous | instruments'."""
    if len(others) > 1:
        return f"{first} + {others[0]}", f"{others[0]} ~ {others[1]}"
    sides = (first.partition("~")[2], others[0])
    regressors, instruments = (expand(parse_expression(side, "The formula")).as_typed for side in sides)
    endogenous = " + ".join(label(term) for term in regressors if term not in instruments)
    outside = " + ".join(label(term) for term in instruments if term not in regressors)
    return first, f"{endogenous or 'ENDOGENOUS'} ~ {outside or 'INSTRUMENTS'}"
