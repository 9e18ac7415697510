"""Writes an export as CSV, as a workbook or as Parquet. The file appears whole or not at all."""

import codecs
import os
from collections import deque
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet
import xlsxwriter

from minewater.core.batch import Batch
from minewater.core.errors import UserError, inert
from minewater.daemon.export.query import Query
from minewater.formats.arrow import BOUND, Columns, Table
from minewater.formats.arrow_csv import as_written, write_csv
from minewater.formats.by_time import ByTime

SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384
FIRST_SHEET_DATE = "1900-03-01"  # Excel has no earlier date, or has it wrong


def export(query: Query, path: Path) -> int:
    """Return how many readings were written."""
    if (suffix := path.suffix.lower()) not in _WRITERS:
        raise UserError(f"{path}: end the name in {', '.join(_WRITERS)}")
    if not path.parent.is_dir():
        raise UserError(f"there is no folder {path.parent}: make it first")
    columns = Columns(query.site.zone, query.series)
    with (
        ByTime() as readings,
        TemporaryDirectory(
            prefix=".export-", dir=path.parent, ignore_cleanup_errors=True
        ) as scratch,
    ):
        for batch in query.batches():
            columns.add(batch)
            readings.add(batch)
            if suffix == ".xlsx" and readings.count >= SHEET_ROWS:
                raise _too_large(f"{SHEET_ROWS - 1:,} readings")
        try:
            with (draft := Path(scratch, "draft")).open("wb") as file:
                _WRITERS[suffix](columns, readings if readings.count else [Batch()], file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            raise UserError(f"{path} was not written: {error.strerror or error}") from None
    return readings.count


def _too_large(most: str) -> UserError:
    return UserError(
        f"a sheet holds at most {most}, and there are more: "
        "ask for less, add --every, or write .csv or .parquet"
    )


def _parquet(columns: Columns, batches: Iterable[Batch[Any]], file: BinaryIO) -> None:
    schema = columns.table(Batch()).schema
    with pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_table(columns.table(batch))


def _csv(columns: Columns, batches: Iterable[Batch[Any]], file: BinaryIO) -> None:
    def safe(table: Table) -> Table:
        own = [_inert(column) if column.type == pa.string() else column for column in table.columns]
        written = as_written(pa.table(own, table.column_names), columns.only_days)
        return written.rename_columns(list(map(inert, written.column_names)))

    if not columns.is_ascii:  # without this mark, Excel reads Chinese as Latin
        file.write(codecs.BOM_UTF8)
    deque(write_csv((safe(columns.table(own)) for own in batches), file), 0)


def _inert(column: Any) -> Any:
    coded = column.combine_chunks().dictionary_encode()
    return pa.array(map(inert, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def write_as_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    """Never a formula or a link. The library takes text between <r> tags for its own XML."""
    sheet.write_string(row, column, text + " " * text.startswith("<r>"), style)


def _workbook(columns: Columns, batches: Iterable[Batch[Any]], file: BinaryIO) -> None:
    """A cell's date has no zone, so away from UTC a last column gives each time's offset."""
    book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": Path(file.name).parent})
    sheet, empty = book.add_worksheet("Readings"), columns.table(Batch())
    titles, has_offsets = as_written(empty, ()).column_names, empty["time"].type.tz != "UTC"
    if len(titles) >= SHEET_COLUMNS:
        raise _too_large(f"{SHEET_COLUMNS - 1:,} columns")
    day, moment = (book.add_format({"num_format": f"yyyy-mm-dd{s}"}) for s in ("", " hh:mm:ss"))

    write_text = partial(write_as_text, sheet)
    for place, title in enumerate(titles + ["UTC offset"] * has_offsets):
        write_text(0, place, title)
        sheet.set_column(place, place, 20 if place < 2 else max(len(title) + 2, 10))
    sheet.freeze_panes(1, 2)
    writers = {str: write_text, float: sheet.write_number, int: sheet.write_number}
    writers[bool], row = sheet.write_boolean, 0
    for table in (columns.table(batch) for batch in batches):
        written = as_written(table, columns.only_days)
        cells = [own.to_pylist() for own in written.columns]
        for place, title in enumerate(titles):
            if title + BOUND in table.column_names:  # only its bounds are text
                cells[place] = [c if not c or c[0] in "<>" else float(c) for c in cells[place]]
        for station, stamp, *values in zip(*cells, strict=True):
            write_text(row := row + 1, 0, station)
            if stamp < FIRST_SHEET_DATE:
                write_text(row, 1, stamp)
            else:
                clock = datetime.fromisoformat(stamp).replace(tzinfo=None)
                sheet.write_datetime(row, 1, clock, moment if "T" in stamp else day)
                values += [stamp[19:].lstrip(".0123456789")] * (has_offsets and "T" in stamp)
            for place, value in enumerate(values, 2):
                if value is not None:
                    writers[type(value)](row, place, value)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    except xlsxwriter.exceptions.FileSizeError:
        raise _too_large("2 GiB") from None


_WRITERS: dict[str, Callable[[Columns, Iterable[Batch[Any]], BinaryIO], None]] = {
    ".csv": _csv,
    ".xlsx": _workbook,
    ".parquet": _parquet,
}
