"""Applies a station's rules on signals: to new values, to the latest ones, and as time passes."""

from collections.abc import Sequence
from functools import cache, partial
from operator import attrgetter

from msgspec.structs import replace

from minewater.core.events import Doubt
from minewater.core.quantities import Value, is_about_intrusion
from minewater.core.times import INSTANT_S, LONG_AGO, latest_of
from minewater.processors.alarms import backfill, faults, fractions, thresholds
from minewater.processors.alarms.annunciator import Annunciator, Timer, is_worse
from minewater.processors.alarms.conditions import Test
from minewater.processors.alarms.evidence import Evidence
from minewater.processors.alarms.rulebook import Rulebook, Tests
from minewater.processors.alarms.thresholds import Transition
from minewater.processors.alarms.trigger import Trigger, Turn
from minewater.processors.alarms.wording import graded
from minewater.processors.alarms.worst import note_worst
from minewater.processors.findings import Remark
from minewater.processors.signals import flow, source
from minewater.processors.state import States, StationState, Watch
from minewater.site.built_in import WEATHER_GAP

Latest = tuple[dict[str, tuple[float, Value]], dict[str, Doubt]]
_raise_due = attrgetter("raise_due")


class Judge:
    def __init__(self, book: Rulebook, out: Annunciator) -> None:
        self._book = book
        self._out = out

    def apply(
        self, station: str, state: StationState, tests: Tests, evidence: Evidence, remark: str
    ) -> None:
        watches = state.watches
        moved: dict[Trigger, dict[Test, Sequence[Transition]]] = {}
        old: dict[Trigger, dict[Test, Value]] = {}
        views: dict[Trigger, Evidence] = {}  # for the rules on a substance with fractions
        for trigger, test in tests:
            own = evidence
            if len(test.reads) > 1:
                if (view := fractions.view(test, watches, views.get(trigger, own))) is None:
                    continue
                own = views[trigger] = view
            if (value := own.values.get(test.signal)) is None:
                continue
            if (watch := watches.get(test.key)) is None:
                watch = watches[test.key] = test.new_watch()
            if own.history and own.time < latest_of(watch.newest):
                test.learn(watch, value, own)
                # For an old sonde reading, these are only how the water is now.
                if not (own.restated or (is_about_intrusion(test.signal) and watch.raised_at)):
                    old.setdefault(trigger, {})[test] = value
            elif (steps := test.observe(watch, value, own)) or (
                watch.raised_at is not None and not trigger.rule.signal
            ):
                moved.setdefault(trigger, {})[test] = steps
            standing = watch.raised_at is not None and trigger.rule.id in state.standing
            if standing and own.time >= latest_of(watch.breach_since):
                seen = test.cause(watch, own.time, value, None, own.doubts.get(test.signal))
                note_worst(state, trigger.rule.id, seen)
        remarks = dict(evidence.remarks)  # those that no turn has used
        for trigger, taken in moved.items() if moved else ():
            for turn in trigger.turns(watches, taken, views.get(trigger, evidence)):
                if own_words := remarks.pop(trigger.rule.id, None):
                    rule = graded(trigger.rule, own_words)
                    self._out.turn(station, rule, turn, evidence.history, own_words.message)
                else:
                    self._turn(station, state, trigger, turn, evidence.history, remark)
        for rule_id, own_words in remarks.items():
            if (spoken_for := self._book.at[station].get(rule_id)) and spoken_for not in old:
                self._restate(station, state, spoken_for, own_words, evidence)
        for trigger, past in old.items() if old else ():
            backfill.judge(station, state, trigger, past, views.get(trigger, evidence), self._out)

    def _restate(
        self, station: str, state: StationState, trigger: Trigger, said: Remark, evidence: Evidence
    ) -> None:
        """Bring a standing alarm up to date, and call people again if it is worse."""
        rule_id, time = trigger.rule.id, evidence.time
        alarm, value = state.standing.get(rule_id), evidence.values.get(trigger.rule.signal)
        if alarm is None or value is None or not thresholds.breaches(trigger.tests[0].own, value):
            return
        watch = state.watches[rule_id]
        if said.is_news or (said.level and is_worse(said.level, alarm.level)):
            watch.renewed_at = max(time, alarm.time, watch.renewed_at + INSTANT_S)
            turn = Turn("raised", time, trigger.causes(state.watches))
            facts = self._out.facts(station, turn, said.message) if turn.causes else {}
            self._out.renew(station, rule_id, watch.renewed_at, said.level, **facts)
        elif time >= latest_of(watch.newest):
            state.standing[rule_id] = replace(alarm, message=said.message)

    def _latest(self, station: str, state: StationState) -> Latest:
        signals, doubts = state.signals, faults.among_latest(station, state, self._book)[0]
        judged = source.as_judged(signals, self._book.catalog.source.get(station))
        doubts |= flow.outlook_doubts({n: v for n, (_, v) in signals.items()}, False)
        return {**state.measured, **judged}, doubts

    def review(self, station: str, state: StationState, states: States) -> None:
        """Judge the latest values by each condition that is new or has changed."""
        now, watches = self._out.now, state.watches
        latest = cache(lambda name: self._latest(name, states[name]))
        for rule_id, trigger in self._book.at[station].items():
            came = False
            for test in trigger.tests:
                watch, (values, doubts) = watches.get(test.key), latest(test.station or station)
                known = {name: values[name] for name in test.reads if name in values}
                if not known or (watch and watch.version == test.version):
                    continue
                if len(test.reads) > 1 and not known.keys().isdisjoint(test.reads[:-1]):
                    watch = watches.get(test.key) or Watch(*test.kind)
                    watch.has_better_fraction = True
                    watches |= {test.key: watch} if known.keys() & test.speaks_for_it else {}
                # As if it had arrived on time: silence since then contradicts nothing.
                for time in sorted({time for time, _ in known.values()}, reverse=True):
                    then = {name: value for name, (at, value) in known.items() if at == time}
                    evidence = Evidence(time, then, min(time, now), doubts=doubts)
                    if (
                        view := fractions.view(test, watches, evidence)
                        if len(test.reads) > 1
                        else evidence
                    ):
                        watch = watches.setdefault(test.key, test.new_watch())
                        came |= bool(test.review(watch, view.values[test.signal], view))
                        break
            if not trigger.rule.signal:
                waits = rule_id in watches and watches[rule_id].raise_due
                came = not waits and bool(trigger.raise_if_due(watches, LONG_AGO))
            # It is raised as of now, so that its id is not that of an earlier alarm on that value.
            if came or (trigger.is_raised(watches) and rule_id not in state.standing):
                self._turn(station, state, trigger, Turn("raised", now, trigger.causes(watches)))

    def end_history(self, station: str, state: StationState) -> None:
        backfill.end(state, self._out)
        self._out.release(station)

    def timers(self, station: str, state: StationState) -> list[Timer]:
        timers: list[Timer] = []
        if state.held or state.backfill_watches:
            timers.append((state.held_until, partial(self.end_history, station, state)))
        if any(map(_raise_due, state.watches.values())):
            for trigger in self._book.at[station].values():
                keys: dict[str, Test | None] = {trigger.rule.id: None}
                keys |= {test.key: test for test in trigger.tests}
                timers += (
                    (watch.raise_due, partial(self._outlasted, station, state, trigger, test))
                    for key, test in keys.items()
                    if (watch := state.watches.get(key)) and watch.raise_due
                    if watch.signal or not test  # until a start, a changed rule has its old watches
                )
        return timers

    def _outlasted(
        self, station: str, state: StationState, trigger: Trigger, test: Test | None
    ) -> None:
        """Nothing has contradicted a condition's breach, or with no `test`, a group's."""
        watches = state.watches
        if test is None:
            turns = list(filter(None, [trigger.raise_if_due(watches, LONG_AGO)]))
        else:
            steps = {test: [thresholds.raise_alarm(test.limit, watches[test.key])]}
            turns = list(trigger.turns(watches, steps, None))
        for turn in turns:
            self._turn(station, state, trigger, turn)

    def _turn(
        self,
        station: str,
        state: StationState,
        trigger: Trigger,
        turn: Turn,
        history: bool = False,
        remark: str = "",
    ) -> None:
        if not (state.lapsed and trigger.rule.id == WEATHER_GAP):  # then the lapse holds it
            remark = remark if trigger.rule.signal else ""
            self._out.turn(station, trigger.rule, turn, history, remark)
