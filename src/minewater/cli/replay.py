from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minewater.cli import common
from minewater.core.errors import UserError

if TYPE_CHECKING:
    from minewater.site.hints import Hints


@click.command("replay")
@common.site_argument
@click.argument("paths", metavar="FILE...", type=common.FILE, nargs=-1, required=True)
@common.json_option
@common.file_options
def command(site_path: Path, paths: tuple[Path, ...], as_json: bool, hints: Hints) -> None:
    """Run history through the engine and sum up its alarms. Sends and stores nothing.

    With --json, print every event instead.
    """
    from tqdm import tqdm

    from minewater.cli.backtest import print_backtest
    from minewater.core.events import Alarm
    from minewater.core.readings import Reading
    from minewater.models.catalog import Catalog
    from minewater.processors.backtest import Backtest
    from minewater.processors.engine import Engine
    from minewater.processors.replay import replay
    from minewater.site.file import load_site

    site = load_site(site_path)
    engine = Engine(site, Catalog.load(site))
    contents = common.read_for_site(site, paths, hints)
    if as_json:
        common.print_events(contents.rejected, site.zone, as_json)
    if not contents.readings:
        raise UserError(f"nothing to replay: {contents.rejected[0].reason}")
    if not as_json:
        common.warn([rejected.reason for rejected in contents.rejected])
    quiet = (as_json and sys.stdout.isatty()) or None  # the events themselves show progress
    readings = tqdm(contents.readings, "Replaying", delay=2, leave=False, disable=quiet)
    events = (event for event in replay(engine, readings) if not isinstance(event, Reading))
    if as_json:
        return common.print_events(events, site.zone, as_json)
    times = [reading.time for reading in contents.readings if not reading.forecast]
    if not times:
        raise UserError("there is nothing to backtest but forecasts: add the observations")
    alarms = (event for event in events if isinstance(event, Alarm))
    print_backtest(Backtest(alarms, times[0], times[-1]), site, len(contents.readings))
