"""A table as people save it: any usual separator, a title, empty rows, remarks at its foot."""

import csv
import re
from collections.abc import Container, Iterator
from pathlib import Path

from minewater.errors import UserError, quote
from minewater.formats import agencies, workbook
from minewater.formats.cells import is_result
from minewater.formats.crosstab import Crosstab
from minewater.formats.header import TIME_ROLES, Line, find_header, roles_of
from minewater.formats.layout import QC_NAME, Layout
from minewater.formats.long import Long
from minewater.formats.text import Block, Place, Text, check_size, open_text
from minewater.formats.vocabulary import ROLES
from minewater.formats.wide import Wide
from minewater.hints import Hints
from minewater.series.spellings import is_quantity, name_key

FIRST_LINES = 200

Fault = tuple[int, str]


class Table:
    def __init__(self, text: Text, hints: Hints, stations: Container[str] = ()) -> None:
        head = text.head()
        self.text, self.header = text, find_header(text.name, head, hints)
        hints = agencies.with_conventions(self.header, hints)
        self._own_names = list(self.header.names)
        self._samples: dict[str, list[str]] | None = None
        if isinstance(text.content, Path) and agencies.needs_sample_file(self.header):
            self._join(agencies.sample_file(text.content), hints)

        columns = roles_of(self.header.names, hints)
        roles, keys = set(columns.values()), (*TIME_ROLES, "sample_id")
        self._keys = {self.header.names[n] for n, role in columns.items() if role in keys}
        kind: type[Layout] = Wide
        if {"analyte", "result"} <= roles:
            kind = Long
        elif "analyte" in roles and roles.isdisjoint(TIME_ROLES):
            kind = Crosstab
        self.layout = kind(text.name, self.header, hints, stations)
        self._width = len(self.header.names if kind is Crosstab else self._own_names)
        opening = head.split("\n")[: self.header.last_line + FIRST_LINES]
        self.first_lines, self.first_faults = self.lines(
            Block("\n".join([*opening, ""]), 1, Place())
        )
        self.layout.learn(self.first_lines)
        self.layout.numbers.look_ahead = self._learn_numbers

    def _join(self, partner: Path, hints: Hints) -> None:
        """Give each ESdat result the cells of its sample."""
        check_size(partner, workbook.MAX_WORKBOOK_BYTES)
        samples = Table(open_text(partner, hints.encoding), Hints())
        ours, theirs = ([name_key(n) for n in table.header.names] for table in (self, samples))
        if "samplecode" not in theirs:
            raise UserError(f"{partner} has no SampleCode column")
        self._code, code = ours.index("samplecode"), theirs.index("samplecode")
        self._samples = {cells[code]: cells for lines in samples.all_lines() for _, cells in lines}
        self.header.names += samples.header.names

    def all_lines(self) -> Iterator[list[Line]]:
        return (self.lines(block)[0] for block in self.text.blocks(Place()))

    def _learn_numbers(self) -> None:
        for lines in self.all_lines():
            self.layout.learn(lines)
            if self.layout.numbers.marks:
                return

    def lines(self, block: Block) -> tuple[list[Line], list[Fault]]:
        """The block's rows of data, each as wide as the header, and those that are broken."""
        lines, faults, width = [], [], self._width
        unended = 0 if block.text.endswith("\n") else block.end.line
        remarks = not isinstance(self.layout, Crosstab)
        timed, remark = self.layout.has(*TIME_ROLES), ""
        for line, cells in _split(block, self.header.separator):
            if line <= self.header.last_line:
                continue
            if cells is None:
                faults.append((line, "it cannot be split into cells: check its quotes"))
            elif (
                not any(cells)
                or cells[0].startswith("# ")
                or (self._repeats_header(cells) and not _names_a_place(remark))
            ):
                continue
            elif remarks and self._is_a_header(cells):
                raise UserError(
                    f"{self.text.name}, line {line}: another table begins here: "
                    "give each its own sheet or file"
                )
            elif any(cells[width + self.header.margin :]) or any(map(is_result, cells[width:])):
                faults.append((line, f"it has {len(cells)} cells, but the header has {width}"))
            elif remarks and width > 1 and (timed or len(cells) == 1) and _is_remark(cells):
                self.layout.note(f"line {line} left out as a remark: {quote(remark := cells[0])}")
            elif len(cells) < width and (line == unended or self.header.logger is not None):
                faults.append((line, "the row is cut short"))
            else:
                cells = cells[:width] + [""] * (width - len(cells))
                if self._samples is None:
                    lines.append((line, cells))
                elif sample := self._samples.get(cells[self._code]):
                    lines.append((line, cells + sample))
                else:
                    faults.append((line, f"the Sample file lacks {quote(cells[self._code])}"))
        return lines, faults

    def _is_a_header(self, cells: list[str]) -> bool:
        if self._keys.isdisjoint(cells):
            return False
        return any(map(is_quantity, cells)) or len(set(self._own_names) & {*cells} - {""}) > 1

    def _repeats_header(self, cells: list[str]) -> bool:
        """As where files were joined end to end."""
        return cells[: len(self._own_names)] == self._own_names or cells == self.header.units


def _is_remark(cells: list[str]) -> bool:
    return not any(cells[1:]) and not re.match(r"\W*\d", cells[0])


def _names_a_place(remark: str) -> bool:
    return ROLES.get(name_key(re.split("[:\uff1a]", remark)[0])) in ("station", "place", "point")


def _split(block: Block, separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """A line whose quotes do not close costs only itself."""
    texts = block.text.split("\n")
    done = 0
    while done < len(texts):
        start, rest = done, (texts[n] + "\n" for n in range(done, len(texts)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield block.first_line + done, [cell.strip() for cell in cells]
                done = start + reader.line_num
        except csv.Error:
            yield block.first_line + done, _split_loosely(texts[done], separator)
            done += 1


def _split_loosely(text: str, separator: str) -> list[str] | None:
    """For a space after a closing quote."""
    try:
        tight = re.sub(r'" +(?=[,;\t|]|$)', '"', text)
        cells = next(csv.reader([tight], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
    return [cell.strip() for cell in cells]


def sheet_tables(
    path: Path, hints: Hints, stations: Container[str] = ()
) -> tuple[dict[str, Table], list[str]]:
    """The sheets of a workbook that hold a table, and why each other one was left out."""
    tables, notes = {}, []
    for sheet, content in workbook.read_sheets(path, hints.sheet).items():
        name = f"{path}, sheet {quote(sheet)}"
        try:
            if QC_NAME.search(sheet) and not hints.sheet and sheet not in stations:
                raise UserError(f"{name} left out as quality control")
            if content.strip(',"\n'):
                table = Table(Text(name, content.encode(errors="replace")), hints, stations)
                if not table.first_lines:
                    raise UserError(f"{name} has no rows to read under its header")
                tables[sheet] = table
        except UserError as error:
            notes.append(str(error))
    if not tables:
        raise UserError("; ".join(notes) or f"{path} is empty")
    return tables, notes
