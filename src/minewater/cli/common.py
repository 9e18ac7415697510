"""Options, file reading and printing that several commands share."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minewater.errors import UserError

if TYPE_CHECKING:
    from minewater.events import Event
    from minewater.formats.readings import Contents, Hints
    from minewater.site import Site

MOST_WARNINGS = 20

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
site_argument = click.argument("site_path", metavar="SITE", type=click.Path(path_type=Path))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31), default=0, help="The same seed gives the same model."
)
out_option = click.option("--out", type=FOLDER, required=True, help="Folder for the model.")


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags for what a file may not say, and pass them on as `hints`."""

    @click.option("--station", help="For a file that names none.")
    @click.option("--timezone", help="For times with no offset: Asia/Shanghai, or -07:00.")
    @click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For 01/02/2027.")
    @functools.wraps(command)
    def with_hints(station: str | None, timezone: str | None, date_order: Any, **rest: Any) -> None:
        from minewater.formats.readings import Hints
        from minewater.times import parse_zone

        try:
            zone = parse_zone(timezone) if timezone else None
        except ValueError as error:
            raise UserError(f"--timezone: {error}") from None
        command(hints=Hints(station, zone, date_order), **rest)

    return with_hints


def read_for_site(site: Site, paths: Sequence[Path], hints: Hints) -> Contents:
    """Several files' contents, merged by time."""
    from minewater.formats.readings import Contents, read_readings

    merged = Contents()
    for path in paths:
        contents = read_readings(path, hints, site.zone, site.stations)
        warn(contents.notes)
        merged.readings += contents.readings
        merged.rejected += contents.rejected
    merged.readings.sort(key=lambda reading: reading.time)
    return merged


def read_alone(path: Path, hints: Hints) -> Contents:
    """One file's contents, with what was left out told on standard error."""
    from minewater.formats.readings import read_readings

    contents = read_readings(path, hints, hints.timezone or UTC)
    if not contents.readings:
        raise UserError(contents.rejected[0].reason)
    warn(contents.notes + [rejected.reason for rejected in contents.rejected])
    return contents


def warn(messages: Sequence[str]) -> None:
    for message in messages[:MOST_WARNINGS]:
        click.echo(message, err=True)
    if len(messages) > MOST_WARNINGS:
        click.echo(f"… and {len(messages) - MOST_WARNINGS} more", err=True)


def print_json(records: Iterable[object]) -> None:
    import msgspec

    for record in records:
        sys.stdout.buffer.write(msgspec.json.encode(record) + b"\n")
    sys.stdout.buffer.flush()


def print_events(events: Iterable[Event], zone: tzinfo, as_json: bool) -> None:
    from minewater.events import describe

    if as_json:
        print_json(event.to_json(zone) for event in events)
    else:
        for event in events:
            print(describe(event, zone))
