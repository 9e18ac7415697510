"""The Kafka runtime's logic, with no broker and no clock."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from msgspec import msgpack

from minewater.core.batch import batch_of
from minewater.core.errors import UserError
from minewater.core.inputs import Start
from minewater.core.readings import Reading
from minewater.daemon.kafka import messages
from minewater.daemon.kafka.layout import Layout, fingerprint
from minewater.daemon.kafka.messages import (
    Envelope,
    Position,
    Report,
    Snapshot,
    decoded,
    encoded,
    pack,
    unpack,
)
from minewater.daemon.kafka.monitor import WorkerMonitor
from minewater.daemon.kafka.partition import Partition
from minewater.daemon.kafka.progress import Progress
from minewater.daemon.kafka.reconcile import Reconciler
from minewater.processors.state import StationState
from tests.support.daemon import HIGH_INFLOW, MODELS
from tests.support.timeline import FLOW_SITE, SOURCE_SITE, ZERO, Timeline, make_engine, make_site


def flow(second, value, station="sump"):
    return Reading(station, ZERO + second, {"flow_m3s": value}, ZERO + second)


def partition(text, station, snapshot=None, number=None):
    site = make_site(text)
    layout = Layout(site, 16)
    number = layout.home[station] if number is None else number
    engine = make_engine(text, stations=layout.stations(number))
    return Partition(number, layout, engine, fingerprint(site), snapshot or Snapshot()), number


def routed(*offsets, appended_ms=0):
    inputs = batch_of(flow(n, float(n % 2)) for n in offsets)
    sources = np.array([(n, appended_ms + n) for n in offsets])
    (value,) = Layout(make_site(HIGH_INFLOW), 1).envelopes(inputs, None, "readings/0", sources)
    return unpack(value, Envelope)


def applied(report):
    return [event.time - ZERO for event in report.events if isinstance(event, Reading)]


def test_flow_stations_live_with_their_weather_even_in_a_chain_or_ring():
    pairs = {"a": "met", "b": "a", "x": "y", "y": "x", "z": "y"}
    tables = [f'[stations.{s}]\nflow_model = "m"\nweather = "{w}"\n' for s, w in pairs.items()]
    home = Layout(make_site("[stations.met]\n" + "".join(tables)), 256).home
    assert home["met"] == home["a"] == home["b"] != home["x"] == home["y"] == home["z"]


def test_a_message_routed_twice_is_applied_once_even_across_a_snapshot():
    first, _ = partition(HIGH_INFLOW, "sump")
    assert applied(first.apply(routed(0, 1, 2), Position(0, 0))[0]) == [0, 1, 2]
    second, _ = partition(HIGH_INFLOW, "sump", unpack(pack(first.snapshot()), Snapshot))
    assert applied(second.apply(routed(1, 2, 3), Position(1, 0))[0]) == [3]


def test_a_readings_topic_made_anew_is_not_taken_for_repeats():
    part, _ = partition(HIGH_INFLOW, "sump")
    part.apply(routed(5), Position(0, 0))
    assert applied(part.apply(routed(0, appended_ms=1000), Position(1, 0))[0]) == [0]


def test_a_station_that_gains_a_weather_station_takes_its_alarm_and_backlog_along():
    rule = HIGH_INFLOW.replace("[stations.sump]", "")
    old, old_number = partition("[stations.drain]" + rule, "drain")
    old.apply(Envelope(batch_of([flow(0, 1.0, "drain")])), Position(0, 0))
    old, _ = partition(FLOW_SITE + rule, "drain", old.snapshot(), old_number)
    new, new_number = partition(FLOW_SITE + rule, "drain")
    assert new_number != old_number

    left, onward = old.apply(
        Envelope(batch_of([Start(ZERO), flow(1, 0.0, "drain")])), Position(1, 0)
    )
    assert (left.events, old.stations.states) == ([], {})
    (moving,) = onward[new_number]
    arrived, again = (new.apply(unpack(moving, Envelope), Position(n, 0))[0] for n in (0, 1))
    assert [(alarm.rule, alarm.state) for alarm in arrived.notices] == [("high-inflow", "cleared")]
    assert again.events == []


def test_a_later_format_stops_the_worker_and_is_not_thrown_away():
    with pytest.raises(UserError, match="upgrade"):
        unpack(b"\0minewater\0\x63", Envelope)


def told(known, *parts):
    total = Reconciler(known, ZERO + 99)
    for part in parts:
        total.add(Report(events=part.events, notices=part.notices, states=encoded(part.states)))
    return [alarm.state for alarm in total.outcome().notices]


def test_the_console_tells_of_what_it_missed_and_of_nothing_twice():
    line = Timeline(HIGH_INFLOW)
    engine = line.engine
    raised = engine.apply(line.states, [flow(0, 1.0)])
    still = engine.apply(raised.states, [flow(1, 1.0)])
    cleared = engine.apply(still.states, [flow(2, 0.0)])
    calm = engine.apply(cleared.states, [flow(3, 0.0)])
    assert told({}, raised, still, cleared, calm) == ["raised", "cleared"]
    assert told({}, still) == ["raised"]
    assert told(raised.states, calm) == ["cleared"]
    assert told(raised.states, engine.apply({}, [Start(ZERO + 9), flow(9, 0.0)])) == []


def test_the_fingerprint_follows_rules_and_models_but_not_where_they_lie(tmp_path):
    copy = shutil.copytree(MODELS / "source", tmp_path / "copy")
    moved = make_site(SOURCE_SITE.replace('"source"', f'"{copy}"'))
    usual = fingerprint(make_site(SOURCE_SITE))
    assert fingerprint(moved) == usual != fingerprint(make_site(SOURCE_SITE + 'for = "1m"'))
    (copy / "model.json").write_text("{}")
    assert fingerprint(moved) != usual


def test_timers_wait_for_the_readings_that_were_already_written():
    progress = Progress(0)
    progress.observe(1, {0: 10}, {0: 10})
    progress.observe(2, {0: 50}, {0: 20})
    progress.observe(3, {0: 90}, {0: 40})
    assert progress.done_until == 1
    progress.observe(4, {0: 99}, {0: 60})
    assert (progress.done_until, progress.stuck(since=4)) == (2, [])
    progress.observe(70, {0: 99}, {0: 60})
    assert progress.stuck(since=10) == [0]


def test_a_partition_that_heartbeats_but_does_not_move_is_stalled():
    monitor = WorkerMonitor("same", 60, now=0)

    def alarm(now, done):
        monitor.heard(0, Report("w", "same"), now)
        monitor.applied.observe(now, {0: 9}, {0: done})
        monitor.polled_at = now
        return monitor.status(now).alarms["stalled"]

    assert monitor.status(1).alarms["stalled"] is None
    assert [alarm(2, 3), alarm(50, 3)] == ["", ""]
    assert "partitions [0]" in alarm(70, 3)
    assert alarm(71, 4) == ""


def test_a_worker_with_an_old_site_file_retires_nothing_and_owns_up_to_a_new_station():
    new_text = HIGH_INFLOW + "[stations.new]"
    new, number = partition(new_text, "sump")
    start = batch_of([Start(ZERO)])
    new.apply(Envelope(start, console_setup=fingerprint(make_site(new_text))), Position(0, 0))
    new.apply(Envelope(batch_of([flow(0, 1.0)])), Position(1, 0))

    old, _ = partition("[stations.sump]", "sump", new.snapshot(), number)
    report, _ = old.apply(Envelope(batch_of([*start, flow(1, 1.0, "new")])), Position(2, 0))
    assert report.notices == []
    assert [(given.cause, given.station) for given in report.for_console] == [("station", None)]

    agreed = Envelope(start, console_setup=fingerprint(make_site("[stations.sump]")))
    assert "high-inflow" in old.stations.states["sump"].watches
    old.apply(agreed, Position(3, 0))
    assert "high-inflow" not in old.stations.states["sump"].watches


def test_state_that_arrives_after_its_readings_keeps_its_alarm():
    line = Timeline(HIGH_INFLOW)
    line.flows(1.0)
    part, _ = partition(HIGH_INFLOW, "sump")
    early = [Start(ZERO + 5), Reading("sump", ZERO + 9, {"level_m": 2.0}, ZERO + 9)]
    part.apply(Envelope(batch_of(early)), Position(0, 0))
    for arriving in (line.states["sump"], StationState()):
        part.apply(Envelope(adopt=encoded({"sump": arriving})), Position(1, 0))
        state = part.stations.states["sump"]
        assert (set(state.measured), set(state.standing)) == (
            {"flow_m3s", "level_m"},
            {"high-inflow"},
        )


def test_a_large_message_and_a_large_report_are_cut_up_and_still_count_once(monkeypatch):
    monkeypatch.setattr(messages, "REPORT_BYTES", 5000)
    monkeypatch.setattr("minewater.daemon.kafka.layout.ENVELOPE_WORK", 2000)
    inputs, sources = batch_of(flow(n, 0.0) for n in range(4500)), np.tile([7, 0], (4500, 1))
    cut = Layout(make_site(HIGH_INFLOW), 1).envelopes(inputs, None, "readings/0", sources)
    part, _ = partition(HIGH_INFLOW, "sump")
    seen, seconds = Position(), []
    for offset, value in enumerate(cut[:2] + cut):
        parts = messages.pack_in_parts(part.apply(unpack(value, Envelope), Position(offset, 0))[0])
        assert max(map(len, parts)) < 5000
        assert offset or len(parts) > 2
        for report in (unpack(piece, Report) for piece in parts[:2] + parts):
            if not seen.covers(report.position):
                seen, seconds = report.position, seconds + applied(report)
    assert (len(cut), seconds) == (3, list(range(4500)))


@pytest.mark.parametrize("number", [1, 2, 3])
def test_what_a_release_left_unread_in_the_topics_is_taken_once(number):
    """Each file holds messages as that format's release packed them."""
    left = msgpack.decode(
        (Path(__file__).parent / f"released/format-{number}.msgpack").read_bytes()
    )
    assert unpack(left["beat"], Report) == Report("w", "f")
    report = unpack(left["report"], Report)
    assert (applied(report), [alarm.state for alarm in report.notices]) == ([0], ["raised"])
    assert list(decoded(report.states)["sump"].standing) == ["high-inflow"]
    assert [given.fault for given in report.for_console] == ["gone"]

    part, _ = partition(HIGH_INFLOW, "sump")
    reports = [
        part.apply(unpack(left[name], Envelope), Position(offset, int(1000 * ZERO)))[0]
        for offset, name in enumerate(["moving", "routed"] * 2)
    ]
    assert list(map(applied, reports)) == [[1], [2, 3], [], []]
    assert [alarm.state for report in reports for alarm in report.notices] == ["cleared"]
    assert [given.reason for report in reports for given in report.for_console] == ["bad"]
    assert part.stations.states["sump"].measured["SO4"] == (ZERO + 3, 9)
