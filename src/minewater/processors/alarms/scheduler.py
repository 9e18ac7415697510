"""Hands the rules the states that they work on, and fires their timers as ticks come."""

from minewater.core.inputs import Input, Start, Tick
from minewater.core.times import NEVER
from minewater.processors.alarms import uneventful
from minewater.processors.alarms.cadence import Cadences
from minewater.processors.alarms.station_alarms import StationAlarms
from minewater.processors.state import States, StationState


class Scheduler:
    """By itself it serves inputs that come with no readings. `Evaluator` adds a frame's rows."""

    def __init__(self, states: States, cadences: Cadences, watched: list[str]) -> None:
        """A start begins to watch those stations."""
        self._states, self._book, self._watched = states, cadences.book, watched
        self._alarms = StationAlarms(cadences, states, self._touch)
        self.out = self._alarms.out
        self._numbers: dict[str, int] = {}  # the frame's stations, whose `wake_at` it keeps itself
        self._touched: dict[str, StationState] = {}
        self._unscheduled: dict[str, StationState] = {}
        self._soonest = -NEVER  # no other station has a timer before this

    def take(self, given: Input) -> None:
        self.out.now = given.received
        if isinstance(given, Tick):
            self._tick(given.received)
        elif isinstance(given, Start):
            self._alarms.start(self._watched, given.retire)
        else:
            self._alarms.take(given)

    def finish(self) -> None:
        self._schedule()
        self.settle()
        del self._alarms  # it refers back to this, and the daemon seldom collects cycles

    def settle(self) -> None:
        for station, state in self._touched.items():
            uneventful.settle(state, self._book.ruled_series[station])
        self._touched.clear()

    def _touch(self, station: str) -> StationState:
        if (state := self._touched.get(station)) is None:
            state = self._touched[station] = self._open(station)
            uneventful.catch_up(state)
        self._unscheduled[station] = state
        return state

    def _open(self, station: str) -> StationState:
        return self._states[station]

    def _tick(self, now: float) -> None:
        """Fire the timers that the wall clock has passed, earliest first."""
        self._schedule()
        timers = [
            (due, station, action)
            for station in self._woken(now)
            for source in (self._alarms, self._alarms.silence)
            for due, action in source.timers(station, self._touch(station))
            if due < now
        ]
        for _, _, action in sorted(timers, key=lambda timer: timer[:2]):
            action()

    def _woken(self, now: float) -> list[str]:
        if now <= self._soonest:
            return []
        dues = {n: s.wake_at for n, s in self._states.peek().items() if n not in self._numbers}
        self._soonest = min((due for due in dues.values() if due >= now), default=NEVER)
        return [station for station, due in dues.items() if due < now]

    def _schedule(self) -> None:
        """Bring `wake_at` up to date, so that a tick need not look into every station."""
        alarms = self._alarms
        for station, state in self._unscheduled.items():
            state.timers_at = min((due for due, _ in alarms.timers(station, state)), default=NEVER)
            silent_at = (due for due, _ in alarms.silence.timers(station, state))
            state.wake_at = min([state.timers_at, *silent_at])
            state.attended = alarms.needs_each_reading(station, state)
            self._scheduled(station, state)
        self._unscheduled.clear()

    def _scheduled(self, station: str, state: StationState) -> None:
        self._soonest = min(self._soonest, state.wake_at)
