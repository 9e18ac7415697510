"""A failed sensor clears nothing, teaches nothing, and is reported."""

import numpy as np
import pytest

from benchmarks import sonde_scores
from minewater.core.inputs import HistoryEnd
from minewater.daemon.feeds.telemetry import Interpreter
from tests.support.timeline import DAY, SOURCE_SITE, seconds, water

QUIET = "[builtin.change]\nenabled = false\n[builtin.silent]\nenabled = false\n"
RANGED = "[stations.sump.sensors.flow_m3s]\nrange = [0, 1]\n"


def site(signal="flow_m3s", keys="above = 0.5", station="[stations.sump]\n"):
    return f'{station}{QUIET}[[rules]]\nid = "r"\nsignal = "{signal}"\n{keys}\n'


def noisy(count, level, seed=0):
    return np.random.default_rng(seed).normal(level, level / 50, count).tolist()


def stream(line, name, values, start=0, every=1):
    for number, value in enumerate(values):
        line.read(start + every * number, **{name: value})


@pytest.mark.parametrize(
    ("text", "name", "breach", "failed", "sound"),
    [
        (site(station=RANGED), "flow_m3s", 0.9, -0.25, 0.1),
        (site(), "flow_m3s", 0.9, -0.25, -0.002),
        (site("EC", "above = 2500"), "EC", 3000, 0, 900),
        (site("EC", "above = 2500"), "EC", 3000, "<1", 900),
        (site("TDS", "above = 2500"), "TDS", 3000, 0, 900),
        (site("pH", "below = 5"), "pH", 3, 14, 7),
    ],
)
def test_a_failed_value_clears_nothing_and_is_reported(timeline, text, name, breach, failed, sound):
    line = timeline(text)
    stream(line, name, [breach, failed, failed])
    assert line.standing() == {"r", "sensor-fault"}
    assert f"{name} is {failed}" in line.message("sensor-fault")
    line.read(3, **{name: sound})
    assert line.alarms("r") == [("raised", 0), ("cleared", 3)]
    assert line.alarms("sensor-fault") == [("raised", 1), ("cleared", 3)]


def test_a_value_past_its_range_still_raises_and_an_older_safe_one_does_not_clear_it(timeline):
    line = timeline(site(station=RANGED))
    line.flows(0.1, 0.1, 0.9)
    line.read(9, flow_m3s=1.4)
    line.read(5, received=10, flow_m3s=0.1)
    assert line.alarms("r") == [("raised", 2)]
    fresh = timeline(site(station=RANGED))
    fresh.flows(1.4)
    assert "the sensor may have failed" in fresh.message("r")


@pytest.mark.parametrize(
    ("keys", "values", "raised"),
    [
        ('above = 0.5\nfor = "3m"', [0.9, -0.25, -0.25, 0.9], 3),
        ("above = 0.5\ncount = 2\nof_last = 2", [0.9, -0.25, 0.9, -0.25, -0.25], 2),
        ('above = 0.5\nrate_over = "2m"', [0.1, 0.1, 0.9, -0.25, -0.25, -0.25], 2),
    ],
)
def test_a_failed_value_stops_no_for_count_or_rate(timeline, keys, values, raised):
    line = timeline(site(keys=keys, station=RANGED))
    line.flows(*values)
    assert line.alarms("r") == [("raised", raised)]


@pytest.mark.parametrize("keys", ['baseline = "1h"\nabove = 2', 'rate_over = "5m"\nabove = 500'])
def test_a_dry_probe_teaches_no_baseline_so_its_return_is_no_rise(timeline, keys):
    line = timeline(site("EC", keys))
    stream(line, "EC", [*noisy(60, 900), *[0] * 120, *noisy(30, 900)])
    assert not line.alarms("r")
    line.read(210, EC=2000)
    assert "r" in line.standing()


def test_a_dry_probe_ends_no_intrusion_and_no_source_alarm(timeline):
    line = timeline(SOURCE_SITE)
    for hour, ec in enumerate(noisy(60, 900)):
        line.read(60 * hour, **water("sandstone"), EC=ec)
    for hour in range(60, 66):
        line.read(60 * hour, **water("goaf"), EC=3000 + hour)
    assert {"goaf", "intrusion"} <= line.standing()
    for hour in range(66, 90):
        line.read(60 * hour, **water("sandstone"), EC=0)
    assert {"goaf", "intrusion", "sensor-fault"} <= line.standing()
    for hour, ec in enumerate(noisy(20, 900), 90):
        line.read(60 * hour, **water("sandstone"), EC=ec)
    assert line.told("goaf") == line.told("intrusion") == ["raised", "cleared"]


