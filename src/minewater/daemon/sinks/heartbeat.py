"""Calls a URL while the daemon is healthy, so that an outside system notices when it is not."""

import asyncio
import logging
from collections.abc import Callable

from minewater.core.errors import UserError
from minewater.daemon.sinks.http import Endpoint
from minewater.daemon.sinks.sink import Refused, Unreachable
from minewater.site.channels import Heartbeat

log = logging.getLogger(__name__)

RETRY_S = 5.0


class Pulse:
    def __init__(self, settings: Heartbeat) -> None:
        try:
            self._http = Endpoint(settings.read_url(), settings, settings.timeout.seconds)
        except UserError as error:
            raise UserError(f"heartbeat: {error}") from None
        self._every_s = settings.every.seconds
        self.fault = ""

    async def run(self, healthy: Callable[[], bool]) -> None:
        try:
            while True:
                heard = healthy() and await self._beat()
                await asyncio.sleep(self._every_s if heard else min(self._every_s, RETRY_S))
        finally:
            await self._http.close()

    async def _beat(self) -> bool:
        try:
            await self._http.call()
            self.fault = ""
        except (Unreachable, Refused) as error:
            if str(error) != self.fault:
                log.warning("heartbeat: %s; will keep trying", error)
            self.fault = str(error)
        return not self.fault
