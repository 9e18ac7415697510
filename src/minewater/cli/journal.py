from pathlib import Path

import click

from minewater.cli.common import json_option, print_events, site_argument


@click.command("journal")
@site_argument
@click.option("--alarms", "alarms_only", is_flag=True, help="Print alarms only.")
@json_option
def command(site_path: Path, alarms_only: bool, as_json: bool) -> None:
    """Print the stored readings, signals and rejections, then the alarms."""
    from minewater.daemon.store import read_journal
    from minewater.site import load_site

    site = load_site(site_path)
    print_events(read_journal(site.about.state_dir, alarms_only), site.zone, as_json)
