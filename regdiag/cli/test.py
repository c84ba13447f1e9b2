from typing import Any

import click
from click.shell_completion import CompletionItem

from regdiag.cli.completion import complete_list, complete_terms
from regdiag.cli.help import Command
from regdiag.cli.options import option, shared_parameters
from regdiag.cli.running import run_command
from regdiag.options import TestOptions


def _complete_tests(_: click.Context, parameter: click.Parameter, incomplete: str) -> list[CompletionItem]:
    from regdiag.diagnostics.catalogue import CATALOGUE
    from regdiag.verdicts.verdict import ASSUMPTIONS

    words = ["all"] if parameter.name == "test" else ["violated", "caution", *ASSUMPTIONS]
    return complete_list([*words, *CATALOGUE], incomplete)


@click.command(
    cls=Command,
    short_help="Check a model's assumptions.",
    examples={
        "The default battery": "regdiag test wages.csv 'wage ~ education + experience'",
        "Apply the cures that it finds": "regdiag test wage-panel.csv 'log_wage ~ union + experience' --cure",
        "With the time-series checks": "regdiag test us-macro.csv 'diff(unemp) ~ diff(log(realgdp))' --time quarter",
        "A hypothesis": "regdiag test wages.csv 'wage ~ education + age' --hypothesis 'education = 5*age'",
        "Stop a build on a violation": "regdiag test wages.csv 'log(wage) ~ education' --fail-on violated",
    },
)
@option(
    "--test",
    metavar="NAME,...",
    multiple=True,
    shell_complete=_complete_tests,
    help="Run these tests, or all. "
    "Form: reset, reset-robust, squares, conditional-moment, hausman, zheng, box-cox, mundlak. "
    "Variance: breusch-pagan, breusch-pagan-1979, white, white-squares, white-reduced, white-original, skedastic-wald, "
    "goldfeld-quandt, arch, dispersion. "
    "Independence: breusch-godfrey, durbin-watson, ljung-box, unit-effects, wooldridge, pesaran-cd. "
    "Stability: sup-f, chow, cusum, bai-perron. "
    "Stationarity: adf, kpss, engle-granger. "
    "Normality: jarque-bera, shapiro-wilk. "
    "Instruments: first-stage, wu-hausman, sargan, anderson-rubin. "
    "Forecasts: bias, chow-forecast, kupiec, christoffersen.",
)
@option(
    "--focus",
    metavar="TERM",
    multiple=True,
    shell_complete=complete_terms,
    help="The term whose effect you want to know. Faults are judged by what they do to it. Repeats.",
)
@option("--hypothesis", metavar="EQUATIONS", help="Test linear equations in the coefficients, as in 'a = 0, b = c'.")
@option("--add", metavar="TERMS", shell_complete=complete_terms, help="Test whether these terms belong in the model.")
@option("--power", metavar="M", help="The highest power of the fitted values in RESET. Default: 3.")
@option("--lags", metavar="N", help="Lags of the serial tests. Default: 4(n/100)^(2/9).")
@option("--break-after", metavar="ROW", help="The last row before Chow's break: a label, a time or a row number.")
@option(
    "--fail-on",
    metavar="WHAT,...",
    multiple=True,
    shell_complete=_complete_tests,
    help="Exit with 1 on a verdict of violated, on caution or worse, or if a named assumption or test fails.",
)
@option("--cure", is_flag=True, help="Apply the advised cures one after another, and report the last model.")
@option(
    "--new",
    group="Backtest",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Check the model's forecasts of these rows. DATA may then be a saved fit, with no FORMULA.",
)
@option(
    "--holdout", group="Backtest", metavar="N", help="Fit without this many rows, or this share, and forecast them."
)
@option("--interval", group="Backtest", help="The forecast limits to check, as in regdiag predict.")
@shared_parameters(formula_required=False, many=True)
def test(**typed: Any) -> None:
    """Check a model's assumptions, and say what follows for its conclusions and what to run next.

    It judges functional form, variance, influential rows, collinearity and normality, and in a series or groups also
    independence, stability and stationarity. It tells a cause from its symptoms, and tries each cure before it offers
    it. A correct model fails in at most 5% of samples.

    Several formulas, or responses as in 'cbind(a, b) ~ x', give a grid of verdicts.
    """
    run_command(TestOptions, typed)
