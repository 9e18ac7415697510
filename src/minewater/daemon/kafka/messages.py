"""What minewater writes to its own topics. These are stored formats."""

import zlib
from typing import TypeVar

import msgspec
from msgspec import Struct, field

from minewater.errors import UserError
from minewater.inputs import Input
from minewater.processors.engine import Outcome
from minewater.processors.state import StationState

FORMAT = 1
_MAGIC = b"mw"

# The header by which a message on the readings topic is history, or marks its end.
HISTORY_HEADER = "minewater-history"
MAX_READINGS_MESSAGE_BYTES = 4 * 2**20


class Position(Struct, array_like=True, frozen=True):
    """A place in a partition. The time tells a repeat from a topic that was made anew."""

    offset: int = -1
    appended_ms: int = -1

    def covers(self, other: "Position") -> bool:
        return other.offset <= self.offset and other.appended_ms <= self.appended_ms


class Item(Struct, omit_defaults=True):
    inputs: list[Input] = []
    position: Position | None = None  # of the message that it came from
    adopt: dict[str, StationState] = {}  # stations that are moving to this partition


class Envelope(Struct, omit_defaults=True):
    """On the inputs topic."""

    items: list[Item]
    origin: str = ""  # the partition that the items' positions are in


class Report(Struct, omit_defaults=True):
    """On the events topic: what one envelope led to, or with no position, only a heartbeat."""

    worker: str = ""
    fingerprint: str = ""
    position: Position | None = None
    outcome: Outcome = field(default_factory=Outcome)
    for_console: list[Input] = []  # input that belongs to no station


class Snapshot(Struct):
    """In the state table: a whole partition as it was after one envelope."""

    position: Position = Position()
    origins: dict[str, Position] = {}  # the last item applied from each
    states: dict[str, StationState] = {}


Message = TypeVar("Message", Envelope, Report, Snapshot)


def pack(message: Message) -> bytes:
    body = msgspec.msgpack.encode(message)
    if isinstance(message, Snapshot):
        body = zlib.compress(body, 1)
    return _MAGIC + bytes([FORMAT]) + body


def unpack(value: bytes | None, kind: type[Message]) -> Message:
    """Raises ValueError for what minewater did not write."""
    if not value or not value.startswith(_MAGIC) or len(value) < 3:
        raise ValueError("minewater did not write it; feeds belong on the readings topic")
    if value[2] > FORMAT:
        raise UserError(f"Kafka holds format {value[2]}, and this release reads {FORMAT}: upgrade")
    try:
        body = zlib.decompress(value[3:]) if kind is Snapshot else value[3:]
        return msgspec.msgpack.decode(body, type=kind)
    except (zlib.error, msgspec.DecodeError) as error:
        raise ValueError(f"it is damaged: {error}") from None
