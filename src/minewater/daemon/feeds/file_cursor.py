"""Reads a file on from where it was left.

A cursor says how far a file was read, and holds a digest of it as it then was. So a file is known
by its content, under any name. One that matches no cursor is read from its start.
"""

import hashlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from minewater.core.batch import RETRIED, Batch
from minewater.core.errors import UserError
from minewater.core.readings import CLOCK_SKEW_S, Reading, Rejected, too_early
from minewater.core.times import DAY_S, NEVER, format_time
from minewater.core.words import say
from minewater.daemon.feeds.fingerprints import (
    Checksum,
    FileStat,
    digests_of,
    fingerprint,
    has_line_end,
    opening,
)
from minewater.formats.readings import Chunk, Resume, companion_of, is_companion, read_chunks
from minewater.site.feeds import Folder
from minewater.site.file import Site
from minewater.site.hints import Hints

log = logging.getLogger(__name__)

QUIET_SCANS = 5  # unchanged for this many, a file is taken to be whole
HALF_LINE_SCANS = 150  # a logger that buffers has had time to end its line
LOGGER_REFUSAL_S = DAY_S  # nobody can correct a logger's file, so its refused rows are let go


class RefusedRows(Struct, frozen=True):
    """Rows that were refused, and may yet pass."""

    resume: Resume  # from before the first of them
    reason: str
    passes_at: float = NEVER  # of rows from the future, when the first no longer is


class FileCursor(Struct, omit_defaults=True, frozen=True):
    """A stored format."""

    size: int
    digest: bytes
    ends_a_line: bool
    at: float
    resume: Resume | None = None
    grows: bool = False  # a writer that ends its lines has added to it
    lossy_under: bytes = b""  # a digest of the settings, if they left something out
    exported: bool = False  # it is written anew each time, and its last line never ends
    tail_read: bool = False  # that last line has been read, as it now is
    check: Checksum | None = None
    companion: tuple[str, FileStat] | None = None  # the file that it was read with
    refused: RefusedRows | None = None
    early: RefusedRows | None = None
    refused_at: float = 0.0  # when either last gained a row
    opening: bytes = b""  # tells most files apart without reading them again

    def refusal(self, now: float) -> str:
        """Why some of its rows have not been passed on, if that is still to be mended."""
        if self.grows and now > self.refused_at + LOGGER_REFUSAL_S:
            return ""
        return next((left.reason for left in (self.refused, self.early) if left), "")

    def is_due(self, path: Path, stat: FileStat, now: float) -> bool:
        """Whether it needs another look, though it has not changed."""
        if self.companion and FileStat.of(path.with_name(self.companion[0])) != self.companion[1]:
            return True
        passes = self.early and self.early.passes_at <= now
        return bool(passes or (self.check and self.check.is_due(stat, now)))


Cursors = dict[str, FileCursor]  # by path
Clock = Callable[[], float]


class Step(NamedTuple):
    readings: Batch[Reading]
    rejected: list[Rejected]
    cursor: FileCursor  # to be stored with them
    amends: bool = True  # a second look at an old file does not


