"""The report as one HTML file, with no script, no font and nothing to fetch."""

from collections.abc import Iterator
from datetime import tzinfo
from typing import Any, NamedTuple

import jinja2

from minewater.core.times import format_time
from minewater.daemon.report.chart import Chart
from minewater.daemon.report.document import (
    Block,
    Cell,
    Figure,
    Heading,
    Mark,
    Note,
    Share,
    Table,
    When,
    is_blank,
    plain,
)
from minewater.daemon.report.report import Report

MOST_COLUMNS = 11  # across a page, of a table that may be printed in parts
TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)


class Printed(NamedTuple):
    text: str
    kind: str = ""  # its class
    anchor: str = ""


def as_html(report: Report) -> bytes:
    blocks = [own for block in report.blocks for own in _blocks(block, report.zone)]
    return TEMPLATES.get_template("report.html").render(report=report, blocks=blocks).encode()


def _blocks(block: Block, zone: tzinfo) -> Iterator[tuple[str, Any]]:
    if isinstance(block, Heading):
        yield "heading", block
    elif isinstance(block, Chart):
        yield "chart", block.svg()
    elif not isinstance(block, Table):
        yield "text", block.text if isinstance(block, Note) else block
    elif block.printed and block.rows:
        used = (key for row in block.rows for key, cell in row.items() if not is_blank(cell))
        filled, first = set(used), list(block.rows[0])[: block.repeats]
        again = [key for key in first if key in filled]
        rest = [key for key in block.rows[0] if key in filled and key not in first]
        parts = -(-len(rest) // (MOST_COLUMNS - len(again))) if block.repeats else 1
        for part in range(parts):
            keys = again + rest[part * len(rest) // parts : (part + 1) * len(rest) // parts]
            rows = [[_printed(row[key], zone) for key in keys] for row in block.rows]
            numeric = [any(row[n].kind == "number" for row in rows) for n in range(len(keys))]
            yield "table", (list(zip(keys, numeric, strict=True)), rows)


def _printed(cell: Cell, zone: tzinfo) -> Printed:
    match cell:
        case Figure(_, text):
            return Printed(text, "number")
        case Share(share):  # rounded down, so that 100% is all
            return Printed(f"{int(share * 1000 + 1e-6) / 10:g}%", "number")
        case When(time, whole_day):
            stamp = format_time(time, zone)[: 10 if whole_day else 16]
            return Printed(stamp.replace("T", " "), "time")
        case Mark():
            return Printed(*cell)
        case int() | float() if not is_blank(cell):
            return Printed(plain(cell), "number")
    return Printed(cell if isinstance(cell, str) else "")
