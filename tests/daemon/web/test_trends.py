"""Trends, read from a journal that the real store wrote."""

from contextlib import closing
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minewater.core.events import Signals
from minewater.core.readings import Reading, Rejected
from minewater.core.times import DAY_S
from minewater.daemon import trend_reader
from minewater.daemon.store.database import Store
from minewater.daemon.store.journal import events_of
from minewater.daemon.trend import BUCKETS
from minewater.daemon.trend_reader import TrendReader
from minewater.processors import renaming
from minewater.processors.engine import Outcome
from tests.support.timeline import water

NOW = 20_000 * DAY_S


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path, {})) as store:
        yield store


@pytest.fixture
def reader(tmp_path):
    return TrendReader(tmp_path, slice_s=60)


def record(store, *events, stored=NOW):
    store.checkpoint(Outcome(events=list(events)), stored)


def flow(ago_s, flow_m3s, station="sump", **facts):
    return Reading(station, NOW - ago_s, {"flow_m3s": flow_m3s}, **facts)


def flows(answer):
    return list(answer["series"]["flow_m3s"]["values"])


names = st.sampled_from(["sump", "sump-3", "type", "station", "reading", "水仓" * 20]) | st.text()
numbers = st.dictionaries(names, st.floats(allow_nan=False), max_size=3)
values = numbers | st.dictionaries(names, st.sampled_from(["<0.0001", ">2000"]), max_size=3)
events = (
    st.builds(Reading, names, st.just(NOW), values, forecast=st.booleans())
    | st.builds(Signals, names, st.just(NOW), numbers, names)
    | st.builds(Rejected, st.just("station"), names, names)
)


@settings(max_examples=50)
@given(st.lists(events, min_size=1, max_size=20))
def test_picking_a_station_out_of_a_row_equals_decoding_it_all(row):
    for station in {event.station for event in row}:
        wanted = [e for e in row if e.station == station and not isinstance(e, Rejected)]
        wanted = [renaming.of_reading(e) if isinstance(e, Reading) else e for e in wanted]
        assert list(events_of(station, msgspec.msgpack.encode(row))) == wanted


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


def test_a_long_journal_is_read_newest_first_and_no_row_twice(store, tmp_path, monkeypatch):
    read = []
    monkeypatch.setattr(trend_reader, "events_of", lambda *a: read.append(1) or events_of(*a))
    record(store, flow(3 * DAY_S, 9.0), stored=NOW - 3 * DAY_S)
    for hours in (3, 2, 1):
        record(store, flow(3600 * hours, float(hours)), stored=NOW - 3600 * hours)
    reader = TrendReader(tmp_path, slice_s=0)

    first = reader.read("sump", DAY_S, NOW)
    assert (flows(first), first["complete"], first["read_back_to"]) == ([1], False, NOW - 3600)
    record(store, flow(0, 0.0))
    answers = [reader.read("sump", DAY_S, NOW) for _ in range(4)]
    assert [flows(answer) for answer in answers] == [[1, 0], [2, 1, 0], *[[3, 2, 1, 0]] * 2]
    assert (answers[-1]["complete"], len(read)) == (True, 4)
    assert flows(reader.read("sump", DAY_S, NOW + DAY_S - 5400)) == [1, 0]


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


def test_a_journal_that_was_emptied_is_followed_from_its_new_start(store, reader):
    for ago_s in (9000, 8000):
        record(store, flow(ago_s, 1.0), stored=NOW - ago_s)
    assert flows(reader.read("sump", DAY_S, NOW)) == [1, 1]
    store.prune(NOW, 0.01, 1)
    record(store, flow(0, 2.0))
    assert flows(reader.read("sump", DAY_S, NOW)) == [2]


def test_a_sample_sent_in_parts_is_one_point_on_the_piper_diagram(store, reader):
    ions = list(water("limestone").items())
    record(store, Reading("sump", NOW - 7200, dict(ions)))
    record(store, Reading("sump", NOW - 3600, dict(ions[:3])), Reading("sump", NOW, {"Cl": 5.0}))
    record(store, Reading("sump", NOW - 3600, dict(ions[3:])))
    for whole, in_parts in reader.read("sump", DAY_S, NOW)["piper_paths"]:
        assert whole == in_parts
