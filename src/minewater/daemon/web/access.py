"""Who may call the daemon."""

import base64
import hmac
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web

from minewater.core.errors import UserError
from minewater.daemon.web import sessions
from minewater.site.file import Http
from minewater.site.settings import is_loopback

MIN_TOKEN_LENGTH = 16
ROLES = ("feed", "view", "operate")
COMMANDS = "/api/commands/"
STATIC = "/static/"
OPEN_PATHS = ("/healthz", "/health", "/ping", "/sign-in", "/sign-out")
INFLUXDB_1_PATHS = ("/write", "/query")


class Denied(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status

    def reply(self) -> web.Response:
        return web.json_response({"error": str(self)}, status=self.status)


class Access:
    def __init__(self, settings: Http, folder: Path | None = None) -> None:
        self._tokens = {role: settings.secret(f"{role}_token") for role in ROLES}
        self.has_tokens = any(self._tokens.values())
        self.takes_commands = not self.has_tokens or self._tokens["operate"] is not None
        # Browsers share cookies among the ports of a host, and two sites may share a host.
        self.cookie = f"minewater-{settings.address[1]}"
        for token in self._tokens.values():
            if token is not None and len(token) < MIN_TOKEN_LENGTH:
                raise UserError(
                    f"http: a token needs at least {MIN_TOKEN_LENGTH} characters: "
                    "make one with `openssl rand -hex 24`"
                )

    async def admit(self, request: web.Request, now: float) -> None:
        self.check(request, now)

    def check(self, request: web.Request, now: float) -> None:
        """Raise Denied unless the request may go on."""
        host = request.headers.get("Host", "localhost")
        writing = request.method not in ("GET", "HEAD")
        origin = request.headers.get("Origin")
        if writing and origin is not None and origin.partition("://")[2] != host:
            raise Denied(403, "a page from another site may not write here")

        feeds = writing or request.path in INFLUXDB_1_PATHS
        role = "operate" if request.path.startswith(COMMANDS) else "feed" if feeds else "view"
        if not self.has_tokens:
            # A hostile name can be made to resolve to 127.0.0.1, but the browser still sends it.
            if not is_loopback(_hostname(host)):
                raise Denied(403, "use localhost or 127.0.0.1, or configure tokens")
        elif self._tokens[role] is None:
            raise Denied(403, "commands need their own token: set operate_token_env under [http]")
        elif request.path in OPEN_PATHS or request.path.startswith(STATIC):
            return
        elif not self.allows(request, role, now):
            raise Denied(401, f"send the {role} token as `Authorization: Bearer TOKEN`")

    def allows(self, request: web.Request, role: str, now: float) -> bool:
        if not self.has_tokens or self._is(role, _offered_token(request)):
            return True
        return role in sessions.roles_of(request.cookies.get(self.cookie, ""), self._tokens, now)

    def sign_in(self, offered: str, now: float) -> str | None:
        """A session, if that is the operate token or the view token."""
        for role in ("operate", "view"):
            if self._is(role, offered.encode()):
                return sessions.issue(role, offered, now)
        return None

    def _is(self, role: str, offered: bytes) -> bool:
        token = self._tokens[role]
        return token is not None and hmac.compare_digest(offered, token.encode())


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _offered_token(request: web.Request) -> bytes:
    """A bearer token, InfluxDB's forms of one, or a Basic password."""
    if request.path in INFLUXDB_1_PATHS and (password := request.query.get("p")):
        return password.encode(errors="replace")
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
        return credentials.strip().encode() if scheme.lower() in ("bearer", "token") else b""
    except ValueError:
        return b""
