"""What people and Prometheus are shown: the latest values and the standing alarms."""

import secrets
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from msgspec.structs import asdict

from minewater.core.events import LEVELS, Alarm, rule_of
from minewater.core.times import format_time
from minewater.models.source.blend import has_leader
from minewater.processors.alarms.annunciator import current_ids, shelved_until
from minewater.processors.alarms.commands import why_resettable
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.signals.quality import latest_flags
from minewater.processors.state import Handling, StationState


class Overview:
    def __init__(self, rulebook: Rulebook, states: Callable[[], dict[str, StationState]]) -> None:
        self.unstored: Callable[[], Alarm | None] = lambda: None  # the alarm of a full disk
        self.rulebook = rulebook
        self.site = rulebook.site
        self.zone = self.site.zone
        self._states = states
        self.loaded = secrets.token_hex(8)  # tells a page that the site file has been read again

    def states(self) -> Iterator[tuple[str, StationState]]:
        states, unheard = self._states(), StationState()
        return ((name, states.get(name, unheard)) for name in self.site.stations)

    def state(self, station: str) -> StationState:
        return self._states().get(station) or StationState()

    def stations(self) -> list[dict[str, Any]]:
        return [self.station(name, state) for name, state in self.states()]

    def unheard(self) -> int:
        """How many stations have never given a reading or a signal."""
        return sum(not (state.tracks.names or state.answers) for _, state in self.states())

    def troubled(self) -> dict[str, StationState]:
        """The states that have anything to list, the site's own among them."""
        states = self._states().items()
        return {name: s for name, s in states if s.standing or s.unacknowledged or s.shelves}

    def shelves(self) -> list[dict[str, Any]]:
        """Every shelf and maintenance in force, whether or not an alarm stands under it."""
        pairs = [
            (shelf.until, {"station": name, "rule": rule_of(key)} | self._shelf(state, key))
            for name, state in sorted(self.troubled().items())
            for key, shelf in state.shelves.items()
        ]
        return [listed for _, listed in sorted(pairs, key=lambda pair: pair[0])]

    def _shelf(self, state: StationState, key: str) -> dict[str, Any]:
        shelf, alarm = state.shelves[key], state.standing.get(key)
        ends = {"until": format_time(shelf.until, self.zone)}
        return asdict(shelf) | ends | {"call_id": current_ids(state, alarm)[1] if alarm else ""}

    def standing(self) -> list[tuple[Alarm, StationState]]:
        pairs = [(a, state) for state in self._states().values() for a in state.standing.values()]
        return [*pairs, (alarm, StationState())] if (alarm := self.unstored()) else pairs

    def listing(self, with_cleared: bool) -> list[dict[str, Any]]:
        """The standing alarms with what has been done about each, then any that cleared unseen."""
        states = self._states().values() if with_cleared else ()
        cleared = [(a, state) for state in states for a in state.unacknowledged.values()]
        return [
            self.alarm(*pair)
            for pairs in (self.standing(), cleared)
            for pair in sorted(pairs, key=lambda pair: _urgency(pair[0]))
        ]

    def alarm(self, alarm: Alarm, state: StationState) -> dict[str, Any]:
        handling = state.handling.get(alarm.key, Handling())
        why = why_resettable(alarm.station, state, alarm, self.rulebook)
        until, at = shelved_until(state, alarm), handling.acknowledged_at
        return alarm.to_json(self.zone) | {
            "status": status_of(alarm, state),
            "call_id": current_ids(state, alarm)[1],
            "acknowledged_by": handling.acknowledged_by,
            "acknowledged_at": at and format_time(at, self.zone),
            "shelved_until": until and format_time(until, self.zone),
            "resettable": bool(why),
            "why_resettable": why,
        }

    def as_shown(self, station: dict[str, Any]) -> dict[str, Any]:
        """A station's listing with its values in the site's units, for the page."""
        shown = {name: self.site.display(name) for name in station["values"]}
        kept = self.state(station["station"]).units
        return station | {
            "values": {name: shown[name].value(value) for name, value in station["values"].items()},
            "units": {name: own.unit or kept.get(name, "") for name, own in shown.items()},
        }

    def station(self, name: str, state: StationState) -> dict[str, Any]:
        latest = {**state.measured, **state.signals}
        stamps = {time: format_time(time, self.zone) for time in {t for t, _ in latest.values()}}
        lapsed = [state.lapse.reason] if state.lapse and state.lapsed else []
        return {
            "station": name,
            "time": stamps[max(stamps)] if stamps else None,
            "values": {quantity: value for quantity, (_, value) in latest.items()},
            "times": {quantity: stamps[time] for quantity, (time, _) in latest.items()},
            "notes": [*state.notes.values(), *lapsed],
            "flags": latest_flags(state.tracks),
            "shelves": {rule_of(key): self._shelf(state, key) for key in state.shelves},
        }


def status_of(alarm: Alarm, state: StationState) -> str:
    if alarm.state == "cleared":
        return "cleared-unacknowledged"
    answered = state.handling.get(alarm.key, Handling()).acknowledged_at
    shelved = shelved_until(state, alarm)
    return "shelved" if shelved else "acknowledged" if answered else "unacknowledged"


def likeliest(state: StationState, kind: str) -> str:
    """The source that clearly leads in a kind of signal, such as `intruder`. Empty if none does."""
    prefix = f"source.{kind}."
    odds = {name: value for name, (_, value) in state.signals.items() if name.startswith(prefix)}
    leads = len(odds) > 1 and has_leader(np.array([*odds.values()]))
    return max(odds, key=odds.__getitem__).removeprefix(prefix) if leads else ""


def _urgency(alarm: Alarm) -> tuple[int, float, str, str]:
    return -LEVELS.index(alarm.level), alarm.time, alarm.station, alarm.rule
