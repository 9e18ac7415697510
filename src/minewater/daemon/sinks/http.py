"""One HTTP address. No failure repeats the URL or the answer, as either may hold a secret."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import aiohttp
import msgspec
from yarl import URL

from minewater.core.words import say
from minewater.daemon.sinks.proxy import Proxies, with_way
from minewater.daemon.sinks.sink import Refused, Throttled, Unreachable
from minewater.daemon.tls import certificate_fault, https_context
from minewater.site.channels import Outbound

MOST_REPLY_BYTES = 2**24


def _about_the_message(status: int) -> bool:
    return status in (400, 413, 422)


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after_s: float


class Endpoint:
    def __init__(self, url: str, table: Outbound, timeout_s: float) -> None:
        self._url = url
        self._timeout_s = timeout_s
        self._proxy = Proxies(table).for_url(url)
        secure = any(str(address).lower().startswith("https:") for address in (url, self._proxy))
        self._tls = https_context() if secure else None
        self._session: aiohttp.ClientSession | None = None

    async def call(
        self,
        body: object = None,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        refusal: Callable[[int], bool] = _about_the_message,
    ) -> bytes:
        """POST a body as JSON, or GET if there is none. Return the answer to a 2xx."""
        status, answer, wait_s = await self.request(body, query, headers)
        if 200 <= status < 300:
            return answer
        if status == 429:
            raise Throttled("HTTP 429", wait_s)
        fault = self.describe(status)
        raise Refused(fault) if refusal(status) else Unreachable(fault, wait_s)

    async def request(
        self, body: object, query: Mapping[str, str] | None, headers: Mapping[str, str] | None
    ) -> Reply:
        """Return any answer, or raise Unreachable if there is none."""
        self._session = self._session or aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=self._timeout_s)
        )
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        answer = b""
        try:
            async with self._session.request(
                "GET" if data is None else "POST",
                URL(self._url).extend_query(query) if query else self._url,
                data=data,
                headers={"Content-Type": "application/json", **(headers or {})},
                allow_redirects=False,  # it would lead where the site file does not name
                proxy=self._proxy,
                ssl=self._tls or True,
            ) as reply:
                while len(answer) < MOST_REPLY_BYTES and (part := await reply.content.readany()):
                    answer += part
                return Reply(reply.status, answer, _seconds(reply.headers.get("Retry-After", "")))
        except aiohttp.ClientHttpProxyError as error:
            fault = say("proxy-refuses", status=error.status)
        except TimeoutError:
            fault = self._with_way(say("no-answer", span=f"{self._timeout_s:g}s"))
        except (aiohttp.ClientError, OSError, ValueError) as error:
            what = self._with_way(say("cannot-connect"))
            fault = certificate_fault(error) or say(
                "failed-with", what=what, error=type(error).__name__
            )
        raise Unreachable(fault)

    def describe(self, status: int) -> str:
        fault = self._with_way(say("http-status", status=status))
        return say("redirected", what=fault) if status // 100 == 3 else fault

    def _with_way(self, fault: str) -> str:
        return with_way(fault, bool(self._proxy))

    async def close(self) -> None:
        if session := self._session:
            self._session = None
            await session.close()


def check_code(answer: bytes, field: str, too_fast: tuple[int, ...], ours: dict[int, str]) -> None:
    """For services that put their verdict inside HTTP 200. `ours` are not the message's fault."""
    try:
        code = int(msgspec.json.decode(answer)[field])
    except (ValueError, LookupError, TypeError, msgspec.DecodeError):
        raise Unreachable(say("not-from", service=say("this-service"))) from None
    if code in too_fast:
        raise Throttled(say("too-many-messages", error=code))
    if code in ours:
        raise Unreachable(say("because", what=say("error-code", error=code), why=ours[code]))
    if code:
        raise Refused(say("error-code", error=code))


def _seconds(retry_after: str) -> float:
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0.0
