"""What the lines above a header say about its table: the place, the time zone and the units."""

import re
from collections.abc import Iterator

from minewater.core.series.fractions import group_fraction, stated_fraction
from minewater.core.series.registry import TRACE
from minewater.core.series.spellings import name_key
from minewater.core.series.units import SAME, conversion, standard_unit, unit_key
from minewater.formats.header import Header, Line, is_unit
from minewater.formats.vocabulary import ROLES
from minewater.site.hints import Hints

PLACE_ROLES = ("station", "place", "point")

_LABELLED = re.compile(r"[# ]*([^:=\uff1a]+)[:=\uff1a](.*)")
_UNIT = re.compile(
    r"[a-zµμ?\ufffd]+ ?/ ?[a-z]+|\bpp[mb]\b|(?:毫摩尔|毫克当量|微克)/升", re.IGNORECASE
)


def entries(above: list[Line]) -> Iterator[tuple[str, str]]:
    """Each label's key and what follows it: in its cell, in the next cell or on the next line."""
    rows = [[cell for cell in cells if cell] for _, cells in above]
    for row, following in zip(rows, [*rows[1:], []], strict=False):
        if match := _LABELLED.fullmatch(row[0]):
            beneath = following if len(following) == 1 and ":" not in following[0] else []
            yield name_key(match[1]), match[2].strip() or [*row[1:], *beneath, ""][0]
        elif len(row) <= 2:
            yield name_key(row[0]), "".join(row[1:])


def entry(above: list[Line], *roles: str) -> str:
    """What a label with one of these roles says. `Station` outranks `Site`, as among columns."""
    said = {key: value for key, value in entries(above) if value and ROLES.get(key) in roles}
    return said[min(said, key=list(ROLES).index)] if said else ""


def column_units(header: Header, hints: Hints) -> list[str]:
    """Each column's unit: from the row beneath its name, or else from the title."""
    named, last = {}, ""
    for key, value in entries(header.above):
        if match := re.fullmatch("(.*)units?", key):  # "Level unit: ft", or "LEVEL" and "UNIT: ft"
            named[match[1] or last] = value
        last = key
    nearest = header.above[-1][1] if header.above else []
    units = []
    for column, title in enumerate(header.names):
        beneath, over = ("".join(row[column : column + 1]) for row in (header.units, nearest))
        over = over if over and is_unit(over, title, hints, known=True) else ""
        units.append(beneath or over or (named.get(name_key(title), "") if title else ""))
    return units


def table_fraction(above: list[Line]) -> str:
    """That of a title such as "Dissolved metals", unless another line says otherwise."""
    said = {group_fraction(cell) for _, cells in above for cell in cells} - {""}
    return entry(above, "fraction") or (said.pop() if len(said) == 1 else "")


def column_fraction(header: Header, column: int) -> str:
    """A heading over some of the columns reaches to the next heading, as a merged cell does."""
    for _, cells in reversed(header.above[-2:]):
        if any(map(group_fraction, cells[1:])) and not entry([(0, cells)], "fraction"):
            over = next(filter(None, reversed(cells[: column + 1])), "")
            return group_fraction(over) or (len(over) > 2 and stated_fraction(over)) or ""
    return header.fraction


def doubtful_unit(above: list[Line], quantity: str) -> str:
    """A title's or a merged cell's unit, which may or may not be meant for this quantity."""
    if standard_unit(quantity) not in ("mg/L", "µS/cm"):
        return ""  # every other quantity needs a unit of its own, or has only one
    text = " ".join(cell for _, cells in above for cell in cells)
    units = {unit: conversion(quantity, unit) for unit in _UNIT.findall(text)}
    others = [unit for unit, found in units.items() if found and found != SAME]
    if SAME in units.values() and quantity not in TRACE:  # as in "mg/L, and metals in µg/L"
        others = [unit for unit in others if unit_key(unit) not in ("ugl", "ppb")]
    return others[0] if others else ""
