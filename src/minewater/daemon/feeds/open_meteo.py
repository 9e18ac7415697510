"""Polls Open-Meteo for the last days' weather and the coming week's."""

import asyncio
import sqlite3
from urllib.parse import urlsplit

from minewater.core.errors import UserError
from minewater.core.gate import Gate, decode_json
from minewater.core.inputs import Input
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S, MINUTE_S
from minewater.core.words import say
from minewater.daemon.feeds.feed import Feed, Inlet
from minewater.daemon.sinks.http import Endpoint
from minewater.daemon.sinks.sink import Refused, Unreachable
from minewater.formats import open_meteo
from minewater.site.feeds import OpenMeteo
from minewater.site.file import Site

DAILY = "temperature_2m_mean,temperature_2m_min,temperature_2m_max,precipitation_sum"
FREE_HOSTS = "api.open-meteo.com", "ensemble-api.open-meteo.com"
FORECAST_DAYS = 9  # today, the week after it, and a spare for the hours before the next poll
FIRST_RETRY_S = MINUTE_S
REMEMBERED_S = 100 * DAY_S


class WeatherFeed(Feed):
    patience_s = 6 * HOUR_S  # the days that it brings are slow news

    def __init__(self, name: str, settings: OpenMeteo, site: Site) -> None:
        super().__init__(name, site)
        self._settings = settings
        url, api_key = settings.read_url(), settings.secret("api_key")
        # The free host answers a key with a redirect, which would not be followed.
        if (api_key or "apikey=" in url) and (host := urlsplit(url).hostname) in FREE_HOSTS:
            url = url.replace(str(host), f"customer-{host}", 1)
        self._http = Endpoint(url, settings, settings.timeout.seconds)
        query = {
            "latitude": settings.latitude,
            "longitude": settings.longitude,
            "elevation": settings.elevation_m,
            "daily": DAILY,
            "past_days": settings.past_days,
            "forecast_days": FORECAST_DAYS,
            "timezone": getattr(site.zone, "key", "auto"),  # it takes names, and no offsets
            "apikey": api_key,
        }
        self._query = {key: str(value) for key, value in query.items() if value is not None}

    async def run(self, inlet: Inlet) -> None:
        every_s, retry_s = self._settings.every.seconds, FIRST_RETRY_S
        try:
            while True:
                try:
                    await self.poll(inlet)
                    self.report("")
                    wait_s, retry_s = every_s, FIRST_RETRY_S
                except (Unreachable, Refused, sqlite3.OperationalError) as error:
                    self.report(say("no-weather", why=error))
                    wait_s = min(max(retry_s, getattr(error, "retry_after_s", 0.0)), every_s)
                    retry_s = min(2 * retry_s, every_s)
                await asyncio.sleep(wait_s)
        finally:
            await self.close()

    async def close(self) -> None:
        await self._http.close()

    async def poll(self, inlet: Inlet) -> None:
        """Each answer overlaps the last, so only the days that have changed are passed on."""
        answer, now = await self._http.call(query=self._query), inlet.clock()
        try:
            records = open_meteo.records(decode_json(answer), self._settings.station, now)
        except (ValueError, UserError) as error:
            raise Refused(say("answer-unusable", why=error)) from None
        gate = Gate(self.site.zone, self.site.stations, now)
        admitted = list(gate.admit_all(records))
        if not (readings := [reading for reading, _ in admitted if reading]):
            raise Refused(say("answer-empty"))
        readings = [r for r in readings if r.forecast or self._settings.past_days]
        fresh: list[Reading] = await inlet.disk.run(lambda store: store.seen.unseen(readings))
        inputs: list[Input] = [*fresh, *(rejected for _, rejected in admitted if rejected)]
        await self.store(inlet, inputs, lambda store: store.seen.note(fresh, now + REMEMBERED_S))
