import random
from datetime import UTC

import pytest

from minewater.core.events import Alarm
from minewater.core.gate import Gate
from minewater.core.inputs import HistoryEnd, Start, Tick
from minewater.core.times import format_time
from minewater.core.words import worded
from minewater.core.words.messages import untranslated
from minewater.processors.state import encode_state
from tests.support.timeline import DAY, ZERO, Timeline, make_engine, seconds, through_disk

QUIET = "".join(f"[builtin.{rule}]\nenabled = false\n" for rule in ("change", "silent", "surge"))
STATION = QUIET + "[stations.sump]\n"


def limit(signal="Se_total", **keys):
    lines = (f"{key} = {value!r}\n" for key, value in keys.items())
    return f'[[limits]]\nstations = ["sump"]\nsignal = "{signal}"\n' + "".join(lines)


SELENIUM = limit(maximum="100 ug/L", monthly_mean="50 ug/L", sample_every="7d")
COPPER = limit("Cu_total", maximum="exp(0.9422 * ln(hardness) - 1.7) ug/L")


def weekly(line, *results, first=3):
    """The timeline begins on 1 June."""
    for week, result in enumerate(results):
        line.read(
            (first + 7 * week) * DAY, Se_total=result if isinstance(result, str) else result / 1e3
        )


def steps(line, rule="limit"):
    return [(state, round(minute / DAY, 2)) for state, minute in line.alarms(rule)]


def standing(line):
    return sorted(key.replace("\n", ": ") for key in line.states["sump"].standing)


def test_a_month_is_warned_of_before_it_fails():
    line = Timeline(STATION + SELENIUM)
    weekly(line, 40, 47, 54)
    assert steps(line, "limit-near") == [("raised", 17)]
    assert line.message("limit-near") == (
        "Se_total is heading over its limit of 50 µg/L for 2026-06. "
        "The mean is 47 µg/L after three samples. The next must be under 59."
    )
    assert worded(line.message("limit-near"), "zh").startswith("总硒可能会超过 2026-06 的限值 50")
    assert line.notices[-1].level == "advisory" and not steps(line)
    weekly(line, 60, 20, first=24)
    assert steps(line) == [("raised", 24), ("cleared", 31)]
    raised = next(alarm for alarm in line.notices if alarm.rule == "limit")
    assert (raised.signal, raised.value, raised.level) == (
        "Se_total",
        pytest.approx(0.05025),
        "warning",
    )


def test_a_month_that_ends_on_its_limit_meets_it():
    line = Timeline(STATION + SELENIUM)
    weekly(line, 40, 47, 54, 59)
    line.tick(31 * DAY)
    assert not steps(line) and not standing(line)


def test_a_month_that_is_all_but_safe_is_not_warned_of():
    line = Timeline(STATION + limit(monthly_mean="50 ug/L"))
    for day in range(29):
        line.read(day * DAY, Se_total=0.044 if day < 26 else 0.06)
    assert not line.alarms()  # the mean is 45.7, and the last sample could be 176


def test_a_young_month_may_recover_and_fails_at_its_end_if_it_does_not():
    line = Timeline(STATION + SELENIUM)
    weekly(line, 70, 20, 20, 20)
    assert not steps(line) and steps(line, "limit-near")[0] == ("raised", 3)
    weekly(line, 70, first=31)
    line.tick(62 * DAY)
    assert steps(line) == [("raised", 61)] and "2026-07" in line.message("limit")


def test_two_limits_neither_hide_nor_clear_each_other():
    line = Timeline(STATION + SELENIUM + limit("pH", minimum=6.5, maximum=9))
    line.read(0, Se_total=0.12, pH=7.0)
    line.do(1, "acknowledge", "limit")
    line.read(5, pH=9.4)
    assert [(n.state, n.signal) for n in line.notices if n.rule == "limit"] == [
        ("raised", "Se_total"),
        ("acknowledged", "Se_total"),
        ("raised", "pH"),
    ]
    line.restart(6)
    line.read(7, pH=6.0)
    assert {key for key in standing(line) if key.startswith("limit:")} == {
        "limit: Se_total maximum",
        "limit: pH minimum",
    }
    assert line.message("limit") == "pH is 6 on 2026-06-01 00:07, below the permit's minimum of 6.5"


