"""A response that counts successes out of trials. The model sees their ratio, and weights it by the trials."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.errors import UserError
from regdiag.language.evaluate import Scope, evaluate
from regdiag.language.syntax import ColumnRef, Node, Operation
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools
from regdiag.sources.frame import Field, Frame, Role


def share_of(successes: Node, trials: str) -> Operation:
    """It keeps the text of the successes, so that a formula that is written back still fits the option."""
    return Operation(successes.text, ("/",), (successes, ColumnRef(trials, Field(trials, Role.NUMBER))))


def are_empty(share: Node, frame: Frame) -> Bools:
    """The rows of no successes in no trials, which have no weight."""
    successes, trials = share.children
    is_zero = evaluate(trials, Scope(frame)) == 0
    return np.asarray(is_zero & (evaluate(successes, Scope(frame)) == 0) if is_zero.any() else is_zero)


def check_trials(share: Node, block: Block, where: str) -> None:
    """Rows that lack either number pass. `where` goes before the word 'row'."""
    names, (successes, trials) = [node.text for node in share.children], map(block.values, share.children)
    with np.errstate(invalid="ignore"):
        faults = {
            "Neither can be negative.": (successes < 0) | (trials < 0),
            "There cannot be more successes than trials.": successes > trials,
            f"Both must be whole. For a share, drop {option('trials')}, and add {option('weights', names[1])}.": (
                (successes % 1 > 0) | (trials % 1 > 0) | np.isinf(trials)
            ),
        }
    if (are_faulty := np.logical_or.reduce(list(faults.values()))).any():
        place = int(are_faulty.argmax())
        why = next(why for why, rows in faults.items() if rows[place])
        raise UserError(
            f"{where} row {block.frame.rows[place]}: {names[0]} is {successes[place]:.15g} "
            f"and {names[1]} is {trials[place]:.15g}. {why}"
        )