@pytest.mark.parametrize("every", [1, 15, 60])
def test_a_frozen_flow_meter_is_reported_within_hours_and_across_a_restart(timeline, every):
    line = timeline(site())
    stream(line, "flow_m3s", noisy(50, 0.2), -50 * every, every)
    for minute in range(0, 20 * 60, every):
        line.read(minute, flow_m3s=0.2013)
        if minute == 60:
            line.restart(minute)
    ((_, raised),) = line.alarms("sensor-fault")
    assert 2 * 60 <= raised <= 7 * 60
    assert "has not moved" in line.listed("sensor-fault")[0]["message"]
    line.read(20 * 60, flow_m3s=0.21)
    assert not line.standing()


def test_water_that_truly_rests_can_be_accepted(timeline):
    line = timeline(site())
    stream(line, "flow_m3s", [*noisy(50, 0.2), *[0.2] * 20], every=15)
    line.accept(70 * 15, "sensor-fault")
    line.restart(70 * 15)
    stream(line, "flow_m3s", [0.2] * 40, 71 * 15, 15)
    assert line.told("sensor-fault") == ["raised", "cleared"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("flow_m3s", [*noisy(50, 0.2), *[0.0] * 150]),
        ("flow_m3s", [*noisy(50, 0.2), *[0.0003] * 150]),
        ("flow_m3s", [0, 0.2] * 25 + [0.2] * 150),
        ("float_switch", [0, 1] * 25 + [1] * 150),
        ("pumps_running", [1, 2, 3] * 17 + [2] * 150),
    ],
)
def test_a_resting_pump_or_a_switch_is_no_fault(timeline, name, values):
    line = timeline(site(name, "above = 5"))
    stream(line, name, values, every=15)
    assert line.alarms() == line.alarms("surge")  # a pump that stops resting does move more water


@pytest.mark.parametrize(
    ("name", "keys", "blind", "plain"),
    [
        ("EC", "above = 2500", ">2000", 1900),
        ("Se", 'above = "0.05 mg/L"', "<0.2", "<0.01"),
        ("level_m", "below = 2", "<5", ">3"),
        ("EC", 'above = 500\nrate_over = "1h"', ">2000", 1900),
    ],
)
def test_a_bound_that_cannot_be_judged_is_reported(timeline, name, keys, blind, plain):
    line = timeline(site(name, keys))
    stream(line, name, [plain, blind, blind])
    assert line.alarms() == [("raised", 1)]
    assert f"{name} is {blind}" in line.message("sensor-fault")
    line.read(3, **{name: plain})
    assert not line.standing()


def test_only_what_a_rule_or_model_needs_is_reported(timeline):
    line = timeline(site())
    line.read(0, flow_m3s=0.1, EC=0, Se="<0.2")
    assert not line.standing()
    line.restart(1, site("EC", "above = 2500"))
    assert line.standing() == {"sensor-fault"}


def test_a_second_failure_calls_again_and_the_first_s_mending_clears_nothing(timeline):
    line = timeline(site() + '[[rules]]\nid = "ec"\nsignal = "EC"\nabove = 2500')
    line.read(0, flow_m3s=-1, EC=900)
    line.read(1, flow_m3s=-1, EC=0)
    line.read(2, flow_m3s=0.1, EC=0)
    assert line.told() == ["raised", "recurred"]
    assert line.listed("sensor-fault")[0]["message"] == "EC is 0 µS/cm, which is implausible"


def test_a_sensor_that_comes_and_goes_does_not_chatter(timeline):
    line = timeline(site("EC", "above = 2500"))
    values = [value if n % 7 else 0 for n, value in enumerate(noisy(200, 900))]
    stream(line, "EC", values, every=10)
    stream(line, "EC", noisy(20, 900), 2000, 10)
    assert line.told() == ["raised", "cleared"] * 2


def test_a_fault_in_a_file_that_is_sent_twice_or_in_old_history_calls_once(timeline):
    line = timeline(site())
    for received in (10, 11):
        line.flows(0.1, -1, 0.1, received=received)
    line.flows(-1, start=-DAY, received=12, history=True)
    line.apply(HistoryEnd(seconds(12)))
    assert line.told() == ["raised", "cleared"]


