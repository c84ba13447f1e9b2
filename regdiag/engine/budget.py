"""Lets a plan ask how much memory its tables may take."""

from regdiag.engine.forks import leave_to_the_parent
from regdiag.engine.plans import BUDGET, Plan
from regdiag.errors import UserError
from regdiag.mentions import option

_SMALL = 64 << 20


def memory_budget() -> Plan[int]:
    """The bytes that the whole run may take. Half of them are for the data that are kept."""
    answers: list[int] = yield [BUDGET]
    return answers[0]


def fits(needed: int, budget: int) -> bool:
    """Tables that are small beside the libraries themselves fit any budget."""
    return needed <= max(budget, _SMALL)


def require_memory(needed: int, budget: int, what: str) -> None:
    """Refuse work whose tables cannot fit. `what` names them, in the plural."""
    leave_to_the_parent(needed / budget)
    if not fits(needed, budget):
        size = f"{-(-needed // _SMALL) * (_SMALL >> 20)}M"
        raise UserError(f"{what} need more memory than the {budget >> 20:,} MB allowed. Try {option('memory', size)}.")
