"""A sink that tells people of alarms, and the kind that does so in grouped text."""

import asyncio
import hashlib
from abc import abstractmethod
from collections.abc import Iterable

from minewater.core.events import Alarm, Event
from minewater.daemon.sinks.coverage import everyone_hears
from minewater.daemon.sinks.http import Endpoint
from minewater.daemon.sinks.sink import Sink
from minewater.daemon.sinks.wording import Wording
from minewater.site.channels import Route, Worded
from minewater.site.file import Site


class Channel(Sink):
    hears_test_clear = True  # the receiver may keep an alarm open

    def __init__(self, kind: str, settings: Route, site: Site, account: str = "") -> None:
        self.site = site
        self.url = settings.read_url()
        self.key = f"{kind}:{hashlib.sha256((self.url + account).encode()).hexdigest()[:16]}"
        language = settings.language if isinstance(settings, Worded) else None
        self.wording = Wording(site, language or site.messages.language)
        self._route = settings
        self.http = self.endpoint()
        self._unfiltered = everyone_hears(site)

    def endpoint(self, path: str = "") -> Endpoint:
        url = self.url.rstrip("/") + path if path else self.url
        return Endpoint(url, self._route, self._route.timeout.seconds)

    def wants(self, alarm: Alarm) -> bool:
        return alarm.rule in self._unfiltered or self._route.takes(
            alarm.level, alarm.station, alarm.role, *alarm.earlier_roles
        )

    async def send(self, events: list[Event]) -> int:
        await self.deliver([event for event in events if isinstance(event, Alarm)])
        return 0

    @abstractmethod
    async def deliver(self, alarms: list[Alarm]) -> None:
        """Make one request, or raise Unreachable or Refused."""

    async def test(self, alarm: Alarm, hold_s: float) -> str:
        """Deliver a test and hold it. Return what more is known than that it was accepted."""
        await self.deliver([alarm])
        await asyncio.sleep(hold_s if self.hears_test_clear else 0)
        return ""

    async def close(self) -> None:
        await self.http.close()


class Chat(Channel):
    hears_test_clear = False
    most_bytes: int  # of one message's text, in UTF-8

    def fit(self, events: Iterable[Event]) -> int:
        alarms = (event for event in events if isinstance(event, Alarm))
        return self.wording.fit(alarms, self.most_bytes)

    async def deliver(self, alarms: list[Alarm]) -> None:
        await self.say(self.wording.text(alarms, self.most_bytes))

    @abstractmethod
    async def say(self, text: str) -> None: ...
