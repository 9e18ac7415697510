"""Finds a table's separator and header, under any title, and the rows of units beneath it."""

import csv
import io
import re
from dataclasses import dataclass, field
from itertools import islice

from minewater.core.errors import UserError
from minewater.core.gate import MAX_VALUES
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import is_quantity, name_key
from minewater.formats.cells import NOT_DETECTED
from minewater.formats.dates import looks_dated
from minewater.formats.names import hinted, meaning
from minewater.formats.no_data import MISSING
from minewater.formats.numbers import NUMBER
from minewater.formats.vocabulary import PLACES, ROLES
from minewater.formats.zones import stated_zone
from minewater.site.hints import Hints, setting

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 1000
ROWS_OF_NUMBERS = 100  # past this many, the header has gone by
MAX_COLUMNS = 2 * MAX_VALUES
TIME_ROLES = ("timestamp", "date", "time", "day", "day_of_year")
REPEATABLE_ROLES = ("sample_type", "status", "quality", "qualifier", "detected", "reportable")

_ABOUT_TIME = re.compile(r"[(\[].*[)\]]|[ ,_]*(?:utc|gmt|lst)(?![a-z]).*", re.IGNORECASE)
_SPELT_DATE = re.compile(r"(?:yyyymmdd|ddmmyy(?:yy)?|mmddyy(?:yy)?)(?:hhmm(?:ss)?)?")
_FIGURES = re.compile(r"[-<>]?\d")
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
    beneath: list[Line] = field(default_factory=list)  # the first few rows under its names
    fraction: str = ""  # as its title states it
    logger: bool = False  # a Campbell TOA5 file, which writes every cell of every row
    place: str = ""  # as its title names it
    names_its_place: bool = False  # that place is its logger's own setting
    not_water: frozenset[str] = frozenset()  # its maker's codes for blanks, spikes and solids
    margin: int = 0  # empty cells after its names: a sheet has notes in those columns


def role_of(name: str, hints: Hints) -> str:
    """What a column says about its row, such as "date". Empty for a measurement."""
    if ours := hinted(hints.columns, name) if hints.columns else "":
        return ours if ours in ROLES.values() else ""
    if _SPELT_DATE.fullmatch(name_key(name)):
        return "date"
    bare = ROLES.get(name_key(_ABOUT_TIME.sub("", name[:200])), "")
    return ROLES.get(name_key(name)) or (bare if bare in (*TIME_ROLES, "result") else "")


def roles_of(names: list[str], hints: Hints) -> dict[int, str]:
    """Column → role. Of rivals for a role, the user's choice wins, then the more exact name."""
    order = {key: rank for rank, key in enumerate([*PLACES, *ROLES][::-1])}
    order |= {key: 1000 - rank for rank, key in enumerate(PLACES)}

    def claim(column: int) -> tuple[bool, bool, int]:
        name = names[column]
        return bool(hinted(hints.columns, name)), states_zone(name), order.get(name_key(name), 0)

    roles: dict[int, str] = {}
    for column in sorted(range(len(names)), key=claim, reverse=True):
        role = role_of(names[column], hints)
        if role in REPEATABLE_ROLES or (role and role not in roles.values()):
            roles[column] = role
    return roles


def states_zone(name: str) -> bool:
    return bool(re.search("(?i)utc|gmt", name) and stated_zone(name))


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("# ") or (cells[0] == "#" and not any(cells[1:]))


def opens_toa5(cells: list[str]) -> bool:
    return cells[0].upper() == "TOA5"


def is_timed_header(cells: list[str], hints: Hints) -> bool:
    """Whether it is a row of names, of which one is the time's."""
    names = [cell for cell in cells[: MAX_COLUMNS + 1] if cell]
    if len(names) < 2 or any(NUMBER.fullmatch(n) or looks_dated(n) or n[-1] == ":" for n in names):
        return False
    return any(role_of(name, hints) in TIME_ROLES for name in names)


def find_header(name: str, head: str, hints: Hints) -> Header:
    """The row, under any separator, that has the most names we know, or an earlier table's."""
    if not head.strip():
        raise UserError(f"{name} is empty, or its first line is too long for a table")
    unused = [separator for separator in SEPARATORS if separator not in head]  # all read alike
    tables = {own: _first_rows(head, own) for own in SEPARATORS if own not in unused[1:]}
    if hints.header:
        separator = max(tables, key=lambda s: max((len(row) for _, row in tables[s]), default=0))
        return Header(list(hints.header), separator, 0)
    lines = [(own, n, row) for own in tables for n, (_, row) in enumerate(tables[own])]
    lines = [line for line in lines if not is_comment(line[2])]
    scores = [_score(row, hints) if len(row) > 1 else (0, 0) for *_, row in lines]
    if max(scores, default=(0, 0)) < (2, 2):  # or else no row of one cell could match it
        scores = [_score(row, hints) for *_, row in lines]
    if not (best := max(scores, default=(0, 0)))[0]:
        raise UserError(
            f"{name}: found no header in the first {HEADER_WITHIN_ROWS} rows: name the columns "
            f"like `date`, `Ca`, `flow_m3s`, or give their names with {setting('header')}"
        )
    separator, index, _ = lines[scores.index(best)]
    rows = tables[separator]
    index = next((n for n in range(index) if _heads_data(rows, n, rows[index][1], hints)), index)
    if len(rows[index][1]) > MAX_COLUMNS and any(rows[index][1][MAX_COLUMNS:]):
        raise UserError(f"{name} has over {MAX_COLUMNS} columns: remove some")
    return _header(rows, index, separator, hints)


