import asyncio
import sqlite3

import pytest

from minewater.core.readings import Reading
from minewater.daemon.runtime import Unavailable
from minewater.daemon.service import Daemon
from minewater.daemon.setup import Setup
from minewater.daemon.sinks import disk_alarm
from minewater.daemon.store.database import Store
from tests.support.daemon import HIGH_INFLOW
from tests.support.timeline import ZERO, make_site
from tests.support.vendors import PagerDuty, Vendor
from tests.support.waiting import free_port, until

FULL = "cannot write to the state folder: database or disk is full"


def test_a_disk_that_fills_and_frees_by_turns_is_one_alarm(tmp_path):
    watch = disk_alarm.DiskAlarm("Test", tmp_path, 0)
    faults = ["cannot reach Kafka", FULL, "", FULL, "", "", "", ""]
    steps = [watch.step(fault, 4.0 * turn) for turn, fault in enumerate(faults)]
    assert [(s.state, s.time) for s in steps if s] == [("raised", 4), ("cleared", 24)]


def test_it_clears_after_a_restart_and_only_once(tmp_path):
    raised = disk_alarm.DiskAlarm("Test", tmp_path, 0).step(FULL, ZERO + 0.123)
    cleared = disk_alarm.DiskAlarm("Test", tmp_path, ZERO + 60).step("", ZERO + 70)
    assert (cleared.state, cleared.raised_id) == ("cleared", raised.id)
    assert disk_alarm.DiskAlarm("Test", tmp_path, ZERO + 80).step("", ZERO + 99) is None


def test_every_channel_is_told_once_and_the_heartbeat_stops(
    opened, receiver, tmp_path, monkeypatch
):
    monkeypatch.setattr(disk_alarm, "STEADY_S", 0)
    pager, monitor = opened(PagerDuty()), opened(Vendor())
    pager.faults = [(503, {}, "")]
    site = make_site(
        f'[http]\nlisten = "127.0.0.1:{free_port()}"\n{HIGH_INFLOW}'
        f'[heartbeat]\nurl = "{monitor.url}"\nevery = "0.02s"\n'
        + pager.toml()
        + receiver.toml('roles = ["manager"]\n[roles.manager]')
    )
    site.about.state_dir = tmp_path

    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    async def soon(condition):
        await asyncio.to_thread(until, condition)

    async def story(daemon):
        async with daemon.running():
            await soon(lambda: len(monitor.times) > 1)
            with monkeypatch.context() as patch:
                patch.setattr(Store, "receive", full)
                with pytest.raises(Unavailable):
                    await daemon.submit([Reading("sump", ZERO, {"flow_m3s": 0.0}, ZERO)])
                await soon(lambda: pager.times)
                assert [alarm["rule"] for alarm in daemon.overview.listing(False)] == ["disk-full"]
                beats = len(monitor.times)
                await soon(lambda: pager.incidents)
                assert len(monitor.times) <= beats + 1
            await soon(lambda: not pager.incidents and len(monitor.times) > beats + 1)
            await soon(lambda: len(receiver.alarms) == 2)

    asyncio.run(story(Daemon(Setup(site))))
    assert receiver.steps() == [("disk-full", "raised"), ("disk-full", "cleared")]
    assert len(pager.texts) == 1
