"""A rule on signals: what the steps of its conditions amount to."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from minewater.core.events import AlarmState, Cause
from minewater.core.times import INSTANT_S, LONG_AGO, NEVER, latest_of
from minewater.core.words import say
from minewater.processors.alarms import late, thresholds
from minewater.processors.alarms.conditions import Test
from minewater.processors.alarms.evidence import Evidence
from minewater.processors.alarms.spans import Span, overlaps, span_at, with_span
from minewater.processors.alarms.thresholds import ARRIVAL_GRACE_S, Transition
from minewater.processors.state import Watch
from minewater.site.rules import Rule

UPLOAD_GRACE_S = 10.0  # for the rest of an upload to say if an old breach has ended
ENDED = say("ended-unseen")

Watches = dict[str, Watch]
Steps = Mapping[Test, Sequence[Transition]]


class Turn(NamedTuple):
    """A rule's condition as a whole has come or gone."""

    state: AlarmState
    time: float
    causes: tuple[Cause, ...]
    remark: str = ""  # in place of the causes' own words


class Trigger:
    """A group of conditions has a Watch of its own, under the rule's id."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        # No rule's id has a line break, so a condition's key is never another rule's.
        self.tests = [
            Test(rule.id if rule.signal else f"{rule.id}\n{n}", condition, len(rule.all) > 1)
            for n, condition in enumerate(rule.conditions)
        ]

    def is_raised(self, watches: Watches) -> bool:
        return self.rule.id in watches and watches[self.rule.id].raised_at is not None

    def is_founded(self, watches: Watches) -> bool:
        """Whether it is raised, on values that have not since been withdrawn."""
        founded = {test for test in self._raised(watches) if not watches[test.key].withdrawn}
        return self.is_raised(watches) and self._holds(founded, True)

    def reset(self, watches: Watches) -> None:
        for test in self._raised(watches):
            if watches[test.key].withdrawn:
                test.reset(watches[test.key])
        self.lapse(watches)

    def accept(self, watches: Watches, tests: list[Test]) -> bool:
        """An operator has called those conditions normal. Say whether that ends the rule's too."""
        for test in tests:
            if test.key in watches:
                test.accept(watches[test.key])
        return bool(tests) and self.lapse(watches)

    def lapse(self, watches: Watches) -> bool:
        """End a group's breach unless its conditions still hold it, and say if it is over."""
        if self.is_raised(watches) and not self._holds(self._raised(watches), True):
            whole = watches[self.rule.id]
            ends = [watches[test.key].newest for test in self.tests if test.key in watches]
            _end(whole, latest_of(whole.newest, *ends) + INSTANT_S)
        return not self.is_raised(watches)

    def raise_if_due(self, watches: Watches, time: float) -> Turn | None:
        """Raise a group whose conditions hold, though none has just come."""
        whole, raised = watches.setdefault(self.rule.id, Watch("")), self._raised(watches)
        whole.raise_due = None
        if whole.raised_at is None and self._holds(raised, False):
            return self._raise(watches, raised, time)
        return None

    def causes(self, watches: Watches) -> tuple[Cause, ...]:
        raised = self._raised(watches)
        return tuple(_witness(test, watches) for test in self.tests if test in raised)

    def turns(self, watches: Watches, steps: Steps, evidence: Evidence | None) -> Iterator[Turn]:
        """What its conditions' steps amount to. With no `evidence`, a timer took them."""
        if self.rule.signal:
            (test,) = self.tests
            for step in steps[test]:
                if step.state == "raised":
                    yield Turn("raised", step.time, (_witness(test, watches),))
                else:
                    yield Turn("cleared", step.time, _cleared_by(test, watches, step, evidence))
            return

        whole = watches.setdefault(self.rule.id, Watch(""))
        if whole.raised_late and not any(watches[t.key].raised_late for t in self._raised(watches)):
            starts = (latest_of(watches[t.key].breach_since) for t in self._raised(watches))
            whole.raised_late = False  # now it is live
            whole.breach_since = max(starts, default=None)
        passed = {test: own[0] for test, own in steps.items() if own and own[0].state == "passed"}
        steps = {test: own for test, own in steps.items() if test not in passed}
        for test, step in passed.items():
            yield from self._passed(watches, test, step)
        if self.rule.all and whole.raised_at is None:
            yield from self._gone_by(watches, steps)
        raised = self._raised(watches)
        raised ^= {test for test, own in steps.items() if len(own) % 2}  # as it was before them
        # Of steps at one time, those go first that would stop a turn that lasts for no time.
        first = "cleared" if self.rule.all and whole.raised_at is None else "raised"
        order = [(test, step) for test in steps for step in steps[test]]
        for test, step in sorted(order, key=lambda pair: (pair[1].time, pair[1].state != first)):
            raised ^= {test}
            # A rule that has just been changed may stand though its conditions do not hold it.
            ends = step.state == "cleared" and not self._holds(raised, True)
            if whole.raised_at is not None and ends:
                yield Turn(
                    "cleared", _clear(whole, step.time), _cleared_by(test, watches, step, evidence)
                )
            elif whole.raised_at is not None or not self._holds(raised, False):
                whole.raise_due = None
            elif evidence and self._is_behind(test, watches):
                whole.raise_due = evidence.received + UPLOAD_GRACE_S
            else:
                yield self._raise(watches, raised, step.time)
        caught_up = not any(self._is_behind(test, watches) for test in self.tests)
        if whole.raise_due and caught_up and (turn := self.raise_if_due(watches, LONG_AGO)):
            yield turn

    def _raised(self, watches: Watches) -> set[Test]:
        return {t for t in self.tests if t.key in watches and watches[t.key].raised_at is not None}

    def _holds(self, raised: set[Test], standing: bool) -> bool:
        needs_all = self.rule.all and not (standing and self.rule.clear_when == "all")
        return len(raised) == len(self.tests) if needs_all else bool(raised)

    def _last_start(self, watches: Watches) -> float:
        """When the last of an `all` rule's standing conditions came."""
        starts = (watches[test.key].raised_at for test in self._raised(watches))
        return latest_of(*starts) if self.rule.all else LONG_AGO

    def _is_behind(self, test: Test, watches: Watches) -> bool:
        """Whether a signal's readings stop short of when the other conditions came."""
        watch = watches.get(test.key) or Watch("")
        known = latest_of(watch.newest, watch.breached_at, watch.raised_at)
        return known < self._last_start(watches) - ARRIVAL_GRACE_S

    def _raise(self, watches: Watches, raised: set[Test], time: float, now: bool = True) -> Turn:
        """Each condition has its own order of time, and the rule's must only go forward."""
        whole = watches[self.rule.id]
        whole.breach_since = max(time, self._last_start(watches)) if now else time
        whole.raised_at = whole.newest = max(
            whole.breach_since, latest_of(whole.newest) + INSTANT_S
        )
        whole.raise_due = None
        causes = tuple(_witness(test, watches) for test in self.tests if test in raised)
        return Turn("raised", whole.raised_at, causes)

    def _spans(self, test: Test, watches: Watches) -> list[Span]:
        """When a condition has held."""
        watch = watches.get(test.key) or Watch("")
        spans = [(start + test.limit.for_s, end) for start, end in watch.episodes]
        if watch.raised_at is not None and not watch.raised_late:
            spans.append((watch.raised_at, NEVER))
        return [*spans, *watch.late_spans]

    def _gone_by(self, watches: Watches, steps: Steps) -> Iterator[Turn]:
        """One signal's readings have come late, and stood with breaches that have since ended."""
        whole, common = watches[self.rule.id], [(-NEVER, NEVER)]
        for test in self.tests:
            spans, known = self._spans(test, watches), NEVER
            if test in steps:  # only what has just been learned, and as far as it is known
                ends = [NEVER, *(step.time for step in steps[test] if step.state == "cleared")]
                spans = [span for span in spans if span[1] in ends]
                known = latest_of(watches[test.key].newest)
            common = [span for span in overlaps(common, spans) if span[0] <= known]
        for start, end in common:
            new = start > latest_of(whole.newest) and not overlaps([(start, end)], whole.episodes)
            if end < NEVER and new and whole.raised_at is None:
                yield from self._raise_for(watches, (start, end))

    def _passed(self, watches: Watches, test: Test, step: Transition) -> Iterator[Turn]:
        """A breach that is older than its signal's newest value counts if the others held then."""
        whole = watches[self.rule.id]
        common = list(filter(None, [span_at(watches[test.key].late_spans, step.time)]))
        for other in self.tests:
            common = overlaps(common, self._spans(other, watches))
        for span in common:
            if whole.raised_at is None and not overlaps([span], whole.episodes):
                ended = [t for t in self.tests if t not in self._raised(watches)]
                if all(span_at(watches[t.key].late_spans, span[0]) for t in ended):
                    for own in ended:  # a late value never clears, so it stands for now
                        run = span[0] - own.limit.for_s, span[0]
                        late.stand(own.limit, watches[own.key], run, step.value)
                whole.raised_late = True
                yield from self._raise_for(watches, span)
            whole.episodes = with_span(whole.episodes, span)

    def _raise_for(self, watches: Watches, span: Span) -> Iterator[Turn]:
        yield (turn := self._raise(watches, set(self.tests), span[0], now=False))
        if not self._holds(self._raised(watches), True):
            yield Turn("cleared", _clear(watches[self.rule.id], span[1]), turn.causes, ENDED)


def trigger_of(key: str) -> str:
    """The rule's id in the key of a Watch. That of a permit's limit has a second line of words."""
    rule_id, _, last = key.rpartition("\n")
    return rule_id if rule_id and last.isdecimal() else key


def _witness(test: Test, watches: Watches) -> Cause:
    watch = watches[test.key]
    time, value, figure = watch.witness or (latest_of(watch.newest), watch.breach_value or 0, None)
    return test.cause(watch, time, value, figure, watch.doubt)


def _cleared_by(
    test: Test, watches: Watches, step: Transition, evidence: Evidence | None
) -> tuple[Cause]:
    assert evidence, "no timer clears"
    value, doubt = evidence.values[test.signal], evidence.doubts.get(test.signal)
    return (test.cause(watches[test.key], evidence.time, value, step.value, doubt),)


def _clear(whole: Watch, time: float) -> float:
    _end(whole, time)
    whole.newest = max(time, latest_of(whole.newest) + INSTANT_S)
    return whole.newest


def _end(whole: Watch, time: float) -> None:
    start = whole.breach_since or whole.raised_at
    if start is not None and start < time and not whole.raised_late:
        whole.episodes = with_span(whole.episodes, (start, time))
    thresholds.end_breach(whole)
