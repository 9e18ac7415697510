"""What the layouts of a table share: the rows that they give, and what they say about them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from minewater.core.errors import UserError, quote
from minewater.core.quantities import MAX_NAME_LENGTH, Value
from minewater.core.readings import Reported
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import Meaning, is_specific, is_uncompensated, lacks_unit
from minewater.core.series.units import SAME, standard_unit, unit_label
from minewater.core.words import say
from minewater.formats import tally
from minewater.formats.about_results import UnusedColumns
from minewater.formats.cells import NOT_DETECTED
from minewater.formats.dates import has_time_of_day, stamp_of, without_midnight
from minewater.formats.flags import verdict
from minewater.formats.header import REPEATABLE_ROLES, Header, Line, roles_of
from minewater.formats.names import as_written, hinted, meaning
from minewater.formats.numbers import Numbers, Undecided
from minewater.formats.remarks import Remarks
from minewater.formats.title import doubtful_unit
from minewater.site.hints import Hints, setting

MAX_NOTES = 1000

# "Control" alone is left to the sample's type, because a control site is real water.
QC_NAME = re.compile(
    r"(?<![a-z])(?:blanks?|spiked?|spikes|rinsate|lcsd?|crm|srm|qa/?qc|quality control"
    r"|lab(?:oratory)?[ _-](?:control|dup\w*)|control (?:sample|standard))(?![a-z])"
    r"|^qc(?![a-z])|空白|加标|质控|标样",
    re.IGNORECASE,
)
_QC_TYPE = re.compile(
    r"(?:mb|fb|tb|eb|msd?|ms_d|lab_d|dup|ncp|sur|surrogate|control|standard|(?:trip|field)_[bs]"
    r"|lcs_d|blk|qa)|.*(?:blank|spike|calibration|reference ?material).*",
    re.IGNORECASE,
)
_NOT_WATER = re.compile(r"\b(?:soil|sediment|solid|tissue|biota|sludge|rock)\b", re.IGNORECASE)
_WATER = re.compile(r"water|seep|leachate|drainage|runoff|effluent", re.IGNORECASE)
_NAMES = ("sample_id", "station", "place", "point", "source")
_MAY_SHOW_QC = frozenset((*_NAMES, "matrix"))
_HHMM = re.compile(r"30|45|(?:[01]?\d|2[0-4])[0-5]\d")  # and no hour


@dataclass(slots=True)
class Row:
    """One sample, or one moment at a station."""

    line: int
    labels: dict[str, str]  # by role
    cells: list[str]  # of its first line
    values: dict[str, Value] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)  # quantity → why it is refused
    passed_on: set[str] = field(default_factory=set)  # when the file was read before it grew
    units: dict[str, str] = field(default_factory=dict)  # of the values outside the registry
    reported: dict[str, Reported] = field(default_factory=dict)
    results: set[str] | None = None  # in a long table, the quantities that each had a line
    rival_of: "Row | None" = None  # the same sample, which has other values of these quantities

    def put(self, found: Meaning, value: Value, written: str = "", unit: str = "") -> None:
        """`written` is a lab's result as it stands in the file, and `unit` its own."""
        self.values[found.name] = value
        if found.unit and found.name not in QUANTITIES:
            self.units[found.name] = unit_label(found.unit)
        if written:
            unit = unit or unit_label(found.unit)
            self.reported[found.name] = Reported(written[:MAX_NAME_LENGTH], unit[:MAX_NAME_LENGTH])


