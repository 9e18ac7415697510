from pathlib import Path

import click

from minewater.cli.common import site_argument
from minewater.cli.terminal import say
from minewater.core.errors import UserError


@click.command("test-alarm")
@site_argument
@click.option(
    "--hold",
    "hold_s",
    type=click.FloatRange(0, 600),
    default=0,
    metavar="SECONDS",
    help="Wait before clearing the test, so that PagerDuty and Alertmanager call someone.",
)
def command(site_path: Path, hold_s: float) -> None:
    """Send a test message down every route."""
    import asyncio

    from minewater.daemon.sinks import build_channels
    from minewater.daemon.sinks.drill import drill
    from minewater.site.file import load_site

    def report(name: str, outcome: str) -> None:
        say(f"{name}: {outcome}")

    site = load_site(site_path)
    if not (channels := build_channels(site)):
        raise UserError(f"{site_path} has no channel: add one, such as [[webhooks]]")
    if not asyncio.run(drill(site.about.name, channels, hold_s, report)):
        raise SystemExit(1)
    say("Each service took the test. Now check that it reached a person.", err=True)
