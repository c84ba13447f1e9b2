"""The `regdiag` group, and the one place where errors become exit statuses."""

import contextlib
import os
import sys
import traceback
from collections.abc import Sequence

import click

from regdiag import __version__
from regdiag.cli import completion
from regdiag.cli.commands import fit, outliers, predict, select, test
from regdiag.cli.help import Group
from regdiag.cli.running import GateTripped
from regdiag.cli.signals import stopped_status
from regdiag.engine.limits import RECURSION_LIMIT
from regdiag.errors import Undefined, UserError
from regdiag.formatting import sentence
from regdiag.mentions import spell
from regdiag.render.command_lines import Flags
from regdiag.render.text import printable_lines


@click.group(
    cls=Group,
    commands=[test, fit, select, outliers, predict],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    examples={
        "Whether an effect holds": "regdiag test wages.csv 'log(wage) ~ education + experience' --focus education",
        "Estimate a model with robust errors": "regdiag fit wages.csv 'wage ~ education + experience' --cov hc3",
        "See a command's options": "regdiag test --help",
    },
)
@click.version_option(__version__, prog_name="regdiag")
def regdiag() -> None:
    """Fit a regression and learn whether its answer holds.

    Each command takes DATA and a FORMULA such as 'log(y) ~ a + b*c'. DATA is a CSV, JSON Lines, Parquet, Feather,
    Excel, Stata, SPSS or SAS file, a SQLite or DuckDB database, a folder or quoted glob of files, or - for standard
    input.
    """


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
    try:
        _invoke(arguments)
    except click.exceptions.Exit as finished:
        return finished.exit_code
    except SystemExit as stopped:
        return stopped.code if isinstance(stopped.code, int) else 0
    except GateTripped as gate:
        return _say(f"Failed: {gate}", 1)
    except click.exceptions.NoArgsIsHelpError as usage:
        return _say(usage.format_message(), 2)
    except click.UsageError as usage:
        command = usage.ctx.command_path if usage.ctx else "regdiag"
        return _say(f"Error: {' '.join(usage.format_message().split())} See '{command} --help'.", 2)
    except UserError as error:
        return _say(f"Error: {error.message}", 2)
    except Undefined as reason:
        return _say(f"Error: {sentence(str(reason))}", 2)
    except MemoryError:
        return _say("Error: Out of memory. Lower --memory or --threads, or use fewer design columns.", 2)
    except BrokenPipeError:
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception:
        return stopped_status() or _say(
            f"{traceback.format_exc()}This is a bug in regdiag {__version__}. Please report it.", 70
        )
    return 0


def _invoke(arguments: Sequence[str]) -> None:
    """click's own `main` would turn a closed pipe and Ctrl-C into status 1, which here means a tripped gate."""
    if os.environ.get(completion.VARIABLE):
        raise click.exceptions.Exit(completion.answer_shell(regdiag))
    with regdiag.make_context("regdiag", list(arguments)) as context:
        context.meta["arguments"] = list(arguments)
        regdiag.invoke(context)


def _say(message: str, status: int) -> int:
    with contextlib.suppress(OSError):  # standard error may be closed too
        print(printable_lines(spell(message, Flags())), file=sys.stderr, flush=True)
    return status
