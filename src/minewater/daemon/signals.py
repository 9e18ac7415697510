"""The process's signals. Call these inside the running loop."""

import asyncio
import signal
from collections.abc import Callable


def stop_requested() -> asyncio.Event:
    """An event that SIGTERM, Ctrl-C or Windows' Ctrl-Break sets."""
    stop = asyncio.Event()
    _on(signal.SIGINT, stop.set)
    _on(signal.SIGTERM, stop.set)
    if hasattr(signal, "SIGBREAK"):
        _on(signal.SIGBREAK, stop.set)
    return stop


def on_hangup(action: Callable[[], object]) -> None:
    if hasattr(signal, "SIGHUP"):
        _on(signal.SIGHUP, action)


def _on(number: int, action: Callable[[], object]) -> None:
    loop = asyncio.get_running_loop()
    signal.signal(number, lambda *_: loop.call_soon_threadsafe(action))
