"""Tells whether a file is what it was, without reading all of a large one each time it grows."""

import hashlib
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

ENDS_BYTES = 2**19  # a file is recognised by its two ends, and a Checksum looks between them
CHECKED_AT_ONCE_BYTES = 16 * 2**20
CHECKED_BYTES_A_SECOND = 2**19  # of a larger file, on average
BLOCK_BYTES = 2**20
OPENING_BYTES = 2048  # past most loggers' headers


class FileStat(NamedTuple):
    size: int
    modified_ns: int

    @classmethod
    def of(cls, path: Path) -> Self:
        """Of no size, if the file is not there."""
        try:
            found = path.stat()
        except FileNotFoundError:
            return cls(0, 0)
        return cls(found.st_size, found.st_mtime_ns)


class Checksum(Struct, frozen=True):
    """A checksum of all that has been read of a file, and when the file last bore it out."""

    checksum: int
    modified_ns: int
    at: float

    def is_due(self, stat: FileStat, now: float) -> bool:
        wait_s = (stat.size - CHECKED_AT_ONCE_BYTES) / CHECKED_BYTES_A_SECOND
        return stat.modified_ns != self.modified_ns and abs(now - self.at) >= wait_s

    def extended(self, path: Path, start: int, end: int) -> "Checksum":
        return replace(self, checksum=_checksum(path, start, end, self.checksum))

    @staticmethod
    def again(
        old: "Checksum | None", path: Path, size: int, stat: FileStat, now: float
    ) -> "Checksum | None":
        """That of the file's first `size` bytes, or None if they are not what they were."""
        if old and not old.is_due(stat, now):
            return old
        new = Checksum(_checksum(path, 0, size, 0), stat.modified_ns, now)
        return None if old and old.checksum != new.checksum else new


def fingerprint(path: Path, size: int) -> tuple[bytes, bool]:
    """A digest of the ends of the file's first `size` bytes, and whether they end a line."""
    with path.open("rb") as file:
        ends = file.read(min(size, ENDS_BYTES))
        file.seek(max(len(ends), size - ENDS_BYTES))
        ends += file.read(size - file.tell())
    return _digest(ends), ends.rstrip(b"\0").endswith((b"\n", b"\r"))


def opening(path: Path, size: int) -> bytes:
    """A digest of how the file begins, or nothing while it is too short for that to be settled."""
    return fingerprint(path, OPENING_BYTES)[0] if size >= OPENING_BYTES else b""


def digests_of(path: Path) -> Callable[[int], bytes]:
    """The fingerprint's digest for any size, with one reading of the file for all short ones."""
    with path.open("rb") as file:
        head = file.read(OPENING_BYTES)
    return cache(lambda n: _digest(head[:n]) if n <= len(head) else fingerprint(path, n)[0])


def has_line_end(path: Path, start: int, end: int) -> bool:
    with path.open("rb") as file:
        file.seek(start)
        return b"\n" in file.read(min(end - start, ENDS_BYTES))


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


def _checksum(path: Path, start: int, end: int, checksum: int) -> int:
    with path.open("rb") as file:
        file.seek(start)
        for at in range(start, end, BLOCK_BYTES):
            checksum = zlib.crc32(file.read(min(BLOCK_BYTES, end - at)), checksum)
    return checksum
