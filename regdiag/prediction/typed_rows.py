"""New rows as the user types them, and the names under which rows may give a lag."""

import re
from collections.abc import Sequence

from regdiag.design.mask import field_name
from regdiag.errors import UserError, did_you_mean
from regdiag.formatting import quoted
from regdiag.mentions import option
from regdiag.prediction.predictor import Predictor
from regdiag.sources.frame import Field, Role

_PIECE = re.compile(r"""(?:"[^"]*"|`[^`]*`|\([^()]*\)|[^,])+""")
_NAMED = re.compile(r"(\s*(?:`(?:[^`]|``)+`|lag\([^()]*\))\s*)(=)(.*)", re.DOTALL)  # such a name may hold '='


def parse_at(text: str, predictor: Predictor, labels: Sequence[str]) -> dict[str, str]:
    """'x=1,g=a' by column. A comma that no 'name=' follows is part of the value, as in 'x=1,5'."""
    fields = [*predictor.mean_fields, *predictor.variance_fields, *predictor.level_fields, *predictor.effect_fields]
    spellings = {name: name for name in labels}
    spellings |= {spelling: field_name(field) for field in fields for spelling in spellings_of(field)}
    loose = {_loosely(spelling): name for spelling, name in spellings.items()}
    values: dict[str, str] = {}
    for piece in _PIECE.findall(text):
        named = _NAMED.fullmatch(piece)
        typed, equals, value = named.groups() if named else piece.partition("=")
        if not equals and values:
            values[next(reversed(values))] += "," + piece if piece.strip() else ""
            continue
        typed = typed.strip().strip("`").replace("``", "`")
        name = spellings.get(typed) or loose.get(_loosely(typed))
        if not equals or name in values:
            raise UserError(f"{option('at')} takes each name once, with a value, as in 'x=1,g=a'; not {quoted(text)}.")
        if name is None:
            raise UserError(
                f"{option('at')}: {quoted(typed)} is not among the model's regressors."
                f"{did_you_mean(typed, spellings.values())}"
            )
        values[name] = value
    needed = [*predictor.mean_fields, *predictor.effect_fields]
    if predictor.history and predictor.design.spec.model_text.time in values:
        needed = [field for field in needed if not field.lag and field.role is not Role.PERIOD]
    if lacking := [field_name(field) for field in needed if field_name(field) not in values]:
        hint = " Put commas between the values." if any("=" in value for value in values.values()) else ""
        raise UserError(f"{option('at')} {quoted(text)} gives no value for {', '.join(dict.fromkeys(lacking))}.{hint}")
    return {name: re.sub(r"""^(["'])(.*)\1$""", r"\2", value.strip()) for name, value in values.items()}


def spellings_of(field: Field) -> list[str]:
    """The names under which new rows may give a field."""
    if not field.lag:
        return [field.name]
    steps = [f", {field.lag}", f",{field.lag}", f", k={field.lag}"]
    if field.lag == 1:
        steps.append("")
    return [f"lag({field.name}{step})" for step in steps]


def _loosely(name: str) -> str:
    return re.sub(r"[\s`]", "", name).casefold()
