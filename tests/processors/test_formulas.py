import random
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pytest

from minewater.core.errors import UserError
from minewater.core.gate import Gate
from minewater.core.inputs import Start, Tick
from minewater.core.readings import Reading
from minewater.processors.state import encode_state
from tests.support.timeline import (
    DAY,
    ZERO,
    Timeline,
    caught_up,
    make_engine,
    make_site,
    seconds,
    through_disk,
)

WEIR = """
[stations.sump]
sensors.level_m = {range = [0, 2]}
formulas.flow_m3s = "lookup(level_m, [[0, 0], [0.5, 1], [1, 4]])"
[[rules]]
id = "high"
signal = "flow_m3s"
above = 2
"""
TOTAL = """
[stations.sump-1]
[stations.sump-2]
[stations.mine.formulas]
inflow_m3s = 'at("sump-1").flow_m3s + at("sump-2").flow_m3s'
[[rules]]
id = "high"
stations = ["mine"]
signal = "inflow_m3s"
above = "3600 m3/h"
"""
LOAD = """
[stations.sump.formulas]
load_kg_d = "Selenium * flow_m3s * 86.4"
"""


def results(timeline, name, station=None):
    return [
        (round((event.time - ZERO) / 60, 3), event.values[name])
        for event in timeline.events
        if isinstance(event, Reading) and name in event.values and station in (None, event.station)
    ]


def both(timeline, minute, first, second):
    timeline.read(minute, station="sump-1", flow_m3s=first)
    timeline.read(minute, station="sump-2", flow_m3s=second)


def windowed(text, name="figure"):
    return Timeline(f"[stations.sump.formulas]\n{name} = '{text}'\n")


def test_a_result_joins_its_reading_and_rules_judge_it(timeline):
    site = timeline(WEIR)
    for minute, level_m in enumerate([0.25, 0.75, 1.5, 0.1]):
        site.read(minute, level_m=level_m)
    readings = [event.values for event in site.events if isinstance(event, Reading)]
    assert readings[1:3] == [{"level_m": 0.75, "flow_m3s": 2.5}, {"level_m": 1.5, "flow_m3s": ">4"}]
    assert site.alarms("high") == [("raised", 1), ("cleared", 3)]


def test_a_failed_input_clears_nothing_and_a_person_is_told(timeline):
    site = timeline(WEIR)
    site.read(0, level_m=0.75)
    site.read(1, level_m=-0.5)
    assert site.standing() == {"high", "sensor-fault"}
    assert "level_m is -0.5" in site.message("sensor-fault")


def test_a_reading_from_a_fast_clock_raises_through_a_formula_and_is_not_kept():
    site = Timeline(WEIR)
    site.read(0, level_m=0.1)
    site.read(120, received=1, level_m=0.9)
    assert site.alarms("high") == [("raised", 1)]
    assert results(site, "flow_m3s") == [(0, 0.2)]


def test_a_gauging_under_the_formulas_name_is_kept():
    site = Timeline(WEIR)
    site.read(0, level_m=0.25, flow_m3s=0.45)
    assert results(site, "flow_m3s") == [(0, 0.45)]


def test_a_weirs_flow_feeds_the_surge_detector():
    site, noise = Timeline(WEIR), np.random.default_rng(1).normal(0.2, 0.003, 3000)
    for hour in range(50):
        site.apply(
            *(
                Reading("sump", seconds(m * 10), {"level_m": float(noise[m])}, seconds(m * 10))
                for m in range(60 * hour, 60 * hour + 60)
            )
        )
    assert site.standing() == set()
    for step in range(12):
        site.read(30_000 + 10 * step, level_m=0.45 + 0.001 * step)
    assert "surge" in site.standing()


def test_stations_in_step_give_one_total_a_time_and_no_false_one(timeline):
    site = timeline(TOTAL)
    for minute, pair in enumerate([(0.1, 0.8), (0.8, 0.1), (0.8, 0.4), (0.1, 0.1)]):
        both(site, minute, *pair)
    assert dict(results(site, "inflow_m3s")) == pytest.approx({0: 0.9, 1: 0.9, 2: 1.2, 3: 0.2})
    assert len(results(site, "inflow_m3s")) == 4
    assert site.alarms("high") == [("raised", 2), ("cleared", 3)]
    assert site.message("high") == "inflow is 720 m³/h"


