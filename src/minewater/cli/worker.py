import os
import sys
import threading
import traceback
from pathlib import Path

import click

from minewater.cli.common import site_argument
from minewater.errors import UserError


@click.command("worker")
@site_argument
@click.option("--child", is_flag=True, hidden=True, help="Stop when standard input closes.")
def command(site_path: Path, child: bool) -> None:
    """Run one more Kafka worker. It needs neither the state folder nor the HTTP port."""
    import asyncio
    import signal

    from minewater.daemon.signals import on_hangup, stop_requested
    from minewater.last_good import SiteFile
    from minewater.models.catalog import Catalog

    site_file = SiteFile(site_path)
    (site, _), fault = site_file.start(lambda site: (site, Catalog.load(site)))
    if fault:
        click.echo(f"The last good settings are running, because of {fault}", err=True)
    if site.kafka is None:
        raise UserError(f"{site_path} has no [kafka] table: an embedded site needs only `run`")

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    if child:
        threading.Thread(target=end_with_parent, daemon=True).start()
    from minewater.daemon.kafka.worker import Worker

    worker = Worker(site, site.kafka, site_file.load)

    async def work() -> None:
        status = 1
        on_hangup(worker.reload)
        try:
            await worker.run(stop_requested())
            status = 0
        except UserError as error:
            click.echo(f"Error: {error}", err=True)
        except BaseException:
            traceback.print_exc()
        os._exit(status)  # Faust's threads can outlive it, and would leave a live-looking husk

    asyncio.run(work())
