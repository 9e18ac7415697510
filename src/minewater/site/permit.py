"""A permit's limits and the report's settings, as the site file states them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from math import isfinite
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, field

from minewater.core.errors import UserError, quote
from minewater.core.quantities import check_name, is_signal, quantity_name
from minewater.core.series.registry import QUANTITIES, TRACE, fractions_of, measured_as, unit_of
from minewater.core.series.units import is_concentration, is_known
from minewater.site.formulas import parsed
from minewater.site.limits import Toml, _amount, _in_standard_unit, _tables
from minewater.site.settings import Duration, Table, not_standard
from minewater.site.stations import Station

if TYPE_CHECKING:
    from minewater.core.formula import Formula

KINDS = "maximum", "minimum", "monthly_mean"
KG_IN = {"g": 1e-3, "kg": 1.0, "t": 1e3, "lb": 0.45359237}
_LEAP_YEAR = 2000
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+(?:[eE][-+]?\d+)?\s*(?:$|(?!if\b)[^-+*/\s\d.])")
_UNIT_AT_END = re.compile(r"(.*[\w)])\s+((?:[^\s/()*+]+/[^\s/()*+]+|pp[mb])(?: as \w+)?)\s*")

Positive = Annotated[float, Meta(gt=0)]


class Threshold(Table):
    """A number in the standard unit, or a formula whose result is multiplied by that number."""

    number: float
    text: str = ""  # of the formula
    unit: str = ""  # that the formula's result is in, if it says

    @property
    def formula(self) -> "Formula | None":
        return parsed(self.text) if self.text else None


class Limit(Table, kw_only=True):
    stations: Annotated[list[str], Meta(min_length=1)]
    signal: str
    maximum: Threshold | None = None
    minimum: Threshold | None = None
    monthly_mean: Threshold | None = None
    annual_load_kg: Positive | None = field(name="annual_load", default=None)
    flow: str = "flow_m3s"  # the quantity that carries the load
    season: tuple[str, str] | None = None  # its first and last day, as "05-15"
    non_detects: Literal["half", "zero", "limit"] = "half"
    sample_every: Duration | None = None
    lab_takes: Duration | None = None

    def __post_init__(self) -> None:
        if is_signal(self.signal):
            raise ValueError(f"{self.signal} is a model's signal: a permit limits a measurement")
        check_name(f"limit.{self.signal} #10.monthly_mean")
        self.flow = quantity_name(self.flow)
        if unit_of(self.flow) != unit_of("flow_m3s"):
            raise ValueError(f"{self.flow} is not a flow: give `flow` a name that ends in _m3s")
        if self.has_load and any(own.number < 0 for own in self.thresholds.values()):
            raise ValueError(f"a limit on {self.signal} cannot be negative")
        if not (self.thresholds or self.annual_load_kg or self.sample_every):
            raise ValueError(f"give one of {', '.join(KINDS)}, annual_load and sample_every")
        low, high = self.minimum, self.maximum
        if low and high and not (low.text or high.text) and low.number > high.number:
            raise ValueError("`minimum` is above `maximum`")
        if self.sample_every and self.sample_every.seconds <= 0:
            raise ValueError("`sample_every` must be longer than zero")
        if self.annual_load_kg and not self.has_load:
            raise ValueError(f"{self.signal} is not in mg/L, so it has no load")
        if self.annual_load_kg and self.season:
            raise ValueError("`annual_load` has no season: give it a table of its own")
        for day in self.season or ():
            if not re.fullmatch(r"\d\d-\d\d", day) or not _is_date(f"{_LEAP_YEAR}-{day}"):
                raise ValueError('write `season` as a first and last day, like ["05-15", "09-30"]')

    @property
    def thresholds(self) -> dict[str, Threshold]:
        return {kind: own for kind in KINDS if (own := getattr(self, kind))}

    @property
    def inputs(self) -> list[str]:
        """The quantities that its formulas read."""
        formulas = filter(None, (own.formula for own in self.thresholds.values()))
        return list(dict.fromkeys(term.series for own in formulas for term in own.terms))

    @property
    def needs(self) -> list[str]:
        flow = [self.flow] if self.annual_load_kg else []
        return [*fractions_of(self.signal), *self.inputs, *flow]

    @property
    def has_load(self) -> bool:
        return is_concentration(unit_of(self.signal).partition(" ")[0])

    def applies_on(self, day: int) -> bool:
        """The day is a date's ordinal. A season may run over the new year."""
        if not self.season:
            return True
        (first, last), own = self.season, date.fromordinal(day).isoformat()[5:]
        return first <= own <= last if first <= last else not last < own < first


