from typing import Any

import click

from regdiag.cli.completion import complete_column, complete_terms
from regdiag.cli.help import Command
from regdiag.cli.options import option, shared_parameters
from regdiag.cli.running import run_command
from regdiag.options import SelectOptions
from regdiag.selection.settings import (
    DEFAULT_FOLDS,
    DEFAULT_TOP,
)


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
    metavar="NAME",
    help="subsets (the default), the exact best of all; ordered, the first terms as typed; gts, general to specific; "
    "forward, backward or stepwise; compare, for each --candidate; lasso, scad or mcp; or average.",
)
@option(
    "--criterion",
    metavar="NAME",
    help="bic, aic, aicc, hq, cp, adj-r2, cv (m-fold), loo (leave one out) or fic (focused). "
    "Default: bic, but cv for lasso, scad and mcp.",
)
@option("--keep", metavar="TERMS", shell_complete=complete_terms, help="Terms that every model has, unpenalised.")
@option("--folds", metavar="M", help=f"The folds of --criterion cv. Default: {DEFAULT_FOLDS}.")
@option("--fold-column", metavar="COLUMN", shell_complete=complete_column, help="Take the folds from this column.")
@option("--focus", metavar="COEFFICIENT", help="The coefficient that --criterion fic is to estimate best.")
@option(
    "--candidate",
    metavar="FORMULA",
    multiple=True,
    shell_complete=complete_terms,
    help="A rival to FORMULA for --method compare. Repeats.",
)
@option("--lambda", "lambda_", metavar="X", help="The penalty's strength. Default: the best of 100 by --criterion.")
@option("--top", metavar="N", help=f"How many models to list. Default: {DEFAULT_TOP}.")
@shared_parameters()
def select(**typed: Any) -> None:
    """Choose among a model's terms, and show the winner as a formula with its runners-up.

    Whole terms move, an interaction enters only with its lower-order terms, and every model is fitted to the same
    rows. A search that is out of reach is refused, and never replaced by a guess.
    """
    run_command(SelectOptions, typed)
