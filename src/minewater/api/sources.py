"""What the API takes in place of a file, and how it tells of what was left out."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, Literal, TypeAlias, TypedDict

import msgspec
import pyarrow as pa
import pyarrow.parquet

from minewater.core.errors import LeftOut, UserError
from minewater.formats.arrow import Table
from minewater.site.hints import DateOrder, Hints

PathName: TypeAlias = str | PathLike[str]
# A file's path, a pyarrow or pandas table, a dict of columns, or a list of rows as dicts.
Source: TypeAlias = PathName | Table | Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Any]]
MOST_TOLD = 5


class FileOptions(TypedDict, total=False):
    """What a file may not say for itself. They are a feed's keys: see docs/files.md."""

    station: str
    timezone: str
    date_order: DateOrder
    decimal: Literal[".", ","]
    encoding: str
    sheet: str
    header: list[str]
    columns: dict[str, str]
    units: dict[str, str]
    station_names: dict[str, str]
    bad_flags: list[str]
    no_data: list[str | float]
    fetched: str


def hints_of(options: FileOptions) -> Hints:
    try:
        return msgspec.convert(options, Hints)
    except msgspec.ValidationError as error:
        raise UserError(f"an option is wrong: {error}") from None


@contextmanager
def as_file(source: Source) -> Iterator[Path]:
    """A table goes through the reader of files, so its names and units mean what they do there."""
    if isinstance(source, str | PathLike):
        with os_errors_explained():
            yield Path(source)
        return
    with TemporaryDirectory(prefix="minewater-", ignore_cleanup_errors=True) as scratch:
        try:
            pyarrow.parquet.write_table(_as_arrow(source), path := Path(scratch, "table"))
        except (pa.ArrowException, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"give a file's path, or a table: {error}") from None
        try:
            yield path
        except UserError as error:
            raise UserError(without_scratch(str(error))) from None


@contextmanager
def os_errors_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        raise UserError(f"{error.filename}: {error.strerror}") from None


def _as_arrow(source: Any) -> Table:
    if hasattr(source, "reset_index"):  # pandas, whose index may hold the times
        if source.index.dtype.kind == "M" and not source.index.name:
            source = source.rename_axis("time")
        frame = source.reset_index(drop=not any(source.index.names))
        return pa.table({str(name): _column(frame[name]) for name in frame.columns})
    if isinstance(source, list | tuple):
        names = dict.fromkeys(name for row in source for name in row)
        source = {name: [row.get(name) for row in source] for name in names}
    if isinstance(source, Mapping):
        source = {name: _column(cells) for name, cells in source.items()}
    return pa.table(source)


def _column(cells: Any) -> Any:
    try:
        return pa.array(cells, from_pandas=True)
    except pa.ArrowException:  # numbers among text, such as "<0.5"
        return pa.array([None if cell is None else str(cell) for cell in cells])


def without_scratch(message: str) -> str:
    return re.sub(rf"{re.escape(gettempdir())}[/\\]minewater-\w+[/\\]table", "the table", message)


def warn(messages: Sequence[str]) -> None:
    if messages:
        more = [f"and {len(messages) - MOST_TOLD} more"] * (len(messages) > MOST_TOLD)
        text = without_scratch("\n".join([*messages[:MOST_TOLD], *more]))
        warnings.warn(text, LeftOut, stacklevel=3)
