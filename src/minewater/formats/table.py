"""A CSV file as people save it: any usual separator, a title above the header, empty rows."""

import csv
import io
import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from minewater.errors import UserError, quote
from minewater.formats.numbers import MISSING, NUMBER, plain_numbers
from minewater.quantities import MAX_NAME_LENGTH, QUANTITIES, spelling
from minewater.readings import MAX_VALUES

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 50
TIME_COLUMNS = ("timestamp", "datetime", "date_time", "date", "time")
LABEL_COLUMNS = ("station", "forecast", "sample_id", "source", "mine", "point")


@dataclass
class Table:
    path: Path
    lines: list[int]
    columns: dict[str, list[str]]
    notes: list[str] = field(default_factory=list)  # what was left out, and why
    broken: list[tuple[int, str]] = field(default_factory=list)  # rows that could not be read

    def labels(self, name: str) -> list[str]:
        return self.columns.get(name) or [""] * len(self.lines)

    def measurements(self) -> list[dict[str, str]]:
        """Each row's measured cells, with plain decimal points and without the missing ones."""
        measured = {}
        for name, cells in self.columns.items():
            if name in TIME_COLUMNS or name in LABEL_COLUMNS:
                continue
            if name in QUANTITIES or any(map(NUMBER.fullmatch, cells)):
                measured[name] = cells
            elif any(cell.casefold() not in MISSING for cell in cells):
                self.notes.append(f"{self.path}: column {quote(name)} left out: it has no numbers")
        try:
            measured = plain_numbers(measured, self.lines)
        except ValueError as error:
            raise UserError(f"{self.path}, {error}") from None
        if not measured:
            raise UserError(" ".join([f"{self.path} has no column of measurements.", *self.notes]))
        return [
            {name: cell for name, cell in zip(measured, row, strict=True) if cell}
            for row in zip(*measured.values(), strict=True)
        ]


def read_table(path: Path, text: str) -> Table:
    separator, header_row = _find_header(path, text)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, strict=True)
    table = Table(path, [], {})
    rows = []
    unended_line = text.count("\n") + 1  # a logger may be half way through writing it
    try:
        header = next(islice(reader, header_row, None))
        while not header[-1].strip():
            header.pop()
        if len(header) > 2 * MAX_VALUES:
            raise UserError(f"{path} has over {2 * MAX_VALUES} columns: remove some")
        for raw in reader:
            row = [cell.strip() for cell in raw]
            if not any(row) or raw[: len(header)] == header or row[0].startswith("# "):
                continue
            if any(row[len(header) :]):
                fault = f"it has {len(row)} cells, but the header has {len(header)}"
                table.broken.append((reader.line_num, fault))
                continue
            if len(row) < len(header) and reader.line_num == unended_line:
                table.broken.append((reader.line_num, "the last row is cut short"))
                continue
            table.lines.append(reader.line_num)
            rows.append(row + [""] * (len(header) - len(row)))
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}: check its quotes") from None
    if not rows:
        why = "; line {}: {}".format(*table.broken[0]) if table.broken else ""
        raise UserError(f"{path} has no rows to read under its header{why}")

    names = [_column_name(cell) for cell in header]
    for index, (name, problem) in enumerate(names):
        cells = [row[index] for row in rows]
        if not problem and names.count((name, "")) > 1:
            problem = f"more than one column is {name}"
        if not problem:
            table.columns[name] = cells
        elif any(cells):
            table.notes.append(f"{path}: column {quote(header[index])} left out: {problem}")
    return table


def _find_header(path: Path, text: str) -> tuple[str, int]:
    """The header is the row, under any separator, that has the most names we know."""
    known = {*QUANTITIES, *TIME_COLUMNS, *LABEL_COLUMNS}
    best, found = (0, 0), None
    for separator in SEPARATORS:
        rows = csv.reader(io.StringIO(text[: 2**16], newline=None), delimiter=separator)
        for index, row in enumerate(islice(rows, HEADER_WITHIN_ROWS)):
            # A title block's "Date,2027-03-01" has a known name too, but a header has no numbers.
            words = [cell for cell in row if cell.strip() and not re.match(r"\s*[-<>]?\d", cell)]
            score = sum(_column_name(cell)[0] in known for cell in words), len(words)
            if score[0] and score > best:
                best, found = score, (separator, index)
    if found is None:
        raise UserError(
            f"{path}: found no header in the first {HEADER_WITHIN_ROWS} rows: "
            "name the columns like `time` or `date`, `Ca`, `flow_m3s`"
        )
    return found


def _column_name(header: str) -> tuple[str, str]:
    """Return the column's name, and why it cannot be used if so."""
    header = " ".join(header.split())
    if not 0 < len(header) <= MAX_NAME_LENGTH:
        return "", "it has no usable name"
    key = re.sub(r"[ /-]", "_", header.casefold())
    if key in TIME_COLUMNS or key in LABEL_COLUMNS:
        return key, ""
    with_unit = re.fullmatch(r"(.+?) ?[(\[](.+)[)\]]", header)
    name, unit = with_unit.groups() if with_unit else (header, "")
    name = spelling(re.sub(r"[ -]", "_", name.replace(" + ", "+")))
    if name not in QUANTITIES:
        return header, ""
    expected = QUANTITIES[name].unit
    if unit and _plain_unit(unit) != _plain_unit(expected):
        return name, f"{name} must be in {expected}"
    return name, ""


def _plain_unit(unit: str) -> str:
    return unit.casefold().translate(str.maketrans("μ³", "u3", " °"))
