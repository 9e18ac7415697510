"""Puts a site file's quantities under their standard names, and its limits in their standard units.

So a rule may spell its signal as any column might, and give a limit in any unit.
"""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from minewater.core.errors import UserError, quote
from minewater.core.quantities import is_signal
from minewater.core.series.registry import QUANTITIES, TRACE, measured_as, unit_of
from minewater.core.series.spellings import Meaning, read_name, spelling
from minewater.core.series.units import SAME, Conversion, between, unit_label

Toml = dict[str, Any]

# The unit at the end of a formula's name. One that ends in _m3s is a flow, and is shown as flow is.
_ENDING = re.compile(
    r"(?i)(?<!_per)(?<!pa)(?<!_kg)_([cm]?m|m3|[km]pa|(?:m3|kg)_?[hd]|[mu]g_?l|l_s)$"
)
LIMITS = ("above", "below", "clear")
_AMOUNT = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?![,.\d])(.*?)\s*")
_OPERATOR = re.compile(r"\s*[*/+^\u00d7]\s*|\s+-\s+")


def standardised(document: Toml) -> Toml:
    """A copy of the site file's tables. What is malformed is left for their own checks to name."""
    document = deepcopy(document)
    about = document.get("site")
    formulas = formula_names(document)
    shown = _site_units(about.get("units", {}), formulas) if isinstance(about, dict) else {}
    declared = {name for own in _tables(document.get("stations")) for name in _station(own, shown)}
    conditions = []
    for number, rule in enumerate(_tables(document.get("rules")), 1):
        for condition in (rule, *_tables(rule.get("all")), *_tables(rule.get("any"))):
            if isinstance(condition.get("signal"), str):
                literal = formula_names(document, condition.get("station") or rule.get("stations"))
                try:
                    conditions.append((condition, _condition(condition, shown, declared, literal)))
                except ValueError as error:
                    raise UserError(f"rule {quote(rule.get('id', number))}: {error}") from None
    stated = dict(shown)
    for condition, unit in conditions:
        if unit:
            shown.setdefault(measured_as(condition["signal"]), unit)
    for condition, unit in conditions:
        name, quantity = condition["signal"], measured_as(condition["signal"])
        own = unit if quantity in QUANTITIES else ""
        chosen = stated.get(name) or stated.get(quantity) or own or shown.get(quantity)
        condition |= {"shown_in": chosen} if chosen else {}
    if isinstance(about, dict):
        about["units"] = shown
    return document


def _tables(given: object) -> Iterator[Toml]:
    found = given.values() if isinstance(given, dict) else given if isinstance(given, list) else ()
    return (table for table in found if isinstance(table, dict))


def formula_names(document: Toml, stations: object = None) -> set[str]:
    """Those that stay as they are written, though a column `inflow_m3s` would become flow_m3s."""
    tables, named = document.get("stations"), [stations] if isinstance(stations, str) else stations
    if isinstance(tables, dict) and isinstance(named, list):
        tables = [own for name, own in tables.items() if name in named]
    found = (own for own in _tables([station.get("formulas") for station in _tables(tables)]))
    return {name for own in found for name in own if spelling(name) not in QUANTITIES}


def _site_units(given: object, formulas: set[str]) -> dict[str, str]:
    if not isinstance(given, dict) or not all(isinstance(unit, str) for unit in given.values()):
        raise UserError('site.units: write it like {flow_m3s = "m3/h", Se = "ug/L"}')
    shown = {n: end[1].replace("_", "/") for n in sorted(formulas) if (end := _ENDING.search(n))}
    for spelt, unit in given.items():
        found = read_name(measured_as(spelt) if spelt in formulas else spelt, unit, insists=True)
        if spelt in formulas and measured_as(spelt) == spelt:
            found = Meaning(spelt)
            if between(unit, shown.get(spelt, unit)) != SAME:
                raise UserError(f"site.units.{spelt}: its name says that it is in {shown[spelt]}")
        if found.resembles:
            raise UserError(f"site.units.{spelt}: {found.remark}")
        shown[spelt if spelt in formulas else found.name] = unit
    return shown


def _station(station: Toml, shown: dict[str, str]) -> list[str]:
    """Return the names that it declares."""
    measures = station.get("measures")
    if isinstance(measures, list):
        measures[:] = [read_name(n).name or n if isinstance(n, str) else n for n in measures]
    sensors = station.get("sensors")
    for spelt, sensor in list(sensors.items()) if isinstance(sensors, dict) else ():
        ends = sensor.get("range") if isinstance(sensor, dict) else None
        literal = spelt in formula_names({"stations": [station]})
        try:
            amounts = dict(enumerate(map(_amount, ends))) if isinstance(ends, list) else {}
            name, numbers, _ = _in_standard_unit(spelt, amounts, shown, literal=literal)
        except ValueError as error:
            raise UserError(f"sensors.{spelt}: {error}") from None
        if amounts:
            sensor["range"] = list(numbers.values())
        station["sensors"][name] = station["sensors"].pop(spelt)
    lists = (own for own in (measures, sensors) if isinstance(own, list | dict))
    return [name for own in lists for name in own if isinstance(name, str)]


