"""Keeps a reading's numbers from being taken for what they are not, and finds each a slot."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from msgspec.structs import replace

from minewater.core.batch import FORECAST, HISTORY, Panel, batch_of
from minewater.core.errors import quote
from minewater.core.inputs import Input
from minewater.core.readings import Reading, Rejected
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import read_name
from minewater.core.series.units import SAME, between, unit_label
from minewater.core.values import converted
from minewater.core.words import say
from minewater.processors.frame import EARLY, Frame, Stage
from minewater.processors.state import States, StationState
from minewater.processors.tracks import LATEST

MAX_QUANTITIES = 512


class Admission(Stage):
    def run(self, frame: Frame) -> None:
        """Most batches bring no new name and no unit, and pass as they are."""
        batch = frame.batch
        if (
            any(
                station is None or self._lookalikes(station, own) for station, _, own in frame.pairs
            )
            or not frame.marked(FORECAST)[frame.row_of[frame.slots < 0]].all()
            or any(extra.units for extra in batch.extras)
            or any(self._is_early(other) for _, other in batch.others)
        ):
            batch = batch_of(own for given in batch for own in self._admit(given, frame.states))
            batch.rows["marks"][[at - 1 for at, own in batch.others if self._is_early(own)]] = [
                EARLY | HISTORY * own.history for own in batch.each(Rejected) if self._is_early(own)
            ]
            frame.load(batch)

    def _is_early(self, given: Input) -> bool:
        if not isinstance(given, Rejected) or given.station not in self.book.site.stations:
            return False
        return given.cause == "future" and bool(given.values)

    def _lookalikes(self, station: str, names: Panel) -> tuple[tuple[str, str], ...]:
        own = self.book.site.stations[station]
        return lookalikes(names, self.book.ruled[station], frozenset(own.declared))

    def _admit(self, given: Input, states: States) -> Iterator[Input]:
        if isinstance(given, Rejected) and self._is_early(given):  # rules still judge its values
            yield Reading(given.station or "", given.time or 0.0, given.values, given.received)
        if not isinstance(given, Reading):
            yield given
        elif given.station not in self.book.site.stations:  # stored before the site file changed
            yield Rejected(
                "station", say("station-removed", station=given.station), None, given.received
            )
        elif given.forecast:
            yield given
        else:
            station, refused = given.station, list[Rejected]()
            if given.units:
                given, refused = in_station_units(
                    states[station], given, self.book.site.about.units
                )
            for name, why in self._lookalikes(station, tuple(given.values)):
                refused.append(Rejected("value", why, station, given.received, (name,)))
            if given.values.keys() - states.look(station).tracks.names:
                given = self._make_room(states[station], given, refused)
            yield given
            yield from refused

    def _make_room(self, state: StationState, reading: Reading, refused: list[Rejected]) -> Reading:
        """A feed that invents names must not fill memory, nor crowd out what matters."""
        names, watched = dict.fromkeys(state.tracks.names), self.book.watched
        for name in reading.values:
            if len(names) < MAX_QUANTITIES or name in QUANTITIES or name in watched:
                names[name] = None
        state.tracks.names = tuple(names)
        if not (surplus := [name for name in reading.values if name not in names]):
            return reading
        reason = say("no-room", given=quote(surplus[0]), most=MAX_QUANTITIES)
        refused.append(Rejected("size", reason, reading.station, reading.received))
        kept = {name: value for name, value in reading.values.items() if name in names}
        return replace(reading, values=kept, trimmed=True)


def in_station_units(
    state: StationState, reading: Reading, wanted: Mapping[str, str]
) -> tuple[Reading, list[Rejected]]:
    """A quantity outside the registry keeps one unit: the site file's, or the first that it had."""
    values, units, refused = dict(reading.values), {}, []
    for name, unit in (reading.units or {}).items():
        kept = unit_label(wanted[name]) if name in wanted else state.units.get(name, unit)
        if (convert := between(unit, kept)) is None:
            del values[name]
            reason = say("other-unit", given=quote(name), unit=quote(unit), kept=quote(kept))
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
            latest = state.tracks.table("latest", LATEST)
            for slot in (slot for slot in range(len(latest)) if state.tracks.names[slot] == name):
                time, value, bound = latest[slot].tolist()
                latest[slot] = (time, convert(value), bound) if convert else LATEST[0]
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
            why = say("arrives-as", given=quote(signal), meant=meant)
            found.append((signal, why))
    for name in (name for name in names if name not in declared and name not in ruled):
        other = read_name(name)
        if other.resembles in ruled and other.resembles not in names:
            why = say("lookalike", given=quote(name), name=other.resembles, why=other.remark)
            found.append((other.resembles, why))
    return tuple(found)
