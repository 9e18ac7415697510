"""Sorts the lines under a header into data, broken rows, remarks and the start of another table."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from minewater.core.errors import UserError, quote
from minewater.core.series.spellings import is_quantity
from minewater.formats import tally, title
from minewater.formats.cells import is_result
from minewater.formats.dates import looks_dated
from minewater.formats.header import (
    TIME_ROLES,
    Header,
    Line,
    is_comment,
    is_timed_header,
    opens_toa5,
)
from minewater.formats.no_data import MISSING
from minewater.formats.numbers import NUMBER
from minewater.formats.text import Block
from minewater.site.hints import Hints, setting

Fault = tuple[int, str]

_STARTS_A_TIME = re.compile(r"\W*\d|(?:[A-Za-z]{3,9}\.?[ ,-]+){1,2}\d")
_SUMMARY = re.compile(
    r"(?:(?:grand|sub|daily|monthly|annual) ?)?(?:totals?|sum|mean|average|avg|median|count"
    r"|min(?:imum)?|max(?:imum)?|st(?:andar)?d\.? ?dev\w*)(?: value)?\W*"
    r"|合计|总计|小计|平均值?|最[大小]值",
    re.IGNORECASE,
)


@dataclass
class Lines:
    rows: list[Line] = field(default_factory=list)  # each as wide as the header
    faults: list[Fault] = field(default_factory=list)
    left_out: list[tuple[int, str, str]] = field(default_factory=list)  # with why, and its text
    next_title: int = 0  # where another table begins, if one does
    next_header: int = 0


class Sorter:
    def __init__(
        self, name: str, header: Header, roles: dict[int, str], hints: Hints, crosstab: bool
    ) -> None:
        self._name, self._header, self._hints, self._crosstab = name, header, hints, crosstab
        self._names = list(header.names)
        self._roles = {n: role for n, role in roles.items() if n < len(self._names)}
        self._times = [n for n, role in self._roles.items() if role in TIME_ROLES]
        self._ids = {self._names[n] for n, role in self._roles.items() if role == "sample_id"}

    def sort(self, block: Block) -> Lines:
        lines, header = Lines(), self._header
        unended = 0 if block.text.endswith("\n") else block.end.line
        others: list[Line] = []  # since the last row of data: perhaps another table's title
        repeat = 0  # the same header again, which begins no table if data follow at once
        last = max(header.last_line, block.first_line - 1)
        for line, cells in _split(block, header.separator):
            if line <= header.last_line or (cells is not None and not any(cells)):
                continue
            if cells is None and repeat:
                break
            if cells is None:
                lines.faults.append((line, "it cannot be split into cells: check its quotes"))
            elif self._is_data(cells, follows_data=line == last + 1):
                if others:
                    self._check_place(others)
                    self._file(others, lines, unended)
                self._take(line, cells, lines, unended)
                others, last, repeat = [], line, 0
            elif repeat:
                break
            elif not self._is_header(cells):
                others.append((line, cells))
            elif cells == self._names and not others and not self._hints.header:
                repeat = line
            elif not self._hints.header:
                lines.next_title, lines.next_header = others[0][0] if others else line, line
                return lines
            elif cells[: len(self._names)] != self._names:
                raise UserError(
                    f"{self._name}, line {line}: this header differs from the one given with "
                    f"{setting('header')}: remove either"
                )
        self._file(others, lines, unended)
        lines.next_title = lines.next_header = repeat
        return lines

    def _is_data(self, cells: list[str], follows_data: bool) -> bool:
        if self._crosstab:
            return not is_comment(cells)
        for column in self._times:
            if column < len(cells) and _STARTS_A_TIME.match(cells[column]):
                return not is_comment(cells)
        if (self._times and not follows_data) or len(cells) < min(2, len(self._names)):
            return False
        titled = is_comment(cells) or opens_toa5(cells) or any(c.endswith(":") for c in cells)
        return not titled and any(map(NUMBER.fullmatch, cells)) and not self._is_summary(cells)

    def _is_header(self, cells: list[str]) -> bool:
        if is_comment(cells):
            return False
        shared = set(self._names) & {*cells} - {""}
        named = bool(self._ids & shared) and any(map(is_quantity, cells))
        return len(shared) > 1 or named or is_timed_header(cells, self._hints)

    def _is_summary(self, cells: list[str]) -> bool:
        column, first = next((n, cell) for n, cell in enumerate(cells) if cell)
        # "Total" is also a fraction.
        return self._roles.get(column) != "fraction" and bool(_SUMMARY.fullmatch(first))

    def _check_place(self, others: list[Line]) -> None:
        """Rows that follow "Station: B" are not the station's before it."""
        place = title.entry(others, *title.PLACE_ROLES)
        unplaced = set(title.PLACE_ROLES).isdisjoint(self._roles.values())
        if place and unplaced and place != self._header.place:
            raise UserError(
                f"{self._name}, line {others[0][0]}: the rows below are of {quote(place)}: "
                "repeat the header under that line, or add a `station` column"
            )

    def _file(self, others: list[Line], lines: Lines, unended: int) -> None:
        """Lines that turned out to be no title."""
        for line, cells in others:
            alone = len(self._names) > 1 and not any(cells[1:]) and not re.match(r"\W*\d", cells[0])
            if is_comment(cells):
                continue
            if all(cell.casefold() in MISSING for cell in cells):
                lines.left_out.append((line, tally.NO_VALUE, ""))
            elif self._is_summary(cells):
                lines.left_out.append((line, tally.SUMMARY, next(filter(None, cells))))
            elif alone and (self._times or len(cells) == 1):
                lines.left_out.append((line, tally.REMARK, cells[0]))
            else:
                self._take(line, cells, lines, unended)

    def _take(self, line: int, cells: list[str], lines: Lines, unended: int) -> None:
        header, width = self._header, len(self._names)
        if len(cells) == width:
            lines.rows.append((line, cells))
        elif any(cells[width + header.margin :]) or any(map(is_result, cells[width:])):
            lines.faults.append((line, f"it has {len(cells)} cells, but the header has {width}"))
        elif len(cells) < width and (line == unended or header.logger):
            lines.faults.append((line, "the row is cut short"))
        else:
            lines.rows.append((line, cells[:width] + [""] * (width - len(cells))))

    def strays(self) -> list[Fault]:
        """Rows of data above the header, which has no claim on them."""
        return [
            (line, f"it stands above the header: move it, or give {setting('header')}")
            for line, cells in self._header.above
            if len(cells) >= len(self._names)
            and any(looks_dated(cells[column]) for column in self._times)
            and any(map(NUMBER.fullmatch, cells))
        ]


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
