"""A record's values, under their standard names and in their standard units."""

from collections.abc import Mapping
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

from minewater.core.errors import quote
from minewater.core.quantities import NO_DATA_MARKS, Value, parse_value, quantity_name
from minewater.core.series.registry import QUANTITIES, quantity_of
from minewater.core.series.spellings import Meaning, read_name, spelling
from minewater.core.series.units import SAME, Conversion, unit_label
from minewater.core.words import say

_UNMARKED = max(m for m in NO_DATA_MARKS if m < 0) + 1, min(m for m in NO_DATA_MARKS if m > 0) - 1


class Parsed(NamedTuple):
    values: dict[str, Value]
    faults: dict[str, str]  # the reason for each bad value
    units: dict[str, str]  # of the values outside the registry that state one


def parse_values(raw: Mapping[str, Any], units: Mapping[str, str] = {}) -> Parsed:
    """`units` are stated apart from the names. A null is merely missing."""
    values: dict[str, Value] = {}
    faults: dict[str, str] = {}
    stated: dict[str, str] = {}
    meanings = None
    for given, value in raw.items():
        lowest, highest = plain_range(given)
        if type(value) is float and lowest <= value <= highest and given not in units:
            values[given] = value
        elif value is not None:
            meanings = meanings or _meanings(tuple(raw), tuple(units.items()))
            found = meanings[given]
            try:
                name = quantity_name(found.name) if found.name else ""
                if not name:
                    raise ValueError(f"{quote(given)}: {found.remark}")
                values[name] = _parsed(name, value, found.convert)
                if found.unit and name not in QUANTITIES:
                    stated[name] = unit_label(found.unit)
            except ValueError as error:
                faults[found.resembles or standard_name(given)] = str(error)
    return Parsed(values, faults, stated)


@lru_cache(maxsize=4096)
def name_changes(names: tuple[str, ...]) -> dict[str, Meaning]:
    """Those of a stored reading's names that now mean another."""
    meanings = _meanings(names, ())
    return {name: found for name, found in meanings.items() if found.name not in ("", name)}


def converted(value: Value, convert: Conversion) -> Value:
    if isinstance(value, str):
        return value if convert == SAME else f"{value[0]}{convert(float(value[1:])):.15g}"
    return convert(value)


@lru_cache(maxsize=4096)
def standard_name(given: str) -> str:
    """Empty if it can have none."""
    try:
        return quantity_name((found := read_name(given)).name or found.resembles)
    except ValueError:
        return ""


def _parsed(name: str, raw: object, convert: Conversion) -> Value:
    if convert == SAME:
        return parse_value(name, raw)
    # A mark for no data is known before it is converted, and what is possible afterwards.
    return parse_value(name, converted(parse_value(f"{name} as given", raw), convert))


@lru_cache(maxsize=4096)
def plain_range(given: str) -> tuple[float, float]:
    """Between which numbers there is nothing to say or convert."""
    found = read_name(given)
    if not given or standard_name(given) != given or found.name != given:
        return inf, -inf
    lowest, highest = quantity_of(given).possible
    return max(lowest, _UNMARKED[0]), min(highest, _UNMARKED[1])


@lru_cache(maxsize=4096)
def _meanings(names: tuple[str, ...], units: tuple[tuple[str, str], ...]) -> dict[str, Meaning]:
    """Of several names for one quantity, the others stay as they were written."""
    unit_of = dict(units)
    meanings = {name: read_name(name.strip(), unit_of.get(name, "")) for name in names}
    taken = set()

    def claim(name: str) -> tuple[bool, int]:
        return name == meanings[name].name, meanings[name].rank

    for name in sorted(names, key=claim, reverse=True):
        found = meanings[name]
        if found.name in taken and spelling(name) == found.name:
            meanings[name] = Meaning("", remark=say("given-twice", name=found.name))
        elif found.name in taken:
            meanings[name] = Meaning(name)
        taken.add(found.name or None)
    return meanings
