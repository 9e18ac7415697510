"""What operators do to alarms, as timelines."""

import pytest

from minewater.core.events import Alarm
from minewater.core.inputs import ClockStep, HistoryEnd
from minewater.processors.alarms.annunciator import called_id
from tests.support.timeline import SOURCE_SITE, Timeline, seconds, water

SITE = """
[stations.sump]
expect_every = "1d"
[builtin.change]
enabled = false
[roles.operator]
escalate_after = "5m"
escalate_to = "boss"
[roles.boss]
escalate_after = "10m"
escalate_to = "manager"
[roles.manager]
[[rules]]
id = "roof"
observation = true
action = "Bar down."
[[rules]]
id = "inrush"
signal = "flow_m3s"
above = 500
level = "critical"
[[rules]]
id = "high"
signal = "flow_m3s"
above = 50
role = "operator"
"""
LATCHED = SITE + "latch = true"


def raised(text=SITE):
    line = Timeline(text)
    line.read(0, flow_m3s=60)
    return line


def test_nobody_answers_so_it_climbs_to_the_last_role():
    line = raised()
    for minute in range(1, 60):
        line.tick(minute + 0.001)
    assert line.alarms() == [("raised", 0), ("escalated", 5), ("escalated", 15.001)]
    line.read(60, flow_m3s=1)
    assert [(n.role, n.earlier_roles) for n in line.notices][2:] == [
        ("manager", ("operator", "boss"))
    ] * 2
    assert {notice.raised_id for notice in line.notices[1:]} == {line.notices[0].id}


def test_escalation_counts_from_when_people_were_told():
    line = Timeline(SITE)
    line.read(0, received=100, flow_m3s=60, history=True)
    line.apply(HistoryEnd(seconds(100.5)))
    line.tick(105)
    line.tick(106)
    assert line.alarms() == [("raised", 0), ("escalated", 105.5)]


def test_an_acknowledgement_says_who_and_stops_escalation_across_a_restart():
    line = raised()
    line.do(2, "acknowledge", "high", note="pump started")
    line.do(3, "acknowledge", "high", by="Wang")
    line.restart(4)
    line.tick(60)
    assert line.alarms() == [("raised", 0), ("acknowledged", 2)]
    assert (line.notices[1].by, line.notices[1].note) == ("Li", "pump started")
    line.read(61, flow_m3s=1)
    assert not line.states["sump"].unacknowledged


def test_an_acknowledgement_of_an_earlier_raise_does_not_silence_a_new_one():
    line = raised()
    line.flows(1, 60, start=1)
    line.do(3, "acknowledge", "high", id=line.notices[0].id)
    assert "acknowledged" not in line.told()


def test_an_alarm_that_clears_unseen_waits_to_be_acknowledged():
    line = raised()
    line.read(1, flow_m3s=1)
    line.tick(60)
    assert (line.standing(), set(line.states["sump"].unacknowledged)) == (set(), {"high"})
    line.do(61, "acknowledge", "high")
    assert line.told() == ["raised", "cleared", "acknowledged"]
    assert not line.states["sump"].unacknowledged


def test_a_latch_holds_until_a_reset_after_the_condition_has_gone():
    line = raised(LATCHED)
    line.do(1, "reset", "high")
    line.do(1.5, "acknowledge", "high")
    line.flows(1, 60, start=2)
    assert not line.states["sump"].handling["high"].acknowledged_by
    line.do(3.5, "reset", "high")
    line.read(4, flow_m3s=1)
    assert line.standing() == {"high"}
    line.do(5, "reset", "high")
    assert line.told() == ["raised", "acknowledged", "returned", "recurred", "returned", "cleared"]


def test_old_history_does_not_latch():
    line = Timeline(LATCHED)
    line.flows(60, 1, history=True)
    assert (line.standing(), line.told()) == (set(), [])


def test_a_shelved_alarm_returns_when_its_time_ends_across_a_restart():
    line = raised()
    line.do(1, "shelve", "high", until=30)
    line.restart(10)
    line.tick(29)
    assert line.told() == ["raised", "shelved"]
    line.tick(31)
    line.tick(37)
    assert line.alarms()[2:] == [("unshelved", 30), ("escalated", 36)]


def test_a_shelf_records_chatter_and_tells_only_of_what_stands_at_its_end():
    line = raised()
    line.do(0.5, "shelve", "high", until=30)
    line.flows(*[1, 60] * 5, start=1)
    assert line.told() == ["raised", "shelved", "cleared"]
    line.tick(31)
    assert line.told()[3:] == ["raised"]
    assert [state for state, _ in line.alarms()].count("raised") == 6


