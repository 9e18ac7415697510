"""Numbers as spreadsheets write them: the column, or else the table, says what a comma means."""

import re
from collections.abc import Callable, Iterable

from minewater.core.errors import quote
from minewater.formats.no_data import NoData
from minewater.site.hints import setting

DIGITS = r"[-+]?[.,]?\d(?:[\d.,'\u2019]|\s(?=\d))*(?:[eE][-+]?\d+)?"
NUMBER = re.compile(rf"[<>]?\s*\u2212?{DIGITS}")

_PLAIN_POINT = re.compile(r"-?\d+\.(?!\d{3}$)\d+")  # the usual case, told quickly
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:[{group}\s'\u2019]\d{{3}})+(?:[{point}]\d+)?"
_GROUPED_BY = {
    ",": re.compile(_GROUPED.format(group=",", point=".")),
    ".": re.compile(_GROUPED.format(group=".", point=",")),
}


class Undecided(Exception):
    """The file could be read in two ways, so no part of it is guessed."""


class Numbers:
    """`look_ahead` shows `learn` the rest of the table. It is called once at most."""

    def __init__(
        self, stated: str | None, separator: str = ",", no_data: Iterable[str | float] = ()
    ) -> None:
        self.no_data = NoData(no_data)
        self.look_ahead: Callable[[], None] | None = None
        self.marks = set(stated or "")
        self.stated = stated
        self._separator = separator
        self._by_column: dict[int, set[str]] = {}

    def learn(self, column: int, cells: Iterable[str]) -> None:
        if not self.stated:
            shown = set(map(_decimal_mark, set(cells))) - {""}
            self._by_column.setdefault(column, set()).update(shown)
            self.marks |= shown

    def read(self, digits: str, column: int = 0) -> float:
        """Raises ValueError for what is no number."""
        mark = self.stated or _decimal_mark(digits) or self._mark(digits, column)
        group = "," if mark == "." else "."
        if _GROUPED_BY[group].fullmatch(digits):
            digits = re.sub(rf"[{group}\s'\u2019]", "", digits)
        elif group in digits:
            raise ValueError(digits)
        return float(digits.replace(mark, "."))

    def _mark(self, digits: str, column: int) -> str:
        if "," not in digits and "." not in digits:
            return "."
        doubtful = "," in digits or self._separator != ","
        if doubtful and not self.marks and self.look_ahead:
            self.look_ahead()
            self.look_ahead = None
        marks = self._by_column.get(column) or self.marks
        if len(marks) == 1:
            return next(iter(marks))
        if "," in digits or self._separator == ";":  # semicolons come with decimal commas
            mark = "comma" if "," in digits else "point"
            raise Undecided(
                f"the {mark} in {quote(digits)} could mark decimals or thousands: "
                f"give the decimal mark with {setting('decimal')}"
            )
        return "."


def _decimal_mark(cell: str) -> str:
    """The decimal mark that this cell proves, if it proves one. "1,234" proves nothing."""
    if _PLAIN_POINT.fullmatch(cell):
        return "."
    if ("," not in cell and "." not in cell) or not NUMBER.fullmatch(cell):
        return ""
    cell = cell.lstrip("<>\u2212 ")
    if "," in cell and "." in cell:
        return max(",.", key=cell.rfind)
    mark, other = ",." if "," in cell else ".,"
    if re.search(r"[\s'\u2019]", cell) or not _GROUPED_BY[mark].fullmatch(cell):
        return mark if cell.count(mark) == 1 else ""
    return other if cell.count(mark) > 1 else ""
