"""Writes readings, signals and alarms to InfluxDB, by the /write route that 1, 2 and 3 share."""

import base64
import logging
import re

from minewater.core.errors import UserError, quote
from minewater.core.events import Alarm, Event
from minewater.core.words import say
from minewater.daemon.sinks.http import Endpoint
from minewater.daemon.sinks.influx_lines import Lines, alarm_lines
from minewater.daemon.sinks.sink import Sink, Unreachable
from minewater.daemon.store.outbox import INFLUXDB
from minewater.site.channels import InfluxDB

log = logging.getLogger(__name__)

TIMEOUT_S = 10
# What InfluxDB says of a line that it can never take. Any other 400 is not the data's fault.
_BAD_LINE = re.compile(
    r"partial write|unable to parse|conflict|invalid (field|column)|parsing (fail|error)"
)


class InfluxSink(Sink):
    name = key = INFLUXDB

    def __init__(self, settings: InfluxDB, site_name: str) -> None:
        self.site_name = re.sub(r"[\\\s]+", " ", site_name)
        self._bucket = settings.bucket
        self._headers = {"Content-Type": "text/plain; charset=utf-8"}
        try:
            self._writes = Endpoint(f"{settings.url.rstrip('/')}/write", settings, TIMEOUT_S)
            self._queries = Endpoint(f"{settings.url.rstrip('/')}/query", settings, TIMEOUT_S)
            self._token = settings.secret("token")
        except UserError as error:
            raise UserError(f"influxdb: {error}") from None
        if settings.username:
            login = base64.b64encode(f"{settings.username}:{self._token or ''}".encode())
            self._headers["Authorization"] = f"Basic {login.decode()}"
        elif self._token:
            self._headers["Authorization"] = f"Token {self._token}"

    async def send(self, events: list[Event]) -> int:
        alarms = [event for event in events if isinstance(event, Alarm)]
        return await self.write(alarm_lines(self.site_name, alarms))

    async def close(self) -> None:
        await self._writes.close()
        await self._queries.close()

    async def write(self, lines: Lines, may_create: bool = True) -> int:
        """Return how many lines were set aside. Retrying those would block all behind them."""
        query = {"db": self._bucket, "precision": "ns"}
        status, answer, _ = await self._writes.request(lines.text, query, self._headers)
        text = answer.decode(errors="replace").strip()
        text = text.replace(self._token, "…") if self._token else text
        if 200 <= status < 300:
            if text.startswith("<"):
                raise Unreachable(say("not-from", service="InfluxDB"))
            return 0
        if status == 404 and "database not found" in text and may_create:
            name = self._bucket.replace('"', '\\"')
            await self._queries.request(b"", {"q": f'CREATE DATABASE "{name}"'}, self._headers)
            return await self.write(lines, may_create=False)
        if status != 413 and not (status in (400, 422) and _BAD_LINE.search(text)):
            # A proxy's error page may quote the request, with the proxy's password.
            words = "" if text.startswith("<") else f": {quote(text, 200)}"
            raise Unreachable(self._writes.describe(status) + words)
        dropped = re.search(r"partial write.*dropped=([1-9]\d*)", text)
        if dropped or len(lines.ends) == 1:
            log.warning("InfluxDB set points aside: %s", quote(text, 300))
            return int(dropped[1]) if dropped else 1
        return sum([await self.write(half) for half in lines.halves()])
