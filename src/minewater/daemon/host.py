"""The process of `minewater run`. It keeps the port open while a reload swaps the daemon behind."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, suppress

from minewater.daemon.memory import collect_cycles, tune_allocator
from minewater.daemon.runtime import DISK_FAULT
from minewater.daemon.service import Daemon
from minewater.daemon.setup import Setup
from minewater.daemon.signals import on_hangup, stop_requested
from minewater.daemon.watchdog import keep_alive, notify
from minewater.daemon.web.routes import Routes, listening
from minewater.errors import UserError
from minewater.inputs import Input
from minewater.site import Site, reloaded

log = logging.getLogger(__name__)

LAST_POSTS_S = 5.0


class Host:
    def __init__(self, load: Callable[[], Site], clock: Callable[[], float] = time.time) -> None:
        tune_allocator()
        self.daemon = Daemon(Setup(load()), clock)
        self.url = ""
        self.reload_fault = ""
        self.after_reload: Callable[[], None] = lambda: None
        self._load = load
        self._open = asyncio.Event()
        self._posts: set[asyncio.Future[None]] = set()
        # Who awaits each reload. None asks to stop.
        self._orders: asyncio.Queue[asyncio.Future[str] | None] = asyncio.Queue()

    async def current(self) -> Daemon:
        """The running daemon, after any reload that is under way."""
        while not self._open.is_set():
            await self._open.wait()
        return self.daemon

    async def submit(self, inputs: Sequence[Input]) -> None:
        daemon = await self.current()
        self._posts.add(post := asyncio.get_running_loop().create_future())
        try:
            await daemon.submit(inputs)
        finally:
            self._posts.discard(post)
            post.set_result(None)

    def reload(self) -> asyncio.Future[str]:
        """The result says why the old settings still run, or is empty."""
        self._orders.put_nowait(answer := asyncio.get_running_loop().create_future())
        return answer

    def serve(self, beside: Callable[[], Coroutine[None, None, None]] | None = None) -> None:
        """Run until SIGTERM or Ctrl-C, with an optional feed or worker beside the daemon."""
        try:
            asyncio.run(self._serve(beside))
        except* (UserError, BrokenPipeError) as errors:  # the command line knows them only bare
            raise _first(errors) from None

    async def _serve(self, beside: Callable[[], Coroutine[None, None, None]] | None) -> None:
        stop = stop_requested()
        on_hangup(self.reload)
        async with AsyncExitStack() as port, asyncio.TaskGroup() as tasks:
            daemons = tasks.create_task(self._run_daemons())
            site = (await self.current()).site
            self.url, stop_listening = await listening(Routes(self), *site.http.address)
            port.push_async_callback(stop_listening)
            log.info("%s is ready at %s", site.about.name, self.url)
            notify("READY=1")
            watchdog = tasks.create_task(keep_alive(self.current))
            collector = tasks.create_task(collect_cycles())
            helper = tasks.create_task(beside()) if beside else None
            await stop.wait()
            notify("STOPPING=1")
            watchdog.cancel()
            collector.cancel()
            if helper:
                helper.cancel()
                await asyncio.wait([helper])
            self._orders.put_nowait(None)
            await daemons
        log.info("stopped")

    async def _run_daemons(self) -> None:
        answer: asyncio.Future[str] | None = None
        while True:
            async with self.daemon.running():
                self._open.set()
                if answer:
                    log.info("reloaded the site file")
                    self.after_reload()
                    _tell(answer, "")
                while (answer := await self._orders.get()) and not (setup := await self._check()):
                    _tell(answer, self.reload_fault)
                if not answer:
                    return
                self._open.clear()
                if self._posts:
                    await asyncio.wait(self._posts, timeout=LAST_POSTS_S)
            assert setup
            self.daemon = Daemon(setup, self.daemon.clock)

    async def _check(self) -> Setup | None:
        try:
            if (fault := self.daemon.status().fault).startswith(DISK_FAULT):
                raise UserError(fault)
            setup = await asyncio.to_thread(lambda: Setup(reloaded(self.daemon.site, self._load())))
        except Exception as error:  # whatever is wrong with the new file, the mine stays watched
            self.reload_fault = f"not reloaded, so the old settings still run: {error}"
            log.error("%s", self.reload_fault)
            return None
        self.reload_fault = ""
        return setup


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _tell(answer: asyncio.Future[str], fault: str) -> None:
    with suppress(asyncio.InvalidStateError):  # the asker has hung up
        answer.set_result(fault)
