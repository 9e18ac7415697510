import asyncio

import pytest

from minewater.core.readings import Reading
from minewater.daemon.feeds import build_feeds
from minewater.daemon.feeds.feed import Inlet
from minewater.daemon.store.database import Store
from minewater.daemon.store.disk import Disk
from tests.support.timeline import ZERO, make_site


class Bench:
    """One feed and a real store, on a fake clock. What the feed stores collects in `inputs`."""

    def __init__(self, folder):
        self.now, self.inputs, self.loop = ZERO, [], asyncio.Runner()
        self.disk = Disk(Store(folder, {}))
        self.inlet = Inlet(self._submit, self.disk, lambda: self.now)

    def start(self, text, zone="UTC"):
        self.feed = build_feeds(make_site(text, zone))[-1]

    def taken(self):
        inputs, self.inputs = self.inputs, []
        return [given for given in inputs if isinstance(given, Reading)]

    async def _submit(self, inputs, receipt):
        await self.disk.run(lambda store: store.receive(inputs, 4096, [receipt]))
        self.inputs += inputs


@pytest.fixture
def bench(tmp_path):
    opened = Bench(tmp_path / "state")
    yield opened
    opened.loop.close()
    opened.disk.close()