def test_a_shelf_on_one_limit_leaves_the_other_to_call():
    line = Timeline(STATION + limit(maximum="100 ug/L") + limit("pH", maximum=9))
    line.read(0, Se_total=0.12)
    line.do(1, "shelve", "limit", until=DAY)
    line.read(5, pH=9.4)
    assert line.told("limit") == ["raised", "shelved", "raised"]


def test_each_sample_over_the_maximum_calls_and_a_repeat_does_not():
    line = Timeline(STATION + limit(maximum="100 ug/L"))
    weekly(line, 120, 130, 20)
    line.read(3 * DAY, received=18 * DAY, Se_total=0.12)
    assert steps(line) == [("raised", 3), ("recurred", 10), ("cleared", 17)]


@pytest.mark.parametrize("day", [1, 10])
def test_a_late_exceedance_raises_even_within_an_old_alarm(day):
    line = Timeline(STATION + limit(maximum="100 ug/L"))
    line.read(3 * DAY, Se_total=0.2)
    line.read(17 * DAY, Se_total=0.02)
    line.read(day * DAY, received=18 * DAY, Se_total=0.15)
    assert steps(line)[2:] == [("raised", day)]
    line.read(24 * DAY, Se_total=0.02)
    assert not standing(line)


def test_a_late_result_fails_its_own_month_and_an_amendment_corrects_it():
    line = Timeline(STATION + limit(monthly_mean="50 ug/L"))
    weekly(line, 40, 40)
    line.read(33 * DAY, Se_total=0.01)
    line.read(24 * DAY, received=34 * DAY, Se_total=0.09)
    assert "for 2026-06. The mean is 56.67 µg/L after three samples." in line.message("limit")
    line.read(24 * DAY, received=35 * DAY, Se_total=0.009)
    assert line.told("limit") == ["raised", "cleared"]
    assert "29.67 µg/L after three" in line.message("limit")


def test_an_amended_exceedance_waits_for_a_person():
    line = Timeline(STATION + limit(maximum="100 ug/L"))
    line.read(0, Se_total=0.9)
    line.do(1, "reset", "limit")
    line.read(0, received=DAY, Se_total=0.09)
    assert line.told("limit") == ["raised"]
    line.do(DAY + 1, "reset", "limit")
    assert not standing(line)


@pytest.mark.parametrize(("policy", "fails"), [("zero", False), ("half", False), ("limit", True)])
def test_non_detects_count_as_the_permit_says(policy, fails):
    line = Timeline(STATION + limit(monthly_mean="50 ug/L", non_detects=policy))
    weekly(line, "<0.04", 70)
    assert bool(steps(line)) == fails


def test_a_detection_limit_above_the_permits_is_no_pass():
    line = Timeline(STATION + limit(maximum="100 ug/L"))
    weekly(line, 120, "<0.2")
    assert standing(line) == ["limit-unjudged: Se_total unjudged", "limit: Se_total maximum"]
    assert "it is <200 µg/L, and its limit is 100 µg/L" in line.message("limit-unjudged")
    weekly(line, "<0.1", first=17)
    assert not standing(line)


def test_a_month_that_cannot_be_judged_is_never_said_to_be_within_its_limit():
    line = Timeline(STATION + SELENIUM)
    weekly(line, 60, 60, 60, "<0.2", "<0.06", 10)
    assert [state for state, _ in steps(line)] == ["raised"]
    alarms = *line.notices, *line.states["sump"].standing.values()
    assert not [alarm.message for alarm in alarms if "within" in alarm.message]


def test_another_fraction_may_prove_an_exceedance_and_never_a_pass():
    line = Timeline(STATION + limit(maximum="100 ug/L"))
    line.read(0, Se_dissolved=0.01)
    line.tick(61)
    assert "another fraction" in line.message("limit-unjudged")
    line.read(DAY, Se_dissolved=0.15)
    line.read(2 * DAY, Se_dissolved=0.01)
    assert steps(line) == [("raised", 1)] and line.notices[-1].signal == "Se_dissolved"
    line.read(3 * DAY, Se_total=0.01)
    assert not standing(line)


