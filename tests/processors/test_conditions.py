"""Rates, baselines, counts and groups, as timelines."""

import pytest

from minewater.core.errors import UserError
from minewater.core.inputs import AcceptNormal
from tests.support.timeline import DAY, Timeline, make_engine, seconds

QUIET = "[builtin.change]\nenabled = false\n[builtin.surge]\nenabled = false\n"
SUMP = f'[stations.sump]\n{QUIET}[[rules]]\nid = "r"\n'
FLOW = SUMP + 'signal = "flow_m3s"\n'
RISE = FLOW + 'rate_over = "10m"\nabove = 20\nclear = 5'
DOUBLE = FLOW + 'baseline = "1d"\nabove = 2\nclear = 1.5'
THREE_OF_FIVE = FLOW + "above = 50\ncount = 3\nof_last = 5"
CONDITIONS = '[{signal = "flow_m3s", above = 50}, {signal = "level_m", below = 10}]\n'
ALL, ANY = (f"{SUMP}{kind} = {CONDITIONS}" for kind in ("all", "any"))


def test_a_quick_rise_raises_and_a_slow_one_does_not():
    line = Timeline(RISE)
    line.flows(*range(100), *range(100, 160, 5), *[160] * 15)
    assert line.alarms() == [("raised", 103), ("cleared", 121)]
    assert line.notices[0].message == "flow_m3s is 115 m³/s, a change of +22 in 10m, above 20"


def test_a_rate_is_the_same_for_a_dense_sensor_and_its_memory_is_bounded():
    line = Timeline(RISE)
    for second in range(1800):
        line.read(second / 60, flow_m3s=max(second - 1200, 0) / 6)
    assert line.alarms() == [("raised", pytest.approx(22, abs=0.05))]
    assert len(line.states["sump"].watches["r"].past) <= 50


def test_across_a_gap_a_rate_is_the_spans_share_of_the_change():
    line = Timeline(RISE)
    for minute, flow in ((0, 0), (60, 100), (120, 250)):
        line.read(minute, flow_m3s=flow)
    assert line.alarms() == [("raised", 120)]


def test_a_pegged_sensor_does_not_clear_a_rate():
    line = Timeline(RISE)
    line.flows(10, 500, *[">900"] * 30)
    assert line.standing() == {"r", "sensor-fault"}


@pytest.mark.parametrize("rule", [RISE, THREE_OF_FIVE])
def test_a_backlog_that_arrives_after_live_values_still_raises(rule):
    line = Timeline(rule)
    line.read(100, flow_m3s=10)
    line.flows(10, 10, 60, 70, 80, start=20, received=101)
    assert [state for state, _ in line.alarms()] == ["raised"]


def test_a_baseline_does_not_rise_to_meet_an_inrush_until_it_is_accepted():
    line = Timeline(DOUBLE)
    for hour in range(24 * 6):
        line.read(60 * hour, flow_m3s=10 + hour % 3 if hour < 48 else 30 + hour % 2 / 10)
    assert line.alarms() == [("raised", 2 * DAY)]
    assert "2.73 times its usual level" in line.notices[0].message

    line.apply(AcceptNormal(seconds(6 * DAY), "sump", "Li", "r"))
    for hour in range(24):
        line.read(6 * DAY + 60 * hour, flow_m3s=30 if hour < 23 else 70)
    assert [state for state, _ in line.alarms("r")] == ["raised", "cleared", "raised"]


def test_a_baseline_follows_the_seasons_and_outlasts_an_outage():
    line = Timeline(DOUBLE)
    for hour in range(24 * 20):
        line.read(60 * hour, flow_m3s=1.005**hour)
    line.read(30 * DAY, flow_m3s=12)
    assert not line.alarms()
    line.read(30 * DAY + 60, flow_m3s=30)
    assert line.standing() == {"r"}


def test_water_in_a_dry_sump_is_above_its_baseline():
    line = Timeline(DOUBLE)
    for hour in range(30):
        line.read(60 * hour, flow_m3s=0.01 * (hour == 29))
    assert line.alarms() == [("raised", 29 * 60)]


def test_three_of_the_last_five():
    line = Timeline(THREE_OF_FIVE)
    #          0   1  2  3   4  5   6  7   8  9  10 11 12 13
    line.flows(60, 0, 0, 60, 0, 60, 0, 60, 0, 0, 0, 0, 0, 0)
    assert line.alarms() == [("raised", 7), ("cleared", 12)]
    assert line.notices[0].message.endswith("3 of the last 5 were above 50")


def test_a_corrected_value_counts_once():
    line = Timeline(THREE_OF_FIVE)
    for flow in (60, 61, 62):
        line.read(0, flow_m3s=flow)
    assert not line.alarms()


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (ALL, [("raised", 2), ("cleared", 4)]),
        (ALL + 'clear_when = "all"', [("raised", 2), ("cleared", 5)]),
        (ANY, [("raised", 1), ("cleared", 5)]),
    ],
)
def test_all_and_any_across_separate_readings(rule, expected):
    line = Timeline(rule)
    line.read(0, flow_m3s=1, level_m=20)
    line.read(1, flow_m3s=60)
    line.read(2, level_m=5)
    line.read(3, EC=900)
    line.read(4, flow_m3s=1)
    line.read(5, level_m=20)
    assert line.alarms("r") == expected


