"""What a sink is, and the ways in which it can fail."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from minewater.core.events import Alarm, Event


class Unreachable(Exception):
    """The receiver is down, or takes nothing from us. Everything waits."""

    def __init__(self, reason: str, retry_after_s: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after_s = retry_after_s


class Throttled(Unreachable):
    """The receiver works, and asks us to slow down."""


class Refused(Exception):
    """The receiver would not take this alarm. It is tried again, and others may go past it."""


class Outlook(NamedTuple):
    standing: list[Alarm]  # those that have been announced, each under its latest call's id
    healthy: bool


class Sink(ABC):
    name: str  # for logs and metrics, so never a secret
    key: str  # in the outbox; the same after a restart
    gap_s = 0.0  # the least time between sends, which keeps to the receiver's rate limit
    refresh_s: float | None = None  # how often the receiver needs `refresh`
    incident_per_call = False  # see outbox.Addressee
    onward_fault = ""  # why the receiver is not passing on what it takes, if `refresh` can tell

    def wants(self, alarm: Alarm) -> bool:
        return True

    def fit(self, events: Iterable[Event]) -> int:
        """How many of these, from the first, one `send` can carry."""
        return 1

    @abstractmethod
    async def send(self, events: list[Event]) -> int:
        """Deliver events, or raise. Return how many the receiver can never take."""

    async def refresh(self, outlook: Outlook) -> None:  # noqa: B027 - few receivers forget
        """Say again what stands."""

    @abstractmethod
    async def close(self) -> None: ...