def test_a_total_says_nothing_of_a_limit_on_what_is_dissolved():
    line = Timeline(STATION + limit("Se_dissolved", maximum="100 ug/L"))
    line.read(0, Se_dissolved=0.01, Se_total=0.5)
    line.read(DAY, Se_total=0.5)
    line.tick(2 * DAY)
    assert not line.alarms()


@pytest.mark.parametrize("order", [1, -1])
def test_hardness_may_come_before_or_after_its_metal(order):
    line = Timeline(STATION + COPPER)
    for day, hardness in (0, 400), (7, 100):  # for limits of 51.7 and 14 µg/L
        for minute, values in enumerate([{"Cu_total": 0.02}, {"hardness": hardness}][::order]):
            line.read(day * DAY, received=day * DAY + minute, **values)
        line.tick(day * DAY + 120)
    assert line.alarms() == [("raised", 7 * DAY)]
    assert line.notices[0].causes[0].limit == pytest.approx(0.014, abs=1e-5)


def test_a_metal_whose_hardness_never_comes_is_told():
    line = Timeline(STATION + COPPER)
    line.read(0, Cu_total=0.02)
    line.read(5, Cu_total=0.002, hardness=100)
    line.tick(61)
    assert "needs hardness from the same sample" in line.message("limit-unjudged")


def test_each_season_has_its_limit():
    summer = limit("NH3_N", maximum=1, season=["05-01", "06-15"])
    line = Timeline(STATION + summer + limit("NH3_N", maximum=4, season=["06-16", "04-30"]))
    for day, value in (14, 2), (15, 2), (220, 5):
        line.read(day * DAY, NH3_N=value)
    assert steps(line) == [("raised", 14), ("cleared", 15), ("raised", 220)]


def test_a_sample_is_due_and_then_missed():
    line = Timeline(STATION + SELENIUM)
    weekly(line, 10, 10)
    line.tick(17.9 * DAY)
    assert not line.alarms()
    line.restart(17.95 * DAY)
    line.tick(21 * DAY)
    line.read(19 * DAY, received=22 * DAY, Se_total=0.01)
    assert steps(line, "sample-due")[0] == ("raised", 18)
    assert steps(line, "sample-missed")[0] == ("raised", 20.5)
    assert {notice.level for notice in line.notices} == {"advisory"} and not standing(line)


def test_a_slow_lab_makes_no_sample_due():
    line = Timeline(STATION + SELENIUM)
    for day in range(0, 60, 7):
        line.tick((day + 5) * DAY)
        line.read(day * DAY, received=(day + 5) * DAY, Se_total=0.01)
    assert not line.alarms()


def test_a_limit_that_hears_nothing_tells_a_person():
    line = Timeline(STATION + SELENIUM + limit("TSS", maximum=30))
    line.tick(9 * DAY)
    assert "None has come yet" in line.message("sample-due")
    assert line.message("no-signal") == "TSS has never arrived for rule limit"


def test_a_years_load_is_warned_of_and_then_exceeded():
    line = Timeline(STATION + limit(annual_load="100 kg"))
    line.read(0, Se_total=0.05)
    line.tick(8 * DAY)
    assert "no flow has arrived" in line.message("limit-unjudged")
    for day in range(9, 40):  # 4.32 kg a day
        line.read(day * DAY, flow_m3s=1 + (-1) ** day / 1e4)
    assert steps(line, "limit-near")[0] == ("raised", 21) and steps(line) == [("raised", 33)]
    assert "about 103.7 kg" in line.message("limit")


