"""Gives Apprise a table's proxy and our authorities, and learns why a message failed.

Apprise has no setting for either. Its plugins call `requests.post` and the like, each of which
makes a new Session, so that class is replaced. Outside `attempt`, it behaves as it did.
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from minewater.core.errors import UserError
from minewater.daemon.sinks.proxy import Proxies
from minewater.daemon.tls import certificate_fault, https_context


@dataclass
class Attempt:
    proxies: Proxies
    proxied: bool = False
    fault: str = ""


_current: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


@contextmanager
def attempt(proxies: Proxies) -> Iterator[Attempt]:
    """It lasts into the threads that `asyncio.to_thread` and Apprise start."""
    with_ours = Attempt(proxies)
    token = _current.set(with_ours)
    try:
        yield with_ours
    finally:
        _current.reset(token)


def install() -> None:
    requests.sessions.Session = _Session  # type: ignore[misc]
    log = logging.getLogger("apprise")
    log.propagate, log.handlers = False, [_Listener()]  # its words quote the URL


class _Session(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        if current := _current.get():
            self.trust_env = False
            self.mount("http://", _Adapter(current))
            self.mount("https://", _Adapter(current))


class _Adapter(HTTPAdapter):
    def __init__(self, current: Attempt) -> None:
        super().__init__()
        self._attempt = current

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> Any:
        try:
            proxy = self._attempt.proxies.for_url(request.url or "")
        except UserError as error:
            self._attempt.fault = str(error)
            raise requests.ConnectionError from None
        self._attempt.proxied = bool(proxy)
        options["proxies"] = {"all": proxy} if proxy else {}
        reply = super().send(request, *args, **options)
        self._attempt.fault = f"HTTP {reply.status_code}" if reply.status_code >= 300 else ""
        return reply

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: Any, cert: Any = None
    ) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if verify and host["scheme"] == "https":
            pool["ssl_context"] = https_context()
        return host, pool


class _Listener(logging.Handler):
    """Apprise keeps its exceptions to itself, but logs a warning while it handles each."""

    def emit(self, record: logging.LogRecord) -> None:
        current, error = _current.get(), sys.exception()
        if current and isinstance(error, OSError) and not current.fault:
            current.fault = certificate_fault(error) or type(error).__name__
