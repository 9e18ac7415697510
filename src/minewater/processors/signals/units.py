"""Keeps a reading's numbers from being taken for what they are not."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from minewater.core.errors import quote
from minewater.core.readings import Reading, Rejected
from minewater.core.series.spellings import read_name
from minewater.core.series.units import SAME, between, unit_label
from minewater.core.values import converted
from minewater.processors.signals.measurements import MAX_QUANTITIES
from minewater.processors.state import StationState


def in_station_units(
    state: StationState, reading: Reading, wanted: Mapping[str, str]
) -> tuple[Reading, list[Rejected]]:
    """A quantity outside the registry keeps one unit: the site file's, or the first that it had."""
    values, units, refused = dict(reading.values), {}, []
    for name, unit in (reading.units or {}).items():
        kept = unit_label(wanted[name]) if name in wanted else state.units.get(name, unit)
        if (convert := between(unit, kept)) is None:
            del values[name]
            reason = (
                f"{quote(name)} is in {quote(unit)}, but this station keeps it in {quote(kept)}: "
                "send that unit, give it another name, or set its unit in [site] `units`"
            )
            refused.append(Rejected("value", reason, reading.station, reading.received, (name,)))
        else:
            values[name], units[name] = converted(values[name], convert), kept
    state.units |= {n: unit for n, unit in units.items() if len(state.units) < MAX_QUANTITIES}
    trimmed = reading.trimmed or bool(refused)
    return replace(reading, values=values, units=units or None, trimmed=trimmed), refused


def follow_site(state: StationState, wanted: Mapping[str, str]) -> None:
    """The site file now asks for other units, so the latest values move to them, or are dropped."""
    for name, unit in state.units.items():
        if name in wanted and (convert := between(unit, wanted[name])) != SAME:
            latest = state.measured.pop(name, None)
            if latest and convert:
                state.measured[name] = latest[0], converted(latest[1], convert)
            state.units[name] = unit_label(wanted[name])


@lru_cache(maxsize=4096)
def lookalikes(
    names: tuple[str, ...], ruled: frozenset[str], declared: frozenset[str]
) -> tuple[tuple[str, str], ...]:
    """Each signal that these names would have given a rule, had they a unit, and what to do."""
    found = []
    for signal in sorted(ruled.difference(names)):
        meant = read_name(signal).resembles if signal not in declared else ""
        if meant in names:
            why = (
                f"{quote(signal)} arrives as {meant}: name that in the rule, with its limit's unit"
            )
            found.append((signal, why))
    for name in (name for name in names if name not in declared and name not in ruled):
        other = read_name(name)
        if other.resembles in ruled and other.resembles not in names:
            why = f"{quote(name)} is not taken for {other.resembles}, as {other.remark}"
            found.append((other.resembles, f"{why}: state its unit, or list it in `measures`"))
    return tuple(found)
