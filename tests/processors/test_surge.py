from random import Random

import pytest

from benchmarks import detectors, surge_scores
from benchmarks.sonde_scores import simulate
from minewater.core.batch import batch_of
from minewater.core.events import Alarm
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S
from minewater.processors.replay import replay
from tests.support.timeline import DAY, Timeline, seconds


class Sump(Timeline):
    """Gauged hourly, and ten days old."""

    def __init__(self, text="[stations.sump]", hours=240):
        super().__init__(text)
        self.minute, self.random = 0, Random(0)
        self.gauge(0.05, hours)

    def gauge(self, flow_m3s, hours):
        for _ in range(hours):
            self.minute += 60
            self.read(self.minute, flow_m3s=flow_m3s * self.random.gauss(1, 0.02))


@pytest.mark.parametrize("kind", surge_scores.KINDS)
def test_an_inrush_is_a_warning_within_half_an_hour_that_says_what_else_moved(kind):
    readings = simulate(kind, 300, 12 * 288, seed=1, inrush_at=10 * DAY_S)
    (alarm,) = (a for a in detectors.alarms(detectors.engine_for(), readings) if a.rule == "surge")
    assert 0 < alarm.time - readings[0].time - 10 * DAY_S <= HOUR_S / 2
    assert (alarm.level, alarm.message.startswith("flow ")) == ("warning", True)
    # The coarse sensors have moved only by a last digit so far.
    assert kind == "quantised" or "level_m down" in alarm.message or "temp_c up" in alarm.message


@pytest.mark.parametrize(("kind", "gap_s"), [("daily", HOUR_S), ("pump", 300), ("steady", DAY_S)])
def test_flow_that_grows_is_found_by_the_third_day(kind, gap_s):
    assert surge_scores.growing(kind, gap_s, 0.6, 4) <= 3


def test_flow_that_grows_over_weeks_is_found():
    assert surge_scores.growing("daily", HOUR_S, 0.02, 60) < 40


def test_an_inrush_is_not_its_own_baseline_and_clears_when_it_ends():
    sump = Sump()
    sump.gauge(0.2, 20 * 24)
    assert sump.told("surge") == ["raised"]
    sump.gauge(0.05, 3)
    sump.gauge(0.2, 2)
    assert sump.told("surge") == ["raised", "cleared", "raised"]
    shown = [signals.values["surge"] for signals in sump.signals() if "surge" in signals.values]
    assert shown.count(0) == 1  # the record has it only while it is on, and as it ends


def test_an_operator_accepts_a_surge_and_the_next_is_seen():
    sump = Sump()
    sump.gauge(0.1, 24)
    sump.accept(sump.minute, "surge")
    assert "surge" not in sump.states["sump"].signals
    sump.gauge(0.1, 48)
    assert sump.told("surge") == ["raised", "cleared"]
    sump.gauge(0.4, 2)
    assert "surge" in sump.standing()


def test_one_wild_value_is_no_surge_and_hides_none():
    sump = Sump()
    sump.gauge(5, 1)
    sump.gauge(0.05, 24)
    assert sump.alarms("surge") == []
    sump.gauge(0.1, 2)
    assert "surge" in sump.standing()


def test_a_pegged_meter_raises_and_no_failed_bounded_or_late_value_clears():
    sump = Sump("[stations.sump.sensors.flow_m3s]\nrange = [0, 0.15]")
    for hour, value in enumerate([">0.15"] * 2 + [-0.5] * 4 + ["<0.1"] * 4 + [">0.01"] * 4, 241):
        sump.read(60 * hour, flow_m3s=value)
    for minute in range(4):
        sump.read(60 * 250 + 1 + minute, received=60 * 256, flow_m3s=0.05)
    assert sump.told("surge") == ["raised"]
    sump.minute = 60 * 256
    sump.gauge(0.05, 3)
    assert sump.told("surge") == ["raised", "cleared"]


def test_history_loaded_behind_the_live_readings_teaches_what_is_usual():
    def told(history):
        line = Timeline("[stations.sump]")
        for day in range(100, 110):
            line.read(day * DAY, flow_m3s=0.05 + day % 2 / 1000)
        for day in range(100 * history):
            storm = 0.2 if day % 10 == 5 else 0.05 + day % 2 / 1000
            line.read(day * DAY, received=109 * DAY, history=True, flow_m3s=storm)
        line.read(110 * DAY, flow_m3s=0.15)
        return line.told("surge")

    assert (told(history=False), told(history=True)) == (["raised"], [])


def test_flow_that_the_model_explains_is_no_surge_but_an_inrush_on_top_is():
    assert surge_scores.drain(2, modelled=False) != []
    days = surge_scores.drain(2, True, lambda day: 10 if day >= 700 else 1)
    assert days[0] == 700


def test_real_rivers_seldom_raise(data):
    _, rivers = next(surge_scores.flows(data))
    assert surge_scores.rate("surge", [river[:3650] for river in rivers])["a year"] <= 4


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_replay_accepts_a_lasting_change_on_time_however_it_is_batched(size):
    random, levels = Random(0), [0.05] * 40 + [0.2] * 30 + [2.0] * 3
    flows = ({"flow_m3s": level * random.gauss(1, 0.02)} for level in levels)
    readings = [Reading("s", seconds(day * DAY), own) for day, own in enumerate(flows)]
    batches = (batch_of(readings[at : at + size]) for at in range(0, len(readings), size))
    events = replay(detectors.engine_for(only=["surge"]), batches, 7.5 * DAY_S)
    steps = [(a.state, (a.time - seconds(0)) / DAY_S) for own in events for a in own.each(Alarm)]
    assert steps == [("raised", 40), ("cleared", 47.5), ("raised", 70)]
