"""The arguments and options that every command has."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from regdiag.cli.completion import complete_column, complete_terms
from regdiag.cli.help import GroupedOption
from regdiag.errors import UserError
from regdiag.estimation.nonlinear.choice import KINDS
from regdiag.options import WHICH_ROBUST

F = TypeVar("F", bound=Callable[..., Any])

_COLUMN: dict[str, Any] = {"metavar": "COLUMN", "shell_complete": complete_column}


def option(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, cls=GroupedOption, **settings)


def _ask_which_robust(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given and not context.resilient_parsing:
        raise UserError(WHICH_ROBUST)


_SHARED: dict[str, dict[str, dict[str, Any]]] = {
    "Rows": {
        "--where": {"metavar": "CONDITION", "help": "Use only these rows, as in 'age >= 30 & region == \"south\"'."},
        "--time": {**_COLUMN, "help": "Order and label the rows by this column, and turn on the time-series checks."},
        "--id": {**_COLUMN, "help": "Label the rows by this column."},
        "--unit": {**_COLUMN, "help": "The firm, person or country of a panel. Errors are clustered by it."},
    },
    "Estimator": {
        "--absorb": {
            "metavar": "TERMS",
            "shell_complete": complete_terms,
            "help": "Fixed effects, as in 'firm + year', with any number of levels.",
        },
        "--instrument": {
            "metavar": "FORMULA",
            "shell_complete": complete_terms,
            "help": "Two-stage least squares: endogenous terms ~ outside instruments.",
        },
        "--family": {"metavar": "NAME", "help": "logit or probit for yes or no; poisson for counts."},
        "--ar1": {"is_flag": True, "help": "Model errors that follow an AR(1), by Prais-Winsten."},
        "--resistant": {"is_flag": True, "help": "An MM-estimate, which bad rows cannot move."},
        "--robust": {"is_flag": True, "hidden": True, "expose_value": False, "callback": _ask_which_robust},
        "--weights": {**_COLUMN, "help": "Weighted least squares. A weight is a precision: variance is 1/weight."},
        "--fgls": {"help": "Model the error variance, and weight by its inverse."},
        "--skedastic": {
            "metavar": "TERMS",
            "shell_complete": complete_terms,
            "help": "What the variance may depend on, for --fgls and the variance tests. Default: the regressors.",
        },
        "--floor": {
            "metavar": "SHARE",
            "help": "The least variance under --fgls linear, as a share of the mean. Default: 0.1.",
        },
        "--iterate": {"is_flag": True, "help": "Repeat --fgls until the coefficients settle."},
        "--restrict": {"metavar": "EQUATIONS", "help": "Impose linear restrictions, as in 'a + b = 1, c = 0'."},
        "--restrict-method": {
            "help": "Restricted least squares (the default) or efficient minimum distance.",
        },
    },
    "Nonlinear models": {
        "--model": {"metavar": "NAME", "help": f"A nonlinear mean: {', '.join(KINDS)}."},
        "--on": {
            **_COLUMN,
            "help": "The column that --model works on, goldfeld-quandt sorts by, or predict plots along.",
        },
        "--start": {
            "metavar": "B1=X,...",
            "help": "Read the right side as an expression in these parameters, and start the search at these values.",
        },
    },
    "Inference": {
        "--cov": {
            "metavar": "NAME",
            "help": "classical; hc0 to hc3, robust to unequal variance; hac or, for short series, ewc, robust to "
            "autocorrelation too; cr1 or, for few clusters, cr2 or cr3. Default: classical, but cr1 with clusters, "
            "and hc1 under --fgls, emd and poisson.",
        },
        "--hac-lags": {"metavar": "N", "help": "Lags for --cov hac. Default: 4(n/100)^(2/9)."},
        "--cluster": {**_COLUMN, "multiple": True, "help": "Cluster the errors by this column. Twice for two ways."},
        "--level": {"metavar": "SHARE", "help": "The coverage of intervals. Default: 0.95."},
        "--alpha": {
            "metavar": "SHARE",
            "help": "The significance level. Default: 0.05; in select, 0.01.",
        },
    },
    "Reading": {
        "--sep": {"metavar": "CHAR", "help": "The separator, such as ';' or tab. Default: the one the header uses."},
        "--decimal": {"help": "The decimal mark, where the numbers do not settle it."},
        "--na": {
            "metavar": "TOKEN",
            "multiple": True,
            "help": "Read this as missing too. Repeats. An empty TOKEN keeps NA and 999 as values.",
        },
        "--encoding": {"metavar": "NAME", "help": "The text encoding, such as cp1252. Default: UTF-8."},
        "--sheet": {"metavar": "NAME", "help": "The sheet of an Excel workbook."},
        "--case": {"help": "Merge, or keep apart, labels that differ only in case."},
        "--dates": {
            "help": "Day first or month first, where the dates do not settle it.",
        },
    },
    "Running": {
        "--memory": {
            "help": "Memory for data, such as 256M; the rest goes to disk. Default: half of all.",
        },
        "--threads": {"metavar": "N", "help": "Default: all cores. Results do not depend on it."},
        "--chunk-rows": {"metavar": "N", "help": "The rows in a block of work."},
        "--scheduler": {"metavar": "ADDRESS", "help": "Run on this Dask cluster; 'local' starts one."},
        "--seed": {
            "metavar": "N",
            "help": "For folds, bootstraps and samples. Default: 0.",
        },
        "--quiet": {"is_flag": True, "help": "Show no warnings or progress."},
    },
    "Output": {
        "--format": {
            "metavar": "NAME",
            "help": "table (the default), json, csv, markdown, latex or html.",
        },
        "--json": {"is_flag": True, "help": "Short for --format json."},
        "-o --output": {
            "type": click.Path(readable=False),
            "metavar": "FILE",
            "multiple": True,
            "help": "Write to this file, in the format that its extension names. Repeats; - is standard output.",
        },
        "--digits": {"metavar": "N", "help": "Significant digits in tables. Default: 4."},
        "--plot": {"is_flag": True, "help": "Draw the plots in the terminal."},
        "--save-plot": {
            "type": click.Path(readable=False),
            "metavar": "FILE",
            "multiple": True,
            "help": "Save them as .png, .svg or .pdf. Repeats.",
        },
    },
}


def shared_parameters(*, formula_required: bool = True, many: bool = False) -> Callable[[F], F]:
    """Goes below a command's own options, so that those come first in its help. `many` allows many models."""

    def decorate(command: F) -> F:
        for group, options in reversed(_SHARED.items()):
            for names, settings in reversed(options.items()):
                command = option(*names.split(), group=group, **settings)(command)
        if many:
            command = option("--by", group="Many models", help="One model for each level of this column.", **_COLUMN)(
                command
            )
        formula = click.argument(
            "formula", required=formula_required, nargs=-1 if many else 1, shell_complete=complete_terms
        )
        command = formula(command)
        return click.argument("data", type=click.Path(readable=False))(command)

    return decorate
