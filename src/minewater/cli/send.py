from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from minewater.cli import common
from minewater.core.errors import UserError

if TYPE_CHECKING:
    from minewater.core.readings import Reading
    from minewater.formats.by_time import ByTime
    from minewater.site.file import Site
    from minewater.site.hints import Hints

MOST_LISTED = 200


@click.command("send")
@common.site_argument
@click.argument("paths", metavar="FILE...", type=common.FILE, nargs=-1, required=True)
@click.option(
    "--history", is_flag=True, help="Notify only of what still stands, and list the rest."
)
@common.file_options
def command(site_path: Path, paths: tuple[Path, ...], history: bool, hints: Hints) -> None:
    """Publish files to the running daemon or to Kafka, merged by time."""
    import asyncio

    from tqdm import tqdm

    from minewater.daemon.client import publish
    from minewater.site.last_good import running_site

    site = running_site(site_path)
    reasons = common.Warnings()
    with common.read_for_site(site, paths, hints, reasons.add_rejected) as readings:
        seq, sent = _journal_end(site) if history else None, 0
        bar = tqdm(None, "Sending", readings.count, delay=2, leave=False, disable=None)

        def report(count: int, refused: list[tuple[Reading, str]]) -> None:
            nonlocal sent
            sent += count
            bar.update(count)
            records = ((reading.to_json(site.zone), why) for reading, why in refused)
            reasons.add([f"{at['station']} at {at['time']}: {why}" for at, why in records])

        try:
            if site.kafka:
                from minewater.daemon.kafka import publisher

                kept = publisher.publish(site, site.kafka, readings, history, report)
            else:
                kept = asyncio.run(publish(site, readings, history, report))
        finally:
            bar.close()
            if 0 < sent < readings.count:
                common.warn([f"Only the earliest {sent} of {readings.count} readings were sent."])
    if not kept:
        raise UserError(f"no reading was kept: {reasons.first[0]}")
    reasons.show()
    print(f"{kept} readings stored, {reasons.count} rejected in whole or part.")
    if seq is not None:
        _list_alarms(site, seq, readings)


def _journal_end(site: Site) -> int | UserError:
    import asyncio

    from minewater.daemon.client import journal_end

    try:
        return asyncio.run(journal_end(site))
    except UserError as error:  # a sender may lack the view token, or reach only Kafka
        return error


def _list_alarms(site: Site, seq: int | UserError, readings: ByTime) -> None:
    """What history raised and cleared has called nobody, so the sender is shown it."""
    import asyncio
    from datetime import datetime

    from minewater.core.events import LEVELS
    from minewater.core.times import DAY_S
    from minewater.daemon.client import raised_since

    try:
        if isinstance(seq, UserError):
            raise seq
        raised = asyncio.run(raised_since(site, seq))
    except UserError as error:
        return print(f"See `minewater journal --alarms` for what they raised: {error}")
    stations = set(readings.stations)
    stations |= {name for name, own in site.stations.items() if own.weather in stations}
    # A `for` may run out, and a day may end, after the last reading.
    last = readings.last_time + DAY_S
    own = [
        alarm
        for alarm in raised
        if alarm["station"] in stations
        and datetime.fromisoformat(alarm["time"]).timestamp() <= last
    ]
    print(f"Alarms that they raised, now in the journal: {len(own) or 'none'}.")
    own.sort(key=lambda alarm: -LEVELS.index(alarm["level"]))
    for alarm in own[:MOST_LISTED]:
        what = " ".join(f"{alarm['level'].upper()} {alarm['rule']}: {alarm['message']}".split())
        print(f"{alarm['time']}  {alarm['station']}  {what}")
    if len(own) > MOST_LISTED:
        print(f"… and {len(own) - MOST_LISTED} more, in `minewater journal --alarms`.")
