"""From typed options to a Request. An option that the chosen method would ignore is refused here."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from regdiag.commands import CommandLine
from regdiag.design.statement import Specification
from regdiag.errors import UserError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.fgls import DEFAULT_FLOOR, FglsChoice
from regdiag.estimation.nonlinear.choice import KINDS_ON_A_COLUMN, NonlinearChoice
from regdiag.phrasing import quoted
from regdiag.sources.frame import Field, Role
from regdiag.sources.options import ReadOptions
from regdiag.workflows.request import Request

Typed = Mapping[str, Any]

_EXCLUSIVE = {
    ("weights", "fgls"): "--fgls estimates the weights itself",
    ("cluster", "cov"): "--cluster is a covariance of its own",
    ("model", "start"): "--model finds its own starting values",
    ("restrict", "model"): "write the restriction into a --start model instead",
    ("restrict", "start"): "write the restriction into the formula instead",
}


def is_given(typed: Typed, name: str) -> bool:
    return not (typed.get(name) is None or typed[name] is False or typed[name] == ())


def refuse(typed: Typed, names: Collection[str], why: str) -> None:
    """`why` follows the option's name in the message."""
    for name in names:
        if is_given(typed, name):
            raise UserError(f"--{name.replace('_', '-')} {why}.")


def read_options(typed: Typed) -> ReadOptions:
    names = ("sep", "decimal", "encoding", "sheet", "case", "dates")
    return ReadOptions(na=typed.get("na") or None, **{name: typed.get(name) for name in names})


def make_request(typed: Typed, repeated: Collection[str], *, figures: bool, also_uses: Collection[str] = ()) -> Request:
    """`repeated` are the options that suggested commands repeat. `also_uses` names those of --on and --skedastic that
    the command has a use of its own for, and which it must then check itself."""
    _refuse_idle_options(typed, also_uses)
    level = typed["level"] or 0.95
    start = _starting_values(typed["start"]) if is_given(typed, "start") else {}
    spec = Specification(
        typed["formula"],
        parameters=tuple(start),
        clusters=typed["cluster"],
        folds=typed.get("fold_column"),
        added=typed.get("add"),
        candidates=typed.get("candidate", ()),
        day_order=typed["dates"],
        folds_case=typed["case"] == "fold",
        **{name: typed[name] for name in ("where", "time", "id", "weights", "on", "skedastic")},
    )
    estimator = Estimator(
        _covariance(typed),
        FglsChoice(typed["fgls"], typed["floor"] or DEFAULT_FLOOR, typed["iterate"]) if typed["fgls"] else None,
        typed["restrict"],
        typed["restrict_method"] or "rls",
        NonlinearChoice(typed["model"], start, level, typed["seed"]) if typed["model"] or start else None,
    )
    options = {
        name: str(value) if isinstance(value, float) or type(value) is int else value for name, value in typed.items()
    }
    idle = _idle_elsewhere(typed)
    carried = {name: options[name] for name in repeated if name not in idle}
    return Request(
        typed["data"],
        spec,
        estimator,
        read_options(typed),
        CommandLine(typed["data"], typed["formula"], carried),
        level=level,
        alpha=typed["alpha"] or 0.05,
        seed=typed["seed"],
        chunk_rows=typed["chunk_rows"],
        wants_figures=figures,
    )


def _idle_elsewhere(typed: Typed) -> list[str]:
    """Options that the estimator has no use for."""
    return ["on"] * (typed["model"] not in KINDS_ON_A_COLUMN) + ["skedastic"] * (not typed["fgls"])


def _refuse_idle_options(typed: Typed, also_uses: Collection[str]) -> None:
    for (first, second), why in _EXCLUSIVE.items():
        if is_given(typed, first) and is_given(typed, second):
            raise UserError(f"--{first} and --{second} cannot go together: {why}.")
    needs = {
        "hac_lags": (typed["cov"] == "hac", "--cov hac"),
        "floor": (typed["fgls"] == "linear", "--fgls linear"),
        "iterate": (typed["fgls"], "--fgls"),
        "restrict_method": (typed["restrict"], "--restrict"),
        "skedastic": (typed["fgls"], "--fgls"),
        "on": (typed["model"] in KINDS_ON_A_COLUMN, f"one of --model {', '.join(KINDS_ON_A_COLUMN)}"),
    }
    for name, (is_met, needed) in needs.items():
        if not is_met and name not in also_uses:
            refuse(typed, [name], f"would do nothing without {needed}")
    if typed["model"] in KINDS_ON_A_COLUMN and not typed["on"]:
        raise UserError(f"--model {typed['model']} needs --on COLUMN, the column that it works on.")
    if len(typed["cluster"]) > min(2, len(set(typed["cluster"]))):
        raise UserError("--cluster takes one column, or two different ones.")
    refuse(typed, [name for name in ("restrict", "time", "id", "weights", "on") if typed[name] == ""], "is empty")


def _covariance(typed: Typed) -> CovarianceChoice:
    if typed["cluster"]:
        return CovarianceChoice("cluster", clusters=tuple(Field(name, Role.GROUP) for name in typed["cluster"]))
    default = "hc1" if typed["fgls"] or typed["restrict_method"] == "emd" else "classical"
    return CovarianceChoice(typed["cov"] or default, typed["hac_lags"])


def _starting_values(text: str) -> dict[str, float]:
    values: dict[str, float] = {}
    for item in text.split(","):
        name, _, value = (part.strip() for part in item.partition("="))
        try:
            number = float(value)
        except ValueError:
            number = math.nan
        if not name or not math.isfinite(number):
            raise UserError(f"--start takes names and numbers, as in b1=500,b2=1e-4, and not {quoted(item)}.")
        if name in values:
            raise UserError(f"--start gives {name} twice.")
        values[name] = number
    return values