def header_at(head: str, first_line: int, line: int, separator: str, hints: Hints) -> Header:
    """The header of a later table, whose title begins `head`."""
    skipped = max(line - first_line - ROWS_OF_NUMBERS + 4, 0)
    rows = _first_rows(head.split("\n", skipped)[-1], separator, first_line + skipped)
    index = next((n for n, (number, _) in enumerate(rows) if number >= line), None)
    if index is None:
        raise UserError(f"the header in line {line} cannot be read: give its table its own file")
    return _header(rows, index, separator, hints)


def _header(rows: list[Line], index: int, separator: str, hints: Hints) -> Header:
    line, cells = rows[index]
    names = [" ".join(cell.split()) for cell in cells[:MAX_COLUMNS]]
    while names and not names[-1]:
        names.pop()
    header = Header(names, separator, line, rows[:index], margin=len(cells) - len(names))
    header.beneath = [row for row in rows[index + 1 : index + 4] if not is_comment(row[1])]
    if index and opens_toa5(title := rows[index - 1][1]):
        header.logger, header.place = True, [*title, ""][1]
    _read_beneath(header, hints)
    return header


def _heads_data(rows: list[Line], index: int, best: list[str], hints: Hints) -> bool:
    """Whether an earlier row is a header too. A title's "Date,Job" over one line is none."""
    names = rows[index][1]
    if is_comment(names) or any(map(NUMBER.fullmatch, names)):
        return False
    data = [cells for _, cells in rows[index + 1 : index + 5] if len(cells) >= len(names) - 1]
    numbered = [cells for cells in data if any(map(NUMBER.fullmatch, cells))]
    known = any(is_quantity(name) and not _is_mg_l(name) for name in names)
    if is_timed_header(names, hints):
        dated = [cells for cells in numbered if any(map(looks_dated, cells))]
        return len(dated) > (0 if known or {*names} <= {*best, ""} else 1)
    follows = bool(numbered) and numbered[0] is rows[index + 1][1]
    return known and follows and len({*names} & {*best} - {""}) > 1


def _first_rows(head: str, separator: str, first_line: int = 1) -> list[Line]:
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    rows, numbered = [], 0
    try:
        for row in islice(reader, HEADER_WITHIN_ROWS + 3):
            if any(cells := [cell.strip() for cell in row]):
                rows.append((first_line - 1 + reader.line_num, cells))
                numbered += any(map(NUMBER.fullmatch, cells))
            if numbered > ROWS_OF_NUMBERS:
                break
    except csv.Error:
        pass  # the rows that are read for their values name the fault
    return rows


def _is_mg_l(cell: str) -> bool:
    """It begins like magnesium."""
    return bool(re.match(r"\W*mg ?[/_ ]?l\b", cell.casefold()))


def _score(row: list[str], hints: Hints) -> tuple[int, int]:
    # A title block's "Date,2027-03-01" has a known name too, but a header has no numbers.
    words = [cell for cell in row[: MAX_COLUMNS + 1] if cell and not _FIGURES.match(cell)]
    if not words:
        return 0, 0
    roles = {role_of(cell, hints) for cell in words} - {""}
    if {"analyte", "unit"} <= roles or {"analyte", "result"} <= roles:
        return MAX_COLUMNS, 0
    if any(map(NUMBER.fullmatch, row)) and not roles & {*TIME_ROLES, "sample_id", "source"}:
        return 0, 0
    quantities = {cell for cell in words if is_quantity(cell) or hinted(hints.columns, cell)}
    quantities = {cell for cell in quantities if not _is_mg_l(cell)}  # a row of units is no header
    return len(roles) + len(quantities), len(words)


def _read_beneath(header: Header, hints: Hints) -> None:
    roles = roles_of(header.names, hints)
    if "analyte" in roles.values():
        return
    timed = not set(TIME_ROLES).isdisjoint(roles.values())
    for count, (line, row) in enumerate(header.beneath):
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
        stated = any(is_unit(cells[column], header.names[column], hints) for column in said)
        numbers = map(NUMBER.fullmatch if stated else NUMBER.match, row)
        wordy = not any(numbers) and not any(map(_DATE.search, labels))
        about_values = any(timed or is_quantity(header.names[column]) for column in said)
        if header.logger and count < 2:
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


def is_unit(cell: str, title: str, hints: Hints, known: bool = False) -> bool:
    """Whether the column can be in it. With `known`, only a standard quantity's counts."""
    found = meaning(title, cell, Hints(columns=hints.columns))
    return not NUMBER.match(cell) and bool(found.unit) and (found.name in QUANTITIES or not known)
