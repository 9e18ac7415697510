"""InfluxDB's line protocol, which is how Telegraf passes on Modbus and OPC UA."""

import re
from collections.abc import Iterator
from datetime import UTC
from functools import lru_cache
from typing import Any

from minewater.core.errors import quote
from minewater.core.gate import MAX_VALUES
from minewater.core.readings import Reading, Rejected
from minewater.core.times import format_time
from minewater.core.words import say
from minewater.daemon import ingest
from minewater.daemon.feeds.feed import Feed
from minewater.daemon.feeds.points import Context, Message
from minewater.daemon.feeds.stamps import Rank, Stamp
from minewater.daemon.feeds.telemetry import Interpreter
from minewater.site.feeds import LineProtocol
from minewater.site.file import Site

# InfluxDB 1 and 2 spell some precisions differently.
PER_SECOND = {
    "ns": 1e9,
    "n": 1e9,
    "us": 1e6,
    "u": 1e6,
    "ms": 1e3,
    "s": 1,
    "m": 1 / 60,
    "h": 1 / 3600,
}

MOST_FIELDS, MOST_FIELDS_A_LINE = 1_000_000, 8 * MAX_VALUES  # with tags and labels

_NAME = r"(?:\\.|[^\\,= \n])++"
_VALUE = r'"(?:\\.|[^\\"])*+"|[^", \n]++'
_PAIR = re.compile(rf"({_NAME})=({_NAME})")
_FIELD = re.compile(rf"({_NAME})=({_VALUE})", re.DOTALL)
_LINE = re.compile(
    rf"[ \t]*+(?!#)((?:\\.|[^\\, \n])++)((?:,{_NAME}={_NAME})*+) ++"
    rf"({_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+)(?: ++(-?\d{{1,19}}))? *+(?:\n|\Z)"
    r"|([^\n]++)"
)
_TRUTHS = dict.fromkeys(("t", "true"), True) | dict.fromkeys(("f", "false"), False)


class LineProtocolFeed(Feed):
    def __init__(self, name: str, settings: LineProtocol, site: Site) -> None:
        super().__init__(name, site)
        self._settings = settings
        self._interpreter = Interpreter(settings, site)
        self._known_tags = lru_cache(4096)(self._tags)

    def take(self, body: bytes, precision: str, now: float) -> ingest.Intake:
        if precision not in PER_SECOND:
            reason = say("bad-precision", given=quote(precision))
            return ingest.Intake.refusal(400, Rejected("format", reason, received=now))
        if body.count(b"\n") > ingest.MAX_READINGS or body.count(b"=") > MOST_FIELDS:
            return ingest.too_large(now)
        text = body.decode(errors="replace").replace("\r\n", "\n")
        inputs = self._interpreter.inputs(self._messages(text, PER_SECOND[precision], now), now)
        rejected = [{"reason": given.reason} for given in inputs if isinstance(given, Rejected)]
        accepted = sum(isinstance(given, Reading) for given in inputs)
        return ingest.Intake(inputs, accepted, rejected, 400 if rejected else 204)

    def _messages(self, text: str, per_second: float, now: float) -> Iterator[object]:
        for measurement, tags, fields, stamp, other in _LINE.findall(text):
            if other:
                if other.strip() and not other.lstrip().startswith("#"):
                    yield Rejected("format", say("line-unparsed", line=quote(other)), received=now)
                continue
            if tags.count("=") + fields.count("=") > MOST_FIELDS_A_LINE:
                yield Rejected("size", say("line-too-long", most=MAX_VALUES), received=now)
                continue
            measurement = _unescape(measurement)
            station, labels = (self._known_tags if len(tags) < 1000 else self._tags)(tags)
            station = station or (None if self._settings.station else measurement)
            body: dict[str, Any] = dict(labels)
            for key, value in _FIELD.findall(fields):
                body[measurement if key == "value" else _unescape(key)] = _value(value)
            body.pop("station", None)
            if not stamp:
                yield Message(body, Context(station))
            # A wrong precision puts a point in 1970, where it would pass for a late one.
            elif 1e8 < (seconds := int(stamp) / per_second) < 1e11:
                # Telegraf stamps what it relays, so a time among the fields comes first.
                sent = Stamp(Rank.RECEIVED, format_time(seconds, UTC))
                yield Message(body, Context(station, stamp=sent))
            else:
                reason = say("time-implausible", stamp=stamp)
                yield Rejected("time", reason, received=now)

    def _tags(self, tags: str) -> tuple[str | None, dict[str, str]]:
        """The station, and the tags that say something about the values."""
        labels = {_unescape(key): _unescape(value) for key, value in _PAIR.findall(tags)}
        station = labels.pop(self._settings.station_tag, None)
        describes = self._interpreter.splitter.describes
        return station, {key: label for key, label in labels.items() if describes(key, label)}


def _unescape(text: str) -> str:
    return re.sub(r'\\([,= "\\])', r"\1", text) if "\\" in text else text


def _value(text: str) -> Any:
    if text.startswith('"'):
        return _unescape(text[1:-1])
    try:
        return float(text.rstrip("iu"))
    except ValueError:
        return _TRUTHS.get(text.casefold(), text)
