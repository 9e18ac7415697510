from pathlib import Path

import click

from minewater.cli.common import site_argument, warn
from minewater.cli.terminal import say


@click.command("check")
@site_argument
def command(site_path: Path) -> None:
    """Validate a site file, with its models and secrets."""
    from minewater.daemon.setup import Setup
    from minewater.daemon.sinks.coverage import unrouted
    from minewater.quantities import QUANTITIES, is_signal
    from minewater.settings import suggest
    from minewater.site import load_site

    site = load_site(site_path)
    setup = Setup(site)
    for name, model in setup.catalog.source.items():
        if model.uses_mine and not site.stations[name].mine:
            warn([f"stations.{name}: its model answers better when it is given the `mine`"])
    for rule in site.rules:
        for name in rule.signals:
            if name not in QUANTITIES and not is_signal(name):
                hint = suggest(name, list(QUANTITIES)) or "a feed must send exactly that name"
                warn([f"rule {rule.id}: {name} is not a standard quantity: {hint}"])
    for gap in unrouted(site):
        say(gap, err=True)
    print(f"{site.about.name} is valid.")
    print(f"Stations: {len(site.stations)}")
    print(f"Rules: {', '.join(rule.id for rule in site.all_rules())}")
    print(f"Sinks: {', '.join(sink.name for sink in setup.sinks) or 'none'}")
