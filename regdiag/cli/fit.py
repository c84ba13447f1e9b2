from typing import Any

import click

from regdiag.cli.completion import complete_terms
from regdiag.cli.help import Command
from regdiag.cli.options import option, shared_parameters
from regdiag.cli.running import Run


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
@shared_parameters()
def fit(**typed: Any) -> None:
    """Estimate a model: coefficients, standard errors, intervals and measures of fit.

    The estimator is least squares unless an option says otherwise. Beside classical standard errors it shows robust
    ones, and says where the two lead to different conclusions. Its JSON output is a saved fit that regdiag predict can
    use without the data.
    """
    from regdiag.cli.requests import refuse
    from regdiag.workflows.fit import run_fit

    run = Run(typed)
    if typed["omit"] is not None:
        refuse(
            typed, ("restrict", "model", "start"), "cannot go with --omit, whose algebra is for linear least squares"
        )
    request = run.request()
    with run.workspace() as workspace:
        run.deliver(run_fit(request, workspace, omit=typed["omit"], saved="json" in run.destination.formats))
