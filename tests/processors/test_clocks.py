"""A wrong clock, a late upload or old history hides no breach, and doubles no alarm."""

import pytest

from minewater.core.events import Alarm
from minewater.core.inputs import HistoryEnd
from tests.support.timeline import DAY, SOURCE_SITE, seconds, water

SUMP = '[stations.sump]\n[builtin.change]\nenabled = false\n[[rules]]\nid = "r"\n'
FLOW = SUMP + 'signal = "flow_m3s"\n'
PLAIN = FLOW + "above = 50\nclear = 40\n"
FOR_5M = PLAIN + 'for = "5m"'
RATE = FLOW + 'rate_over = "5m"\nabove = 30'
COUNT = FLOW + "above = 50\ncount = 2\nof_last = 3"
CONDITIONS = '[{signal = "flow_m3s", above = 50}, {signal = "level_m", below = 10}]\n'
ALL, ANY = (f"{SUMP}latch = true\n{kind} = {CONDITIONS}" for kind in ("all", "any"))


def states(line, rule="r"):
    return [state for state, _ in line.alarms(rule)]


@pytest.mark.parametrize("fast", [6, 60, 365 * DAY])
@pytest.mark.parametrize(("text", "raised"), [(PLAIN, 10), (FOR_5M, 10), (RATE, 10), (COUNT, 11)])
def test_a_fast_clock_raises_at_once_says_so_and_moves_no_time(timeline, text, raised, fast):
    line = timeline(text)
    line.flows(*[10] * 10)
    for minute in range(10, 19):
        line.read(minute + fast, received=minute, flow_m3s=100 + 10 * minute)
        line.read(minute, EC=900)
    assert line.alarms("r") == [("raised", raised)]
    assert "clock is wrong" in line.message("r")
    assert line.states["sump"].measured["flow_m3s"] == (seconds(9), 10)
    line.flows(10, 10, 10, start=19)
    assert states(line) == ["raised", "cleared"]


def test_a_fast_clock_beside_a_healthy_sensor_is_itself_reported_and_clears_nothing(timeline):
    line = timeline(PLAIN)
    line.flows(60)
    for minute in range(1, 5):
        line.tick(minute)
        line.read(minute + 60, received=minute, flow_m3s=10)
        line.read(minute, EC=900)
    assert line.standing() == {"r", "rejected"}
    assert "clock" in line.message("rejected")


def test_a_fast_clock_hides_no_limestone_water(timeline):
    line = timeline(SOURCE_SITE)
    line.read(0, **water("sandstone"))
    line.read(61, received=1, **water("goaf"))
    assert "clock is wrong" in line.message("goaf")
    assert line.states["sump"].signals["source.probability.goaf"][1] < 0.5


@pytest.mark.parametrize("again", [0.1, 2, 5, 30])
def test_a_file_from_a_fast_logger_sent_twice_raises_once_and_clears_nothing(timeline, again):
    line = timeline(PLAIN)
    for received in (0, again):
        line.flows(*[10] * 6, 60, 61, 62, received=received)
    assert line.alarms("r") == [("raised", 0)]


def cleared_alarm(timeline, text):
    line = timeline(text)
    line.flows(*[10] * 5, *[60, 62, 61] * 10, *[11, 10] * 15)
    assert states(line) == ["raised", "cleared"]
    return line


@pytest.mark.parametrize("text", [PLAIN, FOR_5M])
@pytest.mark.parametrize("offset", [0, 0.4])
@pytest.mark.parametrize("flow", [5000, 54])
def test_a_clock_set_back_into_a_cleared_alarm_raises_at_once(timeline, text, offset, flow):
    line = cleared_alarm(timeline, text)
    line.read(5 + offset, received=65, flow_m3s=flow)
    assert states(line) == ["raised", "cleared", "raised"]
    assert "clock is wrong" in line.message("r")
    line.flows(*[flow] * 19, start=6 + offset, received=65)
    assert line.states["sump"].measured["flow_m3s"] == (seconds(64), 10)
    line.read(66, flow_m3s=11)
    line.flows(*[flow] * 20, start=5 + offset, received=67)
    assert states(line) == ["raised", "cleared"] * 2


