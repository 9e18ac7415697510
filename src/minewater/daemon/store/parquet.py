"""The record's Parquet files. None is ever changed: it is replaced by one of another name."""

import os
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from minewater.core.errors import Damaged
from minewater.core.words import say
from minewater.daemon.store.cells import SCHEMA, TEXT, Table, changes, codes, numbers, seconds

RECORD = "record"
# Its folders: each value's newest form, the forms that those replaced, and files not yet in place.
VALUES, EARLIER, DRAFTS = "values", "earlier", ".drafts"
# A row group is the least that can be read. It ends with a station, if that leaves it this large.
FEWEST_GROUP_CELLS, MOST_GROUP_CELLS = 25_000, 130_000
_ABOUT = b"minewater"
_TEXTS = [field.name for field in SCHEMA if field.type == TEXT]


class Span(NamedTuple):
    """The times of one station's cells in one row group, in microseconds."""

    station: str
    row_group: int
    first: int
    last: int
    cells: int


class File(NamedTuple):
    """A row of the table `parts`."""

    name: str  # with its folder, as "values/…"
    shard: int  # the stations that share files
    cells: int
    first_seq: int
    last_seq: int
    first_stored: float
    last_stored: float


Described = tuple[File, list[Span]]


def draft_of(folder: Path, name: str) -> Path:
    return folder / RECORD / DRAFTS / name.replace("/", "-")


def write_draft(folder: Path, place: str, shard: int, table: Table) -> Described:
    """The table is in order of station and time. The file describes itself, in its footer."""
    (names, stations), times = codes(table, "station"), numbers(table, "time")
    edges = [*np.flatnonzero(changes(stations)).tolist(), len(table)]
    spans, cuts = [], [0]
    for start, stop in pairwise(edges):
        for first in range(start, stop, MOST_GROUP_CELLS):
            end = min(first + MOST_GROUP_CELLS, stop)
            reach = int(times[first]), int(times[end - 1]), end - first
            spans.append(Span(names[stations[first]], len(cuts) - 1, *reach))
            if end - cuts[-1] >= FEWEST_GROUP_CELLS or end == len(table):
                cuts.append(end)
    seq, stored = numbers(table, "seq"), seconds(table, "stored")
    day = time.strftime("%Y%m%d", time.gmtime(max(stored.max(), 0)))
    name = f"{place}/{shard:03}-{day}-{uuid.uuid4().hex[:12]}.parquet"
    reaches = seq.min().item(), seq.max().item(), stored.min().item(), stored.max().item()
    described = File(name, shard, len(table), *reaches), spans
    (path := draft_of(folder, name)).parent.mkdir(parents=True, exist_ok=True)
    with pa.OSFile(str(path), "wb") as file:
        with pq.ParquetWriter(
            file,
            SCHEMA,
            compression="zstd",
            use_dictionary=[*_TEXTS, "flag"],
            compression_level=3,
            column_encoding=dict.fromkeys(("time", "seq"), "DELTA_BINARY_PACKED"),
            write_statistics=["station", "time"],
            write_page_checksum=True,
            write_batch_size=2**14,
        ) as writer:
            for start, stop in pairwise(cuts):
                writer.write_table(table.slice(start, stop - start))
            writer.add_key_value_metadata({_ABOUT: msgspec.json.encode(described)})
        os.fsync(file.fileno())
    return described


def sync_drafts(folder: Path) -> None:
    for path in (folder / RECORD / DRAFTS, folder / RECORD, folder):
        sync_folder(path)


def sync_folder(path: Path) -> None:
    """So that a power cut cannot undo a new name. Windows has no way to ask."""
    with suppress(PermissionError, FileNotFoundError):
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def is_listed(db: sqlite3.Connection, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM parts WHERE name = ?", (name,)).fetchall())


def opened(folder: Path, name: str) -> Any:
    """A file that the database lists, which may be moving into place just now."""
    for path in (folder / RECORD / name, draft_of(folder, name), folder / RECORD / name):
        with suppress(FileNotFoundError):
            return pa.OSFile(str(path))
    raise FileNotFoundError(f"{RECORD}/{name} has gone")


def read(folder: Path, name: str, row_groups: list[int] | None = None) -> Table:
    """Raises Damaged, or FileNotFoundError for a file that has been replaced or lost."""
    with _parsed(folder, name) as file:
        groups = range(file.num_row_groups) if row_groups is None else row_groups
        table = file.read_row_groups(groups, use_threads=False).replace_schema_metadata()
        if table.schema != SCHEMA:
            raise ValueError("its columns are not the record's")
        return table


def describe(folder: Path, name: str) -> Described:
    with _parsed(folder, name) as file:
        own, spans = msgspec.json.decode(file.metadata.metadata[_ABOUT], type=Described)
    if own.name != name:
        raise Damaged(f"{RECORD}/{name} is a copy of {own.name}")
    return own, spans


@contextmanager
def _parsed(folder: Path, name: str) -> Iterator[Any]:
    with opened(folder, name) as file:
        try:
            yield pq.ParquetFile(file, page_checksum_verification=True)
        except MemoryError:
            raise
        except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
            why = " ".join(str(error).split())[:200]
            raise Damaged(say("part-unreadable", folder=RECORD, name=name, why=why)) from None
