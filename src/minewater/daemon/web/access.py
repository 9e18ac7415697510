"""Who may call the daemon."""

import base64
import hmac
import logging
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from aiohttp import web

from minewater.core.errors import UserError
from minewater.core.names import folded
from minewater.core.quantities import MAX_NAME_LENGTH
from minewater.daemon.store.accounts import Account
from minewater.daemon.web.denied import Denied, Throttled
from minewater.daemon.web.people import People
from minewater.daemon.web.sessions import OPERATES_FOR_S, Sessions, seal
from minewater.daemon.web.throttle import Throttle
from minewater.site.file import Http
from minewater.site.settings import is_loopback

__all__ = ["COMMANDS", "STATIC", "Access", "Denied", "proven_name"]

log = logging.getLogger(__name__)

MIN_TOKEN_LENGTH = 16
ROLES = ("feed", "view", "operate")
COMMANDS = "/api/commands/"
STATIC = "/static/"
OPEN_PATHS = ("/healthz", "/health", "/ping", "/sign-in", "/sign-out")
INFLUXDB_1_PATHS = ("/write", "/query")

# The proven name behind the command in hand. A token proves none. Each request has its own task.
proven_name = ContextVar("proven_name", default="")


class Visitor(NamedTuple):
    """Someone who has signed in, or whom a proxy has signed on."""

    name: str  # empty with a token
    role: str
    may_operate: bool  # an operator's session stops commanding long before it stops showing
    by_proxy: bool = False


class Access:
    def __init__(self, settings: Http, folder: Path) -> None:
        self._tokens = {role: settings.secret(f"{role}_token") for role in ROLES}
        self.has_tokens = any(self._tokens.values())
        # Browsers share cookies among the ports of a host, and two sites may share a host.
        self.cookie = f"minewater-{settings.address[1]}"
        for token in self._tokens.values():
            if token is not None and len(token) < MIN_TOKEN_LENGTH:
                raise UserError(
                    f"http: a token needs at least {MIN_TOKEN_LENGTH} characters: "
                    "make one with `openssl rand -hex 24`"
                )
        self.people = People(settings, folder)
        self.sessions = Sessions(folder)
        self._throttle = Throttle()

    @property
    def takes_commands(self) -> bool:
        return not self.has_tokens or bool(self._tokens["operate"]) or self.people.are_named()

    async def admit(self, request: web.Request, now: float) -> None:
        """Raise Denied unless the request may go on."""
        host = request.headers.get("Host", "localhost")
        writing = request.method not in ("GET", "HEAD")
        origin = request.headers.get("Origin")
        if writing and origin is not None and origin.partition("://")[2] != host:
            raise Denied(403, "a page from another site may not write here", "other-site")
        # A hostile name can be made to resolve to 127.0.0.1, but the browser still sends it.
        if not self.has_tokens and not is_loopback(_hostname(host)):
            raise Denied(403, "use localhost or 127.0.0.1, or configure tokens")

        if request.path.startswith(COMMANDS):
            proven_name.set(await self._operator(request, now))
        elif self.has_tokens and not (
            request.path in OPEN_PATHS or request.path.startswith(STATIC)
        ):
            role = "feed" if writing or request.path in INFLUXDB_1_PATHS else "view"
            known = role == "view" and self.visitor(request, now)
            if not (known or role in self._roles_of(_offered(request)[1])):
                raise Denied(401, f"send the {role} token as `Authorization: Bearer TOKEN`")

    def may_operate(self, request: web.Request, now: float) -> bool:
        """Whether a page's commands need no password or token."""
        visitor = self.visitor(request, now)
        is_open = not (self.has_tokens or self.people.are_named())
        has_token = "operate" in self._roles_of(_offered(request)[1])
        return is_open or has_token or bool(visitor and visitor.may_operate)

    def visitor(self, request: web.Request, now: float) -> Visitor | None:
        if account := self.people.signed_on(request):
            return Visitor(account.name, account.role, account.role == "operator", by_proxy=True)
        key = request.cookies.get(self.cookie, "")
        if not (session := key and self.sessions.find(key, now)):
            return None
        if account := self.people.accounts().get(session.holder):
            name, role, credential = account.name, account.role, account.password_hash
        else:
            name, credential = "", self._tokens.get(session.holder[1:]) or ""
            # Where people have accounts, a screen does not command in nobody's name.
            commands = session.holder == ":operate" and not self.people.are_named()
            role = "operator" if commands else "viewer"
        if not (credential and hmac.compare_digest(session.seal, seal(key, credential))):
            return None
        return Visitor(name, role, role == "operator" and now < session.since + OPERATES_FOR_S)

    async def prove(self, request: web.Request, name: str, secret: str) -> tuple[str, str]:
        """A session's holder and credential, for a name and password, or a token with no name."""
        if name:
            account = await self._account(request, name, secret)
            return folded(account.name), account.password_hash
        self._try(tries := ("", request.remote))
        for role in ("operate", "view"):
            if role in self._roles_of(secret):
                self._throttle.forgive(tries)
                return f":{role}", secret
        raise Denied(401, "that token is not right", "wrong-token")

    async def _operator(self, request: web.Request, now: float) -> str:
        visitor, (name, secret) = self.visitor(request, now), _offered(request)
        if visitor and visitor.may_operate:
            return visitor.name
        if "operate" in (roles := self._roles_of(secret)):
            return ""
        named = self.people.are_named()
        if named and name and not roles:
            account = await self._account(request, name, secret)
            if account.role == "operator":
                return account.name
            raise _only_views(account.name)
        # With no tokens, a program on this machine is trusted. A browser always sends `Origin`.
        browsing = "Origin" in request.headers or self.cookie in request.cookies
        if not self.has_tokens and not (named and browsing):
            return ""
        if visitor and visitor.name and visitor.role == "viewer":
            raise _only_views(visitor.name)
        if not self.takes_commands:
            fix = "set operate_token_env under [http]"
            raise Denied(403, f"commands need their own token: {fix}", "no-commands")
        needs = "send the operate token as `Authorization: Bearer TOKEN`"
        if named:
            raise Denied(401, f"sign in as an operator, or {needs}", "needs-account")
        raise Denied(401, needs, "needs-token")

    async def _account(self, request: web.Request, name: str, password: str) -> Account:
        """Tries count by name and address, so that a stranger cannot lock out the control room."""
        self._try(tries := (folded(name)[:MAX_NAME_LENGTH], request.remote))
        if not (account := await self.people.with_password(name, password)):
            log.warning("a wrong name or password came from %s", request.remote)
            raise Denied(401, "that name or password is not right", "wrong-password")
        self._throttle.forgive(tries)
        return account

    def _try(self, tries: tuple[str, str | None]) -> None:
        if wait_s := self._throttle.wait_s(tries):
            raise Throttled(wait_s)

    def _roles_of(self, offered: str) -> set[str]:
        """One token may serve for several."""
        given = offered.encode(errors="replace")
        tokens = self._tokens.items()
        return {role for role, own in tokens if own and hmac.compare_digest(given, own.encode())}


def _only_views(name: str) -> Denied:
    return Denied(403, f"{name} may only view", "viewer", name)


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _offered(request: web.Request) -> tuple[str, str]:
    """A Basic name and password. With no name, a bearer token or InfluxDB's forms of one."""
    if request.path in INFLUXDB_1_PATHS and (password := request.query.get("p")):
        return "", password
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return "", credentials.strip() if scheme.lower() in ("bearer", "token") else ""
    try:
        name, _, password = base64.b64decode(credentials).decode(errors="replace").partition(":")
    except ValueError:
        return "", ""
    return name, password
