from typing import Any

import click

from regdiag.cli.completion import complete_terms
from regdiag.cli.help import Command
from regdiag.cli.options import option, shared_parameters
from regdiag.cli.running import run_command
from regdiag.options import FitOptions


@click.command(
    cls=Command,
    short_help="Estimate a model.",
    examples={
        "With robust errors": "regdiag fit wages.csv 'log(wage) ~ education + gender' --cov hc3",
        "With clustered errors": "regdiag fit grunfeld.parquet 'invest ~ value + capital' --cluster firm",
        "What leaving out a term does": "regdiag fit wages.csv 'log(wage) ~ education + experience' --omit experience",
        "Side by side": "regdiag fit wages.csv 'wage ~ education' 'wage ~ education + age' -o table.tex",
        "Save a fit for regdiag predict": "regdiag fit wages.csv 'wage ~ education' --fgls log -o model.json",
    },
)
@option(
    "--omit",
    metavar="TERMS",
    shell_complete=complete_terms,
    help="Show the bias and the change in precision from leaving out these terms of the formula.",
)
@option(
    "--estimate",
    metavar="NAME=EXPRESSION",
    multiple=True,
    help="A function of the coefficients, with its delta-method error, as in 'ratio = a / b'. Repeats.",
)
@option("--keep-history", is_flag=True, help="Let a saved fit hold the last rows that its lags need to forecast.")
@option("--window", group="Many models", metavar="N", help="One model for each run of this many rows, under --time.")
@option("--step", group="Many models", metavar="N", help="The rows from one window to the next. Default: 1.")
@shared_parameters(many=True)
def fit(**typed: Any) -> None:
    """Estimate a model: coefficients, standard errors, intervals and measures of fit.

    The estimator is least squares unless an option says otherwise. Beside classical standard errors it shows robust
    ones, and says where the two lead to different conclusions. Its JSON output is a saved fit that regdiag predict can
    use without the data.

    Several formulas, or responses as in 'cbind(a, b) ~ x', are shown side by side.
    """
    run_command(FitOptions, typed)