@pytest.mark.parametrize(("rule", "expected"), [(ALL, []), (ANY, [("raised", 0)])])
def test_conditions_that_swap_in_one_reading_make_no_turn(rule, expected):
    line = Timeline(rule)
    for minute in range(4):
        line.read(minute, flow_m3s=60 * (minute % 2), level_m=5 + 20 * (minute % 2))
    assert line.alarms() == expected


def test_a_groups_for_runs_out_in_silence_and_its_alarm_names_each_reading():
    line = Timeline(ALL + 'for = "5m"')
    line.read(0, flow_m3s=60)
    line.read(1, level_m=5)
    line.tick(7)
    assert line.alarms("r") == [("raised", 6)]
    causes = [(cause.signal, cause.time, cause.value) for cause in line.notices[0].causes]
    assert causes == [("flow_m3s", seconds(0), 60), ("level_m", seconds(1), 5)]


def test_a_rule_of_another_kind_keeps_its_alarm_and_calls_again_when_it_holds():
    line = Timeline(ANY)
    line.read(0, flow_m3s=60)
    line.restart(1, ANY.replace("50", "55"))
    assert line.standing() == {"r"}
    line.restart(2, ALL)
    line.read(3, flow_m3s=60, level_m=5)
    assert line.alarms() == [("raised", 0), ("recurred", 3)]


@pytest.mark.parametrize("gap", [1, 5, 5.02, 6, 9.9, 15])
def test_a_rate_is_the_same_at_any_spacing_of_the_readings(gap):
    for rise, standing in ((2.1, {"r"}), (1.9, set())):
        line = Timeline(RISE)
        for step in range(30):
            line.read(step * gap, flow_m3s=rise * step * gap)
        assert line.standing() == standing


def test_a_bound_that_proves_nothing_does_not_clear_a_count():
    line = Timeline(THREE_OF_FIVE)
    line.flows(60, 60, 60, *["<100"] * 9)
    assert line.standing() == {"r", "sensor-fault"}


def test_a_flow_that_stops_does_not_become_its_own_baseline():
    line = Timeline(FLOW + 'baseline = "1h"\nbelow = 0.5\nfor = "40m"')
    line.flows(*[1] * 100, *[0] * 60)
    assert line.alarms() == [("raised", 140)]


@pytest.mark.parametrize(
    ("low_level", "expected"),
    [
        (range(20, 40), [("raised", 20), ("cleared", 40)]),
        (range(10, 50), [("raised", 20), ("cleared", 40)]),
        (range(10, 60), [("raised", 20), ("cleared", 40)]),
        (range(25, 45), [("raised", 25), ("cleared", 40)]),
        (range(5, 20), []),
        (range(40, 50), []),
    ],
)
def test_signals_uploaded_one_after_the_other_alarm_as_they_would_live(low_level, expected):
    live, uploaded = Timeline(ALL), Timeline(ALL)
    flows = [60 * (20 <= minute < 40) for minute in range(60)]
    levels = [5 if minute in low_level else 20 for minute in range(60)]
    uploaded.flows(*flows, received=60)
    for minute in range(60):
        live.read(minute, flow_m3s=flows[minute], level_m=levels[minute])
        uploaded.read(minute, 60, level_m=levels[minute])
    assert uploaded.alarms("r") == live.alarms("r") == expected


def test_editing_a_group_keeps_its_alarm_and_its_baseline():
    first, second = (
        '{signal = "flow_m3s", baseline = "1d", above = 2}',
        '{signal = "EC", above = 9}',
    )
    line = Timeline(f"{SUMP}any = [{first}, {second}]")
    for hour in range(30):
        line.read(60 * hour, flow_m3s=1 if hour < 29 else 5)
    line.restart(30 * 60, f'{SUMP}any = [{second}, {{signal = "pH", below = 4}}, {first}]')
    for hour in range(30, 90):
        line.read(60 * hour, flow_m3s=5 if hour < 89 else 1)
    assert line.alarms("r") == [("raised", 29 * 60), ("cleared", 89 * 60)]


@pytest.mark.parametrize("edited", [ANY, FLOW + "above = 50"])
def test_an_edit_that_makes_a_breach_enough_raises_at_once(edited):
    line = Timeline(ALL)
    line.read(0, flow_m3s=60, level_m=20)
    line.restart(1, edited)
    assert line.alarms("r") == [("raised", 1)]
    line.read(2, flow_m3s=60, level_m=20)
    assert line.told("r") == ["raised"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SUMP, "needs `signal`"),
        (SUMP + "above = 1", "missing key `signal`"),
        (FLOW + 'rate_over = "1m"\nbelow = 2', "write a fall as a negative"),
        (FLOW + 'baseline = "1d"\nabove = 0.5', "the limit is a ratio"),
        (FLOW + "above = 1\ncount = 6\nof_last = 5", "count <= of_last"),
        (ALL + "above = 3", "inside each condition"),
        (ALL.replace("below", "belw"), "did you mean 'below'"),
        (FLOW + 'above = 1\nrole = "bos"\n[roles.boss]', "did you mean 'boss'"),
        (ALL.replace("level_m", "flow.predicted"), "no station can produce flow.predicted"),
        (ALL.replace("sump]", 'sump]\nmeasures = ["flow_m3s"]'), "add it to `measures`"),
    ],
)
def test_a_rule_that_could_not_work_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        make_engine(text)
