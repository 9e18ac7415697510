"""Silence of one quantity beside live ones."""

import pytest

from minewater.core.inputs import AcceptNormal, ClockStep
from minewater.processors.alarms.silence import names_that_come
from minewater.processors.tracks import APART
from tests.support.timeline import DAY, Timeline, seconds

SUMP = "[builtin.change]\nenabled = false\n[stations.sump]\n"


def stream(line, minutes, *names, separately=False):
    for minute in minutes:
        line.tick(minute)
        for group in [[name] for name in names] if separately else [names]:
            if group:
                line.read(minute, **dict.fromkeys(group, 1))


def test_a_dead_meter_beside_a_live_sensor_is_silent_until_it_returns():
    line = Timeline(SUMP)
    stream(line, range(10), "flow_m3s", "EC")
    stream(line, range(10, 20), "EC")
    stream(line, range(20, 40), "flow_m3s", "EC")
    assert line.alarms() == [("raised", 12), ("cleared", 20)]
    assert line.notices[0].message == "no new flow_m3s for 3m"
    assert not names_that_come(line.states["sump"], APART)


def test_a_wholly_silent_station_raises_once_however_its_quantities_arrive():
    line = Timeline(SUMP)
    for hour in range(6):
        stream(line, [60 * hour], "Ca")
        stream(line, range(60 * hour, 60 * hour + 60), "flow_m3s", "EC", separately=True)
    stream(line, range(360, 720))
    stream(line, range(720, 730), "flow_m3s", "EC", "Ca", separately=True)
    assert line.alarms() == [("raised", 362), ("cleared", 720)]


def test_a_second_dead_sensor_is_news_though_the_first_was_acknowledged():
    line = Timeline(SUMP)
    stream(line, range(10), "flow_m3s", "EC", "pH")
    stream(line, range(10, 20), "EC", "pH")
    line.do(19.5, "acknowledge", "silent")
    stream(line, range(20, 30), "pH")
    stream(line, range(30, 40))
    assert line.told() == ["raised", "acknowledged", "recurred", "recurred"]


def test_a_station_that_returns_without_a_sensor_stays_silent():
    line = Timeline(SUMP)
    stream(line, range(10), "flow_m3s", "EC")
    stream(line, range(10, 20))
    stream(line, range(20, 30), "EC")
    assert line.alarms() == [("raised", 12)]
    assert line.states["sump"].standing["silent"].message == "no new flow_m3s for 11m"
    line.apply(AcceptNormal(seconds(30), "sump", "Li", "silent"))
    stream(line, range(30, 50), "EC")
    assert line.told() == ["raised", "cleared"]


def test_a_configured_sensor_that_never_reports_is_silent():
    line = Timeline(SUMP + 'expect_every = "1m"\n[stations.sump.sensors.level_m]')
    stream(line, range(10), "EC")
    assert [(n.message, n.time) for n in line.notices] == [
        ("level_m has never arrived", seconds(3))
    ]


def test_a_one_off_lab_result_summer_snow_and_old_files_promise_nothing():
    line = Timeline(SUMP + 'expect_every = "1h"')
    for hour in range(10):
        line.read(60 * hour - DAY, received=0, history=True, EC=1, retired=1)
    stream(line, [0], "EC", "snow_cm", "Ca")
    stream(line, range(60, DAY, 60), "EC", "snow_cm")
    stream(line, range(DAY, 9 * DAY, 60), "EC")
    assert not line.alarms()


def test_two_grab_samples_promise_no_third():
    line = Timeline('[stations.sump]\nexpect_every = "10m"')
    for minute in range(0, 300, 10):
        line.tick(minute)
        line.read(minute, flow_m3s=1, **({"Ca": 80} if minute in (50, 60) else {}))
    assert not line.alarms("silent")


@pytest.mark.parametrize("step", [120, -120])
def test_a_step_of_the_clock_is_no_silence_and_hides_none(step):
    line = Timeline(SUMP)
    stream(line, range(10), "flow_m3s")
    line.apply(ClockStep(seconds(10 + step), 60 * step))
    line.tick(11 + step)
    assert not line.standing()
    line.tick(14 + step)
    assert line.standing() == {"silent"}


def test_readings_that_follow_the_clock_back_are_signs_of_life():
    line = Timeline(SUMP)
    stream(line, range(10), "flow_m3s")
    line.apply(ClockStep(seconds(-110), -7200))
    stream(line, range(-109, -90), "flow_m3s")
    assert not line.alarms()


@pytest.mark.parametrize("step", [30 * DAY, -DAY])
def test_a_station_never_heard_has_its_usual_time_across_a_step(step):
    line = Timeline(SUMP + 'expect_every = "1h"')
    line.apply(ClockStep(seconds(step), 60 * step))
    line.tick(step + 179)
    assert not line.standing()
    line.tick(step + 181)
    assert line.standing() == {"silent"}
