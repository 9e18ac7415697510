"""Finds a table's separator and header, under any title, and the rows of units beneath it."""

import csv
import io
import re
from dataclasses import dataclass, field
from itertools import islice

from minewater.errors import UserError
from minewater.formats.cells import MISSING, NOT_DETECTED
from minewater.formats.names import hinted, meaning
from minewater.formats.numbers import NUMBER
from minewater.formats.vocabulary import PLACES, ROLES
from minewater.hints import Hints, setting
from minewater.readings import MAX_VALUES
from minewater.series.spellings import is_quantity, name_key

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 100
MAX_COLUMNS = 2 * MAX_VALUES
TIME_ROLES = ("timestamp", "date", "time", "day")
REPEATABLE_ROLES = ("sample_type", "status", "quality", "qualifier")

_ABOUT_TIME = re.compile(r"[(\[].*[)\]]|[ ,_]+(?:utc|gmt|lst)(?![a-z]).*", re.IGNORECASE)
_DATE = re.compile(r"\d[-/.:年]\d|\d{4}")

Line = tuple[int, list[str]]


@dataclass
class Header:
    names: list[str]
    separator: str
    last_line: int  # the data begin after it
    above: list[Line] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    logger: str | None = None  # the station name in a Campbell TOA5 file
    margin: int = 0  # empty cells after its names: a sheet has notes in those columns


def role_of(name: str, hints: Hints) -> str:
    """What a column says about its row, such as "date". Empty for a measurement."""
    if ours := hinted(hints.columns, name) if hints.columns else "":
        return ours if ours in ROLES.values() else ""
    bare = ROLES.get(name_key(_ABOUT_TIME.sub("", name[:200])), "")
    return ROLES.get(name_key(name)) or (bare if bare in (*TIME_ROLES, "result") else "")


def roles_of(names: list[str], hints: Hints) -> dict[int, str]:
    """Column → role. Of rivals for a role, the user's choice wins, then the more exact name."""
    order = {key: rank for rank, key in enumerate([*PLACES, *ROLES][::-1])}
    order |= {key: 1000 - rank for rank, key in enumerate(PLACES)}

    def claim(column: int) -> tuple[bool, int]:
        return bool(hinted(hints.columns, names[column])), order.get(name_key(names[column]), 0)

    roles: dict[int, str] = {}
    for column in sorted(range(len(names)), key=claim, reverse=True):
        role = role_of(names[column], hints)
        if role in REPEATABLE_ROLES or (role and role not in roles.values()):
            roles[column] = role
    return roles


def find_header(name: str, head: str, hints: Hints) -> Header:
    """The header is the row, under any separator, that has the most names we know."""
    if not head.strip():
        raise UserError(f"{name} is empty, or its first line is too long for a table")
    tables = {separator: _first_rows(head, separator) for separator in SEPARATORS}
    if hints.header:
        separator = max(tables, key=lambda s: max((len(row) for _, row in tables[s]), default=0))
        return Header(list(hints.header), separator, 0)
    best, found = (0, 0), None
    for separator, rows in tables.items():
        for index, (_, row) in enumerate(rows):
            if (score := _score(row, hints)) > best and score[0]:
                best, found = score, (separator, index)
    if found is None:
        raise UserError(
            f"{name}: found no header in the first {HEADER_WITHIN_ROWS} rows: name the columns "
            f"like `date`, `Ca`, `flow_m3s`, or give their names with {setting('header')}"
        )
    separator, index = found
    rows = tables[separator]
    line, names = rows[index]
    width = len(names)
    while not names[-1]:
        names.pop()
    if len(names) > MAX_COLUMNS:
        raise UserError(f"{name} has over {MAX_COLUMNS} columns: remove some")
    header = Header([" ".join(cell.split()) for cell in names], separator, line, rows[:index])
    header.margin = width - len(names)
    if index and rows[index - 1][1][0].upper() == "TOA5":
        header.logger = [*rows[index - 1][1], ""][1]
    _read_beneath(header, rows[index + 1 : index + 4], hints)
    return header


def _first_rows(head: str, separator: str) -> list[Line]:
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for row in islice(reader, HEADER_WITHIN_ROWS + 3):
            if any(cells := [cell.strip() for cell in row]) and not cells[0].startswith("# "):
                rows.append((reader.line_num, cells))
    except csv.Error:
        pass  # the rows that are read for their values name the fault
    return rows


def _score(row: list[str], hints: Hints) -> tuple[int, int]:
    # A title block's "Date,2027-03-01" has a known name too, but a header has no numbers.
    words = [cell for cell in row[: MAX_COLUMNS + 1] if cell and not re.match(r"[-<>]?\d", cell)]
    roles = {role_of(cell, hints) for cell in words} - {""}
    if {"analyte", "unit"} <= roles or {"analyte", "result"} <= roles:
        return MAX_COLUMNS, 0
    if any(map(NUMBER.fullmatch, row)) and not roles & {*TIME_ROLES, "sample_id", "source"}:
        return 0, 0
    quantities = {cell for cell in words if is_quantity(cell) or hinted(hints.columns, cell)}
    # "mg/L" begins like magnesium, and a row of units is no header.
    quantities = {cell for cell in quantities if not re.match(r"\W*mg ?[/_ ]?l\b", cell.casefold())}
    return len(roles) + len(quantities), len(words)


def _read_beneath(header: Header, rows: list[Line], hints: Hints) -> None:
    roles = roles_of(header.names, hints)
    if "analyte" in roles.values():
        return
    timed = not set(TIME_ROLES).isdisjoint(roles.values())
    for count, (line, row) in enumerate(rows):
        cells = dict(enumerate(row[: len(header.names)]))
        labels = [cell for column, cell in cells.items() if column in roles]
        said = [
            column
            for column, cell in cells.items()
            if column not in roles
            and cell.casefold() not in MISSING
            and not NOT_DETECTED.fullmatch(cell.casefold())
        ]
        # Beside true units, "0-14" or "25 °C" is no value.
        stated = any(_is_unit(cells[column], header.names[column], hints) for column in said)
        numbers = map(NUMBER.fullmatch if stated else NUMBER.match, row)
        wordy = not any(numbers) and not any(map(_DATE.search, labels))
        about_values = any(timed or is_quantity(header.names[column]) for column in said)
        if header.logger is not None and count < 2:
            header.units = header.units or row  # then comes Smp, Avg or Tot
        elif ROLES.get(name_key(next(filter(None, row)))) == "limit":
            header.limits = row
        elif wordy and about_values and not header.units:
            # A name in a cell merged over both rows is no unit.
            same = [cell == name != "pH" for cell, name in zip(row, header.names, strict=False)]
            header.units = ["" if twice else cell for cell, twice in zip(row, same, strict=False)]
        else:
            return
        header.last_line = line


def _is_unit(cell: str, title: str, hints: Hints) -> bool:
    return not NUMBER.match(cell) and bool(meaning(title, cell, Hints(columns=hints.columns)).unit)
