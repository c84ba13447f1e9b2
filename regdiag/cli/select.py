from collections.abc import Mapping
from typing import Any

import click

from regdiag.cli.completion import complete_column, complete_terms
from regdiag.cli.help import Command
from regdiag.cli.options import one_of, option, shared_parameters
from regdiag.cli.running import Run
from regdiag.cli.values import Count, Real
from regdiag.errors import UserError
from regdiag.selection.wishes import (
    CRITERIA,
    DEFAULT_ALPHA,
    DEFAULT_FOLDS,
    DEFAULT_TOP,
    METHODS,
    PENALTIES,
    Wishes,
)

_CRITERIA_OF = {
    "average": ("bic", "aic", "cp", "loo"),
    "compare": tuple(name for name in CRITERIA if name != "fic"),
    **dict.fromkeys(PENALTIES, tuple(name for name in CRITERIA if name not in ("loo", "fic"))),
}
_ESTIMATORS = ("model", "start", "restrict", "fgls", "restrict_method", "skedastic", "floor", "iterate", "on")


@click.command(
    cls=Command,
    short_help="Choose among a model's terms.",
    examples={
        "The best of all subsets by BIC": "regdiag select wages.csv 'log(wage) ~ .'",
        "By cross-validation, keeping a term": "regdiag select cement.csv 'heat ~ .' --criterion cv --keep ferrite",
        "General to specific": "regdiag select wages.csv 'log(wage) ~ (education + gender + union)^2' --method gts",
        "Level against log": "regdiag select wages.csv 'wage ~ age' --method compare --candidate 'log(wage) ~ age'",
        "The LASSO and its path": "regdiag select state-crime.csv 'murder ~ .' --id state --method lasso --plot",
    },
)
@option(
    "--method",
    type=one_of(*METHODS),
    metavar="NAME",
    default="subsets",
    help="subsets (the default), the exact best of all; ordered, the first terms as typed; gts, general to specific; "
    "forward, backward or stepwise; compare, for each --candidate; lasso, scad or mcp; or average.",
)
@option(
    "--criterion",
    type=one_of(*CRITERIA),
    metavar="NAME",
    help="bic, aic, aicc, hq, cp, adj-r2, cv (m-fold), loo (leave one out) or fic (focused). "
    "Default: bic, but cv for lasso, scad and mcp.",
)
@option("--keep", metavar="TERMS", shell_complete=complete_terms, help="Terms that every model has, unpenalised.")
@option("--folds", type=Count(2), metavar="M", help=f"The folds of --criterion cv. Default: {DEFAULT_FOLDS}.")
@option("--fold-column", metavar="COLUMN", shell_complete=complete_column, help="Take the folds from this column.")
@option("--focus", metavar="COEFFICIENT", help="The coefficient that --criterion fic is to estimate best.")
@option(
    "--candidate",
    metavar="FORMULA",
    multiple=True,
    shell_complete=complete_terms,
    help="A rival to FORMULA for --method compare. Repeats.",
)
@option("--lambda", type=Real(0), metavar="X", help="The penalty's strength. Default: the best of 100 by --criterion.")
@option("--top", type=Count(1, 10_000), metavar="N", help=f"How many models to list. Default: {DEFAULT_TOP}.")
@shared_parameters()
def select(**typed: Any) -> None:
    """Choose among a model's terms, and show the winner as a formula with its runners-up.

    Whole terms move, an interaction enters only with its lower-order terms, and every model is fitted to the same
    rows. A search that is out of reach is refused, and never replaced by a guess.
    """
    from regdiag.workflows.select import run_select

    run = Run(typed)
    wishes = _read_wishes(typed)
    request = run.request()
    with run.workspace() as workspace:
        run.deliver(run_select(request, workspace, wishes))


def _read_wishes(typed: Mapping[str, Any]) -> Wishes:
    method = typed["method"]
    criterion = typed["criterion"] or ("cv" if method in PENALTIES else "bic")
    _refuse_idle_options(typed, method, criterion)
    if criterion not in (allowed := _CRITERIA_OF.get(method, CRITERIA)):
        raise UserError(f"--criterion {criterion} cannot go with --method {method}. Choose from: {', '.join(allowed)}.")
    if method == "compare" and not typed["candidate"]:
        raise UserError("--method compare needs at least one --candidate FORMULA.")
    if criterion == "fic" and typed["focus"] is None:
        raise UserError("--criterion fic needs --focus COEFFICIENT, the one to estimate best.")
    if criterion == "cv" and len(typed["cluster"]) > 1 and typed["fold_column"] is None:
        raise UserError("No folds can keep two kinds of --cluster whole. Name the folds with --fold-column.")
    alpha, top = typed["alpha"] or DEFAULT_ALPHA, typed["top"] or DEFAULT_TOP
    return Wishes(method, criterion, typed["keep"], typed["folds"], typed["focus"], typed["lambda"], alpha, top)


def _refuse_idle_options(typed: Mapping[str, Any], method: str, criterion: str) -> None:
    from regdiag.cli.requests import refuse

    refuse(typed, _ESTIMATORS, "cannot go with select, which compares linear least-squares fits")
    refuse(typed, ["fold_column"] * (typed["fold_column"] == ""), "is empty")
    if method == "gts":
        refuse(typed, ["criterion"], "would do nothing with --method gts, which goes by p-values and --alpha")
    if method == "compare":
        refuse(typed, ["keep"], "would do nothing with --method compare, which fits each formula as it stands")
    needs = {
        "alpha": (method == "gts", "--method gts"),
        "candidate": (method == "compare", "--method compare"),
        "lambda": (method in PENALTIES, "--method lasso, scad or mcp"),
        "focus": (criterion == "fic", "--criterion fic"),
        "folds": (criterion == "cv", "--criterion cv"),
        "fold_column": (criterion == "cv", "--criterion cv"),
    }
    for name, (is_met, needed) in needs.items():
        if not is_met:
            refuse(typed, [name], f"would do nothing without {needed}")
    if typed["fold_column"] is not None:
        refuse(typed, ["folds"], "cannot go with --fold-column, which settles the folds")
    if typed["lambda"] is not None:
        refuse(typed, ["top"], "would do nothing with --lambda, which gives one model")
    if method in (*PENALTIES, "average"):
        shapes_folds = criterion == "cv" and typed["fold_column"] is None
        idle = ["cov", "hac_lags", "level", *(["cluster"] * (not shapes_folds))]
        refuse(typed, idle, f"would do nothing with --method {method}, which gives no tests or intervals")
