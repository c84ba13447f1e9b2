from typing import Any

import click

from regdiag.cli.help import Command
from regdiag.cli.options import one_of, option, shared_parameters
from regdiag.cli.running import Run

_SETTLED_BY_A_SAVED_FIT = (
    *("where", "time", "weights", "fgls", "skedastic", "floor", "iterate", "restrict", "restrict_method"),
    *("model", "start", "cov", "hac_lags", "cluster"),
)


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
@option(
    "--interval",
    type=one_of("normal", "empirical"),
    default="normal",
    help="Forecast limits from the t distribution (the default), or from the residuals' own quantiles.",
)
@shared_parameters(formula_required=False)
def predict(**typed: Any) -> None:
    """Predict new rows, with an interval for the mean and a forecast interval for a single outcome.

    Give DATA and a FORMULA, or only a saved fit from regdiag fit -o FILE.json. There is one output row for each new
    row, in order. A row outside the range of the fitted data is marked, and one that cannot be predicted says why.
    """
    from regdiag.cli.requests import read_options, refuse
    from regdiag.errors import UserError
    from regdiag.workflows.predict import Wishes, predict_from_data, predict_from_saved

    run = Run(typed, parquet_allowed=True)
    if (typed["new"] is None) == (not typed["at"]):
        raise UserError("Give the new rows either as --new FILE or as --at 'x=1,g=a'.")
    if typed["new"] == typed["data"] == "-":
        raise UserError("Standard input can feed only one of DATA and --new.")
    refuse(typed, ["alpha"], "would do nothing here. For the intervals' coverage use --level")
    figures = run.destination.wants_figures
    wishes = Wishes(
        level=typed["level"] or 0.95,
        reading=read_options(typed),
        wants_figures=figures,
        wants_table=not run.destination.formats <= {"json", "csv", "parquet"},
        **{name: typed[name] for name in ("new", "at", "interval", "id", "on", "chunk_rows", "seed")},
    )
    if typed["formula"] is None:
        refuse(typed, _SETTLED_BY_A_SAVED_FIT, "cannot change a saved fit. Fit again, or give DATA and a FORMULA")
        refuse(typed, [] if figures else ["on"], "would do nothing without a plot")
        with run.workspace() as workspace:
            run.deliver(predict_from_saved(typed["data"], workspace, wishes))
        return
    refuse(typed, [] if figures or typed["model"] else ["on"], "would do nothing without a plot or --model")
    request = run.request(also_uses=["on"] * figures)
    with run.workspace() as workspace:
        run.deliver(predict_from_data(request, workspace, wishes))
