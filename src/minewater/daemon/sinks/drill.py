"""Sends a test message down every route, past the filters and the outbox."""

import asyncio
import time
from collections.abc import Callable

from minewater.core.events import SITE_STATION, Alarm, alarm_id, clear_of
from minewater.core.words import say
from minewater.daemon.sinks.channel import Channel
from minewater.daemon.sinks.coverage import TEST_RULE
from minewater.daemon.sinks.sink import Refused, Unreachable

CLEAR_ATTEMPTS = 3
LONGEST_WAIT_S = 30.0


async def drill(
    site_name: str, channels: list[Channel], hold_s: float, report: Callable[[str, str], None]
) -> bool:
    """Report each channel's name and what came of its test. Say whether all accepted it."""
    place, now = (site_name, SITE_STATION, TEST_RULE), time.time()
    words = say("test"), say(f"do-{TEST_RULE}")
    # Critical, so that the receiver's own rules treat it as they would an inrush.
    raised = Alarm(alarm_id(*place, "raised", now), *place, "raised", "critical", now, *words)

    async def test(channel: Channel) -> bool:
        fault = known = ""
        try:
            known = await channel.test(raised, hold_s)
        except (Unreachable, Refused) as error:
            fault = str(error)
        finally:
            # Also after Ctrl-C, or a failure: a request that timed out may have arrived.
            if channel.hears_test_clear:
                left_open = await _clear(channel, raised, 1 if fault else CLEAR_ATTEMPTS)
                fault = fault or left_open
            await channel.close()
        accepted = f"accepted ({known})" if known else "accepted"
        report(channel.name, f"FAILED: {fault}" if fault else accepted)
        return not fault

    async with asyncio.TaskGroup() as tasks:
        tests = [tasks.create_task(test(channel)) for channel in channels]
    return all(task.result() for task in tests)


async def _clear(channel: Channel, raised: Alarm, attempts: int) -> str:
    cleared, wait_s, fault = clear_of(raised, time.time(), say("test-over")), channel.gap_s, ""
    for _ in range(attempts):
        await asyncio.sleep(wait_s)
        try:
            await channel.deliver([cleared])
            return ""
        except (Unreachable, Refused) as error:
            fault = f"sent, but not cleared ({error}): close the test there by hand"
            wait_s = min(max(getattr(error, "retry_after_s", 0.0), 1.0), LONGEST_WAIT_S)
    return fault
