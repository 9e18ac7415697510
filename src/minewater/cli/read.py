from __future__ import annotations

from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minewater.cli.common import FILE, file_options, json_option, print_events, read_alone

if TYPE_CHECKING:
    from minewater.formats.readings import Hints


@click.command("read")
@click.argument("path", metavar="FILE", type=FILE)
@json_option
@file_options
def command(path: Path, as_json: bool, hints: Hints) -> None:
    """Print the readings that a file holds."""
    print_events(read_alone(path, hints).readings, hints.timezone or UTC, as_json)
