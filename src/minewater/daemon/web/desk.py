"""The JSON behind the alarm desk: what stands now, the journal and the handover."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from aiohttp import web

from minewater.core.errors import UserError
from minewater.core.events import LEVELS, Alarm
from minewater.core.names import as_known, folded
from minewater.core.times import HOUR_S, parse_span
from minewater.core.words import rule_name
from minewater.daemon.runtime import Unavailable
from minewater.daemon.store import steps_csv
from minewater.daemon.store.schema import opened
from minewater.daemon.store.steps import LAST_SEQ, Search, count_steps, latest_steps
from minewater.daemon.web import figures, live
from minewater.daemon.web.denied import Denied
from minewater.daemon.web.replies import HEADERS, Host, as_json, language_of
from minewater.daemon.web.views import read_seq

JOURNAL_PAGE, DOWNLOAD_PAGE = 100, 2000
HANDOVER_ROWS = 500
SHIFT_S = 12 * HOUR_S
LATEST_LASTS_S = 1.0  # so that many screens cost no more than one

Result = TypeVar("Result")


class DeskRoutes:
    def __init__(self, host: Host, edition: str) -> None:
        self._host = host
        self._edition = edition
        self._reading = asyncio.Lock()
        self._latest: dict[str, Any] = {}
        self._latest_for: object = None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/page/live", self._live),
            web.get("/api/page/journal", self._journal),
            web.get("/api/page/journal.csv", self._download, allow_head=False),
            web.get("/api/page/handover", self._handover),
        ]

    async def _live(self, request: web.Request) -> web.Response:
        daemon, language = self._host.daemon, language_of(request)
        now, troubled, access = daemon.clock(), daemon.overview.troubled(), daemon.access
        version = live.alarms_version(daemon.overview, troubled, language)
        visitor = access.visitor(request, now)
        answer = {
            "now": now,
            "edition": self._edition,
            "loaded": daemon.overview.loaded,
            "visitor": visitor and visitor._asdict(),
            "may_operate": access.may_operate(request, now),
            "has_accounts": access.people.are_named(),
            "takes_commands": access.takes_commands,
            "faults": [fault._asdict() for fault in live.faults(self._host, language)],
            "unheard": daemon.overview.unheard(),
            "version": version,
        }
        if request.query.get("seen") != version:
            answer["alarms"] = live.alarms(daemon.overview, troubled, language)
            answer["shelves"] = live.shelves(daemon.overview, language)
        alarms = [alarm for alarm, _ in live.listed(troubled)]
        held = [(alarm.id, len(alarm.causes), len(alarm.worst)) for alarm in alarms]
        if self._latest_for != (wanted := (held, time.monotonic() // LATEST_LASTS_S)):
            values = figures.latest([*map(figures.as_raised, alarms)], daemon.overview)
            self._latest = {"latest": values, "latest_version": live.digest(values)}
            self._latest_for = wanted
        answer |= self._latest
        if request.query.get("seen_latest") == answer["latest_version"]:
            del answer["latest"]
        return as_json(answer)

    async def _journal(self, request: web.Request) -> web.Response:
        asked = self._search(request), read_seq(request, "before"), JOURNAL_PAGE + 1
        steps = await self._read(lambda db: latest_steps(db, *asked))
        return as_json(
            {
                "steps": self._worded(request, steps[:JOURNAL_PAGE]),
                "more": len(steps) > JOURNAL_PAGE,
                "rules": self._titles(request),
            }
        )

    async def _download(self, request: web.Request) -> web.StreamResponse:
        search, zone = self._search(request), self._host.daemon.site.zone

        def line(alarm: Alarm) -> bytes:
            words = live.worded(alarm, language_of(request))
            return steps_csv.line(alarm.to_json(zone) | words | {"message": words["why"]})

        async def part(before: int) -> tuple[int, bytes]:
            def read(db: sqlite3.Connection) -> tuple[int, bytes]:
                steps = latest_steps(db, search, before, DOWNLOAD_PAGE)
                lines = b"".join(line(alarm) for _, alarm in steps)
                return steps[-1][0] if steps else 0, lines

            return await self._read(read)

        last, lines = await part(LAST_SEQ)  # any fault shows before the first byte
        response = web.StreamResponse(headers=HEADERS)
        response.content_type, response.charset = "text/csv", "utf-8"
        response.headers["Content-Disposition"] = 'attachment; filename="journal.csv"'
        with suppress(ConnectionError, Unavailable):
            await response.prepare(request)
            await response.write(steps_csv.HEADING)
            while lines:
                await response.write(lines)
                last, lines = await part(last)
            return response
        if request.transport:  # half a journal must not pass for the whole
            request.transport.abort()
        return response

    async def _handover(self, request: web.Request) -> web.Response:
        daemon = self._host.daemon
        since = self._search(request).start or (daemon.clock() - SHIFT_S) // 60 * 60
        calls, deeds = Search(since, state="calls"), Search(since, state="people")
        tallies, steps = await self._read(
            lambda db: (
                count_steps(db, calls),
                latest_steps(db, deeds, LAST_SEQ, HANDOVER_ROWS + 1),
            )
        )
        tallies.sort(key=lambda tally: (-LEVELS.index(tally.level), -tally.last))
        language, states = language_of(request), daemon.overview.states()
        return as_json(
            {
                "since": since,
                "raised": [
                    tally._asdict() | {"title": rule_name(tally.rule, language)}
                    for tally in tallies[:HANDOVER_ROWS]
                ],
                "more_raised": len(tallies) > HANDOVER_ROWS,
                "done": self._worded(request, steps[:HANDOVER_ROWS]),
                "more_done": len(steps) > HANDOVER_ROWS,
                "unheard": [name for name, own in states if not (own.tracks.names or own.answers)],
            }
        )

    def _search(self, request: web.Request) -> Search:
        site = self._host.daemon.site
        given = {key: text.strip() for key, text in request.query.items() if text.strip()}
        try:
            start, end = parse_span(given.get("from"), given.get("to"), site.zone)
        except UserError as error:
            raise Denied(400, str(error), "bad-period") from None
        station, text, state = map(given.get, ("station", "text", "state"))
        titles = self._titles(request).items()
        return Search(
            start,
            end,
            station and as_known(station, site.stations),
            given.get("rule"),
            given.get("level"),
            given.get("by"),
            state=state,
            anywhere=text,
            or_rules="\n".join(
                own for own, title in titles if text and folded(text) in folded(title)
            ),
        )

    def _titles(self, request: web.Request) -> dict[str, str]:
        language, rules = language_of(request), self._host.daemon.overview.rulebook.by_id
        return {rule_id: rule_name(rule_id, language) for rule_id in rules}

    def _worded(self, request: web.Request, steps: list[tuple[int, Alarm]]) -> list[dict[str, Any]]:
        overview, language = self._host.daemon.overview, language_of(request)
        return [
            alarm.to_json(overview.zone) | live.described(alarm, overview, language) | {"seq": seq}
            for seq, alarm in steps
        ]

    async def _read(self, job: Callable[[sqlite3.Connection], Result]) -> Result:
        """One at a time, so that viewers never take the threads that ingest needs."""

        def read() -> Result:
            with opened(self._host.daemon.site.about.state_dir, steps=True) as db:
                return job(db)

        try:
            async with self._reading:
                return await asyncio.to_thread(read)
        except UserError as error:
            raise Unavailable(str(error)) from None
