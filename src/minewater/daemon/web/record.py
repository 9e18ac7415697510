"""The routes that read the record: past readings, and a search of the alarms' steps."""

import asyncio
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import msgspec
from aiohttp import web

from minewater.core.batch import Batch
from minewater.core.errors import Damaged, UserError, quote
from minewater.core.events import LEVELS
from minewater.core.readings import Reading
from minewater.core.times import parse_span
from minewater.daemon.export.files import export
from minewater.daemon.export.query import Query, Unknown
from minewater.daemon.runtime import Unavailable
from minewater.daemon.store import journal
from minewater.daemon.web.access import Denied
from minewater.daemon.web.replies import HEADERS, Host, as_json
from minewater.daemon.web.views import read_seq
from minewater.formats.by_time import ByTime
from minewater.formats.json_lines import json_records

MAX_VALUES = 10_000_000
MOST_AT_ONCE = 4
LONGEST_DOWNLOAD_S = 600.0
STEPS_A_PAGE = 1000
HISTORY_KEYS = "station", "quantity", "from", "to", "every", "signals", "flags"
SEARCH_KEYS = "from", "to", "station", "rule", "level", "by", "text", "before"

Result = TypeVar("Result")


class RecordRoutes:
    def __init__(self, host: Host) -> None:
        self._host = host
        # One thread of their own, so that readers never take those that ingest needs.
        self._thread = ThreadPoolExecutor(1, "history")
        self._under_way = 0
        self._stopping = False

    async def stop(self, _: web.Application) -> None:
        self._stopping = True

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/history", self._history, allow_head=False),
            web.get("/api/page/download", self._download, allow_head=False),
            web.get("/api/alarm-steps", self._alarm_steps),
        ]

    async def _history(self, request: web.Request) -> web.StreamResponse:
        query = self._query(request, _parameters(request, HISTORY_KEYS))
        parts = _json_parts(query, self._check_for(request))
        return await self._stream(request, parts, {"Content-Type": "application/json"})

    async def _download(self, request: web.Request) -> web.StreamResponse:
        """What `minewater export` would write."""
        query = self._query(request, dict(request.query))
        headers = {"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": "attachment"}
        return await self._stream(request, _csv_parts(query, self._check_for(request)), headers)

    def _query(self, request: web.Request, given: dict[str, str]) -> Query:
        stations, quantities = (
            list(filter(None, request.query.getall(key, []))) for key in ("station", "quantity")
        )
        start, end, every = map(given.get, ("from", "to", "every"))
        signals, flags = (_is_on(given, key) for key in ("signals", "flags"))
        site = self._host.daemon.site
        return Query(site, stations, quantities, start, end, every, signals, flags)

    def _check_for(self, request: web.Request) -> Callable[[], None]:
        def check() -> None:
            if self._stopping or request.transport is None or request.transport.is_closing():
                raise Unavailable("the daemon is stopping, or the connection has closed")

        return check

    async def _stream(
        self, request: web.Request, parts: Generator[bytes, None, None], headers: dict[str, str]
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers=HEADERS | headers)
        with self._turn():
            part = await self._run(lambda: next(parts))  # any fault shows before the first
            try:
                async with asyncio.timeout(LONGEST_DOWNLOAD_S):
                    await response.prepare(request)
                    while part:
                        await response.write(part)
                        part = await self._run(lambda: next(parts, b""))
            except (ConnectionError, TimeoutError):
                if request.transport:
                    request.transport.abort()
            finally:
                self._thread.submit(parts.close)
        return response

    async def _alarm_steps(self, request: web.Request) -> web.Response:
        site, given = self._host.daemon.site, _parameters(request, SEARCH_KEYS)
        if given.get("level", LEVELS[0]) not in LEVELS:
            raise Denied(400, f"give `level` as one of {', '.join(LEVELS)}")
        with self._turn():
            start, end = parse_span(given.get("from"), given.get("to"), site.zone)
            words = {key: given.get(key) for key in ("station", "rule", "level", "by", "text")}
            search, before = journal.Search(start, end, **words), read_seq(request, "before")
            steps = await self._run(
                lambda: journal.alarm_steps(site.about.state_dir, search, before, STEPS_A_PAGE + 1)
            )
        page = [alarm.to_json(site.zone) | {"seq": seq} for seq, alarm in steps[:STEPS_A_PAGE]]
        return as_json({"steps": page, "more": len(steps) > STEPS_A_PAGE})

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if self._under_way >= MOST_AT_ONCE:
            raise Unavailable("too many readers of the record are waiting")
        self._under_way += 1
        try:
            yield
        except Damaged as error:
            raise Unavailable(str(error)) from None
        except UserError as error:
            raise Denied(404 if isinstance(error, Unknown) else 400, str(error)) from None
        finally:
            self._under_way -= 1

    async def _run(self, job: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, job)


def _parameters(request: web.Request, known: tuple[str, ...]) -> dict[str, str]:
    """A misspelt one would otherwise widen the answer unseen. An empty one is not given."""
    for key in request.query.keys() - set(known):
        raise Denied(400, f"there is no parameter {quote(key)}: use {', '.join(known)}")
    return {key: value for key, value in request.query.items() if value}


def _is_on(given: dict[str, str], key: str) -> bool:
    if (word := given.get(key, "false").lower()) not in ("true", "false"):
        raise Denied(400, f"give `{key}` as true or false")
    return word == "true"


def _batches(query: Query, check: Callable[[], None]) -> Generator[Batch[Reading], None, None]:
    values = 0
    with closing(query.batches(check)) as batches:
        for batch in batches:
            if (values := values + len(batch.values)) > MAX_VALUES:
                raise UserError(
                    f"that is over {MAX_VALUES:,} values: "
                    "ask for less, add `every`, or use `minewater export`"
                )
            yield batch


def _json_parts(query: Query, check: Callable[[], None]) -> Generator[bytes, None, None]:
    before = b"["
    with ByTime() as readings:
        for batch in _batches(query, check):
            readings.add(batch)
        for batch in readings:
            yield before + msgspec.json.encode(json_records(batch, query.site.zone))[1:-1]
            before = b","
    yield b"]" if readings.count else b"[]"


def _csv_parts(query: Query, check: Callable[[], None]) -> Generator[bytes, None, None]:
    class Watched(Query):
        def batches(self, _: object = None) -> Generator[Batch[Reading], None, None]:
            return _batches(query, check)

    with TemporaryDirectory(prefix="minewater-") as scratch:
        export(Watched(**vars(query)), path := Path(scratch, "readings.csv"))
        with path.open("rb") as file:
            yield from iter(partial(file.read, 2**20), b"")
