"""What people and Prometheus are shown: the latest values and the standing alarms."""

from collections.abc import Callable, Iterator
from typing import Any

from minewater.events import LEVELS, Alarm
from minewater.processors.state import StationState
from minewater.site import Site
from minewater.times import format_time


class Board:
    def __init__(self, site: Site, states: Callable[[], dict[str, StationState]]) -> None:
        self.site = site
        self.zone = site.zone
        self._states = states

    def states(self) -> Iterator[tuple[str, StationState]]:
        states, unheard = self._states(), StationState()
        return ((name, states.get(name, unheard)) for name in self.site.stations)

    def stations(self) -> list[dict[str, Any]]:
        return [self._station(name, state) for name, state in self.states()]

    def alarms(self) -> list[Alarm]:
        """Worst first, then oldest first."""
        standing = [alarm for state in self._states().values() for alarm in state.standing.values()]
        return sorted(standing, key=lambda a: (-LEVELS.index(a.level), a.time, a.station, a.rule))

    def _station(self, name: str, state: StationState) -> dict[str, Any]:
        latest = {**state.measured, **state.signals}
        stamps = {time: format_time(time, self.zone) for time in {t for t, _ in latest.values()}}
        return {
            "station": name,
            "time": stamps[max(stamps)] if stamps else None,
            "values": {quantity: value for quantity, (_, value) in latest.items()},
            "times": {quantity: stamps[time] for quantity, (time, _) in latest.items()},
            "notes": list(state.notes.values()),
        }
