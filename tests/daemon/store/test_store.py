import asyncio
import sqlite3
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from minewater.core.errors import UserError
from minewater.core.inputs import Command, Tick
from minewater.core.readings import Reading
from minewater.core.times import DAY_S
from minewater.daemon import embedded
from minewater.daemon.embedded import Embedded
from minewater.daemon.overview import Overview
from minewater.daemon.runtime import Unavailable
from minewater.daemon.self_check import self_check
from minewater.daemon.store import record
from minewater.daemon.store.database import Store
from minewater.daemon.store.disk import Disk
from minewater.daemon.store.journal import read_journal
from minewater.daemon.store.outbox import INFLUXDB, Addressee
from minewater.daemon.store.schema import DATABASE
from minewater.processors.engine import Outcome
from tests.support.daemon import HIGH_INFLOW
from tests.support.timeline import ZERO, Timeline, caught_up, make_engine
from tests.support.waiting import until

BREACH = Reading("sump", ZERO, {"flow_m3s": 1.0}, ZERO)


@pytest.fixture
def store(tmp_path):
    opened = Store(tmp_path, dict.fromkeys([INFLUXDB, "hook"], Addressee()))
    yield opened
    opened.close()


def apply_next(line, store):
    seq, inputs = store.unapplied()[0]
    store.commit(seq, outcome := line.engine.apply(line.states, inputs), ZERO)
    store.checkpoint(Outcome(outcome.states), ZERO)


def test_a_batch_commits_whole_or_not_at_all(store, tmp_path):
    store.receive([BREACH], 10)
    with sqlite3.connect(tmp_path / DATABASE) as db:
        db.execute("CREATE TRIGGER x BEFORE INSERT ON outbox BEGIN SELECT RAISE(FAIL, 'x'); END")
    with pytest.raises(sqlite3.IntegrityError):
        apply_next(Timeline(HIGH_INFLOW), store)
    assert store.unapplied()[0].inputs == [BREACH]
    assert (store.states(), list(read_journal(tmp_path, False))) == ({}, [])


def test_what_was_acknowledged_is_applied_at_the_next_start(store):
    store.receive([BREACH], 10)
    outcomes = []
    runtime = Embedded(Timeline(HIGH_INFLOW).engine, Disk(store), lambda: ZERO, outcomes.append)
    asyncio.run(runtime.start())
    assert [alarm.rule for outcome in outcomes for alarm in outcome.notices] == ["high-inflow"]
    assert store.unapplied() == []


def crashed_after(store, text, flows):
    """Start, apply each flow by itself, and stop with no checkpoint. Return what was said."""
    outcomes, applied = [], asyncio.Event()

    def on_outcome(outcome):
        outcomes.append(outcome)
        applied.set()

    runtime = Embedded(make_engine(text), Disk(store), lambda: ZERO, on_outcome)

    async def live():
        await runtime.start()
        running = asyncio.create_task(runtime.run())
        for minute, flow_m3s in flows:
            time = ZERO + 60 * minute
            applied.clear()
            await runtime.submit([Reading("sump", time, {"flow_m3s": flow_m3s}, time)])
            await applied.wait()
        running.cancel()

    asyncio.run(live())
    return runtime.states, [alarm.state for outcome in outcomes for alarm in outcome.notices]


def test_a_crash_between_checkpoints_loses_no_state_and_repeats_no_event(store, tmp_path):
    before, told = crashed_after(store, HIGH_INFLOW, enumerate([0.0, 1.0, 0.0, 1.0, 0.9]))
    assert (told, len(list(store.since_checkpoint()))) == (["raised", "cleared", "raised"], 6)
    journal = list(read_journal(tmp_path, False))
    after, told = crashed_after(store, HIGH_INFLOW, [])
    after["sump"].cadence["restarted_at"] = float("nan")
    assert (after["sump"], told) == (caught_up(before)["sump"], [])
    assert list(read_journal(tmp_path, False)) == journal


