"""The embedded runtime: store the inputs, acknowledge them, apply them, commit the outcome.

One loop stores and another applies, so a post is answered while the engine works on earlier ones.
The inputs since the last checkpoint stay in the inbox, and are applied again after a crash.
"""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import accumulate

from minewater.core.batch import batch_of, join
from minewater.core.events import SITE_STATION
from minewater.core.inputs import Input, Start, Tick
from minewater.core.words import say
from minewater.daemon.clock import TICK_S, Ticker
from minewater.daemon.recovery import recover
from minewater.daemon.runtime import DISK_FAULT, Status, Unavailable
from minewater.daemon.stations import Stations
from minewater.daemon.store.database import Entry, Receipt, Store
from minewater.daemon.store.disk import Disk
from minewater.processors.engine import Engine, Outcome
from minewater.processors.state import StationState

log = logging.getLogger(__name__)

BATCH_INPUTS = 6000  # more would be little quicker, and each takes some 5 kB while it is applied
STORED_AHEAD_INPUTS = 2 * BATCH_INPUTS  # then posts wait, so that an alarm never waits long
MAX_WAITING_INPUTS = 200_000
# Any batch costs a millisecond, so small posts gather if the last batch began as lately as this.
GATHER_S, GATHER_INPUTS = 0.005, 300
DISK_RETRY_S = 1.0

Request = tuple[Sequence[Input], Receipt | None, asyncio.Future[None]]
Work = tuple[list[Entry], Future[Outcome]]


