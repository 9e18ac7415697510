"""What minewater writes to its own topics. These are stored formats."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec
from aiokafka.codec import zstd_decode, zstd_encode
from msgspec import Raw, Struct, field
from msgspec.structs import replace

from minewater.core import packing
from minewater.core.batch import Batch
from minewater.core.errors import UserError
from minewater.core.events import Alarm, Event
from minewater.core.inputs import Input
from minewater.daemon.migrations.inputs import with_standard_names
from minewater.daemon.migrations.kafka import upgraded
from minewater.daemon.migrations.states import decode_state
from minewater.processors.state import StationState, encode_state

FORMAT = 4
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
    part: int = WHOLE  # one message makes several inputs, and a large one several reports

    def covers(self, other: "Position") -> bool:
        reached = (other.offset, other.part) <= (self.offset, self.part)
        return reached and other.appended_ms <= self.appended_ms


class Envelope(Struct, omit_defaults=True):
    """On the inputs topic: one batch for the engine."""

    inputs: Batch[Input] = field(default_factory=Batch)
    adopt: dict[str, Raw] = {}  # the states of stations that are moving to this partition
    origin: str = ""  # the partition that it was made from, if it could be made again
    positions: bytes = b""  # there, of each of `adopt` and then of `inputs`, as 3 int64
    console_setup: str = ""  # the console's fingerprint, when it starts
    wants_states: bool = False  # the console is stopping


class Report(Struct, omit_defaults=True):
    """On the events topic: what one envelope led to."""

    worker: str = ""
    fingerprint: str = ""
    position: Position | None = None
    events: Batch[Event] = field(default_factory=Batch)
    notices: list[Alarm] = []
    states: dict[str, Raw] = {}  # whole
    summaries: dict[str, Raw] = {}  # what people are shown of other stations
    owes_values: bool = False  # some stations have changed since they were last summarised
    owes_states: bool = False  # or since they were last sent whole
    follow_up: bool = False  # its envelope has been reported: this is a heartbeat, or what was owed
    for_console: list[Input] = []  # input that belongs to no station


class Snapshot(Struct):
    """In the state table: a whole partition as it was after one envelope."""

    position: Position = Position()
    origins: dict[str, Position] = {}  # the last input applied from each
    states: dict[str, Raw] = {}
    console_setup: str = ""
    # The next offset of each partition of readings that is routed beside this one. The group's own
    # offsets expire, and this does not. None if the snapshot's writer kept no such record.
    routed: dict[int, int] | None = None


Message = TypeVar("Message", Envelope, Report, Snapshot)


def encoded(states: Mapping[str, StationState]) -> dict[str, Raw]:
    return {name: Raw(encode_state(state)) for name, state in states.items()}


def decoded(states: Mapping[str, Raw]) -> dict[str, StationState]:
    try:
        return {name: decode_state(state) for name, state in states.items()}
    except msgspec.DecodeError as error:
        raise ValueError(f"a station's state is damaged: {error}") from None


def pack(message: Message) -> bytes:
    """The producers' own compression takes longer, and the broker has to undo it."""
    body: bytes = zstd_encode(packing.encode(message), level=1)
    return _MAGIC + bytes([FORMAT]) + body


def pack_in_parts(report: Report) -> list[bytes]:
    """Events may outgrow a message. They are cut by their own size, so every worker cuts alike."""
    events, at = report.events, report.position
    events_bytes = len(packing.encode(events))
    if events_bytes <= REPORT_BYTES or at is None:
        return [pack(report)]
    size = len(events) // (2 * events_bytes // REPORT_BYTES) + 1
    parts = [
        Report(report.worker, report.fingerprint, replace(at, part=end), events[end - size : end])
        for end in range(size, len(events) + size, size)
    ]
    return [pack(part) for part in (*parts, replace(report, events=Batch()))]


def unpack(value: bytes | None, kind: type[Message]) -> Message:
    """Raises ValueError for what minewater did not write."""
    if not value or not value.startswith(_MAGIC) or value == _MAGIC:
        raise ValueError("minewater did not write it; feeds belong on the readings topic")
    found, body = value[len(_MAGIC)], value[len(_MAGIC) + 1 :]
    if found > FORMAT:
        raise UserError(f"Kafka holds format {found}, and this release reads {FORMAT}: upgrade")
    try:
        body = upgraded(body, kind is Snapshot) if found < FORMAT else zstd_decode(body)
        message = msgspec.msgpack.decode(body, type=kind, dec_hook=packing.dec_hook)
    except Exception as error:  # each codec has its own
        raise ValueError(f"it is damaged: {error}") from None
    if found < FORMAT and isinstance(message, Envelope):
        message.inputs = with_standard_names(message.inputs)
    return message
