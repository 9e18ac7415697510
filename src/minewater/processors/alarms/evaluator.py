"""Takes a frame's rows and other inputs to the rules, in their order."""

from itertools import compress
from operator import attrgetter

import numpy as np

from minewater.core.batch import FORECAST, HISTORY, RETRIED, UNDATED
from minewater.core.inputs import Input
from minewater.core.quantities import model_of
from minewater.core.readings import Reading
from minewater.processors import output
from minewater.processors.alarms import faults, silence, uneventful
from minewater.processors.alarms.cadence import Arrivals, Cadences
from minewater.processors.alarms.evidence import DOUBTS, Evidence
from minewater.processors.alarms.scheduler import Scheduler
from minewater.processors.frame import EARLY, Frame
from minewater.processors.signals import answers, flow
from minewater.processors.state import StationState
from minewater.processors.tracks import Ints

# A series that has been eventful stays so for about this many of its station's readings.
SIEVED_TOGETHER = 24
SPEAK = "change", "surge"  # their notes are the messages of all rules on them


class Evaluator(Scheduler):
    """`places` has where each row's events begin among the batch's, and then where they end."""

    def __init__(self, frame: Frame, cadences: Cadences, places: Ints) -> None:
        super().__init__(frame.states, cadences, [])
        self._frame, self._places, self._names = frame, places, frame.batch.stations
        self._sieve = uneventful.Sieve(frame, self._book.ruled_series)
        self._arrivals = Arrivals(frame, cadences)
        self._numbers = dict(zip(self._names, range(len(self._names)), strict=True))
        self._attended = list(map(attrgetter("attended"), frame.before))
        self._parts = np.zeros((len(frame.rows), 2), bool)  # whether a row has source and change
        self._remarks: dict[tuple[str, int], str] = {}
        for own in frame.answers:
            if own.model in ("source", "change"):
                self._parts[own.rows, int(own.model == "change")] = True
            for at in np.flatnonzero(own.note_of).tolist() if own.model in SPEAK else ():
                self._remarks[own.model, int(own.rows[at])] = own.notes[own.note_of[at]]

    def run(self) -> None:
        frame, done, sieved = self._frame, 0, 0
        unsure = np.zeros(len(frame.rows), bool)  # a sensor may be at fault
        unsure[frame.row_of[(frame.doubts | frame.batch.bounds) > 0]] = True
        stations, attended, is_unsure = frame.stations.tolist(), self._attended, unsure.tolist()
        other: Input | None
        for at, other in (*frame.batch.others, (len(stations), None)):
            for row in range(done, at):
                if row == sieved:
                    self.settle()
                    sieved += SIEVED_TOGETHER * len(attended)
                    eventful = self._sieve.eventful(row, sieved)
                if (
                    row in eventful
                    or attended[stations[row]]
                    or is_unsure[row]
                    or row in frame.flows
                    or row in frame.findings
                ):
                    self._visit(row, is_unsure[row], eventful[row])
            self._arrivals.until(done := at)
            if other:
                self.out.place = int(self._places[at])
                self.take(other)
        for station in frame.rescheduled:
            self._touch(station)
        self.finish()
        frame.put_back(self._arrivals.wake_at)

    def _visit(self, row: int, unsure: bool, eventful: uneventful.Eventful) -> None:
        number, _, _, marks, time, received = self._frame.rows[row].tolist()
        alarms, out, station = self._alarms, self.out, self._names[number]
        state = self._touch(station)
        history, kept = bool(marks & HISTORY), not marks & EARLY
        out.now, out.place = received, int(self._places[row]) + kept
        remarks = self._frame.remarks.get(row, {})

        def judge(model: str, remark: str = "") -> None:
            values, doubts = eventful.get(model) or ({}, {})
            evidence = Evidence(time, values, received, history, doubts, remarks=remarks)
            alarms.judge(station, model, evidence, remark)

        if not marks & FORECAST:  # a forecast is no evidence about the present
            if kept and not marks & UNDATED:
                self._heard(row, station, state)
            if not marks & RETRIED:
                judge("")
            if kept and (unsure or faults.is_at_fault(state)):
                self._check_sensors(row, station, state)
        has_source, has_change = self._parts[row].tolist()
        flows = self._frame.flows.get(row)
        out.place = int(self._places[row + 1]) - len(output.following(self._frame, row))
        if has_source:
            judge("source")
        if has_change:
            judge("change", self._remarks.get(("change", row), ""))
        for model in [model for model in eventful if model not in ("", "source", "change")]:
            judge(model, self._remarks.get((model, row), ""))
        if flows:
            for signals, doubts, of_its_day, *_ in flows.days:
                out.place += 1
                answers.show_flow(self._touch(signals.station).answers, signals)
                facts = flow.for_rules(signals), received, history, doubts, not of_its_day
                alarms.judge(signals.station, "flow", Evidence(signals.time, *facts))
            alarms.expect_weather(flows.lapses, history)
        for part, signals, of_found, said, unseen in self._frame.findings.get(row, ()):
            out.place += kept and bool(signals.values)
            shown = self._touch(signals.station).answers
            if kept and signals.time >= shown.get(part, signals).time:
                shown[part] = signals
            if values := {**signals.values, **unseen}:
                evidence = Evidence(signals.time, values, received, history, of_found, remarks=said)
                alarms.judge(signals.station, model_of(next(iter(values))), evidence)
        self._attended[number] = alarms.needs_each_reading(station, state)

    def _heard(self, row: int, station: str, state: StationState) -> None:
        if silence.RULE in state.standing:
            self._arrivals.until(row + 1)
            reading, cells, _ = self._reading(row)
            apart = compress(reading.values, self._arrivals.new_cells[cells])
            self._alarms.silence.heard(station, state, self._arrivals.new_rows[row], apart)
        if state.refusals:
            reading, _, late = self._reading(row)
            self._alarms.refusals.answer(state, reading, late)

    def _check_sensors(self, row: int, station: str, state: StationState) -> None:
        frame, (reading, cells, late) = self._frame, self._reading(row)
        codes = zip(reading.values, frame.doubts[cells].tolist(), strict=True)
        doubts = {name: doubt for name, code in codes if (doubt := DOUBTS[code])}
        rested_s = dict(zip(reading.values, frame.rested_s[cells].tolist(), strict=True))
        found = faults.find(reading, doubts, rested_s, self._book)
        if found or state.faults:
            facts = reading.time, reading.values, reading.received, reading.history, doubts
            self._alarms.faults.judge(station, state, Evidence(*facts), found, late)

    def _reading(self, row: int) -> tuple[Reading, slice, list[str]]:
        """A row as an object, its cells, and the names of those that are late."""
        reading, cells = self._frame.batch.row(row), slice(*self._frame.starts[row : row + 2])
        return reading, cells, list(compress(reading.values, self._frame.late[cells].tolist()))

    def _touch(self, station: str) -> StationState:
        if station in self._numbers:
            self._attended[self._numbers[station]] = True
        return super()._touch(station)

    def _open(self, station: str) -> StationState:
        state = self._states[station]
        if station in self._numbers:
            state.tracks = self._frame.live_tracks(self._numbers[station])
        return state

    def _woken(self, now: float) -> list[str]:
        own = (self._arrivals.wake_at < now).nonzero()[0].tolist()
        return [*map(self._names.__getitem__, own), *super()._woken(now)]

    def _scheduled(self, station: str, state: StationState) -> None:
        if (number := self._numbers.get(station)) is None:
            return super()._scheduled(station, state)
        self._arrivals.timers_at[number] = state.timers_at
        self._arrivals.wake_at[number] = state.wake_at
