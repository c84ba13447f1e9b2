from typing import Any

import click

from regdiag.cli.help import Command
from regdiag.cli.options import one_of, option, shared_parameters
from regdiag.cli.running import Run
from regdiag.cli.values import Count, Real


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
@option("--top", type=Count(0, 100_000), default=10, metavar="N", help="How many rows to list. Default: 10.")
@option(
    "--cook",
    type=Real(0, min_open=True),
    default=1.0,
    metavar="X",
    help="The Cook's distance above which a row is influential. Default: 1.",
)
@option(
    "--without",
    metavar="ROW,...",
    multiple=True,
    help="Refit without these rows, by label or number. Default: the influential rows, or else the worst one.",
)
@option(
    "--sensitivity",
    metavar="COEFFICIENT",
    help="Look for a small set of rows whose removal overturns this coefficient's sign or significance.",
)
@option(
    "--rows", type=click.Path(readable=False), metavar="FILE", help="Write every row's measures to .csv or .parquet."
)
@option("--fail-on", type=one_of("flagged"), help="Exit with 1 if any row is flagged.")
@shared_parameters()
def outliers(**typed: Any) -> None:
    """Find the rows that move a model, and show what changes without them.

    A row is flagged as influential by Cook's distance, as an outlier by the Bonferroni test, or as fixing a coefficient
    if its leverage is 1. No row is ever removed from your data.
    """
    from regdiag.errors import UserError
    from regdiag.workflows.outliers import Wishes, run_outliers

    run = Run(typed, attachments=[typed["rows"]] if typed["rows"] is not None else [])
    if typed["restrict_method"] == "emd":
        raise UserError("--restrict-method emd cannot go with outliers, whose measures are for least squares. Use rls.")
    wishes = Wishes(
        rows_path=typed["rows"],
        fail_on_flagged=bool(typed["fail_on"]),
        **{name: typed[name] for name in ("top", "cook", "without", "sensitivity")},
    )
    request = run.request()
    with run.workspace() as workspace:
        run.deliver(run_outliers(request, workspace, wishes))
