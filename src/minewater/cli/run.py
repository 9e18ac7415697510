from pathlib import Path

import click

from minewater.cli.common import site_argument


@click.command("run")
@site_argument
@click.option("--no-worker", is_flag=True, help="On Kafka, run the console alone.")
def command(site_path: Path, no_worker: bool) -> None:
    """Run the daemon until it is stopped. On Kafka, that is the console and one worker."""
    from minewater.daemon.service import Daemon, serve
    from minewater.site import load_site

    site = load_site(site_path)
    if site.kafka and not no_worker:
        from minewater.daemon.kafka.child import keep_worker

        serve(Daemon(site), beside=lambda: keep_worker(site_path))
    else:
        serve(Daemon(site))
