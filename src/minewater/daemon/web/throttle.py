"""Slows down the guessing of a password."""

import time
from collections.abc import Callable, Hashable

FREE_TRIES = 5
FIRST_WAIT_S, LONGEST_WAIT_S = 30.0, 300.0  # no longer, since an operator may be the one waiting
FORGET_AFTER_S = 3600.0
MOST_KEYS = 10_000


class Throttle:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._tries: dict[Hashable, tuple[int, float]] = {}  # how many, and the last one's time

    def wait_s(self, key: Hashable) -> float:
        """Zero lets one try go ahead. It counts at once, so tries in parallel gain nothing."""
        now = self._clock()
        count, last = self._tries.get(key, (0, now))
        if count >= FREE_TRIES:
            wait_s = min(FIRST_WAIT_S * 2.0 ** min(count - FREE_TRIES, 10), LONGEST_WAIT_S)
            if now < last + wait_s:
                return last + wait_s - now
        self.forgive(key)
        self._tries[key] = count * (now < last + FORGET_AFTER_S) + 1, now
        if len(self._tries) > MOST_KEYS:
            self.forgive(next(iter(self._tries)))
        return 0.0

    def forgive(self, key: Hashable) -> None:
        self._tries.pop(key, None)
