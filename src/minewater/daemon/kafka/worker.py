"""A worker: runs the partitions that Faust gives it, and exits rather than sit stalled."""

import asyncio
import faulthandler
import logging
import os
import socket
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from minewater.core.errors import UserError
from minewater.daemon.kafka.agent import PartitionAgent
from minewater.daemon.kafka.connection import BROKER_ERRORS, Broker, describe_error, retrying
from minewater.daemon.kafka.faust_app import FaustApp
from minewater.daemon.kafka.layout import Layout, fingerprint
from minewater.daemon.kafka.partition import Partition
from minewater.daemon.kafka.progress import POLL_EVERY_S, OffsetReader, Progress, stuck_partitions
from minewater.daemon.kafka.router import Router
from minewater.daemon.kafka.topics import ensure_topics
from minewater.daemon.memory import collect_cycles, tune_allocator
from minewater.models.catalog import Catalog
from minewater.processors.engine import Engine
from minewater.site.file import Site, reloaded
from minewater.site.kafka import Kafka

log = logging.getLogger(__name__)

LEAVE_S = 5.0
SEEK_AFTER_S = 3.0  # longer than a fetch may wait


class Worker:
    def __init__(self, site: Site, settings: Kafka, load: Callable[[], Site]) -> None:
        tune_allocator()
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._broker = Broker(settings)
        self._load = load
        self._reloading: asyncio.Task[tuple[Site, Catalog, str]] | None = None
        self._site, self._catalog, self._setup = site, Catalog.load(site), fingerprint(site)
        Engine(site, self._catalog, ())  # it compiles now, and not while the group waits
        self._stall_s = settings.stall_after.seconds
        self._layout = Layout(site, ensure_topics(settings, site.about.name).partitions)
        self._agents: dict[int, PartitionAgent] = {}
        self._tasks: dict[tuple[str, int], asyncio.Task[None]] = {}
        self._routed, self._applied = Progress(0.0), Progress(0.0)
        self._polled_at = time.monotonic()

    async def run(self, stop: asyncio.Event) -> None:
        self._app = FaustApp(self._broker, self._layout.partitions, self._assign, self._take)
        try:
            async with self._broker.sender() as self._sender:
                self._start("faust", 0, self._app.start())
                self._start("poll", 0, retrying("read offsets", self._poll_offsets))
                self._start("collect", 0, collect_cycles())
                await self._watch(stop)
                await self._stop_agents()
                for task in self._tasks.values():
                    task.cancel()
        except BROKER_ERRORS as error:
            raise UserError(f"the worker lost Kafka: {describe_error(error)}") from None
        finally:
            faulthandler.dump_traceback_later(4 * LEAVE_S, exit=True)
            with suppress(Exception):  # leaving the group spares the others a wait
                await asyncio.wait_for(self._app.stop(), LEAVE_S)

    def reload(self) -> None:
        def read() -> tuple[Site, Catalog, str]:
            site = reloaded(self._site, self._load())
            return site, Catalog.load(site), fingerprint(site)

        self._reloading = asyncio.create_task(asyncio.to_thread(read))

    async def _change_over(self, reloading: asyncio.Task[tuple[Site, Catalog, str]]) -> None:
        """The partitions stay ours, and start again from the state that they save now."""
        self._reloading = None
        if error := reloading.exception():
            log.error("not reloaded, so the worker's old settings still run: %s", error)
            return
        await self._stop_agents()
        self._site, self._catalog, self._setup = reloading.result()
        self._layout, owned = Layout(self._site, self._layout.partitions), set(self._agents)
        self._drop(owned)
        await self._assign(owned)
        log.info("worker %s reloaded the site file", self._name)

    async def _stop_agents(self) -> None:
        for agent in self._agents.values():
            agent.stopping = True
        if self._agents:
            await asyncio.wait([self._tasks["agent", n] for n in self._agents], timeout=LEAVE_S)

    async def _take(self, message: Any) -> None:
        if agent := self._agents.get(message.partition):
            await agent.take(message)

    async def _assign(self, owned: set[int]) -> None:
        """A new partition starts from its checkpoint. Overlap with its last owner is harmless."""
        if owned != self._agents.keys():
            log.info("worker %s has partitions %s", self._name, sorted(owned))
        self._drop(self._agents.keys() - owned)
        for number in owned - self._agents.keys():
            engine = Engine(self._site, self._catalog, self._layout.stations(number))
            try:
                saved = self._app.get(number)
                partition = Partition(number, self._layout, engine, self._setup, saved, time.time())
            except ValueError:
                raise UserError(
                    f"the saved state of partition {number} could not be read"
                ) from None
            agent = PartitionAgent(partition, self._name, self._app, self._broker, self._sender)
            self._agents[number] = agent
            self._start("agent", number, agent.run())
        self._applied.reset_stalls()
        for number, agent in list(self._agents.items()):
            await self._app.seek(number, agent.next_offset)

    def _drop(self, numbers: set[int]) -> None:
        for number in numbers:
            self._agents.pop(number).abandon()
        for job, number in list(self._tasks):
            if job in ("agent", "route") and number % self._layout.partitions in numbers:
                self._tasks.pop((job, number)).cancel()

    def _start(self, job: str, number: int, work: Coroutine[Any, Any, None]) -> None:
        self._tasks[job, number] = asyncio.create_task(work)

    async def _watch(self, stop: asyncio.Event) -> None:
        settling, moved_at = None, time.monotonic()
        while not stop.is_set():
            # If this loop itself hangs, the interpreter prints where and exits.
            faulthandler.dump_traceback_later(self._stall_s, exit=True)
            if self._reloading and self._reloading.done():
                await self._change_over(self._reloading)
            self._start_routers()
            for task in self._tasks.values():
                if task.done():
                    task.result()
            self._app.check()

            state = self._app.settling
            if not state or state != settling:
                settling, moved_at = state, time.monotonic()
            if time.monotonic() - moved_at > self._stall_s:
                raise UserError("the worker could not join its group, so it stops")
            since = self._polled_at - self._stall_s
            stuck = stuck_partitions(self._routed, self._applied, self._layout.partitions, since)
            if stuck := stuck & self._agents.keys():
                raise UserError(f"partitions {sorted(stuck)} have stalled, so the worker stops")
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), 0.1)

    def _start_routers(self) -> None:
        """The readings topic may have any number of partitions, and gain more."""
        for number in self._routed.lag:
            agent = self._agents.get(number % self._layout.partitions)
            if agent and ("route", number) not in self._tasks:
                self._routed.reset_stalls()  # it was not ours to move
                router = Router(self._site, self._layout, self._broker, self._sender, self._app)
                route = partial(router.run, number, agent.partition)
                self._start("route", number, retrying(f"route partition {number}", route))

    async def _poll_offsets(self) -> None:
        async with self._broker.consumer(self._broker.settings.topic("router")) as consumer:
            offsets, sought_at = OffsetReader(self._broker.settings, consumer), 0.0
            self._routed.reset_stalls()
            self._applied.reset_stalls()
            while True:
                now, agents = time.monotonic(), dict(self._agents)
                self._routed.observe(now, *await offsets.readings())
                ends = await offsets.input_ends(agents)
                self._applied.observe(now, ends, {n: agents[n].next_offset for n in ends})
                self._polled_at = now
                # Faust may have skipped a partition's last messages, which no later one then shows.
                if self._app.idle and not self._app.settling and now - sought_at > SEEK_AFTER_S:
                    for number in self._applied.stuck(now - SEEK_AFTER_S):
                        await self._app.seek(number, agents[number].next_offset)
                        sought_at = now
                await asyncio.sleep(POLL_EVERY_S)
