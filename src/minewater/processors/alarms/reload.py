"""Brings a station's state into line with a site file that may have changed.

Settings are no evidence, so nothing here clears an alarm. One that has lost its rule, its station
or its condition stands until a person resets it.
"""

from msgspec.structs import replace

from minewater.processors.alarms import backfill, silence, thresholds
from minewater.processors.alarms.annunciator import Annunciator, is_calling, is_worse
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.alarms.trigger import Trigger, trigger_of
from minewater.processors.signals import answers
from minewater.processors.state import StationState, Watch
from minewater.processors.tracks import APART, TOGETHER
from minewater.site.built_in import WEATHER_GAP


def revise(station: str, state: StationState, book: Rulebook, out: Annunciator) -> None:
    _revise_watches(station, state, book, out)
    for key, alarm in list(state.standing.items()):
        if (rule := book.rule_at(station, alarm.rule)) is None:
            continue
        if handed_on := not alarm.earlier_roles and rule.role != alarm.role:
            earlier = (alarm.role,) * bool(alarm.role)  # they must still hear it clear
            alarm = replace(alarm, role=rule.role, earlier_roles=earlier)
        state.standing[key] = replace(alarm, action=rule.action)
        if is_worse(rule.level, alarm.level) and not alarm.by:
            out.renew(station, key, out.now, rule.level)
        elif handed_on and rule.role and is_calling(state, key):
            out.escalate(station, key, out.now)
    settings = book.site.stations.get(station)
    if settings is None or "silent" not in book.by_id:
        silence.forget(state, state.tracks.names)
    elif state.silent:
        watched = {
            silence.WHOLE,
            *silence.names_that_come(state, APART, TOGETHER),
            *settings.sensors,
        }
        state.silent = tuple(name for name in state.silent if name in watched)
    if not book.rule_at(station, WEATHER_GAP):
        state.lapse, state.lapsed = None, False
    answers.keep_only(state, book.signals.get(station, ()))


def _revise_watches(station: str, state: StationState, book: Rulebook, out: Annunciator) -> None:
    """A condition keeps its progress if it judges the same thing. A new limit does not reset it."""
    old, state.watches = state.watches, {}
    by_rule: dict[str, dict[str, Watch]] = {}
    for key, watch in old.items():
        by_rule.setdefault(trigger_of(key), {})[key] = watch
    by_kind = {watch.kind: watch for watch in old.values()}
    for rule_id, trigger in book.at[station].items():
        if rule_id in by_rule:
            _carry_over(trigger, by_rule[rule_id], state.watches)
        for test in (test for test in trigger.tests if test.key not in state.watches):
            # A renamed rule must not take an inrush that is under way for its baseline.
            if twin := by_kind.get(test.kind):
                watch = state.watches[test.key] = Watch(*test.kind)
                watch.past, watch.seen_ahead = twin.past, twin.seen_ahead
    versions = {t.key: t.version for trigger in book.at[station].values() for t in trigger.tests}
    if any(w.signal and w.version != versions.get(k) for k, w in state.backfill_watches.items()):
        backfill.end(state, out)


def _carry_over(trigger: Trigger, old: dict[str, Watch], new: dict[str, Watch]) -> None:
    """Give each condition its Watch, wherever it now comes."""
    whole = old.get(trigger.rule.id) or Watch("")
    if whole.signal:  # the rule had only this condition
        whole = Watch("", newest=whole.newest, raised_at=whole.raised_at)
    for test in sorted(trigger.tests, key=lambda test: test.key not in old):
        alike = [k for k, w in old.items() if w.kind == test.kind]
        if alike:
            watch = new[test.key] = old.pop(test.key if test.key in alike else alike[0])
            waiting = watch.breach_value if watch.raised_at is None else None
            if waiting is not None and not thresholds.breaches(test.limit, waiting):
                thresholds.end_breach(watch)
    if not trigger.rule.signal:
        new[trigger.rule.id] = whole
        trigger.lapse(new)