def test_a_clock_set_back_is_known_by_its_pace_even_if_the_values_are_the_same(timeline):
    line = cleared_alarm(timeline, PLAIN)
    for minute, flow in enumerate([60, 62, 61] * 3, 65):
        line.read(minute - 60, received=minute, flow_m3s=flow)
    assert line.alarms("r")[2:] == [("raised", 67)]
    assert line.message("sensor-fault").endswith("60m before it arrives: its clock is wrong")
    line.read(75, flow_m3s=11)
    assert not line.standing()


def test_a_clock_set_back_to_a_safe_time_still_lasts_out_a_for(timeline):
    line = timeline(FOR_5M)
    line.flows(*[10] * 70)
    line.flows(*[900] * 8, start=10, received=70)
    assert line.alarms("r") == [("raised", 15)]


@pytest.mark.parametrize("text", [PLAIN, FOR_5M, RATE, COUNT])
def test_a_long_file_sent_twice_or_filled_in_raises_once(timeline, text):
    values = [10, *(60 + 40 * (n % 9) + n for n in range(150)), *[10] * 12]
    line = timeline(text)
    line.flows(*values, received=200)
    first = line.alarms()
    line.flows(*values, received=201)
    assert first and line.alarms() == first


def test_readings_that_fill_a_gap_in_an_alarm_raise_nothing_more(timeline):
    line = timeline(PLAIN)
    for minute, flow in ((0, 60), (30, 90), (31, 10)):
        line.read(minute, flow_m3s=flow)
    line.flows(*range(61, 90), start=1, received=40)
    assert line.alarms() == [("raised", 0), ("cleared", 31)]


def test_one_late_breach_does_not_hide_the_next(timeline):
    line = timeline(PLAIN)
    line.read(DAY, flow_m3s=10)
    for number, minute in enumerate((100, 700, 100, 700), 1):
        line.read(minute, received=DAY + 10 * number, flow_m3s=60)
        line.read(DAY + 10 * number + 1, flow_m3s=10)
    assert [time for state, time in line.alarms("r") if state == "raised"] == [100, 700]


@pytest.mark.parametrize("newer_flow", [False, True])
def test_a_late_breach_that_ended_before_the_other_began_latches_no_all_rule(timeline, newer_flow):
    line = timeline(ALL)
    line.read(0, flow_m3s=10, level_m=20)
    line.read(150, level_m=5, flow_m3s=10 if newer_flow else None)
    for second, flow in ((600, 60), (650, 60), (700, 10)):
        line.read(second / 60, received=151, flow_m3s=flow)
    line.tick(160)
    assert line.alarms("r") == []


def test_a_late_breach_does_not_pair_with_one_that_begins_afterwards(timeline):
    line = timeline(ALL)
    line.read(100, flow_m3s=10, level_m=20)
    line.read(10, received=101, flow_m3s=60)
    line.read(102, level_m=5)
    assert line.alarms("r") == []


@pytest.mark.parametrize("rest_of_upload", [False, True])
def test_a_late_breach_that_nothing_ends_raises_an_all_rule(timeline, rest_of_upload):
    line = timeline(ALL)
    line.read(150, level_m=5)
    line.read(10, received=151, flow_m3s=60)
    if rest_of_upload:
        line.read(150.5, received=151, flow_m3s=60)
    else:
        line.tick(151.2)
    assert line.alarms("r") == [("raised", 150)]


@pytest.mark.parametrize("level_is_late", [False, True])
def test_late_breaches_that_did_overlap_raise_an_all_rule_once(timeline, level_is_late):
    line = timeline(ALL)
    for minute in range(0 if not level_is_late else 40, 60):
        line.read(minute, level_m=5 if 10 <= minute < 30 else 20)
    line.read(60, flow_m3s=10)
    for received in (61, 62):
        for minute in range(40):
            level = (5 if 10 <= minute < 30 else 20) if level_is_late else None
            line.read(minute, received, flow_m3s=60 * (20 <= minute < 35), level_m=level)
    assert [step for step in line.alarms("r") if step[0] != "returned"] == [("raised", 20)]