class StorageStandard(Table, kw_only=True):
    """What the site holds its storages to. No figure has a default."""

    stations: list[str] | None = None
    duty_pumps: list[str] | None = None  # by default, those whose names begin with "duty"
    duty_hours: Positive | None = None  # at most, to lift a day's normal inflow
    all_pumps_hours: Positive | None = None  # at most, to lift a day's greatest
    holding_hours: Positive | None = None  # at least, of normal inflow
    normal_inflow_m3s: Positive | None = field(name="normal_inflow", default=None)
    greatest_inflow_m3s: Positive | None = field(name="greatest_inflow", default=None)


class ReportSettings(Table):
    language: Literal["en", "zh"] = "en"
    storages: list[StorageStandard] = []


def limits_at(limits: Iterable[Limit], station: str) -> dict[str, Limit]:
    """Each by a name of its own: its signal, and a number if another has that too."""
    found, seen = {}, Counter[str]()
    for limit in limits:
        if station in limit.stations:
            seen[limit.signal] += 1
            found[limit.signal + f" #{seen[limit.signal]}" * (seen[limit.signal] > 1)] = limit
    return found


def check_permit(
    limits: Iterable[Limit],
    report: ReportSettings,
    stations: Mapping[str, Station],
    check_station: Callable[[str, str], None],
) -> None:
    for number, limit in enumerate(limits, 1):
        for name in limit.stations:
            check_station(name, f"limits #{number}")
            sent = stations[name].measures
            others = (own for own in limit.needs if own not in fractions_of(limit.signal))
            for own in (limit.signal, *others) if sent else ():
                if own not in sent and not (own == limit.signal and _has_any_fraction(own, sent)):
                    raise ValueError(
                        f"limits #{number} could never be judged: add {own} to the `measures` "
                        f"of station {quote(name)}"
                    )
    for number, standard in enumerate(report.storages, 1):
        for name in standard.stations or ():
            check_station(name, f"report.storages #{number}")
            if not stations[name].storage:
                raise ValueError(f"report.storages #{number}: {quote(name)} has no storage table")
        for name in standard.stations or stations:
            storage = stations[name].storage
            for pump in (standard.duty_pumps or ()) if storage else ():
                if storage and pump not in storage.pumps:
                    raise ValueError(
                        f"report.storages #{number}: {quote(name)} has no pump {quote(pump)}: "
                        f"name some of {', '.join(storage.pumps)}"
                    )


def doubts_about(limits: Iterable[Limit], stations: Mapping[str, Station]) -> Iterator[str]:
    """What is allowed, but may well be a mistake."""
    for number, limit in enumerate(limits, 1):
        own = [stations[name] for name in limit.stations]
        declared = {name for s in own for name in s.declared}
        for name in (limit.signal, *limit.inputs):
            if name not in QUANTITIES and name not in declared:
                yield f"limits #{number}: {not_standard(name)}"


def _has_any_fraction(name: str, sent: list[str]) -> bool:
    return not set(fractions_of(name)).isdisjoint(sent)


