"""The worker that `minewater run` keeps beside the console."""

import asyncio
import logging
import os
import sys
import threading
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

RESTART_S = 2.0
LEAVE_S = 15.0


class ChildWorker:
    """It has its own process, so that the console outlives it and can raise the alarm."""

    def __init__(self, site_path: Path) -> None:
        self._command = [sys.executable, "-P", "-m", "minewater", "worker", "--child", "--"]
        self._command.append(str(site_path))
        self._child: Process | None = None

    def reload(self) -> None:
        """Through its input, as Windows has no SIGHUP. If it is gone, the next reads the file."""
        if self._child and self._child.stdin:
            self._child.stdin.write(b"\n")

    async def keep(self) -> None:
        while True:
            # The worker ends when its input closes, which even kill -9 of the console brings about.
            child = self._child = await asyncio.create_subprocess_exec(
                *self._command, stdin=PIPE, start_new_session=True
            )
            assert child.stdin
            try:
                log.error("the worker exited with status %d; starting another", await child.wait())
            finally:
                child.stdin.close()
                with suppress(TimeoutError):
                    await asyncio.wait_for(child.wait(), LEAVE_S)
                if child.returncode is None:
                    child.kill()
            await asyncio.sleep(RESTART_S)


def obey_console(reload: Callable[[], None], stop: Callable[[], None]) -> None:
    """Call in the worker's loop. Each byte of input asks for a reload, and its end for a stop."""
    loop = asyncio.get_running_loop()

    def listen() -> None:
        while os.read(sys.stdin.fileno(), 1):
            loop.call_soon_threadsafe(reload)
        loop.call_soon_threadsafe(stop)

    threading.Thread(target=listen, daemon=True).start()