def send_history(line, *flows, **others):
    for minute, flow in enumerate(flows):
        line.read(minute, received=200, history=True, flow_m3s=flow, **others)
    line.apply(HistoryEnd(seconds(200)))


@pytest.mark.parametrize(("text", "raised"), [(PLAIN, 1), (FOR_5M, 6), (ANY, 1), (ALL, 1)])
def test_history_behind_live_readings_is_journalled_once_and_calls_nobody(timeline, text, raised):
    line = timeline(text)
    line.read(100, flow_m3s=10, level_m=20)
    for _ in range(2):
        send_history(line, 10, *[60] * 8, 10, level_m=5 if text is ALL else 20)
    assert line.alarms("r") == [("raised", raised), ("cleared", 9)]
    assert line.message("r").startswith("found in history")
    assert (line.notices, line.standing()) == ([], set())


def test_old_history_leaves_a_standing_alarm_alone_and_ends_what_it_left_open(timeline):
    line = timeline(PLAIN)
    line.read(100, flow_m3s=60)
    send_history(line, 60, 10, 70, 70)
    assert line.alarms()[1:] == [("raised", 0), ("cleared", 1), ("raised", 2), ("cleared", 3)]
    assert (line.told(), line.standing()) == (["raised"], {"r"})
    steps = [event for event in line.events if isinstance(event, Alarm)]
    assert [step.raised_id for step in steps[2::2]] == [step.id for step in steps[1::2]]


def test_old_history_of_one_signal_meets_the_other_s_live_breach(timeline):
    line = timeline(ALL)
    for minute, level in ((3, 5), (6, 20)):
        line.read(minute, level_m=level)
    line.read(100, flow_m3s=10)
    send_history(line, 10, *[60] * 8, 10)
    assert line.alarms("r") == [("raised", 3), ("cleared", 6)]


def test_old_history_that_is_cut_off_is_still_closed(timeline):
    line = timeline(PLAIN)
    line.read(100, flow_m3s=10)
    line.read(0, received=101, history=True, flow_m3s=60)
    line.tick(103)
    assert states(line) == ["raised", "cleared"]


def test_a_switch_is_believed_once_its_fast_clock_is_put_right(timeline):
    line = timeline(PLAIN)
    for minute in range(30):
        line.read(minute + 30, received=minute, flow_m3s=100 * (minute < 10))
    for minute in range(30, 60):  # the same stamps again, and mostly the same values
        line.read(minute, flow_m3s=100 * (minute in (33, 34, 50)))
    assert line.alarms("r")[1:] == [
        ("cleared", 30), ("raised", 33), ("cleared", 35), ("raised", 50), ("cleared", 51)
    ]  # fmt: skip


def test_a_second_route_that_always_lags_is_no_wrong_clock(timeline):
    line = timeline(PLAIN)
    for minute in range(20, 300):
        if minute % 15 == 5:
            line.read(minute, flow_m3s=10 + minute / 1000)
        if minute % 5 == 1:
            line.read(minute - 20, received=minute, flow_m3s=11 + minute / 1000)
    assert [time for _, time in line.alarms("sensor-fault") if time > 90] == []


def test_a_late_breach_between_two_of_many_old_alarms_is_not_taken_for_them(timeline):
    line = timeline(PLAIN)
    for day in range(40):
        line.flows(60, 10, start=day * DAY)
    line.read(2 * DAY + 600, received=40 * DAY, flow_m3s=60)
    assert line.alarms("r")[80:] == [("raised", 2 * DAY + 600)]


def test_history_does_not_clear_a_latched_alarm_that_a_shelf_has_kept_quiet(timeline):
    line = timeline(PLAIN + "latch = true")
    line.do(1, "shelve", "r", until=100)
    line.read(2, flow_m3s=90)
    line.read(3, history=True, flow_m3s=10)
    assert "r" in line.standing()


def test_a_breach_that_comes_as_history_and_then_live_has_one_alarm(timeline):
    line = timeline(PLAIN)
    line.read(38, flow_m3s=10)
    line.read(30, received=40, history=True, flow_m3s=90)
    line.read(30, received=40.1, flow_m3s=90)
    assert states(line).count("raised") == 1