def test_a_partner_that_fails_to_come_delays_an_alarm_by_seconds(timeline):
    site = timeline(TOTAL)
    for minute in (0, 10, 20):
        both(site, minute, 0.1, 0.1)
    site.read(30, station="sump-1", flow_m3s=2)
    assert site.states["mine"].wake_at == seconds(30) + 10
    site.tick(30.1)
    assert site.alarms("high") == []
    site.restart(30.15)
    site.tick(30.2)
    assert site.alarms("high") == [("raised", 30)]
    assert site.states["mine"].wake_at > seconds(40)


def test_a_stale_input_gives_no_value_clears_nothing_and_is_silent(timeline):
    site = timeline(TOTAL)
    for minute in range(5):
        both(site, minute, 2, 0.1)
    for minute in range(5, 20):
        site.read(minute, station="sump-1", flow_m3s=0.1)
        site.tick(minute + 0.5)
    assert results(site, "inflow_m3s")[-1][0] == 7
    assert site.standing("mine") == {"high", "silent"}
    both(site, 20, 0.1, 0.1)
    assert site.standing("mine") == set()


def test_loggers_that_upload_at_different_times_are_matched_by_their_stamps():
    site = Timeline(TOTAL)
    for hour in range(3):
        for station, delay in (("sump-1", 0), ("sump-2", 20)):
            for minute in range(60 * hour + 1, 60 * hour + 61):
                site.read(minute, 60 * hour + 60 + delay, station, flow_m3s=minute / 1000)
    expected = {minute: minute / 500 for minute in range(1, 181)}
    assert dict(results(site, "inflow_m3s")) == pytest.approx(expected)
    assert site.alarms() == []


def test_a_feed_that_always_runs_behind_its_partner_still_clears():
    site = Timeline(TOTAL)
    for minute in range(40):
        site.read(minute, station="sump-1", flow_m3s=2 if 10 <= minute < 20 else 0.1 + minute / 1e3)
        site.read(minute - 2, minute, "sump-2", flow_m3s=0.1 + minute / 1e3)
    assert site.alarms("high") == [("raised", 10), ("cleared", 20)]
    assert site.standing("mine") == set()


