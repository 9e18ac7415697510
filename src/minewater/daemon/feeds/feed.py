"""What a feed is, and how it hands readings to the daemon."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from minewater.core.batch import batch_of
from minewater.core.inputs import Input
from minewater.core.times import MINUTE_S, NEVER
from minewater.core.words import say
from minewater.daemon.runtime import Unavailable
from minewater.daemon.sinks.courier import retry_delay_s
from minewater.daemon.store.database import Receipt
from minewater.daemon.store.disk import Disk
from minewater.site.file import Site

log = logging.getLogger(__name__)


class Inlet(NamedTuple):
    """What a feed needs of the daemon."""

    submit: Callable[[Sequence[Input], Receipt | None], Awaitable[None]]
    disk: Disk
    clock: Callable[[], float]


class Feed:
    patience_s = MINUTE_S  # before a fault is an alarm

    def __init__(self, name: str, site: Site) -> None:
        self.name = name  # for logs and metrics, so never a secret
        self.site = site
        self.readings = 0
        self.rejected = 0
        self.heard_at: float | None = None
        self.tried = False  # until it has, having no fault is no news
        self.fault = ""
        self.reported = False  # whether the self-check has made an alarm of the present fault
        self._failing_since = NEVER

    @property
    def overdue(self) -> bool:
        return time.monotonic() - self._failing_since >= self.patience_s

    async def run(self, inlet: Inlet) -> None:
        """Fetch until cancelled. A feed that is posted to has nothing to do."""
        self.report("")

    def report(self, fault: str) -> None:
        """Say why the feed is not working, or with "" that it is."""
        if fault != self.fault:
            log.warning("%s: %s", self.name, fault or "working again")
        self._failing_since = min(self._failing_since, time.monotonic()) if fault else NEVER
        self.fault, self.tried = fault, True

    async def store(
        self, inlet: Inlet, inputs: Sequence[Input], receipt: Receipt | None = None
    ) -> None:
        """Return once they are durable. Until then the feed fetches nothing more."""
        failures, fault, waiting = 0, self.fault, ""
        while True:
            try:
                await inlet.submit(inputs, receipt)
                break
            except Unavailable as error:
                failures += 1
                self.report(waiting := say("feed-waiting", why=error))
                await asyncio.sleep(retry_delay_s(failures))
        if failures and self.fault == waiting:
            self.report(fault)
        self.count(inputs)

    def count(self, inputs: Sequence[Input]) -> None:
        batch = batch_of(inputs)
        self.readings += len(batch.rows)
        self.rejected += len(batch.others)
        self.heard_at = float(batch.rows["received"][-1]) if len(batch.rows) else self.heard_at
