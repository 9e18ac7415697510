from pathlib import Path

import click

from minewater.cli.common import site_argument


@click.command("run")
@site_argument
@click.option("--no-worker", is_flag=True, help="On Kafka, run the console alone.")
def command(site_path: Path, no_worker: bool) -> None:
    """Run the daemon until it is stopped. On Kafka, that is the console and one worker."""
    from minewater.daemon.host import Host
    from minewater.site.last_good import SiteFile

    host = Host(SiteFile(site_path))
    if host.daemon.site.kafka and not no_worker:
        from minewater.daemon.kafka.child import ChildWorker

        worker = ChildWorker(site_path)
        host.after_reload = worker.reload
        host.serve(beside=worker.keep)
    else:
        host.serve()
