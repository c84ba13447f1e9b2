from typing import Any

import click

from regdiag.cli.help import Command
from regdiag.cli.options import option, shared_parameters
from regdiag.cli.running import run_command
from regdiag.options import OutliersOptions


@click.command(
    cls=Command,
    short_help="Find the rows that move a model.",
    examples={
        "The most influential rows": "regdiag outliers state-crime.csv 'murder ~ poverty + single' --id state",
        "Without some": "regdiag outliers state-crime.csv 'murder ~ poverty' --id state --without Louisiana,Utah",
        "How few rows overturn a result": "regdiag outliers wages.csv 'wage ~ age' --sensitivity age",
        "Every row's measures": "regdiag outliers wages.csv 'wage ~ education' --rows influence.csv",
    },
)
@option("--top", metavar="N", help="How many rows to list. Default: 10.")
@option("--rank-by", help="What the listed rows are largest in. Default: cook.")
@option(
    "--cook",
    metavar="X",
    help="The Cook's distance above which a row is influential. Default: 1.",
)
@option(
    "--without",
    metavar="ROW,...",
    multiple=True,
    help="Refit without these rows, by label or number. Default: the influential and masked rows, or the worst one.",
)
@option(
    "--sensitivity",
    metavar="COEFFICIENT",
    help="Look for a small set of rows whose removal overturns this coefficient's sign or significance.",
)
@option(
    "--rows", type=click.Path(readable=False), metavar="FILE", help="Write every row's measures to .csv or .parquet."
)
@option("--fail-on", help="Exit with 1 if any row is flagged.")
@shared_parameters()
def outliers(**typed: Any) -> None:
    """Find the rows that move a model, and show what changes without them.

    A row is flagged as influential by Cook's distance, as an outlier by the Bonferroni test, or as fixing a coefficient
    if its leverage is 1. Bad rows that hide one another are found by a resistant fit, and flagged as masked. No row is
    ever removed from your data.
    """
    run_command(OutliersOptions, typed)
