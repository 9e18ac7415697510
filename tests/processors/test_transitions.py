"""No mix of readings, commands and restarts loses or doubles a transition."""

from collections import defaultdict
from itertools import pairwise

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from minewater.core.events import Alarm
from minewater.processors.alarms.annunciator import shelved_until
from tests.support.timeline import Timeline

SITE = """
[stations.sump]
expect_every = "5m"
[roles.operator]
escalate_after = "3m"
escalate_to = "boss"
[roles.boss]
escalate_after = "3m"
escalate_to = "operator"
[[rules]]
id = "plain"
signal = "flow_m3s"
above = 50
clear = 50
role = "operator"
[[rules]]
id = "latched"
signal = "flow_m3s"
above = 50
clear = 50
latch = true
level = "critical"
role = "operator"
[[rules]]
id = "group"
all = [
  {signal = "flow_m3s", rate_over = "5m", above = 9},
  {signal = "level_m", below = 5, for = "2m"},
]
[[rules]]
id = "count"
signal = "level_m"
below = 5
count = 2
of_last = 3
"""
RULES = st.sampled_from(["plain", "latched", "group", "count", "silent", "observation"])
LEVELS = st.sampled_from(["advisory", "warning", "critical"])


class ControlRoom(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.line, self.inputs, self.now = Timeline(SITE), [], 0
        self.high, self.crossings = False, []  # what the flow really did
        apply = self.line.apply
        self.line.apply = lambda *inputs: (self.inputs.extend(inputs), apply(*inputs))
        self.start = dict(self.line.states)

    def later(self, minutes=1):
        self.now += minutes
        return self.now

    @rule(high=st.booleans(), level_m=st.sampled_from([None, 1, 9]))
    def read(self, high, level_m):
        self.line.read(self.later(), flow_m3s=10 + 60 * high, level_m=level_m)
        if high != self.high:
            self.crossings.append(("raised" if high else "cleared", self.now))
        self.high = high

    @rule(age=st.integers(1, 9), level_m=st.sampled_from([1, 9]))
    def read_late(self, age, level_m):
        self.line.read(self.later() - age, received=self.now, level_m=level_m)

    @rule(verb=st.sampled_from(["acknowledge", "reset", "shelve", "unshelve"]), name=RULES)
    def operate(self, verb, name):
        self.line.do(self.later(), verb, name, until=self.now + 6)

    @rule(verb=st.sampled_from(["maintenance", "end-maintenance", "observe"]), level=LEVELS)
    def operate_station(self, verb, level):
        self.line.do(self.later(), verb, until=self.now + 5, level=level, note="seen")

    @rule(minutes=st.sampled_from([1, 4, 30]))
    def wait(self, minutes):
        self.line.tick(self.later(minutes))

    @rule()
    def restart(self):
        self.line.restart(self.later())

    @invariant()
    def each_crossing_is_recorded_once(self):
        turns = [step for step in self.line.alarms("plain") if step[0] in ("raised", "cleared")]
        assert turns == self.crossings
        assert "latched" in self.line.standing() or not self.high

    @invariant()
    def no_id_is_used_twice(self):
        for events in (self.line.events, self.line.notices):
            ids = [event.id for event in events if isinstance(event, Alarm)]
            assert len(set(ids)) == len(ids)

    @invariant()
    def people_know_of_all_that_stands_unshelved_and_of_nothing_else(self):
        state, told = self.line.states["sump"], defaultdict(list)
        for notice in self.line.notices:
            if notice.state in ("raised", "cleared"):
                told[notice.key].append(notice.state)
            elif notice.state != "acknowledged":
                assert notice.key in told
        assert all(a != b for steps in told.values() for a, b in pairwise(["cleared", *steps]))
        believed = {name for name, steps in told.items() if steps[-1] == "raised"}
        due = {name for name, alarm in state.standing.items() if not shelved_until(state, alarm)}
        assert due <= believed <= set(state.standing)
        for name in due:
            last = next(n for n in reversed(self.line.notices) if n.key == name)
            assert last.level == state.standing[name].level

    def teardown(self):
        at_once = self.line.engine.apply(self.start, self.inputs)
        assert (at_once.events, at_once.notices) == (self.line.events, self.line.notices)


TestControlRoom = ControlRoom.TestCase
TestControlRoom.settings = settings(max_examples=150, stateful_step_count=60)
