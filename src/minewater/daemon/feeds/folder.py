"""Watches a folder for lab reports, and for logger files that grow and rotate."""

import asyncio
import logging
import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG

import msgspec

from minewater.core.batch import Batch, batch_of, join
from minewater.core.inputs import Input
from minewater.core.times import DAY_S
from minewater.core.words import say
from minewater.daemon.feeds.feed import Feed, Inlet
from minewater.daemon.feeds.file_cursor import (
    HALF_LINE_SCANS,
    QUIET_SCANS,
    Cursors,
    FileCursor,
    FileReader,
    Step,
)
from minewater.daemon.feeds.fingerprints import FileStat
from minewater.daemon.store.database import Store
from minewater.site.feeds import Folder
from minewater.site.file import Site

log = logging.getLogger(__name__)

RETRY_SCANS = 30
REMEMBERED_S = 400 * DAY_S  # a lab's running workbook may be saved only now and then
MOST_LAB_ROWS = 2000
MOST_NAMED = 3
UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", ".filepart", "~")
LITTER = ("thumbs.db", "desktop.ini")


class FolderFeed(Feed):
    patience_s = 0.0  # a file is refused only after it has been still for a while

    def __init__(self, name: str, settings: Folder, site: Site) -> None:
        super().__init__(name, site)
        self._path, self._settings = settings.path.absolute(), settings
        self._reader = FileReader(settings, site)
        self._scans = 0
        self._marks: Cursors = {}
        self._still: dict[Path, tuple[FileStat, int]] = {}  # and for how many scans
        self._refused: dict[Path, str] = {}
        self._failing: dict[Path, int] = {}  # since which scan
        self._pruned_at = 0.0

    async def run(self, inlet: Inlet) -> None:
        while True:
            try:
                await self.scan(inlet)
            except (OSError, sqlite3.OperationalError) as error:
                self._still.clear()
                self.report(say("cannot-watch", path=self._path, why=_why(error)))
            await asyncio.sleep(self._settings.every.seconds)

    async def scan(self, inlet: Inlet) -> None:
        if not self._scans:
            stored = await inlet.disk.run(lambda store: store.seen.file_cursors())
            self._marks = {p: msgspec.msgpack.decode(m, type=FileCursor) for p, m in stored.items()}
        stats, before, cursors = await asyncio.to_thread(self._look), self._still, dict(self._marks)
        self._still = {
            path: (stat, before[path][1] + 1 if before.get(path, (None,))[0] == stat else 0)
            for path, stat in stats.items()
        }
        self._refused = {path: why for path, why in self._refused.items() if path in stats}
        self._failing = {path: since for path, since in self._failing.items() if path in stats}
        due = await asyncio.to_thread(_due, stats, cursors, inlet.clock())
        for path, (stat, scans) in self._still.items():
            # What a refused file lacks, such as its partner or a permission, may have come.
            again = path in self._refused and scans % RETRY_SCANS == 0
            if scans in (0, 1, QUIET_SCANS, HALF_LINE_SCANS) or again or path in due:
                await self._read(inlet, path, stat, scans, cursors)
        if self._scans >= QUIET_SCANS:
            reasons = list(self._refused.values())
            more = [say("and-more", count=len(reasons) - MOST_NAMED)] * (len(reasons) > MOST_NAMED)
            self.report("; ".join(reasons[:MOST_NAMED] + more))
        self._scans += 1
        await self._prune(inlet)

    def _look(self) -> dict[Path, FileStat]:
        """Oldest first, so that a rotated file is finished before its successor."""
        os.scandir(self._path).close()  # glob would take a missing folder for empty
        stats = {}
        for path in self._path.glob(self._settings.pattern):
            name = path.name.casefold()
            if not (name.startswith((".", "~")) or name.endswith(UNFINISHED) or name in LITTER):
                with suppress(FileNotFoundError):
                    if S_ISREG((found := path.stat()).st_mode) and found.st_size:
                        stats[path] = FileStat(found.st_size, found.st_mtime_ns)
        return dict(sorted(stats.items(), key=lambda item: item[1].modified_ns))

    async def _read(
        self, inlet: Inlet, path: Path, stat: FileStat, scans: int, cursors: Cursors
    ) -> None:
        try:
            steps = self._reader.steps(path, stat, scans, cursors, inlet.clock)
            while step := await asyncio.to_thread(next, steps, None):
                await self._pass_on(inlet, path, step)
            cursor = self._marks.get(str(path))
            why = cursor.refusal(inlet.clock()) if cursor else ""
        except sqlite3.OperationalError:
            raise
        except FileNotFoundError:
            return
        except Exception as error:  # no file may stop the watch on the others
            why = _why(error)
        if not why:
            self._refused.pop(path, None)
            self._failing.pop(path, None)
            return
        failed_scans = self._scans - self._failing.setdefault(path, self._scans)
        if scans >= QUIET_SCANS or failed_scans >= RETRY_SCANS:  # a logger's is never still
            self.reported = self.reported and path in self._refused
            self._refused[path] = why if path.name in why else f"{path.name}: {why}"

    async def _pass_on(self, inlet: Inlet, path: Path, step: Step) -> None:
        batch, rejected, cursor, amends = step
        readings = await asyncio.to_thread(list, batch)
        fresh = await inlet.disk.run(lambda store: store.seen.unseen(readings, amends))
        # A logger's rows are many, and come again only if its file is collected anew.
        logged = cursor.grows or len(readings) > MOST_LAB_ROWS
        expires = inlet.clock() + (
            (self.site.about.keep_days or 30) * DAY_S if logged else REMEMBERED_S
        )

        def receipt(store: Store) -> None:
            store.seen.note(readings if amends else fresh, expires)
            store.seen.save_file_cursor(str(path), msgspec.msgpack.encode(cursor))

        parts: list[Batch[Input]] = [batch if fresh == readings else batch_of(fresh)]
        await self.store(inlet, join([*parts, batch_of(rejected)]), receipt)
        self._marks[str(path)] = cursor
        if rejected:
            log.warning("%s: %d rejected, such as %s", self.name, len(rejected), rejected[0].reason)

    async def _prune(self, inlet: Inlet) -> None:
        """A missing file's cursor is kept, as its share may only be unmounted."""
        if abs((now := inlet.clock()) - self._pruned_at) < DAY_S:
            return
        old = [path for path, cursor in self._marks.items() if cursor.at < now - REMEMBERED_S]
        gone = await asyncio.to_thread(lambda: [path for path in old if not Path(path).exists()])
        await inlet.disk.run(lambda store: store.seen.prune(now, gone))
        self._marks = {path: cursor for path, cursor in self._marks.items() if path not in gone}
        self._pruned_at = now


def _due(stats: dict[Path, FileStat], cursors: Cursors, now: float) -> set[Path]:
    known = ((path, cursors.get(str(path))) for path in stats)
    return {path for path, cursor in known if cursor and cursor.is_due(path, stats[path], now)}


def _why(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
