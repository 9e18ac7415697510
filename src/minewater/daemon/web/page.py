"""Serves the page, its files, and its sign-in."""

import asyncio
from pathlib import Path
from urllib.parse import parse_qs

import jinja2
from aiohttp import web

from minewater.core.series.registry import label_of
from minewater.core.times import format_time
from minewater.daemon.web import live, sessions
from minewater.daemon.web.access import STATIC, Denied
from minewater.daemon.web.replies import Host

FILES = Path(__file__).parent / "static"
TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", "": "text/plain"}
PAGE_HEADER = "X-Minewater-Page"
MOST_FORM_BYTES = 4096


class Page:
    def __init__(self, host: Host) -> None:
        self._host = host
        loader = jinja2.PackageLoader(__package__, "")
        templates = jinja2.Environment(loader=loader, autoescape=True)
        self._page, self._form = map(templates.get_template, ("page.html", "sign-in.html"))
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
            web.post("/sign-in", self._sign_in),
            web.post("/sign-out", self._sign_out),
        ]

    def challenge(self, request: web.Request, refusal: web.Response) -> web.Response:
        """People get the form. Programs get Basic, whose box would cover the page in a browser."""
        browsing = request.path == "/" and "text/html" in request.headers.get("Accept", "")
        if browsing and "basic" not in request.query:
            return self._ask_for_token(wrong=False)
        scheme = "Bearer" if PAGE_HEADER in request.headers else "Basic"
        refusal.headers["WWW-Authenticate"] = f'{scheme} realm="minewater"'
        return refusal

    async def _snapshot(self, request: web.Request) -> web.Response:
        """True as it stands, for a browser with no scripts. They replace it with the live page."""
        daemon = self._host.daemon
        overview, faults = daemon.overview, live.faults(self._host)
        now, troubled = format_time(daemon.clock(), overview.zone), overview.troubled()

        def render() -> str:
            return self._page.render(
                site=overview.site.about,
                now=now,
                edition=self.edition,
                faults=faults,
                alarms=live.alarms(overview, troubled, "en"),
                shelves=overview.shelves(),
                stations=map(overview.as_shown, overview.stations()),
                label_of=label_of,
            )

        return web.Response(text=await asyncio.to_thread(render), content_type="text/html")

    async def _file(self, request: web.Request) -> web.Response:
        if (name := request.match_info["name"]) not in self._files:
            raise Denied(404, "the page has no such file")
        kind = TYPES[Path(name).suffix]
        return web.Response(body=self._files[name], content_type=kind, charset="utf-8")

    async def _sign_in(self, request: web.Request) -> web.Response:
        if not 0 < (request.content_length or 0) <= MOST_FORM_BYTES:
            raise Denied(400, "send a form with `token`")
        form = parse_qs((await request.read()).decode(errors="replace"))
        access, token = self._host.daemon.access, form.get("token", [""])[0].strip()
        if not (session := access.sign_in(token, self._host.daemon.clock())):
            return self._ask_for_token(wrong=True)
        response = _to_the_page()
        response.set_cookie(
            access.cookie,
            session,
            max_age=int(sessions.LASTS_S["view"]["view"]),
            httponly=True,
            samesite="Lax",  # so that a link in a message opens the page. Posts go without it
            secure=request.headers.get("Origin", "").startswith("https:"),
        )
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        response = _to_the_page()
        response.del_cookie(self._host.daemon.access.cookie)
        return response

    def _ask_for_token(self, wrong: bool) -> web.Response:
        text, headers = self._form.render(wrong=wrong), {"WWW-Authenticate": "Bearer"}
        return web.Response(text=text, status=401, content_type="text/html", headers=headers)


def _to_the_page() -> web.Response:
    return web.Response(status=303, headers={"Location": "./"})