def _condition(
    condition: Toml, shown: dict[str, str], declared: set[str], formulas: set[str]
) -> str:
    """Return the unit that the condition is written in, if it states one."""
    spelt = condition["signal"].strip()
    amounts = {key: _amount(condition[key]) for key in LIMITS if key in condition}
    literal = spelt in formulas
    if spelt not in declared and not literal and _is_formula(spelt):
        raise ValueError(
            f"{quote(spelt)} is a formula: give it a name under [stations.NAME.formulas]. "
            "If a feed sends that very name, list it in the station's `measures`"
        )
    if "baseline" in condition:
        if any(unit for _, unit in amounts.values()):
            raise ValueError("with `baseline` a limit is a ratio, so it takes no unit")
        condition["signal"], _, unit = _in_standard_unit(spelt, {}, shown, literal=literal)
        return unit
    name, numbers, unit = _in_standard_unit(
        spelt, amounts, shown, "rate_over" in condition, literal
    )
    bare = [key for key, (number, _) in amounts.items() if number and not unit]
    if name in TRACE and bare:
        line = f'{bare[0]} = "{amounts[bare[0]][0]:g}'
        raise ValueError(
            f"labs give {name} in both µg/L and mg/L, so its limit must say which: "
            f'write {line} mg/L" or {line} ug/L"'
        )
    condition |= numbers | {"signal": name}
    return unit


def _amount(given: object) -> tuple[float, str]:
    """A number, and its unit if it has one."""
    if isinstance(given, int | float) and not isinstance(given, bool):
        return float(given), ""
    if not (match := isinstance(given, str) and _AMOUNT.fullmatch(given)):
        raise ValueError(f'{quote(given)} is no limit: write one like 0.05 or "50 ug/L"')
    return float(match[1]), match[2]


def _in_standard_unit(
    spelt: str,
    amounts: dict[Any, tuple[float, str]],
    shown: dict[str, str],
    change: bool = False,
    literal: bool = False,
) -> tuple[str, dict[Any, float], str]:
    """A quantity's name, the amounts in its unit, and the unit that they were written in."""
    stated = next((unit for _, unit in amounts.values() if unit), "")
    own = Meaning(spelt) if literal or is_signal(spelt) else read_name(spelt)
    found = read_name(spelt, stated) if own.resembles and stated else own
    # Nitrate as N and as NO3 are 4.4 times apart, and a feed that says which is given that name.
    if not found.name or (found.resembles and QUANTITIES[found.resembles].words_needing_basis):
        example = f'signal = "{found.resembles}", with a limit in {unit_of(found.resembles)}'
        raise ValueError(f"{quote(spelt)} cannot be watched, as {found.remark}: write {example}")
    name, numbers, of_name = found.name, {}, own.unit if own.name == found.name else ""
    if measured_as(name) not in QUANTITIES and not is_signal(name) and (of_name or stated):
        if literal and name not in shown:
            line = f'units = {{{name} = "{stated}"}}'
            raise ValueError(f"say which unit the formula {name} gives, as in [site] {line}")
        shown.setdefault(name, of_name or stated)  # the one unit that it is then kept in
    for key, (number, unit) in amounts.items():
        scale, offset = _conversion(name, unit or of_name, found.basis, shown)
        if stated and not unit and not of_name and number:
            raise ValueError(f'give every limit its unit, as in "{number:g} {stated}"')
        numbers[key] = Conversion(scale, offset * (not change))(number)
    unit = stated or of_name
    weighed = found.basis and " as " not in unit and name in QUANTITIES
    return name, numbers, f"{unit or 'mg/L'} as {found.basis}" if weighed and unit else unit


def _conversion(name: str, unit: str, basis: str, shown: dict[str, str]) -> Conversion:
    quantity = measured_as(name)
    if quantity not in QUANTITIES:
        convert = between(unit, shown[name]) if unit and name in shown else None if unit else SAME
        wanted = f"it is kept in {unit_label(shown[name])}" if name in shown else "it has no unit"
    else:
        said = unit if not basis or " as " in unit else f"{unit or 'mg/L'} as {basis}"
        found = read_name(quantity, said, insists=True)
        convert, wanted = None if found.remark else found.convert, f"use {unit_of(name) or 'none'}"
    if convert is None:
        raise ValueError(f"a limit on {name} cannot be in {quote(unit)}: {wanted}")
    return convert


def _is_formula(spelt: str) -> bool:
    if read_name(spelt).name in QUANTITIES:  # as Na+K and "Flow (L/s)" are
        return False
    parts = [part.strip("() ") for part in _OPERATOR.split(spelt)]
    named = [part for part in parts if not re.fullmatch(r"[\d.]+", part)]
    known = [read_name(part).name in QUANTITIES or is_signal(part) for part in named]
    return len(parts) > 1 and (all(known) or ("*" in spelt and any(known)))