class FileReader:
    def __init__(self, settings: Folder, site: Site) -> None:
        self._settings = settings
        self._site, self._watched = site, site.watched
        bearing = (
            [getattr(settings, key) for key in Hints.__struct_fields__],
            site.about.timezone,
            sorted(site.stations),
        )
        self._version = hashlib.sha256(repr(bearing).encode()).digest()[:8]

    def steps(
        self, path: Path, stat: FileStat, scans: int, cursors: Cursors, clock: Clock
    ) -> Iterator[Step]:
        """After some `scans` with no change, a last line needs no end, unless a logger's."""
        if is_companion(path):
            return
        own = cursors.get(str(path))
        cursor, old, unchanged = self._resume(path, stat, own, cursors, clock())
        amends = bool(old) or not unchanged
        stored = own if old and own and (old.size, old.digest) == (own.size, own.digest) else None
        for step in self._read(path, cursor, clock, growing=True):
            yield step._replace(amends=amends)
            cursor = stored = step.cursor
        if stored is None:  # it was renamed, or has no rows yet
            yield Step(Batch(), [], cursor)
        elif stored is own and old and (old.check, old.companion) != (own.check, own.companion):
            yield Step(Batch(), [], replace(own, check=old.check, companion=old.companion))
        mended = old and (old.lossy_under != self._version or not (old.grows or unchanged))
        for step in self._look_again(path, cursor, clock, bool(mended)):
            yield step
            cursor = step.cursor

        still = scans >= (1 if cursor.exported else QUIET_SCANS)
        if cursor.ends_a_line or (amends if cursor.tail_read else not still):
            return
        if cursor.grows or ".dat" in map(str.casefold, path.suffixes):
            if scans >= HALF_LINE_SCANS:
                raise UserError(say("half-line", path=path))
            return
        for step in self._read(path, cursor, clock, growing=False):
            # The cursor stays before that line, in case more of it comes after all.
            after = replace(step.cursor, tail_read=True, resume=cursor.resume)
            yield step._replace(cursor=after, amends=amends)

    def _resume(
        self, path: Path, stat: FileStat, own: FileCursor | None, cursors: Cursors, now: float
    ) -> tuple[FileCursor, FileCursor | None, bool]:
        """A cursor to read on from, the old one that it follows, and if the file is unchanged."""
        size, beside = stat.size, companion_of(path)
        companion = beside and (beside.name, FileStat.of(beside))
        cursor = FileCursor(size, *fingerprint(path, size), now, companion=companion or None)
        cursor = replace(cursor, opening=opening(path, size))
        unchanged = own is not None and (own.size, own.digest) == (size, cursor.digest)
        old = self._match(path, size, own, cursors)
        check = None
        if earlier := old or (own if unchanged else None):
            check = Checksum.again(earlier.check, path, earlier.size, stat, now)
            if check is None:  # something between its two ends has been amended
                old, unchanged = None, False
        if old and old.companion != cursor.companion and (old.companion or old.lossy_under):
            old = None
        if check and earlier:
            cursor = replace(cursor, check=check.extended(path, earlier.size, size))
        else:
            cursor = replace(cursor, check=Checksum.again(None, path, size, stat, now))
        if old:
            old = replace(old, check=check, companion=cursor.companion)
            grows = old.grows or (old.ends_a_line and has_line_end(path, old.size, size))
            cursor = replace(cursor, resume=old.resume, grows=grows, lossy_under=old.lossy_under)
            cursor = replace(
                cursor, refused=old.refused, early=old.early, refused_at=old.refused_at
            )
        if own:
            exported = own.exported or not (old or own.ends_a_line or unchanged)
            cursor = replace(cursor, exported=exported, tail_read=own.tail_read and unchanged)
        return cursor, old, unchanged

    def _match(
        self, path: Path, size: int, own: FileCursor | None, cursors: Cursors
    ) -> FileCursor | None:
        """Mended settings get a second look at a file of which the old ones left part out."""
        if not (own and own.size <= size and own.digest == fingerprint(path, own.size)[0]):
            own = self._rotated(path, size, cursors)
        return own if own and (own.grows or own.lossy_under in (b"", self._version)) else None

    def _rotated(self, path: Path, size: int, cursors: Cursors) -> FileCursor | None:
        """The longest logger's file that this one continues, under another name."""
        station = self._station_in_name(path)  # two dry gauges' files are alike, but are not one
        openings, digest_at = (b"", opening(path, size)), digests_of(path)
        same = (
            cursor
            for name, cursor in cursors.items()
            if cursor.grows and cursor.opening in openings and cursor.size <= size
            if cursor.digest == digest_at(cursor.size)
            if station in ("", self._station_in_name(Path(name)) or station)
        )
        return max(same, key=lambda cursor: cursor.size, default=None)

    def _station_in_name(self, path: Path) -> str:
        named = path.name.partition(".")[0]  # also once rotated, as sump.dat.1
        return named if named in self._site.stations else ""

    def _read(self, path: Path, cursor: FileCursor, clock: Clock, growing: bool) -> Iterator[Step]:
        nothing_kept = ""
        for chunk in self._chunks(path, cursor.resume, clock, growing):
            for note in chunk.notes:
                log.warning("%s", note)
            rejected, after = chunk.rejected, self._with_refused(cursor, cursor.resume, chunk)
            all_left_out = chunk.rows_left_out and (cursor.ends_a_line or not growing)
            if not (cursor.resume or chunk.readings or after.early) and (rejected or all_left_out):
                nothing_kept = nothing_kept or (rejected[0].reason if rejected else chunk.notes[-1])
                continue
            lossy_under = self._version if rejected or chunk.notes else cursor.lossy_under
            refused_at = (
                clock() if rejected or self._watched & chunk.lost.keys() else cursor.refused_at
            )
            cursor = replace(
                after, resume=chunk.resume, lossy_under=lossy_under, refused_at=refused_at
            )
            yield Step(chunk.readings, rejected, cursor)
        if nothing_kept and cursor.resume is None:
            raise UserError(nothing_kept)

    def _look_again(
        self, path: Path, cursor: FileCursor, clock: Clock, mended: bool
    ) -> Iterator[Step]:
        """Pass on refused rows that are no longer in the future, or that a change has mended."""
        if cursor.refused and mended:
            left, fresh = cursor.refused, replace(cursor, refused=None, lossy_under=self._version)
        elif cursor.early and cursor.early.passes_at <= clock():
            left, fresh = cursor.early, replace(cursor, early=None)
        else:
            return
        before = left.resume
        for chunk in self._chunks(path, before, clock, growing=not cursor.tail_read):
            fresh, before = self._with_refused(fresh, before, chunk), chunk.resume
            if left is cursor.early:
                chunk.readings.rows["marks"] |= RETRIED
                yield Step(chunk.readings, [], cursor, False)
            else:  # rules have not yet seen the mended rows that are from the future
                yield Step(chunk.readings, [r for r in chunk.rejected if r.values], cursor, False)
        yield Step(
            Batch(), [], replace(fresh, refused=cursor.refused) if left is cursor.early else fresh
        )

    def _with_refused(self, cursor: FileCursor, before: Resume | None, chunk: Chunk) -> FileCursor:
        early = [(each.time or 0, each.reason) for each in chunk.rejected if each.values]
        reasons = [each.reason for each in chunk.rejected if not each.values]
        reasons += [why for name, why in chunk.lost.items() if name in self._watched]
        if reasons:
            resume = cursor.refused.resume if cursor.refused else before or Resume()
            more = f" ({say('and-more', count=len(reasons) - 1)})" * (len(reasons) > 1)
            cursor = replace(cursor, refused=RefusedRows(resume, reasons[0] + more))
        if early:
            time, reason = min(early)
            new = RefusedRows(before or Resume(), reason, time - CLOCK_SKEW_S)
            old = cursor.early or new
            first = old if old.passes_at <= new.passes_at else new
            cursor = replace(cursor, early=replace(first, resume=old.resume))
        return cursor

    def _chunks(
        self, path: Path, resume: Resume | None, clock: Clock, growing: bool
    ) -> Iterator[Chunk]:
        """As they arrive now, so with the rows that are from the future refused."""
        hints, site = self._settings, self._site
        if not hints.station and (named := self._station_in_name(path)):
            hints = replace(hints, station=named)
        for chunk in read_chunks(path, hints, site.zone, site.stations, resume, growing):
            now, rows = clock(), chunk.readings.rows
            rows["received"], kept = now, rows["time"] <= now
            for number in np.flatnonzero(~kept).tolist():
                reading = chunk.readings.row(number)
                stamp = f"{format_time(reading.time, site.zone)} in {path}"
                if early := too_early(reading, now, stamp):
                    chunk.rejected.append(early)
                kept[number] = not early
            chunk.readings = chunk.readings.take(kept)
            chunk.rejected = [replace(each, received=now) for each in chunk.rejected]
            yield chunk
