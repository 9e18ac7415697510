import asyncio
import signal


def stop_requested() -> asyncio.Event:
    """An event that SIGTERM or Ctrl-C sets. Call it inside the running loop."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    return stop
