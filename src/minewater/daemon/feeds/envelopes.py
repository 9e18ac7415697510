"""Finds the readings in a nested payload, by a feed's paths or by those of a known product."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jmespath

from minewater.core.errors import quote
from minewater.core.gate import decode_json
from minewater.core.words import say
from minewater.daemon.feeds.points import Context, Message
from minewater.daemon.feeds.stamps import Rank, Stamp
from minewater.daemon.feeds.telemetry import Fault, Interpreter
from minewater.daemon.ingest import MAX_READINGS
from minewater.site.feeds import Mqtt

MAX_DEPTH = 32
MOST_STRAYS = 20  # parts of one message that are no object, and are each rejected
_ABOUT = ("time_path", "station_path", "quality_path")


class Envelope(NamedTuple):
    """JMESPath expressions. An event in which `values` finds nothing is passed over."""

    known_by: str
    device: str
    time: str
    values: str


ENVELOPES = {
    "The Things Stack": Envelope(
        known_by="end_device_ids || downlinks",
        device="end_device_ids.device_id",
        time="received_at || uplink_message.received_at",
        values="uplink_message.decoded_payload",
    ),
    "ChirpStack 4": Envelope(
        known_by="deviceInfo.deviceName || deviceInfo.devEui",
        device="deviceInfo.deviceName",
        time="time || rxInfo[0].nsTime",
        values="!integrationName && object",
    ),
    "ChirpStack 3": Envelope(
        known_by="applicationID && devEUI",
        device="deviceName",
        time="publishedAt || (rxInfo[?time].time | [0])",
        values="!integrationName && (object || objectJSON)",
    ),
    "A command to ChirpStack": Envelope(
        known_by="devEui && fPort && !fCnt && confirmed != `null`",
        device="devEui",
        time="time",
        values="`null`",
    ),
}
_ANY_ENVELOPE = jmespath.compile(" || ".join(f"({e.known_by})" for e in ENVELOPES.values()))


def decode(payload: bytes | str) -> Any:
    """Raises ValueError for what is not JSON, or is too deep to be walked safely."""
    document = decode_json(payload)
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        if not (level := [inner for inner in level if isinstance(inner, dict | list)]):
            return document
        level = [v for inner in level for v in (inner.values() if type(inner) is dict else inner)]
    raise ValueError(say("nested-too-deep", most=MAX_DEPTH))


class Opener:
    def __init__(self, settings: Mqtt, interpreter: Interpreter) -> None:
        self._names, self._splitter = interpreter.names, interpreter.splitter
        self._paths = {key: jmespath.compile(path) for key, path in settings.paths().items()}
        # A key that a path names outright is no value.
        trees = (self._paths[key].parsed for key in _ABOUT if key in self._paths)
        self._spent = {tree["value"] for tree in trees if tree["type"] == "field"}

    def messages(
        self, document: object, station: str | None, quantity: str | None, now: float
    ) -> list[Message]:
        """`station` and `quantity` are the topic's. Raises ValueError if it cannot be opened."""
        whole = "records_path" in self._paths or not isinstance(document, list)
        parts = [document] if whole else _listed(document)
        context = Context(fixed_station=station)
        found = [m for part in parts for m in self._open(part, context, quantity, now)]
        if len(found) > MAX_READINGS:
            raise ValueError(say("too-many-readings", most=MAX_READINGS))
        strays = [message for message in found if not isinstance(message.body, dict)]
        return [message for message in found if isinstance(message.body, dict)] + strays[
            :MOST_STRAYS
        ]

    def _open(
        self, part: object, context: Context, quantity: str | None, now: float
    ) -> Iterator[Message]:
        envelope = self._envelope(part)
        if envelope:
            context, quantity = self._from_envelope(envelope, part, context), None
        shared = {key: self._search(key, part, True) for key in _ABOUT if key in self._paths}
        records = [part]
        if "records_path" in self._paths:
            records = self._found("records_path", part, context)
            context = self._around(part, context, now)
        for record in records:
            own = context
            try:
                own = self._from_paths(record, shared, context)
                if "values_path" in self._paths:
                    own = self._around(record, own, now)
                bodies = self._bodies(record, envelope if record is part else None, own)
            except ValueError as error:  # which costs only this record
                lost = (self._names.quantity(quantity),) if quantity else self._names.within(record)
                yield Message(Fault(str(error), lost), own)
            else:
                yield from (Message({quantity: body} if quantity else body, own) for body in bodies)

    def _bodies(self, record: object, envelope: Envelope | None, context: Context) -> list[object]:
        if "values_path" in self._paths:
            return self._found("values_path", record, context)
        if envelope:
            return _listed(_unpacked(jmespath.search(envelope.values, record)) or [])
        if isinstance(record, dict) and self._spent:
            return [{key: record[key] for key in record if key not in self._spent}]
        return [record]

    def _envelope(self, part: object) -> Envelope | None:
        if not isinstance(part, dict) or not _ANY_ENVELOPE.search(part):
            return None
        # Some gateways put the values themselves beside a device's ids.
        if any(type(v) in (int, float) and self._names.is_wanted(k) for k, v in part.items()):
            return None
        return next(e for e in ENVELOPES.values() if jmespath.search(e.known_by, part))

    def _from_envelope(self, envelope: Envelope, part: object, context: Context) -> Context:
        device, time = (jmespath.search(path, part) for path in (envelope.device, envelope.time))
        stamp = self._splitter.stamps.read(time, Rank.RECEIVED) if time else context.stamp
        return context._replace(device=_text(device), stamp=stamp, enveloped=True)

    def _around(self, fields: object, context: Context, now: float) -> Context:
        """What stands round the values, such as a time or a quality, speaks for them."""
        if context.enveloped or not isinstance(fields, dict):
            return context
        return self._splitter.context(fields, context, now)[0]

    def _from_paths(self, record: object, shared: dict[str, object], context: Context) -> Context:
        """What a record lacks is looked for in the whole message."""
        said = {}
        for key, fallback in shared.items():
            own = self._search(key, record, fallback is not None)
            said[key] = fallback if own is None else own
        if "time_path" in said:
            stamp = Stamp(Rank.STATED, question=self._finds_nothing("time_path"))
            if said["time_path"] is not None:
                stamp = self._splitter.stamps.read(said["time_path"], Rank.STATED)
            context = context._replace(stamp=stamp)
        station = context.fixed_station or _text(said.get("station_path"))
        bad = self._splitter.quality.bad(said.get("quality_path"))
        return context._replace(fixed_station=station, bad_by_path=bad)

    def _found(self, key: str, part: object, context: Context) -> list[object]:
        found = _unpacked(self._search(key, part, context.enveloped))
        if found is None and not context.enveloped:
            raise ValueError(self._finds_nothing(key))
        return [] if found is None or found == {} else _listed(found)

    def _search(self, key: str, part: object, may_fail: bool) -> object:
        try:
            return self._paths[key].search(part)
        except (ValueError, TypeError, ArithmeticError) as error:  # as for a function of a null
            if may_fail:
                return None
            raise ValueError(say("path-fails", key=key, why=quote(str(error), 200))) from None

    def _finds_nothing(self, key: str) -> str:
        return say("path-finds-nothing", key=key, path=quote(self._paths[key].expression))


def _listed(found: object) -> list[object]:
    return found if isinstance(found, list) else [found]


def _unpacked(found: object) -> object:
    """Some products send an object as text inside another."""
    return decode(found) if isinstance(found, str) and found.startswith("{") else found


def _text(name: object) -> str | None:
    return None if name is None else str(name)[:200]
