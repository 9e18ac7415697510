"""Takes a frame's rows and other inputs to the rules, in their order."""

from itertools import compress
from operator import attrgetter

import numpy as np

from minewater.core.batch import FORECAST, HISTORY, RETRIED, UNDATED
from minewater.core.inputs import Input, Start, Tick
from minewater.core.readings import Reading
from minewater.core.times import NEVER
from minewater.processors.alarms import faults, silence, uneventful
from minewater.processors.alarms.cadence import Cadences, Hearing
from minewater.processors.alarms.evidence import DOUBTS, Evidence
from minewater.processors.alarms.station_alarms import StationAlarms
from minewater.processors.frame import EARLY, Frame
from minewater.processors.signals import answers, flow
from minewater.processors.state import StationState
from minewater.processors.tracks import Ints

_NOTHING: uneventful.Eventful = {}


class Evaluator:
    """`places` has where each row's events begin among the batch's, and then where they end."""

    def __init__(self, frame: Frame, cadences: Cadences, places: Ints) -> None:
        self._frame, self._book, self._states = frame, cadences.book, frame.states
        self._places = places
        self._eventful = uneventful.eventful(frame, self._book.ruled_series)
        self._hearing = Hearing(frame, cadences)
        self.alarms = StationAlarms(cadences, frame.states, self._touch)
        self._out = self.alarms.out
        self._names = frame.batch.stations
        self._numbers = dict(zip(self._names, range(len(self._names)), strict=True))
        self._attended = list(map(attrgetter("attended"), frame.before))
        self._touched: dict[str, StationState] = {}
        self._unscheduled: dict[str, StationState] = {}
        self._soonest = -NEVER  # no station outside the frame has a timer before this
        self._parts = np.zeros((len(frame.rows), 2), bool)  # whether a row has source and change
        self._remarks: dict[int, str] = {}
        for own in frame.answers:
            self._parts[own.rows, int(own.model == "change")] = True
            for at in np.flatnonzero(own.note_of).tolist() if own.model == "change" else ():
                self._remarks[int(own.rows[at])] = own.notes[own.note_of[at]]

    def run(self, watched: list[str]) -> None:
        """A start begins to watch those stations."""
        frame, done = self._frame, 0
        unsure = np.zeros(len(frame.rows), bool)  # a sensor may be at fault
        unsure[frame.row_of[(frame.doubts | frame.batch.bounds) > 0]] = True
        called = unsure.copy()
        called[[*self._eventful, *frame.flows]] = True
        stations, attended, is_called = frame.stations.tolist(), self._attended, called.tolist()
        other: Input | None
        for at, other in (*frame.batch.others, (len(stations), None)):
            for row in range(done, at):
                if is_called[row] or attended[stations[row]]:
                    self._visit(row, unsure[row])
            self._hearing.until(done := at)
            if other:
                self._out.now, self._out.place = other.received, int(self._places[at])
            if isinstance(other, Tick):
                self._tick(other.received)
            elif isinstance(other, Start):
                self.alarms.start(watched, other.retire)
            elif other:
                self.alarms.take(other)
        self._schedule()
        for station, state in self._touched.items():
            uneventful.settle(state, self._book.ruled_series[station])
        frame.put_back(self._hearing.wake_at)

    def _visit(self, row: int, unsure: bool) -> None:
        number, _, _, marks, time, received = self._frame.rows[row].tolist()
        alarms, out, station = self.alarms, self._out, self._names[number]
        state, eventful = self._touch(station), self._eventful.get(row, _NOTHING)
        history, kept = bool(marks & HISTORY), not marks & EARLY
        out.now, out.place = received, int(self._places[row]) + kept

        def judge(model: str, remark: str = "") -> None:
            values, doubts = eventful.get(model) or ({}, {})
            alarms.judge(station, model, Evidence(time, values, received, history, doubts), remark)

        if not marks & FORECAST:  # a forecast is no evidence about the present
            if kept and not marks & UNDATED:
                self._heard(row, station, state)
            if not marks & RETRIED:
                judge("")
            if kept and (unsure or faults.is_at_fault(state)):
                self._check_sensors(row, station, state)
        has_source, has_change = self._parts[row].tolist()
        out.place += kept and (has_source or has_change)
        if has_source:
            judge("source")
        if has_change:
            judge("change", self._remarks.get(row, ""))
        if flows := self._frame.flows.get(row):
            for signals, doubts, of_its_day in flows.days:
                out.place += 1
                answers.show_flow(self._touch(signals.station).answers, signals)
                facts = flow.for_rules(signals), received, history, doubts, not of_its_day
                alarms.judge(signals.station, "flow", Evidence(signals.time, *facts))
            alarms.expect_weather(flows.lapses, history)
        self._attended[number] = alarms.needs_each_reading(station, state)

    def _heard(self, row: int, station: str, state: StationState) -> None:
        if silence.RULE in state.standing:
            self._hearing.until(row + 1)
            reading, cells, _ = self._reading(row)
            apart = compress(reading.values, self._hearing.new_cells[cells])
            self.alarms.silence.heard(station, state, self._hearing.new_rows[row], apart)
        if state.refusals:
            reading, _, late = self._reading(row)
            self.alarms.refusals.answer(state, reading, late)

    def _check_sensors(self, row: int, station: str, state: StationState) -> None:
        frame, (reading, cells, late) = self._frame, self._reading(row)
        codes = zip(reading.values, frame.doubts[cells].tolist(), strict=True)
        doubts = {name: doubt for name, code in codes if (doubt := DOUBTS[code])}
        rested_s = dict(zip(reading.values, frame.rested_s[cells].tolist(), strict=True))
        found = faults.find(reading, doubts, rested_s, self._book)
        if found or state.faults:
            facts = reading.time, reading.values, reading.received, reading.history, doubts
            self.alarms.faults.judge(station, state, Evidence(*facts), found, late)

    def _reading(self, row: int) -> tuple[Reading, slice, list[str]]:
        """A row as an object, its cells, and the names of those that are late."""
        reading, cells = self._frame.batch.row(row), slice(*self._frame.starts[row : row + 2])
        return reading, cells, list(compress(reading.values, self._frame.late[cells].tolist()))

    def _touch(self, station: str) -> StationState:
        """A state that the rules may work on."""
        number = self._numbers.get(station)
        if (state := self._touched.get(station)) is None:
            state = self._touched[station] = self._states[station]
            if number is not None:
                state.tracks = self._frame.live_tracks(number)
            uneventful.catch_up(state)
        if number is not None:
            self._attended[number] = True
        self._unscheduled[station] = state
        return state

    def _tick(self, now: float) -> None:
        """Fire the timers that the wall clock has passed, earliest first."""
        self._schedule()
        wake_at = self._hearing.wake_at
        woken = [self._names[number] for number in (wake_at < now).nonzero()[0]]
        if now > self._soonest:
            others = {
                n: s.wake_at for n, s in self._states.peek().items() if n not in self._numbers
            }
            woken += [station for station, due in others.items() if due < now]
            self._soonest = min((due for due in others.values() if due >= now), default=NEVER)
        timers = [
            (due, station, action)
            for station in woken
            for due, action in self.alarms.timers(station, self._touch(station))
            + self.alarms.silence.timers(station, self._touch(station))
            if due < now
        ]
        for _, _, action in sorted(timers, key=lambda timer: timer[:2]):
            action()

    def _schedule(self) -> None:
        """Bring `wake_at` up to date, so that a tick need not look into every station."""
        alarms, hearing = self.alarms, self._hearing
        for station, state in self._unscheduled.items():
            state.timers_at = min((due for due, _ in alarms.timers(station, state)), default=NEVER)
            silent_at = (due for due, _ in alarms.silence.timers(station, state))
            state.wake_at = min([state.timers_at, *silent_at])
            state.attended = alarms.needs_each_reading(station, state)
            if (number := self._numbers.get(station)) is None:
                self._soonest = min(self._soonest, state.wake_at)
            else:
                hearing.timers_at[number], hearing.wake_at[number] = state.timers_at, state.wake_at
        self._unscheduled.clear()
