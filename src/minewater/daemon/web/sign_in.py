"""Signing in and out."""

from urllib.parse import parse_qs

import jinja2
from aiohttp import web

from minewater.daemon.web import sessions
from minewater.daemon.web.access import Denied
from minewater.daemon.web.replies import Host

PAGE_HEADER = "X-Minewater-Page"
MOST_FORM_BYTES = 4096


class SignIn:
    def __init__(self, host: Host) -> None:
        self._host = host
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, ""), autoescape=True
        )
        self._form = templates.get_template("sign-in.html")

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/sign-in", self._sign_in), web.post("/sign-out", self._sign_out)]

    def challenge(self, request: web.Request, refusal: web.Response) -> web.Response:
        """People get the form. Programs get Basic, whose box would cover the page in a browser."""
        browsing = request.path == "/" and "text/html" in request.headers.get("Accept", "")
        if browsing and "basic" not in request.query:
            return self._ask_for_token(wrong=False)
        scheme = "Bearer" if PAGE_HEADER in request.headers else "Basic"
        refusal.headers["WWW-Authenticate"] = f'{scheme} realm="minewater"'
        return refusal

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
