"""Whatever is wrong with the data, no alarm clears without good evidence and no breach is unseen.

The world below knows the truth of each value that it sends, and asks the engine for nothing else.
"""

from itertools import pairwise
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minewater.core.events import Alarm
from minewater.core.inputs import HistoryEnd
from minewater.core.readings import Reading
from minewater.processors.alarms.backfill import FOUND
from tests.support.kafka_timeline import KafkaTimeline
from tests.support.timeline import Timeline, seconds, water

SITE = """
[stations.sump]
source_model = "source"
[stations.sump.sensors.flow_m3s]
range = [0, 500]
[[rules]]
id = "{name}"
signal = "flow_m3s"
above = {limit}
clear = {limit}
latch = {latch}
[[rules]]
id = "lasting"
signal = "flow_m3s"
above = {limit}
for = "3m"
[[rules]]
id = "either"
any = [{{signal = "flow_m3s", above = {limit}}}, {{signal = "level_m", below = 1}}]
[[rules]]
id = "both"
all = [{{signal = "flow_m3s", above = {limit}}}, {{signal = "EC", above = 100}}]
[[rules]]
id = "goaf"
signal = "source.probability.goaf"
above = 0.5
"""
KINDS = (
    *["live"] * 8,
    *["late", "fast", "set_back", "failed", "bound", "refused", "repeat", "history", "undated"],
    *["amend", "sample", "sample", "reload", "restart", "wait", "reset"],
)


