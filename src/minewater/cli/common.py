"""Options, file reading and printing that several commands share."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minewater.cli.terminal import say, write_json
from minewater.core.errors import UserError

if TYPE_CHECKING:
    from minewater.core.batch import Batch
    from minewater.core.events import Event
    from minewater.core.readings import Reading, Rejected
    from minewater.formats.by_time import ByTime
    from minewater.formats.readings import Chunk
    from minewater.site.file import Site
    from minewater.site.hints import Hints

MOST_WARNINGS = 20

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
site_argument = click.argument("site_path", metavar="SITE", type=click.Path(path_type=Path))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31), default=0, help="The same seed gives the same model."
)
out_option = click.option("--out", type=FOLDER, required=True, help="Folder for the model.")


def _pairs(context: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    pairs = [[part.strip() for part in pair.rpartition("=")] for pair in given]
    if not all(name and said for name, _, said in pairs):
        raise UserError(f"write {option.opts[0]} as {option.metavar}")
    return {name: said for name, _, said in pairs}


def _names(context: click.Context, option: click.Parameter, given: str | None) -> list[str]:
    return [name.strip() for name in given.split(",")] if given else []


_pair_option = functools.partial(click.option, multiple=True, callback=_pairs)
_HINT_OPTIONS = (
    click.option("--station", help="For a file that names none, or only an agency's."),
    _pair_option(
        "--station-name", "station_names", metavar="THEIRS=OURS", help="Rename a station."
    ),
    _pair_option("--column", "columns", metavar="THEIRS=OURS", help="Rename, or =ignore."),
    _pair_option("--unit", "units", metavar="COLUMN=UNIT", help="The unit that a column is in."),
    click.option("--timezone", help="For times with no offset: Asia/Shanghai, or -07:00."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For 01/02/2027."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", help="Such as gbk or cp1252."),
    click.option("--sheet", help="Read only this sheet of a workbook."),
    click.option("--header", callback=_names, metavar="NAME,...", help="For a table with none."),
    click.option("--bad-flag", "bad_flags", multiple=True, help="A quality code that means bad."),
    click.option("--no-data", multiple=True, metavar="MARK", help="A mark for a missing value."),
    click.option("--fetched", metavar="TIME", help="When an Open-Meteo reply was downloaded."),
)


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags for what a file may not say, and pass them on as `hints`."""

    @functools.wraps(command)
    def with_hints(**given: Any) -> None:
        from minewater.site.hints import Hints

        try:
            hints = Hints(**{key: given.pop(key) for key in Hints.__struct_fields__})
        except ValueError as error:
            raise UserError(str(error)) from None
        command(hints=hints, **given)

    for option in reversed(_HINT_OPTIONS):
        with_hints = option(with_hints)
    return with_hints


def read_with_progress(path: Path, hints: Hints, site: Site | None = None) -> Iterator[Chunk]:
    from tqdm import tqdm

    from minewater.formats.readings import read_chunks

    zone, stations = (site.zone, site.stations) if site else (hints.zone or UTC, None)
    size = path.stat().st_size
    with tqdm(
        None, path.name, size, unit="B", unit_scale=True, delay=1, leave=False, disable=None
    ) as bar:
        for chunk in read_chunks(path, hints, zone, stations):
            yield chunk
            bar.update(chunk.resume.bytes_read - bar.n)


@contextmanager
def read_for_site(
    site: Site, paths: Sequence[Path], hints: Hints, refuse: Callable[[list[Rejected]], None]
) -> Iterator[ByTime]:
    """Several files' readings, merged by time. All are read first, so a bad file starts nothing."""
    from minewater.formats.by_time import ByTime
    from minewater.formats.readings import without_companions

    notes = Warnings()
    with ByTime() as readings:
        for path in without_companions(paths):
            for chunk in read_with_progress(path, hints, site):
                readings.add(chunk.readings)
                notes.add(chunk.notes)
                refuse(chunk.rejected)
        notes.show()
        yield readings


def read_alone(path: Path, hints: Hints, explain: bool = False) -> Iterator[Batch[Reading]]:
    """One file's readings, in parts. What was left out is then told on standard error."""
    from minewater.formats.tally import Tally

    tally, reasons, kept = Tally(), Warnings(), 0
    columns: list[str] = []
    notes: list[str] = []
    for chunk in read_with_progress(path, hints):
        yield chunk.readings
        kept += len(chunk.readings)
        tally.add(chunk.tally)
        columns += chunk.columns
        notes += chunk.notes
        reasons.add_rejected(chunk.rejected)
    if not kept:
        raise UserError(reasons.first[0])
    if explain:
        for message in dict.fromkeys(columns + notes):
            say(message, err=True)
    else:
        warn(notes)
    reasons.show()
    if explain:
        say(f"{path}: {tally}", err=True)


class Warnings:
    """Keeps the first few, and counts the rest."""

    def __init__(self) -> None:
        self.first: list[str] = []
        self.count = 0

    def add(self, messages: Sequence[str]) -> None:
        self.first += messages[: MOST_WARNINGS - len(self.first)]
        self.count += len(messages)

    def add_rejected(self, rejected: Sequence[Rejected]) -> None:
        self.add([each.reason for each in rejected])

    def show(self) -> None:
        warn(self.first, self.count)


def warn(messages: Sequence[str], total: int = 0) -> None:
    for message in messages[:MOST_WARNINGS]:
        say(message, err=True)
    if (total := total or len(messages)) > MOST_WARNINGS:
        say(f"… and {total - MOST_WARNINGS} more", err=True)


def print_json(records: Iterable[object]) -> None:
    import msgspec

    for record in records:
        write_json(msgspec.json.encode(record) + b"\n")
    sys.stdout.buffer.flush()


def print_events(events: Iterable[Event], zone: tzinfo, as_json: bool) -> None:
    from minewater.core.events import describe

    if as_json:
        print_json(event.to_json(zone) for event in events)
    else:
        for event in events:
            print(describe(event, zone))
