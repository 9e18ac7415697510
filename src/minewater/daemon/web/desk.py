"""The JSON behind the alarm desk: what stands now, the journal and the handover."""

from aiohttp import web

from minewater.daemon.web import live
from minewater.daemon.web.replies import Host, as_json


class DeskRoutes:
    def __init__(self, host: Host, edition: str) -> None:
        self._host = host
        self._edition = edition

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/page/live", self.live)]

    async def live(self, request: web.Request) -> web.Response:
        daemon, language = self._host.daemon, request.query.get("lang", "en")
        now, troubled = daemon.clock(), daemon.overview.troubled()
        version = live.alarms_version(daemon.overview, troubled, language)
        answer = {
            "now": now,
            "edition": self._edition,
            "loaded": daemon.overview.loaded,
            "may_operate": daemon.access.allows(request, "operate", now),
            "faults": [fault._asdict() for fault in live.faults(self._host)],
            "unheard": daemon.overview.unheard(),
            "version": version,
        }
        if request.query.get("seen") != version:
            answer["alarms"] = live.alarms(daemon.overview, troubled, language)
            answer["shelves"] = daemon.overview.shelves()
        return as_json(answer)
