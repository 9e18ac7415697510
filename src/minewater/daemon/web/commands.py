"""Turns an operator's request into an input, or says why it cannot be done."""

from typing import Annotated, get_args

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from minewater.core.errors import quote
from minewater.core.events import SITE_STATION, Level
from minewater.core.inputs import AcceptNormal, Command, Verb
from minewater.core.quantities import check_name
from minewater.core.times import DAY_S, format_duration, parse_duration
from minewater.daemon.overview import Overview
from minewater.daemon.web.access import COMMANDS, Denied
from minewater.daemon.web.replies import Host, as_json
from minewater.processors.alarms.commands import answers, news_of, objection
from minewater.site.built_in import SENSOR_FAULT, WEATHER_GAP

WIND_UP = ("acknowledge", "reset", "shelve", "unshelve", "end-maintenance")
LONGEST_S = {"shelve": 7 * DAY_S, "maintenance": 30 * DAY_S}


class Request(Struct, forbid_unknown_fields=True):
    station: str
    by: str
    rule: str = ""
    note: Annotated[str, Meta(max_length=1000)] = ""
    duration: str | None = msgspec.field(name="for", default=None)
    level: Level | None = None
    id: str = ""


class CommandRoutes:
    def __init__(self, host: Host) -> None:
        self._host = host

    def routes(self) -> list[web.RouteDef]:
        return [web.post(COMMANDS + "{verb}", self._command)]

    async def _command(self, request: web.Request) -> web.Response:
        verb, body, daemon = request.match_info["verb"], await request.read(), self._host.daemon
        await self._host.submit([read_command(verb, body, daemon.overview, daemon.clock())])
        return as_json({})


def read_command(verb: str, body: bytes, overview: Overview, now: float) -> Command | AcceptNormal:
    if verb not in (*get_args(Verb), "accept-normal"):
        raise Denied(404, f"there is no command {quote(verb)}")
    try:
        request = msgspec.json.decode(body, type=Request)
        by, note = check_name(request.by.strip()), request.note.strip()
        until = now + _duration_s(verb, request.duration) if verb in LONGEST_S else 0.0
        if verb == "observe" and not note:
            raise ValueError('say what was seen in "note"')
    except (msgspec.DecodeError, ValueError) as error:
        raise Denied(400, f'{error}: send {{"station": "NAME", "by": "YOUR NAME", …}}') from None
    station, state = request.station, overview.state(request.station)
    if station not in overview.site.stations:
        # What still stands at a station that has left the site file must be dealt with.
        left_over = state.standing or state.unacknowledged or state.shelves
        allowed = (
            verb != "maintenance" if station == SITE_STATION else left_over and verb in WIND_UP
        )
        if not allowed:
            raise Denied(404, f"the site has no station {quote(station)}")
    if verb == "accept-normal":
        accept = AcceptNormal(now, station, by, request.rule or "intrusion")
        alarm = state.standing.get(accept.rule)
        if alarm and request.id and not answers(request.id, state, alarm):
            raise Denied(409, news_of(alarm))
        return _accept(accept, overview)
    fields = request.rule, note, until, request.level, request.id
    command = Command(now, station, msgspec.convert(verb, Verb), by, *fields)
    if reason := objection(command, state, overview.rulebook):
        raise Denied(409, reason)
    return command


def _duration_s(verb: str, text: str | None) -> float:
    if text is None or not 0 < (seconds := parse_duration(text)) <= LONGEST_S[verb]:
        raise ValueError(f'it must end: give "for", of at most {format_duration(LONGEST_S[verb])}')
    return seconds


def _accept(command: AcceptNormal, overview: Overview) -> AcceptNormal:
    settings, name = overview.site.stations.get(command.station), quote(command.station)
    if kind := {"intrusion": "source", "unexplained-flow": "flow"}.get(command.rule):
        if not getattr(settings, f"{kind}_model", None):
            raise Denied(404, f"the site has no station {name} with a {kind} model")
    elif command.rule == "silent":
        silent = overview.state(command.station).silent
        if (
            not silent
            or "" in silent
            or (settings and not set(silent).isdisjoint(settings.sensors))
        ):
            raise Denied(
                409, "only a silent quantity that the site file does not name can be dropped"
            )
    elif command.rule in (SENSOR_FAULT, "rejected", "surge", WEATHER_GAP):
        state = overview.state(command.station)
        if command.rule not in state.standing:
            raise Denied(409, f"there is no alarm {quote(command.rule)} to accept at {name}")
        if command.rule == WEATHER_GAP and not (state.lapse and state.lapse.of_forecast):
            raise Denied(409, "only a forecast that has stopped can be accepted: send the weather")
    else:
        rule = overview.rulebook.rule_at(command.station, command.rule)
        if not rule or not any(condition.baseline for condition in rule.conditions):
            raise Denied(404, f"{name} has no rule {quote(command.rule)} with a baseline")
    return command