def test_a_worse_rule_breaks_through_an_acknowledgement_a_shelf_and_maintenance():
    line = raised()
    line.do(1, "acknowledge", "high")
    line.do(2, "shelve", "high", until=60)
    line.do(3, "maintenance", until=60)
    line.read(4, flow_m3s=900)
    assert line.told("inrush") == ["raised"]


def test_a_rule_made_worse_in_the_site_file_breaks_through_its_shelf():
    line = raised()
    line.do(1, "acknowledge", "high")
    line.do(2, "shelve", "high", until=60)
    line.restart(3, SITE + 'level = "critical"')
    line.tick(9)
    assert [(n.state, n.level) for n in line.notices[3:]] == [
        ("worsened", "critical"),
        ("escalated", "critical"),
    ]


def test_maintenance_mutes_a_station_shows_that_it_does_and_ends_by_itself():
    line = Timeline(SITE)
    line.do(0, "maintenance", until=30, level="critical")
    line.flows(900, 60, start=1)
    line.do(20, "maintenance", until=40, level="critical")
    line.tick(39)
    assert {notice.rule for notice in line.notices} == {"maintenance"}
    line.tick(41)
    assert (line.standing(), line.told("high"), line.told("inrush")) == ({"high"}, ["raised"], [])


def test_an_observation_can_take_its_level_and_action_from_the_plan():
    line = Timeline(SITE)
    line.do(0, "observe", "roof", note="cracking")
    assert [(n.rule, n.level, n.action) for n in line.notices] == [("roof", "warning", "Bar down.")]


def test_an_alarm_names_the_versions_of_its_rule_and_its_model():
    def alarm(text):
        line = Timeline(text)
        line.read(0, **water("goaf"))
        return next(event for event in line.events if isinstance(event, Alarm))

    one, other = alarm(SOURCE_SITE), alarm(SOURCE_SITE.replace("0.5", "0.6"))
    assert one.rule_version != other.rule_version
    assert one.model_version == other.model_version != ""


def test_a_rule_s_new_role_is_told_and_has_its_full_time():
    roles = '[roles.a]\n[roles.b]\nescalate_after = "5m"\nescalate_to = "c"\n[roles.c]\n'
    text = f'{roles}[stations.sump]\n[[rules]]\nid = "r"\nsignal = "flow_m3s"\nabove = 1\n'
    line = Timeline(text + 'role = "a"')
    line.flows(2)
    line.restart(10, text + 'role = "b"')
    line.tick(16)
    assert line.alarms("r") == [("raised", 0), ("escalated", 10), ("escalated", 15)]
    assert [notice.role for notice in line.notices] == ["a", "b", "c"]


def test_an_answer_to_what_was_seen_before_the_news_is_refused():
    line = raised(LATCHED)
    line.flows(1, 60, 1, start=1)
    for verb in ("acknowledge", "reset", "shelve"):
        line.do(4, verb, "high", id=line.notices[0].id, until=60)
    assert line.told() == ["raised", "returned", "recurred", "returned"]
    line.do(5, "reset", "high", id=line.notices[2].id)
    assert not line.standing()


@pytest.mark.parametrize(("level", "escalations"), [("advisory", 0), ("warning", 2)])
def test_an_advisory_never_escalates(level, escalations):
    line = raised(SITE + f'level = "{level}"')
    for minute in range(1, 60):
        line.tick(minute + 0.001)
    assert line.told() == ["raised", *["escalated"] * escalations]


@pytest.mark.parametrize("call", [0, 1])
def test_an_escalation_is_no_news_so_either_id_answers_it(call):
    line = raised()
    line.tick(7)
    line.do(8, "acknowledge", "high", id=line.notices[call].id)
    assert line.told() == ["raised", "escalated", "acknowledged"]


@pytest.mark.parametrize("step", [120, -120])
def test_a_step_of_the_clock_neither_hastens_nor_puts_off_an_escalation(step):
    line = raised()
    line.apply(ClockStep(seconds(2 + step), 60 * step))
    line.tick(4 + step)
    assert line.told() == ["raised"]
    line.tick(8 + step)
    assert line.told() == ["raised", "escalated"]


def test_news_under_a_shelf_is_no_new_call():
    line = raised(LATCHED)
    line.do(2, "shelve", "high", until=60)
    line.flows(0, 99, start=3)
    state = line.states["sump"]
    assert "recurred" in dict(line.alarms())
    assert called_id(state, state.standing["high"]) == line.notices[0].id
