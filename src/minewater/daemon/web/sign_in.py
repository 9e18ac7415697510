"""Signing in and out."""

from urllib.parse import parse_qsl

import jinja2
from aiohttp import web

from minewater.daemon.web.denied import Denied, Throttled
from minewater.daemon.web.replies import Host
from minewater.daemon.web.sessions import VIEWS_FOR_S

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
            return self._ask()
        scheme = "Bearer" if PAGE_HEADER in request.headers else "Basic"
        refusal.headers["WWW-Authenticate"] = f'{scheme} realm="minewater"'
        return refusal

    async def _sign_in(self, request: web.Request) -> web.Response:
        if not 0 < (request.content_length or 0) <= MOST_FORM_BYTES:
            raise Denied(400, "send a form with `name` and `password`, or with `token`")
        form = dict(parse_qsl((await request.read()).decode(errors="replace")))
        name = form.get("name", "").strip()
        secret = form.get("password", "") if name else form.get("token", "").strip()
        try:
            proof = await self._host.daemon.access.prove(request, name, secret)
        except Denied as denial:
            if PAGE_HEADER in request.headers:
                raise
            return self._ask(denial, name)
        daemon = await self._host.current()  # a reload may have come meanwhile
        access, response = daemon.access, _to_the_page()
        access.sessions.end(request.cookies.get(access.cookie, ""))
        response.set_cookie(
            access.cookie,
            access.sessions.begin(*proof, daemon.clock()),
            max_age=int(VIEWS_FOR_S),
            httponly=True,
            samesite="Lax",  # so that a link in a message opens the page. Posts go without it
            secure=request.headers.get("Origin", "").startswith("https:"),
        )
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        access, response = self._host.daemon.access, _to_the_page()
        access.sessions.end(request.cookies.get(access.cookie, ""))
        response.del_cookie(access.cookie)
        return response

    def _ask(self, denial: Denied | None = None, name: str = "") -> web.Response:
        named = self._host.daemon.access.people.are_named()
        text = self._form.render(denial=denial, name=name, has_accounts=named)
        status, headers = 401, {"WWW-Authenticate": "Bearer"}
        if isinstance(denial, Throttled):
            status, headers = denial.status, {"Retry-After": str(denial.wait_s)}
        return web.Response(text=text, status=status, content_type="text/html", headers=headers)


def _to_the_page() -> web.Response:
    return web.Response(status=303, headers={"Location": "./"})
