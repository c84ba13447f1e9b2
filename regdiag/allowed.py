"""The values that an option may take, for both clients. An option that is not here takes any text, or is a switch."""

import math
import re
from dataclasses import dataclass
from typing import TypeAlias

from regdiag.estimation.nonlinear.choice import KINDS
from regdiag.selection.settings import CRITERIA, METHODS

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_LEAST_MEMORY = 1 << 20


@dataclass(frozen=True)
class Integers:
    least: int
    most: int | None = None


@dataclass(frozen=True)
class Reals:
    """Finite ones. An open end is left out."""

    low: float
    high: float | None = None
    low_open: bool = False
    high_open: bool = False


@dataclass(frozen=True)
class Sizes:
    """Amounts of memory."""

    wanted = "a size of at least 1M, such as 256M or 4G"

    def in_bytes(self, value: object) -> int | None:
        """None if `value` is not what is wanted."""
        match = re.fullmatch(r"(\d{1,15}\.?\d*) *([kmgt]?)(?:i?b)?", str(value).strip().lower())
        size = math.floor(float(match[1]) * _UNITS[match[2]]) if match else 0
        return size if size >= _LEAST_MEMORY else None


Allowed: TypeAlias = tuple[str, ...] | Integers | Reals | Sizes

_SHARE = Reals(0, 1, low_open=True, high_open=True)

ALLOWED: dict[str, Allowed] = {
    "family": ("logit", "probit", "poisson"),
    "fgls": ("log", "linear"),
    "floor": Reals(0, 1, low_open=True),
    "restrict_method": ("rls", "emd"),
    "model": KINDS,
    "cov": ("classical", "hc0", "hc1", "hc2", "hc3", "hac", "ewc", "cr1", "cr2", "cr3"),
    "hac_lags": Integers(0),
    "level": _SHARE,
    "alpha": _SHARE,
    "decimal": (".", ","),
    "case": ("fold", "keep"),
    "dates": ("dmy", "mdy"),
    "memory": Sizes(),
    "threads": Integers(1),
    "chunk_rows": Integers(1),
    "seed": Integers(0),
    "digits": Integers(1, 17),
    "format": ("table", "json", "csv", "markdown", "latex", "html"),
    "fit.window": Integers(2),
    "fit.step": Integers(1),
    "test.power": Integers(2, 10),
    "test.lags": Integers(1, 2000),
    "test.holdout": Reals(0, low_open=True),
    "select.method": METHODS,
    "select.criterion": CRITERIA,
    "select.folds": Integers(2),
    "select.lambda_": Reals(0),
    "select.top": Integers(1, 10_000),
    "outliers.top": Integers(0, 100_000),
    "outliers.rank_by": ("cook", "residual", "leverage"),
    "outliers.cook": Reals(0, low_open=True),
    "outliers.fail_on": ("flagged",),
    "predict.ahead": Integers(1, 100_000),
    "interval": ("normal", "empirical"),
}
"""By keyword, after the command's name if not every command has the option. A tuple lists choices."""


def allowed(command: str, keyword: str) -> Allowed | None:
    """What this command's option may be, or None if there is no limit."""
    return ALLOWED.get(f"{command}.{keyword}") or ALLOWED.get(keyword)
