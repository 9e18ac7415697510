"""Settings and guesses are no evidence. People's reports and shelves stay in sight."""

import pytest

from minewater.core.inputs import Command
from minewater.processors.alarms.commands import objection
from tests.support.timeline import DAY, FLOW_SITE, SOURCE_SITE, make_engine, seconds, water


def site(keys="above = 50", rule="r", station="sump", signal="flow_m3s"):
    return (
        f"[stations.{station}]\n[builtin.change]\nenabled = false\n"
        f'[[rules]]\nid = "{rule}"\nlevel = "critical"\nsignal = "{signal}"\n{keys}\n'
    )


LATCHED = "above = 50\nlatch = true"


@pytest.mark.parametrize(
    "edited",
    [
        site(LATCHED, rule="renamed"),
        site(LATCHED, station="sump-1"),
        site(LATCHED, signal="level_m"),
        "[stations.sump]",
    ],
)
@pytest.mark.parametrize("flows", [[60], [60, 10]])
def test_an_alarm_whose_rule_or_station_has_gone_stays_until_it_is_reset(timeline, edited, flows):
    line = timeline(site(LATCHED))
    line.flows(*flows)
    line.restart(5, edited)
    line.restart(6)
    assert "cleared" not in line.told("r")
    assert line.listed("r")[0]["resettable"]
    line.do(7, "acknowledge", "r")
    line.do(8, "reset", "r")
    assert line.told("r")[-2:] == ["acknowledged", "cleared"]


def test_a_removed_flow_station_s_alarm_can_be_reset_though_it_lived_with_its_weather(timeline):
    line = timeline(FLOW_SITE + site(station="other"))
    line.read(0, station="drain", flow_m3s=60)
    line.restart(1, site(station="other"))
    assert line.standing("drain") == {"r"}
    line.do(2, "reset", "r", station="drain")
    assert line.told("r") == ["raised", "cleared"]


def test_turning_off_a_built_in_rule_clears_nothing(timeline):
    line = timeline("[stations.sump]")
    line.tick(2 * DAY)
    line.restart(2 * DAY, "[stations.sump]\n[builtin.silent]\nenabled = false")
    assert line.told() == ["raised"]
    line.do(2 * DAY + 1, "reset", "silent")
    assert not line.standing()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (site(), site("above = 20")),
        ("[stations.sump]", site("above = 20")),
        (site("above = 20", rule="old"), site("above = 20")),
        (site('above = 20\nfor = "1d"'), site('above = 20\nfor = "1m"')),
        (site('above = 50\nrate_over = "5m"'), site('above = 20\nrate_over = "5m"')),
        (site("above = 50\ncount = 1\nof_last = 3"), site("above = 20\ncount = 1\nof_last = 3")),
    ],
)
def test_new_settings_judge_the_latest_values_at_once_and_only_once(timeline, before, after):
    line = timeline(before)
    line.flows(5, 30)
    line.restart(10, after)
    line.tick(10.01)
    assert line.told("r") == ["raised"]
    line.restart(11)
    line.flows(5, 5, 5, start=12)
    assert line.told("r") == ["raised", "cleared"]


def test_a_new_rule_judges_a_model_s_latest_answer(timeline):
    line = timeline(SOURCE_SITE.partition("[[rules]]")[0])
    line.read(0, **water("goaf"))
    line.restart(DAY, SOURCE_SITE)
    assert line.told("goaf") == ["raised"]


def test_a_raised_limit_clears_nothing_but_allows_a_reset_and_lowering_it_raises_anew(timeline):
    line = timeline(site())
    line.flows(60)
    line.restart(1, site("above = 100"))
    assert line.told() == ["raised"]
    line.do(2, "reset", "r")
    line.restart(3, site())
    assert line.told() == ["raised", "cleared", "raised"]
    assert len({notice.id for notice in line.notices}) == 3


BASELINE = 'baseline = "7d"\nabove = 3'


def hourly(line, first, last, level):
    for hour in range(first, last):
        line.read(60 * hour, flow_m3s=level * (1 + hour % 5 / 100))