class Embedded:
    def __init__(
        self,
        engine: Engine,
        disk: Disk,
        clock: Callable[[], float],
        on_outcome: Callable[[Outcome], None],
    ) -> None:
        self._stations = Stations(engine, {}, clock())
        self._disk = disk
        self._clock, self._ticker = clock, Ticker(clock)
        self._on_outcome = on_outcome
        self._thread = ThreadPoolExecutor(1, "engine")
        self._waiting: list[Request] = []
        self._waiting_inputs = 0
        self._storing: Sequence[Input] = ()
        self._inbox: list[Entry] = []  # stored, and not yet applied
        self._ahead: Work | None = None
        self._began_at = 0.0
        self._change = asyncio.Event()
        self._stopping = False
        self._faults = {"receive": "", "apply": ""}  # why that step cannot write just now

    @property
    def states(self) -> dict[str, StationState]:
        return self._stations.states

    async def start(self, site_only: bool = False) -> dict[str, StationState]:
        """Finish what the last run had acknowledged, and tell the engine that we listen again.

        With `site_only`, keep just the site's own alarms and return the stations' states.
        """
        self._on_outcome(await self._disk.run(lambda s: recover(s, self._stations, self._clock())))
        self._inbox += await self._disk.run(Store.unapplied)
        await self._drain()
        await self._checkpoint()
        others = {}
        if site_only:
            others = dict(self.states)
            self._stations.states = {SITE_STATION: others.pop(SITE_STATION, StationState())}
        else:
            await self._disk.run(Store.leave_kafka)
        await self._store([Start(self._clock())])
        await self._drain()
        return others

    async def submit(self, inputs: Sequence[Input], receipt: Receipt | None = None) -> None:
        """Return once the inputs are on disk. With none, it is a test that the engine answers."""
        if not inputs and not receipt:
            await self._until(lambda: not self._inbox or self._fault or self._stopping)
        if self._stopping:
            raise Unavailable(say("stopping"))
        if self._waiting_inputs >= MAX_WAITING_INPUTS:
            raise Unavailable(say("too-far-behind"))
        stored = asyncio.get_running_loop().create_future()
        self._waiting.append((inputs, receipt, stored))
        self._waiting_inputs += len(inputs)
        self._changed()
        await asyncio.shield(stored)

    def status(self) -> Status:
        oldest = self._inbox[0].inputs if self._inbox else self._storing
        lag_s = max(self._clock() - oldest[0].received, 0.0) if oldest else 0.0
        return Status(self._fault, lag_s, alarms={"stalled": "", "mismatch": ""})

    def stop(self) -> None:
        self._stopping = True
        self._changed()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as loops:
            receiving = loops.create_task(self._keep_receiving())
            while not receiving.done() or (self._inbox and not self._fault):
                await self._apply_turn(receiving.done)
        with suppress(sqlite3.OperationalError):  # the inbox still has it all
            await self._checkpoint()

    async def _keep_receiving(self) -> None:
        try:
            while self._waiting or not self._stopping:
                pause_s = DISK_RETRY_S if self._fault else TICK_S
                await self._until(lambda: self._waiting or self._stopping, pause_s)
                await self._until(lambda: _size(self._inbox) < STORED_AHEAD_INPUTS or self._fault)
                await self._turn()
        finally:
            self.stop()
            _refuse(self._waiting, say("daemon-failed"))

    async def _turn(self) -> None:
        """Everything that is waiting shares one write."""
        requests, self._waiting, self._waiting_inputs = self._waiting, [], 0
        receipts = [receipt for _, receipt, _ in requests if receipt]
        steps, now = self._ticker.step(), self._clock()
        due = self._fault or self._ticker.due(self.states, now)
        own: list[Input] = [*steps, Tick(now)] if due else [*steps]
        inputs = join(map(batch_of, [*(request for request, _, _ in requests), own]))
        try:
            if not self._faults["apply"]:  # take nothing more while what we took cannot be applied
                with self._disk_faults("receive"):
                    if inputs or receipts:
                        await self._store(inputs, receipts)
                    self._ticker.accept(steps)
                    for *_, stored in requests:
                        stored.set_result(None)
        finally:
            _refuse(requests, self._fault or say("daemon-failed"))

    async def _apply_turn(self, ended: Callable[[], bool]) -> None:
        if self._faults["apply"]:
            await self._until(ended, DISK_RETRY_S)
        else:
            await self._until(lambda: self._inbox or ended(), DISK_RETRY_S)
            await self._until(
                lambda: self._ahead or not self._gather_s(self._inbox), self._gather_s(self._inbox)
            )
        with self._disk_faults("apply"):
            if self._inbox:
                await self._apply_next()
            if self._stations.checkpoint_due(self._clock()):
                await self._checkpoint()

    async def _store(self, inputs: Sequence[Input], receipts: Sequence[Receipt] = ()) -> None:
        self._storing = inputs
        try:
            self._inbox += await self._disk.run(lambda s: s.receive(inputs, BATCH_INPUTS, receipts))
        finally:
            self._storing = ()

    async def _drain(self) -> None:
        while self._inbox:
            await self._apply_next()

    async def _apply_next(self) -> None:
        """The engine goes on ahead while this commits. If the commit fails, that is wasted."""
        (batches, job), self._ahead = self._ahead or self._begin(self.states, self._inbox), None
        outcome = await asyncio.wrap_future(job)
        rest, ahead = self._inbox[len(batches) :], None
        if rest and not self._gather_s(rest):
            ahead = self._begin(self.states | outcome.states, rest)
        await self._disk.run(lambda store: store.commit(batches[-1].seq, outcome, self._clock()))
        del self._inbox[: len(batches)]
        self._stations.update(outcome.states, _size(batches))
        self._ahead = ahead
        self._on_outcome(outcome)

    def _gather_s(self, waiting: list[Entry]) -> float:
        left_s = self._began_at + GATHER_S - time.monotonic()
        return max(left_s, 0.0) if _size(waiting) < GATHER_INPUTS else 0.0

    def _begin(self, states: dict[str, StationState], waiting: list[Entry]) -> Work:
        """A batch has a cost for each station in it, so what has gathered is applied as one."""
        sizes = accumulate(len(batch.inputs) for batch in waiting)
        batches = waiting[: max(sum(size <= BATCH_INPUTS for size in sizes), 1)]
        inputs, self._began_at = join(batch.inputs for batch in batches), time.monotonic()
        return batches, self._thread.submit(self._stations.engine.apply_guarded, states, inputs)

    async def _checkpoint(self) -> None:
        if self._stations.unsaved_inputs:
            changed = Outcome(self._stations.unsaved)
            await self._disk.run(lambda store: store.checkpoint(changed, self._clock()))
        self._stations.saved(self._clock())

    @property
    def _fault(self) -> str:
        return self._faults["apply"] or self._faults["receive"]

    @contextmanager
    def _disk_faults(self, step: str) -> Iterator[None]:
        try:
            yield
            self._faults[step] = ""
        except sqlite3.OperationalError as error:
            if not self._fault:
                log.error("cannot write to the state folder (%s): readings are refused", error)
            self._faults[step] = f"{DISK_FAULT}: {error}"
        self._changed()

    def _changed(self) -> None:
        self._change.set()
        self._change.clear()

    async def _until(self, condition: Callable[[], object], most_s: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(most_s):
                while not condition():
                    await self._change.wait()


def _size(batches: list[Entry]) -> int:
    return sum(len(batch.inputs) for batch in batches)


def _refuse(requests: list[Request], why: str) -> None:
    for *_, stored in requests:
        if not stored.done():
            stored.set_exception(Unavailable(why))
