"""Whether Alertmanager passes alerts on. It takes them even while every notification fails."""

import time
from collections import Counter
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from minewater.core.times import MINUTE_S
from minewater.core.words import say
from minewater.daemon.sinks.http import Endpoint
from minewater.daemon.sinks.sink import Refused, Unreachable

# By default it tries a failed notification again after five minutes.
FAILURE_LASTS_S = 10 * MINUTE_S
_PREFIX = "alertmanager_notification"
_COUNTERS = ("_requests_total", "_requests_failed_total", "s_failed_total")


class Tally(NamedTuple):
    """Alertmanager's own counts, by kind of receiver. They do not say which alert they are of."""

    tried: Counter[str]
    failed: Counter[str]
    given_up: Counter[str]


class Onward:
    def __init__(self, metrics: Endpoint) -> None:
        self.metrics = metrics
        self._given_up: Counter[str] | None = None
        self._failed_at: dict[str, float] = {}

    async def tally(self) -> Tally | None:
        """None if it shows no metrics, as a hosted one may not."""
        counts: dict[str, Counter[str]] = {_PREFIX + name: Counter() for name in _COUNTERS}
        try:
            lines = (await self.metrics.call()).decode().splitlines()
            ours = "\n".join(line for line in lines if line.startswith(tuple(counts)))
            for family in text_string_to_metric_families(ours):
                for sample in family.samples:
                    counts[sample.name][sample.labels["integration"]] += int(sample.value)
        except (Unreachable, Refused, ValueError, KeyError):
            return None
        return Tally(*counts.values()) if ours else None

    async def fault(self) -> str:
        """Look again, and say which kinds of notification it has lately given up on."""
        tally, now = await self.tally(), time.monotonic()
        if tally:
            if self._given_up is None:  # at a first look, only a kind that has never worked
                kinds = set(+tally.given_up) - set(tally.tried - tally.failed)
            else:
                kinds = set(tally.given_up - self._given_up)
            self._failed_at |= dict.fromkeys(kinds, now)
            self._given_up = tally.given_up
        return failing([kind for kind, at in self._failed_at.items() if now - at < FAILURE_LASTS_S])


def failing(kinds: list[str]) -> str:
    names = " and ".join(sorted(kinds))
    return names and say("alertmanager-failing", names=names)
