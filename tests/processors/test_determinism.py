import gc
import itertools
from collections import defaultdict
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from minewater.core.events import Alarm
from minewater.core.inputs import AcceptNormal, HistoryEnd, Start, Tick
from minewater.core.readings import Reading, Rejected
from minewater.core.times import DAY_S
from minewater.demo import simulator
from minewater.processors.alarms.backfill import FOUND
from tests.support.timeline import (
    FLOW_SITE,
    SOURCE_SITE,
    ZERO,
    Timeline,
    caught_up,
    through_disk,
    weather_days,
)

RULES = """
[[rules]]
id = "at-once"
signal = "flow_m3s"
above = 50
[[rules]]
id = "sustained"
signal = "flow_m3s"
above = 50
clear = 40
for = "3m"
[[rules]]
id = "drainage"
signal = "flow.predicted"
above = 0.3
for = "1d"
"""
WARM = Timeline(FLOW_SITE + SOURCE_SITE + RULES)
WARM.post(weather_days(100))
LAST_WARM_DAY = WARM.states["met"].measured["precip_mm"][0]


def disorderly(random, count):
    """Live, late, repeated, partial and rejected readings, among ticks and starts."""
    now, day = ZERO, LAST_WARM_DAY
    for _ in range(count):
        now += random.choice([0.001, 1, 60, 60, 120, 3600])
        time = now // 60 * 60 - random.choice([0, 0, 0, 60, 600])
        history = random.random() < 0.15
        match random.randrange(12):
            case 0 | 1 | 2 | 3:
                flow = random.choice([10.0, 45.0, 49.0, 60.0, 70.0, ">45", "<30"])
                yield Reading("sump", time, {"flow_m3s": flow}, now, history=history)
            case 4 | 5:
                ions = simulator.water({random.choice(["goaf", "sandstone"]): 1}, random, 0.4)
                some = dict(random.sample(list(ions.items()), random.choice([2, 4, 6, 6])))
                yield Reading("sump", time, some, now, history=history)
            case 6 | 7:
                day += DAY_S * random.choice([1, 1, 1, 2, 0, -2])
                weather = {"temp_mean_c": random.uniform(-9, 20), "precip_mm": random.random() * 30}
                yield Reading("met", day, weather, now, whole_day=True, history=history)
            case 10 if random.random() < 0.5:
                when = day + DAY_S * random.randint(-2, 5)
                gauged = Reading("drain", when, {"flow_m3s": random.random()}, now, True)
                ahead = Reading("met", when, {"temp_mean_c": 9, "precip_mm": 20}, now, True, True)
                yield random.choice(
                    [gauged, ahead, AcceptNormal(now, "drain", "Li", "unexplained-flow")]
                )
            case 8:
                yield from [Rejected("value", "bad", random.choice(["sump", None]), now)] * 6
            case 9:
                yield random.choice([Start(now), HistoryEnd(now), AcceptNormal(now, "sump", "Li")])
            case _:
                yield Tick(now)


def run(batches, restart_before=()):
    states, events, notices = dict(WARM.states), [], []
    for number, batch in enumerate(batches):
        states = through_disk(states) if number in restart_before else states
        outcome = WARM.engine.apply(states, batch)
        states |= outcome.states
        events += outcome.events
        notices += outcome.notices
    return events, notices, caught_up(states)


@settings(max_examples=25)
@given(st.integers(), st.sets(st.integers(1, 149)), st.sets(st.integers(0, 40)))
def test_any_batching_and_any_restart_give_the_same_events(seed, cuts, restarts):
    inputs = list(disorderly(Random(seed), 150))
    edges = [0, *sorted(cuts), len(inputs)]
    batches = [inputs[a:b] for a, b in itertools.pairwise(edges)]
    at_once = run([inputs])
    assert run(batches, restarts) == at_once
    assert run([[one] for one in inputs], range(len(inputs))) == at_once


@settings(max_examples=25)
@given(st.integers())
def test_alarms_alternate_and_no_id_is_used_twice(seed):
    events, notices, _ = run([list(disorderly(Random(seed), 400))])
    alarms = [event for event in events if isinstance(event, Alarm)]
    assert len({alarm.id for alarm in alarms}) == len(alarms) > 0
    for told in (alarms, notices):
        steps = defaultdict(list)
        for alarm in (a for a in told if a.state != "recurred" and not a.message.startswith(FOUND)):
            steps[alarm.station, alarm.rule].append(alarm.state)
        for states in steps.values():
            assert all(a != b for a, b in itertools.pairwise(states))


def test_the_engine_leaves_its_input_alone():
    before = through_disk(WARM.states)
    run([list(disorderly(Random(1), 200))])
    assert before == WARM.states


def test_a_batch_leaves_no_cycle_to_hold_its_arrays():
    batches = [list(disorderly(Random(2), 200))]
    run(batches)
    gc.collect()
    gc.disable()
    try:
        run(batches)
        assert gc.collect() == 0
    finally:
        gc.enable()
