"""Simulated sumps. Flows are in m³/h, and the pumps take 500 and 400."""

import re
from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np
import pytest

from benchmarks import storage_scores
from benchmarks.storage_scores import SENSORS, errors, failure, hydrograph, inrush
from benchmarks.sumps import CURVES, Sump, signal, watch
from minewater.core.errors import UserError
from minewater.core.events import Signals
from minewater.core.words import worded
from tests.support.timeline import Timeline, caught_up, make_site, through_disk

SUMP = """
[stations.sump.storage]
curve = [[0, 0], [4, 3200]]
spill_level_m = 4
pumps = {duty = "500 m3/h", standby = "400 m3/h"}
"""
needs_data = pytest.mark.usefixtures("data")
UNMETERED = "1 min, no pumping", "5 min, no pumping", "15 min, no pumping", "1 min, pumps 1 h"
METERED = [label for label in SENSORS if label not in (*UNMETERED, "1 h", "30 min, no pumping")]


def fill(site, minutes, level, start=0, pumped=900, **more):
    """A reading each five minutes. `level` is a function of the hours since the first."""
    for minute in range(start, start + minutes + 1, 5):
        value = level((minute - start) / 60)
        site.read(minute, level_m=value, pumped_m3s=pumped / 3600, **more)


def latest(site, name):
    return site.states["sump"].signals.get(f"storage.{name}", (0, None))[1]


def steps(alarms):
    return [(alarm.state, alarm.level) for alarm in alarms]


def overwhelmed():
    """1,300 comes in, so the level gains half a metre an hour. It is now at 2 m."""
    site = Timeline(SUMP)
    fill(site, 120, lambda hours: 1 + hours / 2)
    assert site.standing() == {"overflow"}
    return site


@pytest.mark.parametrize("label", METERED)
def test_inflow_and_time_to_spill_are_right_and_the_alarm_is_in_time(label):
    random = np.random.default_rng(7)
    for curve, (step, growth) in zip(
        CURVES.values(), [(1300, 0), (0, 250), (1200, 0), (0, 400)], strict=True
    ):
        sump = replace(SENSORS[label], curve=curve)
        inflow, time, (_, lead_h, most_h), false = inrush(sump, random, step, growth)
        assert np.percentile(inflow, 90) < 0.05
        assert np.percentile(time, 75) < (0.25 if growth else 0.1)
        assert 2.5 < lead_h < most_h
        assert not false


@pytest.mark.parametrize("label", [*UNMETERED, "1 h"])
def test_with_little_to_go_on_a_steady_inrush_is_still_timed(label):
    inflow, time, (lead_h, *_), false = inrush(SENSORS[label], np.random.default_rng(7), 1200, 0)
    assert np.percentile(inflow, 90) < 0.05
    assert np.percentile(time, 75) < 0.1
    assert lead_h > 2.5
    assert not false


def test_with_no_pumping_a_rise_that_no_failed_pump_explains_is_put_down_to_the_inflow():
    sump = SENSORS["15 min, no pumping"]
    truth = sump.simulate(lambda hours: np.where(hours < 41, 250, 1400), 48)
    truth = sump.simulate(lambda hours: np.where(hours < 41, 250, 1400), truth.spills_at_h - 0.2)
    alarms, events = watch(sump.site(), sump.readings(truth))
    assert alarms[-1].level == "critical" and "check which pumps run" in alarms[-1].message
    assert signal(events, "storage.inflow_m3s")[1][-1] * 3600 == pytest.approx(1400, rel=0.05)


@pytest.mark.parametrize("label", SENSORS)
def test_a_pump_that_fails_to_start_is_a_warning(label):
    assert failure(SENSORS[label], np.random.default_rng(3)) > 2.5


