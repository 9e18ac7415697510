"""Trends, read from a record that the real store wrote."""

from contextlib import closing
from random import Random

import pytest

from minewater.core.events import Signals
from minewater.core.readings import Reading
from minewater.core.times import DAY_S
from minewater.daemon import trend
from minewater.daemon.store.database import Store
from minewater.daemon.trend import BUCKETS, Period, TrendReader
from minewater.processors.engine import Outcome
from tests.support.long_record import EVERY_S, fill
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


def last(span_s):
    return Period(NOW - span_s, NOW + 1)


def flows(answer):
    return list(answer["series"]["flow_m3s"]["values"])


def test_thinning_keeps_peaks_troughs_and_flags(store, reader):
    random = Random(1)
    readings = [flow(ago_s, random.uniform(1, 2)) for ago_s in range(86_000, 0, -10)]
    readings[100].values["flow_m3s"], readings[5000].values["flow_m3s"] = 9.0, 0.1
    readings[7000].flags = {"flow_m3s": {"stuck": 3}}
    record(store, *readings, flow(5, 99.0, "other"), flow(6, 99.0, forecast=True))
    record(store, flow(2 * DAY_S, 99.0))

    series = reader.read("sump", last(DAY_S), NOW)["series"]["flow_m3s"]
    assert BUCKETS < len(series["times"]) <= 4 * (2 * BUCKETS + 1)
    assert list(series["times"]) == sorted(set(series["times"]))
    assert (min(series["values"]), max(series["values"])) == (0.1, 9.0)
    assert series["times"][series["flags"].index(3)] == readings[7000].time
    assert series["times"][-1] == readings[-1].time


@pytest.mark.parametrize("watching", [True, False])
def test_a_correction_replaces_what_it_corrects(store, reader, watching):
    day = {"flow.predicted": 1.0, "flow.low": 0.5, "flow.high": 2.0, "freshet": 0.0}
    record(store, flow(60, 80.0), Signals("sump", NOW - DAY_S, day))
    if watching:
        reader.read("sump", last(7 * DAY_S), NOW)
    record(store, flow(60, 0.8), Signals("sump", NOW - DAY_S, day | {"freshet": 1.0}))
    answer = reader.read("sump", last(7 * DAY_S), NOW)
    assert flows(answer) == [0.8]
    assert answer["flow_days"] == [[NOW - DAY_S, 1, 0.5, 2, 1]]


def test_a_trend_joins_what_is_compacted_to_what_is_not(store, reader, tmp_path):
    record(store, flow(9000, 1.0), flow(8000, "<4"))
    compact(store, tmp_path)
    record(store, flow(0, 3.0), flow(9000, 0.5))
    assert flows(reader.read("sump", last(DAY_S), NOW)) == [0.5, 4, 3]
    assert reader.read("sump", None, NOW)["series"]["flow_m3s"]["bounds"] == [0, 1, 0]
    assert flows(reader.read("sump", last(8500), NOW, "flow_m3s")) == [4, 3]


def test_a_sample_sent_in_parts_is_one_point_on_the_piper_diagram(store, reader):
    ions = list(water("limestone").items())
    record(store, Reading("sump", NOW - 7200, dict(ions)))
    record(store, Reading("sump", NOW - 3600, dict(ions[:3])), Reading("sump", NOW, {"Cl": 5.0}))
    record(store, Reading("sump", NOW - 3600, dict(ions[3:])))
    for whole, in_parts in reader.read("sump", last(DAY_S), NOW)["piper_paths"]:
        assert whole == in_parts


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(trend, "READ_CELLS", 20_000)


def whole(reader, period=None):
    while not (answer := reader.read("sump", period, NOW))["complete"]:
        pass
    return answer["series"]


