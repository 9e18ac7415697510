"""What InfluxDB's clients ask before they write line protocol."""

from urllib.parse import parse_qsl

from aiohttp import web

from minewater.daemon.web.replies import Host, as_json

# Clients choose how to talk by this, and some refuse a server that does not say.
VERSION = {"X-Influxdb-Version": "1.8.0"}


class Greetings:
    def __init__(self, host: Host) -> None:
        self._host = host

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/ping", self._ping),
            web.get("/health", self._health),
            web.get("/query", self._query),
            web.post("/query", self._query),
        ]

    async def _ping(self, request: web.Request) -> web.Response:
        return web.Response(status=204, headers=VERSION)

    async def _health(self, request: web.Request) -> web.Response:
        fault = self._host.daemon.status().fault
        answer = {"name": "minewater", "status": "fail" if fault else "pass"}
        return as_json(answer | {"message": fault or "ready for writes"}, 503 if fault else 200)

    async def _query(self, request: web.Request) -> web.Response:
        """Any database is taken, so there is none to make."""
        form = dict(parse_qsl((await request.read()).decode(errors="replace")))
        query = request.query.get("q") or form.get("q", "")
        if query.upper().split()[:2] != ["CREATE", "DATABASE"]:
            return as_json({"error": "minewater takes writes, and answers no queries"}, 400)
        return as_json({"results": [{"statement_id": 0}]})
