"""The agent's guards against Faust, what its reports carry, and what the log leaves out."""

import asyncio
import logging
from types import SimpleNamespace

import pytest
from aiokafka.errors import KafkaConnectionError

from minewater.core.batch import batch_of
from minewater.core.inputs import Command, Start
from minewater.daemon.kafka import connection
from minewater.daemon.kafka.agent import PartitionAgent
from minewater.daemon.kafka.layout import Layout
from minewater.daemon.kafka.messages import (
    Envelope,
    Position,
    Report,
    Snapshot,
    decoded,
    pack,
    unpack,
)
from minewater.daemon.kafka.noise import filter_retries
from minewater.daemon.kafka.partition import Partition
from minewater.daemon.kafka.reconcile import Reconciler
from tests.daemon.kafka.test_partition import applied, flow
from tests.support.daemon import HIGH_INFLOW
from tests.support.timeline import ZERO, make_engine

OTHERS = [f"s{number}" for number in range(20)]
SITE = HIGH_INFLOW + "".join(f"[stations.{name}]\n" for name in OTHERS)


def new_partition(snapshot=None):
    engine = make_engine(SITE + '[kafka]\nbootstrap = "127.0.0.1:1"')
    return Partition(0, Layout(engine.site, 1), engine, "", snapshot or Snapshot())


def deliver(offsets, in_topic, failures=0):
    """Give the agent those messages as Faust might. Return its reports, and where it sought."""
    reports, sought, faults = [], [], iter(range(failures))

    async def seek(_, offset):
        sought.append(offset)

    async def first_offset(_, least):
        return min(offset for offset in in_topic if offset >= least)

    async def send_all(_, values):
        if values and next(faults, None) is not None:
            raise KafkaConnectionError
        reports.extend(unpack(value, Report) for value in values.get(0, ()))

    async def run():
        part = new_partition()
        broker = SimpleNamespace(
            settings=part.stations.engine.site.kafka, first_offset=first_offset
        )
        app, sender = SimpleNamespace(seek=seek), SimpleNamespace(send_all=send_all)
        agent = PartitionAgent(part, "w", app, broker, sender)
        for offset in offsets:
            value = pack(Envelope(batch_of([flow(offset, 0.0)])))
            await agent.take(SimpleNamespace(offset=offset, timestamp=ZERO, value=value))
        await agent._delivered()

    asyncio.run(run())
    return reports, sought


def test_messages_that_faust_repeats_or_skips_are_each_applied_once_and_in_order():
    reports, sought = deliver([0, 1, 0, 1, 3, 4, 2, 3, 4], range(5))
    assert (list(map(applied, reports)), sought) == ([[0], [1], [2], [3], [4]], [2])
    assert not any(report.for_console for report in reports)


def test_only_messages_that_the_topic_no_longer_has_are_lost():
    reports, sought = deliver([0, 5, 4, 5], [0, 4, 5])
    assert (list(map(applied, reports)), sought) == ([[0], [4], [5]], [1])
    assert [given.fault for report in reports for given in report.for_console] == [
        "3 messages of minewater.inputs/0 expired unread"
    ]


def test_a_report_that_the_broker_refuses_is_not_overtaken(monkeypatch):
    monkeypatch.setattr(connection, "RETRY_S", 0.01)
    assert list(map(applied, deliver([0, 1, 2], range(3), failures=2)[0])) == [[0], [1], [2]]


def step(part, second, *inputs, **more):
    """By default, a calm reading of every station."""
    inputs = inputs or [flow(second, 0.01, name) for name in ("sump", *OTHERS)]
    at = Position(part.position.offset + 1, round(1000 * (ZERO + second)))
    return part.apply(Envelope(batch_of(inputs), **more), at)[0]


def carried(report):
    return len(report.states), len(report.summaries), report.owes_values, report.owes_states


def test_a_station_is_sent_whole_for_an_alarm_and_each_minute_and_is_summarised_each_second():
    part = new_partition()
    assert carried(step(part, 0, Start(ZERO))) == (21, 0, False, False)
    assert carried(step(part, 0.1)) == (0, 0, True, True)
    assert list(step(part, 0.2, flow(0.2, 1.0)).states) == ["sump"]
    acknowledged = step(part, 0.3, Command(ZERO, "sump", "acknowledge", "Li", "high-inflow"))
    assert decoded(acknowledged.states)["sump"].handling["high-inflow"].acknowledged_by == "Li"
    assert carried(step(part, 0.4, flow(0.4, 0.02, "s1"))) == (0, 1, True, True)
    assert carried(step(part, 1, flow(1, 0.02, "s2"))) == (0, 19, False, True)
    assert carried(step(part, 60, flow(60, 0.02, "s2"))) == (20, 0, False, False)
    assert carried(step(part, 60.1, flow(60.1, 0.02, "s2"), wants_states=True))[0] == 21


@pytest.mark.parametrize("restarted", [False, True])
def test_values_are_not_lost_with_a_follow_up_that_the_console_drops_or_with_their_worker(
    restarted,
):
    part = new_partition()
    step(part, 0, Start(ZERO))
    step(part, 0.1)
    assert carried(part.follow_up(whole=False)) == (0, 21, False, True)
    assert carried(part.follow_up(whole=False)) == (0, 0, False, True)
    part = new_partition(part.snapshot()) if restarted else part
    assert len(step(part, 1, flow(1, 0.02)).summaries) == 21


def test_the_console_stores_no_summary_and_shows_none_whose_alarm_it_has_not_announced():
    part = new_partition()
    known = decoded(step(part, 0, Start(ZERO)).states)
    step(part, 1, flow(1, 1.0))  # this report is missed
    total = Reconciler(known, ZERO + 2)
    total.add(step(part, 2, flow(2, 1.0), flow(2, 0.02, "s1")))
    assert (list(total.shown), total.outcome().states) == (["s1"], {})
    total.add(part.follow_up(whole=True))
    assert [(alarm.station, alarm.state) for alarm in total.outcome().notices] == [
        ("sump", "raised")
    ]


def test_the_log_drops_the_libraries_retries_and_nothing_else(caplog, monkeypatch):
    for handler in logging.getLogger().handlers:
        monkeypatch.setattr(handler, "filters", [])
    filter_retries()
    logging.getLogger("aiokafka").error("Unable connect to node with id %s", 1)
    logging.getLogger("aiokafka.consumer").error("Request failed: GroupAuthorizationFailedError")
    logging.getLogger("minewater").error("cannot reach Kafka (KafkaConnectionError)")
    for error in KafkaConnectionError(), KeyError():
        logging.getLogger("asyncio").error("Task exception was never retrieved", exc_info=error)
    assert [record.name for record in caplog.records] == [
        "aiokafka.consumer",
        "minewater",
        "asyncio",
    ]
    assert caplog.records[-1].exc_info[0] is KeyError


@pytest.mark.parametrize(
    ("offset", "follow_up", "taken", "lost"),
    [
        (4, True, 0, 0),
        (5, False, 0, 0),
        (5, True, 1, 0),
        (6, False, 1, 0),
        (6, True, 1, 1),
        (7, False, 1, 1),
    ],
)
def test_the_console_takes_each_report_once_and_even_a_heartbeat_shows_one_to_be_missing(
    offset, follow_up, taken, lost
):
    total, report = Reconciler({}, ZERO), Report(position=Position(offset, 0), follow_up=follow_up)
    at = total.take(report, Position(5, 0), "events/0", lambda _: True)
    assert (at, len(total.for_console)) == (report.position if taken else None, lost)
