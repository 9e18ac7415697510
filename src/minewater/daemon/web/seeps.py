"""Names the source of a sample from a place that is no station, and keeps the answer."""

import asyncio
import logging
import sqlite3
from math import isfinite
from typing import Annotated, Any

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from minewater.core.errors import UserError, quote
from minewater.core.place import PLACE, place_faults
from minewater.core.quantities import Value, check_name
from minewater.core.samples import Sample
from minewater.core.times import format_time
from minewater.core.values import parse_values
from minewater.core.words import rule_name, say, term, worded
from minewater.daemon.overview import Overview
from minewater.daemon.runtime import Unavailable
from minewater.daemon.store.seeps import read_seeps
from minewater.daemon.web.access import COMMANDS, Denied, proven_name
from minewater.daemon.web.commands import signature
from minewater.daemon.web.replies import Host, as_json, language_of
from minewater.daemon.web.views import read_seq
from minewater.models.source import verdicts
from minewater.models.source.chemistry import ANALYTES, factor_table
from minewater.models.source.figures import piper_points
from minewater.models.source.model import SourceModel

log = logging.getLogger(__name__)

SEEPS_A_PAGE = 50
EXAMPLE = '{"name": "WHERE", "by": "YOUR NAME", "values": {"Ca": 88, …}}'


class Seep(Struct, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    values: Annotated[dict[str, float | str | None], Meta(max_length=200)]
    by: str = ""  # an account's own name takes its place
    units: dict[str, str] = {}
    station: str = ""  # whose model answers, if the site has several
    mine: str = ""
    note: Annotated[str, Meta(max_length=1000)] = ""
    depth_m: float | None = None
    elevation_m: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    x_m: float | None = None
    y_m: float | None = None


class SeepRoutes:
    def __init__(self, host: Host) -> None:
        self._host = host

    def routes(self) -> list[web.RouteDef]:
        return [web.post(COMMANDS + "identify", self._identify), web.get("/api/seeps", self._list)]

    async def _identify(self, request: web.Request) -> web.Response:
        body, daemon = await request.read(), self._host.daemon
        asked = body, daemon.overview, daemon.clock(), proven_name.get()
        seep, drawing = await asyncio.to_thread(identify, *asked)
        try:
            seq = await self._host.daemon.keep_seep(seep)
        except sqlite3.Error as error:  # a full disk must not cost the answer too
            log.error("could not keep the sample from %s: %s", seep["name"], error)
            seq = None
        return as_json({"seq": seq} | _worded(seep, request) | {"piper_svg": drawing})

    async def _list(self, request: web.Request) -> web.Response:
        asked = self._host.daemon.site.about.state_dir, read_seq(request, "before")
        try:
            seeps = await asyncio.to_thread(read_seeps, *asked, SEEPS_A_PAGE + 1)
        except UserError as error:
            raise Unavailable(str(error)) from None
        page = [_worded(seep, request) for seep in seeps[:SEEPS_A_PAGE]]
        return as_json({"seeps": page, "more": len(seeps) > SEEPS_A_PAGE})


def _worded(seep: dict[str, Any], request: web.Request) -> dict[str, Any]:
    """It is kept in English, which is also what programs get."""
    if (language := language_of(request)) == "en":
        return seep
    notes = {key: [worded(note, language) for note in seep[key]] for key in ("flags", "cautions")}
    rules = [
        own | {"title": rule_name(own["rule"], language), "action": term(own["action"], language)}
        for own in seep["rules"]
    ]
    return seep | notes | {"rules": rules}


def identify(
    body: bytes, overview: Overview, now: float, operator: str = ""
) -> tuple[dict[str, Any], str]:
    """What is kept, and its Piper diagram."""
    try:
        seep = msgspec.json.decode(body, type=Seep)
        name, by = check_name(seep.name.strip()), signature(operator, seep.by)
    except (msgspec.DecodeError, ValueError) as error:
        raise Denied(400, f"{error}: send {EXAMPLE}") from None
    station, model, mine = _model_for(seep, overview)
    sample = Sample(name, _values(seep), mine=mine)
    try:
        cautions = verdicts.cautions(model, [sample], [mine], say("the-sample"))
    except UserError as error:
        raise Denied(400, str(error)) from None
    if unused := [key for key in sample.values if key not in (*ANALYTES, *model.extras)]:
        cautions.append(say("values-unused", names=", ".join(unused)))
    (line,) = verdicts.verdicts(model, [sample], [mine])
    points = (own[0].round(4).tolist() for own in piper_points(factor_table([sample.values])))
    del line["sample_id"]
    kept = {
        "time": format_time(now, overview.zone),
        "name": name,
        "by": by,
        "note": seep.note.strip(),
        "mine": mine,
        "values": sample.values,
        "station": station,
        "model_version": overview.rulebook.catalog.versions[station, "source"],
        **line,
        "cautions": cautions,
        "rules": _passed(line, station, overview),
        "piper": [point for point in points if isfinite(sum(point))],
    }
    return kept, verdicts.plot(model, [sample])


def _values(seep: Seep) -> dict[str, Value]:
    """The person is there to put a slip right, so one bad value refuses all."""
    place = {key: value for key in PLACE if (value := getattr(seep, key)) is not None}
    given = {name: value for name, value in seep.values.items() if value is not None}
    values, faults, _ = parse_values(given | place, seep.units)
    if faults := faults or place_faults(values):
        raise Denied(400, "; ".join(faults.values()))
    return values


def _model_for(seep: Seep, overview: Overview) -> tuple[str, SourceModel, str]:
    """A station that has the model, the model, and the mine."""
    models = overview.rulebook.catalog.source
    if not models or (seep.station and seep.station not in models):
        which = f"station {quote(seep.station)}" if seep.station else "station"
        raise Denied(404, f"the site has no {which} with a source model")
    if not seep.station and len(set(models.values())) > 1:
        raise Denied(400, "the site has several source models: name a `station` that has the one")
    stations = [seep.station] if seep.station else list(models)
    mine, *others = {overview.site.stations[name].mine or "" for name in stations}
    return stations[0], models[stations[0]], seep.mine.strip() or ("" if others else mine)


def _passed(line: dict[str, Any], station: str, overview: Overview) -> list[dict[str, str]]:
    """The site's rules on one source or group that this water would raise at a station."""
    values = {"source.unknown": float(line["unknown"])}
    for answer in () if line["thin"] else filter(None, (line, line["chemistry"], line["placed"])):
        for kind, key in ("probability", "probabilities"), ("group", "groups"):
            for name, value in (answer[key] or {}).items():
                signal = f"source.{kind}.{name}"
                values[signal] = max(value, values.get(signal, 0.0))
    book = overview.rulebook
    alike = [
        name for name, model in book.catalog.source.items() if model is book.catalog.source[station]
    ]
    rules = {id_: trigger.rule for name in alike for id_, trigger in book.at[name].items()}
    return [
        {"rule": rule.id, "level": rule.level, "action": rule.action}
        for rule in rules.values()
        if rule.above is not None and not (rule.rate_over or rule.baseline)
        if rule.signal in values and values[rule.signal] > rule.above
    ]
