"""A table with a row for each result: ESdat, BC EMS, the Water Quality Portal, a historian."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache

from minewater.core.errors import quote
from minewater.core.quantities import Value
from minewater.core.series.fractions import stated_fraction
from minewater.core.series.registry import QUANTITIES, TRACE, fractions_of, quantity_of
from minewater.core.series.spellings import Meaning
from minewater.core.series.units import SAME, between, is_concentration, unit_key
from minewater.formats import tally
from minewater.formats.cells import NOT_DETECTED, add_bicarbonate, is_result, read_cell
from minewater.formats.flags import bound_of, flagged_bad, fraction_in
from minewater.formats.header import Header, Line
from minewater.formats.layout import Layout, Row
from minewater.formats.names import hinted, meaning
from minewater.site.hints import Hints

# Exports sorted by analyte scatter each sample, so samples are held until there are this many.
HOLD_SAMPLES = 50_000
AMENDED_RANK = 2
MOST_RIVALS = 20  # that a result is compared with

_OF_RESULT = {"analyte", "result", "unit", "basis", "limit", "limit_unit", "matrix"}
_OF_RESULT |= {"fraction", "filtered", "group"}
_OF_A_LAB = ("sample_id", "fraction", "limit", "basis")
_UNUSED = Meaning("")


def _lacking(name: str, rows: list[Row]) -> Row | None:
    return next((row for row in rows if name not in row.values), None)


class Long(Layout):
    def __init__(self, name: str, header: Header, hints: Hints, stations: Container[str]) -> None:
        super().__init__(name, header, hints, stations)
        self._samples: dict[tuple[str, ...], tuple[list[Row], dict[str, int]]] = {}
        self._meaning = lru_cache(4096)(self._find_meaning)
        self._derives = False
        self._units: dict[str, str] = {}  # the first of each concentration outside the registry
        self._strict = self.has("timestamp", "time") and not self.has(*_OF_A_LAB)
        self._analytes = [n for n, role in self.roles.items() if role == "analyte"]
        # As in "Result (mg/L)".
        titles = [header.names[n] for n, role in self.roles.items() if role == "result"]
        self._unit = "".join(re.findall(r"[(\[](.*)[)\]]", "".join(titles)))
        for column, title in enumerate(header.names):
            if column in self.roles:
                self.note(f"column {quote(title)} gives the {self.roles[column]}", self.columns)
        if idle := [t for n, t in enumerate(header.names) if t and n not in self.roles]:
            self.note(f"these columns are ignored: {', '.join(map(quote, idle))}", self.columns)

    def number_columns(self) -> Iterable[int]:
        return [column for column, role in self.roles.items() if role in ("result", "limit")]

    def subjects(self, cells: list[str]) -> Iterable[str]:
        return [cells[column] for column in self._analytes]

    def learn(self, lines: list[Line]) -> None:
        super().learn(lines)
        self.learn_names({cells[column] for column in self._analytes for _, cells in lines})

    def add(self, line: int, cells: list[str]) -> None:
        self.add_result(line, cells, self.labels(cells), self.flags(cells))

    def add_result(
        self, line: int, cells: list[str], labels: dict[str, str], flags: list[tuple[str, str]]
    ) -> None:
        if not self.is_field_water(line, labels, flags):
            return
        of_sample = {role: cell for role, cell in labels.items() if role not in _OF_RESULT}
        if (key := tuple(of_sample.values())) not in self._samples:
            self._samples[key] = [Row(line, of_sample, cells)], {}
        rows, ranks = self._samples[key]
        said = self.verdicts(flags)
        if "unreportable" in said:
            return self.leave_out(line, tally.NOT_REPORTABLE)
        bound = bound_of(said, self._meant(labels) if "U" in said else _UNUSED) if said else ""
        found, value = self._result(labels, bound)
        name, rank = found.name, found.rank + AMENDED_RANK * ("amended" in said)
        unknown = not name and found.resembles and stated_fraction(fraction_in(labels)) is None
        if unknown and line >= self.from_line and found.resembles not in rows[0].faults:
            rows[0].faults[found.resembles] = f"{quote(labels['analyte'])}: {found.remark}"
            return None
        if value is None or not name:
            return self.leave_out(line, tally.NO_VALUE if value is None else tally.UNUSED_ANALYTE)
        if rank < ranks.get(name, rank) or ("bad" in said and name in ranks):
            return self.leave_out(line, tally.OUTRANKED)
        if rows[0].faults.pop(name, None):
            self.tally.left_out[tally.OUTRANKED] += 1
        if "bad" in said:
            if line >= self.from_line:
                rows[0].faults[name] = flagged_bad(name, said["bad"])
            return None
        if rank > ranks.get(name, rank):
            self._withdraw(rows, name)
        if name in ranks and any(row.values.get(name) == value for row in rows[-MOST_RIVALS:]):
            return self.leave_out(line, tally.REPEATED)
        # Of two results of equal standing either may be the breach, so each gets a row.
        row = rows[0] if name not in ranks else _lacking(name, rows[-MOST_RIVALS:])
        if row is None:
            rows.append(row := Row(line, of_sample, cells, rival_of=rows[0]))
        of_a_lab = labels.get("sample_id") or quantity_of(name).unit.startswith("mg/L")
        row.put(found, value, *(self._as_reported(labels, bound) if of_a_lab else ()))
        ranks[name] = rank
        if line < self.from_line:
            row.passed_on.add(name)
        return None

    def _as_reported(self, labels: dict[str, str], bound: str) -> tuple[str, str]:
        """The result and its unit. One that is only a flag is shown with its limit."""
        cell, unit = labels["result"], labels.get("unit") or self._unit
        if cell in self.numbers.no_data and labels.get("limit"):
            cell, unit = labels["limit"], labels.get("limit_unit") or unit
        return (bound + cell.lstrip("<>") if bound and is_result(cell) else cell), unit

    def _withdraw(self, rows: list[Row], name: str) -> None:
        for row in rows:
            if row.values.pop(name, None) is not None and name not in row.passed_on:
                self.tally.left_out[tally.OUTRANKED] += 1
            row.passed_on.discard(name)
            row.reported.pop(name, None)

    def _result(self, labels: dict[str, str], bound: str) -> tuple[Meaning, Value | None]:
        cell, unit = labels["result"], labels.get("unit") or self._unit
        undetected, no_data = NOT_DETECTED.fullmatch(cell.casefold()), self.numbers.no_data
        if undetected or (bound and (cell in no_data or not cell.strip("0.,"))):
            if labels.get("limit"):
                cell, unit, bound = labels["limit"], labels.get("limit_unit") or unit, bound or "<"
            elif bound == ">":
                cell = "over range"  # for the gate to reject, so that somebody is told
            else:
                self.note_if_undetected(labels["analyte"], cell if undetected else "ND")
                return Meaning(""), None
        if cell in no_data:
            return Meaning(""), None
        found = self._meant(labels, unit)
        value = read_cell(cell, found, self.numbers, -1, bound)
        unread = isinstance(value, str) and value[0] not in "<>" and bound != ">"
        # A lab's word for one of its forty metals is a fault only where a rule watches that one.
        a_word = found.name in TRACE and not any(map(str.isdigit, cell))
        if unread and (a_word or found.name not in QUANTITIES):
            for name in fractions_of(found.name):
                self.lose(name, f"{quote(found.name)} left out where it is not a number")
            return found, None
        return found, value

    def _meant(self, labels: dict[str, str], unit: str = "") -> Meaning:
        unit = unit or labels.get("unit") or self._unit
        fraction = fraction_in(labels) or self.header.fraction
        return self._meaning(labels["analyte"], unit, fraction, labels.get("basis", ""))

    def _find_meaning(self, analyte: str, unit: str, fraction: str, basis: str) -> Meaning:
        if basis and not basis.casefold().startswith("as "):
            basis = f"as {basis}"
        found = self.meaning_in_table(analyte, f"{unit} {basis}".strip())
        unknown = stated_fraction(fraction) is None
        joined = meaning(f"{analyte}, {fraction}", unit, self.hints) if unknown else found
        if unknown and (joined.name in QUANTITIES or found.name not in QUANTITIES):
            analyte, found = f"{analyte}, {fraction}", joined  # as in "Cyanide, Free"
        else:
            found = found.in_fraction(fraction)
        self.remarks.see(analyte, found)
        other = bool(found.name) and found.name not in QUANTITIES
        in_name = unit_key(unit) and not is_concentration(unit)
        if found.name == "alkalinity" and not found.remark:
            self._derives = True
        elif other and in_name and not hinted(self.hints.columns, analyte):
            found = found._replace(name=f"{found.name} ({unit})")  # as a wide table's column is
        self.explain(f"{quote(analyte)}{f' in {quote(unit)}' if unit else ''}", found)
        if other and is_concentration(unit):  # one name never holds two units in a table
            first = self._units.setdefault(found.name, unit)
            return found._replace(convert=between(unit, first) or SAME, unit=first)
        return found

    def release(self, last: bool) -> list[Row] | None:
        if not last and len(self._samples) < HOLD_SAMPLES:
            return None
        rows = [row for own, _ in self._samples.values() for row in own]
        rows.sort(key=lambda row: row.line)  # the hour that repeats is known by its order
        self._samples.clear()
        for row in rows:
            row.results = row.values.keys() - row.passed_on
        for row in rows if self._derives else ():
            if "alkalinity" in row.passed_on and "HCO3" not in row.values:
                row.passed_on.add("HCO3")
            add_bicarbonate(row.values)
        for row in (row for row in rows if row.passed_on):
            row.values = {n: v for n, v in row.values.items() if n not in row.passed_on}
        return rows
