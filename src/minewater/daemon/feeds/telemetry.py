"""Messages as plant systems send them: their own names, times and verdicts on quality."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC
from functools import lru_cache
from typing import Any

from minewater.errors import quote
from minewater.feeds import Telemetry
from minewater.formats.dates import Dates
from minewater.formats.names import hinted
from minewater.formats.payload import Translator
from minewater.inputs import Input
from minewater.readings import Gate, Rejected
from minewater.series.registry import QUANTITIES
from minewater.site import Site
from minewater.times import format_time

log = logging.getLogger(__name__)

TIME_KEYS = ("time", "timestamp", "ts", "datetime")
QUALITY_KEYS = ("quality",)
UNIT_KEYS = ("unit", "units")
_ABOUT_A_VALUE = TIME_KEYS, QUALITY_KEYS, UNIT_KEYS
_QUALITY_OF = re.compile(r"(.+)[ _.-]quality", re.IGNORECASE)
# OPC DA's good is 192 to 219. A bare 0 is bad there and good in OPC UA, so the site must say.
_GOOD = re.compile(r"(?:status)?good|ok\b|pass|true$|19[2-9]$|2[01]\d$|.*\(0x0+\)$")
# An inrush past a sensor's range is "uncertain", and must be heard. A held value must not.
_DOUBTFUL = re.compile(r"(?:status)?uncertain|suspect|.*\(0x4[0-9a-f]{7}\)$")
_NOT_MEASURED = re.compile(r"last|substitute|initial")

Record = dict[str, Any]


class Interpreter:
    def __init__(self, settings: Telemetry, site: Site) -> None:
        self._settings = settings
        self._translator = Translator(settings)
        self._zone = settings.zone or site.zone
        self._stations, self._watched = site.stations, site.watched
        self._good = {code.casefold() for code in settings.good_quality}
        self._bad = {code.casefold() for code in settings.bad_flags}
        self._dates = Dates(settings.date_order)

    def inputs(self, messages: Iterable[object], now: float, retained: bool = False) -> list[Input]:
        """Each message is an object of values, flat or under "values", or already a rejection.

        With `retained`, a broker has held them for an unknown time, so their arrival dates nothing.
        """
        gate, inputs = Gate(self._zone, self._stations, now), list[Input]()
        for message in messages:
            for record in self._records(message, now) if isinstance(message, dict) else [message]:
                if isinstance(record, Rejected):
                    inputs.append(record)
                    continue
                reading, rejected = gate.admit(record)
                if reading and retained and isinstance(record, dict):
                    reading.retained, reading.undated = True, not record["stamped"]
                inputs += filter(None, (reading, rejected))
        return inputs

    def _records(self, message: Record, now: float) -> Iterator[Record | Rejected]:
        rest = dict(message)
        forecast, named = rest.pop("forecast", False), _take(rest, ("station",))
        station = self._station(named)
        shared = [_take(rest, keys) for keys in _ABOUT_A_VALUE]
        by_time: dict[tuple[str, bool], Record] = {}
        given = dict(rest["values"] if type(rest.get("values")) is dict else rest)
        names = {name.casefold(): name for name in given}
        verdicts = {
            names[about[1].casefold()]: given.pop(key, verdict)
            for key, verdict in (rest | given).items()
            if (about := _QUALITY_OF.fullmatch(key)) and about[1].casefold() in names
        }
        units: dict[str, str] = {}
        for name, value in given.items():
            stamp, quality, unit = shared
            if type(value) is dict and "value" in map(str.casefold, own := dict(value)):
                stamp, quality, unit = (
                    fallback if (found := _take(own, keys)) is None else found
                    for keys, fallback in zip(_ABOUT_A_VALUE, shared, strict=True)
                )
                value = _take(own, ("value",))
            units[name], quality = str(unit or ""), verdicts.get(name, quality)
            if self._is_good(quality):
                values = by_time.setdefault((self._time(stamp, now), stamp is not None), {})
                values[name] = int(value) if type(value) is bool else value
            else:
                reason = (
                    f"{quote(name)} came with the quality {quote(quality)}: "
                    "mend the sensor, or add the code to the feed's `good_quality`"
                )
                yield Rejected(
                    "value", reason, self.known(named), now, self.quantities(name, units)
                )
        for (when, stamped), raw in by_time.items():
            found = self._translator.values(raw, units).items()
            values = {n: v for n, v in found if self._counts(n, units.get(n, ""), v)}
            record = {"station": station, "time": when, "values": values, "forecast": forecast}
            yield record | {"stamped": stamped}

    def known(self, given: object) -> str | None:
        """The site's station that a message names, if there is one."""
        return station if (station := self._station(given)) in self._stations else None

    def _station(self, given: object) -> str | None:
        station = self._settings.station if given is None else str(given)
        return hinted(self._settings.station_names, station or "") or station

    def quantities(self, name: str, units: Mapping[str, str] = {}) -> tuple[str, ...]:
        """Ours, for one of the feed's names."""
        return tuple(self._translator.values({name: 1.0}, units))

    def _time(self, stamp: object, now: float) -> str:
        text = _iso(stamp, now)
        return self._dates.iso(text) if self._settings.date_order else text

    def _counts(self, name: str, unit: str, value: object) -> bool:
        """A label such as "device": "A7" is passed over, but text in place of a flow is a fault."""
        if remark := self._translator.remark(name, unit):
            _say_once(f"a feed's {quote(name)}: {remark}")
        if isinstance(value, float) or name in QUANTITIES or name in self._watched or remark:
            return True
        if isinstance(value, dict):  # quantities in an envelope that we cannot be sure of
            return not QUANTITIES.keys().isdisjoint(self._translator.values(value))
        return isinstance(value, str) and value.startswith(("<", ">"))

    def _is_good(self, quality: object) -> bool:
        if quality is None:
            return True
        words = str(quality).casefold().strip().removesuffix(".0")
        if words in self._bad:
            return False
        if words in self._good or _GOOD.match(words):
            return True
        return bool(_DOUBTFUL.match(words)) and not _NOT_MEASURED.search(words)


@lru_cache(maxsize=4096)
def _say_once(remark: str) -> None:
    log.warning("%s", remark)


def _take(message: Record, keys: tuple[str, ...]) -> Any:
    """Remove every such key, in any letter case, and return the first one's value."""
    taken = [message.pop(key) for key in list(message) if key.casefold() in keys]
    return taken[0] if taken else None


def _iso(stamp: object, now: float) -> str:
    """A number counts from 1970, in whichever of s, ms, µs and ns puts it after 2001."""
    if isinstance(stamp, str) and not re.fullmatch(r"\d{10,19}(\.\d+)?", stamp):
        return stamp
    seconds = now if stamp is None else stamp
    if isinstance(seconds, str | int | float):
        for per_second in (1, 10**3, 10**6, 10**9):
            number = float(seconds) if isinstance(seconds, str) else seconds
            if 10**9 * per_second <= number < 10**10 * per_second:
                return format_time(number / per_second, UTC)
    return str(stamp)[:100]
