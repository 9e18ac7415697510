import sys
from pathlib import Path
from typing import Any

import click

from minewater.cli.common import json_option, print_events, site_argument
from minewater.core.errors import UserError, quote
from minewater.core.events import LEVELS, SITE_STATION
from minewater.core.names import as_known
from minewater.core.times import parse_span


@click.command("journal")
@site_argument
@click.option("--alarms", "alarms_only", is_flag=True, help="Print alarms only.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the alarms as CSV, for a spreadsheet.")
@click.option("--from", "start", metavar="TIME", help="Only alarm steps from this time or day.")
@click.option(
    "--to", "end", metavar="TIME", help="Only those before this time, or to this day's end."
)
@click.option("--station", help="Only those of this station.")
@click.option("--rule", help="Only those of this rule.")
@click.option("--level", type=click.Choice(LEVELS), help="Only those of this level.")
@click.option("--by", metavar="NAME", help="Only those that this person took.")
@click.option("--text", help="Only those with this in their message or note.")
@json_option
def command(site_path: Path, alarms_only: bool, as_csv: bool, as_json: bool, **asked: Any) -> None:
    """Print the stored readings, signals and rejections, then the alarms.

    With any option that searches, it prints only the alarm steps that it finds.
    """
    from minewater.daemon.store import steps_csv
    from minewater.daemon.store.journal import Search, read_journal
    from minewater.site.last_good import running_site
    from minewater.site.settings import suggest

    site = running_site(site_path)
    asked["station"] = asked["station"] and as_known(asked["station"], site.stations)
    search = Search(*parse_span(asked.pop("start"), asked.pop("end"), site.zone), **asked)
    folder, station = site.about.state_dir, search.station
    known = station in (None, SITE_STATION, *site.stations)
    if station and not (known or any(read_journal(folder, True, Search(station=station)))):
        fix = suggest(station, list(site.stations)) or "see the site file"
        raise UserError(f"the site has no station {quote(station)}: {fix}")
    events = read_journal(folder, alarms_only or as_csv or search != Search(), search)
    if as_csv:
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            file.write(steps_csv.HEADING)
            file.writelines(steps_csv.line(event.to_json(site.zone)) for event in events)
    else:
        print_events(events, site.zone, as_json)
