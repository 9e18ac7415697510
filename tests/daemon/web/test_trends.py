"""Trends, read from a record that the real store wrote."""

from contextlib import closing
from random import Random

import pytest

from minewater.core.events import Signals
from minewater.core.readings import Reading
from minewater.core.times import DAY_S
from minewater.daemon.store.database import Store
from minewater.daemon.trend import BUCKETS, TrendReader
from minewater.processors.engine import Outcome
from tests.support.record import compact
from tests.support.timeline import water

NOW = 20_000 * DAY_S


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path, {})) as store:
        yield store


@pytest.fixture
def reader(tmp_path):
    return TrendReader(tmp_path)


def record(store, *events, stored=NOW):
    store.checkpoint(Outcome(events=list(events)), stored)


def flow(ago_s, flow_m3s, station="sump", **facts):
    return Reading(station, NOW - ago_s, {"flow_m3s": flow_m3s}, **facts)


def flows(answer):
    return list(answer["series"]["flow_m3s"]["values"])


def test_thinning_keeps_peaks_troughs_and_flags(store, reader):
    random = Random(1)
    readings = [flow(ago_s, random.uniform(1, 2)) for ago_s in range(86_000, 0, -10)]
    readings[100].values["flow_m3s"], readings[5000].values["flow_m3s"] = 9.0, 0.1
    readings[7000].flags = {"flow_m3s": {"stuck": 3}}
    record(store, *readings, flow(5, 99.0, "other"), flow(6, 99.0, forecast=True))
    record(store, flow(2 * DAY_S, 99.0))

    series = reader.read("sump", DAY_S, NOW)["series"]["flow_m3s"]
    assert BUCKETS < len(series["times"]) <= 4 * (BUCKETS + 1)
    assert list(series["times"]) == sorted(set(series["times"]))
    assert (min(series["values"]), max(series["values"])) == (0.1, 9.0)
    assert series["times"][series["flags"].index(3)] == readings[7000].time
    assert series["times"][-1] == readings[-1].time


@pytest.mark.parametrize("watching", [True, False])
def test_a_correction_replaces_what_it_corrects(store, reader, watching):
    day = {"flow.predicted": 1.0, "flow.low": 0.5, "flow.high": 2.0, "freshet": 0.0}
    record(store, flow(60, 80.0), Signals("sump", NOW - DAY_S, day))
    if watching:
        reader.read("sump", 7 * DAY_S, NOW)
    record(store, flow(60, 0.8), Signals("sump", NOW - DAY_S, day | {"freshet": 1.0}))
    answer = reader.read("sump", 7 * DAY_S, NOW)
    assert flows(answer) == [0.8]
    assert answer["flow_days"] == [[NOW - DAY_S, 1, 0.5, 2, 1]]


def test_a_trend_joins_what_is_compacted_to_what_is_not(store, reader, tmp_path):
    record(store, flow(9000, 1.0), flow(8000, "<4"))
    compact(store, tmp_path)
    record(store, flow(0, 3.0), flow(9000, 0.5))
    assert flows(reader.read("sump", DAY_S, NOW)) == [0.5, 2, 3]
    assert flows(reader.read("sump", DAY_S, NOW + DAY_S - 8500, "flow_m3s")) == [2, 3]


def test_a_sample_sent_in_parts_is_one_point_on_the_piper_diagram(store, reader):
    ions = list(water("limestone").items())
    record(store, Reading("sump", NOW - 7200, dict(ions)))
    record(store, Reading("sump", NOW - 3600, dict(ions[:3])), Reading("sump", NOW, {"Cl": 5.0}))
    record(store, Reading("sump", NOW - 3600, dict(ions[3:])))
    for whole, in_parts in reader.read("sump", DAY_S, NOW)["piper_paths"]:
        assert whole == in_parts