@pytest.mark.parametrize("curve", CURVES)
def test_the_water_balance_closes(curve):
    sump = Sump(CURVES[curve])
    truth = sump.simulate(lambda hours: 400 + 250 * np.sin(hours / 5), 96)
    _, events = watch(sump.site(), sump.readings(truth))
    hours, inflow_m3s = signal(events, "storage.inflow_m3s")
    volumes = np.interp(hours[[0, -1]], *signal(events, "storage.volume_m3"))
    pumped_m3 = truth.pumped[truth.hours >= hours[0]].sum() / 360
    came_m3 = (np.diff(hours) * (inflow_m3s[1:] + inflow_m3s[:-1])).sum() * 1800
    assert came_m3 == pytest.approx(np.diff(volumes)[0] + pumped_m3, rel=0.005)


def test_the_message_gives_the_inflow_its_growth_and_both_times():
    site = Timeline(SUMP)
    fill(site, 180, lambda hours: (1718 + 390 * (hours - 3) + 250 * (hours - 3) ** 2) / 800)
    message = site.states["sump"].standing["overflow"].message
    assert message == (
        "Inflow 1,290 m³/h, rising 500 each hour. Pumps can take 900. "
        "Full in 1 h 47 min, or 3 h 48 min if it stops rising."
    )
    assert not re.search("[A-Za-z]{2}", worded(message, "zh"))
    assert latest(site, "hours_to_spill") == pytest.approx(3.8, rel=0.01)
    assert latest(site, "hours_to_spill_all_pumps") == pytest.approx(1.78, rel=0.01)


def test_the_sites_units_come_before_those_of_the_pumps():
    site = Timeline('units = {flow_m3s = "L/s"}' + SUMP)
    fill(site, 120, lambda hours: 1 + hours / 2)
    assert site.listed("overflow")[0]["message"].startswith("Inflow 361 L/s. Pumps can take 250.")


def test_a_warning_that_worsens_calls_again_and_clears_only_as_the_level_falls():
    sump = Sump()
    high_h = (calm := sump.simulate(lambda _: 200, 60, (30, 30))).hours[calm.level_m > 2.3][0]
    truth = sump.simulate(lambda hours: 200 + 1100 * (hours > high_h), high_h + 3, (30, 30))
    alarms, _ = watch(sump.site(), sump.readings(truth))
    assert steps(alarms)[0] == ("raised", "warning") and ("worsened", "critical") in steps(alarms)
    assert "above its usual top" in alarms[0].message
    assert "cleared" not in [alarm.state for alarm in alarms]

    site = overwhelmed()
    fill(site, 60, lambda hours: 2 - hours / 2, start=125)
    assert site.told("overflow") == ["raised", "cleared"]


def test_the_last_hour_calls_again():
    site = overwhelmed()
    site.do(121, "acknowledge", "overflow")
    fill(site, 200, lambda hours: 2 + (hours + 1 / 12) / 2, start=125)
    assert site.told("overflow") == ["raised", "acknowledged", "recurred"]


def test_a_spill_that_is_far_off_raises_nothing_until_it_is_within_eight_hours():
    site = Timeline(SUMP)
    fill(site, 600, lambda hours: 0.5 + hours / 4)
    ((state, minute),) = site.alarms("overflow")
    assert (state, minute) == ("raised", pytest.approx(360, abs=10))


@pytest.mark.parametrize("level", [2.0, ">2.0", -1.0, "<0.1"])
def test_a_level_that_sticks_pegs_or_fails_clears_nothing(level):
    site = overwhelmed()
    fill(site, 240, lambda _: level, start=125)
    assert "overflow" in site.standing()
    assert level == "<0.1" or "sensor-fault" in site.standing()


def test_one_wild_level_neither_raises_nor_clears():
    calm, flooding = Timeline(SUMP), overwhelmed()
    fill(calm, 300, lambda hours: 4.2 if hours == 2 else 1 + hours / 100, pumped=300)
    fill(flooding, 60, lambda hours: 0.2 if hours == 0.5 else 2.04 + hours / 2, start=125)
    assert (calm.alarms("overflow"), flooding.told("overflow")) == ([], ["raised"])


