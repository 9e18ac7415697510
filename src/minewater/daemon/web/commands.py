"""Turns an operator's request into an input, or says why it cannot be done."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, get_args

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from minewater.core.errors import quote
from minewater.core.events import SITE_STATION, Level
from minewater.core.inputs import AcceptNormal, Command, Verb
from minewater.core.names import as_known
from minewater.core.quantities import check_name
from minewater.core.times import DAY_S, format_duration, format_time, parse_duration
from minewater.daemon.overview import Overview
from minewater.daemon.web.access import COMMANDS, Denied, proven_name
from minewater.daemon.web.live import listed
from minewater.daemon.web.replies import Host, as_json
from minewater.processors.alarms.annunciator import current_ids
from minewater.processors.alarms.commands import Objection, answers, news_of, objection, shelf_key
from minewater.site.built_in import MAINTENANCE, SENSOR_FAULT, WEATHER_GAP

WIND_UP = ("acknowledge", "reset", "shelve", "unshelve", "end-maintenance")
LONGEST_S = {"shelve": 7 * DAY_S, "maintenance": 30 * DAY_S}


class Request(Struct, forbid_unknown_fields=True):
    station: str
    by: str = ""  # an account's own name takes its place
    rule: str = ""
    note: Annotated[str, Meta(max_length=1000)] = ""
    duration: str | None = msgspec.field(name="for", default=None)
    level: Level | None = None
    id: Annotated[str, Meta(max_length=100)] = ""
    replaces: str | None = None  # the `until` of the shelf that may be replaced, or "" for none


class Selection(Struct, forbid_unknown_fields=True):
    ids: Annotated[list[str], Meta(min_length=1, max_length=1000)]  # each alarm's `call_id`
    by: str = ""
    note: Annotated[str, Meta(max_length=1000)] = ""


class CommandRoutes:
    def __init__(self, host: Host) -> None:
        self._host = host

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(COMMANDS + "acknowledge-selection", self._selection),
            web.post(COMMANDS + "{verb}", self._command),
        ]

    async def _command(self, request: web.Request) -> web.Response:
        verb, body, daemon = request.match_info["verb"], await request.read(), self._host.daemon
        command = read_command(verb, body, daemon.overview, daemon.clock(), proven_name.get())
        await self._host.submit([command])
        return as_json({})

    async def _selection(self, request: web.Request) -> web.Response:
        """An alarm with news since has another id, so only what was seen is acknowledged."""
        body, daemon = await request.read(), self._host.daemon
        with _explained('{"ids": ["CALL_ID", …], "by": "YOUR NAME"}'):
            asked = msgspec.json.decode(body, type=Selection)
            by = signature(proven_name.get(), asked.by)
        now, ids, note = daemon.clock(), set(asked.ids), asked.note.strip()
        overview = daemon.overview
        commands = [
            Command(now, alarm.station, "acknowledge", by, alarm.rule, note, id=own)
            for alarm, state in listed(overview.troubled())
            for own in list(ids.intersection(current_ids(state, alarm)))[:1]
        ]
        commands = [
            own
            for own in commands
            if not objection(own, overview.state(own.station), overview.rulebook)
        ]
        if commands:
            await self._host.submit(commands)
        return as_json({"acknowledged": [command.id for command in commands]})


def signature(proven: str, typed: str) -> str:
    """Whose command it is."""
    if not (proven or typed.strip()):
        raise Denied(400, "say who you are in `by`", "no-name")
    try:
        return proven or check_name(typed.strip())
    except ValueError as error:
        raise Denied(400, f"`by`: {error}", "no-name") from None


@contextmanager
def _explained(example: str) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, ValueError) as error:
        raise Denied(400, f"{error}: send {example}") from None


def read_command(
    verb: str, body: bytes, overview: Overview, now: float, operator: str = ""
) -> Command | AcceptNormal:
    if verb not in (*get_args(Verb), "accept-normal"):
        raise Denied(404, f"there is no command {quote(verb)}")
    with _explained('{"station": "NAME", "by": "YOUR NAME", …}'):
        request = msgspec.json.decode(body, type=Request)
        by, note = signature(operator, request.by), request.note.strip()
        until = now + _duration_s(verb, request.duration) if verb in LONGEST_S else 0.0
    if verb == "observe" and not note:
        raise Denied(400, 'say what was seen in "note"', "no-note")
    if request.station not in overview.site.stations:
        request.station = as_known(request.station, {*overview.site.stations, *overview.troubled()})
    station, state = request.station, overview.state(request.station)
    if station not in overview.site.stations:
        # What still stands at a station that has left the site file must be dealt with.
        left_over = state.standing or state.unacknowledged or state.shelves
        allowed = (
            verb != "maintenance" if station == SITE_STATION else left_over and verb in WIND_UP
        )
        if not allowed:
            raise Denied(404, f"the site has no station {quote(station)}", "no-station", station)
    if verb == "accept-normal":
        accept = AcceptNormal(now, station, by, request.rule or "intrusion")
        alarm = state.standing.get(accept.rule)
        if alarm and request.id and not answers(request.id, state, alarm):
            raise _refusal(news_of(alarm))
        return _accept(accept, overview)
    fields = request.rule, note, until, request.level, request.id
    command = Command(now, station, msgspec.convert(verb, Verb), by, *fields)
    if reason := objection(command, state, overview.rulebook):
        raise _refusal(reason)
    if request.replaces is not None and verb in LONGEST_S:
        shelf = state.shelves.get(shelf_key(command, state) if verb == "shelve" else MAINTENANCE)
        if shelf and (ends := format_time(shelf.until, overview.zone)) != request.replaces:
            raise Denied(409, f"{shelf.by} has already muted it until {ends}", "muted", shelf.by)
    return command


def _refusal(reason: Objection) -> Denied:
    return Denied(409, reason.text, reason.code, reason.person)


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
