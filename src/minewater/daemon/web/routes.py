"""The HTTP server: its guard, and the routes that programs call."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from minewater.core.errors import UserError
from minewater.core.gate import Gate
from minewater.core.inputs import HistoryEnd
from minewater.core.readings import Rejected
from minewater.core.times import format_time
from minewater.daemon import ingest
from minewater.daemon.feeds.line_protocol import LineProtocolFeed
from minewater.daemon.runtime import Unavailable
from minewater.daemon.store import journal
from minewater.daemon.web import openapi
from minewater.daemon.web.access import COMMANDS, Access, Denied
from minewater.daemon.web.commands import CommandRoutes
from minewater.daemon.web.desk import DeskRoutes
from minewater.daemon.web.greetings import Greetings
from minewater.daemon.web.page import Page
from minewater.daemon.web.port import keep_listening
from minewater.daemon.web.record import RecordRoutes
from minewater.daemon.web.replies import HEADERS, Host, as_json, language_of
from minewater.daemon.web.report import ReportRoutes
from minewater.daemon.web.seeps import SeepRoutes
from minewater.daemon.web.sign_in import SignIn
from minewater.daemon.web.views import Views, read_seq
from minewater.site.file import reloaded

SMALL_BODY_BYTES = 2**16
LONGEST_UPLOAD_S = 600.0  # or one whose link has died would keep its room
MOST_BYTES_IN_HAND = 4 * ingest.MAX_BODY_BYTES  # as readings, they take ten times the memory
BAD_BODY = "the request's body was cut short or wrongly compressed"


class Routes:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._page, self._sign_in = Page(host), SignIn(host)
        self._in_hand: dict[int, int] = {}  # bytes, by request
        # More threads would be no quicker, and each would keep the memory that it had used.
        self._parser = ThreadPoolExecutor(1, "posts")
        self.app = web.Application(client_max_size=SMALL_BODY_BYTES, middlewares=[self._guard])
        self.app.on_shutdown.append((record := RecordRoutes(host)).stop)
        self.app.on_shutdown.append((report := ReportRoutes(host)).stop)
        self.app.add_routes(
            [
                web.post("/api/readings", self._readings),
                web.post("/api/v2/write", self._lines),
                web.post("/write", self._lines),
                web.post("/api/history/end", self._end_history),
                web.post(COMMANDS + "reload", self._reload),
                *SeepRoutes(host).routes(),
                *CommandRoutes(host).routes(),
                web.get("/api/stations", self._stations),
                web.get("/api/alarms", self._alarms),
                web.get("/api/shelves", self._shelves),
                web.get("/api/raised", self._raised),
                web.get("/healthz", self._health),
                web.get("/metrics", self._metrics),
                web.get("/api/openapi.json", self._description),
                *record.routes(),
                *report.routes(),
                *Greetings(host).routes(),
                *self._sign_in.routes(),
                *DeskRoutes(host, self._page.edition).routes(),
                *self._page.routes(),
                *Views(host).routes(),
            ]
        )

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            daemon = await self._host.current()
            await self._admit(request, daemon.access, daemon.clock())
            with self._room_for(request):
                response = await handler(request)
        except Denied as denial:
            response = denial.reply(language_of(request))
            if denial.status == 401:
                response = self._sign_in.challenge(request, response)
        except web.RequestPayloadError:
            response = as_json({"error": BAD_BODY}, 400)
        except Unavailable as error:
            response = as_json({"error": str(error)}, 503)
            response.headers["Retry-After"] = "1"
        response.headers.update({**HEADERS, **response.headers})
        return response

    async def _admit(self, request: web.Request, access: Access, now: float) -> None:
        """A reload may also show the token that it is about to bring in."""
        try:
            await access.admit(request, now)
        except Denied as denial:
            if request.path != COMMANDS + "reload":
                raise
            try:
                site = await asyncio.to_thread(self._host.site_file.peek)
                site = reloaded(self._host.daemon.site, site)
                await Access(site.http, site.about.state_dir).admit(request, now)
            except (UserError, OSError):
                raise denial from None

    @contextmanager
    def _room_for(self, request: web.Request) -> Iterator[None]:
        """Uploads are refused before they fill memory. A sensor or an operator always gets in."""
        try:
            self._make_room(request, min(request.content_length or 0, ingest.MAX_BODY_BYTES))
            yield
        finally:
            self._in_hand.pop(id(request), None)

    def _make_room(self, request: web.Request, size: int) -> None:
        self._in_hand[id(request)] = size = max(size, self._in_hand.get(id(request), 0))
        if size > SMALL_BODY_BYTES and sum(self._in_hand.values()) > MOST_BYTES_IN_HAND:
            raise Unavailable("too many large posts are under way")

    async def _body(self, request: web.Request) -> bytes | None:
        """None if it is too large. A chunked or compressed one shows its size only as it comes."""
        parts, size = [], 0
        async for part in request.content.iter_any():
            if (size := size + len(part)) > ingest.MAX_BODY_BYTES:
                return None
            self._make_room(request, size)
            parts.append(part)
        return b"".join(parts)

    async def _readings(self, request: web.Request) -> web.Response:
        def take(body: bytes, now: float) -> ingest.Intake:
            overview, history = self._host.daemon.overview, request.query.get("history") == "true"
            return ingest.take(body, Gate(overview.zone, overview.site.stations, now, history), now)

        # A browser cannot send this type across sites without asking first.
        if request.content_type == "application/json":
            intake = await self._intake(request, take)
        else:
            reason = "send readings with the header `Content-Type: application/json`"
            intake = self._refusal(415, reason)
        if intake.inputs:
            await self._host.submit(intake.inputs)
        return as_json(intake.answer(), intake.status)

    async def _lines(self, request: web.Request) -> web.Response:
        """Answers as InfluxDB does, so that its clients retry what they should and no more."""
        feed = next(f for f in self._host.daemon.feeds if isinstance(f, LineProtocolFeed))
        precision = request.query.get("precision") or "ns"
        intake = await self._intake(request, lambda body, now: feed.take(body, precision, now))
        if intake.inputs:
            await self._host.submit(intake.inputs)
            feed.count(intake.inputs)
        if not intake.rejected:
            return web.Response(status=204)
        reason = f"partial write: {intake.rejected[0]['reason']}"
        return as_json({"error": reason, "code": "invalid", "message": reason}, intake.status)

    async def _intake(
        self, request: web.Request, take: Callable[[bytes, float], ingest.Intake]
    ) -> ingest.Intake:
        clock = self._host.daemon.clock
        if (request.content_length or 0) > ingest.MAX_BODY_BYTES:
            return ingest.too_large(clock())
        try:
            async with asyncio.timeout(LONGEST_UPLOAD_S):
                body = await self._body(request)
        except (web.RequestPayloadError, ConnectionError, TimeoutError):
            return self._refusal(400, BAD_BODY)
        if body is None:
            return ingest.too_large(clock())
        if len(body) <= SMALL_BODY_BYTES:
            return take(body, clock())
        return await asyncio.get_running_loop().run_in_executor(self._parser, take, body, clock())

    def _refusal(self, status: int, reason: str) -> ingest.Intake:
        rejection = Rejected("format", reason, received=self._host.daemon.clock())
        return ingest.Intake.refusal(status, rejection)

    async def _end_history(self, request: web.Request) -> web.Response:
        await self._host.submit([HistoryEnd(self._host.daemon.clock())])
        return as_json({})

    async def _reload(self, request: web.Request) -> web.Response:
        if fault := await self._host.reload():
            raise Denied(409, fault)
        return as_json({})

    async def _stations(self, request: web.Request) -> web.Response:
        return as_json(self._host.daemon.overview.stations())

    async def _alarms(self, request: web.Request) -> web.Response:
        return as_json(self._host.daemon.overview.listing(request.query.get("all") == "true"))

    async def _shelves(self, request: web.Request) -> web.Response:
        return as_json(self._host.daemon.overview.shelves())

    async def _raised(self, request: web.Request) -> web.Response:
        site, after = self._host.daemon.site, read_seq(request, "after")
        last, alarms = await asyncio.to_thread(journal.raised, site.about.state_dir, after)
        return as_json({"seq": last, "alarms": [alarm.to_json(site.zone) for alarm in alarms]})

    async def _health(self, request: web.Request) -> web.Response:
        status = self._host.daemon.status()
        health: dict[str, object] = {"status": status.fault or "ok", "lag_s": status.lag_s}
        if status.checked:
            health["checked"] = format_time(status.checked, self._host.daemon.overview.zone)
            health["partitions"] = status.partitions
        return as_json(health, 503 if status.fault else 200)

    async def _metrics(self, request: web.Request) -> web.Response:
        content_type = "text/plain; version=0.0.4; charset=utf-8"
        body = await self._host.daemon.metrics()
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def _description(self, request: web.Request) -> web.Response:
        return as_json(openapi.describe())


async def listening(
    routes: Routes, host: str, port: int
) -> tuple[str, Callable[[], Awaitable[None]]]:
    """Start to serve. Return the address, and the way to stop."""
    # aiohttp's report of a malformed request quotes its headers, tokens included.
    logging.getLogger("aiohttp.server").addFilter(_not_about_a_malformed_request)
    runner = web.AppRunner(routes.app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        await runner.cleanup()
        raise UserError(
            f"cannot listen on {host}:{port} ({error.strerror}): free that port or choose another"
        ) from None
    shown = f"[{host}]" if ":" in host else host
    port = runner.addresses[0][1]
    keeper = asyncio.create_task(keep_listening(runner, host, port))

    async def stop() -> None:
        keeper.cancel()
        await runner.cleanup()

    return f"http://{shown}:{port}", stop


def _not_about_a_malformed_request(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
