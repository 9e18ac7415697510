"""Dates as people write them: the whole column decides whether the day or month is first."""

import re
from datetime import datetime
from typing import Literal, TypeAlias

from dateutil import parser

from minewater.errors import quote

DateOrder: TypeAlias = Literal["dmy", "mdy"]

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*(?:Z|[+-][\d:]+)?)?")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?!\d)")
_ZONE_WORD = re.compile(r"\b(?![AP]M\b|UTC$|GMT$)[A-Z]{2,5}[-+\d:]*$")


def iso_times(cells: list[str], lines: list[int], order: DateOrder | None) -> list[str]:
    """Rewrite a column in ISO 8601. A cell that is no date stays, to be rejected by itself."""
    day_first = _day_first(cells, lines) if order is None else order == "dmy"
    return [cell if _ISO.fullmatch(cell) else _iso(cell, day_first) for cell in cells]


def _day_first(cells: list[str], lines: list[int]) -> bool:
    dates = [
        (int(match[1]), int(match[3]), len(match[4]), line, cell)
        for line, cell in zip(lines, cells, strict=True)
        if (match := _YEAR_LAST.match(cell))
    ]
    day_first = any(first > 12 for first, *_ in dates)
    month_first = any(second > 12 for _, second, *_ in dates)
    for first, second, year_digits, line, cell in dates:
        # With a two-digit year, 27/03/01 could start with the year as well.
        if year_digits == 2 or (day_first == month_first and first != second):
            raise ValueError(
                f"line {line}: the date {quote(cell)} can be read in more than one order: "
                "write dates like 2027-03-01, or give --date-order dmy or mdy"
            )
    return day_first


def _iso(cell: str, day_first: bool) -> str:
    text = re.sub(r"[年月]", "-", cell).replace("日", " ")
    has_clock = ":" in text
    if len(text) > 60 or (has_clock and _ZONE_WORD.search(text)):
        return cell  # CST is a zone in both China and America
    year_last = _YEAR_LAST.match(text)
    if year_last and int(year_last[3 if day_first else 1]) > 12:
        return cell  # dateutil would swap the day and month to make it fit
    try:
        # dateutil fills what is absent from its default, so two defaults show what was absent.
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first and bool(year_last))
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
        )
    except (ValueError, OverflowError):
        return cell
    if one != other:
        return cell
    return one.isoformat() if has_clock or one.hour or one.minute else one.date().isoformat()