def test_a_rise_soon_after_an_accept_raises_and_stands(timeline):
    line = timeline(site(BASELINE))
    hourly(line, 0, 170, 1)
    hourly(line, 170, 180, 5)
    line.accept(180 * 60, "r")
    hourly(line, 180, 186, 5)
    hourly(line, 186, 306, 50)
    assert line.alarms("r")[1:] == [("cleared", 180 * 60), ("raised", 186 * 60)]


def test_a_new_or_renamed_baseline_rule_is_not_blind(timeline):
    line = timeline(site(BASELINE))
    hourly(line, 0, 6, 1)
    hourly(line, 6, 60, 10)
    assert line.alarms("r") == [("raised", 6 * 60)]
    line.restart(60 * 60, site(BASELINE, rule="renamed"))
    assert line.told("renamed") == ["raised"]


SELENIUM = site('above = "50 ug/L"', signal="Se")


@pytest.mark.parametrize("text", [SELENIUM, SELENIUM + "latch = true"])
def test_an_amended_result_clears_nothing_but_a_person_can_reset_it(timeline, text):
    line = timeline(text)
    line.read(0, received=DAY, Se=0.72)
    line.do(DAY + 1, "reset", "r")
    line.read(0, received=DAY + 2, Se=0.0072)
    line.restart(DAY + 3)
    assert line.told("r") == ["raised"] and line.listed("r")[0]["resettable"]
    line.do(DAY + 4, "reset", "r")
    line.restart(DAY + 5)
    assert line.told("r") == ["raised", "cleared"]
    line.read(0, received=DAY + 6, Se=0.72)
    assert line.told("r") == ["raised", "cleared", "raised"]
    assert len({notice.id for notice in line.notices}) == len(line.notices)


def test_amending_an_older_result_allows_no_reset_while_a_newer_one_breaches(timeline):
    line = timeline(SELENIUM)
    line.read(0, Se=0.72)
    line.read(10, Se=0.5)
    line.read(0, received=11, Se=0.0072)
    assert not line.listed("r")[0]["resettable"]


def test_a_late_result_or_a_group_s_can_be_amended_and_reset_too(timeline):
    group = (
        '[[rules]]\nid = "g"\nany = [{signal = "As", above = "1 mg/L"}, {signal = "pH", below = 4}]'
    )
    line = timeline(SELENIUM + group)
    line.read(10, Se=0.001, As=5, pH=7)
    line.read(0, received=11, Se=0.72)
    line.read(0, received=12, Se=0.0072)
    line.read(10, received=12, As=0.5)
    for rule in "rg":
        line.do(13, "reset", rule)
    line.restart(14)
    assert not line.standing()


def test_each_observation_is_an_alarm_of_its_own(timeline):
    line = timeline(site())
    line.do(0, "observe", note="water bursting from the face", level="critical")
    line.do(0, "observe", note="lamp out", level="advisory")
    water_, lamp = line.listed("observation")
    assert (water_["level"], lamp["level"]) == ("critical", "advisory")
    assert water_["message"].endswith("face") and water_["id"] != lamp["id"]
    for verb in ("reset", "acknowledge", "shelve"):
        command = Command(seconds(1), "sump", verb, "Li", "observation")
        assert "give the id" in objection(command, line.states["sump"], line.engine.rulebook).text
    line.restart(1)
    line.do(2, "reset", "observation", id=lamp["call_id"][:8])
    assert line.listed("observation") == [water_]
    line.do(3, "reset", "observation")
    assert [(n.state, n.raised_id) for n in line.notices[2:]] == [
        ("cleared", lamp["id"]),
        ("cleared", water_["id"]),
    ]


