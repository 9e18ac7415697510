"""Applies a site's rules, built-in ones included, to one input at a time."""

from collections.abc import Callable, Mapping
from functools import partial

from msgspec.structs import replace

from minewater.core.events import SITE_STATION
from minewater.core.inputs import AcceptNormal, ClockStep, Command, Health, HistoryEnd, Input
from minewater.core.quantities import is_about_intrusion
from minewater.core.readings import Rejected
from minewater.core.times import DAY_S, NEVER
from minewater.core.words import say
from minewater.models.flow.estimate import UNEXPLAINED
from minewater.processors import clock_step
from minewater.processors.alarms import faults, refusals, silence
from minewater.processors.alarms.annunciator import Annunciator, Timer
from minewater.processors.alarms.cadence import Cadences
from minewater.processors.alarms.conditions import Test
from minewater.processors.alarms.evidence import Evidence
from minewater.processors.alarms.judge import Judge
from minewater.processors.alarms.lapses import Lapses
from minewater.processors.alarms.operators import Operators
from minewater.processors.alarms.permit import Permits
from minewater.processors.alarms.reload import revise
from minewater.processors.alarms.rulebook import no_signal_text
from minewater.processors.signals import (
    admission,
    answers,
    flow,
    formulas,
    intrusion,
    quality,
    surge,
)
from minewater.processors.state import Lapse, States, StationState
from minewater.site.built_in import SENSOR_FAULT, WEATHER_GAP

FIRST_SIGNAL_S = 7 * DAY_S  # long enough for a lab to report


