"""A table as people save it: any usual separator, a title, empty rows, remarks at its foot."""

from collections.abc import Container, Iterator
from pathlib import Path

from msgspec.structs import replace

from minewater.core.errors import UserError, quote
from minewater.core.series.spellings import name_key
from minewater.formats import about_results, tally, title, vendors, workbook
from minewater.formats.crosstab import Crosstab
from minewater.formats.header import TIME_ROLES, Header, Line, find_header, header_at, roles_of
from minewater.formats.layout import QC_NAME, Layout
from minewater.formats.lines import Lines, Sorter
from minewater.formats.long import Long
from minewater.formats.spare_columns import evident_roles
from minewater.formats.text import Block, Place, Text, check_size, open_text
from minewater.formats.vendors import esdat
from minewater.formats.wide import Wide
from minewater.site.hints import Hints

FIRST_LINES = 200


class Table:
    """A file's first table, or one that `following` has found under a later header."""

    def __init__(
        self,
        text: Text,
        hints: Hints,
        stations: Container[str] = (),
        first: "Table | None" = None,
        header_line: int = 0,
    ) -> None:
        self.text, self._hints, self._stations = text, hints, stations
        self.first: Table = first or self
        head, line = text.head(), text.start.line
        if first:
            header = header_at(head, line, header_line, first.header.separator, hints)
        else:
            header = find_header(text.name, head, hints)
        self.header: Header = header
        self._as_written: list[str] = list(header.names)
        hints = self._settle_header(hints)

        self._samples: dict[str, list[str]] | None = None
        roles = roles_of(header.names, hints)
        kind = _kind(set(roles.values()))
        if kind is Crosstab:  # its samples' columns need have no name
            width = max(len(cells) for _, cells in [*header.above, (0, header.names)])
            header.names += [""] * (width - len(header.names))
        self._sorter = Sorter(text.name, header, roles, hints, kind is Crosstab)
        if isinstance(text.content, Path) and esdat.needs_sample_file(header):
            self._join(esdat.sample_file(text.content), hints)

        opening = head.split("\n")[: header.last_line - line + 1 + FIRST_LINES]
        self.opening = self.lines(Block("\n".join([*opening, ""]), line, Place()))
        if kind is not Crosstab:
            evident = evident_roles(header, hints, self.opening.rows, stations)
            hints = replace(hints, columns=evident | hints.columns)
            about = about_results.evident_roles(header, hints, self.opening.rows, kind is Long)
            hints = _with_roles(header, hints, about)
        self.layout: Layout = kind(text.name, header, hints, stations)
        self.layout.learn(self.opening.rows)
        self.layout.numbers.look_ahead = self._learn_numbers

    def _settle_header(self, hints: Hints) -> Hints:
        """Take in what the title and the file's maker say. Returns the hints with the maker's."""
        header, first = self.header, self.first.header
        header.place = header.place or title.entry(header.above, *title.PLACE_ROLES)
        header.units = title.column_units(header, hints)
        header.fraction = title.table_fraction(header.above)
        if header is not first:
            if self._as_written == self.first._as_written and not header.above:
                header.fraction = first.fraction
            header.place = header.place or first.place
            header.above = first.above + header.above
            if self._as_written == self.first._as_written and not any(header.units):
                header.units = first.units
        for column, name in enumerate(header.names):  # "#5" picks one of two like-named columns
            if ours := hints.columns.get(f"#{column + 1}"):
                header.names[column] = f"#{column + 1} {name}".strip()
                hints = replace(hints, columns=hints.columns | {header.names[column]: ours})
        return vendors.with_conventions(header, hints)

    def following(self, start: Place, header_line: int) -> "Table":
        text = self.text._replace(start=start)
        return Table(text, self._hints, self._stations, self.first, header_line)

    @property
    def is_empty(self) -> bool:
        return not (self.opening.rows or self.opening.faults or self.opening.next_header)

    def _join(self, partner: Path, hints: Hints) -> None:
        """Give each ESdat result the cells of its sample."""
        check_size(partner, workbook.MAX_WORKBOOK_BYTES)
        samples = Table(open_text(partner, hints.encoding), Hints())
        ours, theirs = ([name_key(n) for n in table.header.names] for table in (self, samples))
        if "samplecode" not in theirs:
            raise UserError(f"{partner} has no SampleCode column")
        self._code, code = ours.index("samplecode"), theirs.index("samplecode")
        self._samples = {cells[code]: cells for rows in samples.rows_ahead() for _, cells in rows}
        self.header.names += samples.header.names

    def rows_ahead(self) -> Iterator[list[Line]]:
        """All rows under this header, and under any repeat of it."""
        table = self
        while table._as_written == self._as_written:
            for block in table.text.blocks(table.text.start):
                yield (lines := table.lines(block)).rows
                if lines.next_header:
                    start = table.text.place_of(block, lines.next_title)
                    table = table.following(start, lines.next_header)
                    break
            else:
                return

    def _learn_numbers(self) -> None:
        for rows in self.rows_ahead():
            self.layout.learn(rows)
            if self.layout.numbers.marks:
                return

    def lines(self, block: Block) -> Lines:
        lines = self._sorter.sort(block)
        if self.first is self and block.first_line == 1:
            lines.faults[:0] = self._sorter.strays()
        if self._samples is not None:
            rows, lines.rows = lines.rows, []
            for line, cells in rows:
                if sample := self._samples.get(code := cells[self._code]):
                    lines.rows.append((line, cells + sample))
                else:
                    lines.faults.append((line, f"the Sample file lacks {quote(code)}"))
        return lines

    def take(self, lines: Lines) -> None:
        for line, why, text in lines.left_out:
            self.layout.leave_out(line, why)
            if text:
                self.layout.note(f"line {line} left out {why}: {quote(text)}")
            if why == tally.REMARK:
                self.layout.remarks.hear(line, text)
        self.layout.take(lines.rows)


def _with_roles(header: Header, hints: Hints, roles: dict[int, str]) -> Hints:
    """Hints go by name, so a column with none of its own is given its number."""
    for column in roles:
        if not (name := header.names[column]) or header.names.count(name) > 1:
            header.names[column] = f"#{column + 1} {name}".strip()
    return replace(hints, columns={header.names[n]: r for n, r in roles.items()} | hints.columns)


def _kind(roles: set[str]) -> type[Layout]:
    if {"analyte", "result"} <= roles:
        return Long
    return Crosstab if "analyte" in roles and roles.isdisjoint(TIME_ROLES) else Wide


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
                if not table.opening.rows and not table.opening.next_header:
                    raise UserError(f"{name} has no rows to read under its header")
                tables[sheet] = table
        except UserError as error:
            notes.append(str(error))
    if not tables:
        raise UserError("; ".join(notes) or f"{path} is empty")
    return tables, notes
