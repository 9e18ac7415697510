"""Tells systemd that the daemon is ready, and then that it still makes progress."""

import asyncio
import logging
import os
import socket
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress

from minewater.core.errors import printable
from minewater.daemon.runtime import Unavailable
from minewater.daemon.service import Daemon
from minewater.processors.state import StationState

log = logging.getLogger(__name__)

LOOKS_PER_TIMEOUT = 4

Current = Callable[[], Awaitable[Daemon]]


def notify(message: str) -> None:
    """As sd_notify(3). Outside systemd it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
                systemd.setblocking(False)
                abstract = address.startswith("@")
                systemd.sendto(message.encode(), "\0" + address[1:] if abstract else address)
        except OSError as error:
            log.warning("cannot notify systemd: %s", error)


async def keep_alive(current: Current) -> None:
    """Fall silent only for what a restart can mend: a hung event loop, engine or store.

    With a full disk or no broker the daemon must stay up, because it is what raises the alarm.
    """
    timeout_us = os.environ.get("WATCHDOG_USEC", "")
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    if not (ours and timeout_us.isdecimal() and int(timeout_us)):
        return
    every_s = int(timeout_us) / 1e6 / LOOKS_PER_TIMEOUT
    async with asyncio.TaskGroup() as probes:
        probe = probes.create_task(_round_trip(current))
        while True:
            before = _watched(await current())
            await asyncio.sleep(every_s)
            daemon = await current()
            # A large upload holds the probe up, but replaces stations' states batch by batch.
            moved = any(before.get(name) is not state for name, state in _watched(daemon).items())
            if probe.done() or moved:
                status = " ".join(daemon.status().fault.split()) or "watching"
                notify(f"WATCHDOG=1\nSTATUS={printable(status)}")
            if probe.done():
                probe = probes.create_task(_round_trip(current))


async def _round_trip(current: Current) -> None:
    """Go the way of a reading, through runtime and store, writing nothing. A refusal answers."""
    with suppress(Unavailable):
        await (await current()).submit([])
    with suppress(sqlite3.Error, RuntimeError):  # as when it is being stopped for damage
        await (await current()).health()


def _watched(daemon: Daemon) -> dict[str, StationState]:
    return {name: state for name, state in daemon.overview.states() if state.watched_since}