def test_late_levels_give_their_volume_and_clear_nothing():
    site = overwhelmed()
    for minute in range(61, 100, 5):
        events = site.read(minute, received=125, level_m=0.5, pumped_m3s=0.25)
        own = [e.values for e in events if isinstance(e, Signals) and "change" not in e.values]
        assert own == [{"storage.volume_m3": 400}]
    assert (site.standing(), latest(site, "volume_m3")) == ({"overflow"}, 1600)


def test_a_level_that_never_comes_or_has_another_datum_tells_a_person():
    site = Timeline(SUMP)
    for hour in range(30):
        site.read(60 * hour, pumped_m3s=hour % 2 / 7)
        site.tick(60 * hour + 1)
    assert site.message("silent") == "level_m has never arrived"
    site.read(1800, level_m=-412.0)
    assert "sensor-fault" in site.standing()


def test_a_meter_raises_the_alarm_when_the_level_has_died():
    site = Timeline(SUMP)
    fill(site, 60, lambda hours: 1 + hours / 10, pumped=220, flow_m3s=300 / 3600)
    for minute in range(65, 180, 5):
        site.read(minute, flow_m3s=(1500 + minute % 7) / 3600)
    assert "level is in doubt" in site.listed("overflow")[0]["message"]
    assert latest(site, "hours_to_spill_all_pumps") == pytest.approx(2320 / 600 - 1.9, rel=0.1)


def test_an_inrush_that_misses_the_meter_is_found_by_the_level():
    site = Timeline(SUMP)
    fill(site, 120, lambda hours: 1 + hours / 2, flow_m3s=0.05)
    assert site.listed("overflow")[0]["level"] == "critical"
    assert latest(site, "inflow_m3s") == 0.05
    assert "more inflow than the meter" in site.states["sump"].notes["storage"]


def test_with_no_pumping_the_inflow_is_unknown_until_it_has_cycled():
    sump = Sump(pumping_every_s=0)
    _, events = watch(sump.site(), sump.readings(sump.simulate(lambda _: 300, 30)))
    own = [e for e in events if isinstance(e, Signals) and "storage.volume_m3" in e.values]
    assert "cannot be known" in own[100].note and "storage.inflow_m3s" not in own[100].values
    assert "storage.hours_to_spill" in own[100].values
    assert "inferred" in own[-1].note
    assert np.median(errors(events, "inflow_m3s", lambda _: 300 / 3600, 0, 30)) < 0.02
    assert signal(events, "storage.pumped_m3s")[1].max() * 3600 == pytest.approx(500, rel=0.2)


def test_pumping_may_be_a_formula_of_run_states():
    formula = '[stations.sump.formulas]\npumped_m3s = "(duty_on * 500 + standby_on * 400) / 3600"'
    site = Timeline(SUMP + formula)
    for minute in range(0, 121, 5):
        site.read(minute, level_m=1 + minute / 120, duty_on=1, standby_on=1)
    assert latest(site, "inflow_m3s") * 3600 == pytest.approx(1300, rel=0.01)


def test_the_time_left_keeps_up_with_a_pump_of_variable_speed():
    site = Timeline(SUMP)
    for step in range(19):  # 600 comes in, and the pump gains 100 an hour, from 200
        hours = step / 6
        level_m = 1 + (400 * hours - 50 * hours**2) / 800
        site.read(10 * step, level_m=level_m, pumped_m3s=(200 + 100 * hours) / 3600)
    assert latest(site, "hours_to_spill") == pytest.approx(1650 / 100, rel=0.25)


def test_a_sites_own_rule_on_the_time_clears_when_it_stops_filling():
    site = Timeline(SUMP + '[[rules]]\nid = "soon"\nsignal = "storage.hours_to_spill"\nbelow = 6')
    fill(site, 120, lambda hours: 1 + hours / 2)
    fill(site, 60, lambda hours: 2 - hours / 2, start=125)
    assert site.told("soon") == ["raised", "cleared"]
    assert latest(site, "hours_to_spill") is None


def test_a_stated_usual_top_needs_no_cycles():
    site = Timeline(SUMP + "usual_top_m = 1.5")
    fill(site, 240, lambda hours: 1 + hours / 4, pumped=0)
    assert site.alarms("overflow") == [("raised", pytest.approx(130, abs=5))]