class World:
    """Each kind of trouble is a method. It says which rules it gives good cause to clear."""

    def __init__(self, timeline, seed):
        self.random, self.now = Random(seed), 0
        self.settings = {"name": "high-0", "limit": 50, "latch": "false"}
        self.line = timeline(SITE.format(**self.settings))
        self.sent = []  # each stamp and flow
        self.line.read(0, EC=900, level_m=5, **water("sandstone"))
        self.now, self.lacks_an_ion, self.worst = 1, False, 10_000.0
        self.live()

    @property
    def name(self):
        return self.settings["name"]

    def step(self):
        self.now += 1
        self.line.tick(self.now)
        before, kind = len(self.line.events), self.random.choice(KINDS)
        may_clear = getattr(self, kind)() or ()
        for alarm in self.line.events[before:]:
            if isinstance(alarm, Alarm) and alarm.state in ("cleared", "returned") and alarm.signal:
                on_record_only = alarm.message.startswith(FOUND)
                detectors = "change", "intrusion", "surge"  # their own tests say what ends them
                assert alarm.rule in (*may_clear, *detectors) or on_record_only, alarm

    def flow(self):
        return self.random.choice([10, 30, 70, 200]) * (1 + self.random.random() / 10)

    def send(self, stamp, flow):
        self.sent.append((stamp, flow))
        self.line.read(stamp, self.now, flow_m3s=flow)

    def send_newest(self, flow):
        self.send(self.now, flow)
        self.newest, self.latest = self.now, flow if isinstance(flow, float) else 0

    def expect_alarms(self, flow, *others):
        if flow > self.settings["limit"]:
            assert {self.name, "either", *others} <= self.line.standing()

    def live(self):
        self.send_newest(flow := self.flow())
        self.expect_alarms(flow, "both")
        return (self.name, "lasting", "either", "both") if flow <= self.settings["limit"] else ()

    def late(self):
        """It raises, unless an alarm stood at its time, or for others on each side, or just now."""
        self.send(stamp := self.newest - self.random.uniform(0.1, 40), flow := self.flow())
        if flow > self.settings["limit"] and self.name not in self.line.standing():
            steps = [notice for notice in self.line.notices if notice.rule == self.name]
            spans = [(a.time, b.time) for a, b in pairwise(steps) if a.state != "cleared"]
            stood = any(a <= seconds(stamp) <= b or b > seconds(self.now - 15) for a, b in spans)
            near = [
                t - stamp
                for t, v in self.sent
                if abs(t - stamp) < 60 and type(v) is float and v > 20
            ]
            assert stood or min(near) < 0 < max(near)

    def fast(self):
        ahead = self.random.choice([6, 60, 1e5]) + self.random.random()
        self.send(self.now + ahead, flow := self.flow())
        self.expect_alarms(flow, "both", "lasting")

    def set_back(self):
        """A new value under a stamp that has been used, and far worse than any so far."""
        if used := [stamp for stamp, _ in self.sent if stamp < self.newest]:
            self.worst *= 2
            self.send(self.random.choice(used), self.worst)
            self.expect_alarms(self.worst)

    def failed(self):
        self.send_newest(flow := self.random.choice([-125.5 - self.now, 900.0 + self.now]))
        self.expect_alarms(flow, "both")
        assert "sensor-fault" in self.line.standing()

    def bound(self):
        self.send_newest(self.random.choice([">5", "<400"]))
        assert "sensor-fault" in self.line.standing()

    def refused(self):
        self.line.read(self.now, flow_m3s="HIGH", EC=900 + self.now)
        self.now += 100
        self.line.tick(self.now)
        assert "rejected" in self.line.standing()

    def repeat(self):
        for stamp, flow in self.sent[-self.random.randint(1, 8) :]:
            if stamp < self.newest or stamp > self.now + 5:  # or it would be an amendment
                self.line.read(stamp, self.now, flow_m3s=flow)

    def history(self):
        before = len(self.line.alarms(self.name))
        flows = [self.flow() for _ in range(3)]
        self.line.flows(*flows, start=-1000 * self.now, received=self.now, history=True)
        self.line.apply(HistoryEnd(seconds(self.now)))
        assert (len(self.line.alarms(self.name)) > before) == (max(flows) > self.settings["limit"])

    def undated(self):
        now, flow = seconds(self.now), self.flow()
        self.line.apply(Reading("sump", now, {"flow_m3s": flow}, now, retained=True, undated=True))
        self.expect_alarms(flow, "both")
        return self.failed()  # so that the newest stamp is known again

    def amend(self):
        self.line.read(self.newest, self.now, flow_m3s=(flow := self.flow()))
        self.latest = flow
        self.expect_alarms(flow)

    def sample(self):
        source = self.random.choice(["goaf", "sandstone"])
        self.lacks_an_ion = not self.lacks_an_ion and self.random.random() < 0.5
        ions = {n: v for n, v in water(source).items() if n != "Ca" or not self.lacks_an_ion}
        self.line.read(self.now, **ions)
        assert source != "goaf" or "goaf" in self.line.standing()
        return () if self.lacks_an_ion else ("goaf", "unknown-water")

    def reload(self):
        changes = {
            "name": f"high-{self.now}",
            "limit": self.random.choice([20, 50, 100]),
            "latch": self.random.choice(["true", "false"]),
        }
        self.settings.update([self.random.choice(list(changes.items()))])
        self.line.restart(self.now, SITE.format(**self.settings))
        self.expect_alarms(self.latest)

    def restart(self):
        self.line.restart(self.now)

    def wait(self):
        self.now += self.random.choice([5, 90])

    def reset(self):
        rule = self.random.choice(sorted(self.line.standing() | {self.name}))
        self.line.do(self.now, "reset", rule)
        self.expect_alarms(self.latest)
        return (rule,)


@pytest.mark.parametrize(("timeline", "examples"), [(Timeline, 80), (KafkaTimeline, 10)])
def test_no_alarm_clears_without_evidence_and_no_breach_goes_unseen(timeline, examples):
    @settings(max_examples=examples)
    @given(st.integers(0, 2**32))
    def run(seed):
        world = World(timeline, seed)
        for _ in range(80):
            world.step()
        ids = [event.id for event in world.line.events if isinstance(event, Alarm)]
        assert len(set(ids)) == len(ids) > 0

    run()
