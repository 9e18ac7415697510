"""A table with a row for each result: ESdat, BC EMS, the Water Quality Portal, a historian."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache

from minewater.errors import quote
from minewater.formats.cells import MISSING, NOT_DETECTED, add_bicarbonate, read_cell
from minewater.formats.header import Header
from minewater.formats.layout import Layout, Row, bound_of, flagged_bad
from minewater.formats.names import hinted, meaning
from minewater.hints import Hints
from minewater.quantities import Value
from minewater.series.registry import QUANTITIES, quantity_of
from minewater.series.spellings import DISSOLVED, RANKS, TOTAL, Meaning
from minewater.series.units import conversion, unit_key

# Exports sorted by analyte scatter each sample, so samples are held until there are this many.
HOLD_SAMPLES = 50_000
AMENDED_RANK = 2

_OF_RESULT = ("analyte", "result", "unit", "fraction", "basis", "limit", "limit_unit", "matrix")
_FRACTIONS = RANKS | {"d": DISSOLVED, "f": DISSOLVED, "t": TOTAL, "n": 0, "recoverable": TOTAL}


class Long(Layout):
    def __init__(self, name: str, header: Header, hints: Hints, stations: Container[str]) -> None:
        super().__init__(name, header, hints, stations)
        self._samples: dict[tuple[str, ...], tuple[Row, dict[str, int]]] = {}
        self._meaning = lru_cache(4096)(self._find_meaning)
        self._derives = False
        self.from_line = 0  # earlier results have been passed on, and are read only as rivals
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

    def add(self, line: int, cells: list[str]) -> None:
        self.add_result(line, self.labels(cells), self.flags(cells))

    def add_result(self, line: int, labels: dict[str, str], flags: list[tuple[str, str]]) -> None:
        if not self.is_field_water(labels, flags):
            return
        of_sample = {role: cell for role, cell in labels.items() if role not in _OF_RESULT}
        row, ranks = self._samples.setdefault(tuple(of_sample.values()), (Row(line, of_sample), {}))
        said = self.verdicts(flags)
        found, value = self._result(labels, bound_of(said))
        name, rank = found.name, found.rank + AMENDED_RANK * ("amended" in said)
        if not name or value is None or rank < ranks.get(name, rank):
            return
        if "bad" in said:
            if name not in row.values and line >= self.from_line:
                row.faults[name] = flagged_bad(name, said["bad"])
            return
        if ranks.get(name) == rank and row.values[name] != value:
            self.note(f"a sample has {name} more than once: the last result replaces the others")
        of_a_lab = labels.get("sample_id") or quantity_of(name).unit.startswith("mg/L")
        written = f"{bound_of(said)}{labels['result'].lstrip('<>' * bool(bound_of(said)))}"
        row.put(found, value, written if of_a_lab else "", labels.get("unit") or self._unit)
        ranks[name] = rank
        row.faults.pop(name, None)
        if line < self.from_line:
            row.passed_on.add(name)
        else:
            row.passed_on.discard(name)

    def _result(self, labels: dict[str, str], bound: str) -> tuple[Meaning, Value | None]:
        cell, unit = labels["result"], labels.get("unit") or self._unit
        undetected = NOT_DETECTED.fullmatch(cell.casefold())
        if undetected or (bound and (cell.casefold() in MISSING or not cell.strip("0.,"))):
            if not labels.get("limit"):
                self.note_if_undetected(labels["analyte"], cell if undetected else "ND")
                return Meaning(""), None
            cell, unit, bound = labels["limit"], labels.get("limit_unit") or unit, bound or "<"
        if cell.casefold() in MISSING:
            return Meaning(""), None
        found = self._meaning(
            labels["analyte"], unit, labels.get("fraction", ""), labels.get("basis", "")
        )
        value = read_cell(cell, found, self.numbers, -1, bound)
        if isinstance(value, str) and value[0] not in "<>" and found.name not in QUANTITIES:
            self.lose(found.name, f"{quote(found.name)} left out where it is not a number")
            return found, None
        return found, value

    def _find_meaning(self, analyte: str, unit: str, fraction: str, basis: str) -> Meaning:
        if basis and not basis.casefold().startswith("as "):
            basis = f"as {basis}"
        found = meaning(analyte, f"{unit} {basis}".strip(), self.hints)
        word = re.split(r"\W", fraction.casefold())[0]
        if word and word not in _FRACTIONS and word not in MISSING:
            analyte = f"{analyte}, {fraction}"  # suspended, or in the bed
            found = meaning(analyte, unit, self.hints)
        else:
            found = found.in_fraction(_FRACTIONS.get(word, 0))
        if found.name == "alkalinity" and not found.remark:
            self._derives = True
        elif found.name and found.name not in QUANTITIES and unit_key(unit):
            # One name never holds two units: it is in mg/L, or else its unit is in its name.
            if to_mg_l := conversion("", unit):
                found = found._replace(convert=to_mg_l, unit=unit)
            elif not hinted(self.hints.columns, analyte):
                found = found._replace(name=f"{found.name} ({unit})")
        self.explain(f"{quote(analyte)}{f' in {quote(unit)}' if unit else ''}", found)
        return found

    def release(self, last: bool) -> list[Row] | None:
        if not last and len(self._samples) < HOLD_SAMPLES:
            return None
        rows = [row for row, _ in self._samples.values()]
        self._samples.clear()
        for row in rows if self._derives else ():
            if "alkalinity" in row.passed_on and "HCO3" not in row.values:
                row.passed_on.add("HCO3")
            add_bicarbonate(row.values)
        for row in (row for row in rows if row.passed_on):
            row.values = {n: v for n, v in row.values.items() if n not in row.passed_on}
        return rows
