"""Excel and OpenDocument workbooks, each sheet as CSV text.

Calamine runs in a process of its own, with limits. Two cells in far corners of a sheet make it ask
for hundreds of gigabytes and abort, and that must not take the daemon with it.
"""

import csv
import io
import json
import re
import subprocess
import sys
import zipfile
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from minewater.core.errors import UserError, quote

MAX_WORKBOOK_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_MEMORY_BYTES = 2**30
MAX_CELLS = 5_000_000
MAX_SECONDS = 60

_REMEDY = "save the sheet that you need as CSV"
_DOUBTFUL = re.compile(r"[-<> ]*[\d. ]+,[\d.,]+ *")
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(path: Path) -> bool:
    """By its content: many an .xlsx is really an .xls, and many an .xls is really text."""
    with path.open("rb") as file:
        return file.read(4) in (_ZIP, _XLS)


def read_sheets(path: Path, wanted: str | None) -> dict[str, str]:
    """The sheet that is wanted, or else every visible one."""
    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise UserError(f"{path} is over {MAX_WORKBOOK_BYTES >> 20} MiB: {_REMEDY}")
    # Calamine names the fault of whatever is not a sound archive.
    unsound = zipfile.BadZipFile, ValueError, NotImplementedError
    with suppress(*unsound), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise UserError(f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB: {_REMEDY}")
    command = [sys.executable, "-P", "-m", __name__, str(path), wanted or ""]
    try:
        child = subprocess.run(command, capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired:
        raise UserError(f"{path} took over {MAX_SECONDS} s to open: {_REMEDY}") from None
    if child.returncode:
        raise UserError(f"{path} is damaged, or has cells too far apart to hold: {_REMEDY}")
    answer: dict[str, str] | str = json.loads(child.stdout)
    if isinstance(answer, str):
        raise UserError(f"{path} {answer}")
    return answer


def _convert(path: Path, wanted: str) -> dict[str, str] | str:
    """In the child: the sheets, or what is wrong."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets, cells = {}, 0
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content := path.read_bytes()))
        merges = b"opendocument.spreadsheet" not in content[:100]  # Calamine cannot tell there
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if wanted:
            names = [name for name in book.sheet_names if name.casefold() == wanted.casefold()]
        if not names:
            return f"has no sheet {quote(wanted)}: it has {', '.join(map(quote, book.sheet_names))}"
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
            last_row, last_column = sheet.end or (0, 0)
            if (cells := cells + (last_row + 1) * (last_column + 1)) > MAX_CELLS:
                return f"spans over {MAX_CELLS:,} cells: {_REMEDY}"
            rows = sheet.to_python(skip_empty_area=False)
            for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
                for row in rows[top + 1 : bottom + 1]:  # a station or date, written once
                    if left < len(row) and not isinstance(rows[top][left], int | float):
                        row[left] = rows[top][left]
            sheets[name] = _as_csv(rows)
    except CalamineError as error:
        return f"is not a workbook that can be read ({error}): {_REMEDY}, with no password"
    return sheets


def _as_csv(rows: list[list[Any]]) -> str:
    # Midnight comes back as a bare date, which it is not in a column of times.
    timed = {n for row in rows for n, cell in enumerate(row) if isinstance(cell, datetime)}
    text_has_commas = any(
        isinstance(c, str) and _DOUBTFUL.fullmatch(c) for row in rows for c in row
    )
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [_as_text(cell, n in timed, text_has_commas) for n, cell in enumerate(row)] for row in rows
    )
    return text.getvalue()


def _as_text(cell: object, timed: bool, no_point: bool) -> str:
    if isinstance(cell, float):
        digits = f"{cell:.15g}"
        if no_point and (parts := re.fullmatch(r"(-?\d+)\.(\d+)", digits)):
            # As 884e-1, a number cell says nothing of the decimal mark in the text cells.
            return f"{parts[1]}{parts[2]}e-{len(parts[2])}"
        return digits
    if isinstance(cell, datetime):
        return str((cell + timedelta(seconds=0.5)).replace(microsecond=0))
    if isinstance(cell, date) and timed:
        return str(datetime.combine(cell, time()))
    return " ".join(str(cell).split())


if __name__ == "__main__":
    with suppress(ImportError, ValueError, OSError):  # not every system has such limits
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    json.dump(_convert(Path(sys.argv[1]), sys.argv[2]), sys.stdout)
