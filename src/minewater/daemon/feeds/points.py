"""Takes a message apart into its values, each with all that the message says about it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from minewater.core.series.fractions import if_filtered, stated_fraction
from minewater.core.series.spellings import name_key
from minewater.core.series.units import is_unmistakable
from minewater.daemon.feeds.names import LONGEST_TEXT, NAME_KEYS, Names
from minewater.daemon.feeds.quality_codes import QualityCodes
from minewater.daemon.feeds.stamps import LEAST_TIME, Rank, Stamp, Stamps
from minewater.formats.about_results import UNIT_NAME
from minewater.formats.flags import verdict
from minewater.site.feeds import Telemetry
from minewater.site.file import Site

_ROLES = {"station": "station", "forecast": "forecast", "sampleid": "sample_id"}
_UNIT_KEYS = ("unit", "units", "uom", "engunit", "engunits")
_SIGNS = frozenset(("<", ">", "<=", ">=", "≤", "≥"))
_ABOUT_ANOTHER = re.compile(
    r"(?i:(.+)[ _.-](quality|q|units?|uom|time|timestamp|ts|fraction|qualifier))"
    r"|(.*[^\W_])(Units?|Uom|UOM|Fraction|Qualifier|单位)"
)

Fields = dict[str, Any]


class Context(NamedTuple):
    """What is said about a value. An object passes it on to those inside it."""

    fixed_station: str | None = None  # by the topic or `station_path`, whatever the message says
    station: str | None = None
    device: str | None = None  # stands for the station if nothing else names one
    stamp: Stamp = Stamp(Rank.ARRIVAL)
    bad: str = ""  # its quality, unless that is good
    bad_by_path: str = ""  # the same from `quality_path`, which no inner quality code overrules
    unit: str = ""
    fraction: str = ""
    bound: str = ""  # < or >
    bound_is_shared: bool = False  # so it is not known which value it is about
    forecast: object = False
    sample_id: str = ""
    reported: object = None
    issued: object = None
    ensemble: object = None
    by_name: tuple[dict[str, Fields], ...] = ()  # from keys such as EC_quality, outermost first
    enveloped: bool = False  # its sender also has things to say that are no readings


class Message(NamedTuple):
    body: object
    context: Context = Context()


class Point(NamedTuple):
    name: str
    value: object
    context: Context
    listed: bool = False  # it came as {"id": …, "v": …}, so its sample's other values came apart
    shortened: bool = False  # its name is only the last part of its tag


class Splitter:
    def __init__(self, settings: Telemetry, site: Site, names: Names) -> None:
        self._names = names
        self.quality = QualityCodes(settings)
        self.stamps = Stamps(settings.zone or site.zone, settings.date_order, names.is_explained)
        self._is_value = lru_cache(4096)(self._always_holds_a_value)

    def points(self, body: Fields, outer: Context, now: float) -> Iterator[list[Point]]:
        """The values of each object in a message."""
        if point := self._named(body, outer, now):
            yield [point]
            return
        context, rest = self.context(body, outer, now)
        inner = rest.get("values")
        if isinstance(inner, dict):
            yield from self.points(inner, context, now)
        elif isinstance(inner, list) and all(isinstance(one, dict) for one in inner):
            for one in inner:
                yield from self.points(one, context._replace(enveloped=True), now)
        else:
            names = set(map(str.casefold, rest)) if context.by_name else set()
            wanted = [*filter(self._names.is_wanted, rest)] if context.bound else []
            context = context._replace(bound_is_shared=True) if len(wanted) > 1 else context
            unbound = context._replace(bound="") if wanted else context
            yield [
                self._point(name, value, context if name in wanted else unbound, now)
                for name, value in rest.items()
                if not (names and self._about(name, value)[0] in names)
            ] or [Point("", {}, context)]

    def context(
        self, fields: Fields, outer: Context, now: float, of_point: bool = False
    ) -> tuple[Context, Fields]:
        """What an object says about its values, and the keys that are left."""
        said: Fields = {}
        times: Fields = {}
        rest: Fields = {}
        by_name: dict[str, Fields] = {}
        for key, value in fields.items():
            key = key[:LONGEST_TEXT]
            if type(value) in (float, int) and value < LEAST_TIME and self._is_value(key, of_point):
                rest[key] = value
                continue
            role = self._role(key, value, of_point)
            if role == "quality" and key == "q" and not of_point and self._is_alone(key, fields):
                role = ""
            if not role:
                rest[key] = value
                name, word = self._about(key, value)
                if name:
                    by_name.setdefault(name, {})[word] = value
            elif value is None:
                continue
            elif role == "time":
                times[key] = value
            elif role == "quality":
                said["bad"] = said.get("bad") or self.quality.bad(value)
            elif role == "bound":
                said |= {"bound": _bound(str(value)), "bound_is_shared": False}
            elif role == "filtered":
                said.setdefault("fraction", if_filtered(str(value)[:LONGEST_TEXT]))
            elif role == "unit" and isinstance(value, dict) and "symbol" in value:
                said.setdefault(role, str(value["symbol"])[:LONGEST_TEXT])
            elif role == "unit" and isinstance(value, dict):
                for name, unit in value.items():
                    by_name.setdefault(name.casefold(), {})["unit"] = unit
            else:
                said.setdefault(role, value if role == "forecast" else str(value)[:LONGEST_TEXT])
        if by_name:
            said["by_name"] = (*outer.by_name, by_name)
        if isinstance(rest.get("values"), dict) and "reported" in rest:
            said["reported"] = rest["reported"]
        if said.get("forecast", outer.forecast):
            said |= {key: rest.pop(key) for key in ("issued", "ensemble") if key in rest}
        return outer._replace(stamp=self.stamps.of(times, rest, outer.stamp, now), **said), rest

    def describes(self, key: str, label: str) -> bool:
        """Whether a label gives the unit, quality, fraction or bound of values."""
        key = key[:LONGEST_TEXT]
        role = self._role(self._about(key, label)[1] or key, label)
        return role in ("unit", "quality", "fraction", "filtered", "bound")

    def _role(self, key: str, value: object, of_point: bool = False) -> str:
        """What a key says about the values beside it, or "" if it is a value itself."""
        word = name_key(key)
        if self._names.is_ignored(key):
            return ""
        if self.stamps.is_time(key, value):
            return "time"
        if of_point and word in ("q", "u"):
            return "quality" if word == "q" else "unit"
        if self._names.is_claimed(key) and word not in ("q", "quality", "unit", "units", "station"):
            return ""
        if isinstance(value, str) and value in _SIGNS and not self._speaks_for_one(key):
            return "bound"
        if self.quality.is_code(word, value):
            return "quality"
        if key == "q" and _is_whole(value) and not self._names.is_claimed(key):
            return "quality"
        if UNIT_NAME.fullmatch(word) and (word in _UNIT_KEYS or isinstance(value, str | dict)):
            return "unit"
        if word in ("filtered", "fieldfiltered") and isinstance(value, str | bool):
            return "filtered"
        if word in _ROLES or not isinstance(value, str):
            return _ROLES.get(word, "")
        role = _role_of_label(word, value[:LONGEST_TEXT])
        return role if role and not self._speaks_for_one(key) else ""

    def _always_holds_a_value(self, key: str, of_point: bool) -> bool:
        """Whether any number under this key, if too small to be a time, is a value."""
        return not (key == "q" or self._role(key, 0.5, of_point) or self._about(key, 0.5)[0])

    def _speaks_for_one(self, key: str) -> bool:
        """As `Se` and `Se_fraction` do."""
        name = _split(key)[0]
        return self._names.is_wanted(key) or name not in ("", "sample", "result", "lab", "value")

    def _is_alone(self, key: str, fields: Fields) -> bool:
        """With no value beside it to judge, a number under q is a flow."""
        others = (self._role(k[:LONGEST_TEXT], v) for k, v in fields.items() if k != key)
        return _is_whole(fields[key]) and all(others)

    def _about(self, key: str, value: object) -> tuple[str, str]:
        """For a key such as EC_quality, the name that it speaks for, and its last word."""
        name, word = _split(key)
        if not name or self._names.is_claimed(key):
            return "", ""
        if word.startswith("t"):  # pump_time may be hours run
            fits = self.stamps.is_time("t", value)
        else:
            fits = word != "q" or self.quality.is_code(word, value)
        if word in ("fraction", "qualifier"):  # mass_fraction is a number
            fits = isinstance(value, str)
        return (name, word) if fits else ("", "")

    def _point(self, name: str, value: object, context: Context, now: float) -> Point:
        if isinstance(value, dict) and (key := _value_key(value)):
            rest = {k: v for k, v in value.items() if k != key}
            if self._names.is_wanted(name) or not self._names.within(_without_short_keys(rest)):
                value, context = value[key], self.context(rest, context, now, True)[0]
        for by_name in context.by_name:
            if said := by_name.get(name.casefold()):
                context = self.context(said, context, now, True)[0]
        return Point(name, value, context)

    def _named(self, body: Fields, outer: Context, now: float) -> Point | None:
        """The one value of an object such as {"id": "EC", "v": 910}."""
        if not (key := _value_key(body)) or self._names.is_claimed(key):
            return None
        texts = {name_key(k[:20]): k for k, v in body.items() if isinstance(v, str) and v}
        if not (named := next((texts[word] for word in NAME_KEYS if word in texts), "")):
            return None
        name, rest = body[named][:LONGEST_TEXT], {k: body[k] for k in body if k not in (key, named)}
        if any(map(self._names.is_wanted, _without_short_keys(rest))):
            return None  # a device's id and its battery's volts, beside its readings
        context, left = self.context(rest, outer, now, True)
        if key != "value" and not outer.enveloped and any(map(_is_number, left.values())):
            return None
        return self._point(name, body[key], context, now)._replace(listed=True)


def _role_of_label(word: str, text: str) -> str:
    """Under any key, text that can only be a unit or a fraction is one."""
    if is_unmistakable(text):
        return "unit"
    if word == "fraction" or (len(text) > 2 and stated_fraction(text)):
        return "fraction"
    return "bound" if word.endswith("qualifier") and _bound(text) else ""


def _bound(text: str) -> str:
    said = verdict("qualifier", text[:LONGEST_TEXT], ())
    return said if said in ("<", ">") else ""


def _without_short_keys(fields: Fields) -> Fields:
    """Beside a value, Q is no flow and U no uranium."""
    return {key: value for key, value in fields.items() if key not in ("q", "Q", "u", "U")}


def _value_key(fields: Fields) -> str:
    return next((key for key in ("value", "Value", "VALUE", "v") if key in fields), "")


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _is_whole(value: object) -> bool:
    return (
        type(value) is int
        or (isinstance(value, float) and value.is_integer())
        or (isinstance(value, str) and value.isdecimal())
    )


@lru_cache(maxsize=4096)
def _split(key: str) -> tuple[str, str]:
    found = _ABOUT_ANOTHER.fullmatch(key)
    name, word = filter(None, found.groups()) if found else ("", "")
    return name.casefold(), word.casefold()