@pytest.mark.parametrize("rule", ["observation", "roof"])
@pytest.mark.parametrize("one_stands", [False, True])
def test_no_shelf_or_maintenance_mutes_a_new_observation(timeline, rule, one_stands):
    line = timeline(site() + '[[rules]]\nid = "roof"\nobservation = true')
    own = rule if rule == "roof" else ""
    if one_stands:
        line.do(0, "observe", own, note="damp", level="critical")
    line.do(1, "shelve", rule, until=60)
    line.do(2, "maintenance", until=60, level="critical")
    line.do(3, "observe", own, note="dripping", level="advisory")
    assert (line.notices[-1].state, line.notices[-1].note) == ("raised", "dripping")
    statuses = [alarm["status"] for alarm in line.listed(rule)]
    assert statuses == ["shelved"] * one_stands + ["unacknowledged"]


def test_a_shelf_is_listed_for_as_long_as_it_mutes(timeline):
    line = timeline(site())
    line.flows(60)
    line.do(1, "shelve", "r", until=60, note="pump test")
    line.do(1, "maintenance", until=90, by="Wang")
    line.flows(10, start=2)
    assert [(s["station"], s["rule"], s["by"], s["note"]) for s in line.overview().shelves()] == [
        ("sump", "r", "Li", "pump test"),
        ("sump", "maintenance", "Wang", ""),
    ]
    line.tick(91)
    assert line.overview().shelves() == []


@pytest.mark.parametrize("verb", ["acknowledge", "reset", "shelve", "unshelve"])
def test_after_news_under_a_shelf_the_old_call_id_is_refused(timeline, verb):
    line = timeline(site(LATCHED))
    line.flows(60)
    line.do(1, "shelve", "r", until=60)
    old = line.listed("r")[0]["call_id"]
    line.flows(10, 900, 10, start=2)
    steps = line.alarms()
    line.do(5, verb, "r", id=old, until=90)
    assert line.alarms() == steps
    line.do(6, verb, "r", id=line.listed("r")[0]["call_id"], until=90)
    assert len(line.alarms()) == len(steps) + 1


def test_a_rule_that_becomes_a_group_of_new_conditions_keeps_its_alarm(timeline):
    start = '[stations.sump]\n[[rules]]\nid = "r"\n'
    line = timeline(start + 'signal = "flow_m3s"\nabove = 0.5')
    line.flows(0.9)
    line.restart(1, start + 'all = [{signal = "pH", below = 2}, {signal = "EC", above = 2500}]')
    assert line.standing() == {"r"}


def test_a_result_that_is_amended_back_after_a_reset_raises_again(timeline):
    line = timeline('[stations.sump]\n[[rules]]\nid = "r"\nsignal = "SO4"\nabove = 500')
    line.read(10, received=20, SO4=720)
    line.read(10, received=30, SO4=72)
    line.do(31, "reset", "r")
    line.read(40, SO4=70)
    line.read(10, received=50, SO4=720)
    assert [state for state, _ in line.alarms("r")] == ["raised", "cleared", "raised"]


def test_inputs_that_wait_through_a_change_of_rule_neither_crash_it_nor_clear_it(timeline):
    """After a crash they are applied under the new site file, before its start."""
    rule = '[stations.sump]\n[[rules]]\nid = "r"\n'
    both = '{signal = "flow_m3s", above = 50}, {signal = "EC", above = 1500, for = "2m"}'
    line = timeline(f"{rule}any = [{both}]")
    line.read(0, flow_m3s=60, EC=2000)
    line.engine = make_engine(f'{rule}all = [{both}, {{signal = "pH", below = 5}}]')
    line.tick(60)
    assert "r" in line.standing()


def test_a_group_s_timer_does_not_fire_for_the_single_condition_that_replaces_it(timeline):
    rule = '[stations.sump]\n[[rules]]\nid = "r"\n'
    line = timeline(
        f'{rule}all = [{{signal = "EC", above = 1500}}, {{signal = "flow_m3s", above = 50}}]'
    )
    line.read(0, flow_m3s=10)
    line.read(60, EC=2000)
    line.read(1, received=60, flow_m3s=60)
    line.engine = make_engine(text := f'{rule}signal = "flow_m3s"\nabove = 50')
    line.tick(600)
    line.restart(601, text)
    assert "r" in line.standing()
