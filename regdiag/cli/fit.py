from typing import Any

import click

from regdiag.cli.completion import complete_terms
from regdiag.cli.help import Command
from regdiag.cli.options import option, shared_parameters
from regdiag.cli.running import Run
from regdiag.options import FitOptions


@click.command(
    cls=Command,
    short_help="Estimate a model.",
    examples={
        "With robust errors": "regdiag fit wages.csv 'log(wage) ~ education + gender' --cov hc3",
        "With clustered errors": "regdiag fit grunfeld.parquet 'invest ~ value + capital' --cluster firm",
        "What leaving out a term does": "regdiag fit wages.csv 'log(wage) ~ education + experience' --omit experience",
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
@shared_parameters()
def fit(**typed: Any) -> None:
    """Estimate a model: coefficients, standard errors, intervals and measures of fit.

    The estimator is least squares unless an option says otherwise. Beside classical standard errors it shows robust
    ones, and says where the two lead to different conclusions. Its JSON output is a saved fit that regdiag predict can
    use without the data.
    """
    run = Run(typed)
    options = run.options(FitOptions)
    from regdiag.workflows import fit as workflow

    with run.workspace() as workspace:
        run.deliver(workflow.run(typed["data"], options, workspace))
