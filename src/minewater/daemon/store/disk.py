"""The one thread that uses the store, so that the event loop never waits for the disk."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from minewater.daemon.store.database import Store

Result = TypeVar("Result")


class Disk:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1, "store")

    async def run(self, job: Callable[[Store], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, job, self._store)

    def close(self) -> None:
        self._thread.shutdown()
        self._store.close()
