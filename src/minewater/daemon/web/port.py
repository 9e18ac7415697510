"""Keeps the HTTP port open.

On Windows, asyncio closes a listening socket for good if one client resets its connection before
it is accepted (CPython issue 93821). Feeds and the page would then be shut out until a restart.
"""

import asyncio
import logging

from aiohttp import web

log = logging.getLogger(__name__)

LOOK_EVERY_S = 0.5


async def keep_listening(runner: web.BaseRunner, host: str, port: int) -> None:
    while True:
        await asyncio.sleep(LOOK_EVERY_S)
        if _is_listening(runner):
            continue
        for site in runner.sites:
            await site.stop()
        try:
            await web.TCPSite(runner, host, port).start()
            log.warning("port %d was closed by the system, and is open again", port)
        except OSError as error:
            log.error("port %d was closed by the system, and cannot be opened: %s", port, error)


def _is_listening(runner: web.BaseRunner) -> bool:
    try:
        return bool(runner.addresses)
    except OSError:  # a closed socket has no address
        return False
