"""What systemd would hear, on a socket of the test's own."""

import asyncio
import os
import socket
import sqlite3
import threading
import uuid

import pytest

from minewater.core.readings import Reading
from minewater.daemon import embedded, watchdog
from minewater.daemon.service import Daemon
from minewater.daemon.setup import Setup
from minewater.daemon.store.database import Store
from minewater.processors.engine import Engine
from minewater.site.file import load_site
from tests.support.daemon import HIGH_INFLOW, reading
from tests.support.waiting import http

ALIVE = "WATCHDOG=1\nSTATUS=watching"


@pytest.fixture
def systemd():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.settimeout(30)
        yield listener


@pytest.fixture
def watched(tmp_path, monkeypatch):
    """Runs a story beside a daemon. Its `hear` gives what was said over the next few looks."""
    (tmp_path / "site.toml").write_text('[site]\nname = "Test mine"\n' + HIGH_INFLOW)
    daemon, said, looks = Daemon(Setup(load_site(tmp_path))), [], asyncio.Queue()
    monkeypatch.setenv("WATCHDOG_USEC", "8000")
    monkeypatch.delenv("WATCHDOG_PID", raising=False)
    monkeypatch.setattr(watchdog, "notify", said.append)

    async def current():
        looks.put_nowait(None)
        return daemon

    async def hear():
        said.clear()
        while not looks.empty():
            looks.get_nowait()
        for _ in range(20):
            await looks.get()
        return set(said)

    async def run(story):
        async with asyncio.timeout(120), daemon.running():
            task = asyncio.create_task(watchdog.keep_alive(current))
            await hear_until(hear, {ALIVE})
            await story(daemon, hear)
            task.cancel()

    return lambda story: asyncio.run(run(story))


async def hear_until(hear, wanted):
    while await hear() != wanted:
        pass


def gaugings(daemon, count):
    now = daemon.clock()
    return [Reading("sump", now - count + n, {"flow_m3s": 0.01}, now) for n in range(count)]


def test_systemd_hears_ready_then_signs_of_life_through_a_reload_then_stopping(daemon, systemd):
    name = f"minewater-test-{uuid.uuid4().hex}"
    systemd.bind(f"\0{name}")
    running = daemon(HIGH_INFLOW, env={"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "200000"})
    assert [systemd.recv(999).decode() for _ in range(3)] == ["READY=1", ALIVE, ALIVE]
    assert http(f"{running.url}/api/commands/reload", {})[0] == 200
    assert running.post(reading(0, flow_m3s=1))[0] == 200
    assert {systemd.recv(999).decode() for _ in range(15)} == {ALIVE}  # and its queue has room
    running.process.terminate()
    while (message := systemd.recv(999).decode()) != "STOPPING=1":
        assert message == ALIVE
    assert running.process.wait() == 0


def test_a_socket_may_be_a_path_and_a_missing_one_stops_nothing(systemd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    watchdog.notify("STATUS=unheard")
    systemd.bind("notify")
    watchdog.notify("READY=1")
    assert systemd.recv(999) == b"READY=1"


def test_the_watchdog_of_another_process_is_left_alone(monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "8000")
    monkeypatch.setenv("WATCHDOG_PID", str(os.getppid()))
    asyncio.run(watchdog.keep_alive(lambda: pytest.fail("it looked at the daemon")))


@pytest.mark.parametrize("part", [(Engine, "apply_guarded"), (Store, "backlogs")])
def test_a_hung_engine_or_store_stops_the_signs_of_life(watched, monkeypatch, part):
    hung, freed, work = threading.Event(), threading.Event(), getattr(*part)

    def hang(*arguments):
        hung.set()
        freed.wait(60)
        return work(*arguments)

    async def story(daemon, hear):
        monkeypatch.setattr(*part, hang)
        post = asyncio.create_task(daemon.submit(gaugings(daemon, 1)))
        await asyncio.to_thread(hung.wait)
        await hear()  # what was already under way
        heard = await hear()
        freed.set()
        assert heard == set()
        await post
        await hear_until(hear, {ALIVE})

    watched(story)


def test_a_runtime_that_takes_no_turns_stops_them_too(watched, monkeypatch):
    async def story(daemon, hear):
        held, freed, turn = asyncio.Event(), asyncio.Event(), embedded.Embedded._turn

        async def wait_first(runtime):
            held.set()
            await freed.wait()
            await turn(runtime)

        monkeypatch.setattr(embedded.Embedded, "_turn", wait_first)
        await held.wait()
        for _ in range(2):  # what was already under way
            await daemon.health()
            await hear()
        assert await hear() == set()
        freed.set()
        await hear_until(hear, {ALIVE})

    watched(story)


def test_a_long_upload_is_progress_batch_by_batch(watched, monkeypatch):
    turns, waiting, work = threading.Semaphore(0), threading.Semaphore(0), Engine.apply_guarded

    def one_at_a_time(*arguments):
        waiting.release()
        turns.acquire(timeout=60)
        return work(*arguments)

    async def story(daemon, hear):
        monkeypatch.setattr(embedded, "BATCH_INPUTS", 1)
        monkeypatch.setattr(Engine, "apply_guarded", one_at_a_time)
        await daemon.submit(gaugings(daemon, 3))
        for _ in range(2):  # the third reading holds the upload open
            await asyncio.to_thread(waiting.acquire)
            await hear_until(hear, set())
            turns.release()
            await hear_until(hear, {ALIVE})
        turns.release(99)

    watched(story)


def test_a_full_disk_is_reported_and_brings_no_restart(watched, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    async def story(daemon, hear):
        monkeypatch.setattr(Store, "commit", full)
        await daemon.submit(gaugings(daemon, 1))
        status = "STATUS=cannot write to the state folder: database or disk is full"
        await hear_until(hear, {f"WATCHDOG=1\n{status}"})
        assert b"\nminewater_ready 0.0" in await daemon.metrics()

    watched(story)
