from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minewater.cli import common
from minewater.cli.terminal import write_json
from minewater.core.errors import UserError

if TYPE_CHECKING:
    from minewater.site.hints import Hints


@click.command("replay")
@common.site_argument
@click.argument("paths", metavar="FILE...", type=common.FILE, nargs=-1, required=True)
@click.option(
    "--accept-after",
    metavar="DURATION",
    help="Accept a lasting intrusion, surge or unexplained flow after so long, such as 7d.",
)
@common.json_option
@common.file_options
def command(
    site_path: Path, paths: tuple[Path, ...], accept_after: str | None, as_json: bool, hints: Hints
) -> None:
    """Run history through the engine and sum up its alarms. Sends and stores nothing.

    With --json, print every event instead.
    """
    from tqdm import tqdm

    from minewater.cli.backtest import print_backtest
    from minewater.core.batch import FORECAST, Batch
    from minewater.core.events import Alarm
    from minewater.core.readings import Reading, Rejected
    from minewater.core.times import NEVER, parse_duration
    from minewater.formats.json_lines import json_lines
    from minewater.models.catalog import Catalog
    from minewater.processors.backtest import Backtest
    from minewater.processors.engine import Engine
    from minewater.processors.replay import replay
    from minewater.site.file import load_site

    try:
        accept_after_s = NEVER if accept_after is None else parse_duration(accept_after)
    except ValueError as error:
        raise UserError(f"--accept-after: {error}") from None
    site = load_site(site_path)
    engine = Engine(site, Catalog.load(site))
    reasons = common.Warnings()

    def refuse(rejected: list[Rejected]) -> None:
        reasons.add_rejected(rejected)
        if as_json:
            common.print_events(rejected, site.zone, as_json)

    alarms: list[Alarm] = []
    start, end = NEVER, -NEVER  # of the observations
    quiet = (as_json and sys.stdout.isatty()) or None  # the events themselves show progress
    with (
        common.read_for_site(site, paths, hints, refuse) as readings,
        tqdm(None, "Replaying", readings.count, delay=2, leave=False, disable=quiet) as bar,
    ):
        if not readings.count:
            raise UserError(f"nothing to replay: {reasons.first[0]}")
        if not as_json:
            reasons.show()

        def batches() -> Iterator[Batch[Reading]]:
            nonlocal start, end
            for batch in readings:
                times = batch.rows["time"][batch.rows["marks"] & FORECAST == 0]
                start, end = float(times.min(initial=start)), float(times.max(initial=end))
                yield batch
                bar.update(len(batch))

        for events in replay(engine, batches(), accept_after_s):
            if as_json:
                write_json(json_lines(events, site.zone, readings=False))
            else:
                alarms += events.each(Alarm)
    sys.stdout.flush()
    if as_json:
        return
    if start == NEVER:
        raise UserError("there is nothing to backtest but forecasts: add the observations")
    print_backtest(Backtest(alarms, start, end), site, readings.count)
