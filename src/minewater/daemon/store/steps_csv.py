"""Alarm steps for a spreadsheet."""

import csv
import io
from typing import Any

from minewater.core.errors import inert

COLUMNS = "time station rule state level message value unit role by note until action readings"
COLUMNS += " rule_version model_version raised_id id"
# Without the mark at its start, Excel reads Chinese as Latin.
HEADING = f"{COLUMNS.replace(' ', ',')}\r\n".encode("utf-8-sig")


def line(alarm: dict[str, Any]) -> bytes:
    readings = (f"{c['signal']}={c['value']} at {c['time']}" for c in alarm["causes"])
    cells = map((alarm | {"readings": "; ".join(readings)}).__getitem__, COLUMNS.split())
    text = io.StringIO()
    csv.writer(text).writerow(inert(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue().encode()