def publish(line, minute, **values):
    settings, now = line.engine.site.feeds.line_protocol, seconds(minute)
    line.apply(*Interpreter(settings, line.engine.site).inputs([{"station": "sump"} | values], now))


def test_a_watched_signal_that_is_a_word_is_counted_beside_a_good_one(timeline):
    line = timeline(site("float_switch"))
    for second in range(10):
        publish(line, second / 60, EC=900 + second, float_switch="HIGH", device="A7")
        publish(line, (second + 0.5) / 60, EC=800)
    assert "float_switch is 'HIGH'" in line.message("rejected")
    publish(line, 2 * DAY, EC=900)
    assert "rejected" in line.standing()
    publish(line, 2 * DAY + 1, float_switch=0)
    assert line.told("rejected") == ["raised", "cleared"]


@pytest.mark.parametrize(("mended", "told"), [(False, ["raised"]), (True, [])])
def test_one_refused_value_of_a_watched_signal_is_enough_unless_the_next_mends_it(
    timeline, mended, told
):
    line = timeline(site("float_switch"))
    for minute in range(20):
        line.tick(minute)
        switch = {10: "HIGH", 11: 0 if mended else None}.get(minute)
        publish(line, minute, EC=900 + minute, float_switch=switch, pH=-99)
        publish(line, minute + 0.5, pH=7)
    assert line.told("rejected") == told


def test_each_of_two_bad_quantities_is_counted_and_so_is_one_with_a_bad_time(timeline):
    line = timeline("[stations.sump]")
    for minute in range(10):
        line.post([{"station": "sump", "time": "noon", "values": {"Ca": 1, "Mg": 1}}], minute)
        line.read(minute, Ca=80)
    line.read(11, Ca=80)
    assert line.standing() == {"rejected"}
    line.accept(12, "rejected")
    assert not line.standing()


def test_drift_under_a_meter_s_zero_is_no_fault_but_a_dry_probe_at_its_zero_is(timeline):
    line = timeline(site(station=RANGED))
    line.flows(0.9, -0.001)
    assert line.standing() == set()
    line = timeline(site("EC", "above = 2500", "[stations.sump.sensors.EC]\nrange = [0, 5000]\n"))
    stream(line, "EC", [3000, 0])
    assert line.standing() == {"r", "sensor-fault"}


@pytest.mark.parametrize(
    "keys",
    [
        'baseline = "1h"\nabove = 2',
        'rate_over = "10m"\nabove = 0.2',
        'above = 0.5\n[[rules]]\nid = "huge"\nsignal = "flow_m3s"\nabove = 3',
    ],
)
def test_a_broken_loop_clears_no_kind_of_rule(timeline, keys):
    line = timeline(site(keys=keys))
    line.flows(*noisy(60, 0.1), 0.9, 0.91, *[-0.25] * 30)
    assert line.standing() == {"r", "sensor-fault"}


def test_clear_for_starts_again_after_a_failed_value(timeline):
    line = timeline(site("EC", 'above = 2500\nclear_for = "10m"'))
    stream(line, "EC", [3000, 900, *[0] * 28, *noisy(11, 900)])
    assert line.alarms("r") == [("raised", 0), ("cleared", 40)]


def test_a_meter_frozen_at_a_whole_number_is_no_count(timeline):
    line = timeline(site("methane", "above = 30"))
    stream(line, "methane", [*noisy(100, 5), *[5.0] * 60], every=5)
    assert line.standing() == {"sensor-fault"}


@pytest.mark.parametrize("history", [False, True])
def test_an_older_value_does_not_answer_for_a_refused_one(timeline, history):
    line = timeline(site("float_switch"))
    line.read(0, float_switch=0)
    line.read(10, EC=900, float_switch="HIGH")
    line.tick(200)
    line.read(5, received=201, history=history, float_switch=0)
    assert line.standing() == {"rejected"}
    line.read(202, float_switch=0)
    assert line.standing() == set()


def test_a_model_s_sample_with_a_bad_time_is_reported(timeline):
    line = timeline(SOURCE_SITE + QUIET)
    line.post([{"station": "sump", "time": "last Monday", "values": water("goaf")}], 0)
    line.tick(DAY)
    assert "rejected" in line.standing()


def test_real_sondes_seldom_raise_sensor_fault_outside_their_labelled_faults(data):
    scores = sonde_scores.sensor_fault_scores(data / "sondes")
    assert max(score["outside labels a year"] for score in scores.values()) <= 6
    assert scores["Logan River"]["raises"] > 0
