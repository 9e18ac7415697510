"""The JSON behind the page's views."""

import asyncio
import time
from collections.abc import Callable
from statistics import median
from typing import Any, TypeVar

from aiohttp import web

from minewater.core.errors import UserError, quote
from minewater.core.events import LEVELS
from minewater.core.series.registry import QUANTITIES, label_of
from minewater.core.series.units import SAME
from minewater.core.times import parse_duration, zone_offsets
from minewater.daemon.overview import Overview
from minewater.daemon.runtime import Unavailable
from minewater.daemon.sinks import chinese
from minewater.daemon.store import journal
from minewater.daemon.trend import TrendReader
from minewater.daemon.web import live
from minewater.daemon.web.access import Denied
from minewater.daemon.web.replies import Host, as_json
from minewater.models.source.chemistry import MAJOR_IONS
from minewater.models.source.figures import piper
from minewater.processors.state import StationState

CARDS = 12
JOURNAL_PAGE = 100
SPANS_S = {span: parse_duration(span) for span in ("1h", "24h", "7d", "30d", "90d", "365d")}
MONTH_S = SPANS_S["30d"]
READINGS_IN_VIEW = 100  # what a station's first span should hold

Result = TypeVar("Result")


class Views:
    def __init__(self, host: Host, edition: str = "") -> None:
        self._host = host
        self._trends = TrendReader(host.daemon.site.about.state_dir)  # no reload moves it
        self._reading = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        views = self.site, self.overview, self.station, self.trends, self.piper
        return [
            web.get(f"/api/page/{view.__name__}", view)
            for view in (*views, self.journal, self.health)
        ]

    async def site(self, request: web.Request) -> web.Response:
        daemon = self._host.daemon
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
                "spans": list(SPANS_S),
                "units": {
                    name: daemon.site.display(name).unit
                    for name in (*QUANTITIES, *daemon.site.about.units)
                },
                "labels": {
                    name: {"en": label_of(name), "zh": label_of(name, "zh")} for name in QUANTITIES
                },
                "chinese": chinese.WORDS,
            }
        )

    async def overview(self, request: web.Request) -> web.Response:
        """A few stations in full. If there are more, those in the worst trouble."""
        overview, match = self._host.daemon.overview, request.query.get("match", "").casefold()
        found = [(name, state) for name, state in overview.states() if match in name.casefold()]
        if len(found) > CARDS:
            found.sort(key=lambda pair: -_trouble(pair[1]))
        return as_json([_in_full(overview, name) for name, _ in found[:CARDS]])

    async def station(self, request: web.Request) -> web.Response:
        overview, name = self._asked(request)
        return as_json(_in_full(overview, name))

    async def trends(self, request: web.Request) -> web.Response:
        overview, name = self._asked(request)
        if (span_s := SPANS_S.get(request.query.get("span", ""))) is None:
            raise Denied(400, f"give `span` as one of {', '.join(SPANS_S)}")
        asked = name, span_s, self._host.daemon.clock(), request.query.get("only")
        return as_json(
            await self._read(lambda: _in_site_units(overview, self._trends.read(*asked)))
        )

    async def piper(self, request: web.Request) -> web.Response:
        overview, name = self._asked(request)
        if (model := overview.rulebook.catalog.source.get(name)) is None:
            raise Denied(404, f"{quote(name)} has no source model")
        waters, labels = model.library.traits[:, : len(MAJOR_IONS)], model.library.labels.tolist()
        return as_json(await asyncio.to_thread(piper, waters, labels, model.spec.sources))

    async def journal(self, request: web.Request) -> web.Response:
        overview, query = self._host.daemon.overview, request.query
        search = journal.Search(station=query.get("station") or None)
        asked = search, read_seq(request, "before"), JOURNAL_PAGE + 1
        steps = await self._read(lambda: journal.alarm_steps(overview.site.about.state_dir, *asked))
        language = query.get("lang", "en")
        page = [
            alarm.to_json(overview.zone) | live.worded(alarm, language) | {"seq": seq}
            for seq, alarm in steps[:JOURNAL_PAGE]
        ]
        return as_json({"steps": page, "more": len(steps) > JOURNAL_PAGE})

    async def health(self, request: web.Request) -> web.Response:
        daemon = self._host.daemon
        status, heard = daemon.status(), [s.heard_at for _, s in daemon.overview.states()]
        own: dict[str, Any] = {
            "on_kafka": daemon.site.kafka is not None,
            "lag_s": status.lag_s,
            "heard_at": max(filter(None, heard), default=None),
            "partitions": status.partitions,
        }
        return as_json(own | await daemon.health())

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


def _in_full(overview: Overview, name: str) -> dict[str, Any]:
    """A station's values, and what its charts need."""
    state, settings = overview.state(name), overview.site.stations[name]
    limits = [
        {
            "rule": trigger.rule.id,
            "signal": own,
            "limit": overview.site.display(own).number(test.own.limit),
        }
        for trigger in overview.rulebook.at.get(name, {}).values()
        for test in trigger.tests
        for own in test.speaks_for_it
        if not test.span_s
    ]
    gap_s = median([*filter(None, state.cadence["reading_gaps_s"].tolist())] or [SPANS_S["24h"]])
    least_s = MONTH_S if settings.flow_model else gap_s * READINGS_IN_VIEW
    source = overview.rulebook.catalog.source.get(name)
    return overview.as_shown(overview.station(name, state)) | {
        "limits": limits,
        "sources": source.spec.sources if source else [],
        "groups": [n for n, own in source.groups.items() if len(own) > 1] if source else [],
        "has_flow_model": settings.flow_model is not None,
        "span": next((span for span in SPANS_S if least_s <= SPANS_S[span] <= MONTH_S), "30d"),
    }


def _in_site_units(overview: Overview, trends: dict[str, Any]) -> dict[str, Any]:
    for name, series in trends["series"].items():
        if (shown := overview.site.display(name)).to_standard != SAME:
            series["values"] = [shown.number(value) for value in series["values"]]
    flow = overview.site.display("flow_m3s")
    for day in trends["flow_days"]:  # its time, flow, band and freshet
        day[1:4] = (None if m3s is None else flow.number(m3s) for m3s in day[1:4])
    return trends


def _trouble(state: StationState) -> int:
    return max((1 + LEVELS.index(alarm.level) for alarm in state.standing.values()), default=0)
