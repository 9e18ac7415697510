"""What the reader gives, and how it knows where it stopped."""

import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path

from msgspec import Struct

from minewater.core.batch import Batch, batch_of, join
from minewater.core.gate import Gate
from minewater.core.readings import Reading, Rejected
from minewater.core.times import HOUR_S, day_start, local_time, site_day
from minewater.formats.tally import Tally
from minewater.site.hints import DateOrder, Hints

OPENING_BYTES = 2**16


class TableStart(Struct, frozen=True):
    """Where the title of a file's second or later table begins, and the line of its header."""

    position: str
    line: int
    header_line: int


class Resume(Struct, omit_defaults=True):
    """Where reading stopped, and what the part already read had settled."""

    size: int = 0
    checked_bytes: int = 0  # a file whose first bytes have changed is another file
    checksum: int = 0
    all_read: bool = False  # of a file that cannot grow
    position: str = "0"  # text, because it may pass 64 bits
    line: int = 1
    date_order: DateOrder | None = None
    decimal_marks: str = ""
    has_clock: bool = False
    near_clock_change: list[Reading] = []
    table: TableStart | None = None  # the one being read, unless that is the first
    latest: dict[str, float] = {}  # each station's last time, which places a midnight

    @property
    def bytes_read(self) -> int:
        """About how far reading has come. The position's high bits are the decoder's."""
        return self.size if self.all_read else int(self.position) % 2**64

    def fits(self, path: Path) -> bool:
        size = path.stat().st_size
        same_size = size == self.size if self.all_read else size >= self.size
        return same_size and checksum(path, self.checked_bytes) == self.checksum


def checksum(path: Path, count: int) -> int:
    with path.open("rb") as file:
        return zlib.crc32(file.read(count))


@dataclass
class Chunk:
    readings: Batch[Reading] = field(default_factory=Batch)
    rejected: list[Rejected] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was left out or doubted, and why
    columns: list[str] = field(default_factory=list)  # what each column became
    lost: dict[str, str] = field(default_factory=dict)  # quantities that were left out, and why
    rows_left_out: int = 0  # as quality control, or not water
    tally: Tally = field(default_factory=Tally)
    resume: Resume = field(default_factory=Resume)


def joined(chunks: Iterable[Chunk]) -> Chunk:
    whole, batches = Chunk(), []
    for chunk in chunks:
        batches.append(chunk.readings)
        whole.rejected += chunk.rejected
        whole.notes += chunk.notes
        whole.columns += chunk.columns
        whole.lost |= chunk.lost
        whole.rows_left_out += chunk.rows_left_out
        whole.tally.add(chunk.tally)
        whole.resume = chunk.resume
    whole.readings = join(batches)
    return whole


class Intake:
    """Passes one file's records through the gate."""

    def __init__(
        self, hints: Hints, site_zone: tzinfo, stations: Collection[str] | None, resume: Resume
    ) -> None:
        self.hints, self.site_zone, self.stations = hints, site_zone, stations
        self.zone = hints.zone or site_zone
        self.admitted: list[Reading] = []
        self._gate = Gate(self.zone, stations)
        self._latest = {reading.station: reading for reading in resume.near_clock_change}
        for reading in self._latest.values():
            self._gate.admit(reading.to_json(UTC))

    def default_station(self, name: str) -> str | None:
        """For rows that name none, in a file or sheet of this name."""
        if self.hints.station or self.stations is None or name in self.stations:
            return self.hints.station or name
        return next(iter(self.stations)) if len(self.stations) == 1 else None

    def admit(self, record: object, where: str, chunk: Chunk) -> Reading | None:
        reading, rejected = self._gate.admit(record)
        if rejected:
            rejected.reason = f"{where}: {rejected.reason}"
            chunk.rejected.append(rejected)
        if reading:
            if reading.whole_day and self.zone is not self.site_zone:
                reading.time = day_start(site_day(reading.time, self.zone), self.site_zone)
            self._latest[reading.station] = reading
            self.admitted.append(reading)
        return reading

    def take_batch(self) -> Batch[Reading]:
        """What has been admitted since the last batch."""
        batch, self.admitted = batch_of(self.admitted), []
        return batch

    def near_clock_change(self) -> list[Reading]:
        """The readings that tell the two passes of a repeated hour apart."""
        self._latest = {
            station: reading
            for station, reading in self._latest.items()
            if clocks_change(self.zone, (reading.time - 2 * HOUR_S, reading.time + 2 * HOUR_S))
        }
        return list(self._latest.values())


def clocks_change(zone: tzinfo, times: Iterable[float]) -> bool:
    return len({local_time(time, zone).utcoffset() for time in times}) > 1
