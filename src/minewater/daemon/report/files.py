"""Writes a report's two files. Each appears whole or not at all."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from minewater.core.errors import UserError
from minewater.daemon.report.printed import as_html
from minewater.daemon.report.report import Report
from minewater.daemon.report.workbook import as_workbook

FORMS: dict[str, Callable[[Report], bytes]] = {"html": as_html, "xlsx": as_workbook}


def write_report(report: Report, folder: Path) -> list[Path]:
    # The workbook goes first: if it is open in a spreadsheet, neither file is replaced.
    contents = {folder / f"{report.name}.{form}": FORMS[form](report) for form in ("xlsx", "html")}
    path = folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".report-", dir=folder, ignore_cleanup_errors=True) as own:
            for path, content in contents.items():
                Path(own, path.name).write_bytes(content)
            for path in contents:
                Path(own, path.name).replace(path)
    except OSError as error:
        raise UserError(f"{path} was not written: {error.strerror or error}") from None
    return sorted(contents)