@pytest.mark.parametrize(
    ("limit", "flows", "told"),
    [
        ("2", [0.0, 1.0], ["cleared"]),  # it would not have raised, but people heard that it did
        ("0.041", [0.0, 0.045], ["raised", "cleared"]),
    ],
)
def test_a_crash_and_a_changed_limit_leave_no_alarm_untold(store, limit, flows, told):
    crashed_after(store, HIGH_INFLOW, enumerate(flows))
    assert crashed_after(store, HIGH_INFLOW.replace("0.05", limit), [(9, 0.0)])[1] == told


@pytest.mark.parametrize("failures", [0, 1])
def test_posts_gather_behind_a_busy_engine_and_a_failed_commit_or_a_crash_changes_nothing(
    store, tmp_path, monkeypatch, failures
):
    engine, freed, sizes, told = make_engine(HIGH_INFLOW), threading.Event(), [], []
    runtime = Embedded(engine, Disk(store), lambda: ZERO, lambda done: told.extend(done.notices))
    apply, commit, faults = engine.apply_guarded, store.commit, iter(range(failures))

    def held(states, inputs):
        freed.wait(60)
        sizes.append(len(inputs))
        return apply(states, inputs)

    def failing(*arguments):
        if next(faults, None) is not None:
            raise sqlite3.OperationalError("database or disk is full")
        commit(*arguments)

    async def live():
        await runtime.start()
        engine.apply_guarded, store.commit = held, failing
        running = asyncio.create_task(runtime.run())
        for n in range(7):
            await runtime.submit([Reading("sump", ZERO - 9 + n, {"flow_m3s": 1.0 - n % 2}, ZERO)])
        freed.set()
        await asyncio.to_thread(until, lambda: len(told) >= 7)
        running.cancel()

    monkeypatch.setattr(embedded, "BATCH_INPUTS", 3)
    monkeypatch.setattr(embedded, "GATHER_INPUTS", 1)
    monkeypatch.setattr(embedded, "DISK_RETRY_S", 0.01)
    asyncio.run(live())
    assert max(sizes) == 3
    assert [alarm.state for alarm in told] == ["raised", "cleared"] * 3 + ["raised"]
    assert list(read_journal(tmp_path, True)) == told
    after, again = crashed_after(store, HIGH_INFLOW, [])
    assert (after["sump"].watches, again) == (caught_up(runtime.states)["sump"].watches, [])


def test_overload_is_refused_rather_than_queued(store, monkeypatch):
    monkeypatch.setattr(embedded, "MAX_WAITING_INPUTS", 2)
    runtime = Embedded(Timeline(HIGH_INFLOW).engine, Disk(store), lambda: ZERO, lambda _: None)

    async def flood():
        requests = [runtime.submit([BREACH]) for _ in range(3)]
        answers = asyncio.gather(*requests, return_exceptions=True)
        running = asyncio.create_task(runtime.run())
        await answers
        runtime.stop()
        await running
        return [type(answer) for answer in answers.result()]

    assert asyncio.run(flood()) == [type(None), type(None), Unavailable]


def keep_up(line, store, day, fault):
    courier = SimpleNamespace(sink=SimpleNamespace(key=INFLUXDB, name=INFLUXDB))
    courier.fault, courier.set_aside = fault, 0
    courier.overdue = courier.reported = bool(fault)
    overview = Overview(line.engine.rulebook, lambda: line.states)
    line.apply(
        *asyncio.run(self_check(overview, Disk(store), [courier], [], {}, ZERO + day * DAY_S))
    )
    return line.standing("(site)") if "(site)" in line.states else set()


def test_old_alarms_leave_the_journal_unless_they_stand_or_are_undelivered(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "PRUNE_STEPS", 2)
    line = Timeline(HIGH_INFLOW)
    with closing(Store(tmp_path, {"hook": Addressee()})) as store:
        flows = [Reading("sump", ZERO + n, {"flow_m3s": 1.0 - n % 2}, ZERO + n) for n in range(5)]
        store.receive(flows, 10)
        apply_next(line, store)

        def kept(day):
            for _ in range(3):
                store.prune_alarms(ZERO + (day - 100) * DAY_S)
            return [alarm.time - ZERO for alarm in read_journal(tmp_path, True)]

        assert kept(101) == [0, 1, 2, 3, 4]
        store.outbox.delivered([parcel.seq for parcel in store.outbox.parcels("hook", 0)])
        assert kept(99) == [0, 1, 2, 3, 4]
        assert kept(101) == [4]