def test_a_late_lab_result_meets_the_flow_of_its_own_time_and_then_holds():
    site = Timeline(LOAD + '[stations.sump.sensors.Se]\nexpect_every = "7d"')
    site.apply(
        *(
            Reading("sump", seconds(m), {"flow_m3s": 1 + m // DAY}, seconds(m))
            for m in range(0, 5 * DAY + 1, 2)
        )
    )
    site.read(DAY + 600, 5 * DAY, Se="<0.01")
    site.read(5 * DAY + 2, flow_m3s=1)
    assert results(site, "load_kg_d") == [
        (DAY + 600, "<1.728"),
        (5 * DAY, "<5.184"),
        (5 * DAY + 2, "<0.864"),
    ]


def test_a_sample_is_never_filled_in_from_the_one_before():
    site = windowed("Ca / Mg")
    for week, values in enumerate([{"Ca": 8, "Mg": 2}] * 3 + [{"Ca": 90}, {"Ca": 80}]):
        site.read(7 * DAY * week, **values)
        site.tick(7 * DAY * week + 1)
    site.read(28 * DAY, 30 * DAY, Mg=40)
    assert [value for _, value in results(site, "figure")] == [4, 4, 4, 2]


@pytest.mark.parametrize("kind", ["mean", "sum", "min", "max", "change"])
def test_a_window_agrees_with_plain_arithmetic(kind):
    site, rng = windowed(f'{kind}(2 * x, "1h")'), np.random.default_rng(3)
    minutes, values = np.cumsum(rng.integers(4, 9, 400)), rng.normal(size=400)
    site.apply(
        *(
            Reading("sump", seconds(m), {"x": x}, seconds(m))
            for m, x in zip(minutes.tolist(), values.tolist(), strict=True)
        )
    )
    found = dict(results(site, "figure"))
    for minute, value in list(zip(minutes, values, strict=True))[20:]:
        inside = values[(minutes > minute - 60) & (minutes <= minute)]
        plain = (
            value - np.interp(minute - 60, minutes, values)
            if kind == "change"
            else getattr(inside, kind)()
        )
        assert found[minute] == pytest.approx(2 * plain)


def test_three_days_rain_across_a_clock_change_with_a_late_and_an_amended_day():
    text = (
        '[stations.met]\n[stations.mine.formulas]\nrain_3d_mm = \'sum(at("met").precip_mm, "3d")\''
    )
    site = Timeline(text, "Europe/London")

    def rain(day, precip_mm):
        time = (date(2026, 3, 26) + timedelta(day)).isoformat()
        events = site.post([{"station": "met", "time": time, "values": {"precip_mm": precip_mm}}])
        return [
            e.values["rain_3d_mm"] for e in events if isinstance(e, Reading) and e.station == "mine"
        ]

    assert [rain(day, 2**day) for day in range(6)] == [[1], [3], [7], [14], [28], [56]]
    assert rain(7, 100) == [132]
    assert rain(6, 1) == [49, 133]
    assert rain(6, 1) == []
    assert rain(6, 2) == [50, 134]


def test_a_window_with_a_gap_may_raise_but_does_not_clear():
    site = Timeline("""
        [stations.sump.formulas]
        rain_3h_mm = 'sum(precip_mm, "3h")'
        [[rules]]
        id = "wet"
        signal = "rain_3h_mm"
        above = "1 in"
    """)
    for hour, precip_mm in [(0, 30), (1, 0), (5, 0), (6, 0), (7, 0)]:
        site.read(60 * hour, precip_mm=precip_mm)
    assert site.alarms("wet") == [("raised", 0), ("cleared", 7 * 60)]


def test_a_long_window_keeps_a_small_state_and_stays_accurate():
    site, values = windowed('mean(x, "7d")'), np.random.default_rng(2).lognormal(size=20 * DAY)
    site.apply(
        *(Reading("sump", seconds(m), {"x": x}, seconds(m)) for m, x in enumerate(values.tolist()))
    )
    assert results(site, "figure")[-1][1] == pytest.approx(values[-7 * DAY :].mean(), rel=0.002)
    assert len(encode_state(site.states["sump"])) < 160_000


SUMP = """
[stations.NAME.storage]
curve = [[0, 0], [4, 3600]]
spill_level_m = 4
pumps = {duty = "900 m3/h"}
[stations.NAME.formulas]
pumped_m3s = "duty_on * 0.25"
"""
SUMPS = SUMP.replace("NAME", "sump-1") + SUMP.replace("NAME", "sump-2")


def test_a_mines_inflow_is_summed_from_sumps_that_send_only_level_and_run_state():
    text = (
        SUMPS
        + """
        [stations.mine.formulas]
        inflow_m3s = 'at("sump-1").storage.inflow_m3s + at("sump-2").storage.inflow_m3s'
    """
    )
    inputs = []
    for station, inflow_m3s in (("sump-1", 0.05), ("sump-2", 0.1)):
        level_m, duty_on = 1.0, 0.0
        for minute in range(600):
            inputs.append(
                Reading(
                    station,
                    seconds(minute),
                    {"level_m": level_m, "duty_on": duty_on},
                    seconds(minute),
                )
            )
            level_m += (inflow_m3s - 0.25 * duty_on) * 60 / 900
            duty_on = float(level_m > 2 or (duty_on and level_m > 1))
    inputs.sort(key=lambda reading: reading.time)
    whole, cut = Timeline(text), Timeline(text)
    whole.apply(*inputs)
    for start in range(0, len(inputs), 45):
        cut.apply(*inputs[start : start + 45])
    assert whole.events == cut.events
    found = [value for minute, value in results(whole, "inflow_m3s") if minute >= 60]
    assert found == pytest.approx([0.15] * 540, rel=0.05)


def test_a_storages_signal_cannot_feed_a_storage_that_a_formula_reads():
    with pytest.raises(UserError, match=r"sump-2\.formulas\.flow_m3s: it rests on a storage's"):
        make_site(SUMPS + "flow_m3s = 'storage.inflow_m3s'")


def test_a_formula_that_is_removed_leaves_nothing_behind():
    site = windowed('mean(x, "7d") + y')
    for minute in range(20):
        if minute == 10:
            assert site.states["sump"].trails
            site.restart(minute, "[stations.sump]")
        site.read(minute, x=1, y=1)
        site.tick(minute + 0.5)
    state = site.states["sump"]
    assert (state.trails, set(state.measured), site.alarms()) == ({}, {"x", "y"}, [])


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (
            "a = 'b + 1'\nb = 'mean(a, \"1h\")'",
            "formulas.a: this is a cycle: sump's a reads sump's b reads sump's a",
        ),
        ("level_m = 'level_m + 3'", "cycle"),
        ("a = '1 + at(\"sumq\").pH'", "formulas.a, at character 5, .* did you mean .sump"),
        ("a = 'at(\"met\").precip'", r"write precip_mm \(mm\)"),
        ("a = '2 * at(\"met\").pH'", "character 5, .* met has no series .pH"),
        ("a = 'flow_Ls'", "standard units: write flow_m3s"),
        ("a = 'pH +'", "formulas.a, at character 4"),
        ("a = 'flow.predicted'", "reads only a storage's"),
        ("a = 'storage.volume_m3'", "reads only a storage's"),
        ("a = '3'", "reads no series"),
        ("freshet = 'pH'", "reserved"),
        (
            "a = 'pH'\n[[rules]]\nid = 'r'\nsignal = 'a'\nabove = '2 MPa'",
            "say which unit the formula a gives",
        ),
    ],
)
def test_a_mistake_is_named_by_its_place(formulas, message):
    with pytest.raises(UserError, match=message):
        make_site(f"[stations.met]\nmeasures = ['precip_mm']\n[stations.sump.formulas]\n{formulas}")


