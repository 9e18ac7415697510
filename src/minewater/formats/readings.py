"""The one reader of files: `read`, `send`, `replay`, training and the watched folder all use it."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, tzinfo
from pathlib import Path

from minewater.core.errors import UserError
from minewater.core.readings import Rejected
from minewater.core.words import say
from minewater.formats import vendors
from minewater.formats.chunks import OPENING_BYTES, Chunk, Intake, Resume, checksum, joined
from minewater.formats.header import TIME_ROLES
from minewater.formats.json_readings import is_json, json_chunks
from minewater.formats.table import Table, sheet_tables
from minewater.formats.table_readings import table_chunks
from minewater.formats.tally import Tally
from minewater.formats.text import MAX_FILE_BYTES, Place, check_size, is_parquet, open_text
from minewater.formats.vendors.esdat import companion_of, is_companion
from minewater.formats.workbook import is_workbook
from minewater.site.hints import Hints, setting

__all__ = ["Chunk", "Resume", "companion_of", "is_companion", "read_chunks", "read_readings"]


def read_chunks(
    path: Path,
    hints: Hints,
    site_zone: tzinfo = UTC,
    stations: Collection[str] | None = None,
    resume: Resume | None = None,
    growing: bool = False,
) -> Iterator[Chunk]:
    """Read a file in its own order. With `stations`, readings of any other are rejected.

    Given a chunk's `resume`, reading goes on after that chunk, or starts again if another file has
    taken this one's name. With `growing`, a last line that has no end is left for next time, and a
    file that has no rows yet is no error. Raises UserError, even after some chunks.
    """
    try:
        if resume is None or not resume.fits(path):
            resume = Resume()
        if resume.all_read:
            return
        size, fresh = path.stat().st_size, resume.position == "0"
        check_size(path, resume.size + MAX_FILE_BYTES)
        notes: list[str] = []
        empty, tally = True, Tally()
        for chunk in _chunks(path, Intake(hints, site_zone, stations, resume), resume, growing):
            mark = chunk.resume
            mark.size, mark.checked_bytes = (
                size,
                size if mark.all_read else min(size, OPENING_BYTES),
            )
            mark.checksum = checksum(path, mark.checked_bytes)
            if empty := empty and not chunk.readings and not chunk.rejected:
                notes += chunk.notes
                tally.add(chunk.tally)
            yield chunk
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeError as error:
        raise UserError(f"{path}: {error}: check {setting('encoding')}") from None
    if empty and fresh and not growing:
        raise UserError("; ".join([say("file-empty", path=path), *notes[:5], str(tally)]))


def read_readings(
    path: Path, hints: Hints, site_zone: tzinfo = UTC, stations: Collection[str] | None = None
) -> Chunk:
    """A whole file at once."""
    return joined(read_chunks(path, hints, site_zone, stations))


def without_companions(paths: Sequence[Path]) -> Sequence[Path]:
    """A file that only describes another is read with that one."""
    return [path for path in paths if not is_companion(path)] or paths


def _chunks(path: Path, intake: Intake, resume: Resume, growing: bool) -> Iterator[Chunk]:
    if is_companion(path):
        raise UserError(f"{path} only describes ESdat samples: read the Chemistry file beside it")
    if is_workbook(path):
        yield _workbook(path, intake)
        return
    if is_parquet(path):
        from minewater.formats.arrow_csv import parquet_as_text

        with parquet_as_text(path) as text:
            table = Table(text, intake.hints, intake.stations or ())
            for chunk in () if table.is_empty else table_chunks(table, intake, path.stem, Resume()):
                chunk.resume = Resume()  # it has no place to go on from
                yield chunk
        yield Chunk(resume=Resume(all_read=True))
        return
    text = open_text(path, intake.hints.encoding, growing)
    place, head = Place(int(resume.position), resume.line), text.head()
    if plain := vendors.as_table(path, text):
        whole = joined(table_chunks(Table(plain, intake.hints), intake, path.stem, Resume()))
        whole.resume = Resume(all_read=True)
        yield whole
        return
    if is_json(path, head):
        yield from json_chunks(path, text, intake, place)
        return
    young = growing and head.count("\n") < 2 and path.stat().st_size < OPENING_BYTES
    if young and not intake.hints.header:
        return  # its header is still being written
    table = Table(text, intake.hints, intake.stations or ())
    if table.is_empty and growing:
        return
    if table.is_empty and not place.position and head.count("\n") < 200:
        raise UserError(say("file-no-rows", path=path))
    yield from table_chunks(table, intake, path.stem, resume)


def _workbook(path: Path, intake: Intake) -> Chunk:
    """One chunk, since a workbook has no place to go on from. Its size is limited instead."""
    tables, notes = sheet_tables(path, intake.hints, intake.stations or ())
    chunks, failures = [Chunk(notes=notes)], []
    for sheet, table in tables.items():
        # Several sheets are as likely several stations as several years of one.
        by_sheet = sheet in (intake.stations or ()) or (len(tables) > 1 and not intake.stations)
        try:
            chunks.extend(table_chunks(table, intake, sheet if by_sheet else path.stem, Resume()))
        except UserError as error:
            intake.admitted.clear()
            failures.append(str(error))
            if table.layout.has(*TIME_ROLES):  # no cover sheet, so its rows are missed
                chunks.append(Chunk(rejected=[Rejected("format", str(error))]))
    if len(failures) == len(tables):
        raise UserError("; ".join(failures + notes))
    return joined([*chunks, Chunk(notes=failures, resume=Resume(all_read=True))])
