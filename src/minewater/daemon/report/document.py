"""What a report is made of. The HTML and the workbook show the same tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isnan
from typing import NamedTuple, TypeAlias

from minewater.core.quantities import Value
from minewater.core.series.display import Display
from minewater.core.series.registry import label_of
from minewater.daemon.report.chart import Chart
from minewater.daemon.report.chinese import WORDS


class Figure(NamedTuple):
    """A number for the workbook, and how it is printed."""

    number: float | str  # text if it is a bound
    text: str


class Share(NamedTuple):
    share: float


class When(NamedTuple):
    time: float
    whole_day: bool = False


class Mark(NamedTuple):
    text: str
    tone: str = ""  # "bad", "unsure" or "good"
    anchor: str = ""


Cell: TypeAlias = str | int | float | Figure | Share | When | Mark | None
Row: TypeAlias = dict[str, Cell]  # by header


@dataclass
class Table:
    """A column with no value is left out. Tables of one sheet follow one another there."""

    rows: list[Row]
    sheet: str = ""  # with none, it is only printed
    about: Mapping[str, Cell] = field(default_factory=dict)  # first columns, only for the sheet
    printed: bool = True
    repeats: int = 0  # if it may be printed in parts: how many first columns each part has


class Heading(NamedTuple):
    text: str
    level: int = 2
    anchor: str = ""


class Note(NamedTuple):
    text: str
    sheet: str = ""  # it is also among the workbook's notes, under this name


Block: TypeAlias = str | Note | Heading | Table | Chart


class Words:
    def __init__(self, language: str) -> None:
        self.language = language

    def __call__(self, english: str, *facts: object) -> str:
        return (WORDS[english] if self.language == "zh" else english).format(*facts)

    def label(self, name: str) -> str:
        return label_of(name, self.language)


def is_blank(cell: Cell) -> bool:
    return cell is None or cell == "" or (isinstance(cell, float) and isnan(cell))


def figure(display: Display, value: Value, limit: float | None = None) -> Figure | None:
    """Rounding never puts it on the other side of its limit."""
    if not isinstance(value, str) and isnan(value):
        return None
    limit = None if limit is None or isnan(limit) else limit
    return Figure(display.value(value), display.text(value, limit))


def rounded(display: Display, value: float) -> Figure | None:
    """Of what was worked out and not measured, four digits are printed."""
    return None if isnan(value) else Figure(display.value(value), plain(display.number(value)))


def plain(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{float(f'{number:.4g}'):.10g}"