def test_a_new_curve_is_neither_an_inrush_nor_an_all_clear():
    calm, flooding, larger = Timeline(SUMP), overwhelmed(), SUMP.replace("3200", "3600")
    fill(calm, 120, lambda hours: 2 + hours / 50, pumped=800)
    for site in (calm, flooding):
        site.restart(121, larger)
    fill(calm, 120, lambda hours: 2.04 + hours / 50, start=125, pumped=800)
    fill(flooding, 60, lambda hours: 2.04 + hours / 2, start=125)
    assert (calm.alarms("overflow"), flooding.told("overflow")) == ([], ["raised"])


def test_a_level_beyond_the_curve_is_a_spill():
    site = Timeline(SUMP)
    fill(site, 10, lambda hours: 4.1 + hours / 10)
    assert site.listed("overflow")[0]["level"] == "critical"
    assert (latest(site, "hours_to_spill"), latest(site, "volume_m3")) == (
        0,
        pytest.approx(3293.333),
    )


@pytest.mark.parametrize("seed", range(4))
def test_batching_and_restarts_change_nothing(seed):
    random = Random(seed)
    sump = replace(random.choice([*SENSORS.values()][1:]), spikes=0.02, dropped=0.1)
    truth = sump.simulate(lambda hours: 300 + 1100 * ((hours > 12) & (hours < 15)), 24)
    readings = list(sump.readings(truth, seed))
    for _ in range(20):  # some come late
        at = random.randrange(len(readings) - 9)
        readings.insert(at + 9, readings.pop(at))
    whole, parted = Timeline(SUMP), Timeline(SUMP)
    whole.apply(*readings)
    for first, end in pairwise([0, *sorted(random.sample(range(len(readings)), 40)), None]):
        parted.apply(*readings[first:end])
        parted.states = through_disk(parted.states)
    assert whole.alarms("overflow") and parted.events == whole.events
    ends = (caught_up(site.states)["sump"].tracks for site in (whole, parted))
    assert len({bytes(own.storage + own.storage_trends) for own in ends}) == 1


@needs_data
@pytest.mark.parametrize("label", ["15 min", "1 h", "5 min, no pumping"])
def test_a_year_of_a_real_hydrograph_within_capacity_raises_nothing(label):
    assert storage_scores.false_alarms(SENSORS[label], hydrograph("odet", label == "1 h")) == []


@needs_data
@pytest.mark.parametrize("others", [("pumped_m3s", "flow_m3s"), ("pumped_m3s",), ()])
def test_a_real_tunnel_in_a_storm_raises_nothing(others):
    assert storage_scores.tunnel(("level_m", *others)) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[[0, 0], [4, 3200]]", "[[4, 3200]]", "two points or more"),
        ("[[0, 0], [4, 3200]]", "[[4, 3200], [0, 0]]", "from the bottom up"),
        ("[[0, 0], [4, 3200]]", "[[0, 0], [4, nan]]", "a volume of 0 m³ or more"),
        ("[[0, 0], [4, 3200]]", "[[0, 5], [4, 5]]", "must grow"),
        ("spill_level_m = 4", "spill_level_m = 412", "use one datum"),
        ("spill_level_m = 4", "spill_level = 4", "did you mean 'spill_level_m'"),
        ('"500 m3/h"', "500", "give the pump 'duty' its unit"),
        ('"500 m3/h"', '"500 kW"', "write it like"),
        ('"500 m3/h"', '"1,500 m3/h"', "write it like"),
        ('"500 m3/h"', '"-5 L/s"', "write it like"),
        ("pumps", 'inflow_from = ["drian"]\npumps', "unknown station 'drian'"),
        ("pumps", "usual_top_m = 5\npumps", "must lie between"),
    ],
)
def test_a_mistake_in_the_table_is_named(old, new, message):
    with pytest.raises(UserError, match=f"stations.sump.storage.*{message}"):
        make_site(SUMP.replace(old, new))
