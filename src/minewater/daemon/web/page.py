"""Serves the page and its files."""

import asyncio
from pathlib import Path

import jinja2
from aiohttp import web

from minewater.core.times import format_time
from minewater.core.words import series_name, term, worded
from minewater.daemon.web import live
from minewater.daemon.web.access import STATIC, Denied
from minewater.daemon.web.replies import Host

FILES = Path(__file__).parent / "static"
TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", "": "text/plain"}


class Page:
    def __init__(self, host: Host) -> None:
        self._host = host
        loader = jinja2.PackageLoader(__package__, "")
        templates = jinja2.Environment(loader=loader, autoescape=True)
        templates.globals |= {"series_name": series_name, "worded": worded}
        self._page = templates.get_template("page.html")
        # Read now, so that an upgrade on disk cannot pair new scripts with this daemon.
        self._files = {
            path.relative_to(FILES).as_posix(): path.read_bytes()
            for path in sorted(FILES.rglob("*"))
            if path.is_file() and path.suffix in TYPES
        }
        self.edition = live.digest(self._files)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._snapshot),
            web.get(STATIC + "{name:.+}", self._file),
        ]

    async def _snapshot(self, request: web.Request) -> web.Response:
        """True as it stands, for a browser with no scripts. They replace it with the live page."""
        daemon = self._host.daemon
        language = "zh" if request.headers.get("Accept-Language", "").startswith("zh") else "en"
        overview, faults = daemon.overview, live.faults(self._host, language)
        now, troubled = format_time(daemon.clock(), overview.zone), overview.troubled()

        def render() -> str:
            return self._page.render(
                site=overview.site.about,
                now=now,
                edition=self.edition,
                faults=faults,
                alarms=live.alarms(overview, troubled, language),
                shelves=live.shelves(overview, language),
                stations=map(overview.as_shown, overview.stations()),
                language=language,
                t=lambda english: term(english, language),
            )

        return web.Response(text=await asyncio.to_thread(render), content_type="text/html")

    async def _file(self, request: web.Request) -> web.Response:
        if (name := request.match_info["name"]) not in self._files:
            raise Denied(404, "the page has no such file")
        kind = TYPES[Path(name).suffix]
        return web.Response(body=self._files[name], content_type=kind, charset="utf-8")
