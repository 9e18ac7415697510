import csv
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from minewater.cli.common import json_option, print_events, site_argument
from minewater.core.errors import printable

COLUMNS = "time station rule state level message value unit role by note until action readings"
COLUMNS += " rule_version model_version raised_id id"


@click.command("journal")
@site_argument
@click.option("--alarms", "alarms_only", is_flag=True, help="Print alarms only.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the alarms as CSV, for a spreadsheet.")
@json_option
def command(site_path: Path, alarms_only: bool, as_csv: bool, as_json: bool) -> None:
    """Print the stored readings, signals and rejections, then the alarms."""
    from minewater.daemon.store.journal import read_journal
    from minewater.site.last_good import running_site

    site = running_site(site_path)
    events = read_journal(site.about.state_dir, alarms_only or as_csv)
    if as_csv:
        _print_csv(event.to_json(site.zone) for event in events)
    else:
        print_events(events, site.zone, as_json)


def _print_csv(alarms: Iterable[dict[str, Any]]) -> None:
    # Without the mark at its start, Excel reads Chinese as Latin.
    with open(sys.stdout.fileno(), "w", encoding="utf-8-sig", newline="", closefd=False) as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS.split())
        for alarm in alarms:
            readings = (f"{c['signal']}={c['value']} at {c['time']}" for c in alarm["causes"])
            alarm["readings"] = "; ".join(readings)
            writer.writerow(_inert(alarm[column]) for column in COLUMNS.split())


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula, and a terminal its escape codes."""
    if not isinstance(cell, str):
        return cell
    return printable(f"'{cell}" if cell.lstrip()[:1] in tuple("=+-@") else cell)
