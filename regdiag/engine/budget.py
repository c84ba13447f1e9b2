"""Lets a plan ask how much memory its tables may take."""

import sys

from regdiag.engine.plans import Plan, Scan
from regdiag.errors import UserError
from regdiag.mentions import option

BUDGET: Scan[int] = Scan(lambda _: sys.maxsize, min)
"""A Dataset answers this from its runner, without a pass."""


def memory_budget() -> Plan[int]:
    """The bytes that the whole run may take. Half of them are for the data that are kept."""
    answers: list[int] = yield [BUDGET]
    return answers[0]


def require_memory(needed: int, budget: int, what: str) -> None:
    """Refuse work whose tables cannot fit. `what` names them, in the plural."""
    if needed > budget:
        size = f"{-(-needed // (64 << 20)) * 64}M"
        raise UserError(f"{what} need more memory than the {budget >> 20:,} MB allowed. Try {option('memory', size)}.")
