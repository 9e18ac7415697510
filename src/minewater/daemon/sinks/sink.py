"""What a sink is, and the two ways in which it can fail."""

from typing import Protocol

from minewater.events import Event


class Unreachable(Exception):
    """The receiver is down or busy. Everything waits, and is then sent in order."""

    def __init__(self, reason: str, retry_after_s: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after_s = retry_after_s


class Refused(Exception):
    """The receiver would not take this alarm. It is tried again, and others may go past it."""


class Sink(Protocol):
    name: str  # for logs and metrics, so never a secret
    key: str  # in the outbox; the same after a restart
    batch_events: int  # how many events one `send` should carry

    async def send(self, events: list[Event]) -> int:
        """Deliver events, or raise. Return how many the receiver can never take."""

    async def close(self) -> None: ...
