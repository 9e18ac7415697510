"""The report as a workbook: dates are dates, numbers are numbers, and text is only text."""

from collections import defaultdict
from io import BytesIO
from math import isfinite
from typing import Any

import xlsxwriter

from minewater.core.times import format_time, local_time
from minewater.daemon.export.files import write_as_text
from minewater.daemon.report.document import (
    Cell,
    Figure,
    Mark,
    Note,
    Row,
    Share,
    Table,
    When,
    is_blank,
)
from minewater.daemon.report.report import Report

STYLES: dict[str, dict[str, Any]] = {
    "header": {"bold": True, "text_wrap": True, "bottom": 1},
    "day": {"num_format": "yyyy-mm-dd"},
    "time": {"num_format": "yyyy-mm-dd hh:mm"},
    "share": {"num_format": "0.0%"},
    "bad": {"bold": True, "font_color": "#b3261e"},
}
NARROWEST, WIDEST, TIME_WIDTH = 11, 60, 17
MOST_CHARACTERS = 32_000  # that a cell holds


def as_workbook(report: Report) -> bytes:
    t, sheets = report.words, defaultdict[str, list[Row]](list)
    notes = [Note(report.title), *report.opening]
    for block in report.blocks:
        if isinstance(block, Table) and block.sheet and block.rows:
            sheets[block.sheet] += ({**block.about, **row} for row in block.rows)
        elif isinstance(block, Note) and block not in notes:
            notes.append(block)
    sheets[t("About")] = [{t("Notes"): text, t("Sheet"): sheet or None} for text, sheet in notes]

    book = xlsxwriter.Workbook(file := BytesIO(), {"in_memory": True})
    book.set_properties({"title": report.title})
    styles = {name: book.add_format(style) for name, style in STYLES.items()}
    for name, rows in sheets.items():
        _fill(book.add_worksheet(name), _with_offsets(rows, report), styles, report)
    book.close()
    return file.getvalue()


def _with_offsets(rows: list[Row], report: Report) -> list[Row]:
    """A cell's date has no zone, so where the clocks changed a last column gives the offset."""
    period, zone = report.month.period, report.zone
    if local_time(period.start, zone).utcoffset() != local_time(period.end, zone).utcoffset():
        for row in rows:
            times = [
                own.time for own in row.values() if isinstance(own, When) and not own.whole_day
            ]
            row[report.words("UTC offset")] = format_time(times[0], zone)[-6:] if times else None
    return rows


def _fill(sheet: Any, rows: list[Row], styles: dict[str, Any], report: Report) -> None:
    filled = {key for row in rows for key, cell in row.items() if not is_blank(cell)}
    headers = [key for key in dict.fromkeys(key for row in rows for key in row) if key in filled]
    for column, header in enumerate(headers):
        write_as_text(sheet, 0, column, header, styles["header"])
        cells = (row.get(header) for row in rows)
        widths = [_write(sheet, n, column, own, styles, report) for n, own in enumerate(cells, 1)]
        sheet.set_column(column, column, min(max(NARROWEST, *widths), WIDEST) + 1)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(rows), len(headers) - 1)


def _write(
    sheet: Any, row: int, column: int, cell: Cell, styles: dict[str, Any], report: Report
) -> int:
    """Return how wide a column it needs."""
    style = None
    match cell:
        case Figure(number, _):
            cell = number
        case Share(share):
            cell, style = share, styles["share"]
        case Mark(text, tone, _):
            cell, style = text, styles.get(tone)
        case When(time, whole_day):
            clock = local_time(time, report.zone).replace(tzinfo=None)
            sheet.write_datetime(row, column, clock, styles["day" if whole_day else "time"])
            return TIME_WIDTH
    if cell and isinstance(cell, str):
        write_as_text(sheet, row, column, cell[:MOST_CHARACTERS], style)
        return len(cell) * (1 if cell.isascii() else 2)
    if isinstance(cell, int | float) and isfinite(cell):
        sheet.write_number(row, column, cell, style)
    return 0
