"""What all routes share: the process behind them, and the form of their answers."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

import msgspec
from aiohttp import web

from minewater.core.inputs import Input
from minewater.daemon.service import Daemon
from minewater.site.last_good import SiteFile

POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect", "worker")),
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # the browser then refuses to parse a string as markup
    "trusted-types ticker",
)
HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Content-Security-Policy": "; ".join(POLICY),
}


class Host(Protocol):
    """What the routes need of the process. A reload replaces its daemon."""

    daemon: Daemon
    reload_fault: str
    site_file: SiteFile

    async def current(self) -> Daemon: ...
    async def submit(self, inputs: Sequence[Input]) -> None: ...
    def reload(self) -> asyncio.Future[str]: ...


def language_of(request: web.Request) -> str:
    return "zh" if request.query.get("lang") == "zh" else "en"


def as_json(document: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(document)
    return web.Response(body=body, status=status, content_type="application/json")
