from pathlib import Path

import click

from minewater.cli.common import site_argument


@click.command("run")
@site_argument
def command(site_path: Path) -> None:
    """Run the daemon until it is stopped."""
    from minewater.daemon.service import Daemon, serve
    from minewater.site import load_site

    serve(Daemon(load_site(site_path)))
