import os
import traceback
from pathlib import Path

import click

from minewater.cli.common import site_argument
from minewater.cli.terminal import say
from minewater.core.errors import UserError


@click.command("worker")
@site_argument
@click.option("--child", is_flag=True, hidden=True, help="Take orders from standard input.")
def command(site_path: Path, child: bool) -> None:
    """Run one more Kafka worker. It needs neither the state folder nor the HTTP port."""
    import asyncio

    from minewater.daemon.signals import on_hangup, stop_requested
    from minewater.models.catalog import Catalog
    from minewater.site.last_good import SiteFile

    site_file = SiteFile(site_path)
    (site, _), fault = site_file.start(lambda site: (site, Catalog.load(site)))
    if fault:
        say(f"The last good settings are running, because of {fault}", err=True)
    if site.kafka is None:
        raise UserError(f"{site_path} has no [kafka] table: an embedded site needs only `run`")

    from minewater.daemon.kafka.child import obey_console
    from minewater.daemon.kafka.worker import Worker

    worker = Worker(site, site.kafka, site_file.load)

    async def work() -> None:
        status, stop = 1, stop_requested()
        on_hangup(worker.reload)
        if child:
            obey_console(worker.reload, stop.set)
        try:
            await worker.run(stop)
            status = 0
        except UserError as error:
            say(f"Error: {error}", err=True)
        except BaseException:
            traceback.print_exc()
        os._exit(status)  # Faust's threads can outlive it, and would leave a live-looking husk

    asyncio.run(work())
