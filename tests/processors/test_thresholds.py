import pytest

from minewater.core.events import Cause
from minewater.core.inputs import HistoryEnd
from tests.support.timeline import Timeline, seconds


def site(keys="above = 50\nclear = 40"):
    return f'[stations.sump]\n[[rules]]\nid = "inflow"\nsignal = "flow_m3s"\n{keys}'


FOR_5M = site('above = 50\nclear = 40\nfor = "5m"')


@pytest.mark.parametrize(
    ("keys", "values", "expected"),
    [
        ("above = 50\nclear = 40", [10, 50, 51, 45, 60, 40], [("raised", 2), ("cleared", 5)]),
        ("below = 5\nclear = 8", [9, 4, 6, 4, 9], [("raised", 1), ("cleared", 4)]),
        ("above = 50", [51, 49, 51, 49, 49, 52, 30], [("raised", 0), ("cleared", 6)]),
        ("above = 50", [51] + [49] * 12, [("raised", 0), ("cleared", 10)]),
        ("below = 0", [-1, 0.1, 0.6], [("raised", 0), ("cleared", 2)]),
        ('above = 50\nfor = "3m"', [60, 60, 10, 60, 60, 60, 10], []),
        ('above = 50\nfor = "3m"', [10, 60, 60, 60, 60, 10], [("raised", 4), ("cleared", 5)]),
        ('above = 50\nclear_for = "2m"', [60, 1, 1, 60, 1, 1, 1], [("raised", 0), ("cleared", 6)]),
        # A bound raises when it proves a breach, and clears only when it proves safety.
        ("above = 50\nclear = 40", [60, ">20", "<45", "<30"], [("raised", 0), ("cleared", 3)]),
        ("above = 2000", [">1500", ">2000"], [("raised", 1)]),
        ("above = 2", ["<10"], []),
        ("below = 0.7", ["<1", "<5", ">3"], [("raised", 0), ("cleared", 2)]),
        # An inrush goes past any sensor's range, and a rejected value clears nothing.
        ("above = 100", [50, 980, ">1000", float("nan"), -9999, None], [("raised", 1)]),
    ],
)
def test_one_value_a_minute(keys, values, expected):
    line = Timeline(site(keys))
    line.flows(*values)
    assert line.alarms("inflow") == expected


def test_for_runs_out_in_silence():
    line = Timeline(FOR_5M)
    line.flows(60)
    line.tick(4.9)
    assert line.alarms() == []
    line.tick(5.2)
    assert line.alarms() == [("raised", 5)]


def test_an_upload_gives_the_events_of_the_live_stream():
    values = {0: 10, 10: 60, 20: 10, 30: 60, 32: 10, 40: 70, 45: 80, 50: 45, 60: 10}
    live, upload = Timeline(FOR_5M), Timeline(FOR_5M)
    for minute in range(61):
        live.tick(minute)
        if minute in values:
            live.read(minute, flow_m3s=values[minute])
            upload.read(minute, received=61, flow_m3s=values[minute])
    assert live.alarms() == [("raised", 15), ("cleared", 20), ("raised", 45), ("cleared", 60)]
    assert upload.notices == live.notices


def test_a_restart_neither_repeats_nor_forgets_an_alarm():
    line = Timeline(site())
    line.flows(60)
    line.restart(1)
    line.flows(60, 10, start=2)
    assert line.alarms() == [("raised", 0), ("cleared", 3)]


def test_a_late_or_corrected_value_never_clears():
    line = Timeline(site())
    line.read(10, flow_m3s=60)
    line.read(5, received=11, flow_m3s=10)
    line.read(10, received=12, flow_m3s=10)
    assert line.alarms() == [("raised", 10)]


def test_a_late_value_raises_but_is_not_the_latest():
    line = Timeline(site())
    line.read(10, flow_m3s=10)
    line.read(5, received=11, flow_m3s=60)
    assert line.states["sump"].measured["flow_m3s"][1] == 10
    line.read(12, flow_m3s=10)
    assert line.alarms() == [("raised", 5), ("cleared", 12)]


def test_a_late_backlog_must_last_out_for():
    line = Timeline(FOR_5M)
    line.read(30, flow_m3s=10)
    line.flows(60, 60, 10, *[60] * 6, received=31)
    assert line.alarms() == [("raised", 8)]