def test_blocks_give_what_the_record_itself_would_at_every_scale(tmp_path, reader, monkeypatch):
    fill(tmp_path, "sump", NOW, 2, spikes={40_000: 1240.0, 40_001: 1200.0})
    halves_s = [2.0**power for power in range(11, 27, 3)]
    middle_s = (NOW - 40_000 * EVERY_S) // 1024 * 1024
    periods = [Period((middle_s // s - 1) * s, (middle_s // s + 2) * s) for s in halves_s]
    monkeypatch.setattr(trend, "READ_CELLS", 10**9)
    direct = [whole(reader, period) for period in periods]
    monkeypatch.setattr(trend, "READ_CELLS", 20_000)
    assert [whole(reader, period) for period in periods] == direct
    for series in direct:
        assert (min(series["level_m"]["values"]), max(series["level_m"]["values"])) == (1200, 1240)
    assert [series["level_m"]["thinned"] for series in direct] == [False] * 3 + [True] * 3


def test_a_kept_block_follows_a_correction_and_a_late_upload(tmp_path, reader, small_blocks):
    fill(tmp_path, "sump", NOW, 1, spikes={9000: 1240.0})
    assert max(whole(reader)["level_m"]["values"]) == 1240
    with closing(Store(tmp_path, {})) as store:
        for ago_s, level_m, peak_m in ((9000 * EVERY_S, 1235.0, 1235), (2e7 + 1, 1250.0, 1250)):
            record(store, Reading("sump", NOW - ago_s, {"level_m": level_m}))
            assert max(whole(reader)["level_m"]["values"]) == peak_m
            compact(store, tmp_path, 5e9)
            assert max(whole(reader)["level_m"]["values"]) == peak_m


def test_a_slow_read_comes_in_parts_even_with_little_memory(
    tmp_path, reader, small_blocks, monkeypatch
):
    fill(tmp_path, "sump", NOW, 1)
    at_once = whole(TrendReader(tmp_path))
    monkeypatch.setattr(trend, "PATIENCE_S", -1)
    monkeypatch.setattr(trend, "KEPT_BYTES", 600_000)
    first, *_, final = [reader.read("sump", None, NOW) for _ in range(12)]
    assert not first["complete"]
    assert first["series"]["pH"]["times"][-1] == NOW
    assert final["complete"]
    assert final["series"] == at_once


def test_a_high_detection_limit_hides_no_measured_peak(store, reader):
    readings = [flow(ago_s, 1.0) for ago_s in range(20_000, 0, -1)]
    readings[500:503] = [flow(19_500, "<10"), flow(19_499, 5.0), flow(19_498, ">7")]
    record(store, *readings)
    series = reader.read("sump", last(DAY_S), NOW)["series"]["flow_m3s"]
    assert {(10, 1), (5, 0), (7, 2)} < set(zip(series["values"], series["bounds"], strict=True))


def test_unknown_water_has_no_source_and_a_guess_hides_no_answer(store, reader):
    def answer(ago_s, **marks):
        own = {"probability.goaf": 0.9, "share.goaf": 0.8, "unknown": 0.0} | marks
        return Signals("sump", NOW - ago_s, {f"source.{name}": v for name, v in own.items()})

    record(store, answer(300), answer(200, unknown=1.0), answer(100, thin=1.0))
    for span_s, ago_s in ((400, 300), (250, 100)):
        series = reader.read("sump", last(span_s), NOW)["series"]
        assert series["source.probability.goaf"]["times"] == [NOW - ago_s]
        assert series["source.share.goaf"]["times"] == [NOW - ago_s]


def test_stacked_shares_keep_each_others_peaks(store, reader):
    random, answers = Random(2), []
    for ago_s in range(5000, 0, -1):
        goaf, limestone = random.uniform(0, 0.1), 0.7 if ago_s == 777 else random.uniform(0, 0.1)
        shares = {"goaf": goaf, "limestone": limestone, "surface": 1 - goaf - limestone}
        values = {f"source.share.{name}": share for name, share in shares.items()}
        answers.append(Signals("sump", NOW - ago_s, values))
    record(store, *answers)
    series = reader.read("sump", last(DAY_S), NOW)["series"]
    assert max(series["source.share.limestone"]["values"]) == 0.7
    assert series["source.share.goaf"]["times"] == series["source.share.surface"]["times"]
    assert series["source.share.goaf"]["thinned"]


def test_a_day_that_began_before_the_period_has_its_flow(store, reader):
    record(store, Signals("sump", NOW - DAY_S / 2, {"flow.predicted": 1.0}))
    days = reader.read("sump", last(3600), NOW, with_days=True)["flow_days"]
    assert days == [[NOW - DAY_S / 2, 1, None, None, None]]


def test_a_damaged_file_is_told_each_time(tmp_path, reader, small_blocks):
    fill(tmp_path, "sump", NOW, 1)
    for path in tmp_path.glob("record/values/*"):
        path.write_bytes(b"no")
    assert [reader.read("sump", None, NOW)["damaged"] for _ in range(2)] == [True, True]
