"""A pond below the simulated drain, through its melt of 2025."""

from datetime import UTC, date, datetime
from itertools import islice, pairwise
from random import Random

import numpy as np
import pytest

from minewater.core.gate import Gate
from minewater.core.inputs import Tick
from minewater.core.times import DAY_S, day_start
from minewater.demo import simulator
from minewater.processors.signals.storage.pond import Traces, look_ahead, times_ahead
from tests.support.timeline import FLOW_SITE, Timeline, through_disk

FULL_M3 = 400_000
SITE = f"""{FLOW_SITE}
[stations.seep]
[stations.pond.storage]
curve = [[0, 0], [5, {FULL_M3}]]
spill_level_m = 5
pumps = {{treatment = "0.3 m3/s", release = "1.2 m3/s"}}
inflow_from = ["drain"]
"""
DAYS = list(islice(simulator.days(date(2024, 6, 1), seed=5), 450))
PEAK = max(range(200, len(DAYS)), key=lambda number: DAYS[number].flow_m3s)


def readings(number, **pond):
    """All that comes at the end of a day, with a forecast that is exactly right."""
    now = day_start(DAYS[number].date.toordinal() + 1, UTC)
    records = [
        {"station": "met", "time": str(day.date), "values": day.weather(), "forecast": lead > 0}
        for lead, day in enumerate(DAYS[number : number + (8 if pond else 1)])
    ]
    gauged = {"flow_m3s": DAYS[number].flow_m3s}
    records.append({"station": "drain", "time": str(DAYS[number].date), "values": gauged})
    if pond:
        stamp = datetime.fromtimestamp(now, UTC).isoformat()
        records.append({"station": "pond", "time": stamp, "values": pond})
    return [reading for reading, _ in Gate(UTC, None, now).admit_all(records)]


@pytest.fixture(scope="module")
def before_the_peak():
    site = Timeline(SITE)
    site.apply(*(reading for number in range(PEAK - 5) for reading in readings(number)))
    return site.states


@pytest.fixture
def site(before_the_peak):
    site = Timeline(SITE)
    site.states = through_disk(before_the_peak)
    return site


def latest(site, name):
    return site.states["pond"].signals[f"storage.{name}"][1]


def ramp():
    """200 traces, from nothing to 1.99 m³/s all week."""
    flows = np.arange(200, dtype=np.float32)[:, None].repeat(7, axis=1) / 100
    times = times_ahead(0.0, 0.0)
    return times, Traces(0.0, flows.tobytes()).volumes_m3(times)


def test_the_release_is_the_least_that_brings_the_chance_under_a_tenth():
    def outlook(volume_m3, outflow_m3s=1.0):
        return look_ahead(*ramp(), volume_m3, (0.0, 1e6), outflow_m3s, 2.0)

    found = outlook(700_000)
    assert (found.chance, found.chance_all_pumps) == (0.25, 0)
    assert found.release_m3 == pytest.approx(0.8 * 7 * DAY_S - 300_000, abs=1)
    assert outlook(700_000 - found.release_m3).chance < 0.1
    assert outlook(700_000 - found.release_m3 + 10).chance >= 0.1
    # The tenth worst trace fills it in 4.3 days, and the other pump can then hold it.
    assert found.release_by / DAY_S == 4.25
    assert found.start_by / DAY_S == pytest.approx(4.4, abs=0.15)
    assert not outlook(100_000, 0.0).is_enough


def test_a_pond_that_will_spill_is_told_how_much_to_draw_down_and_when(site):
    site.apply(*readings(PEAK - 5, level_m=3.5, pumped_m3s=0.3))
    gain_m3 = sum(day.flow_m3s - 0.3 for day in DAYS[PEAK - 4 : PEAK + 3]) * DAY_S
    assert gain_m3 > 1.5 * 120_000 and latest(site, "spill_probability") > 0.9
    assert latest(site, "spill_probability_all_pumps") < 0.1
    assert min(gain_m3 - 120_000, 279_000) < latest(site, "release_m3") <= 280_000
    assert "all pumps must run from 2025-0" in site.listed("draw-down")[0]["message"]
    assert latest(site, "inflow_m3s") == DAYS[PEAK - 5].flow_m3s
    assert latest(site, "volume_m3") == 280_000

    for number in range(PEAK - 4, PEAK - 1):
        site.apply(*readings(number, level_m=(PEAK - number) / 2, pumped_m3s=1.5))
    assert site.told("draw-down") == ["raised", "cleared"]
    assert latest(site, "release_m3") == 0


def test_with_no_pumping_it_says_that_all_pumps_are_assumed(site):
    site.apply(*readings(PEAK - 5, level_m=3.5))
    assert latest(site, "spill_probability") == latest(site, "spill_probability_all_pumps")
    assert "all pumps run" in site.states["pond"].notes["pond"]


def test_a_new_forecast_raises_the_alarm_with_no_new_level_and_an_old_level_clears_nothing(site):
    site.apply(readings(PEAK - 6, level_m=3.5, pumped_m3s=0.3)[-1])
    for number in range(PEAK - 5, PEAK + 45):
        site.apply(*readings(number, level_m=0)[:-1])
    assert "draw-down" in site.standing("pond")
    assert "days old" in site.states["pond"].notes["pond"]


def test_a_station_with_no_model_adds_its_gauged_flow(site):
    site.engine = Timeline(SITE.replace('["drain"]', '["drain", "seep"]')).engine
    *_, level = own = readings(PEAK - 5, level_m=3.5, pumped_m3s=1.5)
    seep = type(level)("seep", level.time, {"flow_m3s": 2.0}, level.received)
    site.apply(seep, *own)
    assert latest(site, "spill_probability_all_pumps") > 0.9
    assert latest(site, "inflow_m3s") == pytest.approx(DAYS[PEAK - 5].flow_m3s + 2)
    assert "All pumps together" in site.listed("draw-down")[0]["message"]


def test_a_pond_with_no_forecast_tells_a_person():
    site = Timeline(SITE)
    site.read(0, station="pond", level_m=2.0)
    assert "until drain has a flow forecast" in site.states["pond"].notes["pond"]
    site.tick(8 * 24 * 60)
    assert "no-signal" in site.standing("pond")


@pytest.mark.parametrize("seed", range(2))
def test_batching_and_restarts_change_nothing(site, before_the_peak, seed):
    random, inputs = Random(seed), []
    for number in range(PEAK - 5, PEAK + 3):
        own = readings(number, level_m=random.uniform(1, 4), pumped_m3s=random.uniform(0, 1.5))
        inputs += [*random.sample(own, len(own)), Tick(own[0].received)]
    parted = Timeline(SITE)
    parted.states = through_disk(before_the_peak)
    site.apply(*inputs)
    for first, end in pairwise([0, *sorted(random.sample(range(len(inputs)), 25)), None]):
        parted.apply(*inputs[first:end])
        parted.states = through_disk(parted.states)
    assert site.alarms("draw-down") and parted.events == site.events
    assert parted.states["pond"].pond == site.states["pond"].pond
