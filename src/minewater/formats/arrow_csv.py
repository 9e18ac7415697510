"""Arrow tables as CSV. A Parquet file is read in that form, so the same rules apply to it."""

import csv
import io
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from minewater.core.errors import UserError
from minewater.core.times import parse_zone
from minewater.formats.arrow import BOUND, Table
from minewater.formats.json_lines import format_times
from minewater.formats.text import MAX_FILE_BYTES, Text

MAX_CELLS = 200_000_000
CELLS_AT_ONCE = 500_000


def write_csv(tables: Iterable[Table], file: BinaryIO) -> Iterator[int]:
    """Yields the size so far after each table."""
    for number, table in enumerate(tables):
        if not number:
            csv.writer(header := io.StringIO(), lineterminator="\n").writerow(table.column_names)
            file.write(header.getvalue().encode())
        try:
            file.write(_lines(table, "none"))
        except pa.ArrowInvalid:  # some text holds a comma, a quote or a line break
            file.write(_lines(table, "needed"))
        yield file.tell()


def _lines(table: Table, quoting: str) -> Any:
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
    pyarrow.csv.write_csv(table, lines := pa.BufferOutputStream(), options)
    return lines.getvalue()


def as_written(table: Table, only_days: Container[str]) -> Table:
    """With times in ISO 8601, and each bound's sign before its number."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    days = columns.get("whole_day")
    is_day = days.fill_null(False) if days is not None and days.type == pa.bool_() else False
    for name, column in list(columns.items()):
        if pa.types.is_timestamp(column.type):
            stamps = _stamps(column)
            dates = pc.utf8_slice_codeunits(stamps, 0, len("2027-03-01"))
            columns[name] = dates if name in only_days else pc.if_else(is_day, dates, stamps)
        elif pa.types.is_floating(column.type):
            columns[name] = column = pc.if_else(pc.is_nan(column), None, column)
        if name + BOUND in columns:
            signs = columns.pop(name + BOUND).cast(pa.string()).fill_null("")
            columns[name] = pc.binary_join_element_wise(signs, column.cast(pa.string()), "")
    return pa.table({name: columns[name] for name in table.column_names if name in columns})


def _stamps(column: Any) -> Any:
    if not column.type.tz:
        return column.cast(pa.timestamp("us"), safe=False).cast(pa.string())
    micros = column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())
    stamps = format_times(micros.fill_null(0).to_numpy() / 1e6, _zone(column))
    return pa.array(stamps, pa.string(), mask=np.asarray(column.is_null()))


def _zone(column: Any) -> tzinfo:
    try:
        return parse_zone(column.type.tz)
    except ValueError:
        return UTC


@contextmanager
def parquet_as_text(path: Path, most_bytes: int = MAX_FILE_BYTES) -> Iterator[Text]:
    with TemporaryDirectory(prefix="minewater-", ignore_cleanup_errors=True) as scratch:
        try:
            with path.open("rb") as source, (plain := Path(scratch, "csv")).open("wb") as file:
                for size in write_csv(_tables(pyarrow.parquet.ParquetFile(source)), file):
                    if size > most_bytes:
                        raise ValueError(f"as text it is over {most_bytes >> 20} MiB: split it")
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise UserError(f"{path} cannot be read as a table of Parquet: {error}") from None
        yield Text(str(path), plain)


def _tables(file: Any) -> Iterator[Table]:
    schema = file.schema_arrow
    if file.metadata.num_rows * len(schema) > MAX_CELLS:
        raise ValueError(f"it has over {MAX_CELLS:,} cells: split it")
    if {"series", "stored", "seq"} <= set(schema.names):
        raise ValueError("it is part of a site's record: read that with `minewater export`")
    if len(set(schema.names)) < len(schema):
        raise ValueError("two columns have one name")

    def parts(names: list[str]) -> Iterator[Table]:
        for part in file.iter_batches(CELLS_AT_ONCE // len(names) + 1, columns=names):
            yield pa.table(part)

    def all_midnight(name: str) -> bool:
        stamps = (_stamps(part[name]) for part in parts([name]))
        timed = (
            pc.invert(pc.match_substring_regex(s, "^.{11}00:00:00($|[+-]|.0+$)")) for s in stamps
        )
        return not any(pc.any(own).as_py() for own in timed)

    times = [own.name for own in schema if pa.types.is_timestamp(own.type)]
    only_days = [name for name in times if "whole_day" not in schema.names and all_midnight(name)]
    yield as_written(schema.empty_table(), only_days)
    for part in parts(schema.names) if schema.names else ():
        yield as_written(part, only_days)
