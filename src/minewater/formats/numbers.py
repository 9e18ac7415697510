"""Numbers as spreadsheets write them: the whole table decides what a comma means."""

import re

from minewater.errors import quote

MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none", "nan", "-", "--", "----"})
NUMBER = re.compile(r"[<>]?\s*[-+\u2212]?[.,]?\d[\d.,\s']*(?:[eE][-+]?\d+)?")

_GROUPED = r"[<>]?\s*[-+]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{point}]\d+)?"
_GROUPED_BY = {
    ",": re.compile(_GROUPED.format(group=r",\s'", point=".")),
    ".": re.compile(_GROUPED.format(group=r".\s'", point=",")),
}
_UNUSUAL = re.compile(r"[, '\u00a0\u202f\u2212]")


def plain_numbers(columns: dict[str, list[str]], lines: list[int]) -> dict[str, list[str]]:
    """Rewrite cells so that `float` reads them, and empty those that mean "missing"."""
    columns = {
        name: ["" if cell.casefold() in MISSING else cell for cell in cells]
        for name, cells in columns.items()
    }
    if not any(_UNUSUAL.search("".join(cells)) for cells in columns.values()):
        return columns

    shown = {name: set(map(_decimal_mark, cells)) - {""} for name, cells in columns.items()}
    in_table = set().union(*shown.values())
    for name, cells in columns.items():
        marks = shown[name] or in_table
        for row, cell in enumerate(cells):
            if not NUMBER.fullmatch(cell):
                continue
            mark = _decimal_mark(cell) or (next(iter(marks)) if len(marks) == 1 else "")
            if not mark and "," in cell:
                raise ValueError(
                    f"line {lines[row]}: the comma in {name} {quote(cell)} could mark decimals "
                    "or thousands: save the file with decimal points and no thousands separator"
                )
            cells[row] = _plain(cell.replace("\u2212", "-"), mark or ".")
    return columns


def _decimal_mark(cell: str) -> str:
    """The decimal mark that this cell proves, if it proves one. "1,234" proves nothing."""
    if not NUMBER.fullmatch(cell):
        return ""
    cell = cell.replace("\u2212", "-")
    if "," in cell and "." in cell:
        return max(",.", key=cell.rfind)
    for mark, other in (",.", ".,"):
        if mark in cell:
            if not _GROUPED_BY[mark].fullmatch(cell):
                return mark
            return other if cell.count(mark) > 1 else ""
    return ""


def _plain(cell: str, decimal_mark: str) -> str:
    group = "," if decimal_mark == "." else "."
    if _GROUPED_BY[group].fullmatch(cell):
        cell = re.sub(rf"[{group}\s']", "", cell)
    return cell.replace(decimal_mark, ".")
