"""The JSON behind the page's views."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, TypeVar

from aiohttp import web

from minewater.core.errors import UserError, quote
from minewater.core.events import LEVELS
from minewater.core.quantities import is_signal
from minewater.core.series.registry import QUANTITIES, label_of
from minewater.core.times import zone_offsets
from minewater.core.words import series_name, worded
from minewater.core.words.catalogue import chinese_terms
from minewater.daemon.overview import Overview
from minewater.daemon.runtime import Unavailable
from minewater.daemon.sensors import troubled_sensors
from minewater.daemon.store import journal
from minewater.daemon.trend import Period, TrendReader
from minewater.daemon.web.access import Denied
from minewater.daemon.web.replies import Host, as_json, language_of
from minewater.daemon.web.tanks import tank
from minewater.daemon.web.trends import (
    SPANS_S,
    WHOLE,
    as_shown,
    first_period,
    limit_lines,
    marks,
    read_period,
)
from minewater.models.source.chemistry import MAJOR_IONS
from minewater.models.source.figures import piper
from minewater.processors.state import StationState

CARDS = 12
IMAGE_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"

Result = TypeVar("Result")


class Views:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._trends = TrendReader(host.daemon.site.about.state_dir)  # no reload moves it
        self._reading = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        views = self.site, self.overview, self.station, self.trends, self.piper
        return [
            web.get(f"/api/page/{view.__name__}", view)
            for view in (*views, self.health, self.sensors, self.plan)
        ]

    async def site(self, request: web.Request) -> web.Response:
        daemon, plan = self._host.daemon, self._host.daemon.site.plan
        offsets = await asyncio.to_thread(zone_offsets, daemon.overview.zone)
        models = daemon.overview.rulebook.catalog.source
        firsts = {model: name for name, model in reversed(models.items())}
        return as_json(
            {
                "name": daemon.site.about.name,
                "timezone": daemon.site.about.timezone,
                "offsets": offsets,
                "simulated": daemon.clock is not time.time,
                "has_tokens": daemon.access.has_tokens,
                "takes_commands": daemon.access.takes_commands,
                "stations": list(daemon.site.stations),
                "observations": [
                    {"rule": rule.id, "level": rule.level, "stations": rule.stations}
                    for rule in daemon.site.rules
                    if rule.observation
                ],
                "source_models": [
                    {"station": name, "extras": own.extras, "mines": own.spec.mines * own.uses_mine}
                    for own, name in firsts.items()
                ],
                "spans": [*SPANS_S, WHOLE],
                "plan": plan and {"stations": plan.positions(daemon.site.stations)},
                "units": {
                    name: daemon.site.display(name).unit
                    for name in (*QUANTITIES, *daemon.site.about.units)
                },
                "labels": {
                    name: {"en": label_of(name), "zh": label_of(name, "zh")} for name in QUANTITIES
                },
                "chinese": chinese_terms(),
            }
        )

    async def overview(self, request: web.Request) -> web.Response:
        """A few stations in full. If there are more, those in the worst trouble."""
        overview, match = self._host.daemon.overview, request.query.get("match", "").casefold()
        found = [(name, state) for name, state in overview.states() if match in name.casefold()]
        if len(found) > CARDS:
            found.sort(key=lambda pair: -_trouble(pair[1]))
        now = self._host.daemon.clock()
        return as_json([_in_full(overview, name, now) for name, _ in found[:CARDS]])

    async def station(self, request: web.Request) -> web.Response:
        overview, name = self._asked(request)
        own, language = _in_full(overview, name, self._host.daemon.clock()), language_of(request)
        labels = {n: series_name(n, language) for n in own["values"] if is_signal(n)}
        notes = [worded(note, language) for note in own["notes"]]
        return as_json(own | {"labels": labels, "notes": notes})

    async def trends(self, request: web.Request) -> web.Response:
        overview, name = self._asked(request)
        now, only = self._host.daemon.clock(), request.query.get("only")
        period, language = read_period(request.query, now), language_of(request)
        with_days = not only and overview.site.stations[name].flow_model is not None

        def answer() -> web.Response:
            found = self._trends.read(name, period, now, only, with_days)
            if not only:
                shown = Period(found["since"], found["until"])
                found["marks"] = (
                    [] if found["upgrading"] else marks(overview, name, shown, language)
                )
            return as_json(as_shown(overview.site, found, language))

        return await self._read(answer)

    async def piper(self, request: web.Request) -> web.Response:
        overview, name = self._asked(request)
        if (model := overview.rulebook.catalog.source.get(name)) is None:
            raise Denied(404, f"{quote(name)} has no source model")
        waters, labels = model.library.traits[:, : len(MAJOR_IONS)], model.library.labels.tolist()
        return as_json(await asyncio.to_thread(piper, waters, labels, model.spec.sources))

    async def health(self, request: web.Request) -> web.Response:
        daemon = self._host.daemon
        status, heard = daemon.status(), [s.heard_at for _, s in daemon.overview.states()]
        own: dict[str, Any] = {
            "on_kafka": daemon.site.kafka is not None,
            "lag_s": status.lag_s,
            "heard_at": max(filter(None, heard), default=None),
            "partitions": status.partitions,
        }
        health: dict[str, Any] = await daemon.health()
        for part in (*health["feeds"], *health["sinks"]):
            part["fault"] = part["fault"] and worded(part["fault"], language_of(request))
        return as_json(own | health)

    async def sensors(self, request: web.Request) -> web.Response:
        overview = self._host.daemon.overview
        return as_json(await asyncio.to_thread(troubled_sensors, overview, language_of(request)))

    async def plan(self, request: web.Request) -> web.Response:
        """An SVG may hold scripts. None runs in an <img>, and it can never open as a page."""
        if (plan := self._host.daemon.site.plan) is None:
            raise Denied(404, "the site file has no [plan]")
        try:
            content, kind = await asyncio.to_thread(plan.read_image)
        except UserError as error:
            raise Denied(404, str(error)) from None
        headers = {"Content-Disposition": "attachment", "Content-Security-Policy": IMAGE_POLICY}
        return web.Response(body=content, content_type=kind, headers=headers)

    def _asked(self, request: web.Request) -> tuple[Overview, str]:
        overview, name = self._host.daemon.overview, request.query.get("station", "")
        if name not in overview.site.stations:
            raise Denied(404, f"the site has no station {quote(name)}")
        return overview, name

    async def _read(self, job: Callable[[], Result]) -> Result:
        """One at a time, so that viewers never take the threads that ingest needs."""
        try:
            async with self._reading:
                return await asyncio.to_thread(job)
        except UserError as error:
            raise Unavailable(str(error)) from None


def read_seq(request: web.Request, key: str) -> int:
    """A place in the journal of alarms: by default, past its end."""
    given = request.query.get(key, "")
    if given and not (given.isdecimal() and len(given) < 19):
        raise Denied(400, f"give `{key}` as the `seq` of a step")
    return int(given or journal.LAST_SEQ)


def _in_full(overview: Overview, name: str, now: float) -> dict[str, Any]:
    """A station's values, and what its charts need."""
    state, settings = overview.state(name), overview.site.stations[name]
    source = overview.rulebook.catalog.source.get(name)
    return overview.as_shown(overview.station(name, state)) | {
        "limits": limit_lines(overview, name),
        "storage": tank(overview, name),
        "sources": source.spec.sources if source else [],
        "groups": [n for n, own in source.groups.items() if len(own) > 1] if source else [],
        "has_flow_model": settings.flow_model is not None,
        "opens": first_period(state, settings.flow_model is not None, now),
    }


def _trouble(state: StationState) -> int:
    return max((1 + LEVELS.index(alarm.level) for alarm in state.standing.values()), default=0)
