"""Applies a site's rules, built-in ones included, to one input at a time."""

from collections.abc import Collection, Mapping
from functools import partial

from msgspec.structs import replace

from minewater.core.events import SITE_STATION
from minewater.core.inputs import AcceptNormal, ClockStep, Command, Health
from minewater.core.quantities import is_about_intrusion
from minewater.core.readings import Reading, Rejected
from minewater.core.times import DAY_S, NEVER, latest_of
from minewater.models.flow.estimate import UNEXPLAINED
from minewater.processors.alarms import clock_step, faults, refusals, silence
from minewater.processors.alarms.annunciator import Annunciator, Timer
from minewater.processors.alarms.conditions import Test
from minewater.processors.alarms.evidence import Evidence
from minewater.processors.alarms.judge import Judge, Latest
from minewater.processors.alarms.lapses import Lapses
from minewater.processors.alarms.operators import Operators
from minewater.processors.alarms.reload import revise
from minewater.processors.alarms.rulebook import Rulebook, no_signal_text
from minewater.processors.signals import answers
from minewater.processors.state import Lapse, States, StationState
from minewater.site.built_in import SENSOR_FAULT

FIRST_SIGNAL_S = 7 * DAY_S  # long enough for a lab to report


class Alarms:
    """The rules at work on one batch."""

    def __init__(self, rulebook: Rulebook, states: States, out: Annunciator) -> None:
        self._book = rulebook
        self._states = states
        self._out = out
        self._judge = Judge(rulebook, out)
        self._faults = faults.Faults(rulebook, out)
        self._refusals = refusals.Refusals(rulebook, out)
        self._lapses = Lapses(rulebook, out)
        self._operators = Operators(rulebook, states, out)
        self._unscheduled: dict[str, StationState] = {}
        self._soonest = -NEVER  # no timer is due before this

    def heard(self, reading: Reading, late: Collection[str]) -> None:
        station, state = reading.station, self._touch(reading.station)
        silent = state.hearing.silent
        if silence.hear(state, reading, self._book.site.stations[station]):
            self._out.clear(station, "silent", reading.received, "readings have resumed")
        elif state.hearing.silent != silent and (alarm := state.standing.get("silent")):
            message = silence.describe(state, reading.received)
            state.standing["silent"] = replace(alarm, message=message)
        if state.refusals:
            self._refusals.answer(state, reading, late)

    def check_sensors(
        self, station: str, evidence: Evidence, found: Mapping[str, str], late: Collection[str]
    ) -> None:
        state = self._touch(station)
        if found or state.faults:
            self._faults.judge(station, state, evidence, found, late)

    def judge(self, station: str, model: str, evidence: Evidence, remark: str = "") -> None:
        """Apply the rules to the signals that a model gave, or with no model, to measurements."""
        state = self._unscheduled[station] = self._states[station]
        if state.held and not evidence.history:
            self._out.release(station)
        self._judge.apply(station, state, model, evidence, remark)
        if evidence.history:
            self._out.hold(station)
        if "no-signal" in state.standing and not self._book.awaited(station, state):
            self._out.clear(station, "no-signal", evidence.received, "the signals have arrived")

    def expect_weather(self, lapses: Mapping[str, Lapse], history: bool, by: str = "") -> None:
        for station, lapse in lapses.items():
            self._lapses.expect(station, self._touch(station), lapse, history, by)

    def rejected(self, rejection: Rejected) -> None:
        station = rejection.station or SITE_STATION
        self._refusals.count(station, self._touch(station), rejection)

    def command(self, command: Command) -> None:
        self._touch(command.station)
        self._operators.carry_out(command)

    def accept_normal(self, command: AcceptNormal) -> None:
        station, state = command.station, self._touch(command.station)
        ended = []
        if command.rule == "silent" and silence.WHOLE not in state.hearing.silent:
            silence.forget(state.hearing)
            ended.append("silent")
        elif command.rule == SENSOR_FAULT:
            faults.forget(state, faults.open_faults(state))
            ended.append(SENSOR_FAULT)
        elif command.rule == refusals.RULE:
            state.refusals.clear()
            ended.append(refusals.RULE)
        answers.show_accepted(state.answers, command.rule)
        for rule_id, trigger in self._book.at[station].items():
            tests = [t for t in trigger.tests if _is_accepted(t, rule_id, command.rule)]
            if trigger.accept(state.watches, tests):
                ended.append(rule_id)
        for rule_id in ended:
            message = f"{command.by} accepted this as the new normal"
            self._out.clear(station, rule_id, command.received, message, by=command.by)

    def health(self, report: Health) -> None:
        standing = self._touch(SITE_STATION).standing.get(report.rule)
        if standing and report.news and report.fault != standing.message:
            self._out.renew(SITE_STATION, report.rule, report.received, message=report.fault)
        elif standing and report.fault:
            self._states[SITE_STATION].standing[report.rule] = replace(
                standing, message=report.fault
            )
        elif report.fault:
            rule = self._book.by_id.get(report.rule)
            self._out.raise_once(SITE_STATION, rule, report.received, report.fault)
        else:
            self._out.clear(SITE_STATION, report.rule, report.received, "the fault has gone")

    def start(self, watched: list[str], latest: Mapping[str, Latest] | None) -> None:
        """With `latest`, the site file is the current one, and it judges those values at once."""
        now = self._out.now
        for station in sorted({*watched, *self._states.peek()}):
            state = self._touch(station)
            if latest is not None:
                revise(station, state, self._book, self._out)
                if own := latest.get(station):
                    self._judge.review(station, state, own)
                    self._faults.review(station, state, own.faults)
                    if own.lapse and not state.lapsed:
                        self._lapses.expect(station, state, own.lapse)
            silence.restart(state, now)
            keys = map("\n".join, self._book.awaited(station, state))
            state.awaited_since = {key: state.awaited_since.get(key, now) for key in keys}

    def clock_step(self, step: ClockStep) -> None:
        for station in self._states.peek():
            clock_step.follow(self._touch(station), step)

    def end_history(self) -> None:
        for station, state in sorted(self._states.peek().items()):
            if state.held or state.backfill_watches or state.lapse:
                self._judge.end_history(station, state := self._touch(station))
                self._lapses.end_history(state)

    def tick(self, now: float) -> None:
        """Fire the timers that the wall clock has passed, earliest first."""
        self.schedule()
        if now <= self._soonest:
            return
        states = self._states.peek()
        woken = [station for station, state in states.items() if state.wake_at < now]
        timers = [
            (due, station, action)
            for station in woken
            for due, action in self._timers(station, self._touch(station))
            if due < now
        ]
        for _, _, action in sorted(timers, key=lambda timer: timer[:2]):
            action()
        self.schedule()
        self._soonest = min((s.wake_at for s in self._states.peek().values()), default=NEVER)

    def schedule(self) -> None:
        """Bring `wake_at` up to date, so that a tick need not look into every station."""
        for station, state in self._unscheduled.items():
            wake_at = NEVER
            for due, _ in self._timers(station, state):
                wake_at = due if due < wake_at else wake_at
            state.wake_at, self._soonest = wake_at, min(self._soonest, wake_at)
        self._unscheduled.clear()

    def _touch(self, station: str) -> StationState:
        state = self._unscheduled[station] = self._states[station]
        return state

    def _timers(self, station: str, state: StationState) -> list[Timer]:
        """Everything that waits on the wall clock."""
        timers = self._judge.timers(station, state)
        if state.refusals:
            timers += self._refusals.timers(station, state)
        if state.lapse:
            timers += self._lapses.timers(station, state)
        if state.handling or state.shelves:
            timers += self._operators.timers(station, state)
        settings = self._book.site.stations.get(station)
        if settings is None:
            return timers
        if "silent" in self._book.by_id and (dues := silence.dues(state, settings)):
            timers.append((min(dues)[0], partial(self._silent, station)))
        waiting = "no-signal" in self._book.by_id and "no-signal" not in state.standing
        if waiting and (awaited := self._book.awaited(station, state)):
            since = min(state.awaited_since.get("\n".join(pair), NEVER) for pair in awaited)
            due = since + FIRST_SIGNAL_S
            timers.append((due, partial(self._no_signal, station, due)))
        return timers

    def _silent(self, station: str) -> None:
        """A station has one `silent`. It is news again if more goes quiet after a reading."""
        state, hearing = self._states[station], self._states[station].hearing
        dues = silence.dues(state, self._book.site.stations[station])
        overdue = {name: since for due, since, name in dues if due < self._out.now}
        hearing.silent += tuple(overdue)
        heard_at = latest_of(state.cadence.heard_at)
        time = max(min(overdue.values()), heard_at)
        message = silence.describe(state, max(time, *overdue.values()))
        if "silent" not in state.standing:
            self._out.raise_once(station, self._book.by_id["silent"], time, message)
        elif heard_at > (hearing.told_at or NEVER):
            self._out.renew(station, "silent", time, message=message)
        hearing.told_at = self._out.now

    def _no_signal(self, station: str, time: float) -> None:
        text = no_signal_text(self._book.awaited(station, self._states[station]))
        self._out.raise_once(station, self._book.by_id["no-signal"], time, text)


def _is_accepted(test: Test, rule_id: str, accepted: str) -> bool:
    if accepted == "intrusion":
        return is_about_intrusion(test.signal)
    if accepted == "unexplained-flow":
        return test.signal == UNEXPLAINED
    return accepted == rule_id and bool(test.condition.baseline)
