"""What an operator asks of the running daemon."""

import getpass
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from minewater.cli.common import json_option, print_json, site_argument
from minewater.cli.terminal import say
from minewater.core.errors import UserError
from minewater.core.names import folded

LEVEL = click.Choice(["advisory", "warning", "critical"])
rule_argument = click.argument("rule")
id_option = click.option(
    "--id", help="Which one, as `alarms` shows, if several observations stand."
)
note_option = click.option("--note", help="Why, or what was done, for the journal.")
yes_option = click.option("--yes", is_flag=True, help="Replace what is in force without asking.")


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container
        raise click.UsageError("this user has no name: say who you are with --by") from None


def operation(name: str) -> Callable[[Callable[..., None]], click.Command]:
    def declare(function: Callable[..., None]) -> click.Command:
        by = click.option("--by", default=login_name, help="Who, for the journal. Default: you.")
        return click.command(name)(site_argument(click.argument("station")(by(function))))

    return declare


def ask(site_path: Path, route: str, role: str = "operate", **fields: Any) -> Any:
    import asyncio

    from minewater.daemon.client import request
    from minewater.site.last_good import running_site

    body = {key.rstrip("_"): value for key, value in fields.items() if value is not None}
    return asyncio.run(
        request(running_site(site_path), role, route, body if role == "operate" else None)
    )


def ask_before_replacing(site_path: Path, station: str, rule: str, yes: bool) -> None:
    """A script has nobody to ask, so it is only told."""
    try:
        shelves = ask(site_path, "shelves", "view")
    except UserError:  # it may hold only the operate token
        return
    for shelf in shelves:
        if (folded(shelf["station"]), shelf["rule"]) == (folded(station), rule):
            why = " ".join(f"{shelf['by']}: {shelf['note']}".split()).rstrip(":")
            say(f"This replaces what is in force until {shelf['until']} ({why}).", err=True)
            if not yes and sys.stdin.isatty() and sys.stderr.isatty():
                click.confirm("Replace it?", abort=True, err=True)


@click.command("alarms")
@site_argument
@json_option
def alarms(site_path: Path, as_json: bool) -> None:
    """List the standing alarms, those that cleared unacknowledged, and every shelf."""
    listed, shelves = (ask(site_path, route, "view") for route in ("alarms?all=true", "shelves"))
    if as_json:
        # An alarm's own line already says that it is shelved.
        idle = ({"type": "shelf", "status": "shelf"} | s for s in shelves if not s["call_id"])
        return print_json([*listed, *idle])
    for alarm in listed:
        what = f"{alarm['level'].upper()} {alarm['rule']} ({alarm['status']}): {alarm['message']}"
        if alarm["resettable"]:
            what += f" [{alarm['why_resettable']} Reset it with --id {alarm['call_id'][:8]}]"
        print(f"{alarm['time']}  {alarm['station']}  {' '.join(what.split())}")
    if not listed:
        print("No alarm stands.")
    if shelves:
        print(f"\nShelves and maintenance in force: {len(shelves)}.")
    for shelf in shelves:
        why = " ".join(f"{shelf['by']}: {shelf['note']}".split()).rstrip(":")
        print(f"until {shelf['until']}  {shelf['station']}  {shelf['rule']} (shelved by {why})")


@operation("ack")
@rule_argument
@id_option
@note_option
def acknowledge(site_path: Path, **fields: Any) -> None:
    """Acknowledge an alarm, which stops its escalation."""
    ask(site_path, "commands/acknowledge", **fields)
    print("Acknowledged {rule} at {station}.".format(**fields))


@operation("reset")
@rule_argument
@id_option
@note_option
def reset(site_path: Path, **fields: Any) -> None:
    """Stand down an observation, or an alarm whose condition or rule has gone."""
    ask(site_path, "commands/reset", **fields)
    print("Reset {rule} at {station}.".format(**fields))


@operation("shelve")
@rule_argument
@id_option
@click.option("--for", "for_", metavar="DURATION", help="Such as 2h; at most 7d.")
@click.option("--end", is_flag=True, help="Take it off the shelf now.")
@note_option
@yes_option
def shelve(site_path: Path, end: bool, yes: bool, **fields: Any) -> None:
    """Stop a rule's messages at a station for a time."""
    if not (end or fields["id"]):
        ask_before_replacing(site_path, fields["station"], fields["rule"], yes)
    ask(site_path, "commands/unshelve" if end else "commands/shelve", **fields)
    done = (
        "{rule} is off the shelf at {station}."
        if end
        else "Shelved {rule} at {station} for {for_}."
    )
    print(done.format(**fields))


@operation("maintenance")
@click.option("--for", "for_", metavar="DURATION", help="Such as 4h; at most 30d.")
@click.option("--level", type=LEVEL, help="The worst level to mute. Default: warning.")
@click.option("--end", is_flag=True, help="End it now.")
@note_option
@yes_option
def maintenance(site_path: Path, end: bool, yes: bool, **fields: Any) -> None:
    """Stop all of a station's messages, up to a level, for a time."""
    if not end:
        ask_before_replacing(site_path, fields["station"], "maintenance", yes)
    ask(site_path, "commands/end-maintenance" if end else "commands/maintenance", **fields)
    done = "{station} is back in service." if end else "{station} is in maintenance for {for_}."
    print(done.format(**fields))


@operation("observe")
@click.argument("note", metavar="TEXT")
@click.option("--level", type=LEVEL, help="Default: the rule's.")
@click.option("--rule", help="A rule with `observation = true`. Default: the built-in one.")
def observe(site_path: Path, **fields: Any) -> None:
    """Raise an alarm for what someone has seen."""
    ask(site_path, "commands/observe", id=secrets.token_hex(8), **fields)
    print("Recorded at {station}. It stands until it is reset.".format(**fields))


@operation("accept")
@click.option(
    "--rule",
    default="intrusion",
    show_default=True,
    help="Or surge, unexplained-flow, silent, sensor-fault, rejected, weather-gap "
    "or a baseline rule.",
)
def accept(site_path: Path, **fields: Any) -> None:
    """Accept a station's present state as its new normal, and end that alarm."""
    ask(site_path, "commands/accept-normal", **fields)
    print("What {rule} sees at {station} is now its new normal.".format(**fields))


@click.command("reload")
@site_argument
def reload(site_path: Path) -> None:
    """Make the running daemon read the site file, its models and its secrets again."""
    from minewater.site.file import load_site

    try:
        ask(site_path, "commands/reload")
    except UserError as refusal:
        try:
            load_site(site_path)  # with a bad file, the daemon cannot know of a new token either
        except UserError as error:
            raise UserError(f"not reloaded, so the old settings still run: {error}") from None
        raise refusal
    print("Reloaded.")


COMMANDS = alarms, acknowledge, reset, shelve, maintenance, observe, accept, reload
