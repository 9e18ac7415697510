from __future__ import annotations

import sys
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minewater.cli.common import FILE, file_options, json_option, print_events, read_alone
from minewater.cli.terminal import write_json

if TYPE_CHECKING:
    from minewater.site.hints import Hints


@click.command("read")
@click.argument("path", metavar="FILE", type=FILE)
@json_option
@file_options
def command(path: Path, as_json: bool, hints: Hints) -> None:
    """Print the readings that a file holds, and what each of its columns became."""
    from minewater.formats.json_lines import json_lines

    zone = hints.zone or UTC
    for readings in read_alone(path, hints, explain=True):
        if as_json:
            write_json(json_lines(readings, zone))
        else:
            print_events(readings, zone, as_json)
        sys.stdout.flush()
