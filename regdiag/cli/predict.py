from typing import Any

import click

from regdiag.cli.help import Command
from regdiag.cli.options import option, shared_parameters
from regdiag.cli.running import run_command
from regdiag.options import PredictOptions


@click.command(
    cls=Command,
    short_help="Predict new rows, with intervals.",
    examples={
        "At typed values": "regdiag predict wages.csv 'log(wage) ~ education + gender' --at education=16,gender=female",
        "For skewed errors": "regdiag predict wages.csv 'wage ~ education' --at education=12 --interval empirical",
        "From a saved fit, for a file of rows": "regdiag predict model.json --new wages.csv -o predictions.parquet",
    },
)
@option("--new", type=click.Path(readable=False), metavar="FILE", help="Predict each row of this file.")
@option("--at", metavar="NAME=X,...", multiple=True, help="Predict at these values, as in 'x=1,g=a'. Repeats.")
@option("--ahead", metavar="H", help="Forecast this many periods past the last fitted row.")
@option(
    "--interval",
    help="Forecast limits from the t distribution (the default), or from the residuals' own quantiles.",
)
@shared_parameters(formula_required=False)
def predict(**typed: Any) -> None:
    """Predict new rows, with an interval for the mean and a forecast interval for a single outcome.

    Give DATA and a FORMULA, or only a saved fit from regdiag fit -o FILE.json. There is one output row for each new
    row, in order. A row outside the range of the fitted data is marked, and one that cannot be predicted says why.
    """
    run_command(PredictOptions, typed)