def with_standard_limits(document: Toml) -> Toml:
    """Put the permit's names and numbers in standard form, in what `standardised` returned."""
    about, report = document.get("site"), document.get("report")
    shown = about["units"] if isinstance(about, dict) else {}
    if isinstance(document.get("limits"), dict):
        raise UserError("write [[limits]], with two brackets, above each limit")
    storages = report.get("storages") if isinstance(report, dict) else None
    for place, tables, convert in (
        ("limits", document.get("limits"), _standardise_limit),
        ("report.storages", storages, _standardise_inflows),
    ):
        for number, table in enumerate(_tables(tables), 1):
            try:
                convert(table, shown)
            except ValueError as error:
                raise UserError(f"{place} #{number}: {error}") from None
    return document


def _standardise_limit(table: Toml, shown: dict[str, str]) -> None:
    if not isinstance(spelt := table.get("signal"), str):
        return
    if table.get("non_detects", "half") not in ("half", "zero", "limit"):
        raise ValueError('give `non_detects` as "half", "zero" or "limit"')
    formulas = {kind: _formula(kind, table[kind]) for kind in KINDS if _is_formula(table.get(kind))}
    amounts = {kind: _amount(table[kind]) for kind in KINDS if kind in table.keys() - formulas}
    amounts |= {kind: (1.0, unit) for kind, (_, unit) in formulas.items() if unit}
    name, numbers, unit = _in_standard_unit(spelt.strip(), amounts, shown)
    for kind, (number, _) in amounts.items():
        if not isfinite(number):
            raise ValueError(f"`{kind}` must be a finite number")
        if name in TRACE and number and not unit:
            raise ValueError(
                f"labs give {name} in both µg/L and mg/L, so its limit must say which: "
                f'write {kind} = "{number:g} mg/L" or {kind} = "{number:g} ug/L"'
            )
    table |= {"signal": name} | {kind: {"number": number} for kind, number in numbers.items()}
    for kind, (text, own_unit) in formulas.items():
        if name in TRACE and not own_unit:
            raise ValueError(
                f"labs give {name} in both µg/L and mg/L, so the formula of `{kind}` must say "
                "which it gives: end it with mg/L or ug/L"
            )
        table[kind] = {"number": numbers.get(kind, 1.0), "text": text, "unit": own_unit}
    if unit:
        shown.setdefault(measured_as(name), unit)
    if "annual_load" in table:
        number, mass = _amount(table["annual_load"])
        if mass not in KG_IN or not isfinite(number):
            raise ValueError(f'write `annual_load` like "120 kg", in {", ".join(KG_IN)}')
        table["annual_load"] = number * KG_IN[mass]


def _standardise_inflows(table: Toml, shown: dict[str, str]) -> None:
    for key in sorted(table.keys() & {"normal_inflow", "greatest_inflow"}):
        if not (amount := _amount(table[key]))[1]:
            raise ValueError(f'give `{key}` its unit, as in "{amount[0]:g} m3/h"')
        table |= _in_standard_unit("flow_m3s", {key: amount}, shown)[1]


def _is_formula(given: object) -> bool:
    return isinstance(given, str) and not _NUMBER.match(given)


def _formula(kind: str, given: str) -> tuple[str, str]:
    """Its text, and the unit that follows it."""
    match = _UNIT_AT_END.fullmatch(given) if len(given) < 2000 else None
    has_unit = match and is_known(match[2].partition(" ")[0])
    text, unit = (match[1], match[2]) if match and has_unit else (given, "")
    try:
        terms = parsed(text).terms
    except ValueError as error:
        raise ValueError(f"`{kind}`: {error}") from None
    for term in terms:
        if term.station or term.window or is_signal(term.series):
            raise ValueError(
                f"`{kind}` reads only what was measured in the same sample: work out "
                f"{quote(term.series)} under the station's `formulas`, and name the result here"
            )
    return text, unit


def _is_date(text: str) -> bool:
    try:
        return bool(date.fromisoformat(text))
    except ValueError:
        return False
