from typing import Any

import click

from regdiag.cli.help import Command
from regdiag.cli.options import shared_parameters


@click.command(cls=Command, short_help="Choose among a model's terms.", examples={})
@shared_parameters()
def select(**typed: Any) -> None:
    """Choose among a model's terms."""
    raise NotImplementedError
