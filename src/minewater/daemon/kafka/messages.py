"""What minewater writes to its own topics. These are stored formats."""

import zlib
from typing import TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from minewater.core import packing
from minewater.core.batch import Batch
from minewater.core.errors import UserError
from minewater.core.inputs import Input
from minewater.processors.engine import Outcome
from minewater.processors.state import StationState

FORMAT = 3
_MAGIC = b"\0minewater\0"
WHOLE = 2**31  # the last part of a message
REPORT_BYTES = 8 * 2**20

# The header by which a message on the readings topic is history, or marks its end.
HISTORY_HEADER = "minewater-history"
MAX_READINGS_MESSAGE_BYTES = 4 * 2**20


class Position(Struct, array_like=True, frozen=True):
    """A place in a partition. The time tells a repeat from a topic that was made anew."""

    offset: int = -1
    appended_ms: int = -1
    part: int = WHOLE  # one large message makes several items, or several reports

    def covers(self, other: "Position") -> bool:
        reached = (other.offset, other.part) <= (self.offset, self.part)
        return reached and other.appended_ms <= self.appended_ms


class Item(Struct, omit_defaults=True):
    inputs: list[Input] = []
    position: Position | None = None  # of the message that it came from
    adopt: dict[str, StationState] = {}  # stations that are moving to this partition


class Envelope(Struct, omit_defaults=True):
    """On the inputs topic."""

    items: list[Item]
    origin: str = ""  # the partition that the items' positions are in
    console_setup: str = ""  # the console's fingerprint, when it starts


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
    console_setup: str = ""
    # The next offset of each partition of readings that is routed beside this one. The group's own
    # offsets expire, and this does not. None if the snapshot's writer kept no such record.
    routed: dict[int, int] | None = None


Message = TypeVar("Message", Envelope, Report, Snapshot)


def pack(message: Message) -> bytes:
    body = packing.encode(message)
    if isinstance(message, Snapshot):
        body = zlib.compress(body, 1)
    return _MAGIC + bytes([FORMAT]) + body


def pack_in_parts(report: Report) -> list[bytes]:
    """Events may outgrow a message. States and notices go with the last of them."""
    whole, events, at = pack(report), report.outcome.events, report.position
    if len(whole) <= REPORT_BYTES or at is None or not events:
        return [whole]
    size = len(events) // (2 * len(whole) // REPORT_BYTES) + 1
    parts = [
        Report(
            report.worker,
            report.fingerprint,
            replace(at, part=end),
            Outcome(events=events[end - size : end]),
        )
        for end in range(size, len(events) + size, size)
    ]
    last = replace(report, outcome=Outcome(report.outcome.states, Batch(), report.outcome.notices))
    return [pack(part) for part in (*parts, last)]


def unpack(value: bytes | None, kind: type[Message]) -> Message:
    """Raises ValueError for what minewater did not write."""
    if not value or not value.startswith(_MAGIC) or value == _MAGIC:
        raise ValueError("minewater did not write it; feeds belong on the readings topic")
    found, body = value[len(_MAGIC)], value[len(_MAGIC) + 1 :]
    if found > FORMAT:
        raise UserError(f"Kafka holds format {found}, and this release reads {FORMAT}: upgrade")
    try:
        return msgspec.msgpack.decode(
            zlib.decompress(body) if kind is Snapshot else body,
            type=kind,
            dec_hook=packing.dec_hook,
        )
    except (zlib.error, msgspec.DecodeError) as error:
        raise ValueError(f"it is damaged: {error}") from None
