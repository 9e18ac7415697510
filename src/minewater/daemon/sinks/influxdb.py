"""Writes readings, signals and alarms to InfluxDB, by the /write route that 1, 2 and 3 share."""

import asyncio
import base64
import logging
import re
from collections.abc import Iterable, Mapping
from typing import Any

from influxdb_client import Point

from minewater.core.errors import UserError, quote
from minewater.core.events import Alarm, Event, Signals
from minewater.core.quantities import Value, as_number
from minewater.core.readings import Reading
from minewater.daemon.sinks.http import Endpoint
from minewater.daemon.sinks.sink import Sink, Unreachable
from minewater.daemon.store.outbox import INFLUXDB
from minewater.site.channels import InfluxDB

log = logging.getLogger(__name__)

TIMEOUT_S = 10
_WHEN_GIVEN = ("role", "by", "note", "raised_id")
# What InfluxDB says of a line that it can never take. Any other 400 is not the data's fault.
_BAD_LINE = re.compile(
    r"partial write|unable to parse|conflict|invalid (field|column)|parsing (fail|error)"
)


class InfluxSink(Sink):
    name = key = INFLUXDB
    hold_events = 5000

    def __init__(self, settings: InfluxDB, site_name: str) -> None:
        self._site_name = re.sub(r"[\\\s]+", " ", site_name)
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

    def fit(self, events: Iterable[Event]) -> int:
        return sum(1 for _ in events)

    async def send(self, events: list[Event]) -> int:
        lines = await asyncio.to_thread(lambda: [*filter(None, map(self._line, events))])
        return await self._write(lines) if lines else 0

    async def close(self) -> None:
        await self._writes.close()
        await self._queries.close()

    async def _write(self, lines: list[str], may_create: bool = True) -> int:
        """Return how many lines were set aside. Retrying those would block all behind them."""
        body, query = "\n".join(lines).encode(), {"db": self._bucket, "precision": "ns"}
        status, answer, _ = await self._writes.request(body, query, self._headers)
        text = answer.decode(errors="replace").strip()
        text = text.replace(self._token, "…") if self._token else text
        if 200 <= status < 300:
            if text.startswith("<"):
                raise Unreachable("the answer is not InfluxDB's: check the URL and any proxy")
            return 0
        if status == 404 and "database not found" in text and may_create:
            name = self._bucket.replace('"', '\\"')
            await self._queries.request(b"", {"q": f'CREATE DATABASE "{name}"'}, self._headers)
            return await self._write(lines, may_create=False)
        if status != 413 and not (status in (400, 422) and _BAD_LINE.search(text)):
            # A proxy's error page may quote the request, with the proxy's password.
            words = "" if text.startswith("<") else f" {quote(text, 200)}"
            raise Unreachable(self._writes.describe(status) + words)
        dropped = re.search(r"partial write.*dropped=([1-9]\d*)", text)
        if dropped or len(lines) == 1:
            log.warning("InfluxDB set points aside: %s", quote(text, 300))
            return int(dropped[1]) if dropped else 1
        half = len(lines) // 2
        return await self._write(lines[:half]) + await self._write(lines[half:])

    def _line(self, event: Event) -> str:
        tags = {"site": self._site_name, "station": event.station}
        fields: dict[str, Any]
        match event:
            case Reading():
                measurement = "forecasts" if event.forecast else "readings"
                fields = _fields(event.values) | {
                    f"{name}.flag": float(max(checks.values()))
                    for name, checks in event.flags.items()
                    if checks
                }
            case Signals():
                measurement, fields = "signals", event.values
            case Alarm():
                measurement = "alarms"
                tags |= {"rule": event.rule, "state": event.state, "level": event.level}
                fields = {"id": event.id, "message": event.message, "action": event.action}
                fields |= {key: text for key in _WHEN_GIVEN if (text := getattr(event, key))}
                fields |= _fields({} if event.value is None else {"value": event.value})
            case _:
                return ""
        time_ns = round(event.time * 1e6) * 1000
        point = {"measurement": measurement, "tags": tags, "fields": fields, "time": time_ns}
        return str(Point.from_dict(point).to_line_protocol())


def _fields(values: Mapping[str, Value]) -> dict[str, Value]:
    """Always floats, or types would conflict. A bound keeps its text in a field beside it."""
    bounds = {f"{name}.reported": value for name, value in values.items() if isinstance(value, str)}
    return {name: as_number(value) for name, value in values.items()} | bounds
