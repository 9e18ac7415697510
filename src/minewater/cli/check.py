from pathlib import Path

import click

from minewater.cli.common import site_argument, warn
from minewater.cli.terminal import say
from minewater.core.errors import UserError, quote
from minewater.core.place import PLACE
from minewater.core.quantities import is_signal
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import read_name
from minewater.site.file import Site, load_site, site_file
from minewater.site.hints import Hints
from minewater.site.permit import doubts_about
from minewater.site.settings import not_standard


@click.command("check")
@site_argument
def command(site_path: Path) -> None:
    """Validate a site file, with its models, secrets and state."""
    from minewater.daemon.setup import Setup
    from minewater.daemon.sinks.coverage import unrouted
    from minewater.daemon.store.damage import examine

    site = load_site(site_path)
    setup = Setup(site)
    for name, model in setup.catalog.source.items():
        if model.uses_mine and not site.stations[name].mine:
            warn([f"stations.{name}: its model answers better when it is given the `mine`"])
        if model.uses_place and not model.knows_place(place := site.stations[name].place):
            keys = ", ".join(key for key in model.extras if key in PLACE)
            why = "its place is partial, or far from every sample" if place else "it has no place"
            warn([f"stations.{name}: {why}. Its model answers better when it is given {keys}"])
    for message in site.formulas.undeclared:
        raise UserError(f"{site_file(site_path)}: {message}")
    _check_signals(site)
    warn(list(doubts_about(site.limits, site.stations)))
    _check_columns(site)
    if site.plan:
        site.plan.read_image()
    if why := examine(site.about.state_dir):
        raise UserError(
            f"the state in {site.about.state_dir} is damaged ({why}): "
            "restore it, or let `minewater run` keep what can be read"
        )
    for gap in unrouted(site):
        say(gap, err=True)
    print(f"{site.about.name} is valid.")
    print(f"Stations: {len(site.stations)}")
    print(f"Rules: {', '.join(rule.id for rule in site.all_rules())}")
    print(f"Sinks: {', '.join(sink.name for sink in setup.sinks) or 'none'}")


def _check_signals(site: Site) -> None:
    declared = {name for own in site.stations.values() for name in own.declared}
    for rule in site.rules:
        for name in rule.signals:
            if name in QUANTITIES or is_signal(name) or name in declared:
                continue
            if meant := read_name(name).resembles:
                raise UserError(
                    f"rule {quote(rule.id)} may never raise: a column {quote(name)} becomes "
                    f'{meant} once its unit is known. Write signal = "{meant}", and give the limit '
                    "its unit. If a feed sends that very name, list it in the station's `measures`"
                )
            warn([f"rule {rule.id}: {not_standard(name)}"])


def _check_columns(site: Site) -> None:
    from minewater.formats.names import meaning

    for name, feed in site.feeds.named():
        if isinstance(feed, Hints):
            remarks = {quote(theirs): meaning(theirs, "", feed).remark for theirs in feed.columns}
            warn(
                [
                    f"the feed {name}, unless its data say more of {theirs}: {remark}"
                    for theirs, remark in remarks.items()
                    if remark
                ]
            )