def test_a_rule_for_all_stations_whose_signal_none_sends_is_an_alarm(store):
    line = Timeline(HIGH_INFLOW)
    assert keep_up(line, store, 6, "") == set()
    assert keep_up(line, store, 8, "") == {"no-signal"}
    line.flows(0)
    assert keep_up(line, store, 9, "") == set()


def test_a_later_format_or_a_damaged_file_is_refused_untouched(tmp_path):
    with sqlite3.connect(tmp_path / DATABASE) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="has format 99"):
        Store(tmp_path, {})
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / DATABASE).write_text("not a database" * 99)
    with pytest.raises(UserError, match="restore it"):
        Store(tmp_path / "other", {})
    assert (tmp_path / "other" / DATABASE).read_text() == "not a database" * 99


def test_a_webhook_added_later_is_not_told_of_a_raise_whose_clear_it_missed(tmp_path):
    line = Timeline(HIGH_INFLOW)
    for sinks, flow_m3s in ((["old"], 1.0), ([], 0.0)):
        with closing(Store(tmp_path, dict.fromkeys(sinks, Addressee()))) as store:
            store.receive([Reading("sump", ZERO - flow_m3s, {"flow_m3s": flow_m3s}, ZERO)], 10)
            apply_next(line, store)
            line.states = store.states()
    with closing(Store(tmp_path, {"new": Addressee()})) as store:
        assert store.backlogs() == {}


@pytest.mark.parametrize("acknowledged", [False, True])
def test_a_new_channel_hears_once_of_an_alarm_that_nobody_has_answered(tmp_path, acknowledged):
    answer = [Command(ZERO, "sump", "acknowledge", "Li", "high-inflow")] * acknowledged
    with closing(Store(tmp_path, {"dead": Addressee()})) as store:
        store.receive([BREACH, *answer], 10)
        apply_next(Timeline(HIGH_INFLOW), store)
    for _ in range(2):
        with closing(Store(tmp_path, dict.fromkeys(["dead", "new"], Addressee()))) as store:
            assert len(store.outbox.parcels("new", 0)) == (not acknowledged)


def test_a_crash_and_a_removed_rule_or_station_neither_stop_a_start_nor_alarm(store):
    line = Timeline(HIGH_INFLOW)
    shelve = Command(ZERO, "sump", "shelve", "Li", "high-inflow", until=ZERO + 3)
    store.receive([shelve], 10)
    apply_next(line, store)
    line.states = store.states()
    readings = [Reading("old", ZERO + n, {"x": 1.0}, ZERO) for n in range(12)]
    store.receive([Tick(ZERO + 4), *readings], 99)
    store.commit(store.unapplied()[0].seq, Outcome(), ZERO)
    assert crashed_after(store, "[stations.sump]", [])[1] == []


def test_the_feed_alarm_stops_naming_a_feed_that_is_mended(store):
    def keep_up_with(**faults):
        for feed in feeds:
            feed.fault, feed.overdue = faults.get(feed.name, ("", False))
        line.apply(*asyncio.run(self_check(line.overview(), Disk(store), [], feeds, {}, ZERO)))
        return line.states["(site)"].standing["feed"].message

    line = Timeline(HIGH_INFLOW)
    feeds = [SimpleNamespace(name=name, tried=True, reported=False) for name in ("mqtt", "lab")]
    assert keep_up_with(mqtt=("down", True), lab=("gone", True)) == "mqtt: down; lab: gone"
    assert keep_up_with(lab=("gone", True)) == "lab: gone"
    assert keep_up_with(mqtt=("refused", False)) == "mqtt: refused"
    assert line.told("feed") == ["raised"]