class StationAlarms:
    """The rules at work on one batch. `touch` gives a state that they may change."""

    def __init__(
        self, cadences: Cadences, states: States, touch: Callable[[str], StationState]
    ) -> None:
        self._book = book = cadences.book
        self._states, self._touch = states, touch
        self.out = out = Annunciator(book, states)
        self.silence = silence.Silence(cadences, out)
        self.faults = faults.Faults(book, out)
        self.refusals = refusals.Refusals(book, out)
        self._judge = Judge(book, out)
        self._permits = Permits(book, out, self._judge)
        self._lapses = Lapses(book, out)
        self._operators = Operators(book, states, out)

    def needs_each_reading(self, station: str, state: StationState) -> bool:
        """Whether even an uneventful reading may end an alarm, or move a timer."""
        settings = self._book.site.stations.get(station)
        return bool(
            (state.held or state.backfill_watches or state.refusals or state.silent)
            or (silence.RULE in state.standing or "no-signal" in state.standing)
            or faults.is_at_fault(state)
            or (settings and settings.sensors and settings.sensors.keys() - state.tracks.names)
        )

    def judge(self, station: str, model: str, evidence: Evidence, remark: str = "") -> None:
        """Apply the rules to the signals that a model gave, or with no model, to measurements."""
        self._judge_for(station, station, model, evidence, remark)
        for other in self._book.followers.get(station, ()):
            if evidence.values and model in self._book.tests[other, station]:
                self._touch(other)
                self._judge_for(other, station, model, evidence, "")

    def _judge_for(
        self, station: str, source: str, model: str, evidence: Evidence, remark: str
    ) -> None:
        """Apply one station's rules to the values of `source`, which may be itself."""
        state = self._states[station]
        if state.held and not evidence.history:
            self.out.release(station)
        if model == "limit":
            self._permits.judge(station, state, evidence)
        elif evidence.values:
            tests = self._book.tests[station, source].get(model, [])
            self._judge.apply(station, state, tests, evidence, remark)
        if evidence.history:
            self.out.hold(station)
        if "no-signal" in state.standing and not self._book.awaited(station, state):
            self.out.clear(station, "no-signal", evidence.received, say("arrived"))

    def expect_weather(self, lapses: Mapping[str, Lapse], history: bool, by: str = "") -> None:
        for station, lapse in lapses.items():
            self._lapses.expect(station, self._touch(station), lapse, history, by)

    def take(self, given: Input) -> None:
        match given:
            case Rejected():
                self.out.record(given)
                station = given.station or SITE_STATION
                self.refusals.count(station, self._touch(station), given)
            case Command():
                self._touch(given.station)
                self._operators.carry_out(given)
            case AcceptNormal():
                self._accept(given)
            case Health():
                self._health(given)
            case ClockStep():
                for station in self._states.peek():
                    clock_step.follow(self._touch(station), given)
            case HistoryEnd():
                for station, state in sorted(self._states.peek().items()):
                    if state.held or state.backfill_watches or state.lapse:
                        self._judge.end_history(station, state := self._touch(station))
                        self._lapses.end_history(state)

    def start(self, watched: list[str], is_current: bool) -> None:
        """If the site file is the current one, it judges the latest values at once."""
        now, book = self.out.now, self._book
        for station in sorted({*watched, *self._states.peek()}):
            state = self._touch(station)
            if is_current:
                revise(station, state, book, self.out)
                self._permits.review(station, state)
            if is_current and station in book.site.stations:
                admission.follow_site(state, book.site.about.units)
                formulas.follow_site(station, state, book.site)
                found = faults.among_latest(station, state, book)[1]
                self._judge.review(station, state, self._states)
                self.faults.review(station, state, found)
                if (lapse := flow.lapse(self._states, book, station)) and not state.lapsed:
                    self._lapses.expect(station, state, lapse)
            silence.restart(state, now)
            keys = map("\n".join, book.awaited(station, state))
            state.awaited_since = {key: state.awaited_since.get(key, now) for key in keys}

    def timers(self, station: str, state: StationState) -> list[Timer]:
        """Everything that waits on the wall clock, but for silence."""
        timers = self._judge.timers(station, state)
        # The formulas' stage ends these itself, once there is a tick.
        timers += ((wait.due, lambda: None) for wait in state.waits.values())
        if state.refusals:
            timers += self.refusals.timers(station, state)
        if state.deadlines:
            timers += self._permits.timers(station, state)
        if state.lapse:
            timers += self._lapses.timers(station, state)
        if state.handling or state.shelves:
            timers += self._operators.timers(station, state)
        waiting = "no-signal" in self._book.by_id and "no-signal" not in state.standing
        if waiting and (awaited := self._book.awaited(station, state)):
            since = min(state.awaited_since.get("\n".join(pair), NEVER) for pair in awaited)
            due = since + FIRST_SIGNAL_S
            timers.append((due, partial(self._no_signal, station, due)))
        return timers

    def _accept(self, command: AcceptNormal) -> None:
        station, state = command.station, self._touch(command.station)
        ended, lapses = [], {}
        if command.rule == silence.RULE and silence.WHOLE not in state.silent:
            silence.forget(state, state.silent)
            ended.append(command.rule)
        elif command.rule == SENSOR_FAULT:
            quality.accept_rests(state.tracks)
            faults.forget(state, faults.open_faults(state))
            ended.append(command.rule)
        elif command.rule == refusals.RULE:
            state.refusals.clear()
            ended.append(command.rule)
        elif command.rule == "unexplained-flow":
            flow.accept(state)
            surge.accept(state.tracks)  # it is the same water
        elif command.rule == "intrusion":
            intrusion.accept(state.tracks)
        elif command.rule == "surge":
            surge.accept(state.tracks)
        elif command.rule == WEATHER_GAP:
            lapses = flow.forget_forecast(self._states, self._book, station)
        answers.show_accepted(state, command.rule)
        for rule_id, trigger in self._book.at[station].items():
            tests = [t for t in trigger.tests if _is_accepted(t, rule_id, command.rule)]
            if trigger.accept(state.watches, tests):
                ended.append(rule_id)
        for rule_id in ended:
            message = say("accepted", by=command.by)
            self.out.clear(station, rule_id, command.received, message, by=command.by)
        self.expect_weather(lapses, False, command.by)

    def _health(self, report: Health) -> None:
        state, out = self._touch(SITE_STATION), self.out
        standing = state.standing.get(report.rule)
        if standing and report.news and report.fault != standing.message:
            out.renew(SITE_STATION, report.rule, report.received, message=report.fault)
        elif standing and report.fault:
            state.standing[report.rule] = replace(standing, message=report.fault)
        elif report.fault:
            rule = self._book.by_id.get(report.rule)
            out.raise_once(SITE_STATION, rule, report.received, report.fault)
        else:
            out.clear(SITE_STATION, report.rule, report.received, say("fault-gone"))

    def _no_signal(self, station: str, time: float) -> None:
        text = no_signal_text(self._book.awaited(station, self._states[station]))
        self.out.raise_once(station, self._book.by_id["no-signal"], time, text)


def _is_accepted(test: Test, rule_id: str, accepted: str) -> bool:
    if accepted == "intrusion":
        return is_about_intrusion(test.signal)
    if accepted == "unexplained-flow":
        return test.signal in (UNEXPLAINED, "surge")
    if accepted == "surge":
        return test.signal == "surge"
    return accepted == rule_id and bool(test.condition.baseline)
