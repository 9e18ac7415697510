"""History that is older than a station's live values.

It says nothing of what stands now, so it has watches of its own. The alarms that it would have
raised go to the journal with their own times, and nobody is called.
"""

from collections.abc import Mapping

from minewater.core.events import clear_of
from minewater.core.quantities import Value
from minewater.core.times import INSTANT_S, LONG_AGO, latest_of
from minewater.core.words import say
from minewater.processors.alarms.annunciator import Annunciator
from minewater.processors.alarms.conditions import Test
from minewater.processors.alarms.evidence import Evidence
from minewater.processors.alarms.spans import span_at, with_span
from minewater.processors.alarms.trigger import Trigger, Turn, trigger_of
from minewater.processors.alarms.wording import graded
from minewater.processors.findings import Remark
from minewater.processors.state import StationState, Watch
from minewater.site.rules import Rule

FOUND = say("found-in-history", what="")


def judge(
    station: str,
    state: StationState,
    trigger: Trigger,
    values: Mapping[Test, Value],
    evidence: Evidence,
    out: Annunciator,
) -> None:
    own, rule = state.backfill_watches, trigger.rule
    if any(evidence.time < latest_of(own[t.key].newest) for t in values if t.key in own):
        _end(state, rule.id, out)  # another file has begun
    steps = {
        test: test.observe(own.setdefault(test.key, test.new_watch()), value, evidence)
        for test, value in values.items()
    }
    for test in values:
        own[test.key].read_as = state.watches[test.key].read_as
        own[test.key].stands_for = state.watches[test.key].stands_for
    for test in (test for test in values if own[test.key].breach_since is not None):
        test.remember(state.watches[test.key], evidence.time, values[test])
    own.setdefault(rule.id, Watch(""))
    # A signal that has no old history was heard live, so its own watch knows when it breached.
    watches = state.watches | own if rule.all else own
    for turn in trigger.turns(watches, steps, evidence):
        _record(station, state, rule, turn, evidence.remarks.get(rule.id, Remark("")), out)


def end(state: StationState, out: Annunciator) -> None:
    for rule_id in dict.fromkeys(trigger_of(key) for key in state.backfill_watches):
        _end(state, rule_id, out)


def _record(
    station: str, state: StationState, rule: Rule, turn: Turn, remark: Remark, out: Annunciator
) -> None:
    rule, facts = graded(rule, remark), out.facts(station, turn, remark.message)
    live, message = state.watches.setdefault(rule.id, Watch("")), FOUND + facts.pop("message")
    if turn.state == "cleared":
        _close(state, rule.id, turn.time, message, out)
        return
    standing = live.raised_at is not None and turn.time >= (live.breach_since or live.raised_at)
    if not (standing or span_at(live.episodes, turn.time)):  # or it is in the journal already
        alarm = out.event(station, rule, "raised", turn.time, message, **facts)
        state.backfill_alarms[rule.id] = alarm
        live.episodes = with_span(live.episodes, (turn.time, turn.time + INSTANT_S))
        out.record(alarm)


def _end(state: StationState, rule_id: str, out: Annunciator) -> None:
    keys = [key for key in state.backfill_watches if trigger_of(key) == rule_id]
    watches = [state.backfill_watches.pop(key) for key in keys]
    last = max((latest_of(w.newest, w.breached_at) for w in watches), default=LONG_AGO)
    message = FOUND + say("history-ends")
    _close(state, rule_id, last + INSTANT_S, message, out)


def _close(state: StationState, rule_id: str, time: float, message: str, out: Annunciator) -> None:
    if (alarm := state.backfill_alarms.pop(rule_id, None)) is None:
        return
    time = max(time, alarm.time + INSTANT_S)
    if live := state.watches.get(rule_id):
        if any(end == time for _, end in live.episodes):
            time -= INSTANT_S  # a live alarm cleared just then, and the two would share an id
        live.episodes = with_span(live.episodes, (alarm.time, time))
    out.record(clear_of(alarm, time, message))
