"""Reads a file on from where it was left.

A mark says how far a file was read, and holds a digest of it as it then was. So a file is known by
its content, under any name. One that matches no mark is read from its start.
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
from minewater.daemon.feeds.digests import (
    Check,
    Sight,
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


class Leftover(Struct, frozen=True):
    """Rows that were refused, and may yet pass."""

    resume: Resume  # from before the first of them
    reason: str
    passes_at: float = NEVER  # of rows from the future, when the first no longer is


class FileProgress(Struct, omit_defaults=True, frozen=True):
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
    check: Check | None = None
    companion: tuple[str, Sight] | None = None  # the file that it was read with
    refused: Leftover | None = None
    early: Leftover | None = None
    refused_at: float = 0.0  # when either last gained a row
    opening: bytes = b""  # tells most files apart without reading them again

    def refusal(self, now: float) -> str:
        """Why some of its rows have not been passed on, if that is still to be mended."""
        if self.grows and now > self.refused_at + LOGGER_REFUSAL_S:
            return ""
        return next((left.reason for left in (self.refused, self.early) if left), "")

    def is_due(self, path: Path, sight: Sight, now: float) -> bool:
        """Whether it needs another look, though it has not changed."""
        if self.companion and Sight.of(path.with_name(self.companion[0])) != self.companion[1]:
            return True
        passes = self.early and self.early.passes_at <= now
        return bool(passes or (self.check and self.check.is_due(sight, now)))


Marks = dict[str, FileProgress]  # by path
Clock = Callable[[], float]


class Step(NamedTuple):
    readings: Batch[Reading]
    rejected: list[Rejected]
    mark: FileProgress  # to be stored with them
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
        self, path: Path, sight: Sight, scans: int, marks: Marks, clock: Clock
    ) -> Iterator[Step]:
        """After some `scans` with no change, a last line needs no end, unless a logger's."""
        if is_companion(path):
            return
        own = marks.get(str(path))
        mark, old, unchanged = self._resume(path, sight, own, marks, clock())
        amends = bool(old) or not unchanged
        stored = own if old and own and (old.size, old.digest) == (own.size, own.digest) else None
        for step in self._read(path, mark, clock, growing=True):
            yield step._replace(amends=amends)
            mark = stored = step.mark
        if stored is None:  # it was renamed, or has no rows yet
            yield Step(Batch(), [], mark)
        elif stored is own and old and (old.check, old.companion) != (own.check, own.companion):
            yield Step(Batch(), [], replace(own, check=old.check, companion=old.companion))
        mended = old and (old.lossy_under != self._version or not (old.grows or unchanged))
        for step in self._look_again(path, mark, clock, bool(mended)):
            yield step
            mark = step.mark

        still = scans >= (1 if mark.exported else QUIET_SCANS)
        if mark.ends_a_line or (amends if mark.tail_read else not still):
            return
        if mark.grows or ".dat" in map(str.casefold, path.suffixes):
            if scans >= HALF_LINE_SCANS:
                raise UserError(f"{path} ends in half a line: end that line, or remove it")
            return
        for step in self._read(path, mark, clock, growing=False):
            # The mark stays before that line, in case more of it comes after all.
            after = replace(step.mark, tail_read=True, resume=mark.resume)
            yield step._replace(mark=after, amends=amends)

    def _resume(
        self, path: Path, sight: Sight, own: FileProgress | None, marks: Marks, now: float
    ) -> tuple[FileProgress, FileProgress | None, bool]:
        """A mark to read on from, the old one that it follows, and if the file is unchanged."""
        size, beside = sight.size, companion_of(path)
        companion = beside and (beside.name, Sight.of(beside))
        mark = FileProgress(size, *fingerprint(path, size), now, companion=companion or None)
        mark = replace(mark, opening=opening(path, size))
        unchanged = own is not None and (own.size, own.digest) == (size, mark.digest)
        old = self._match(path, size, own, marks)
        check = None
        if earlier := old or (own if unchanged else None):
            check = Check.again(earlier.check, path, earlier.size, sight, now)
            if check is None:  # something between its two ends has been amended
                old, unchanged = None, False
        if old and old.companion != mark.companion and (old.companion or old.lossy_under):
            old = None
        if check and earlier:
            mark = replace(mark, check=check.extended(path, earlier.size, size))
        else:
            mark = replace(mark, check=Check.again(None, path, size, sight, now))
        if old:
            old = replace(old, check=check, companion=mark.companion)
            grows = old.grows or (old.ends_a_line and has_line_end(path, old.size, size))
            mark = replace(mark, resume=old.resume, grows=grows, lossy_under=old.lossy_under)
            mark = replace(mark, refused=old.refused, early=old.early, refused_at=old.refused_at)
        if own:
            exported = own.exported or not (old or own.ends_a_line or unchanged)
            mark = replace(mark, exported=exported, tail_read=own.tail_read and unchanged)
        return mark, old, unchanged

    def _match(
        self, path: Path, size: int, own: FileProgress | None, marks: Marks
    ) -> FileProgress | None:
        """Mended settings get a second look at a file of which the old ones left part out."""
        if not (own and own.size <= size and own.digest == fingerprint(path, own.size)[0]):
            own = self._rotated(path, size, marks)
        return own if own and (own.grows or own.lossy_under in (b"", self._version)) else None

    def _rotated(self, path: Path, size: int, marks: Marks) -> FileProgress | None:
        """The longest logger's file that this one continues, under another name."""
        station = self._station_in_name(path)  # two dry gauges' files are alike, but are not one
        openings, digest_at = (b"", opening(path, size)), digests_of(path)
        same = (
            mark
            for name, mark in marks.items()
            if mark.grows and mark.opening in openings and mark.size <= size
            if mark.digest == digest_at(mark.size)
            if station in ("", self._station_in_name(Path(name)) or station)
        )
        return max(same, key=lambda mark: mark.size, default=None)

    def _station_in_name(self, path: Path) -> str:
        named = path.name.partition(".")[0]  # also once rotated, as sump.dat.1
        return named if named in self._site.stations else ""

    def _read(self, path: Path, mark: FileProgress, clock: Clock, growing: bool) -> Iterator[Step]:
        nothing_kept = ""
        for chunk in self._chunks(path, mark.resume, clock, growing):
            for note in chunk.notes:
                log.warning("%s", note)
            rejected, after = chunk.rejected, self._with_leftovers(mark, mark.resume, chunk)
            all_left_out = chunk.rows_left_out and (mark.ends_a_line or not growing)
            if not (mark.resume or chunk.readings or after.early) and (rejected or all_left_out):
                nothing_kept = nothing_kept or (rejected[0].reason if rejected else chunk.notes[-1])
                continue
            lossy_under = self._version if rejected or chunk.notes else mark.lossy_under
            refused_at = (
                clock() if rejected or self._watched & chunk.lost.keys() else mark.refused_at
            )
            mark = replace(
                after, resume=chunk.resume, lossy_under=lossy_under, refused_at=refused_at
            )
            yield Step(chunk.readings, rejected, mark)
        if nothing_kept and mark.resume is None:
            raise UserError(nothing_kept)

    def _look_again(
        self, path: Path, mark: FileProgress, clock: Clock, mended: bool
    ) -> Iterator[Step]:
        """Pass on refused rows that are no longer in the future, or that a change has mended."""
        if mark.refused and mended:
            left, fresh = mark.refused, replace(mark, refused=None, lossy_under=self._version)
        elif mark.early and mark.early.passes_at <= clock():
            left, fresh = mark.early, replace(mark, early=None)
        else:
            return
        before = left.resume
        for chunk in self._chunks(path, before, clock, growing=not mark.tail_read):
            fresh, before = self._with_leftovers(fresh, before, chunk), chunk.resume
            if left is mark.early:
                chunk.readings.rows["marks"] |= RETRIED
                yield Step(chunk.readings, [], mark, False)
            else:  # rules have not yet seen the mended rows that are from the future
                yield Step(chunk.readings, [r for r in chunk.rejected if r.values], mark, False)
        yield Step(
            Batch(), [], replace(fresh, refused=mark.refused) if left is mark.early else fresh
        )

    def _with_leftovers(
        self, mark: FileProgress, before: Resume | None, chunk: Chunk
    ) -> FileProgress:
        early = [(each.time or 0, each.reason) for each in chunk.rejected if each.values]
        reasons = [each.reason for each in chunk.rejected if not each.values]
        reasons += [why for name, why in chunk.lost.items() if name in self._watched]
        if reasons:
            resume = mark.refused.resume if mark.refused else before or Resume()
            more = f" (and {len(reasons) - 1} more)" * (len(reasons) > 1)
            mark = replace(mark, refused=Leftover(resume, reasons[0] + more))
        if early:
            time, reason = min(early)
            new = Leftover(before or Resume(), reason, time - CLOCK_SKEW_S)
            old = mark.early or new
            first = old if old.passes_at <= new.passes_at else new
            mark = replace(mark, early=replace(first, resume=old.resume))
        return mark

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
