import sys
from pathlib import Path
from typing import Any

import click

from minewater.cli.common import json_option, print_events, site_argument
from minewater.cli.terminal import say, write_json
from minewater.core.errors import UserError


@click.command("export")
@site_argument
@click.option("--station", "stations", multiple=True, metavar="NAME", help="Default: all.")
@click.option(
    "--quantity",
    "quantities",
    multiple=True,
    metavar="NAME",
    help="A quantity in any spelling, or a signal. Default: all that is measured.",
)
@click.option("--from", "start", metavar="TIME", help="A date, or a time. It is included.")
@click.option(
    "--to", "end", metavar="TIME", help="A date, which is included, or a time, which is not."
)
@click.option("--every", metavar="PERIOD", help="Means, and totals of rain: 1h, 1d, 1w, 1mo, 1y.")
@click.option("--signals", is_flag=True, help="Add all the models' signals.")
@click.option("--flags", is_flag=True, help="Add the quality flags.")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="A .csv, .xlsx or .parquet file."
)
@json_option
def command(site_path: Path, out: Path | None, as_json: bool, **asked: Any) -> None:
    """Print or save readings from the record, while the daemon runs or not."""
    from minewater.daemon.export.query import Query
    from minewater.formats.by_time import ByTime
    from minewater.formats.json_lines import json_lines
    from minewater.site.last_good import running_site

    if out and as_json:
        raise UserError("give --out or --json, and not both")
    query = Query(running_site(site_path), **asked)
    if out:
        from minewater.daemon.export.files import export

        return say(f"{export(query, out):,} readings are in {out}.")
    with ByTime() as readings:
        for batch in query.batches():
            readings.add(batch)
        for batch in readings:
            if as_json:
                write_json(json_lines(batch, query.site.zone))
            else:
                print_events(batch, query.site.zone, as_json)
    sys.stdout.flush()
    if not readings.count:
        say("The record has no such readings.", err=True)