def test_a_logger_keeps_a_small_state_and_its_wobble_is_one_alarm():
    line, noise = Timeline(STATION + limit("pH", maximum=9, monthly_mean=9.5)), random.Random(1)
    sizes = []
    for day in range(4):
        level = 9 if day == 2 else 8
        line.post(
            [
                {
                    "station": "sump",
                    "time": stamp(minute),
                    "values": {"pH": noise.gauss(level, 0.02)},
                }
                for minute in range(day * DAY, (day + 1) * DAY)
            ],
            received=(day + 1) * DAY,
        )
        sizes.append(len(encode_state(line.states["sump"].ledgers)))
    assert line.told("limit") == ["raised", "cleared"]
    assert max(sizes) < 12_000 and sizes[-1] - sizes[0] < 200
    assert line.states["sump"].ledgers["pH"].months[2026 * 12 + 5].tally.results == 4 * DAY


def test_a_new_or_tighter_limit_judges_what_is_known_and_a_looser_one_clears_nothing():
    line = Timeline(STATION)
    line.read(0, Se_total=0.08)
    line.restart(10, STATION + limit(maximum="90 ug/L"))
    line.tick(9 * DAY)
    assert not line.alarms()
    line.restart(9 * DAY, STATION + limit(maximum="70 ug/L"))
    line.restart(10 * DAY, STATION + limit(maximum="90 ug/L"))
    assert line.told() == ["raised"]
    line.restart(11 * DAY, STATION)
    line.do(12 * DAY, "reset", "limit")
    assert not standing(line) and not line.states["sump"].ledgers


def test_history_calls_nobody_for_what_is_over():
    line = Timeline(STATION + SELENIUM)
    line.read(0, Se_total=0.01)
    for day in range(-210, 0, 7):
        line.read(day * DAY, received=1, history=True, Se_total=0.2 if day == -140 else 0.02)
    line.apply(HistoryEnd(seconds(2)))
    line.tick(60)
    assert [state for state, _ in steps(line)] == ["raised", "cleared"] and not line.notices


def test_a_result_of_years_ago_is_amended_within_its_own_month():
    line = Timeline(STATION + limit(monthly_mean="50 ug/L"))
    weekly(line, *[20, 30] * 55)
    line.read(10 * DAY, received=800 * DAY, Se_total=0.15)
    assert "for 2026-06. The mean is 55 µg/L after four samples." in line.message("limit")


def stamp(minute):
    return format_time(seconds(minute), UTC)


@pytest.mark.parametrize("seed", range(2))
def test_batching_and_restarts_change_nothing(seed):
    dice = random.Random(seed)
    text = STATION + SELENIUM + COPPER + limit(annual_load="40 kg") + limit("pH", minimum=6.5)
    engine, inputs, now = make_engine(text), [Start(ZERO)], 0
    draws = {
        "Se_total": lambda: dice.choice([dice.uniform(0.01, 0.11), "<0.02", "<0.2"]),
        "Se_dissolved": lambda: dice.uniform(0.01, 0.11),
        "Cu_total": lambda: dice.uniform(0.005, 0.03),
        "hardness": lambda: dice.uniform(80, 300),
        "flow_m3s": lambda: dice.uniform(0.05, 0.2),
        "pH": lambda: dice.uniform(6.3, 8),
    }
    for _ in range(300):
        now += dice.choice([0, 0, 1, 1, 1, 9]) * DAY + 1
        day = now // DAY - dice.choice([0, 0, 0, 1, 20])
        values = {name: draws[name]() for name in dice.sample(sorted(draws), 2)}
        record = {"station": "sump", "time": stamp(day * DAY), "values": values}
        record |= {"sample_id": dice.choice(["", "A", "B"])}
        gate = Gate(engine.site.zone, engine.site.stations, seconds(now), dice.random() < 0.1)
        inputs += [Tick(seconds(now)), *filter(None, gate.admit(record))]

    def alarms(size):
        states, found = {}, []
        for first in range(0, len(inputs), size):
            outcome = engine.apply(through_disk(states), inputs[first : first + size])
            states |= outcome.states
            found += outcome.events.each(Alarm)
        return found

    whole = alarms(len(inputs))
    assert {"limit", "limit-near", "limit-unjudged", "sample-missed"} <= {a.rule for a in whole}
    assert len({alarm.id for alarm in whole}) == len(whole)
    assert alarms(1) == whole == alarms(17)
    assert not [part for alarm in whole for part in untranslated(alarm.message)]