TANGLED = (
    TOTAL
    + """
[stations.sump-1.formulas]
flow_m3s = "1.4 * max(level_m, 0) ** 1.5"
wet = 'mean(flow_m3s * at("sump-2").flow_m3s, "20m") > change(at("mine").inflow_m3s, "10m")'
[[rules]]
id = "both"
stations = ["sump-2"]
all = [
  {signal = "flow_m3s", above = 0.5},
  {station = "sump-1", signal = "level_m", rate_over = "5m", below = -0.1},
]
"""
)


@pytest.mark.parametrize("seed", range(8))
def test_batching_and_restarts_change_nothing(seed):
    rng, engine, inputs, now = random.Random(seed), make_engine(TANGLED), [Start(ZERO)], ZERO
    for _ in range(250):
        now += 60
        for station, name in rng.sample(
            [("sump-1", "level_m"), ("sump-2", "flow_m3s")], rng.choice([1, 2, 2, 2])
        ):
            time = now + rng.choice([0] * 12 + [-60, -900, 3600])
            value = rng.choice([rng.random()] * 12 + [">1", "<0.1", "bad"])
            stamp = np.datetime_as_string(np.datetime64(int(time), "s"), timezone="UTC")
            gate = Gate(engine.site.zone, engine.site.stations, now, rng.random() < 0.03)
            record = {"station": station, "time": str(stamp), "values": {name: value}}
            inputs += [*filter(None, gate.admit(record))] * rng.choice([1] * 9 + [2])
        inputs += [Tick(now + rng.choice([5, 20]))] * rng.choice([0, 1])

    def run(cuts):
        states, events = {}, []
        for start, end in pairwise([0, *cuts, len(inputs)]):
            outcome = engine.apply(states, inputs[start:end])
            states, events = through_disk(states | outcome.states), [*events, *outcome.events]
        return events, caught_up(states)

    whole, cut = run([]), run(sorted(rng.sample(range(1, len(inputs)), 150)))
    assert any(isinstance(event, Reading) and "wet" in event.values for event in whole[0])
    assert cut[0] == whole[0]
    for name, state in whole[1].items():
        assert (state.trails, state.waits, state.wake_at) == (
            cut[1][name].trails,
            cut[1][name].waits,
            cut[1][name].wake_at,
        )
