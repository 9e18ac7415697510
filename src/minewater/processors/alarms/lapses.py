"""`weather-gap` by the wall clock: a feed or forecast that has stopped sends nothing to say so."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from minewater.core.words import say
from minewater.processors.alarms.annunciator import HISTORY_PATIENCE_S, Annunciator, Timer
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.alarms.thresholds import ARRIVAL_GRACE_S
from minewater.processors.state import Lapse, StationState
from minewater.site.built_in import WEATHER_GAP


class Lapses:
    def __init__(self, book: Rulebook, out: Annunciator) -> None:
        self._book = book
        self._out = out

    def expect(
        self, station: str, state: StationState, lapse: Lapse, history: bool = False, by: str = ""
    ) -> None:
        """The station's weather has moved on. If it is still old, newer days may be on the way."""
        now, trigger = self._out.now, self._book.at[station].get(WEATHER_GAP)
        if trigger is None:
            return
        grace_s = HISTORY_PATIENCE_S if history else ARRIVAL_GRACE_S
        state.lapse = replace(lapse, due=max(lapse.due, now + grace_s), overdue=lapse.due <= now)
        if not state.lapsed:
            return
        if lapse.due > now:
            state.lapsed = False
            if not (trigger.is_raised(state.watches) or trigger.rule.latch):
                message = say("accepted-no-forecast", by=by) if by else say("weather-in")
                self._out.clear(station, WEATHER_GAP, now, message, by=by)
        elif (alarm := state.standing.get(WEATHER_GAP)) and not alarm.causes:
            state.standing[WEATHER_GAP] = replace(alarm, message=lapse.reason)

    def end_history(self, state: StationState) -> None:
        if state.lapse and state.lapse.overdue:
            state.lapse = replace(state.lapse, due=min(state.lapse.due, self._out.now))

    def timers(self, station: str, state: StationState) -> Iterator[Timer]:
        if state.lapse and not state.lapsed:
            yield state.lapse.due, partial(self._lapse, station, state, state.lapse)

    def _lapse(self, station: str, state: StationState, lapse: Lapse) -> None:
        state.lapsed = True
        self._out.raise_once(station, self._book.by_id.get(WEATHER_GAP), lapse.due, lapse.reason)