class Layout:
    """Turns lines of cells into rows. `take` is given them, and `release` gives them."""

    has_spare_columns = True

    def __init__(self, name: str, header: Header, hints: Hints, stations: Container[str]) -> None:
        self.name, self.header, self.hints, self.stations = name, header, hints, stations
        self.roles = roles_of(header.names, hints)
        self.own_columns: dict[int, tuple[int, str]] = {}  # each is about one other column
        self.remarks = Remarks(name)
        self.numbers = Numbers(hints.decimal, header.separator, hints.no_data)
        self.numeric: set[int] = set()  # the columns that have shown numbers
        self.tally = tally.Tally()
        self.from_line = 0  # earlier results have been passed on, and are read only as rivals
        self._strict = False  # a status must be known to be good
        self._has_specific = False  # conductance at 25 °C
        self.notes: list[str] = []  # what was left out or doubted, and why
        self.columns: list[str] = []  # what each column became
        self.lost: dict[str, str] = {}  # quantities of which values were left out, and why
        self._hhmm = False  # so that 15 is a quarter past midnight
        self._date_has_clock = False  # then its midnight is real, and `hour` only repeats it
        self._said: set[str] = set()
        self.not_water: Counter[str] = Counter()  # rows that are no field water, by why

    def number_columns(self) -> Iterable[int]:
        raise NotImplementedError

    def add(self, line: int, cells: list[str]) -> None:
        raise NotImplementedError

    def release(self, last: bool) -> list[Row] | None:
        """The rows so far, or None if later lines may still add to them."""
        raise NotImplementedError

    def subjects(self, cells: list[str]) -> Iterable[str]:
        """What a line gives values of, in the table's own words."""
        raise NotImplementedError

    def has(self, *roles: str) -> bool:
        return not set(roles).isdisjoint(self.roles.values())

    def learn(self, lines: list[Line]) -> None:
        for column in self.number_columns():
            self.numbers.learn(column, (cells[column] for _, cells in lines))
        for column, role in self.roles.items():
            some = (cells[column] for _, cells in lines[:200])
            if role in ("time", "hour"):
                self._hhmm |= any(map(_HHMM.fullmatch, some))
            elif role == "date":
                self._date_has_clock |= any(has_time_of_day(without_midnight(c)) for c in some)

    def take(self, lines: list[Line]) -> None:
        if self.has_spare_columns:
            self.unused.see(lines)
        self.learn(lines)
        for line, cells in lines:
            try:
                self.add(line, cells)
            except Undecided as error:
                raise UserError(f"{self.name}, line {line}: {error}") from None
        self.remarks.check(fractions=self.has_spare_columns)

    @cached_property
    def unused(self) -> UnusedColumns:
        return UnusedColumns(self.name, self.header, self.hints, self.roles, self.own_columns)

    @cached_property
    def _labelled(self) -> list[tuple[int, str]]:
        return [(n, role) for n, role in self.roles.items() if role not in REPEATABLE_ROLES]

    @cached_property
    def _flagged(self) -> list[tuple[int, str]]:
        return [(n, role) for n, role in self.roles.items() if role in REPEATABLE_ROLES]

    def labels(self, cells: list[str]) -> dict[str, str]:
        labels = {role: cells[n] for n, role in self._labelled}
        for role in ("time", "hour") if self._hhmm else ():
            if labels.get(role, "").isdecimal():
                labels[role] = labels[role].zfill(4)
        if self._date_has_clock:
            labels.pop("hour", None)
        return labels

    def flags(self, cells: list[str]) -> list[tuple[str, str]]:
        return [(role, cells[n]) for n, role in self._flagged if self.is_flag(n, cells[n])]

    def is_flag(self, column: int, cell: str) -> bool:
        """As a quality, U is "uncertain", and that value must be heard."""
        return bool(cell) and (cell != "U" or "quality" not in self.header.names[column].casefold())

    def verdicts(self, flags: list[tuple[str, str]]) -> dict[str, str]:
        """What the flags say, each with the flag that says it."""
        if not flags:
            return {}
        bad = self.hints.bad_flags
        return {
            verdict(r, flag, bad, self._strict): flag for r, flag in flags if r != "sample_type"
        }

    @cached_property
    def _is_qc_name(self) -> Callable[[str], object]:
        return lru_cache(256)(QC_NAME.search)  # a sample's name comes again with each result

    def is_field_water(
        self, line: int, labels: dict[str, str], flags: list[tuple[str, str]]
    ) -> bool:
        """False for a lab's blanks, spikes and controls, which must neither train nor alarm."""
        if why := self.quality_control(labels, flags):
            self.not_water[why] += 1
            self.leave_out(line, tally.QUALITY_CONTROL)
        return not why

    def quality_control(self, labels: dict[str, str], flags: list[tuple[str, str]]) -> str:
        """The word that shows a row not to be water from the field, if any does."""
        if not flags and labels.keys().isdisjoint(_MAY_SHOW_QC):
            return ""
        why = [
            flag
            for role, flag in flags
            if role in ("sample_type", "quality")
            and (QC_NAME.search(flag) or _QC_TYPE.fullmatch(flag))
            and (role == "sample_type" or _is_a_lab_check(flag, labels))
        ]
        if self.header.not_water:
            codes = [flag for role, flag in flags if role == "sample_type"]
            codes.append(labels.get("matrix", ""))
            why += [code for code in codes if code.casefold() in self.header.not_water]
        for role in _NAMES:
            name = labels.get(role)
            if name and name not in self.stations and self._is_qc_name(name):
                why.append(name)
        if _NOT_WATER.search(matrix := labels.get("matrix", "")) and not _WATER.search(matrix):
            why.append(matrix)
        return next(iter(why), "")

    def leave_out(self, line: int, why: str) -> None:
        if line >= self.from_line:
            self.tally.left_out[why] += 1

    def count(self, row: Row, kept: Collection[str]) -> None:
        """Tally a row's lines, once it is known which of its quantities were kept."""
        if row.results is None:
            lines, read = 1, int(bool(kept))
        else:
            lines, read = len(row.results) + len(row.faults), len(row.results.intersection(kept))
        self.tally.read += read
        self.tally.rejected += lines - read

    def meaning_in_table(self, name: str, unit: str, unit_follows: bool = False) -> Meaning:
        """What a column or an analyte is, beside the table's title and its other quantities."""
        found, named = meaning(name, unit, self.hints), hinted(self.hints.columns, name)
        if named and lacks_unit(found) and not self.has("unit") and not unit_follows:
            raise UserError(f"{self.name}: {quote(name)}: {found.remark}")
        if found.name == "EC" and self._has_specific and is_uncompensated(name) and not named:
            # Under its bare name the gate would take it for EC again.
            return as_written(Meaning(f"raw {name}", remark="another is the conductance at 25 °C"))
        unitless = found.name in QUANTITIES and not found.unit and not unit_follows
        if unitless and (above := doubtful_unit(self.header.above, found.name)):
            why = say("unit-above", unit=quote(above))
            fix = say("state-unit", setting=setting("units"))
            return Meaning("", remark=f"{why}: {fix}", resembles=found.name)
        return found

    def learn_names(self, names: Iterable[str]) -> None:
        used = (name for name in names if is_specific(name))
        self._has_specific |= any(hinted(self.hints.columns, name) != "ignore" for name in used)

    def note(self, text: str, into: list[str] | None = None) -> None:
        if text not in self._said and len(self._said) < MAX_NOTES:
            self._said.add(text)
            (self.notes if into is None else into).append(f"{self.name}: {text}")

    def lose(self, quantity: str, why: str) -> None:
        self.note(why)
        self.lost[quantity] = f"{self.name}: {why}"

    def explain(self, what: str, meaning: Meaning) -> None:
        if meaning.remark:
            fate = "kept under its own name" if meaning.name else "left out"
            self.lose(meaning.resembles, f"{what} {fate}: {meaning.remark}")
        elif not meaning.name:
            self.note(f"{what} is ignored", self.columns)
        else:
            unit = f"{meaning.unit} as {meaning.basis}" if meaning.basis else meaning.unit
            converted = f", converted from {unit.strip()} to {standard_unit(meaning.name)}"
            self.note(
                f"{what} → {meaning.name}{converted * (meaning.convert != SAME)}", self.columns
            )

    def note_if_undetected(self, name: str, cell: str) -> None:
        if cell and NOT_DETECTED.fullmatch(cell.casefold()):
            self.note(f"{name} {quote(cell)} has no detection limit, so it is taken as missing")

    def drain(self) -> tuple[list[str], list[str], tally.Tally]:
        """The notes, the columns' meanings and the tally that are new since the last call."""
        if self.not_water:
            kinds = ", ".join(map(quote, list(self.not_water)[:8]))
            self.notes.append(
                f"{self.name}: {self.not_water.total()} rows or results left out "
                f"{tally.QUALITY_CONTROL}: {kinds}"
            )
        drained = self.notes, self.columns, self.tally
        self.notes, self.columns, self.tally = [], [], tally.Tally(of=self.tally.of)
        self.not_water.clear()
        return drained


def _is_a_lab_check(quality: str, labels: dict[str, str]) -> bool:
    """A logger, whose rows have a time of day and no sample, says "spike" of an inrush."""
    if re.search("(?i)blank", quality):
        return True
    spiked = bool(re.search("(?i)spike", quality))
    return spiked and (bool(labels.get("sample_id")) or not has_time_of_day(stamp_of(labels)))
