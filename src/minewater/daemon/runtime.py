"""What the daemon needs of a runtime, embedded or on Kafka."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from minewater.core.inputs import Input
from minewater.core.words import say
from minewater.daemon.store.database import Receipt
from minewater.processors.state import StationState

DISK_FAULT = say("disk-fault")  # how a status's fault then begins


class Unavailable(Exception):
    """The inputs may not have been stored. The sender should try again."""


class PartitionStatus(Struct):
    partition: int
    worker: str  # empty if none has been heard lately
    same_setup: bool  # whether that worker has the console's models, rules and release
    readings_lag: int  # messages not yet routed
    inputs_lag: int  # messages routed, whose results the console has not yet stored


class Status(Struct):
    fault: str  # why readings cannot be stored or applied, if so
    lag_s: float  # how long the oldest input that is not yet applied has waited
    checked: float | None = None  # when the partitions' lag was measured
    partitions: list[PartitionStatus] = []
    # Each built-in rule's message; "" to clear it, or None to leave it as it is.
    alarms: dict[str, str | None] = {}


class Runtime(Protocol):
    @property
    def states(self) -> dict[str, StationState]: ...

    async def start(self) -> object: ...

    async def run(self) -> None:
        """Work until `stop`, then finish what was acknowledged."""

    def stop(self) -> None: ...

    async def submit(self, inputs: Sequence[Input], receipt: Receipt | None = None) -> None:
        """Return once the inputs are durable, or raise Unavailable."""

    def status(self) -> Status: ...
