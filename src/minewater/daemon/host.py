"""The process of `minewater run`. It keeps the port open while a reload swaps the daemon behind."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, suppress

from minewater.core.errors import UserError
from minewater.core.inputs import Input
from minewater.core.words import say
from minewater.daemon.memory import collect_cycles, tune_allocator
from minewater.daemon.runtime import DISK_FAULT
from minewater.daemon.service import Daemon
from minewater.daemon.setup import Setup
from minewater.daemon.signals import on_hangup, stop_requested
from minewater.daemon.store.damage import salvage
from minewater.daemon.watchdog import keep_alive, notify
from minewater.daemon.web.routes import Routes, listening
from minewater.site.file import Site, reloaded
from minewater.site.last_good import SiteFile

log = logging.getLogger(__name__)

LAST_POSTS_S = 5.0


class Host:
    def __init__(self, site_file: SiteFile, clock: Callable[[], float] = time.time) -> None:
        tune_allocator()
        try:
            setup, fault = site_file.start(_able_to_listen)
        except UserError:  # if no port is free, another daemon is the likelier cause to name
            setup, fault = site_file.start(Setup)
        self.daemon = _daemon(setup, clock)
        self.url = ""
        self.reload_fault = fault and say("last-good", why=fault)
        self.after_reload: Callable[[], None] = lambda: None
        self.site_file = site_file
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
            try:
                if not (reload := await self._run_daemon(answer)):
                    return
                answer, setup = reload
            except Exception:  # damage can show as any error
                self._open.clear()
                if not await self._salvage():
                    raise
                answer = answer if answer and not answer.done() else None
                setup = await asyncio.to_thread(Setup, self.daemon.site)
            self.daemon = _daemon(setup, self.daemon.clock)

    async def _run_daemon(
        self, answer: asyncio.Future[str] | None
    ) -> tuple[asyncio.Future[str], Setup] | None:
        """Until it is asked to stop, or to reload and the new settings are good."""
        async with self.daemon.running():
            await self.daemon.report_site_fault(self.reload_fault)
            if self.reload_fault:
                log.error("%s", self.reload_fault)
            else:
                with suppress(OSError):  # the runtime reports a full disk
                    self.site_file.keep(self.daemon.site)
            self._open.set()
            if answer:
                log.info("reloaded the site file")
                self.after_reload()
                _tell(answer, "")
            while answer := await self._orders.get():
                if setup := await self._check():
                    self._open.clear()
                    if self._posts:
                        await asyncio.wait(self._posts, timeout=LAST_POSTS_S)
                    return answer, setup
                await self.daemon.report_site_fault(self.reload_fault)
                _tell(answer, self.reload_fault)
        return None

    async def _check(self) -> Setup | None:
        running, load = self.daemon.site, self.site_file.load
        try:
            if (fault := self.daemon.status().fault).startswith(DISK_FAULT):
                raise UserError(fault)
            setup = await asyncio.to_thread(lambda: Setup(reloaded(running, load())))
        except Exception as error:  # whatever is wrong with the new file, the mine stays watched
            self.reload_fault = say("not-reloaded", why=error)
            log.error("%s", self.reload_fault)
            return None
        self.reload_fault = ""
        return setup

    async def _salvage(self) -> bool:
        """A large file takes longer than systemd waits for a sign of life."""
        folder, now = self.daemon.site.about.state_dir, self.daemon.clock()
        work = asyncio.create_task(asyncio.to_thread(salvage, folder, now))
        while not (await asyncio.wait([work], timeout=1))[0]:
            notify("WATCHDOG=1\nEXTEND_TIMEOUT_USEC=30000000")
        return work.result()


def _able_to_listen(site: Site) -> Setup:
    try:
        family, *_, address = socket.getaddrinfo(*site.http.address, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        raise UserError(f"http.listen: {site.http.listen} is not usable ({error})") from None
    return Setup(site)


def _daemon(setup: Setup, clock: Callable[[], float]) -> Daemon:
    try:
        return Daemon(setup, clock)
    except Exception:
        folder = setup.site.about.state_dir
        if not (folder.is_dir() and salvage(folder, clock())):
            raise
        return Daemon(setup, clock)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _tell(answer: asyncio.Future[str], fault: str) -> None:
    with suppress(asyncio.InvalidStateError):  # the asker has hung up
        answer.set_result(fault)
