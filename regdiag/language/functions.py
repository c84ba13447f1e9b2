"""Everything that an expression may call."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct

from regdiag.language.calendar import CALENDAR


class Elementary(Struct, frozen=True):
    value: Callable[[Any], Any]
    slope: Callable[[Any], Any]


def _special(function: str, x: Any) -> Any:
    from scipy import special  # slow to load

    return getattr(special, function)(x)


def _dnorm(x: Any) -> Any:
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


_pnorm, _qnorm, _plogis, _qlogis = (partial(_special, name) for name in ("ndtr", "ndtri", "expit", "logit"))


ELEMENTARY = {
    "log": Elementary(np.log, lambda x: 1 / x),
    "log1p": Elementary(np.log1p, lambda x: 1 / (1 + x)),
    "log2": Elementary(np.log2, lambda x: 1 / (x * np.log(2))),
    "log10": Elementary(np.log10, lambda x: 1 / (x * np.log(10))),
    "exp": Elementary(np.exp, np.exp),
    "sqrt": Elementary(np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": Elementary(np.abs, np.sign),
    "sin": Elementary(np.sin, np.cos),
    "cos": Elementary(np.cos, lambda x: -np.sin(x)),
    "atan": Elementary(np.arctan, lambda x: 1 / (1 + x * x)),
    "pnorm": Elementary(_pnorm, _dnorm),
    "qnorm": Elementary(_qnorm, lambda x: 1 / _dnorm(_qnorm(x))),
    "plogis": Elementary(_plogis, lambda x: _plogis(x) * _plogis(-x)),
    "qlogis": Elementary(_qlogis, lambda x: 1 / (x * (1 - x))),
}


LOG_OF_BASE = {"log": 1.0, "log2": math.log(2), "log10": math.log(10)}
"""What turns each logarithm into a natural one."""


class Signature(Struct, frozen=True):
    required: tuple[str, ...] = ("x",)
    optional: tuple[str, ...] = ()


VARIADIC = ("pmin", "pmax", "coalesce")
TRANSFORMS = ("scale", "center", "poly", "bs", "ns")
"""Their constants are learnt from the rows used."""
TAKE_MISSING = ("is.na", "coalesce", "addNA")
MISSING_LEVEL = "NA"

SIGNATURES = {
    **dict.fromkeys(ELEMENTARY, Signature()),
    **dict.fromkeys(("I", "offset", "scale", "center", "is.na", "addNA"), Signature()),
    "log": Signature(optional=("base",)),
    **dict.fromkeys(VARIADIC, Signature(("x", "y"))),
    "cut": Signature(("x", "breaks"), ("labels", "include.lowest", "right")),
    "ifelse": Signature(("test", "yes", "no")),
    "factor": Signature(optional=("ref",)),
    "poly": Signature(("x", "degree"), ("raw",)),
    "bs": Signature(optional=("df",)),
    "ns": Signature(optional=("df",)),
    "lag": Signature(optional=("k",)),
    "diff": Signature(optional=("k",)),
    "trend": Signature(()),
    "season": Signature(("k",)),
    **dict.fromkeys(CALENDAR, Signature()),
}

OUTCOME = "the outcome"
"""Marks a response that may be two labels. No user can write this call."""

_SPELLINGS = {"C": "factor", "arctan": "atan", "minimum": "pmin", "maximum": "pmax", "where": "ifelse"}


def standard_name(function: str) -> str:
    """numpy's and patsy's spellings in R's."""
    bare = function.removeprefix("np.").removeprefix("numpy.")
    return _SPELLINGS.get(bare, bare) if bare != function or bare == "C" else function
