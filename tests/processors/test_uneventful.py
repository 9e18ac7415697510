"""What is spared the rules, or the gauge's full reckoning, must change nothing."""

from itertools import count
from random import Random

import numpy as np
import pytest

from minewater.core.events import Alarm
from minewater.core.inputs import AcceptNormal, ClockStep, Command, HistoryEnd, Start, Tick
from minewater.core.readings import Reading, Rejected, too_early
from minewater.core.times import DAY_S, parse_zone
from minewater.demo import simulator
from minewater.models.flow.gauge import GaugeRecord
from minewater.processors.alarms import evaluator, station_alarms, uneventful
from tests.support.timeline import ZERO, caught_up, make_engine

STATIONS = """
[stations.sump]
source_model = "source"
[stations.pit.sensors.flow_m3s]
range = [0, 65]
"""
RULES = [
    'signal = "flow_m3s"\nabove = 50',
    'signal = "flow_m3s"\nabove = 50\nclear = 40\nfor = "3m"',
    'signal = "flow_m3s"\nbelow = 2\nlatch = true',
    'signal = "EC"\nabove = 1500\nfor = "30m"',
    'signal = "level_m"\nabove = 1\nrate_over = "10m"',
    'signal = "source.probability.goaf"\nabove = 0.5\nclear = 0.3',
    'signal = "source.intruder.goaf"\nabove = 0.5',
    'all = [{signal = "flow_m3s", above = 50}, {signal = "EC", above = 1500}]',
    'any = [{signal = "level_m", above = 5}, {signal = "source.share.goaf", above = 0.6}]',
    'all = [{signal = "change", above = 0.5}, {signal = "level_m", above = 5, for = "2m"}]',
]


def inputs(random):
    """Two stations that are mostly calm, with inrushes, and now and then something amiss."""
    now, flooded = ZERO, {"sump": False, "pit": False}
    yield Start(now)
    while True:
        now += random.choices([60, 600, 60_000], [400, 3, 1])[0]
        station = random.choice(list(flooded))
        flooded[station] ^= random.random() < (0.1 if flooded[station] else 0.01)
        levels = (60, 2000, 6) if flooded[station] else (10, 900, 2)
        values = dict(zip(("flow_m3s", "EC", "level_m"), levels, strict=True))
        values = {name: value * random.gauss(1, 0.04) for name, value in values.items()}
        if random.random() < 0.3:
            values = dict([random.choice(list(values.items()))])
        elif station == "sump":
            values |= simulator.water(
                {"goaf" if flooded[station] else "sandstone": 1}, random, 0.03
            )
        reading = Reading(station, now, values, now)
        match random.randrange(200):
            case 0 | 1:
                reading.time -= random.choice([60, 600, DAY_S])
                reading.history = random.random() < 0.5
            case 2:
                reading.time += random.choice([10, 3600])
            case 3:
                values["flow_m3s"] = random.choice(["<5", ">45", 99.0])
            case 4:
                yield from [Rejected("value", "bad", station, now, ("EC",), now)] * 11
            case 5:
                yield random.choice([HistoryEnd(now), AcceptNormal(now, station, "Li")])
            case 6:
                yield Command(now, station, "shelve", "Li", "change", until=now + 3600)
            case 7:
                yield ClockStep(now, 1.0)
        yield from (Tick(now), too_early(reading, now, "") or reading)


def run(seed):
    random = Random(seed)
    rules = (f'[[rules]]\nid = "r{n}"\n{rule}\n' for n, rule in enumerate(random.sample(RULES, 3)))
    engine, given, states, events = make_engine(STATIONS + "".join(rules)), inputs(random), {}, []
    for _ in range(30):
        outcome = engine.apply(states, [next(given) for _ in range(random.randint(1, 100))])
        states |= outcome.states
        events += [*outcome.events, outcome.notices]
    return events, {name: (s.watches, s.wake_at) for name, s in caught_up(states).items()}


@pytest.mark.parametrize("seed", range(12))
def test_judging_every_value_gives_the_same_events(seed, monkeypatch):
    visit, visits = evaluator.Evaluator._visit, count()
    monkeypatch.setattr(evaluator.Evaluator, "_visit", lambda *own: (next(visits), visit(*own)))
    spared = run(seed)
    spared_visits = next(visits)
    monkeypatch.setattr(uneventful, "_pass_over", lambda *own: np.ones(len(own[1]), bool))
    monkeypatch.setattr(station_alarms.StationAlarms, "needs_each_reading", lambda *_: True)
    assert run(seed) == spared
    assert any(isinstance(event, Alarm) for event in spared[0])
    assert spared_visits < next(visits) - spared_visits - 1


def test_a_calm_station_s_readings_never_reach_the_rules(monkeypatch):
    engine, random = make_engine(f'{STATIONS}[[rules]]\nid = "r"\n{RULES[1]}'), Random(0)
    times = [ZERO + 60.0 * minute for minute in range(300)]
    calm = [Reading("pit", time, {"flow_m3s": random.gauss(10, 1)}, time) for time in times]
    states = engine.apply({}, [Start(ZERO), *calm[:100]]).states
    monkeypatch.delattr(evaluator.Evaluator, "_visit")
    after = engine.apply(states, calm[100:]).states
    assert caught_up(after)["pit"].watches["r"].safe_spans == ((times[0], times[-1]),)


@pytest.mark.parametrize("gap_s", [20, 600, 3600, 5 * 3600])
def test_a_gauging_in_an_open_day_leaves_the_record_as_adding_it_would(gap_s):
    random, zone, record = Random(gap_s), parse_zone("Europe/Berlin"), GaugeRecord()
    time, spared = 1774700000.0, 0  # the clocks go forward the next night
    for _ in range(3000):
        time += gap_s * random.choices([1, 0, -3, 100], [100, 2, 2, 1])[0]
        longer = record.with_open_day(time, flow_m3s := random.uniform(-0.1, 1), zone)
        changed = record.add(Reading("drain", time, {"flow_m3s": flow_m3s}), zone)
        assert longer is None or (longer, [*longer.samples], []) == (
            record,
            [*record.samples],
            changed,
        )
        spared += longer is not None
    assert spared > 1000 or gap_s > 3600
