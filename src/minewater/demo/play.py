"""Feeds the simulated mine to a real daemon, on a clock that runs fast."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from minewater.core.readings import Reading
from minewater.daemon.host import Host
from minewater.demo.narrator import Narrator
from minewater.demo.starter import write_demo
from minewater.demo.storages import SUMP
from minewater.demo.story import OPENS_AT, ROUNDS_A_DAY, script
from minewater.site.file import Site
from minewater.site.last_good import SiteFile

SECONDS_A_DAY = 2.6


def play(port: int, speed: float, say: Callable[[str], None]) -> None:
    now, day_s = OPENS_AT, SECONDS_A_DAY / speed

    async def feed() -> None:
        nonlocal now
        narrator, loop = Narrator(), asyncio.get_running_loop()
        waiting: list[Reading] = []
        for time, readings in script():
            waiting += readings
            if time < OPENS_AT:
                continue
            now, next_round = time, loop.time() + day_s / ROUNDS_A_DAY
            await host.submit(waiting)
            waiting = []
            # If the clock leapt hours on while the daemon worked, it would look hours behind.
            while host.daemon.overview.state(SUMP).heard_at != now:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            if time == OPENS_AT:
                say(f"A simulated mine is running at {host.url} (Ctrl-C stops it)")
                say(f"All of its data is simulated, and a day passes in {day_s:.3g} s.")
            for line in narrator.news(host.daemon.overview, now):
                say(line)
            await asyncio.sleep(next_round - loop.time())

    def on_port(site: Site) -> Site:
        site.http.listen = f"127.0.0.1:{port}"
        return site

    with TemporaryDirectory(prefix="minewater-demo-") as folder:
        host = Host(SiteFile(write_demo(Path(folder)), on_port), clock=lambda: now)
        host.serve(beside=feed)
