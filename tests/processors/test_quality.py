import numpy as np
import pytest

from minewater.core.readings import Reading
from minewater.processors.signals.quality import latest_flags
from tests.support.timeline import Timeline, make_engine, seconds

INFLOW_SITE = """
[stations.sump.sensors.inflow]
range = [0, 800]
[[rules]]
id = "high-inflow"
signal = "inflow"
above = 900
"""


def noise(count=200, level=50.0, spread=1.0):
    return np.random.default_rng(0).normal(level, spread, count).tolist()


def flags(values, name="EC", minutes=None, sensor=""):
    """Each flagged value's flags, by its place."""
    times = [seconds(minute) for minute in minutes or range(len(values))]
    given = [Reading("sump", t, {name: value}, t) for t, value in zip(times, values, strict=False)]
    site = f"[stations.sump.sensors.{name}]\n{sensor}" if sensor else "[stations.sump]"
    kept = [e for e in make_engine(site).apply({}, given).events if isinstance(e, Reading)]
    assert [reading.values for reading in kept] == [reading.values for reading in given]
    return {n: reading.flags[name] for n, reading in enumerate(kept) if reading.flags}


def readings(line):
    return [event for event in line.events if isinstance(event, Reading)]


def test_inflow_from_50_to_980_is_flagged_and_its_alarm_raises():
    line = Timeline(INFLOW_SITE)
    for minute, value in enumerate([*noise(60), 205, 360, 515, 670, 825, 980]):
        line.read(minute, inflow=value)
    assert [reading.flags.get("inflow") for reading in readings(line)[59:]] == [
        None,
        {"spike": 3, "rate": 3},
        *[{"rate": 3}] * 3,
        *[{"range": 4, "rate": 3}] * 2,
    ]
    assert line.alarms("high-inflow") == [("raised", 65)]
    assert latest_flags(line.states["sump"].tracks) == {"inflow": {"range": 4, "rate": 3}}


def test_a_stuck_sensor_that_drops_readings_is_still_stuck():
    line = Timeline("[stations.sump]")
    for minute, value in enumerate(noise(60)):
        line.read(minute, EC=value, pH=value / 7)
    for minute in range(60, 120):
        line.read(minute, pH=7 + minute % 3 / 10, **({"EC": 50.5} if minute % 7 == 0 else {}))
        if minute == 80:
            line.restart(minute)
    assert latest_flags(line.states["sump"].tracks) == {"EC": {"stuck": 4}}
    line.read(120, EC=50.1)
    assert latest_flags(line.states["sump"].tracks) == {}


def test_stuck_is_suspect_and_then_fails_each_time():
    found = flags((noise() + [50.0] * 300) * 2)
    for start in 200, 700:
        assert [found.get(start + n) for n in (9, 15, 299)] == [None, {"stuck": 3}, {"stuck": 4}]


def test_a_spike_is_flagged_and_the_return_is_not():
    assert flags([*noise(), 90.0, *noise(20)]) == {200: {"spike": 3, "rate": 3}}


def test_a_step_across_an_outage_is_no_fault():
    assert flags([*noise(), 90.0], minutes=[*range(200), 800]) == {}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("flow_m3s", [abs(value) for value in noise(level=0)] + [0.0] * 500),
        ("precip_mm", [*noise(level=5), 80.0] + [0.2] * 500),
        ("As", noise(level=5) + ["<0.5"] * 500),
        ("setpoint", [12.0] * 500),
    ],
)
def test_a_quantity_at_rest_is_not_flagged(name, values):
    assert flags(values, name) == {}


def test_a_coarse_sensor_and_a_pump_are_usual_after_a_day():
    minutes = np.arange(5 * 1440)
    coarse = np.round(14 + 0.5 * np.sin(2 * np.pi * minutes / 1440), 1)
    pump = np.array(noise(len(minutes))) * (minutes % 90 < 30)
    for values in coarse, pump:
        assert max(flags(values.tolist(), "x"), default=0) < 1440


def test_range_comes_from_the_site_a_pegged_value_or_the_quantity():
    assert flags([0.5, 7.0], "pH") == {0: {"range": 3}}
    assert flags([0.5, 7.0], "pH", sensor="range = [0, 6]") == {1: {"range": 4}}
    assert flags([">2000", "<10", "<1"]) == {0: {"range": 4}, 2: {"range": 3}}


def test_a_late_value_is_checked_for_range_only_and_is_not_the_latest():
    line = Timeline(INFLOW_SITE)
    for minute, value in enumerate(noise(60)):
        line.read(minute, inflow=value)
    line.read(30.5, received=60, inflow=850)
    assert readings(line)[-1].flags == {"inflow": {"range": 4}}
    assert latest_flags(line.states["sump"].tracks) == {}
