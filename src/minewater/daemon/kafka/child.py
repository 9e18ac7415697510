"""The worker that `minewater run` keeps beside the console."""

import asyncio
import logging
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

RESTART_S = 2.0
LEAVE_S = 15.0


async def keep_worker(site_path: Path) -> None:
    """It has its own process, so that the console outlives it and can raise the alarm."""
    command = [sys.executable, "-P", "-m", "minewater", "worker", "--child", "--", str(site_path)]
    while True:
        # The worker ends when its input closes, which even kill -9 of the console brings about.
        child = await asyncio.create_subprocess_exec(*command, stdin=PIPE, start_new_session=True)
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