def test_order_is_kept_for_each_quantity():
    line = Timeline(site())
    line.read(0, flow_m3s=60)
    line.read(100, level_m=3)
    line.read(1, received=101, flow_m3s=10)
    assert line.alarms() == [("raised", 0), ("cleared", 1)]


@pytest.mark.parametrize("text", [site(), FOR_5M])
def test_sending_a_file_again_alarms_no_more(text):
    values = ([60] * 7 + [10]) * 50
    line = Timeline(text)
    line.flows(*values, received=500)
    first = line.alarms()
    line.flows(*values, received=501)
    assert len(first) == 100
    assert line.alarms() == first


@pytest.mark.parametrize("days_ahead", [1, 365])
def test_a_future_stamp_does_not_blind_the_station(days_ahead):
    line = Timeline(site())
    (rejected,) = line.read(days_ahead * 1440, received=0, flow_m3s=10)
    line.flows(60, 10, start=1)
    assert "in the future" in rejected.reason
    assert line.alarms() == [("raised", 1), ("cleared", 2)]


def test_history_tells_only_of_what_stands_at_the_end():
    line = Timeline(site())
    line.flows(60, 10, 60, 10, 60, received=10, history=True)
    assert (len(line.alarms()), line.notices) == (5, [])
    line.apply(HistoryEnd(seconds(10)))
    assert [(alarm.state, alarm.time) for alarm in line.notices] == [("raised", seconds(4))]


def test_history_that_is_cut_off_still_tells():
    line = Timeline(site())
    line.flows(60, received=10, history=True)
    line.tick(11.1)
    assert [alarm.state for alarm in line.notices] == ["raised"]


def test_history_tells_of_the_end_of_an_alarm_that_people_know_of():
    line = Timeline(site())
    line.flows(60)
    line.flows(10, start=1, history=True)
    assert [alarm.state for alarm in line.notices] == ["raised", "cleared"]


def test_a_backlog_raises_when_it_comes_newest_first():
    line = Timeline(FOR_5M)
    for minute in reversed(range(60)):
        line.read(minute, received=60, flow_m3s=60 if 10 <= minute < 40 else 10)
    assert line.alarms() == [("raised", 39)]


def test_a_backlog_raises_when_it_comes_between_live_readings():
    line = Timeline(FOR_5M)
    for minute in range(20):
        line.read(100 + minute, flow_m3s=10)
        line.read(minute, received=100 + minute, flow_m3s=60 if minute < 7 else 10)
    assert line.alarms() == [("raised", 5), ("cleared", 106)]


def test_late_blips_with_safe_readings_between_them_do_not_add_up():
    line = Timeline(FOR_5M)
    line.flows(*[10] * 120)
    line.read(10.5, received=121, flow_m3s=60)
    line.read(111.5, received=121, flow_m3s=60)
    assert line.alarms() == []


def test_a_stamp_a_few_minutes_fast_does_not_make_the_next_readings_late():
    line = Timeline(FOR_5M.replace("sump]", 'sump]\nexpect_every = "1m"'))
    line.read(8.9, received=4, flow_m3s=10)
    for minute in range(5, 13):
        line.tick(minute)
        line.read(minute, flow_m3s=60)
    assert line.alarms() == [("raised", 10)]


@pytest.mark.parametrize("text", [site('above = 500\nfor = "5m"'), "[stations.sump]"])
def test_a_waiting_breach_is_judged_by_the_new_site_file(text):
    line = Timeline(FOR_5M)
    line.flows(60)
    line.restart(1, text)
    line.tick(10)
    assert line.alarms() == []


@pytest.mark.parametrize(
    ("signal", "value", "shown"),
    [
        ("flow.predicted", 0.6932432, "0.693"),
        ("flow.predicted", 0.6000432, "0.6000432"),
        ("level_m", 412.615, "412.615"),
    ],
)
def test_a_model_s_value_is_rounded_but_never_onto_its_limit(signal, value, shown):
    assert Cause(signal, 0, value, "above", 0.6).shown == shown


def test_a_wobble_around_zero_is_one_alarm_but_a_switch_clears_at_once():
    wobbling, switch = Timeline(site("above = 0")), Timeline(site("above = 0"))
    wobbling.flows(*[0.05, -0.05] * 20, -3)
    switch.flows(1, 0)
    assert wobbling.alarms("inflow") == [("raised", 0), ("cleared", 40)]
    assert switch.alarms("inflow") == [("raised", 0), ("cleared", 1)]
